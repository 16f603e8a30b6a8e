"""k-fold splitters: every row is tested once in each round."""

import heapq
from abc import abstractmethod
from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np

from nearkin.base._constraints import Count
from nearkin.base._estimator import with_parameters
from nearkin.base._messages import warn
from nearkin.base._validation import Array, as_random_state, count_rows
from nearkin.model_selection._splitter import (
    Indices,
    Several,
    Splits,
    Splitter,
    class_codes,
    group_codes,
)


def _each_fold(folds: Indices, n_folds: int) -> Splits:
    for fold in range(n_folds):
        yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


@with_parameters
class _Folds(Splitter):
    n_splits: Several = 5
    _: KW_ONLY
    shuffle: bool = False
    random_state: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.random_state is not None and not self.shuffle:
            raise ValueError("random_state has no effect without shuffle=True. Set both or none.")

    def _split(self, n_rows: int, y: Any, groups: Any) -> Splits:
        self._require(n_rows, "sample(s)")
        return _each_fold(self._assign(n_rows, y, groups), self.n_splits)

    @abstractmethod
    def _assign(self, n_rows: int, y: Any, groups: Any) -> Indices:
        """Return each row's fold."""

    def _require(self, count: int, things: str) -> None:
        if count < self.n_splits:
            raise ValueError(
                f"n_splits={self.n_splits} is more than the {count} {things}. Use fewer folds."
            )

    def _order(self, count: int) -> Indices:
        if self.shuffle:
            return as_random_state(self.random_state).permutation(count)
        return np.arange(count)

    def _runs(self, count: int) -> Indices:
        """Return the folds of ``count`` things, cut into even runs after any shuffling."""
        size, longer = divmod(count, self.n_splits)
        each = np.arange(self.n_splits)
        folds = np.empty(count, dtype=np.intp)
        folds[self._order(count)] = each.repeat(size + (each < longer))
        return folds

    def _classes(self, y: Any) -> Indices:
        classes = class_codes(y)
        sizes = np.bincount(classes)
        self._require(sizes.max(), "rows of the largest class")
        if sizes.min() < self.n_splits:
            warn(
                f"The least populated class in y has only {sizes.min()} rows, so some of the "
                f"{self.n_splits} folds test none of it."
            )
        return classes


class KFold(_Folds):
    """Cut the rows into folds, and test on each in turn after training on the others.

    Parameters
    ----------
    n_splits : int, default=5
    shuffle : bool, default=False
        Without it the folds are consecutive runs, which misleads when the rows are sorted.
    random_state : int or NumPy generator, optional

    Examples
    --------
    >>> [test.tolist() for train, test in KFold(2).split(range(5))]
    [[0, 1, 2], [3, 4]]
    """

    def _assign(self, n_rows: int, y: Any, groups: Any) -> Indices:
        return self._runs(n_rows)


class StratifiedKFold(_Folds):
    """`KFold` in which each fold has the classes in the same shares as all rows."""

    def _assign(self, n_rows: int, y: Any, groups: Any) -> Indices:
        classes = self._classes(y)
        members = np.split(np.argsort(classes, kind="stable"), np.bincount(classes).cumsum()[:-1])
        random = as_random_state(self.random_state)
        folds = np.empty(n_rows, dtype=np.intp)
        dealt = 0
        # Dealing goes on round the folds from class to class, so their sizes differ by 1 at most.
        for rows in sorted(members, key=lambda rows: rows[0]):
            hand = np.sort(np.arange(dealt, dealt + len(rows)) % self.n_splits)
            folds[rows] = random.permutation(hand) if self.shuffle else hand
            dealt += len(rows)
        return folds


class GroupKFold(_Folds):
    """`KFold` that keeps each group (one patient's rows, say) within one fold.

    The folds get like numbers of rows or, with ``shuffle``, like numbers of groups.
    """

    _needs_groups = True

    def _assign(self, n_rows: int, y: Any, groups: Any) -> Indices:
        group = group_codes(groups)
        sizes = np.bincount(group)
        self._require(len(sizes), "groups")
        if self.shuffle:
            return self._runs(len(sizes))[group]
        folds = np.empty(len(sizes), dtype=np.intp)
        loads = [(0, fold) for fold in range(self.n_splits)]
        for largest in np.argsort(sizes, kind="stable")[::-1]:
            load, lightest = loads[0]
            heapq.heapreplace(loads, (load + sizes[largest], lightest))
            folds[largest] = lightest
        return folds[group]


