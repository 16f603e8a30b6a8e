"""Numbers that stand far outside their columns: codes that several share, and slips."""

from collections import defaultdict

import numpy as np

from nearkin.base._messages import Option, listed, printable, quoted
from nearkin.base._validation import Array
from nearkin.columns._feature import cite_cells
from nearkin.tables import Table

_SLIP_ROWS = 3
_SLIP_FACTOR = 50
_SLIP_NOTES = 5


def recurring_outliers(columns: dict[str, Array]) -> dict[str, list[str]]:
    """Return the values that recur at one end of their columns, far from the rest, and where."""
    found = defaultdict(list)
    for name, values in columns.items():
        ordered = np.sort(values[~np.isnan(values)])
        if len(ordered) < 10 or (ordered[0] != ordered[2] and ordered[-1] != ordered[-3]):
            continue
        distinct, sizes = np.unique(ordered, return_counts=True)
        if len(distinct) >= 10:
            steps = np.diff(distinct)
            least = max((distinct[-2] - distinct[1]) / 5, 10 * np.median(steps))
            for end in (0, -1):
                if sizes[end] >= 3 and steps[end] > least:
                    found[f"{distinct[end]:.15g}"].append(name)
    return found


def number_hints(table: Table, columns: dict[str, Array]) -> list[str]:
    """Point at values that may mean "missing", such as 0 in several columns, and at slips."""
    hints, slips = [], []
    for value, names in recurring_outliers(columns).items():
        if len(names) > 1 and value not in table.column(names[0]).not_missing:
            # Zero is an honest value in many columns, so it is best named column by column.
            remedy = f"--missing={value}"
            if value == "0":
                remedy = f"{printable(Option('missing', f'{names[0]}=0').flag)} and so on"
            hints.append(
                f"{value} recurs far from the other values of {listed(names, 5)}. "
                f'If it means "missing", give {remedy}.'
            )
    for name, values in columns.items():
        if usual := _range_without_slips(np.sort(values[~np.isnan(values)])):
            rows = np.flatnonzero((values < usual[0]) | (values > usual[1]))
            slips.append(
                f"Column {quoted(name)} runs from {usual[0]:g} to {usual[1]:g}, but for "
                f"{cite_cells(table.column(name), rows)}. If that is a mistake, correct it: one "
                "such value can spoil a model."
            )
            if len(slips) == _SLIP_NOTES:
                break
    return hints + slips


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
