"""One column: its cells as typed, and their readings as numbers, dates or categories."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.base._messages import quoted
from nearkin.tables import _dates, _numbers
from nearkin.tables._cells import Stored, spell, store
from nearkin.tables._dates import DateFormat
from nearkin.tables._numbers import NumberFormat
from nearkin.tables._text import MISSING, is_gap, name_key

if TYPE_CHECKING:
    from nearkin.tables._arrow import Original

_CACHED = ("missing", "_plain")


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
    contrary : ndarray of int
        The rows whose cell can only have the other decimal mark, or the other order.
    """

    values: NDArray[np.float64]
    bad: NDArray[np.intp]
    note: str | None = None
    contrary: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))


@dataclass(frozen=True)
class Declared:
    """What a source says about a column, beyond the types of its cells.

    Attributes
    ----------
    kind : {"number", "date", "category", None}
    nulls : bool
        Whether the source has nulls of its own, so that text such as NA is a label.
    date_pattern : str or None
        The form of its dates, as `datetime.strptime` takes it.
    ticks_per_second : int or None
        The unit in which it holds durations. They are read as seconds all the same.
    order : tuple of str
        The labels of an ordered category, from least to greatest.
    """

    kind: str | None = None
    nulls: bool = False
    date_pattern: str | None = None
    ticks_per_second: int | None = None
    order: tuple[str, ...] = ()


