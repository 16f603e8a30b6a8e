"""What numbers and dates share: a format that is settled once, and codes that mean "missing"."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from nearkin.base._messages import Caution, Option, count, quoted
from nearkin.base._validation import Array
from nearkin.columns._feature import Feature, Part, Reading, cite_cells
from nearkin.tables import Column, DateFormat, NumberFormat

Format = NumberFormat | DateFormat
_SAMPLE = 1000
_FEW = 12


@dataclass(frozen=True, kw_only=True)
class Quantity(Feature):
    """A column whose cells are parsed by ``form``. Those that give one of ``codes`` are missing."""

    settle: ClassVar[Callable[[Column], Format]]  # Guesses the format from the cells.

    form: Format
    codes: Sequence[float] = ()

    @staticmethod
    def find_codes(present: Array) -> list[float]:
        """Return the well-known codes for "missing" that lie far outside the other values."""
        raise NotImplementedError

    @classmethod
    def holds(cls, column: Column) -> bool:
        if column.kind is not None:
            return column.kind == cls.kind
        # Either reading of 1,234 or 01/02/2024 serves to tell the kind.
        sample = column.sample(_SAMPLE).with_conventions(".", "dmy")
        if _are_padded_codes(cells := sample.text):
            return False
        parsed = sample.parse(cls.settle(sample))
        return _mostly(cells[~np.isnan(parsed.values)], cells[parsed.bad])

    @classmethod
    def fit(cls, column: Column, form: Format | None = None) -> tuple[Self, Array, list[str]]:
        form = form or cls.settle(column)
        parsed = column.parse(form)
        values, notes = parsed.values, [parsed.note] if parsed.note else []
        if len(parsed.bad):
            notes.append(
                Caution(
                    f"Column {quoted(column.name)} holds {cls.plural}, so "
                    f"{count(len(parsed.bad), 'other cell')} counted as missing: "
                    f"{cite_cells(column, parsed.bad)}."
                )
            )
        if len(parsed.contrary) and form.convention:
            notes.append(
                Caution(
                    f"Column {quoted(column.name)} has {form.describe()}, but these can only be "
                    f"read with {form.reversed().describe()}: "
                    f"{cite_cells(column, parsed.contrary)}."
                )
            )
        codes = cls.find_codes(values[~np.isnan(values)])
        real = {value for cell in column.not_missing for value in form.readings(cell).values()}
        if codes := [code for code in codes if code not in real]:
            coded = np.flatnonzero(np.isin(values, codes))
            values[coded] = np.nan
            remedy = Option("not_missing", f"{column.name}={column.take(coded[:1]).text[0]}")
            notes.append(
                Caution(
                    f"Column {quoted(column.name)} has a usual code for a missing value, far from "
                    f"its other {cls.plural}, so {count(len(coded), 'cell')} counted as missing: "
                    f"{cite_cells(column, coded)}. If that is real, give {remedy.flag}.",
                    remedy,
                )
            )
        return cls(column.name, column.markers, form=form, codes=codes), values, notes

    def read(self, column: Column) -> Reading:
        parsed = self.marked(column).parse(self.form)
        return self.finish(column, Reading(parsed.values, parsed.bad))

    def finish(self, column: Column, parsed: Reading) -> Reading:
        """Return the reading of cells that have been parsed."""
        if self.codes:
            parsed.values[np.isin(parsed.values, self.codes)] = np.nan
        return parsed

    def following(self, convention: str | None) -> Self:
        """Return the feature with another choice for the cells that have two readings."""
        return replace(self, form=self.form.following(convention))

    @property
    def parts(self) -> list[Part]:
        return [Part("value", "number")]


def _are_padded_codes(cells: Array) -> bool:
    """Digits of one width, some with leading zeros, are labels such as postal codes."""
    if len(cells[0]) < 4 or not np.strings.isdecimal(cells).all():
        return False
    return bool(np.ptp(np.strings.str_len(cells)) == 0 and np.strings.startswith(cells, "0").any())


def _mostly(good: Array, bad: Array) -> bool:
    """Say whether the cells that don't parse are slips, and not categories like the others."""
    if len(bad) == 0 or len(good) == 0:
        return len(good) > 0
    n_good, n_bad = len(set(good.tolist())), len(set(bad.tolist()))
    share = len(good) / (len(good) + len(bad))
    if n_good + n_bad <= _FEW and len(bad) > 2 * n_bad:  # 0, 1, 2, "3+"
        return share >= 0.98
    return share >= 0.8 or n_good >= 6 * n_bad
