"""Numbers as people write them: either decimal mark, thousands, currencies, units, brackets.

`settle_format` guesses a column's `NumberFormat` from its cells. Given a format, `parse_numbers`
reads each cell by itself.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.base._messages import Option, quoted
from nearkin.tables._text import is_gap

_CURRENCIES = {
    spelling: spellings.split()[0]
    for spellings in (
        *("$ US$ USD", "C$ CAD", "A$ AUD", "R$ BRL", "€ EUR", "£ GBP", "¥ JPY CNY 元 円"),
        *("₹ INR Rs Rs.", "kr kr. SEK NOK DKK", "zł PLN", "CHF", "Kč", *"₩₽₺₪₫₱"),
    )
    for spelling in spellings.split()
}
_CURRENCY = "|".join(map(re.escape, sorted(_CURRENCIES, key=len, reverse=True)))
_MULTIPLIERS = {"k": 3, "K": 3, "M": 6, "B": 9, "bn": 9}  # As powers of ten.
_DRESSED = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])? ?(?:(?P<prefix>{_CURRENCY}) ?)?(?P<inner>[-+(])?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*[\d.])?)(?:[eE](?P<exponent>[-+]?\d{1,9}))?"
    rf"(?: ?(?P<multiplier>{'|'.join(_MULTIPLIERS)}))?"
    rf"(?P<after>-)? ?(?:(?P<percent>%)|(?P<suffix>{_CURRENCY}))?(?P<close>\))?"
)
_WITH_UNIT = re.compile(
    r"[-+\u2212]?[.,]?\d(?:[\d.,']|\s(?=\d{3}))*+(\s?)((?:[^\W\d_]|°)(?:[^\W\d_]|[/.]){0,11})"
)
_FOOTNOTE = re.compile(r"(?<=[\d%)]) ?(?:[*#†‡§¶]+|\[\w{1,3}\]|\([a-z]\)|(?<!\b10)[¹²³⁰⁴-⁹]+)$")
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u2019", "--'")
_CHUNK = 4096
_SAMPLE = 1000
_VOTES = 25
_SHARED = 0.8


def _digits_pattern(mark: str, thousands: str) -> re.Pattern[str]:
    western = rf"[1-9]\d{{0,2}}(?P<gap>[{thousands}' ])\d{{3}}(?:(?P=gap)\d{{3}})*"
    indian = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if thousands == "," else ""
    return re.compile(rf"(?P<whole>\d*|{western}{indian})(?:[{mark}](?P<fraction>\d*))?")


_DIGITS = {".": _digits_pattern(".", ","), ",": _digits_pattern(",", ".")}


@dataclass(frozen=True)
class NumberFormat:
    """How a column writes its numbers.

    Attributes
    ----------
    decimal : {".", ",", None}
        The mark for cells such as ``1,250``, which have two readings. None if nothing showed it.
    unit, currency : str
        What may follow or accompany a number. A cell with another one is no number.
    multipliers : bool
        Whether K, M and B stand for thousands, millions and billions.
    footnotes : bool
        Whether a number may be followed by the mark of a footnote, as in ``51.6*``.
    """

    decimal: str | None = None
    unit: str = ""
    currency: str = ""
    multipliers: bool = True
    footnotes: bool = False

    @property
    def convention(self) -> str | None:
        """The choice between a cell's two readings, if it is known."""
        return self.decimal

    def following(self, convention: str | None) -> Self:
        return replace(self, decimal=convention)

    def reversed(self) -> Self:
        return replace(self, decimal="." if self.decimal == "," else ",")

    def describe(self) -> str:
        return "decimal commas" if self.decimal == "," else "decimal points"

    def readings(self, cell: str) -> dict[str, float]:
        """Return the cell's value under each decimal mark with which it is a number."""
        if self.footnotes:
            cell = _FOOTNOTE.sub("", cell)
        if self.unit and self.unit not in _MULTIPLIERS:
            match = _match(cell.removesuffix(self.unit).rstrip())
            # The k of 5 kg is part of another unit.
            multiplies = self.multipliers and not cell.endswith(self.unit)
        else:
            match, multiplies = _match(cell), self.multipliers
        if match is None or (match["multiplier"] and not multiplies):
            return {}
        if self.currency and _currency(match) not in ("", self.currency):
            return {}
        power = 0
        if match["multiplier"]:
            power = _MULTIPLIERS[match["multiplier"]] - _MULTIPLIERS.get(self.unit, 0)
        return _values(match, power)

    def ambiguity(self, cell: str) -> str:
        """Say that a cell has two readings, and how to choose."""
        values = self.readings(cell)
        return (
            f"{quoted(cell)} could be {values['.']:.15g} or {values[',']:.15g}, and nothing else "
            "in the table tells which. Give the decimal mark: "
            f"{Option('decimal', '.')} or {Option('decimal', ',')}"
        )