class StratifiedGroupKFold(_Folds):
    """`KFold` that keeps each group within one fold, and the classes' shares as even as it can."""

    _needs_groups = True

    def _assign(self, n_rows: int, y: Any, groups: Any) -> Indices:
        classes, group = self._classes(y), group_codes(groups)
        n_groups, n_classes = group.max() + 1, classes.max() + 1
        self._require(n_groups, "groups")
        counts = np.bincount(group * n_classes + classes, minlength=n_groups * n_classes)
        counts = counts.reshape(n_groups, n_classes)
        order = self._order(n_groups)
        most_lopsided_first = order[np.argsort(-counts[order].std(axis=1), kind="stable")]

        class_sizes = counts.sum(axis=0)
        held = np.zeros((self.n_splits, n_classes))
        fold_sizes = [0] * self.n_splits
        into_each_fold = np.eye(self.n_splits)[:, :, None]
        folds = np.empty(n_groups, dtype=np.intp)
        for each in most_lopsided_first:
            shares = (held + into_each_fold * counts[each]) / class_sizes
            folds[each] = fold = _evenest(shares, fold_sizes)
            held[fold] += counts[each]
            fold_sizes[fold] += int(counts[each].sum())
        return folds[group]


def _evenest(shares: Array, fold_sizes: list[int]) -> int:
    """Choose by the class shares, (choices, folds, classes). Near ties go to the smaller fold."""
    # The mean over classes of the standard deviation over folds, spelled out for speed.
    _, n_folds, n_classes = shares.shape
    offsets = shares - shares.sum(axis=1, keepdims=True) / n_folds
    spread = (np.sqrt((offsets * offsets).sum(axis=1) / n_folds).sum(axis=1) / n_classes).tolist()
    best = 0
    for fold in range(1, n_folds):
        slack = 1e-8 + 1e-5 * spread[best] if fold_sizes[fold] < fold_sizes[best] else 0
        if spread[fold] < spread[best] + slack:
            best = fold
    return best


@with_parameters
class _Repeated(Splitter):
    _round: ClassVar[type[KFold | StratifiedKFold]]
    _: KW_ONLY
    n_splits: Several = 5
    n_repeats: Count = 10
    random_state: Any = None

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of splits in all rounds together."""
        return self.n_splits * self.n_repeats

    def _split(self, n_rows: int, y: Any, groups: Any) -> Splits:
        random = as_random_state(self.random_state)
        folds = self._round(self.n_splits, shuffle=True, random_state=random)
        for _ in range(self.n_repeats):
            yield from folds._split(n_rows, y, groups)


class RepeatedKFold(_Repeated):
    """`KFold` ``n_repeats`` times over, shuffled anew each time, for a steadier score."""

    _round = KFold


class RepeatedStratifiedKFold(_Repeated):
    """`StratifiedKFold` ``n_repeats`` times over, shuffled anew each time."""

    _round = StratifiedKFold


class LeaveOneOut(Splitter):
    """Test on each row in turn, after training on all the others."""

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of rows of X."""
        if X is None:
            raise ValueError("LeaveOneOut makes a split for each row. Pass X.")
        return count_rows(X)

    def _split(self, n_rows: int, y: Any, groups: Any) -> Splits:
        if n_rows < 2:
            raise ValueError(f"LeaveOneOut needs at least 2 rows, but X has {n_rows}.")
        return _each_fold(np.arange(n_rows), n_rows)


class LeaveOneGroupOut(Splitter):
    """Test on each group in turn, after training on all the others."""

    _needs_groups = True

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of groups."""
        return int(group_codes(groups).max(initial=-1)) + 1

    def _split(self, n_rows: int, y: Any, groups: Any) -> Splits:
        n_groups = self.get_n_splits(groups=groups)
        if n_groups < 2:
            raise ValueError(f"LeaveOneGroupOut needs at least 2 groups, but has {n_groups}.")
        return _each_fold(group_codes(groups), n_groups)
