"""Tune the plain distance, the learned one or both, and choose between them."""

from dataclasses import replace
from typing import NamedTuple

from nearkin.base._validation import Array
from nearkin.model._tuning._learning import learn
from nearkin.model._tuning._plain import first_plain, tune_plain
from nearkin.model._tuning._sweep import Choice, Pins, challenge
from nearkin.model._tuning._trials import Trials
from nearkin.model._voting import Settings
from nearkin.spaces import LearnedSpace

DISTANCES = ("plain", "learned")
LEAST_LEARNED_ROWS = 40
# In standard errors. A learned distance is judged by single maps, which do worse than all joined.
_PLAIN_MARGIN = 1.0
_SELECTING_ROWS = 500
_HOPELESS_MARGIN = 6.0  # A plain distance that starts this far behind is not tuned.


class Tuned(NamedTuple):
    """The best settings, each column's importance, and the learned distance even if it lost."""

    choice: Choice
    importance: Array | None
    learned: tuple[Settings, LearnedSpace] | None

    @property
    def space(self) -> LearnedSpace | None:
        """The learned space, if it won."""
        won = self.learned is not None and self.choice.settings.distance == "learned"
        return self.learned[1] if self.learned and won else None


def tune(trials: Trials, pins: Pins, seed: int, n_rows: int) -> Tuned:
    """Tune on a sample of a table of ``n_rows``."""
    if (pins.k or 1) > trials.most:
        raise ValueError(
            f"k = {pins.k or 1} is more than the {trials.most} neighbours that a row has once its "
            "fold and its own group are set aside. Use a smaller k, or more rows."
        )
    if pins.distance == "plain":
        return Tuned(*tune_plain(trials, pins, seed, first_plain(trials, pins)), None)
    learned, space, importance = learn(trials, pins, seed, n_rows)
    best = learned
    if pins.distance is None and any(feature.in_plain for feature in trials.rows.features):
        plain = first_plain(trials, pins)
        if challenge(trials, plain, learned, seed, _HOPELESS_MARGIN) is plain:
            best = challenge(
                trials, learned, _rival(trials, pins, seed, plain), seed, _PLAIN_MARGIN
            )
    return Tuned(best, importance, (learned.settings, space))


def _rival(trials: Trials, pins: Pins, seed: int, first: Choice) -> Choice:
    """Tune the plain distance, with selection only where that can beat a learned one.

    That is a small table of mostly useless columns, which a map has too few rows to tell apart.
    """
    features = trials.rows.features
    if len(trials.rows) <= _SELECTING_ROWS and all(feature.in_plain for feature in features):
        selected, _ = tune_plain(trials, pins, seed, first)
        weights = selected.settings.column_weights
        if set(weights) == {1} or weights.count(0) >= 2 * len(features) / 3:
            return selected
    return tune_plain(trials, replace(pins, select=False), seed, first)[0]
