"""One column: its cells as typed, and their readings as numbers, dates or categories."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.tables._dates import parse_dates
from nearkin.tables._numbers import parse_numbers, readings
from nearkin.tables._text import MISSING, is_gap, name_key, quoted

# ASCII cells up to this long are kept as fixed-width bytes: about what they take in the file.
_SHORT_TEXT = 32
_MISSING = {"S": np.array(sorted(MISSING), "S"), "T": np.array(sorted(MISSING), "T")}


@dataclass(frozen=True)
class Parsed:
    """A column read as numbers or dates.

    Attributes
    ----------
    values : ndarray of float64
        Finite, or NaN where the cell is missing or doesn't parse.
    bad : ndarray of int
        The rows whose cell is present but doesn't parse.
    note : str or None
        How cells of an unusual form were read.
    order : {"dmy", "mdy"} or None
        For dates, whether the day or the month came first.
    """

    values: NDArray[np.float64]
    bad: NDArray[np.intp]
    note: str | None = None
    order: str | None = None


class Column:
    """A named sequence of cells, which doesn't change.

    Parameters
    ----------
    name : str
    values : array or sequence
        Text, numbers, booleans or datetime64. None, NaN, NaT and masked entries are missing.
    decimal, date_order : str, optional
        How to read ``1,234`` and ``01/02/2024`` when the other cells don't tell.
    """

    def __init__(
        self,
        name: str,
        values: NDArray[Any] | Sequence[Any],
        *,
        decimal: str | None = ".",
        date_order: str | None = None,
    ) -> None:
        self.name = name
        self.markers: tuple[str, ...] = ()
        self._decimal = decimal
        self._date_order = date_order
        self._cells, self._null = _stored(values)

    def __len__(self) -> int:
        return len(self._cells)

    def __repr__(self) -> str:
        return f"<Column {quoted(self.name)} of {len(self)} cells>"

    @property
    def text(self) -> NDArray[Any]:
        """The cells as typed, without outer spaces. Built on each access."""
        kind = self._cells.dtype.kind
        if kind in "ST":
            return self._cells.astype("T")
        if kind == "M":
            text = np.datetime_as_string(self._cells, "auto").astype("T")
        else:
            text = self._cells.astype("T")
        if kind == "f":
            whole = np.abs(self._cells) < 2.0**53
            whole[whole] = self._cells[whole] % 1 == 0
            text[whole] = self._cells[whole].astype(np.int64).astype("T")
        text[self._blank()] = ""
        return text

    @property
    def typed(self) -> "np.ma.MaskedArray[Any, Any]":
        """The cells in the type that their source gave them, with blanks masked."""
        cells = self.text if self._is_text else self._cells
        return np.ma.MaskedArray(cells, self._blank())

    @property
    def is_empty(self) -> bool:
        """Whether no cell holds anything but stray separators."""
        if not self._is_text:
            return bool(self._blank().all())
        strays = np.array(",;", self._cells.dtype.kind)
        return not np.strings.str_len(np.strings.strip(self._cells, strays)).any()

    @property
    def missing(self) -> NDArray[np.bool_]:
        """Which cells are blank, a usual marker such as NA, or one of `markers`."""
        if not self.markers:
            return self._usually_missing()
        keys = {name_key(marker) for marker in self.markers}
        labels, codes = self._distinct()
        marked = np.array([name_key(label) in keys for label in labels], bool)[codes]
        numbers = [self._marker_value(marker) for marker in self.markers]
        if not np.isnan(numbers).all():  # -200 also matches -200.0 and -200,0.
            marked |= np.isin(self._numbers(self._decimal or ".")[0], numbers)
        missing: NDArray[np.bool_] = marked | self._usually_missing()
        return missing

    def categories(self) -> tuple[list[str], NDArray[np.intp]]:
        """Return the sorted distinct cells, and each row's place among them (-1 if missing)."""
        present = ~self.missing
        codes = np.full(len(self), -1, np.intp)
        labels, codes[present] = self.take(present)._distinct()
        return labels, codes

    def numbers(self) -> Parsed:
        """Read the cells as numbers. Raises ValueError if they could be read in two ways."""
        missing = self.missing
        values = np.full(len(self), np.nan)
        with self._naming():
            values[~missing], note = self.take(~missing)._numbers(self._decimal)
        return self._parsed(values, missing, note)

    def dates(self, order: str | None = None) -> Parsed:
        """Read the cells as seconds since 1970, or since midnight for a bare time of day.

        `order` is the last resort for telling day from month; without one, that is a ValueError.
        """
        missing = self.missing
        values = np.full(len(self), np.nan)
        note = None
        if self._cells.dtype.kind == "M":
            microseconds = self._cells[~missing].astype("M8[us]").astype(np.int64)
            values[~missing] = microseconds / 1e6
        elif self._is_text:
            labels, codes = self.take(~missing)._distinct()
            with self._naming():
                seconds, order, note = parse_dates(labels, self._date_order or order)
            values[~missing] = np.array(seconds)[codes]
        return self._parsed(values, missing, note, order)

    def take(self, rows: NDArray[Any] | Sequence[int] | slice) -> Self:
        """Return the cells at some positions, or where a mask is true."""
        column = copy.copy(self)
        column._cells = self._cells[rows]
        column._null = None if self._null is None else self._null[rows]
        return column

    def with_missing(self, markers: Iterable[str]) -> Self:
        """Return the same cells, with further values that count as missing."""
        column = copy.copy(self)
        column.markers = tuple(dict.fromkeys([*self.markers, *markers]))
        return column

    def pack(self) -> NDArray[np.uint8]:
        """Return the text as UTF-8, each cell followed by a zero byte."""
        return np.frombuffer("\0".join([*self.text.tolist(), ""]).encode(), np.uint8)

    @classmethod
    def unpack(cls, name: str, packed: NDArray[np.uint8]) -> Self:
        """Undo `pack`."""
        return cls(name, packed.tobytes().decode().split("\0")[:-1])

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join the batches of one column."""
        column = copy.copy(parts[0])
        cells = [part._cells for part in parts]
        if len({part.dtype.kind for part in cells}) > 1:
            cells = [part.text for part in parts]
        column._cells, column._null = np.concatenate(cells), None
        if any(part._null is not None for part in parts):
            column._null = np.concatenate([part._blank() for part in parts])
        return column

    @property
    def _is_text(self) -> bool:
        return self._cells.dtype.kind in "ST"

    def _blank(self) -> NDArray[np.bool_]:
        cells = self._cells
        blank: NDArray[np.bool_] = (
            np.strings.str_len(cells) == 0 if self._is_text else np.isnan(cells)
        )
        return blank if self._null is None else blank | self._null

    def _usually_missing(self) -> NDArray[np.bool_]:
        if self._is_text:
            return np.isin(self._cells, _MISSING[self._cells.dtype.kind])
        return self._blank()

    def _distinct(self) -> tuple[list[str], NDArray[np.intp]]:
        distinct, codes = np.unique(
            self._cells if self._is_text else self.text, return_inverse=True
        )
        return distinct.astype("T").tolist(), codes

    def _marker_value(self, marker: str) -> float:
        value = next(iter(readings(marker).values()), np.nan)
        with np.errstate(over="ignore"):
            return float(np.float32(value)) if self._cells.dtype == np.float32 else value

    def _numbers(self, decimal: str | None) -> tuple[NDArray[np.float64], str | None]:
        if self._is_text:
            return parse_numbers(self._cells, decimal)
        if self._cells.dtype.kind in "iuf":
            return self._cells.astype(np.float64), None
        return np.full(len(self), np.nan), None

    def _parsed(
        self,
        values: NDArray[np.float64],
        missing: NDArray[np.bool_],
        note: str | None,
        order: str | None = None,
    ) -> Parsed:
        bad = np.flatnonzero(~np.isfinite(values) & ~missing)
        values[bad] = np.nan
        if self._is_text:
            labels, codes = self.take(bad)._distinct()
            bad = bad[~np.array(list(map(is_gap, labels)), bool)[codes]]
        return Parsed(values, bad, note and f"In column {quoted(self.name)}, {note}.", order)

    @contextmanager
    def _naming(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise ValueError(f"In column {quoted(self.name)}, {error}.") from None


def _stored(values: NDArray[Any] | Sequence[Any]) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """Return the cells as one compact array, and a mask of the nulls that it can't express."""
    if isinstance(values, np.ndarray):
        if values.dtype.kind in "biufM":
            return np.asarray(values), np.ma.getmaskarray(values) if np.ma.is_masked(
                values
            ) else None
        values = values.tolist()
    try:
        cells = list(map(str.strip, values))
    except TypeError:
        if all(isinstance(value, int | float | np.number | np.bool_) for value in values):
            array = np.array(values)
            if array.dtype.kind in "biuf":
                return array, None
        cells = list(map(cell_text, values))
    joined = "".join(cells)
    if "\0" in joined:  # Padding from fixed-width exports.
        cells = [cell.replace("\0", "").strip() for cell in cells]
    width = max(map(len, cells), default=0)
    short = width <= _SHORT_TEXT and joined.isascii()
    return np.array(cells, f"S{max(width, 1)}" if short else "T"), None


def cell_text(value: object) -> str:
    """Spell a Python value as a cell."""
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2.0**53:
        return str(int(value))
    return str(value).strip()