class Column:
    """A named sequence of cells, which doesn't change.

    Parameters
    ----------
    name : str
    values : array or sequence
        Text, numbers, booleans, datetime64 or durations, which become seconds. None, NaN, NaT and
        masked entries are missing.
    decimal, date_order : str, optional
        How to read the text ``1,234`` and ``01/02/2024`` when the other cells don't tell.
    declared : Declared, optional
    original : Original, optional
        The same cells as a data frame or a Parquet file holds them.
    heading : optional
        What the source calls the column, which unlike ``name`` may be blank, repeated or a number.
    """

    # Older pickles lack these.
    original: "Original | None" = None
    heading: Any = None
    _verbatim: NDArray[Any] | None = None
    declared = Declared()
    not_missing: tuple[str, ...] = ()
    _numeric: NDArray[np.bool_] | None = None

    def __init__(
        self,
        name: str,
        values: NDArray[Any] | Sequence[Any],
        declared: Declared = declared,
        original: "Original | None" = None,
        *,
        heading: Any = None,
        decimal: str | None = ".",
        date_order: str | None = None,
    ) -> None:
        self.name = name
        self.markers: tuple[str, ...] = ()
        self.declared = declared
        self.original = original
        self.heading = heading
        self._decimal = decimal
        self._date_order = date_order
        self._cells, self._null, self._numeric, self._verbatim = (
            values if isinstance(values, Stored) else store(values)
        )

    def __len__(self) -> int:
        return len(self._cells)

    def __repr__(self) -> str:
        return f"<Column {quoted(self.name)} of {len(self)} cells>"

    @property
    def text(self) -> NDArray[Any]:
        """The cells as typed, without outer spaces. Built on each access."""
        text = spell(self._cells)
        if not self._is_text:
            text[self._blank()] = ""
        return text

    @property
    def only(self) -> str | float | None:
        """The cell of a column that has just one, if it has no markers. A time comes as text."""
        if len(self._cells) != 1 or self.markers or self._null is not None:
            return None
        if self._cells.dtype.kind == "M":
            return str(self._cells[0])
        cell = self._cells.item() if self._cells.dtype.kind in "STif" else None
        return cell.decode() if isinstance(cell, bytes) else cell

    @property
    def verbatim(self) -> NDArray[Any]:
        """The cells as text to be written: with their outer spaces, and times in their zone."""
        if self.original is not None and self._cells.dtype.kind == "M":
            times = self.original.local_times(np.datetime_data(self._cells.dtype)[0])
            return self.text if times is None else np.array(times, "T")
        return self.text if self._verbatim is None else spell(self._verbatim)

    @property
    def typed(self) -> "np.ma.MaskedArray[Any, Any]":
        """The cells as numbers, booleans, datetime64 or verbatim text, with blanks masked."""
        return np.ma.MaskedArray(self.verbatim if self._is_text else self._cells, self._blank())

    @property
    def kind(self) -> str | None:
        """Whether the source makes this a "number", "date" or "category", or None if it is text."""
        kinds = {"i": "number", "u": "number", "f": "number", "M": "date", "b": "category"}
        return self.declared.kind or kinds.get(self._cells.dtype.kind)

    @property
    def is_empty(self) -> bool:
        """Whether no cell holds anything but stray separators."""
        if not self._is_text:
            return bool(self._blank().all())
        strays = np.array(",;", self._cells.dtype.kind)
        if len(self) and self._cells[0].strip(strays.item()):
            return False
        return not np.strings.str_len(np.strings.strip(self._cells, strays)).any()

    @property
    def is_plain(self) -> bool:
        """Whether every cell that isn't missing is text for a number, with nothing around it."""
        return self._plain is not None

    @cached_property
    def missing(self) -> NDArray[np.bool_]:
        """Which cells are blank, one of `markers`, or a usual marker such as NA.

        The usual markers don't apply where the source has nulls of its own.
        """
        missing = self._blank()
        if self._is_text and not self.declared.nulls and not self._is_digits():
            missing |= self._is_among(MISSING.difference(self.not_missing))
        if self.markers:
            keys = {name_key(marker) for marker in self.markers}
            labels, codes = self._distinct()
            missing |= np.array([name_key(label) in keys for label in labels], bool)[codes]
            numbers = [self._marker_value(marker) for marker in self.markers]
            if not np.isnan(numbers).all():  # -200 also matches -200.0 and -200,0.
                missing |= np.isin(self._numbers(NumberFormat(self._decimal))[0], numbers)
        missing.flags.writeable = False
        return missing

    def categories(self) -> tuple[list[str], NDArray[np.intp]]:
        """Return the sorted distinct cells, and each row's place among them (-1 if missing)."""
        present = ~self.missing
        codes = np.full(len(self), -1, np.intp)
        labels, codes[present] = self._part(present)._distinct()
        return labels, codes

    def number_format(self) -> NumberFormat:
        """Guess how the text cells write numbers. Raises ValueError if it could be two ways."""
        if not self._is_text:
            return NumberFormat()
        if self._plain is not None:
            mark = self._decimal or "."
            return NumberFormat(mark if mark.encode() in self._cells.tobytes() else None)
        untyped = ~self.missing if self._numeric is None else ~(self.missing | self._numeric)
        with self._naming():
            return _numbers.settle_format(self._cells[untyped], self._decimal)

    def date_format(self, order: str | None = None) -> DateFormat:
        """Guess how the text cells write dates. Raises ValueError if it could be two ways.

        `order` is the last resort for telling day from month.
        """
        order = self._date_order or order
        labels = self._part(~self.missing)._distinct()[0] if self._is_text else []
        with self._naming():
            return _dates.settle_format(labels, order, self.declared.date_pattern)

    def numbers(self) -> Parsed:
        """Read the cells as numbers, in the format that they show."""
        return self.parse(self.number_format())

    def dates(self, order: str | None = None) -> Parsed:
        """Read the cells as seconds since 1970, or since midnight for a bare time of day."""
        return self.parse(self.date_format(order))

    def parse(self, form: NumberFormat | DateFormat) -> Parsed:
        """Read each cell by itself, as a number or a date of the given format."""
        is_plain = isinstance(form, NumberFormat) and form.decimal in (self._decimal, None)
        plain = self._plain if is_plain else None
        if plain is not None and len(plain) == len(self) and np.isfinite(plain).all():
            return Parsed(plain.copy(), np.empty(0, np.intp))
        values, contrary = np.full(len(self), np.nan), np.zeros(len(self), bool)
        present, note = ~self.missing, None
        if isinstance(form, DateFormat):
            values[present], contrary[present], note = self._part(present)._dates(form)
        elif plain is not None:
            values[present] = plain
        else:
            values[present], contrary[present] = self._part(present)._numbers(form)
            if self._is_text:
                untyped = present if self._numeric is None else present & ~self._numeric
                note = _numbers.dressed_example(self._cells[untyped], form)
        bad = np.flatnonzero(~np.isfinite(values) & present)
        values[bad] = np.nan
        if self._is_text and len(bad):
            labels, codes = self._part(bad)._distinct()
            bad = bad[~np.array(list(map(is_gap, labels)), bool)[codes]]
        note = note and f"In column {quoted(self.name)}, {note}."
        return Parsed(values, bad, note, np.flatnonzero(contrary))

    def take(self, rows: NDArray[Any] | Sequence[int] | slice) -> Self:
        """Return the cells at some positions, or where a mask is true."""
        column = self._part(rows)
        if self._verbatim is not None:
            column._verbatim = self._verbatim[rows]
        if self.original is not None:
            column.original = self.original.take(rows)
        return column

    def sample(self, n: int) -> Self:
        """Return up to n of the cells that aren't missing, evenly spaced."""
        present = np.flatnonzero(~self.missing)
        return self.take(present[:: len(present) // n + 1])

    def renamed(self, name: str) -> Self:
        """Return the same cells under another name."""
        return self._copy(name=name, heading=None)

    def with_missing(self, markers: Iterable[str], not_missing: Iterable[str] = ()) -> Self:
        """Return the same cells, with further values that count as missing, or that don't."""
        markers = tuple(dict.fromkeys([*self.markers, *markers]))
        not_missing = tuple(dict.fromkeys([*self.not_missing, *not_missing]))
        if (markers, not_missing) == (self.markers, self.not_missing):
            return self
        return self._copy(markers=markers, not_missing=not_missing)

    def with_conventions(self, decimal: str | None, date_order: str | None) -> Self:
        """Return the same cells, with another last resort for those that have two readings."""
        return self._copy(_decimal=decimal, _date_order=date_order)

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
        if len(parts) == 1:
            return parts[0]
        column = parts[0]._copy()
        cells = [part._cells for part in parts]
        if len({part.dtype.kind for part in cells}) > 1:
            cells = [part.text for part in parts]
        column._cells, column._null, column._numeric = np.concatenate(cells), None, None
        if any(part._null is not None for part in parts):
            column._null = np.concatenate([part._blank() for part in parts])
        if column._is_text:
            numeric = np.concatenate([part._typed_numbers() for part in parts])
            column._numeric = numeric if numeric.any() else None
        if any(part._verbatim is not None for part in parts):
            column._verbatim = np.concatenate([part.verbatim for part in parts])
        if column.original is not None:
            column.original = column.original.followed_by([part.original for part in parts[1:]])
        return column

    def _part(self, rows: NDArray[Any] | Sequence[int] | slice) -> Self:
        """Take some cells to read, without what only writing needs."""
        null, numeric = (None if m is None else m[rows] for m in (self._null, self._numeric))
        cells = self._cells[rows]
        return self._copy(_cells=cells, _null=null, _numeric=numeric, _verbatim=None, original=None)

    def _copy(self, **changes: Any) -> Self:
        column = object.__new__(type(self))
        vars(column).update(vars(self), **changes)
        for name in _CACHED:
            vars(column).pop(name, None)
        return column

    @property
    def _is_text(self) -> bool:
        return self._cells.dtype.kind in "ST"

    @cached_property
    def _plain(self) -> NDArray[np.float64] | None:
        """The numbers that aren't missing, if all are bare and agree with the file's mark."""
        if self._decimal is None or (self._decimal == "," and self._numeric is not None):
            return None
        cells = self._cells[~self.missing] if self.missing.any() else self._cells
        return _numbers.plain_numbers(cells, self._decimal)

    def _typed_numbers(self) -> NDArray[np.bool_]:
        if self._numeric is not None:
            return self._numeric
        return ~self._blank() & (self._cells.dtype.kind in "iuf")

    def _blank(self) -> NDArray[np.bool_]:
        cells = self._cells
        blank: NDArray[np.bool_] = cells == cells.dtype.type() if self._is_text else np.isnan(cells)
        return blank if self._null is None else blank | self._null

    def _is_digits(self) -> bool:
        cells = self._cells
        return cells.dtype.kind == "S" and not cells.tobytes().translate(None, b"\0+,-.0123456789")

    def _is_among(self, words: frozenset[str]) -> NDArray[np.bool_]:
        """Find cells that are one of some words, each of which sorts before "-" or after "9"."""
        cells, kind = self._cells, self._cells.dtype.kind
        if len(cells) == 1:
            return np.array([cells.astype("T").item() in words])
        among: NDArray[np.bool_] = (cells < np.array("-", kind)) | (cells >= np.array(":", kind))
        if among.any():
            among[among] = np.isin(cells[among], np.array(sorted(words), kind))
        return among

    def _distinct(self) -> tuple[list[str], NDArray[np.intp]]:
        if len(self) == 1:
            return self.text.tolist(), np.zeros(1, np.intp)
        distinct, codes = np.unique(
            self._cells if self._is_text else self.text, return_inverse=True
        )
        return distinct.astype("T").tolist(), codes

    def _marker_value(self, marker: str) -> float:
        value = next(iter(_numbers.readings(marker).values()), np.nan)
        with np.errstate(over="ignore"):
            return float(np.float32(value)) if self._cells.dtype == np.float32 else value

    def _numbers(self, form: NumberFormat) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        values, contrary = np.full(len(self), np.nan), np.zeros(len(self), bool)
        if self._cells.dtype.kind in "iuf":
            values[:] = self._cells
        elif self._is_text:
            typed = self._typed_numbers()
            values[typed] = self._cells[typed].astype(np.float64)
            values[~typed], contrary[~typed] = _numbers.parse_numbers(self._cells[~typed], form)
        return values, contrary

    def _dates(self, form: DateFormat) -> tuple[Any, Any, str | None]:
        if self._cells.dtype.kind == "M":
            return self._cells.astype("M8[us]").astype(np.int64) / 1e6, False, None
        if not self._is_text:
            return np.nan, False, None
        labels, codes = self._distinct()
        seconds, contrary, note = _dates.parse_dates(labels, form)
        return np.array(seconds)[codes], np.array(contrary, bool)[codes], note

    @contextmanager
    def _naming(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise ValueError(f"In column {quoted(self.name)}, {error}.") from None
