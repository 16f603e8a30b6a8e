"""Read the cells of new rows that have two readings: 1,250 and 01/02/2024.

Such a cell follows the other cells of its own row, if they all depart from the schema's convention,
and otherwise the schema. It never follows other rows, or its answer would depend on them.
"""

from typing import NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.columns._feature import Reading
from nearkin.columns._quantity import Format
from nearkin.tables import Column, Parsed


class Readings(NamedTuple):
    """Columns as floats; whether any row departs from their formats; and the cells left open.

    ``undecided`` lists, for each column, the rows where a cell has two readings and the rest of
    its row doesn't tell. They are only looked for if they might be wrong.
    """

    readings: list[Reading]
    departs: bool
    undecided: list[Array]


def read_by_row(columns: list[Column], forms: list[Format]) -> Readings:
    """Read several columns of numbers, or several of dates."""
    usual = [column.parse(form) for column, form in zip(columns, forms, strict=True)]
    departs = _any_contrary(usual)
    if not departs.any() and all(form.convention for form in forms):
        readings = [Reading(parsed.values, parsed.bad) for parsed in usual]
        return Readings(readings, False, [np.empty(0, np.intp)] * len(columns))
    other = [column.parse(form.reversed()) for column, form in zip(columns, forms, strict=True)]
    agrees = _any_contrary(other)
    readings, undecided = [], []
    for first, second in zip(usual, other, strict=True):
        readings.append(
            Reading(np.where(departs & ~agrees, second.values, first.values), first.bad)
        )
        undecided.append(
            np.flatnonzero((abs(first.values - second.values) > 0) & (departs == agrees))
        )
    return Readings(readings, bool(departs.any()), undecided)


def _any_contrary(columns: list[Parsed]) -> Array:
    found = np.zeros(len(columns[0].values), bool)
    for parsed in columns:
        found[parsed.contrary] = True
    return found
