"""Dates, as seconds since 1970, and times of day, as seconds since midnight."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nearkin.base._validation import Array
from nearkin.columns._feature import Part
from nearkin.columns._quantity import Quantity
from nearkin.tables import Column, DateFormat

DAY = 86_400
YEAR = 365 * DAY
_ISO = re.compile(r"[12]\d{3}-\d\d(-\d\d([T ]\d\d:\d\d(:\d\d)?)?)?", re.ASCII)
# What databases and spreadsheets write for "always" and "never".
_CODES = np.array(
    [
        *("0001-01-01", "1601-01-01", "1753-01-01", "1800-01-01", "1899-12-30", "1899-12-31"),
        *("1900-01-01", "1970-01-01", "2099-01-01", "2099-12-31", "2100-01-01", "2199-12-31"),
        *("2262-04-11", "2999-01-01", "2999-12-31", "3000-01-01", "4712-12-31", "9999-01-01"),
        *("9999-09-09", "9999-12-30", "9999-12-31"),
    ],
    "M8[D]",
).astype(np.int64)


def _months(seconds: Array) -> Array:
    return (seconds // DAY).astype(np.int64).astype("M8[D]").astype("M8[M]").astype(np.int64) % 12


def _days_of_year(seconds: Array) -> Array:
    dates = (seconds // DAY).astype(np.int64).astype("M8[D]")
    return np.asarray(dates - dates.astype("M8[Y]")).astype(np.int64)


_CALENDAR = [
    Part("weekday", "level", n_encoded=7, derive=lambda seconds: (seconds // DAY + 3) % 7),
    Part("hour", "level", n_encoded=24, derive=lambda seconds: seconds % DAY // 3600),
    Part("time of day", "number", derive=lambda seconds: seconds % DAY),
    # Within one year, the season would only be the date over again.
    Part("month", "level", n_encoded=12, derive=_months, least_range=YEAR),
    Part("day of year", "number", derive=_days_of_year, least_range=YEAR),
]


@dataclass(frozen=True, kw_only=True)
class Date(Quantity):
    """A date. One that is ``calendar_only`` counts by its weekday, month and hour alone."""

    kind, plural, precedence, can_be_filled = "date", "dates", 2, False
    settle = Column.date_format

    calendar_only: bool = False

    @staticmethod
    def find_codes(present: Array) -> list[float]:
        is_code = np.isin(present // DAY, _CODES)
        if not is_code.any() or is_code.all():
            return []
        low, high = present[~is_code].min(), present[~is_code].max()
        codes, sizes = np.unique(present[is_code], return_counts=True)
        gaps = np.maximum(low - codes, codes - high)
        return list(codes[gaps > np.where(sizes > 1, 5, 100) * YEAR].tolist())

    def read_plain(self, cell: str | float) -> float | None:
        form = self.form
        assert isinstance(form, DateFormat)
        if self.markers or form.pattern or form.clock or not _ISO.fullmatch(str(cell)):
            return None
        try:
            seconds = float(np.datetime64(str(cell), "s").astype(np.int64))
        except ValueError:
            return None
        return None if seconds in self.codes else seconds

    @property
    def parts(self) -> list[Part]:
        return ([] if self.calendar_only else super().parts) + _CALENDAR

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return super().from_json({**fields, "form": DateFormat(**fields["form"])})
