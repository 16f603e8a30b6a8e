"""Hold-out: set aside a random part of the rows for testing, once or many times."""

import math
from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np

from nearkin.base._constraints import Count
from nearkin.base._estimator import with_parameters
from nearkin.base._validation import (
    RowError,
    as_random_state,
    bad_parameter,
    check_same_length,
    count_rows,
    is_whole,
)
from nearkin.model_selection._splitter import (
    Indices,
    Splits,
    Splitter,
    class_codes,
    group_codes,
    take_rows,
)


@with_parameters
class ShuffleSplit(Splitter):
    """Repeated hold-out: each split tests on rows drawn afresh.

    Parameters
    ----------
    n_splits : int, default=10
    test_size, train_size : float or int, optional
        A share of the rows, or their number. Each defaults to what the other leaves; with neither,
        a tenth is tested.
    random_state : int or NumPy generator, optional
    """

    _default_test_size: ClassVar[float] = 0.1

    n_splits: Count = 10
    _: KW_ONLY
    test_size: float | None = None
    train_size: float | None = None
    random_state: Any = None

    def _split(self, n_rows: int, y: Any, groups: Any) -> Splits:
        n_train, n_test = _sizes(n_rows, self.train_size, self.test_size, self._default_test_size)
        random = as_random_state(self.random_state)
        for _ in range(self.n_splits):
            order = random.permutation(np.arange(n_rows))  # Given a count, Windows makes int32.
            yield order[n_test:][:n_train], order[:n_test]


class StratifiedShuffleSplit(ShuffleSplit):
    """`ShuffleSplit` in which both parts have the classes in the same shares as all rows."""

    def _split(self, n_rows: int, y: Any, groups: Any) -> Splits:
        n_train, n_test = _sizes(n_rows, self.train_size, self.test_size, self._default_test_size)
        classes = class_codes(y)
        sizes = np.bincount(classes)
        if sizes.min() < 2:
            why = " has no other row, so it can't be in both parts. "
            remedy = "Drop that row, or don't stratify."
            raise RowError("The class of row ", np.argmax(sizes[classes] < 2), why + remedy)
        if min(n_train, n_test) < len(sizes):
            raise ValueError(
                f"{n_train} training and {n_test} test rows can't both hold all {len(sizes)} "
                "classes. Change the sizes, or don't stratify."
            )
        members = np.split(np.argsort(classes, kind="stable"), sizes.cumsum()[:-1])
        random = as_random_state(self.random_state)
        for _ in range(self.n_splits):
            to_train = _apportion(n_train, sizes, random)
            to_test = _apportion(n_test, sizes - to_train, random)
            parts = [
                np.split(random.permutation(rows), [first, first + second])
                for rows, first, second in zip(members, to_train, to_test, strict=True)
            ]
            train, test, _unused = map(np.concatenate, zip(*parts, strict=True))
            yield random.permutation(train), random.permutation(test)


@with_parameters
class GroupShuffleSplit(ShuffleSplit):
    """`ShuffleSplit` of whole groups. The sizes count groups; by default a fifth is tested."""

    _needs_groups = True
    _default_test_size = 0.2

    n_splits: Count = 5

    def _split(self, n_rows: int, y: Any, groups: Any) -> Splits:
        group = group_codes(groups)
        for train, test in super()._split(group.max(initial=-1) + 1, None, None):
            yield np.flatnonzero(np.isin(group, train)), np.flatnonzero(np.isin(group, test))


def train_test_split(
    *arrays: Any,
    test_size: float | None = None,
    train_size: float | None = None,
    random_state: Any = None,
    shuffle: bool = True,
    stratify: Any = None,
) -> list[Any]:
    """Split arrays, lists, sparse matrices or data frames alike, into training and test rows.

    Parameters
    ----------
    *arrays
        All with the same number of rows.
    test_size, train_size : float or int, optional
        A share of the rows, or their number. By default a quarter is tested.
    random_state : int or NumPy generator, optional
    shuffle : bool, default=True
        False trains on the first rows and tests on the next.
    stratify : array-like, optional
        Classes whose shares both parts keep.

    Returns
    -------
    list
        The training part and the test part of each array in turn.

    Examples
    --------
    >>> train_test_split([1, 2, 3, 4], ["a", "b", "c", "d"], shuffle=False)
    [[1, 2, 3], [4], ['a', 'b', 'c'], ['d']]
    """
    if not arrays:
        raise ValueError("train_test_split needs at least one array to split.")
    check_same_length(**{f"array {i}": a for i, a in enumerate(arrays)}, stratify=stratify)
    n_train, n_test = _sizes(count_rows(arrays[0]), train_size, test_size, 0.25)
    if shuffle:
        kind = ShuffleSplit if stratify is None else StratifiedShuffleSplit
        splitter = kind(1, test_size=n_test, train_size=n_train, random_state=random_state)
        parts = next(splitter.split(arrays[0], stratify))
    elif stratify is None:
        parts = np.arange(n_train), n_train + np.arange(n_test)
    else:
        raise ValueError("stratify needs shuffle=True.")
    return [take_rows(array, rows) for array in arrays for rows in parts]


def _sizes(total: int, train_size: Any, test_size: Any, default: float) -> tuple[int, int]:
    if train_size is None and test_size is None:
        test_size = default
    n_train = math.floor(_amount("train_size", train_size, total))
    n_test = math.ceil(_amount("test_size", test_size, total))
    if train_size is None:
        n_train = total - n_test
    elif test_size is None:
        n_test = total - n_train
    if min(n_train, n_test) < 1 or n_train + n_test > total:
        raise ValueError(
            f"train_size={train_size} and test_size={test_size} ask for {n_train} and {n_test} "
            f"out of {total}. Each part needs at least one, and together they must fit."
        )
    return n_train, n_test


def _amount(name: str, size: Any, total: int) -> float:
    if size is None or is_whole(size):
        return int(size or 0)
    if isinstance(size, float | np.floating) and 0 < size < 1:
        return float(size * total)
    raise bad_parameter(name, size, "a share between 0 and 1, or a whole number")


def _apportion(total: int, sizes: Indices, random: np.random.RandomState) -> Indices:
    """Share out a total in proportion to the sizes, by largest remainder; lots settle ties."""
    remainders, whole = np.modf(sizes / sizes.sum() * total)
    shares: Indices = whole.astype(np.intp)
    for remainder in np.unique(remainders)[::-1]:
        if left := total - shares.sum():
            shares[random.permutation(np.flatnonzero(remainders == remainder))[:left]] += 1
    return shares
