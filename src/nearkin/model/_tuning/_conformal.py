"""What out-of-fold answers say about new ones: how wide a set must be, and what is far."""

import math
from dataclasses import dataclass, replace

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._columns._training_set import TrainingSet
from nearkin.model._space._voter import Answers, Settings, Voter, join_answers


@dataclass(frozen=True)
class Calibration:
    """The sorted nonconformity scores of rows that were answered without being in training.

    A class's score is 1 less its probability. An amount's is its error, divided by the spread of
    the neighbours plus ``floor``, so that intervals widen where the neighbours disagree.
    """

    nonconformity: Array
    floor: float
    far_distance: float

    def allowance(self, coverage: float) -> float:
        """Return the score that a new row exceeds with a chance of at most 1 - coverage."""
        if not 0 < coverage < 1:
            raise ValueError(f"The coverage must lie between 0 and 1, such as 0.9; got {coverage}.")
        n = len(self.nonconformity)
        rank = math.ceil(round((n + 1) * coverage, 9))
        if rank > n:
            raise ValueError(
                f"The model was calibrated on {n:,} rows, which support a coverage of at most "
                f"{math.floor(1e5 * n / (n + 1)) / 1e5:g}; got {coverage}."
            )
        return float(self.nonconformity[max(rank, 1) - 1])

    def label_sets(self, answers: Answers, coverage: float) -> Array:
        """Return which classes are in each row's set. The predicted one always is."""
        members: Array = 1 - answers.uncertainty <= self.allowance(coverage)
        members[np.arange(len(members)), answers.predicted] = True
        return members

    def intervals(self, answers: Answers, coverage: float) -> tuple[Array, Array]:
        """Return each row's lower and upper bound."""
        reach = self.allowance(coverage) * (answers.uncertainty + self.floor)
        return answers.predicted - reach, answers.predicted + reach


def calibrate(
    rows: TrainingSet, settings: Settings, splits: list[tuple[Array, Array]]
) -> Calibration:
    """Answer each split's test rows from its training rows, under the final settings.

    Tuning may choose another k in each fold, and the probabilities of one k say little about
    those of another, so the answers that gave the score are not reused here.
    """
    parts, nearest = [], []
    for train, test in splits:
        voter = Voter(rows.take(train), replace(settings, k=min(settings.k, len(train))))
        distances, indices = voter.search(rows.values[test])
        parts.append(voter.count(voter.vote(rows.values[test], distances, indices)))
        nearest.append(distances[:, 0])
    answers = join_answers(parts)
    y = np.concatenate([rows.y[test] for _, test in splits])
    floor = 0.0
    if rows.n_classes:
        scores = 1 - answers.uncertainty[np.arange(len(y)), y]
    else:
        errors = np.abs(y - answers.predicted)
        floor = float(errors.mean()) or 1.0
        scores = errors / (answers.uncertainty + floor)
    # Where rows crowd onto a few values, the usual nearest distance is 0 and sets no scale.
    steps = np.diff(voter.index.rows[:1000].astype(np.float64), axis=0)
    usual = np.sqrt((steps**2).sum(axis=1)).mean()
    far = max(1.5 * np.quantile(np.concatenate(nearest), 0.99), usual / 4)
    return Calibration(np.sort(scores), floor, float(far))
