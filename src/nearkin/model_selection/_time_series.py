"""Splits for rows in time order, in which no row is tested by a model of later ones."""

from typing import Any

import numpy as np

from nearkin.base._validation import check_count
from nearkin.model_selection._splitter import Splits, Splitter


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

    def __init__(
        self,
        n_splits: int = 5,
        *,
        max_train_size: int | None = None,
        test_size: int | None = None,
        gap: int = 0,
    ) -> None:
        self.n_splits = check_count("n_splits", n_splits, minimum=2)
        self.max_train_size = max_train_size and check_count("max_train_size", max_train_size)
        self.test_size = None if test_size is None else check_count("test_size", test_size)
        self.gap = check_count("gap", gap, minimum=0)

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
