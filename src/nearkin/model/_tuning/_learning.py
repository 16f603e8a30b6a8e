"""Learn a distance from training rows, and choose how its neighbours vote."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._fitting._axes import fit_axes
from nearkin.model._fitting._ensemble import fit_ensemble
from nearkin.model._fitting._task import assign_folds
from nearkin.model._rows import TrainingSet
from nearkin.model._tuning._sweep import Choice, Pins, sweep
from nearkin.model._tuning._trials import Neighbors, Trials
from nearkin.model._voting import Settings
from nearkin.spaces import LearnedSpace, Terms, find_places, project

LEAST_LEARNED_ROWS = 40
_KS = (8, 16, 32, 64, 128, 256, 512)
_LEAST_WIDTH, _ROWS_A_VOTER, _MOST_AMOUNTS = 64, 8, 256
_TEMPERATURES = (0.4, 0.2, 0.12, 0.07, 0.04, 0.02, 0.01)
_ADJUSTMENTS = (1.0, 0.9, 0.75, 0.5, 0.0)
_SCORE_WEIGHTS = (6.0, 2.0, 0.7)
_WORTH = 0.003  # The share of the loss that fewer voters, or a sharper kernel, must save.
_FEW_ROWS, _WORTH_BREADTH = 1000, 0.04  # A broad map costs likeness, and so must save more.
_LEAST_PROBABILITY = 0.001
_MOST_CLASS_AXES = 32


class Learned(NamedTuple):
    """The best vote, the space, each column's importance, and the ``sample`` that it came from."""

    choice: Choice
    space: LearnedSpace
    importance: Array
    sample: TrainingSet

    def scored(self, rows: TrainingSet) -> TrainingSet:
        """Return some rows with their folds and scores. One member is enough for other groups."""
        sample, ensemble = self.sample, self.space.ensemble
        if len(rows) == len(sample):
            return sample
        assert ensemble is not None
        folds = np.arange(max(rows.groups.max(), sample.groups.max()) + 1) % ensemble.n_members
        folds[sample.groups] = sample.folds
        folds = folds[rows.groups].astype(np.int8)
        return replace(rows, folds=folds, scores=self.space.scores(rows.values, folds))


