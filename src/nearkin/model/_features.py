"""How a column's cells become floats, the same way in training and ever after."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.tables import Column, name_key
from nearkin.tables._text import quoted

MAX_LEVELS = 256
_WHOLE = re.compile(r"(-?)0*(\d+)(?:[.,]0{1,2})?")


def level_key(text: str) -> str:
    """Return the form in which categories are compared: "Male" is "male", and "1.0" is "01"."""
    whole = _WHOLE.fullmatch(text)
    return whole[1] + whole[2] if whole else name_key(text)


class Levels(NamedTuple):
    """A column's categories, the commonest first, each under its commonest spelling."""

    names: list[str]
    sizes: Array
    respelled: list[str]


def find_levels(column: Column) -> Levels:
    """Count the categories of a column, merging the spellings of each."""
    labels, codes = column.categories()
    counts = np.bincount(codes[codes >= 0], minlength=len(labels))
    names: dict[str, str] = {}
    sizes: dict[str, int] = {}
    respelled = []
    for code in np.argsort(-counts, kind="stable").tolist():
        key = level_key(labels[code])
        if names.setdefault(key, labels[code]) != labels[code]:
            respelled.append(f"{quoted(labels[code])} counts as {quoted(names[key])}")
        sizes[key] = sizes.get(key, 0) + int(counts[code])
    keys = sorted(sizes, key=lambda key: (-sizes[key], key))
    return Levels([names[key] for key in keys], np.array([sizes[key] for key in keys]), respelled)


class Reading(NamedTuple):
    """A column as floats.

    ``values`` is NaN where the cell is missing or strange. ``strange`` lists the rows whose cell
    doesn't parse, or is a category that training never saw.
    """

    values: Array
    strange: Array
    note: str | None = None


@dataclass(frozen=True)
class Feature:
    """A column that the model can read.

    A number is itself, a date is its seconds, and a category is its place in ``levels``. The first
    ``n_encoded`` levels get an axis each; the others are too rare to tell apart.
    """

    name: str
    kind: str
    levels: list[str] = field(default_factory=list)
    n_encoded: int = 0
    markers: tuple[str, ...] = ()
    date_order: str | None = None

    @property
    def is_category(self) -> bool:
        return self.kind == "category"

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {level_key(level): code for code, level in enumerate(self.levels)}

    def read(self, column: Column) -> Reading:
        """Read any table's column as this one was read in training."""
        column = column.with_missing(self.markers)
        if not self.is_category:
            parsed = column.numbers() if self.kind == "number" else column.dates(self.date_order)
            return Reading(parsed.values, parsed.bad, parsed.note)
        labels, codes = column.categories()
        known = [self._codes.get(level_key(label), np.nan) for label in labels]
        values = np.array([*known, np.nan])[codes]
        return Reading(values, np.flatnonzero(np.isnan(values) & (codes >= 0)))


def cite_cells(column: Column, rows: Array, first_row: int = 1) -> str:
    """Quote the first few distinct cells at these rows, each with its row number."""
    cited: dict[str, int] = {}
    for row, text in zip(rows[:1000].tolist(), column.take(rows[:1000]).text, strict=True):
        cited.setdefault(text, row + first_row)
    shown = [f"{quoted(text)} (row {row})" for text, row in list(cited.items())[:5]]
    return ", ".join(shown) + (" and others" if len(cited) > len(shown) else "")


def count(n: int, noun: str, plural: str | None = None) -> str:
    """Spell a number of things."""
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"
