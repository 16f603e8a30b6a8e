"""Tune a plain distance: the scaler and p, then the columns, then the vote."""

from dataclasses import replace
from itertools import product
from typing import TypeVar

import numpy as np

from nearkin.base._validation import Array
from nearkin.estimators._weights import KERNELS
from nearkin.model._fitting._column_weights import learn_column_weights
from nearkin.model._tuning._sweep import Choice, Pins, challenge, sweep
from nearkin.model._tuning._trials import Trials
from nearkin.model._voting import Settings

WEIGHTS = ("uniform", "distance", *KERNELS)
MAX_SELECTED_COLUMNS = 1000
_SCALERS = ("standard", "minmax", "quantile")
_POWERS = (2.0, 1.0)
_KS = (1, 2, 3, 5, 7, 9, 12, 15, 19, 25, 31, 41, 51, 65, 81, 101, 131, 165, 201, 255, 325, 401)
_FIRST_KS = 11

_T = TypeVar("_T")


def tune_plain(trials: Trials, pins: Pins, seed: int) -> tuple[Choice, Array | None]:
    """Return the best distance and vote. If columns were selected, also each one's importance."""
    alike = tuple(float(feature.in_plain) for feature in trials.rows.features)
    usual = [Settings(pins.scaler or _SCALERS[0], p, alike) for p in _or(pins.p, _POWERS)]
    best = _best_distance(trials, pins, usual)
    features, others = trials.rows.features, _or(pins.scaler, _SCALERS)[1:]
    if others and any(features[j].in_plain and p.scale == "number" for j, p in features.parts):
        rivals = [replace(best.settings, scaler=scaler) for scaler in others]
        best = challenge(trials, best, _best_distance(trials, pins, rivals), seed)
    importance = None
    if pins.select and 1 < len(features) <= MAX_SELECTED_COLUMNS:
        space = trials.space(best.settings.scaler)
        importance, sizes = learn_column_weights(trials.rows, trials.groups, *space, seed)
        rivals = _selections(best.settings, importance, sizes, pins)
        best = challenge(trials, best, _best_distance(trials, pins, rivals), seed)
    return _best_vote(trials, pins, best), importance


def _or(pinned: _T | None, choices: tuple[_T, ...]) -> tuple[_T, ...]:
    return choices if pinned is None else (pinned,)


def _ks(trials: Trials, pins: Pins, n: int) -> list[int]:
    return [pins.k] if pins.k else [k for k in _KS[:n] if k <= trials.most]


def _best_distance(trials: Trials, pins: Pins, candidates: list[Settings]) -> Choice:
    """Compare distances by a few quick votes. The first of equals wins."""
    ks = _ks(trials, pins, _FIRST_KS)[::2]
    weightings = _or(pins.weights, ("distance", "triangular"))
    choices = (
        sweep(trials, settings, trials.search(settings, ks[-1]), ks, weightings)
        for settings in candidates
    )
    return max(choices, key=lambda choice: choice.merit)


def _best_vote(trials: Trials, pins: Pins, best: Choice) -> Choice:
    """Try every weighting and k, widening the range of k while the best is at its edge."""
    n, neighbors = _FIRST_KS, best.neighbors
    while True:
        ks = _ks(trials, pins, n)
        if neighbors.distances.shape[1] < min(ks[-1] + 1, trials.most):
            neighbors = trials.search(best.settings, ks[-1])
        best = sweep(trials, best.settings, neighbors, ks, _or(pins.weights, WEIGHTS))
        n += 4
        if best.settings.k not in ks[-2:] or _ks(trials, pins, n) == ks:
            return best


def _selections(base: Settings, importance: Array, sizes: Array, pins: Pins) -> list[Settings]:
    """Return the rivals of using all columns alike.

    They leave out the columns of little importance. The rest count alike, or as learned, or by the
    root of that, which trusts the learning less.
    """
    floor = importance.max() / 20
    chosen = importance >= floor
    chosen[list(pins.kept)] = True
    rivals = [] if chosen.all() else [replace(base, column_weights=_rounded(chosen))]
    for power, p in product((0.5, 1), _or(pins.p, _POWERS)):
        weights = chosen * np.maximum(importance, floor) ** power / sizes
        rivals.append(replace(base, column_weights=_rounded(weights), p=p))
    return rivals


def _rounded(weights: Array) -> tuple[float, ...]:
    return tuple(float(f"{weight:.2g}") for weight in weights / weights.max())