def learn(trials: Trials, pins: Pins, seed: int, n_rows: int, pool: Executor) -> Learned:
    """Learn from the sample of a table of ``n_rows``."""
    rows = replace(trials.rows, folds=assign_folds(trials.rows))
    terms = Terms.fit(rows.features, rows.values)
    sparse, places = terms.of(rows.values), find_places(terms)
    names = [(rows.features[group.feature].name, group.part) for group in terms.groups]
    time = dict(zip(names, terms.firsts.tolist(), strict=False)).get((pins.time or "", "value"))
    fitted = fit_ensemble(rows, terms, sparse, places, time, seed, pool)
    space = LearnedSpace(
        terms, np.empty((len(terms.owners), 0)), fitted.ensemble, _class_axes(rows.n_classes, seed)
    )
    scores = space.scores(rows.values, rows.folds)
    widest = max(_LEAST_WIDTH, len(rows) // _ROWS_A_VOTER)
    widest = widest if rows.n_classes else min(widest, _MOST_AMOUNTS)
    ks = [pins.k] if pins.k else sorted({min(k, trials.most) for k in _KS if k <= widest})
    settings = Settings(
        "none",
        2.0,
        (1.0,) * len(rows.features),
        ks[-1],
        pins.weights or "exponential",
        distance="learned",
        temperature=_TEMPERATURES[0],
        adjustment=0.0 if rows.n_classes else 1.0,
        log_target=fitted.is_log,
    )

    def best_under(is_broad: bool) -> tuple[_Tried, float, Array]:
        matrix = fit_axes(terms, sparse, places, fitted, time, seed, n_rows, is_broad)
        points = project(sparse, matrix)
        if rows.n_classes:
            return *_best_score_weight(trials, settings, points, scores), matrix
        expected = scores[:, 0].astype(np.float64) * fitted.ensemble.scale
        best = _best_kernel(trials, settings, trials.search_among(points, ks[-1], expected))
        return _best(trials, best, "adjustment", _ADJUSTMENTS), 1, matrix

    best, weight, matrix = best_under(False)
    # Where the nearest rows know more than the scores do, they may know still more by all columns.
    if len(rows) < _FEW_ROWS or best.settings.temperature < settings.temperature:
        broad = best_under(True)
        if broad[0].loss < best.loss * (1 - _WORTH_BREADTH):
            best, weight, matrix = broad
    space = replace(space, matrix=matrix)
    if space.class_axes is not None:
        space, scores = replace(space, class_axes=space.class_axes * weight), scores * weight
    best = _best(trials, best, "k", ks[::-1])
    choice = sweep(trials, best.settings, best.neighbors, [best.settings.k], (settings.weights,))
    importance = np.bincount([g.feature for g in terms.groups], fitted.shares, len(rows.features))
    return Learned(choice._replace(ks=ks), space, importance, replace(rows, scores=scores))


def _class_axes(n_classes: int, seed: int) -> Array | None:
    """Return an axis for each class or, for very many, a random direction."""
    if n_classes <= _MOST_CLASS_AXES:
        return np.eye(n_classes, dtype=np.float32) if n_classes else None
    axes = np.random.default_rng(seed).normal(size=(n_classes, _MOST_CLASS_AXES))
    return np.asarray(axes / np.linalg.norm(axes, axis=1, keepdims=True), np.float32)


class _Tried(NamedTuple):
    loss: float
    settings: Settings
    neighbors: Neighbors


def _tried(trials: Trials, settings: Settings, neighbors: Neighbors) -> _Tried:
    """Classes get the log loss whatever is tuned for, so that the shares are probabilities."""
    truth, answers = trials.truth, trials.answers(settings, neighbors, bool(trials.rows.n_classes))
    if not trials.rows.n_classes:
        power = 1 if trials.scorer.name == "neg_mean_absolute_error" else 2
        errors = np.abs(answers.predicted - truth) / (np.ptp(truth) or 1)
        return _Tried(float(np.mean(errors**power)), settings, neighbors)
    right = answers.uncertainty[np.arange(len(truth)), truth]
    loss = -np.log((right + _LEAST_PROBABILITY) / (1 + _LEAST_PROBABILITY)).mean()
    return _Tried(float(loss), settings, neighbors)


def _best(trials: Trials, best: _Tried, name: str, values: Sequence[float]) -> _Tried:
    """Go through a setting's values, from the safest, for as long as the loss falls.

    A later value is taken only if it saves enough of the loss to be worth the risk.
    """
    last = best
    for value in values[1:]:
        rival = _tried(trials, replace(best.settings, **{name: value}), best.neighbors)  # type: ignore[arg-type]
        if rival.loss >= last.loss:
            break
        last, best = rival, rival if rival.loss < best.loss * (1 - _WORTH) else best
    return best


def _best_kernel(trials: Trials, settings: Settings, neighbors: Neighbors) -> _Tried:
    first = _tried(trials, settings, neighbors)
    if settings.weights != "exponential":
        return first
    return _best(trials, first, "temperature", _TEMPERATURES)


def _best_score_weight(
    trials: Trials, settings: Settings, points: Array, scores: Array
) -> tuple[_Tried, float]:
    """Return the best vote, and how much the scores count in it beside the cells."""
    best: tuple[_Tried, float] | None = None
    for weight in _SCORE_WEIGHTS:
        weighted = np.hstack([points, scores * weight])
        tried = _best_kernel(trials, settings, trials.search_among(weighted, settings.k))
        if best and tried.loss >= best[0].loss:
            break
        best = tried, weight
    assert best is not None
    return best
