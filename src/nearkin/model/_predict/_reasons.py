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
from nearkin.model._voting import Answers, for_rows
from nearkin.search import Filter

MAX_REASONS = 10
_BLOCK_CELLS = 50_000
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

    def reasons(self, values: Array, answers: Answers, allowed: Filter | None = None) -> Reasons:
        """Return the effects on the amount, or on the probability of each row's predicted class."""
        step = 1 + _BLOCK_CELLS // (values.shape[1] + self.predictor.state.rows.n_classes)
        blocks = (slice(start, start + step) for start in range(0, len(values), step))
        parts = [self._reasons(values[b], answers.take(b), for_rows(allowed, b)) for b in blocks]
        return Reasons(*map(np.concatenate, zip(*parts, strict=True)))

    def _reasons(self, values: Array, answers: Answers, allowed: Filter | None) -> Reasons:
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
        losses = self._losses(values, outputs, own, chosen, allowed)
        gains = np.take_along_axis(gains, chosen, 1)
        effects = np.where(np.isnan(gains), losses, (losses + gains) / 2)
        effects[np.abs(effects) <= self._negligible] = 0
        order = np.argsort(-np.abs(effects), axis=1, kind="stable")
        features = np.array(list(self.dependence))[np.take_along_axis(chosen, order, 1)]
        return Reasons(features, np.take_along_axis(effects, order, 1))

    def _gain(self, column: Dependence, values: Array, outputs: Array) -> Array:
        if self.predictor.state.rows.features[column.feature].kind in ("text", "vector"):
            return np.full(len(values), np.nan)
        return column.at(values[:, column.feature], outputs)

    def _losses(
        self, values: Array, outputs: Array, own: Array, chosen: Array, allowed: Filter | None
    ) -> Array:
        """Give each chosen column of each row its typical values, and ask about all at once."""
        training, trials, changed, asked = self.predictor.state.rows, [], [], []
        columns = list(self.dependence.values())
        for c in np.unique(chosen).tolist():
            column, (rows, places) = columns[c], np.nonzero(chosen == c)
            typical, slots = (
                np.flatnonzero(column.grid.typical),
                training.features.slots[column.feature],
            )
            donors = column.grid.donors[typical]
            differs = ~same(values[rows][:, slots], training.values[donors][:, None, slots]).all(2)
            which, row = np.nonzero(differs)
            asked.append(rows[row])
            changed.append(with_cells(training, values[asked[-1]], column.feature, donors[which]))
            trials.append((column, rows, places, typical, differs))
        every = np.concatenate(asked)
        found, losses, start = np.empty(len(every)), np.zeros(chosen.shape), 0
        for each in self.predictor.voter.responses(np.vstack(changed), for_rows(allowed, every)):
            wanted = outputs[every[each.block]]
            found[each.block] = outputs_of(each.answers)[np.arange(len(wanted)), wanted]
        for (column, rows, places, typical, differs), n in zip(
            trials, map(len, asked), strict=True
        ):
            drops = np.zeros(differs.shape)
            drops[differs] = own[every[start : start + n]] - found[start : start + n]
            # The donor's usual effect is added back, as a few values don't average to the table.
            drops += column.effects[typical][:, outputs[rows]]
            losses[rows, places] = sum(column.grid.typical[typical, None] * drops)
            start += n
        return losses
