"""Which rows must stay together, and which are set aside for scoring."""

import warnings
from typing import NamedTuple

import numpy as np

from nearkin.base._messages import Option, count
from nearkin.base._validation import Array
from nearkin.model._columns._training_set import TrainingSet
from nearkin.model_selection import (
    GroupKFold,
    GroupShuffleSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
)

DEFAULT_FOLDS = 5
MIN_GROUPS = 4
_HOLD_OUT_ROWS = 20_000
_HOLD_OUT_CELLS = 2_000_000


def find_groups(values: Array, named: Array | None, seed: int, notes: list[str]) -> Array:
    """Number the sets of rows that share a fold: duplicates, and the user's groups if any.

    A row scored while its copy is in training scores the memory of the model, not its skill. But
    where the columns take so few values that new rows will repeat old ones too, it is fair.
    """
    groups = _identical(list(values.T))
    n_repeats = len(groups) - (groups.max() + 1)
    if n_repeats:
        random = np.random.default_rng(seed)
        by_chance = _identical([random.permutation(column) for column in values.T])
        if len(groups) - (by_chance.max() + 1) > n_repeats / 2:
            notes.append(
                f"{count(n_repeats, 'duplicate row')} may fall in any fold: with so few distinct "
                "values, repeats are the nature of this table."
            )
            groups = np.arange(len(groups))
        else:
            notes.append(
                f"{count(n_repeats, 'duplicate row')} (in the columns used): each stays in one "
                "fold with its copies, so that no row is scored by its own copy."
            )
    if named is None:
        return groups
    joined = _join(groups, named)
    if joined.max() >= named.max() / 2:
        return joined
    notes.append("Duplicates link most of the groups, so only the groups are kept together.")
    return named


def _identical(columns: list[Array]) -> Array:
    """Number the distinct rows, a column at a time."""
    groups = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        codes = np.unique(column, return_inverse=True)[1]
        distinct, groups = np.unique(groups * len(groups) + codes, return_inverse=True)
        if len(distinct) == len(groups):
            break
    return _by_first_row(groups)


def _by_first_row(groups: Array) -> Array:
    """Renumber groups in the order of the (shuffled) rows, which is unrelated to their values."""
    _, first, codes = np.unique(groups, return_index=True, return_inverse=True)
    renumbered: Array = np.argsort(np.argsort(first))[codes]
    return renumbered


def _join(first: Array, second: Array) -> Array:
    """Number the sets of rows that are linked through either grouping."""
    from scipy.sparse import coo_array, csgraph

    n = len(first)
    size = n + int(second.max()) + 1
    links = coo_array((np.ones(n, bool), (first, second + n)), shape=(size, size))
    return _by_first_row(csgraph.connected_components(links, directed=False)[1][first])


class Plan(NamedTuple):
    """Pairs of training and test rows. A hold-out has one pair, and no folds."""

    splits: list[tuple[Array, Array]]
    folds: int | None
    repeats: int
    is_timed: bool = False

    @property
    def first_round(self) -> list[tuple[Array, Array]]:
        """The splits that test each row at most once."""
        return self.splits[: len(self.splits) // self.repeats]


def plan_splits(
    rows: TrainingSet, groups: Array, folds: int | None, repeats: int, seed: int
) -> Plan:
    """Choose nested folds or, where one part of the table is plenty to score on, a hold-out."""
    n_groups = len(np.unique(groups))
    if n_groups < max(MIN_GROUPS, folds or 0):
        raise ValueError(
            f"Scoring needs at least {max(MIN_GROUPS, folds or 0)} distinct rows (or groups, with "
            f"{Option('group')}) that have a target, and there are {n_groups}."
            + (" Use fewer folds." if n_groups >= MIN_GROUPS else "")
        )
    wide = n_groups > _HOLD_OUT_ROWS / 4 and n_groups * rows.n_axes > _HOLD_OUT_CELLS
    if folds is None and repeats == 1 and (n_groups > _HOLD_OUT_ROWS or wide):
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


def plan_periods(times: Array, folds: int | None, repeats: int) -> Plan:
    """Test each of the later periods on all the rows before it."""
    if repeats > 1:
        raise ValueError(f"Periods have one order, so {Option('repeats')} doesn't apply to them.")
    if (n_times := len(np.unique(times))) < MIN_GROUPS:
        raise ValueError(
            f"Scoring by {Option('time')} needs at least {MIN_GROUPS} distinct times, and there "
            f"are {n_times}."
        )
    n_periods = folds or (DEFAULT_FOLDS if len(times) <= _HOLD_OUT_ROWS else 2)
    periods = late_periods(times, n_periods, 2)
    most = None if folds else _HOLD_OUT_ROWS // 2  # The rows are shuffled, so these are a sample.
    splits = [
        (np.flatnonzero(periods < period), np.flatnonzero(periods == period)[:most])
        for period in range(1, periods.max() + 1)
    ]
    return Plan(splits, len(splits), 1, is_timed=True)