readings = NumberFormat(multipliers=False, footnotes=True).readings


def _match(cell: str) -> re.Match[str] | None:
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).translate(_TYPOGRAPHY)
    return _DRESSED.fullmatch(cell)


def _currency(match: re.Match[str] | None) -> str:
    return _CURRENCIES.get(match["prefix"] or match["suffix"], "") if match else ""


def _values(match: re.Match[str], power: int) -> dict[str, float]:
    signs = [sign for sign in match.group("open", "sign", "inner", "after") if sign]
    if len(signs) > 1 or (signs == ["("]) != bool(match["close"]):
        return {}
    # Moving the point rounds once, so 7.1% is the same as 0.071.
    power += int(match["exponent"] or 0) - 2 * bool(match["percent"])
    values = {}
    for mark, pattern in _DIGITS.items():
        digits = pattern.fullmatch(match["digits"])
        if digits and not (digits["gap"] and match["exponent"]):
            whole = re.sub(r"\D", "", digits["whole"])
            value = float(f"0{whole}.{digits['fraction'] or ''}e{power}")
            values[mark] = -value if signs and signs != ["+"] else value
    return values


def unit_of(cell: str) -> str:
    """Return the currency or the unit that a cell gives with its number, or ""."""
    match = _WITH_UNIT.fullmatch(cell)
    return _currency(_match(cell)) or (match[2] if match else "")


def shared_unit(cells: list[str]) -> str:
    """Return the letters that follow nearly every number, be they a unit or a multiplier."""
    matches = (_WITH_UNIT.fullmatch(cell) for cell in cells if not is_gap(cell))
    units = Counter(match[2] if match else "" for match in matches)
    return next((unit for unit, n in units.items() if n >= _SHARED * units.total()), "")


def currencies(cells: Iterable[str]) -> list[str]:
    """Return the currencies that the cells name."""
    return sorted({_currency(_match(cell)) for cell in cells} - {""})


def decimal_mark(cells: Iterable[str], form: NumberFormat | None = None) -> str | None:
    """Return the mark that most of the first telling cells use, or None if no cell tells."""
    found = ((form.readings if form else readings)(c) for c in cells if "." in c or "," in c)
    votes = Counter(islice((next(iter(values)) for values in found if len(values) == 1), _VOTES))
    return votes.most_common(1)[0][0] if votes else None


def is_ambiguous(cell: str) -> bool:
    """Whether the cell is a different number under each decimal mark, as 1,234 is."""
    return len(set(readings(cell).values())) > 1


