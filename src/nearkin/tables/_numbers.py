"""Numbers as people write them: either decimal mark, thousands, currencies, units, brackets."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.tables._text import is_gap, quoted

_CURRENCY = (
    r"(?:(?:US|[RAC])?\$|[€£¥₹₩₽₺₪₫₱]"
    r"|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|Rs\.?|kr\.?|zł|Kč|元|円)"
)
_DRESSED = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])? ?(?:{_CURRENCY} ?)?(?P<inner>[-+(])?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*[\d.])?)(?P<exponent>[eE][-+]?\d+)?"
    rf"(?P<after>-)? ?(?:(?P<percent>%)|{_CURRENCY})?(?P<close>\))?"
)
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]*+ ?((?:[^\W\d_]|°)(?:[^\W\d_]|[/.]){0,11})")
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u2019", "--'")
_CHUNK = 4096
_SAMPLE = 1000


def _digits_pattern(mark: str, thousands: str) -> re.Pattern[str]:
    western = rf"[1-9]\d{{0,2}}(?P<gap>[{thousands}' ])\d{{3}}(?:(?P=gap)\d{{3}})*"
    indian = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if thousands == "," else ""
    return re.compile(rf"(?P<whole>\d*|{western}{indian})(?:[{mark}](?P<fraction>\d*))?")


_DIGITS = {".": _digits_pattern(".", ","), ",": _digits_pattern(",", ".")}


def readings(cell: str) -> dict[str, float]:
    """Return the cell's value under each decimal mark with which it is a number."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).translate(_TYPOGRAPHY)
    match = _DRESSED.fullmatch(cell)
    if match is None:
        return {}
    signs = [sign for sign in match.group("open", "sign", "inner", "after") if sign]
    if len(signs) > 1 or (signs == ["("]) != bool(match["close"]):
        return {}
    values = {}
    for mark, pattern in _DIGITS.items():
        if digits := pattern.fullmatch(match["digits"]):
            if digits["gap"] and match["exponent"]:
                continue
            whole, fraction = re.sub(r"\D", "", digits["whole"]), digits["fraction"] or ""
            if match["percent"]:  # Moving the point rounds once, so 7.1% is the same as 0.071.
                whole, fraction = whole[:-2], whole[-2:].zfill(2) + fraction
            value = float(f"0{whole}.{fraction}{match['exponent'] or ''}")
            values[mark] = -value if signs and signs != ["+"] else value
    return values


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the mark that most of the telling cells use, or None if no cell tells."""
    found = (readings(cell) for cell in cells if "." in cell or "," in cell)
    votes = Counter(next(iter(values)) for values in found if len(values) == 1)
    return votes.most_common(1)[0][0] if votes else None


def is_ambiguous(cell: str) -> bool:
    """Whether the cell is a different number under each decimal mark, as 1,234 is."""
    return len(set(readings(cell).values())) > 1


def parse_numbers(
    cells: NDArray[Any], fallback_mark: str | None
) -> tuple[NDArray[np.float64], str | None]:
    """Read text cells as numbers (NaN where they are none), and describe any unusual form.

    A cell with two readings follows the rest of its column, and failing that `fallback_mark`.
    """
    sample = cells[:: len(cells) // _SAMPLE + 1].astype("T").tolist()
    unit = _shared_unit(sample)
    mark = decimal_mark(cell.removesuffix(unit).rstrip() for cell in sample) or fallback_mark

    @cache
    def parse(cell: str) -> float:
        values = readings(cell.removesuffix(unit).rstrip())
        if mark in values:
            return values[mark]
        if len(set(values.values())) > 1:
            raise ValueError(
                f"{quoted(cell)} could be {values['.']:g} or {values[',']:g}, and nothing else "
                'in the table tells which. Give the decimal mark: --decimal "." or --decimal ","'
            )
        return next(iter(values.values()), math.nan)

    values = np.empty(len(cells))
    for start in range(0, len(cells), _CHUNK):
        chunk = cells[start : start + _CHUNK]
        plain = _plain_numbers(chunk, mark)
        if plain is None:
            values[start : start + _CHUNK] = list(map(parse, chunk.astype("T").tolist()))
        else:
            values[start : start + _CHUNK] = plain
    bare = re.compile(rf"[-+]?\d*[{mark or '.'}]?\d*([eE][-+]?\d+)?")
    dressed = (cell for cell in sample if not bare.fullmatch(cell) and math.isfinite(parse(cell)))
    example = next(dressed, None)
    return values, example and f"{quoted(example)} is read as {parse(example):.15g}"


def _shared_unit(cells: list[str]) -> str:
    """Return the unit, such as "mm", that is typed after nearly every number, or ""."""
    matches = (_WITH_UNIT.fullmatch(cell) for cell in cells if not is_gap(cell))
    units = Counter(match[1] if match else "" for match in matches)
    return next((unit for unit, count in units.items() if count >= 0.8 * units.total()), "")


def _plain_numbers(cells: NDArray[Any], mark: str | None) -> NDArray[np.float64] | None:
    """Convert at NumPy's speed, which is possible when every cell is a bare ASCII number."""
    if cells.dtype.kind != "S":
        return None
    raw = cells.tobytes()
    if b"_" in raw or (mark != "." and b"." in raw):  # Python reads 1_2 as 12.
        return None
    if mark == ",":
        cells = np.frombuffer(raw.replace(b",", b"."), cells.dtype)
    with suppress(ValueError), np.errstate(over="ignore"):
        return cells.astype(np.float64)
    return None
