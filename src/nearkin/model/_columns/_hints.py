"""What the analyst should look at: values that may mean "missing", slips, and leaks."""

import re
from collections import defaultdict

import numpy as np

from nearkin.base._messages import Option
from nearkin.base._validation import Array
from nearkin.model._columns._features import Feature, cite_cells
from nearkin.tables import Table
from nearkin.tables._text import listed, printable, quoted

_USUAL_SENTINEL = re.compile(r"-9+|9{3,}")
_SLIP_ROWS = 3
_SLIP_FACTOR = 50
_SLIP_NOTES = 5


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


def leak_hints(features: list[Feature], values: Array, y: Array) -> list[str]:
    """Point at columns that are the target in another spelling."""
    truth = np.unique(y[:5000], return_inverse=True)[1]
    hints = []
    for feature, column in zip(features, values[:5000].T, strict=True):
        codes = np.unique(column, return_inverse=True)[1]
        if len(truth) < 20 or codes.max() != truth.max():
            continue
        if truth.max() < len(truth) / 4:
            copies = len(np.unique(codes * len(truth) + truth)) == truth.max() + 1
        else:  # Any two columns of distinct values pair off, so their order must agree too.
            copies = np.array_equal(codes, truth)
        if copies:
            hints.append(
                f"Column {quoted(feature.name)} gives the target away. If it is not known when "
                "you predict, leave it out with --drop."
            )
    return hints
