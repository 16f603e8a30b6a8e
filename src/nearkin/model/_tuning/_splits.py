"""Which rows are set aside for scoring."""

import warnings
from typing import NamedTuple

import numpy as np

from nearkin.base._messages import Option
from nearkin.base._validation import Array
from nearkin.model._rows import TrainingSet
from nearkin.model_selection import (
    GroupKFold,
    GroupShuffleSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
)

DEFAULT_FOLDS = 5
MIN_GROUPS = 4
_MOST_FOLDED_ROWS = 8000
_HOLD_OUT_ROWS = 20_000
_HOLD_OUT_CELLS = 2_000_000


class Plan(NamedTuple):
    """Pairs of training and test rows. A hold-out has one pair, and no folds."""

    splits: list[tuple[Array, Array]]
    folds: int | None
    repeats: int

    @property
    def first_round(self) -> list[tuple[Array, Array]]:
        """The splits that test each row at most once."""
        return self.splits[: len(self.splits) // self.repeats]


def plan_splits(rows: TrainingSet, folds: int | None, repeats: int, seed: int) -> Plan:
    """Choose later periods, nested folds or, where one part is plenty to score on, a hold-out."""
    groups = rows.groups
    if rows.times is not None:
        return _plan_periods(rows.times, groups, folds)
    n_groups = len(np.unique(groups))
    if n_groups < max(MIN_GROUPS, folds or 0):
        raise ValueError(
            f"Scoring needs at least {max(MIN_GROUPS, folds or 0)} distinct rows (or groups, with "
            f"{Option('group')}) that have a target, and there are {n_groups}."
            + (" Use fewer folds." if n_groups >= MIN_GROUPS else "")
        )
    wide = n_groups > _HOLD_OUT_ROWS / 4 and n_groups * rows.n_axes > _HOLD_OUT_CELLS
    if folds is None and repeats == 1 and (n_groups > _MOST_FOLDED_ROWS or wide):
        share = min(0.25, _HOLD_OUT_ROWS / len(groups))
        hold_out = GroupShuffleSplit(1, test_size=share, random_state=seed)
        return Plan(list(hold_out.split(groups, groups=groups)), None, 1)

    folds = folds or min(DEFAULT_FOLDS, n_groups)
    classes = rows.y if rows.n_classes else None
    kind: type[GroupKFold | StratifiedGroupKFold | StratifiedKFold] = GroupKFold
    if classes is not None and np.bincount(classes).max() >= folds:
        kind = StratifiedKFold if n_groups == len(groups) else StratifiedGroupKFold
    splitter = kind(folds, shuffle=True, random_state=np.random.RandomState(seed))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # `train` names them.
        splits = [
            split for _ in range(repeats) for split in splitter.split(groups, classes, groups)
        ]
    return Plan([split for split in splits if len(split[1])], folds, repeats)


def late_periods(times: Array, n: int, least_early: int) -> Array:
    """Cut the later half of the rows into up to n periods, numbered from 1. The others get 0.

    Rows of one time share a period, and at least ``least_early`` times come before the first.
    """
    distinct, ordered = np.unique(times), np.sort(times)
    starts = ordered[(len(times) * (n + np.arange(n))) // (2 * n)]
    return np.searchsorted(np.unique(np.maximum(starts, distinct[least_early])), times, "right")


def _plan_periods(times: Array, groups: Array, folds: int | None) -> Plan:
    """Test each of the later periods on the rows before it, but for those of the tested groups."""
    if (n_times := len(np.unique(times))) < MIN_GROUPS:
        raise ValueError(
            f"Scoring by {Option('time')} needs at least {MIN_GROUPS} distinct times, and there "
            f"are {n_times}."
        )
    n_periods = folds or (DEFAULT_FOLDS if len(times) <= _HOLD_OUT_ROWS else 2)
    periods = late_periods(times, n_periods, 2)
    most = None if folds else _HOLD_OUT_ROWS // 2  # The rows are shuffled, so these are a sample.
    splits = []
    for period in range(1, periods.max() + 1):
        earlier, test = np.flatnonzero(periods < period), np.flatnonzero(periods == period)
        is_new = ~np.isin(groups[test], groups[earlier])
        if is_new.mean() < 0.5:  # The same groups go on, so a third of them play the new ones.
            codes = np.unique(groups[test], return_inverse=True)[1]
            is_new = (codes - period % (codes.max() + 1)) % 3 == 0
        test = test[is_new][:most]
        earlier = earlier[~np.isin(groups[earlier], groups[test])]
        if len(np.unique(times[earlier])) > 1:
            splits.append((earlier, test))
    if not splits:
        raise ValueError(
            f"Too few groups have early rows to score by both {Option('time')} and "
            f"{Option('group')}. Give {Option('time', False)} or {Option('group', False)}."
        )
    return Plan(splits, len(splits), 1)
