"""Choose the settings from training rows: the distance, then the columns, then the vote."""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple, TypeVar

import numpy as np

from nearkin.base._validation import Array
from nearkin.estimators._weights import KERNELS
from nearkin.model._relevance import learn_relevance
from nearkin.model._trials import Neighbors, Trials
from nearkin.model._voter import Settings

WEIGHTS = ("uniform", "distance", *KERNELS)
MAX_SELECTED_COLUMNS = 1000
_SCALERS = ("standard", "minmax", "quantile")
_POWERS = (2.0, 1.0)
_KS = (1, 2, 3, 5, 7, 9, 12, 15, 19, 25, 31, 41, 51, 65, 81, 101, 131, 165, 201, 255, 325, 401)
_FIRST_KS = 11
_BALANCES = (0.0, 0.5, 0.75, 1.0)
_RESAMPLES = 30
_CLEARLY = 1.0

_T = TypeVar("_T")


@dataclass(frozen=True)
class Pins:
    """What the user has fixed. ``kept`` lists the columns that selection must not drop."""

    scaler: str | None
    p: float | None
    k: int | None
    weights: str | None
    select: bool
    kept: tuple[int, ...]


class Choice(NamedTuple):
    """The best vote under one distance, and the curve over k of each weighting that was tried."""

    score: float
    settings: Settings
    neighbors: Neighbors
    ks: list[int]
    curves: dict[str, list[float]]


def tune(trials: Trials, pins: Pins, seed: int) -> tuple[Choice, Array | None]:
    """Return the best settings and, if columns were selected, each column's importance."""
    features = trials.rows.features
    if (pins.k or 1) > trials.most:
        raise ValueError(
            f"k = {pins.k or 1} is more than the {trials.most} neighbours that a row has once its "
            "fold and its own group are set aside. Use a smaller --k, or more rows."
        )
    scalers = _SCALERS[:1] if all(feature.is_category for feature in features) else _SCALERS
    every = (1.0,) * len(features)
    best = _best_distance(
        trials,
        pins,
        [
            Settings(scaler, p, every)
            for scaler, p in product(_or(pins.scaler, scalers), _or(pins.p, _POWERS))
        ],
    )
    importance = None
    if pins.select and 1 < len(features) <= MAX_SELECTED_COLUMNS:
        space = trials.space(best.settings.scaler)
        importance, weights = learn_relevance(trials.rows, trials.groups, *space, seed)
        rival = _best_distance(trials, pins, _selections(best.settings, importance, weights, pins))
        if _clearly_beats(trials, rival, best, seed):
            best = rival
    return _best_vote(trials, pins, best), importance


def _or(pinned: _T | None, choices: tuple[_T, ...]) -> tuple[_T, ...]:
    return choices if pinned is None else (pinned,)


def _ks(trials: Trials, pins: Pins, n: int) -> list[int]:
    return [pins.k] if pins.k else [k for k in _KS[:n] if k <= trials.most]


def _best_distance(trials: Trials, pins: Pins, candidates: list[Settings]) -> Choice:
    """Compare distances by a few quick votes. The first of equals wins."""
    ks = _ks(trials, pins, _FIRST_KS)[::2]
    weightings = _or(pins.weights, WEIGHTS[:2])
    choices = (
        _sweep(trials, settings, trials.search(settings, ks[-1]), ks, weightings)
        for settings in candidates
    )
    return max(choices, key=lambda choice: choice.score)


def _best_vote(trials: Trials, pins: Pins, best: Choice) -> Choice:
    """Try every weighting and k, widening the range of k while the best is at its edge."""
    n, neighbors = _FIRST_KS, best.neighbors
    while True:
        ks = _ks(trials, pins, n)
        if neighbors.distances.shape[1] < min(ks[-1] + 1, trials.most):
            neighbors = trials.search(best.settings, ks[-1])
        best = _sweep(trials, best.settings, neighbors, ks, _or(pins.weights, WEIGHTS))
        n += 4
        if best.settings.k not in ks[-2:] or _ks(trials, pins, n) == ks:
            return best


def _sweep(
    trials: Trials,
    distance: Settings,
    neighbors: Neighbors,
    ks: list[int],
    weightings: tuple[str, ...],
) -> Choice:
    balances = _BALANCES if trials.scorer.weighs_classes else _BALANCES[:1]
    grid = [
        replace(distance, balance=balance, weights=weights, k=k)
        for balance, weights, k in product(balances, weightings, ks)
    ]
    scores = np.array([trials.score(settings, neighbors) for settings in grid])
    scores = scores.reshape(len(balances), len(weightings), len(ks))
    # A lone peak is luck, so each k is judged together with the two beside it.
    padded = np.pad(scores, ((0, 0), (0, 0), (1, 1)), "edge")
    smooth = (padded[..., :-2] + 2 * scores + padded[..., 2:]) / 4
    best = int(smooth.argmax())
    curves = scores[np.unravel_index(best, scores.shape)[0]].tolist()
    return Choice(
        smooth.item(best), grid[best], neighbors, ks, dict(zip(weightings, curves, strict=True))
    )


def _selections(base: Settings, importance: Array, weights: Array, pins: Pins) -> list[Settings]:
    """Return the rivals of using all columns alike: the learned weights, and the top few alone."""
    kept = np.isin(np.arange(len(weights)), pins.kept)
    useful = importance >= importance.max() / 20
    learned = np.where(useful, weights, np.median(weights[useful]) * kept) / weights[useful].max()
    rounded = tuple(float(f"{weight:.2g}") for weight in learned)
    rivals = [replace(base, column_weights=rounded, p=p) for p in _or(pins.p, _POWERS)]
    ranks = np.argsort(np.argsort(-importance, kind="stable"))
    sizes = {round(useful.sum() * share) for share in (0.25, 0.5, 0.75, 1)} - {0, len(ranks)}
    subsets = [tuple(((ranks < size) | kept).astype(float).tolist()) for size in sorted(sizes)]
    return [replace(base, column_weights=subset) for subset in subsets] + rivals


def _clearly_beats(trials: Trials, rival: Choice, holder: Choice, seed: int) -> bool:
    """Say whether the rival's gain is more than the luck of which rows there are."""
    random = np.random.default_rng(seed)
    first, second = (trials.answers(each.settings, each.neighbors) for each in (rival, holder))
    truth = trials.truth
    gains = [
        trials.scorer(truth[rows], first.take(rows)) - trials.scorer(truth[rows], second.take(rows))
        for rows in random.integers(len(truth), size=(_RESAMPLES, len(truth)))
    ]
    return bool(rival.score - holder.score > _CLEARLY * np.std(gains))
