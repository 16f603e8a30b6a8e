"""Choose the settings from training rows: the distance, then the columns, then the vote."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nearkin.base._validation import Array
from nearkin.estimators._weights import KERNELS
from nearkin.model._space._column_weights import learn_column_weights
from nearkin.model._space._voter import Settings
from nearkin.model._tuning._trials import Neighbors, Trials

WEIGHTS = ("uniform", "distance", *KERNELS)
MAX_SELECTED_COLUMNS = 1000
_SCALERS = ("standard", "minmax", "quantile")
_POWERS = (2.0, 1.0)
_KS = (1, 2, 3, 5, 7, 9, 12, 15, 19, 25, 31, 41, 51, 65, 81, 101, 131, 165, 201, 255, 325, 401)
_FIRST_KS = 11
_BALANCES = (0.0, 0.5, 0.75, 1.0)
_RESAMPLES = 30
# The gain that a rival must show, in standard errors. A score that weighs the classes turns on the
# few rare rows, to which learned column weights are easily overfitted.
_MARGIN = 0.5
_RARE_CLASS_MARGIN = 2.0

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
    """The best vote under one distance, and the ks and the weightings that it was chosen from."""

    merit: float
    settings: Settings
    neighbors: Neighbors
    ks: list[int]
    weightings: tuple[str, ...]


def tune(trials: Trials, pins: Pins, seed: int) -> tuple[Choice, Array | None]:
    """Return the best settings and, if columns were selected, each column's importance."""
    features = trials.rows.features
    if (pins.k or 1) > trials.most:
        raise ValueError(
            f"k = {pins.k or 1} is more than the {trials.most} neighbours that a row has once its "
            "fold and its own group are set aside. Use a smaller --k, or more rows."
        )
    usual, *others = _or(pins.scaler, _SCALERS)
    alike = (1.0,) * len(features)
    best = _best_distance(trials, pins, [Settings(usual, p, alike) for p in _or(pins.p, _POWERS)])
    if others and not all(feature.is_category for feature in features):
        rivals = [replace(best.settings, scaler=scaler) for scaler in others]
        best = _challenge(trials, best, _best_distance(trials, pins, rivals), seed)
    importance = None
    if pins.select and 1 < len(features) <= MAX_SELECTED_COLUMNS:
        space = trials.space(best.settings.scaler)
        importance, sizes = learn_column_weights(trials.rows, trials.groups, *space, seed)
        rivals = _selections(best.settings, importance, sizes, pins)
        best = _challenge(trials, best, _best_distance(trials, pins, rivals), seed)
    return _best_vote(trials, pins, best), importance


def score_curves(trials: Trials, choice: Choice) -> dict[str, Any]:
    """Return the score over k for each weighting that was tried, under the chosen distance."""

    def score(weights: str, k: int) -> float:
        settings = replace(choice.settings, weights=weights, k=k)
        return trials.scorer(trials.truth, trials.answers(settings, choice.neighbors))

    scores = {weights: [score(weights, k) for k in choice.ks] for weights in choice.weightings}
    return {"k": choice.ks, "scores": scores}


def _or(pinned: _T | None, choices: tuple[_T, ...]) -> tuple[_T, ...]:
    return choices if pinned is None else (pinned,)


def _ks(trials: Trials, pins: Pins, n: int) -> list[int]:
    return [pins.k] if pins.k else [k for k in _KS[:n] if k <= trials.most]


def _best_distance(trials: Trials, pins: Pins, candidates: list[Settings]) -> Choice:
    """Compare distances by a few quick votes. The first of equals wins."""
    ks = _ks(trials, pins, _FIRST_KS)[::2]
    weightings = _or(pins.weights, ("distance", "triangular"))
    choices = (
        _sweep(trials, settings, trials.search(settings, ks[-1]), ks, weightings)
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
    grid = [replace(distance, weights=weights, k=k) for weights, k in product(weightings, ks)]
    table = [
        [trials.scorer.merit(trials.truth, a) for a in trials.rebalanced(s, neighbors, balances)]
        for s in grid
    ]
    merits = np.transpose(table).reshape(-1, len(ks))
    # A lone peak is luck, so each k is judged together with the two beside it.
    padded = np.pad(merits, ((0, 0), (1, 1)), "edge")
    smooth = (padded[:, :-2] + 4 * merits + padded[:, 2:]) / 6
    best = int(smooth.argmax())
    settings = replace(grid[best % len(grid)], balance=balances[best // len(grid)])
    return Choice(smooth.item(best), settings, neighbors, ks, weightings)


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


def _challenge(trials: Trials, holder: Choice, rival: Choice, seed: int) -> Choice:
    """Return the rival only if its gain stands out from the luck of which rows there are."""
    if rival.merit <= holder.merit:
        return holder
    first, second = (trials.answers(each.settings, each.neighbors) for each in (rival, holder))
    truth, merit = trials.truth, trials.scorer.merit
    gains = [
        merit(truth[rows], first.take(rows)) - merit(truth[rows], second.take(rows))
        for rows in np.random.default_rng(seed).integers(len(truth), size=(_RESAMPLES, len(truth)))
    ]
    margin = _RARE_CLASS_MARGIN if trials.scorer.weighs_classes else _MARGIN
    return rival if rival.merit - holder.merit > margin * np.std(gains) else holder
