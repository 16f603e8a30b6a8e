"""Splits for rows in time order, in which no row is tested by a model of later ones."""

from dataclasses import KW_ONLY
from typing import Annotated, Any

import numpy as np

from nearkin.base._constraints import Count, at_least
from nearkin.base._estimator import with_parameters
from nearkin.model_selection._splitter import Several, Splits, Splitter


@with_parameters
class TimeSeriesSplit(Splitter):
    """Test on consecutive runs of the last rows, each after training on the rows before it.

    Parameters
    ----------
    n_splits : int, default=5
    max_train_size : int, optional
        Train on at most so many of the latest rows.
    test_size : int, optional
        The rows in each test part. The default is ``rows // (n_splits + 1)``.
    gap : int, default=0
        Leave out so many rows between each training part and its test part.

    Examples
    --------
    >>> [(train.tolist(), test.tolist()) for train, test in TimeSeriesSplit(2).split(range(4))]
    [([0, 1], [2]), ([0, 1, 2], [3])]
    """

    n_splits: Several = 5
    _: KW_ONLY
    max_train_size: Annotated[int, at_least(0)] | None = None
    test_size: Count | None = None
    gap: Annotated[int, at_least(0)] = 0

    def _split(self, n_rows: int, y: Any, groups: Any) -> Splits:
        size = self.test_size or n_rows // (self.n_splits + 1)
        first = n_rows - self.n_splits * size
        if not size or first <= self.gap:
            raise ValueError(
                f"{n_rows} rows are too few for n_splits={self.n_splits} test parts of "
                f"{max(size, 1)}, with gap={self.gap} and a row to train on. Use fewer splits."
            )
        for start in range(first, n_rows, size):
            end = start - self.gap
            earliest = max(0, end - (self.max_train_size or end))
            yield np.arange(earliest, end), np.arange(start, start + size)
