"""Dates and times as people write them, to seconds since 1970 (UTC where a zone is given)."""

import math
import re
from datetime import date

from nearkin.tables._text import quoted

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
_TIME = (
    r"(?P<h>\d\d?)(?::|\.(?=\d\d\.\d\d))(?P<min>[0-5]\d)(?:[:.](?P<s>[0-5]\d(?:[.,]\d+)?))?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt|(?P<sign>[-+])(?P<zone_h>\d\d)(?::?(?P<zone_min>\d\d))?)?"
)
_DATES = (
    r"(?P<y>\d{4})(?P<sep>[-/.])(?P<m>\d\d?)(?P=sep)(?P<d>\d\d?)",
    r"(?P<y>\d{4})[年년] ?(?P<m>\d\d?)[月월] ?(?P<d>\d\d?)[日일]",
    r"(?P<y>(?:19|20)\d\d)-(?P<m>\d\d)",
    rf"(?P<a>\d\d?)(?P<sep>[-/])(?P<b>\d\d?)(?P=sep){_YEAR}",
    rf"(?P<d>\d\d?)\.(?P<m>\d\d?)\.{_YEAR}",
    rf"{_WEEKDAY}{_DAY}\.?[-/ ]?{_NAME},?[-/ ]?{_YEAR}",
    rf"{_WEEKDAY}{_NAME}[-/ ](?:{_DAY},?[-/ ]|(?=\d{{4}})){_YEAR}",
)
_FORMS = [re.compile(rf"{form}(?:(?:t|,? +){_TIME})?") for form in _DATES] + [re.compile(_TIME)]
_DOTTED_TIME = re.compile(r"([01]?\d|2[0-3])\.(00|1[3-9]|[2-5]\d)\.[0-5]\d")
_EPOCH = date(1970, 1, 1).toordinal()
_ORDER_WORDS = {"dmy": "day first", "mdy": "month first"}

_Fields = dict[str, str | None]


def is_date(cell: str) -> bool:
    """Whether the cell has the form of a date or a time."""
    return _fields(cell) is not None


def parse_dates(
    cells: list[str], fallback_order: str | None
) -> tuple[list[float], str | None, str | None]:
    """Return each cell's seconds (or NaN), the order of day and month, and a note on that order.

    A cell such as 01/02/2024 follows the rest of its column, and failing that `fallback_order`.
    """
    if any(map(_DOTTED_TIME.fullmatch, cells)):  # Then 10.05.00 is a time too, and no date.
        cells = [cell.replace(".", ":") for cell in cells]
    both = [_both_orders(cell) for cell in cells]
    day_first = sum(math.isnan(mdy) and not math.isnan(dmy) for dmy, mdy in both)
    month_first = sum(math.isnan(dmy) and not math.isnan(mdy) for dmy, mdy in both)
    example = next(
        (cell for cell, (dmy, mdy) in zip(cells, both, strict=True) if abs(dmy - mdy) > 0), None
    )
    order = fallback_order
    if bool(day_first) != bool(month_first):
        order = "dmy" if day_first else "mdy"
    elif order is None and example is not None:
        raise ValueError(
            f"{quoted(example)} could have the day or the month first, and the other dates don't "
            "settle it. Give --date-order dmy or --date-order mdy"
        )
    note = f"{quoted(example)} is read {_ORDER_WORDS[order]}" if example and order else None
    return [pair[order == "mdy"] for pair in both], order, note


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
    if hour > (12 if fields["half"] else 24):
        return math.nan
    if fields["half"]:
        hour = hour % 12 + 12 * (fields["half"] == "p")
    zone = (whole("zone_h") * 60 + whole("zone_min")) * (-1 if fields["sign"] == "-" else 1)
    minutes = (days * 24 + hour) * 60 + whole("min") - zone
    return minutes * 60 + float((fields["s"] or "0").replace(",", "."))
