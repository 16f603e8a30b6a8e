"""Answers for rows of floats, with the flag for those that are unlike every training row."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.estimators._voting import Vote
from nearkin.model._columns._target import typed_labels
from nearkin.model._space._voter import Answers, Voter, join_answers
from nearkin.model._state import State

_BLOCK_CELLS = 2_000_000


class Response(NamedTuple):
    """The answers for some rows, and all that they rest on.

    ``distances`` and ``neighbors`` (places among the training rows) have a column for each voter,
    the nearest first. The vote's targets are the neighbours' classes, or their adjusted amounts.
    """

    answers: Answers
    far: Array
    distances: Array
    neighbors: Array
    vote: Vote


class Predictor:
    """A model's state, with its index built.

    Attributes
    ----------
    labels : ndarray or None
        The classes, in the type that they had.
    used : ndarray of bool
        Which features count in the distance.
    """

    def __init__(self, state: State) -> None:
        self.state = state
        self.voter = Voter(state.rows, state.settings, state.space)
        self.labels = typed_labels(state.target.levels) if state.target.levels else None
        self.used = np.array(state.settings.column_weights) > 0
        values = state.rows.values[:, : len(self.used)]
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        has_range = [feature.form and not feature.calendar_only for feature in state.rows.features]
        with np.errstate(over="ignore"):
            span = np.where(np.array(has_range, bool), high - low, np.inf)
            self._limits = low - span, high + span

    def responses(self, values: Array, without: Array | None = None) -> Iterator[Response]:
        """Answer the rows a block at a time, each perhaps ``without`` one training row."""
        k = self.state.settings.k
        step = max(1, _BLOCK_CELLS // (k + self.voter.index.n_columns))
        for start in range(0, len(values), step):
            block = slice(start, start + step)
            left_out = None if without is None else without[block]
            distances, indices = self.voter.search(values[block], left_out)
            vote = self.voter.vote(values[block], distances, indices)
            far = self._far(values[block], distances)
            yield Response(self.voter.count(vote), far, distances[:, :k], indices[:, :k], vote)

    def answer(self, values: Array, without: Array | None = None) -> tuple[Answers, Array]:
        """Return the answers, and which rows are far."""
        answers, far = zip(
            *((r.answers, r.far) for r in self.responses(values, without)), strict=True
        )
        return join_answers(list(answers)), np.concatenate(far)

    def out_of_fold(self) -> tuple[Answers, Array]:
        """Return each training row's answer from the other rows, and whether it is far."""
        state = self.state
        answers, far = self.answer(state.rows.values, np.arange(len(state.rows)))
        # A learned distance has seen the row, but the folds that gave the score had not.
        for own, stored in zip(answers, state.answers, strict=True) if len(state.tested) else ():
            own[state.tested] = stored
        return answers, far

    def _far(self, values: Array, distances: Array) -> Array:
        # A rank scaler or a small weight hides an absurd value from the distance, and a row of
        # gaps is filled in to look typical, so the values are judged too.
        (low, high), values = self._limits, values[:, : len(self.used)]
        far: Array = distances[:, 0] > self.state.calibration.far_distance
        far |= ((values < low) | (values > high)).any(axis=1)
        far |= np.isnan(values[:, self.used]).all(axis=1)
        return far

    def columns(self, answers: Answers, far: Array, coverage: float | None) -> dict[str, Array]:
        """Return the columns of `Model.predict`."""
        calibration, labels = self.state.calibration, self.labels
        if labels is None:
            columns = {"prediction": answers.predicted}
            if coverage is not None:
                columns["lower"], columns["upper"] = calibration.intervals(answers, coverage)
        else:
            columns = {"prediction": labels[answers.predicted]}
            for name, shares in zip(self.state.target.levels, answers.uncertainty.T, strict=True):
                columns[f"probability_{name}"] = shares
            if coverage is not None:
                sets = (labels[row].tolist() for row in calibration.label_sets(answers, coverage))
                columns["prediction_set"] = np.fromiter(sets, object, len(far))
        return {**columns, "far": far}
