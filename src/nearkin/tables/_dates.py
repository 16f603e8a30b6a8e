"""Dates and times as people write them, to seconds since 1970 (UTC where a zone is given)."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from typing import Self

from nearkin.base._messages import Option, quoted

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_YEAR = r"(?P<y>\d{4}|\d\d)"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th)?"
_NAME = r"(?P<name>[a-z]{3,9})\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_ZONE = r" ?(?:z|utc|gmt|(?P<sign>[-+])(?P<zone_h>\d\d)(?::?(?P<zone_min>\d\d))?)?"
_TIME = (
    r"(?P<h>\d\d?)(?::|\.(?=\d\d\.\d\d))(?P<min>[0-5]\d)(?:[:.](?P<s>[0-5]\d(?:[.,]\d+)?))?"
    rf"(?: ?(?P<half>[ap])\.?m\.?)?{_ZONE}"
)
# The basic format of ISO 8601. Without its time, it can't be told from a number.
_BASIC = (
    r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)t(?P<h>\d\d):?(?P<min>[0-5]\d)"
    rf":?(?P<s>[0-5]\d(?:[.,]\d+)?)?{_ZONE}"
)
_DATES = (
    r"(?P<y>\d{4})(?P<sep>[-/])(?P<m>\d\d?)(?P=sep)(?P<d>\d\d?)",
    r"(?P<y>\d{4})\. ?(?P<m>\d\d?)\. ?(?P<d>\d\d?)\.?",
    r"(?P<y>\d{4})[年년] ?(?P<m>\d\d?)[月월] ?(?P<d>\d\d?)[日일]",
    r"(?P<y>(?:19|20)\d\d)-(?P<m>\d\d)",
    rf"(?P<a>\d\d?)(?P<sep>[-/])(?P<b>\d\d?)(?P=sep){_YEAR}",
    rf"(?P<d>\d\d?)\. ?(?P<m>\d\d?)\. ?{_YEAR}\.?",
    rf"{_WEEKDAY}{_DAY}\.?[-/ ]?{_NAME},?[-/ ]?{_YEAR}",
    rf"{_WEEKDAY}{_NAME}[-/ ](?:{_DAY},?[-/ ]|(?=\d{{4}})){_YEAR}",
)
_FORMS = [re.compile(rf"{form}(?:(?:t|,? +){_TIME})?") for form in _DATES]
_FORMS += map(re.compile, (_TIME, _BASIC))
_DOTTED_TIME = re.compile(r"([01]?\d|2[0-3])\.(00|1[3-9]|[2-5]\d)\.[0-5]\d")
_DOTTED = re.compile(r"\d\d?\.\d\d\.\d\d")
_BARE_TIME = re.compile(_TIME, re.IGNORECASE)
_EPOCH = date(1970, 1, 1).toordinal()
_ORDER_WORDS = {"dmy": "day first", "mdy": "month first"}

_Fields = dict[str, str | None]


@dataclass(frozen=True)
class DateFormat:
    """How a column writes its dates.

    Attributes
    ----------
    order : {"dmy", "mdy", None}
        The order for cells such as ``01/02/2024``, which have two readings.
    pattern : str or None
        The form that the source declared, as `datetime.strptime` takes it. It is tried first.
    clock : bool
        Whether the cells are times of day, so that ``10.05.00`` is one.
    """

    order: str | None = None
    pattern: str | None = None
    clock: bool = False

    @property
    def convention(self) -> str | None:
        """The choice between a cell's two readings, if it is known."""
        return self.order

    def following(self, convention: str | None) -> Self:
        return replace(self, order=convention)

    def reversed(self) -> Self:
        return replace(self, order="dmy" if self.order == "mdy" else "mdy")

    def describe(self) -> str:
        return f"the {_ORDER_WORDS[self.order or 'dmy']}"

    def readings(self, cell: str) -> dict[str, float]:
        """Return the cell's seconds under each order with which it is a date."""
        if self.pattern:
            with suppress(ValueError):
                moment = datetime.strptime(cell, self.pattern)
                moment = moment.replace(tzinfo=moment.tzinfo or UTC)
                return dict.fromkeys(_ORDER_WORDS, moment.timestamp())
        if self.clock and _DOTTED.fullmatch(cell):
            cell = cell.replace(".", ":")
        both = zip(_ORDER_WORDS, _both_orders(cell), strict=True)
        return {order: seconds for order, seconds in both if not math.isnan(seconds)}

    def ambiguity(self, cell: str) -> str:
        """Say that a cell has two readings, and how to choose."""
        return (
            f"{quoted(cell)} could have the day or the month first, and the other dates don't "
            f"settle it. Give {Option('date_order', 'dmy')} or {Option('date_order', 'mdy')}"
        )


