"""Numbers. A duration is its seconds."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nearkin.base._validation import Array
from nearkin.columns._feature import Reading
from nearkin.columns._quantity import Format, Quantity
from nearkin.tables import Column, NumberFormat, currencies

_BARE = re.compile(r"-?[0-9]{1,15}(\.[0-9]{1,15})?")
_NINES = [10.0**n - 1 for n in range(2, 11)] + [99.9, 999.9, 9999.9, 999.99, 9999.99]
_CODES = frozenset([*_NINES, *(-code for code in _NINES), -9.0, -99.99, -999.25])
_TICKS_PER_SECOND = (10**9, 10**6, 10**3, 1)


@dataclass(frozen=True, kw_only=True)
class Number(Quantity):
    """A number.

    Models of format version 1 hold a duration as a count of Parquet's ticks, whose unit they don't
    record. ``ticks`` then has the least, the median and the greatest count, which tell whether a
    new column has that unit.
    """

    kind, plural, precedence = "number", "numbers", 1
    settle = Column.number_format

    ticks: Sequence[float] = ()

    @classmethod
    def holds(cls, column: Column) -> bool:
        is_fractional = column.is_plain and column.number_format().decimal
        return bool(is_fractional and not column.kind) or super().holds(column)

    @staticmethod
    def find_codes(present: Array) -> list[float]:
        if len(present) < 5 or _CODES.isdisjoint((present.min(), present.max())):
            return []
        is_code = np.isin(present, list(_CODES))
        rest = present[~is_code]
        if not len(rest) or not np.ptp(rest) or np.mean(np.unique(rest) % 10 >= 9) > 0.5:
            return []  # Among prices such as 199 and 299, 999 is one more.
        low, middle, high = np.quantile(rest, [0, 0.5, 1])
        # A long tail may well reach a code, and an amount that is never negative can't.
        above = (high - low) * (4 if high - middle > 3 * (middle - low) else 1)
        below = (high - low) * (low < 0)
        codes, sizes = np.unique(present[is_code], return_counts=True)
        is_far = (codes > high + above) | (codes < min(low - below, 0))
        return list(codes[is_far & ((sizes > 1) | (codes <= -999))].tolist())

    @classmethod
    def fit(cls, column: Column, form: Format | None = None) -> tuple[Self, Array, list[str]]:
        """Of several currencies, which can't be converted, only the commonest gives numbers."""
        form = column.number_format()
        if not (column.is_plain or column.kind or form.currency):
            sample = column.take(slice(None, None, len(column) // 10_000 + 1)).text.tolist()
            form = replace(form, currency="".join(currencies(sample)[:1]))
        return super().fit(column, form)

    def read_plain(self, cell: str | float) -> float | None:
        if isinstance(cell, str):
            match = _BARE.fullmatch(cell)
            if not match or (match[1] and self.form.convention != "."):
                return None
        value = float(cell)
        is_plain = math.isfinite(value) and not (self.markers or self.ticks or value in self.codes)
        return value if is_plain else None

    def finish(self, column: Column, parsed: Reading) -> Reading:
        if self.ticks and (unit := column.declared.ticks_per_second):
            (least, median, most), sizes = self.ticks, abs(parsed.values[abs(parsed.values) > 0])
            if len(sizes) and not least <= (usual := np.median(sizes)) * unit <= most:
                unit = min(_TICKS_PER_SECOND, key=lambda each: abs(np.log(each * usual / median)))
            parsed.values[:] = (parsed.values * unit).round()
        return super().finish(column, parsed)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return super().from_json({**fields, "form": NumberFormat(**fields["form"])})
