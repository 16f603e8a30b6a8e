"""What the analyst should look at: values that may mean "missing", slips, and leaks."""

import re
from collections import defaultdict

import numpy as np

from nearkin.base._messages import Caution, Option, listed, printable, quoted
from nearkin.base._validation import Array
from nearkin.model._columns._features import cite_cells
from nearkin.model._columns._training_set import TrainingSet
from nearkin.tables import Table

_USUAL_SENTINEL = re.compile(r"-9+|9{3,}")
_SLIP_ROWS = 3
_SLIP_FACTOR = 50
_SLIP_NOTES = 5
_LEAK_ROWS = 5000


def number_hints(table: Table, columns: dict[str, Array]) -> list[str]:
    """Point at values far outside the rest of their columns: -200 many times, or a slip once."""
    sentinels = defaultdict(list)
    slips: list[str] = []
    for name, values in columns.items():
        ordered = np.sort(values[~np.isnan(values)])
        for outlier in _recurring_outliers(ordered):
            sentinels[f"{outlier:.15g}"].append(name)
        if len(slips) < _SLIP_NOTES and (usual := _range_without_slips(ordered)):
            cells = cite_cells(
                table.column(name), np.flatnonzero((values < usual[0]) | (values > usual[1]))
            )
            slips.append(
                f"Column {quoted(name)} runs from {usual[0]:g} to {usual[1]:g}, but for {cells}. "
                "If that is a mistake, correct it: one such value can spoil a model."
            )
    hints = []
    for value, names in sentinels.items():
        if len(names) > 1 or _USUAL_SENTINEL.fullmatch(value):
            # Zero is an honest value in many columns, so it is best named column by column.
            remedy = f"--missing={value}"
            if value == "0":
                remedy = f"{printable(Option('missing', f'{names[0]}=0').flag)} and so on"
            hints.append(
                f"{value} recurs far from the other values of {listed(names, 5)}. "
                f'If it means "missing", give {remedy}.'
            )
    return hints + slips


def _recurring_outliers(ordered: Array) -> list[float]:
    if len(ordered) < 10 or (ordered[0] != ordered[2] and ordered[-1] != ordered[-3]):
        return []
    distinct, sizes = np.unique(ordered, return_counts=True)
    if len(distinct) < 10:
        return []
    width = distinct[-2] - distinct[1]
    usual_step = np.median(np.diff(distinct))
    ends = ((0, distinct[1] - distinct[0]), (-1, distinct[-1] - distinct[-2]))
    return [
        float(distinct[end])
        for end, gap in ends
        if sizes[end] >= 3 and gap > max(width / 5, 10 * usual_step)
    ]


def _range_without_slips(ordered: Array) -> tuple[float, float] | None:
    """Return the range of a column less a few cells at one end, if they lie far beyond it."""
    most = min(_SLIP_ROWS, len(ordered) // 10)
    low, high = ordered[: most + 1].tolist(), ordered[: -most - 2 : -1].tolist()
    for n in range(1, most + 1):
        if 0 < _SLIP_FACTOR * (high[n] - low[0]) < high[n - 1] - high[n]:
            return low[0], high[n]
        if 0 < _SLIP_FACTOR * (high[0] - low[n]) < low[n] - low[n - 1]:
            return low[n], high[0]
    return None


def leak_hints(rows: TrainingSet) -> list[str]:
    """Point at columns that are the target in another spelling, or by where they are blank."""
    truth = np.unique(rows.y[:_LEAK_ROWS], return_inverse=True)[1]
    hints: list[str] = []
    remedy = Option("drop")
    for feature, column in zip(rows.features, rows.values[:_LEAK_ROWS].T, strict=False):
        by_blanks = len(truth) >= 20 and _blanks_tell(np.isnan(column), truth)
        if by_blanks or (len(truth) >= 20 and _is_copy(column, truth)):
            note = (
                f"Column {quoted(feature.name)} gives the target away"
                f"{', by where it is blank' * by_blanks}. If it is not known when you predict, "
                f"leave it out with {remedy.flag}."
            )
            hints.append(Caution(note, remedy))
    return hints


def _is_copy(column: Array, truth: Array) -> bool:
    codes = np.unique(column, return_inverse=True)[1]
    if codes.max() != truth.max():
        return False
    if truth.max() < len(truth) / 4:
        return bool(len(np.unique(codes * len(truth) + truth)) == truth.max() + 1)
    return np.array_equal(codes, truth)  # Any two columns of distinct values pair off.


def _blanks_tell(blank: Array, truth: Array) -> bool:
    """Say whether the blank cells, or else the filled ones, are nearly all of one target's rows."""
    sizes = np.bincount(truth)
    for side in (blank, ~blank):
        if 10 <= side.sum() <= len(side) / 2:
            counts = np.bincount(truth[side], minlength=len(sizes))
            best = counts.argmax()
            is_theirs = counts[best] >= 0.95 * side.sum() and sizes[best] < 0.8 * len(truth)
            if is_theirs and counts[best] >= 0.8 * sizes[best]:
                return True
    return False
