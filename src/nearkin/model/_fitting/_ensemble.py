"""Fit the trees, the networks and the regressions, and blend them by how they do on unseen rows."""

from concurrent.futures import Executor
from itertools import product
from typing import NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._fitting._boosting import boost
from nearkin.model._fitting._importance import as_shares, measure_importance
from nearkin.model._fitting._network import descend
from nearkin.model._fitting._regression import Regression
from nearkin.model._fitting._task import Task
from nearkin.model._rows import TrainingSet
from nearkin.spaces import Ensemble, Place, Sparse, Terms, project

_TENTHS = 10
_BLENDED_CELLS = 20_000
_PRIOR_ROWS = 4  # The weight of the belief that the learners deserve equal shares.


class Fitted(NamedTuple):
    """An ensemble, and what it found.

    ``shares`` says how much each group of terms matters, and ``embedding`` is the networks'.
    """

    ensemble: Ensemble
    is_log: bool
    shares: Array
    embedding: Array


def fit_ensemble(
    rows: TrainingSet,
    terms: Terms,
    sparse: Sparse,
    places: list[Place],
    time: int | None,
    seed: int,
    pool: Executor,
) -> Fitted:
    """Fit a member for each of the rows' folds. ``time`` is the term along which the rows drift."""
    assert rows.folds is not None
    regression = None if rows.n_classes else Regression(terms, sparse, rows.y)
    is_log = bool(regression and regression.is_log)
    task, others = Task.of(rows.y, rows.n_classes, rows.folds, is_log), []
    if regression is not None:
        slopes, intercepts, by_slopes = regression.members(task)
        # Trees can't carry a trend beyond their last row, so it is left to the regression.
        trend = slopes.mean(axis=1, keepdims=True) * (np.arange(len(slopes)) == time)[:, None]
        offsets = project(sparse, trend)
        task, others = task.less(offsets[:, 0]), [by_slopes - offsets]
    trees, by_trees, gains = boost(terms, sparse, places, task, seed, pool)
    heights = _heights(terms, gains)
    networks, by_networks, embedding = descend(terms, sparse, heights, task, by_trees, seed, pool)
    weights = _blend(task, [by_trees, by_networks, *others])

    ensemble = Ensemble(len(networks.weights), len(task.start), task.scale)
    ensemble.trees = trees._replace(leaves=trees.leaves * weights[0]) if weights[0] else None
    ensemble.networks = networks if weights[0] < 1 else None
    n_outputs = networks.shape(len(heights), len(task.start))[3]
    last_layers = networks.weights[:, -(1 + networks.width) * n_outputs :]
    last_layers *= weights[1]
    if regression is not None:
        ensemble.slopes = trend + (slopes - trend) * weights[2]
        last_layers[:, 0] += intercepts * weights[2]  # The networks' biases carry them.
    shares = measure_importance(terms, sparse, ensemble, gains, embedding)
    return Fitted(ensemble, is_log, shares, embedding)


def _heights(terms: Terms, gains: Array) -> Array:
    """Raise the terms of the columns in which trees gained most, so that noise distracts less."""
    by_feature = as_shares(
        np.bincount([g.feature for g in terms.groups], gains, len(terms.features))
    )
    relative = by_feature * len(by_feature) + 0.02
    for j, part in terms.features.parts:
        if part.scale in ("tokens", "vector"):  # Trees see little of these.
            relative[j] = max(relative[j], 1)
    return np.asarray((relative**0.25 / np.sqrt(np.mean(relative**0.5)))[terms.owners])


def _blend(task: Task, scores: list[Array]) -> list[float]:
    """Return the weights, in tenths, with the least loss."""
    rows = np.arange(min(len(task.targets), max(2000, _BLENDED_CELLS // len(task.start))))
    stacked = np.stack([each[rows] for each in scores], axis=-1)

    def loss(weights: Array) -> float:
        doubt = _PRIOR_ROWS / len(rows) * np.square(weights - weights.mean()).sum()
        return task.total_loss(stacked @ weights, rows) * (1 + float(doubt))

    tenths = (w for w in product(range(_TENTHS + 1), repeat=len(scores)) if sum(w) == _TENTHS)
    return list(min((np.array(each) / _TENTHS for each in tenths), key=loss).tolist())
