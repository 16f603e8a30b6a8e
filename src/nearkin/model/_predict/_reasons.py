"""Which cells of a row move its prediction, and how far.

A cell's effect is the mean of two changes: what the row's prediction loses when the column takes
typical values, and what other rows' predictions gain when they take this cell. The first finds
causes that act only together, and the second causes that stand in for each other. Where columns
interact at most in pairs, the mean estimates the Shapley value. Only predictions are used, so it
holds for any distance.
"""

from typing import NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._predict._dependence import (
    Dependence,
    measure_dependence,
    outputs_of,
    same,
    with_cells,
)
from nearkin.model._predict._predictor import Predictor
from nearkin.model._voting import Answers

MAX_REASONS = 10
_NEGLIGIBLE = 0.005  # Of a probability, or of the target's standard deviation.


class Reasons(NamedTuple):
    """Each row's features and their effects, the largest first. A negligible effect is 0."""

    features: Array
    effects: Array


class Explainer:
    """Finds reasons. A row's are the same in any batch."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.dependence = {each.feature: each for each in measure_dependence(predictor)}
        rows = predictor.state.rows
        self._negligible = _NEGLIGIBLE * (1.0 if rows.n_classes else float(rows.y.std()))

    def reasons(self, values: Array, answers: Answers, without: Array | None = None) -> Reasons:
        """Return the effects on the amount, or on the probability of each row's predicted class."""
        if self.predictor.labels is None:
            outputs, own = np.zeros(len(values), np.intp), answers.predicted
        else:
            outputs = answers.predicted
            own = answers.uncertainty[np.arange(len(values)), outputs]
        columns = list(self.dependence.values())
        gains = np.column_stack([self._gain(each, values, outputs) for each in columns])
        # Losses cost searches, so they are measured only in each row's most promising columns.
        promise = np.abs(gains)
        for c, each in enumerate(columns):
            unknown = np.isnan(gains[:, c])
            promise[unknown, c] = np.abs(each.effects).max(axis=0)[outputs[unknown]]
            promise[:, c] += each.interaction[outputs]
        chosen = np.argsort(-promise, axis=1, kind="stable")[:, :MAX_REASONS]
        effects = np.zeros(chosen.shape)
        for c, each in enumerate(columns):
            rows, places = np.nonzero(chosen == c)
            left_out = None if without is None else without[rows]
            loss = self._loss(each, values[rows], outputs[rows], own[rows], left_out)
            gain = gains[rows, c]
            effects[rows, places] = np.where(np.isnan(gain), loss, (loss + gain) / 2)
        effects[np.abs(effects) <= self._negligible] = 0
        order = np.argsort(-np.abs(effects), axis=1, kind="stable")
        features = np.array(list(self.dependence))[np.take_along_axis(chosen, order, 1)]
        return Reasons(features, np.take_along_axis(effects, order, 1))

    def _gain(self, column: Dependence, values: Array, outputs: Array) -> Array:
        if self.predictor.state.rows.features[column.feature].kind == "text":
            return np.full(len(values), np.nan)
        return column.at(values[:, column.feature], outputs)

    def _loss(
        self, column: Dependence, values: Array, outputs: Array, own: Array, without: Array | None
    ) -> Array:
        grid, training = column.grid, self.predictor.state.rows
        slots, loss = training.features.slots[column.feature], np.zeros(len(values))
        for place in np.flatnonzero(grid.typical):
            donor, found = grid.donors[place], own.copy()
            rows = np.flatnonzero(~same(values[:, slots], training.values[donor, slots]).all(1))
            changed = with_cells(training, values[rows], column.feature, donor)
            for each in self.predictor.voter.responses(
                changed, None if without is None else without[rows]
            ):
                block = rows[each.block]
                found[block] = outputs_of(each.answers)[np.arange(len(block)), outputs[block]]
            # The donor's usual effect is added back, as a few values don't average to the table.
            loss += grid.typical[place] * (own - found + column.effects[place, outputs])
        return loss
