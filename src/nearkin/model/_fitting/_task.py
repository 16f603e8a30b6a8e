"""What the learners are to predict, and the folds that their members leave out."""

from typing import NamedTuple, Self

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._rows import TrainingSet
from nearkin.spaces import probabilities

_FOLDS = 5
_PERIODS_A_FOLD = 3
_LUCKY_ROWS = 5  # A gain that is worth less than so many rows' loss may be luck.


def assign_folds(rows: TrainingSet) -> Array:
    """Deal out the groups, so that each fold gets like targets or, with times, whole periods."""
    groups = np.unique(rows.groups, return_inverse=True)[1]
    sizes = np.bincount(groups)
    keys = np.bincount(groups, rows.y if rows.times is None else rows.times) / sizes
    ranks = np.argsort(np.argsort(keys, kind="stable"))
    if rows.times is not None:
        ranks = ranks * min(_FOLDS * _PERIODS_A_FOLD, len(sizes)) // len(sizes)
    return np.asarray(ranks % _FOLDS, np.int8)[groups]


class Task(NamedTuple):
    """Targets of float32 under a ``loss`` of core/learning/learning.hpp.

    ``start`` is the best score that ignores the columns. Amounts are in units of ``scale``.
    """

    targets: Array
    loss: str
    start: Array
    scale: float
    folds: Array

    @classmethod
    def of(cls, y: Array, n_classes: int, folds: Array, is_log: bool) -> Self:
        if n_classes:
            logs = np.log(np.bincount(y, minlength=n_classes) + 0.5)
            start = logs[1:] - logs[0] if n_classes == 2 else logs - logs.mean()
            return cls(y.astype(np.float32), "log", start, 1.0, folds)
        if is_log:  # Unlike the squared error of the logs, Poisson's deviance is least at the mean.
            return cls((y / y.mean()).astype(np.float32), "poisson", np.zeros(1), 1.0, folds)
        scale = float(y.std()) or 1.0
        return cls(
            ((y - y.mean()) / scale).astype(np.float32), "squared", np.zeros(1), scale, folds
        )

    @property
    def splits(self) -> list[tuple[Array, Array]]:
        """For each member, the rows that it learns from and those that it leaves out."""
        folds = range(self.folds.max() + 1)
        return [(np.flatnonzero(self.folds != f), np.flatnonzero(self.folds == f)) for f in folds]

    def less(self, scores: Array) -> Self:
        """Return the task of what some scores leave of the amounts."""
        is_log = self.loss == "poisson"
        return self._replace(
            targets=self.targets / np.exp(scores) if is_log else self.targets - scores
        )

    def for_core(self, rows: Array | slice = slice(None)) -> tuple[Array, int, str]:
        return self.targets[rows], len(self.start), self.loss

    def total_loss(self, scores: Array, rows: Array) -> float:
        """Return the summed loss of some rows' scores, which is 0 if all are exactly right."""
        truth = self.targets[rows].astype(np.float64)
        if self.loss == "log":
            right = probabilities(scores)[np.arange(len(rows)), truth.astype(np.intp)]
            return float(-np.log(right + 1e-12).sum())
        own = scores[:, 0].astype(np.float64)
        if self.loss == "squared":
            return float(np.square(own - truth).sum())
        logs = np.log(truth + 1e-300)
        return float((np.exp(np.minimum(own, 30)) - truth + truth * (logs - own)).sum())


class Stopping:
    """Follows the loss on rows that are left out, until it has not fallen for several checks."""

    def __init__(self, patience: int, n_rows: int) -> None:
        self._patience, self._tolerance = patience, np.clip(_LUCKY_ROWS / n_rows, 0.001, 0.005)
        self.least, self._n_stalled = np.inf, 0

    @property
    def has_stalled(self) -> bool:
        return self._n_stalled >= self._patience

    def is_best(self, loss: float) -> bool:
        """Take note of a check, and say whether it is the best so far."""
        is_best = loss < self.least
        self._n_stalled = 0 if loss < self.least * (1 - self._tolerance) else self._n_stalled + 1
        self.least = min(self.least, loss)
        return bool(is_best)
