"""Answers for rows of floats, with the flag for those that are unlike every training row."""

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._state import State
from nearkin.model._survey._target import typed_labels
from nearkin.model._voting import Answers, Voter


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
        self.labels = typed_labels(state.schema.classes) if state.rows.n_classes else None
        self.used = np.array(state.settings.column_weights) > 0

    def out_of_fold(self) -> tuple[Answers, Array]:
        """Return each training row's answer from the other rows, and whether it is far."""
        rows, scored = self.state.rows, self.state.scored
        answers, nearest, _ = self.voter.answer(rows.values, np.arange(len(rows)))
        # A learned distance has seen the row, but the folds that gave the score had not.
        for own, stored in zip(answers, scored.answers, strict=True) if len(scored.ids) else ():
            own[rows.places(scored.ids)] = stored
        return answers, self.far(rows.values, nearest)

    def far(self, values: Array, nearest: Array) -> Array:
        """Return which rows are unlike all training rows, given their nearest distances."""
        # A rank scaler or a small weight hides an absurd value from the distance, and a row of
        # gaps is filled in to look typical, so the values are judged too.
        calibration, values = self.state.calibration, values[:, : len(self.used)]
        far: Array = nearest > calibration.far_distance
        far |= ((values < calibration.limits[0]) | (values > calibration.limits[1])).any(axis=1)
        far |= np.isnan(values[:, self.used]).all(axis=1)
        return far

    def spelled(self, y: Array) -> Array:
        """Return class codes as their labels, and amounts as they are."""
        return y if self.labels is None else self.labels[y]

    def columns(self, answers: Answers, far: Array, coverage: float | None) -> dict[str, Array]:
        """Return the columns of `Model.predict`."""
        calibration, labels = self.state.calibration, self.labels
        columns = {"prediction": self.spelled(answers.predicted)}
        if labels is None:
            if coverage is not None:
                columns["lower"], columns["upper"] = calibration.intervals(answers, coverage)
        else:
            for name, shares in zip(self.state.schema.classes, answers.uncertainty.T, strict=True):
                columns[f"probability_{name}"] = shares
            if coverage is not None:
                sets = (labels[row].tolist() for row in calibration.label_sets(answers, coverage))
                columns["prediction_set"] = np.fromiter(sets, object, len(far))
        return {**columns, "far": far}