def is_date(cell: str) -> bool:
    """Whether the cell has the form of a date or a time."""
    return _fields(cell) is not None


def settle_format(cells: list[str], fallback_order: str | None, pattern: str | None) -> DateFormat:
    """Guess the format of distinct cells.

    Raises a ValueError if some have two readings, and neither the others nor the fallback tell.
    """
    # Beside 18.30.00 or 18:30, 10.05.00 is a time too, and no date.
    times = (_DOTTED_TIME.fullmatch(cell) or _BARE_TIME.fullmatch(cell) for cell in cells)
    form = DateFormat(None, pattern, any(times))
    both = list(map(form.readings, cells))
    orders = {next(iter(found)) for found in both if len(found) == 1}
    if len(orders) == 1:
        return form.following(orders.pop())
    example = next((cell for cell, found in zip(cells, both, strict=True) if _differ(found)), None)
    if example is not None and fallback_order is None:
        raise ValueError(form.ambiguity(example))
    return form.following(fallback_order)


def parse_dates(cells: list[str], form: DateFormat) -> tuple[list[float], list[bool], str | None]:
    """Return each cell's seconds (or NaN), whether only the other order gives them, and a note."""
    order = form.order or "dmy"
    both = list(map(form.readings, cells))
    seconds = [found.get(order, min(found.values(), default=math.nan)) for found in both]
    example = next((cell for cell, found in zip(cells, both, strict=True) if _differ(found)), None)
    note = example and f"{quoted(example)} is read {_ORDER_WORDS[order]}"
    return seconds, [bool(found) and order not in found for found in both], note


def _differ(readings: dict[str, float]) -> bool:
    return len(set(readings.values())) > 1


def _fields(cell: str) -> _Fields | None:
    if len(cell) > 60:
        return None
    cell = " ".join(cell.lower().split())
    for form in _FORMS:
        if match := form.fullmatch(cell):
            fields = match.groupdict()
            if "name" not in fields or fields["name"] in _MONTHS:
                return fields
    return None


def _both_orders(cell: str) -> tuple[float, float]:
    fields = _fields(cell)
    if fields is None:
        return math.nan, math.nan
    if "a" not in fields:
        seconds = _seconds(fields)
        return seconds, seconds
    a, b = fields["a"], fields["b"]
    return _seconds({**fields, "d": a, "m": b}), _seconds({**fields, "d": b, "m": a})


def _seconds(fields: _Fields) -> float:
    def whole(key: str, default: int = 0) -> int:
        return int(fields.get(key) or default)

    days = 0
    if digits := fields.get("y"):
        year = int(digits)
        if len(digits) == 2:
            year += 2000 if year < 69 else 1900  # The rule of POSIX.
        month = _MONTHS.get(fields.get("name") or "") or whole("m")
        try:
            days = date(year, month, whole("d", 1)).toordinal() - _EPOCH
        except ValueError:
            return math.nan
    hour = whole("h")
    if hour > (12 if fields.get("half") else 24):
        return math.nan
    if fields.get("half"):
        hour = hour % 12 + 12 * (fields["half"] == "p")
    zone = (whole("zone_h") * 60 + whole("zone_min")) * (-1 if fields["sign"] == "-" else 1)
    minutes = (days * 24 + hour) * 60 + whole("min") - zone
    return minutes * 60 + float((fields["s"] or "0").replace(",", "."))
