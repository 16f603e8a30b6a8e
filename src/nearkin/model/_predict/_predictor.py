"""Answers for rows of floats, with the flag for those that are unlike every training row."""

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._state import State
from nearkin.model._survey._target import typed_labels
from nearkin.model._voting import Answers, Voter
from nearkin.spaces import Placed


class Predictor:
    """A model's state, with its index built.

    Attributes
    ----------
    labels : ndarray or None
        The classes, in the type that they had.
    used : ndarray of bool
        Which features count in the distance.
    calibration : Calibration
        Training's, or that of the rows which were added last.
    """

    def __init__(self, state: State, placed: Placed | None = None) -> None:
        self.state = state
        self.voter = Voter(state.rows, state.settings, state.space, placed)
        self.labels = typed_labels(state.schema.classes) if state.rows.n_classes else None
        self.used = np.array(state.settings.column_weights) > 0
        self.calibration, (ids, answers) = state.calibration, state.recent
        if len(ids):
            self.calibration = self.calibration.following(state.rows.y_of(ids), answers)

    def out_of_fold(self) -> tuple[Answers, Array]:
        """Return each training row's answer from the other rows, and whether it is far."""
        rows, scored = self.state.rows, self.state.scored
        answers, nearest, *_ = self.voter.answer(rows.values, rows.voters_for(np.arange(len(rows))))
        # A learned distance has seen the row, but the folds that gave the score had not.
        for own, stored in zip(answers, scored.answers, strict=True) if len(scored.ids) else ():
            own[rows.places(scored.ids)] = stored
        return answers, self.far(rows.values, nearest)

    def far(self, values: Array, nearest: Array) -> Array:
        """Return which rows are unlike all training rows, given their nearest distances."""
        # A rank scaler or a small weight hides an absurd value from the distance, and a row of
        # gaps is filled in to look typical, so the values are judged too.
        calibration, values = self.calibration, values[:, : len(self.used)]
        far: Array = nearest > calibration.far_distance
        far |= ((values < calibration.limits[0]) | (values > calibration.limits[1])).any(axis=1)
        far |= np.isnan(values[:, self.used]).all(axis=1)
        return far

    def spelled(self, y: Array) -> Array:
        """Return class codes as their labels, and amounts as they are."""
        return y if self.labels is None else self.labels[y]

    def columns(
        self, answers: Answers, far: Array, coverage: float | None, also: Answers | None = None
    ) -> dict[str, Array]:
        """Return the columns of `Model.predict`. Sets and intervals span those of ``also``."""
        calibration, labels = self.calibration, self.labels
        columns = {"prediction": self.spelled(answers.predicted)}
        both = [answers] if also is None else [answers, also]
        if labels is None:
            if coverage is not None:
                bounds = np.array([calibration.intervals(each, coverage) for each in both])
                columns["lower"], columns["upper"] = bounds[:, 0].min(0), bounds[:, 1].max(0)
        else:
            for name, shares in zip(self.state.schema.classes, answers.uncertainty.T, strict=True):
                columns[f"probability_{name}"] = shares
            if coverage is not None:
                members = np.any([calibration.label_sets(each, coverage) for each in both], axis=0)
                sets = (labels[row].tolist() for row in members)
                columns["prediction_set"] = np.fromiter(sets, object, len(far))
        return {**columns, "far": far}