def settle_format(cells: NDArray[Any], fallback_mark: str | None) -> NumberFormat:
    """Guess the format of text cells, none of them missing.

    Raises a ValueError if some have two readings, and neither the others nor the fallback tell.
    """
    sample = cells[:: len(cells) // _SAMPLE + 1].astype("T").tolist()
    bare = [_FOOTNOTE.sub("", cell) for cell in sample]
    form = replace(_dress([cell for cell in bare if not is_gap(cell)]), footnotes=bare != sample)
    point, comma = (np.strings.find(cells, np.array(m, cells.dtype.kind)) >= 0 for m in ".,")
    marked = cells[point | comma]
    sample = marked[:: len(marked) // (10 * _SAMPLE) + 1].astype("T").tolist()
    # Taken in strides, so that the votes come from all over the column.
    strides = (cell for start in range(_VOTES) for cell in sample[start::_VOTES])
    if mark := decimal_mark(strides, form):
        return form.following(mark)
    ambiguous = next((cell for cell in sample if len(form.readings(cell)) > 1), None)
    if ambiguous and fallback_mark is None:
        raise ValueError(form.ambiguity(ambiguous))
    return form.following(fallback_mark if ambiguous else None)


def _dress(cells: list[str]) -> NumberFormat:
    """Find the unit, the currency and the multipliers that a column's numbers come with."""
    dressed = [cell for cell in cells if not (cell[0].isdigit() and cell[-1].isdigit())]
    found = currencies(dressed)
    currency = found[0] if len(found) == 1 else ""
    endings = [match for cell in dressed if (match := _WITH_UNIT.fullmatch(cell))]
    units = Counter(match[2] for match in endings if not _currency(_match(match[0])))
    unit, count = units.most_common(1)[0] if units else ("", 0)
    is_shared = count >= _SHARED * len(cells)
    if unit not in _MULTIPLIERS:
        return NumberFormat(None, unit if is_shared else "", currency, multipliers=not is_shared)
    if len(units) == 1 and is_shared and unit in "KMB" and all(match[1] for match in endings):
        return NumberFormat(unit=unit)  # 300 K is more likely in kelvins.
    # Among 1, 2 and 3, a 3B is a label.
    return NumberFormat(currency=currency, multipliers=is_shared or set(units) != {"B"})


def parse_numbers(
    cells: NDArray[Any], form: NumberFormat
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Return each cell's number (or NaN), and whether only the other decimal mark gives it."""
    mark = form.decimal or "."

    @cache
    def parse(cell: str) -> tuple[float, bool]:
        values = form.readings(cell)
        if mark in values or not values:
            return values.get(mark, math.nan), False
        return next(iter(values.values())), True

    values, contrary = np.empty(len(cells)), np.zeros(len(cells), bool)
    for start in range(0, len(cells), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        if (plain := plain_numbers(cells[chunk], mark)) is not None:
            values[chunk] = plain
        else:
            parsed = map(parse, cells[chunk].astype("T").tolist())
            values[chunk], contrary[chunk] = zip(*parsed, strict=True)
    return values, contrary


def plain_numbers(cells: NDArray[Any], mark: str) -> NDArray[np.float64] | None:
    """Convert with no pattern, which is possible when every cell is a bare ASCII number."""
    if cells.dtype.kind != "S":
        return None
    raw = cells.tobytes()
    if b"_" in raw or (mark != "." and b"." in raw):  # Python reads 1_2 as 12.
        return None
    if mark == ",":
        cells = np.frombuffer(raw.replace(b",", b"."), cells.dtype)
    with suppress(ValueError):
        return np.fromiter(map(float, cells.tolist()), np.float64, len(cells))
    return None


def dressed_example(cells: NDArray[Any], form: NumberFormat) -> str | None:
    """Say how a cell is read that is more than digits and the decimal mark, if there is one."""
    mark = form.decimal or "."
    bare = re.compile(rf"[-+]?\d*[{mark}]?\d*([eE][-+]?\d+)?")
    for cell in cells[:: len(cells) // _SAMPLE + 1].astype("T").tolist():
        if not bare.fullmatch(cell) and (values := form.readings(cell)):
            return f"{quoted(cell)} is read as {values.get(mark, min(values.values())):.15g}"
    return None
