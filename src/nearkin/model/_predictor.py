"""Answers for rows of floats, with the flag for those that are unlike every training row."""

from typing import Any

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._state import State
from nearkin.model._target import typed_labels
from nearkin.model._voter import Answers, Voter, count, join_answers

_BLOCK_CELLS = 2_000_000


class Predictor:
    """A model's state, with its scaler fitted and its index built."""

    def __init__(self, state: State) -> None:
        self.state = state
        self._voter = Voter(state.rows, state.settings)
        self._labels = typed_labels(state.target.levels) if state.target.levels else None
        values = state.rows.values
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        is_category = [feature.is_category for feature in state.rows.features]
        span = np.where(is_category, np.inf, high - low)
        self._limits = low - span, high + span
        self._used = np.array(state.settings.column_weights) > 0

    def answer(self, values: Array) -> tuple[Answers, Array, Array]:
        """Return the answers, which rows are far, and which coincide with a training row."""
        step = max(1, _BLOCK_CELLS // (self.state.settings.k + len(self._voter.owners)))
        parts, far, seen = [], [], []
        for start in range(0, len(values), step):
            block = values[start : start + step]
            distances, indices = self._voter.search(block)
            parts.append(self._voter.answer(distances, indices))
            far.append(self._far(block, distances))
            seen.append(distances[:, 0] == 0)
        return join_answers(parts), np.concatenate(far), np.concatenate(seen)

    def _far(self, values: Array, distances: Array) -> Array:
        # A rank scaler or a small weight hides an absurd value from the distance, and a row of
        # gaps is filled in to look typical, so the values are judged too.
        low, high = self._limits
        far: Array = distances[:, 0] > self.state.calibration.far_distance
        far |= ((values < low) | (values > high)).any(axis=1)
        far |= np.isnan(values[:, self._used]).all(axis=1)
        return far

    def columns(self, values: Array, coverage: float | None = None) -> dict[str, Array]:
        """Return the columns of `Model.predict`."""
        answers, far, _ = self.answer(values)
        return self._columns(answers, far, coverage)

    def _columns(self, answers: Answers, far: Array, coverage: float | None) -> dict[str, Array]:
        calibration, labels = self.state.calibration, self._labels
        if labels is None:
            columns = {"prediction": answers.predicted}
            if coverage is not None:
                columns["lower"], columns["upper"] = calibration.intervals(answers, coverage)
        else:
            columns = {"prediction": labels[answers.predicted]}
            for name, shares in zip(self.state.target.levels, answers.doubt.T, strict=True):
                columns[f"probability_{name}"] = shares
            if coverage is not None:
                sets = (labels[row].tolist() for row in calibration.label_sets(answers, coverage))
                columns["prediction_set"] = np.fromiter(sets, object, len(far))
        return {**columns, "far": far}

    def explain(self, values: Array, without: int | None = None) -> dict[str, Any]:
        """Explain one row of floats, perhaps as if the training row ``without`` were absent."""
        state, voter = self.state, self._voter
        point = voter.points(values[None])
        others = None if without is None else np.arange(len(state.rows)) != without
        n = min(state.settings.k + 1, len(state.rows) - (without is not None))
        distances, indices = voter.index.query(point, n, mask=others)
        vote = voter.vote(distances, indices)
        class_weights = state.rows.class_weights(state.settings.balance)
        answers = count(vote, class_weights)
        nearest = indices[0, : state.settings.k]
        names = [feature.name for feature in state.rows.features]
        neighbors = [
            {
                "row": int(state.row_numbers[row]),
                "distance": float(distance),
                "vote": float(share),
                "target": cells[state.target.name],
                "cells": cells,
                "shares": {names[j]: float(shares[j]) for j in np.flatnonzero(self._used)},
            }
            for row, distance, share, cells, shares in zip(
                nearest,
                distances[0, : len(nearest)],
                vote.neighbor_shares(class_weights)[0],
                state.originals(nearest),
                self._shares(point, nearest),
                strict=True,
            )
        ]
        far = self._far(values[None], distances)
        result = {"prediction": self._columns(answers, far, None)["prediction"].item(0)}
        if self._labels is not None:
            result["probabilities"] = dict(
                zip(state.target.levels, answers.doubt[0].tolist(), strict=True)
            )
        return {"target": state.target.name, **result, "far": bool(far[0]), "neighbors": neighbors}

    def _shares(self, point: Array, nearest: Array) -> Array:
        """Return each column's share of the sum under the root, for each neighbour."""
        gaps = np.abs(self._voter.index.rows[nearest].astype(np.float64) - point)
        widest = gaps.max(axis=1, keepdims=True)
        terms = (gaps / np.where(widest > 0, widest, 1)) ** self.state.settings.p
        sums = np.array([np.bincount(self._voter.owners, row, len(self._used)) for row in terms])
        shares: Array = sums / np.maximum(sums.sum(axis=1, keepdims=True), 1)
        return shares
