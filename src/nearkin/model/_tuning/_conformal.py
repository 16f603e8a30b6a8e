"""What out-of-fold answers say about new ones: how wide a set must be, and what is far."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._columns._training_set import TrainingSet
from nearkin.model._space._voter import Answers, Voter, join_answers

_BLOCK_CELLS = 2_000_000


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


class Tested(NamedTuple):
    """Some rows, their answers from other rows, and the distance to the nearest of those.

    ``usual`` is the distance between two training rows taken at random.
    """

    rows: Array
    answers: Answers
    nearest: Array
    usual: float


def answer_rows(voter: Voter, rows: TrainingSet, test: Array) -> Tested:
    """Answer some of the rows, which the voter must not hold."""
    blocks = np.array_split(test, 1 + len(test) * voter.settings.k // _BLOCK_CELLS)
    answers, nearest = zip(*(voter.answers(rows.values[block]) for block in blocks), strict=True)
    steps = np.diff(voter.index.rows[:1000].astype(np.float64), axis=0)
    usual = float(np.sqrt((steps**2).sum(axis=1)).mean())
    return Tested(test, join_answers(list(answers)), np.concatenate(nearest), usual)


def calibrate(rows: TrainingSet, tested: list[Tested]) -> Calibration:
    """Calibrate on answers that were given as the final model gives them."""
    answers = join_answers([each.answers for each in tested])
    y = rows.y[np.concatenate([each.rows for each in tested])]
    floor = 0.0
    if rows.n_classes:
        scores = 1 - answers.uncertainty[np.arange(len(y)), y]
    else:
        errors = np.abs(y - answers.predicted)
        floor = float(errors.mean()) or 1.0
        scores = errors / (answers.uncertainty + floor)
    # Where rows crowd onto a few values, the usual nearest distance is 0 and sets no scale.
    nearest = np.concatenate([each.nearest for each in tested])
    far = max(1.5 * np.quantile(nearest, 0.99), tested[-1].usual / 4)
    return Calibration(np.sort(scores), floor, float(far))
