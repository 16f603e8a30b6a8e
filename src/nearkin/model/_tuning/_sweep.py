"""Compare the votes of one search's neighbours, and the best votes of two."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from nearkin.model._tuning._trials import Neighbors, Trials
from nearkin.model._voting import Settings

_BALANCES = (0.0, 0.5, 0.75, 1.0)
_RESAMPLES = 30
# The gain that a rival must show, in standard errors. A score that weighs the classes turns on the
# few rare rows, to which learned column weights are easily overfitted.
_MARGIN = 0.5
_RARE_CLASS_MARGIN = 2.0


@dataclass(frozen=True)
class Pins:
    """What the user has fixed. ``kept`` lists the columns that selection must not drop.

    ``time`` names the column along which the score looks forward.
    """

    scaler: str | None
    p: float | None
    k: int | None
    weights: str | None
    select: bool
    kept: tuple[int, ...]
    distance: str
    time: str | None


class Choice(NamedTuple):
    """The best vote under one distance, and the ks and the weightings that it was chosen from."""

    merit: float
    settings: Settings
    neighbors: Neighbors
    ks: list[int]
    weightings: tuple[str, ...]


def sweep(
    trials: Trials,
    distance: Settings,
    neighbors: Neighbors,
    ks: list[int],
    weightings: tuple[str, ...],
) -> Choice:
    """Return the best of these ks, weightings and weights of the classes."""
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


def score_curves(trials: Trials, choice: Choice) -> dict[str, Any]:
    """Return the score over k for each weighting that was tried, under the chosen distance."""

    def score(weights: str, k: int) -> float:
        settings = replace(choice.settings, weights=weights, k=k)
        return trials.scorer(trials.truth, trials.answers(settings, choice.neighbors))

    scores = {weights: [score(weights, k) for k in choice.ks] for weights in choice.weightings}
    return {"k": choice.ks, "scores": scores}


def challenge(trials: Trials, holder: Choice, rival: Choice, seed: int) -> Choice:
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
