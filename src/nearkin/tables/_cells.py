"""Python values and arrays as the compact arrays that a column keeps, and back to text."""

import numbers
import re
from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from nearkin.base._messages import quoted
from nearkin.tables._formulas import unguarded

# ASCII cells up to this long are kept as fixed-width bytes: about what they take in the file.
_SHORT_TEXT = 32
_SIMPLE = re.compile(rf"[0-9A-z]([ -~]{{0,{_SHORT_TEXT - 2}}}[!-~])?")
_PLAIN = (int, float, np.bool_, np.number)
TIME_UNITS = ("D", "s", "ms", "us", "ns")


class TypedNumber(str):
    """The text of a cell that its source holds as a number, so that its point is a decimal one."""


class Stored(NamedTuple):
    """A column's arrays. All but the first are None where they would add nothing."""

    cells: NDArray[Any]
    null: NDArray[np.bool_] | None = None  # The blanks that the cells can't express.
    numeric: NDArray[np.bool_] | None = None  # Which text cells are typed numbers.
    verbatim: NDArray[Any] | None = None  # Text with its outer spaces.


def store(values: NDArray[Any] | Sequence[Any]) -> Stored:
    """Keep numbers, booleans and datetime64 as they are, durations as seconds, the rest as text."""
    null = None
    if isinstance(values, np.ndarray):
        null = np.ma.getmaskarray(values) if np.ma.is_masked(values) else None
        array = np.asarray(values)
        if array.dtype.kind == "m":
            return Stored(array / np.timedelta64(1, "s"), null)
        if array.dtype.kind in "biufM":
            return Stored(array.astype(np.float32) if array.dtype == np.float16 else array, null)
        values = array.tolist()
    kinds = set(map(type, values))
    if len(values) == 1:  # A service gets one row at a time.
        if kinds == {float} or (kinds == {int} and abs(values[0]) < 2**63):
            return Stored(np.array(values), null)
        if kinds == {str} and _SIMPLE.fullmatch(values[0]):
            return Stored(np.array(values, "S"), null)
    if kinds and all(issubclass(kind, _PLAIN) for kind in kinds):
        array = np.array(values)
        if array.dtype.kind in "biuf":
            return Stored(array, null)
    numeric = None
    if kinds - {str}:
        values = list(map(cell_text, values))
        numeric = np.array([isinstance(cell, TypedNumber) for cell in values], bool)
    cells = list(map(str.strip, values))
    joined = "".join(cells)
    if "\0" in joined:  # Padding from fixed-width exports.
        cells = [cell.replace("\0", "").strip() for cell in cells]
    if "'" in joined:
        cells = list(map(unguarded, cells))
    del joined  # It is as large as the column.
    verbatim = None if cells == list(values) else _compact(values)
    return Stored(_compact(cells), null, numeric, verbatim)


def store_rows(rows: list[list[str]]) -> list[Stored]:
    """Do as `store` for each column of plain text, but cut short ASCII cells from one buffer."""
    shape = len(rows), len(rows[0])
    lines = [*map("\0".join, rows), "\1" * _SHORT_TEXT]
    data = np.frombuffer("\0".join(lines).encode(errors="surrogatepass"), np.uint8)
    del lines  # They are as large as the rows.
    ends = np.flatnonzero(data == 0)
    if len(ends) > shape[0] * shape[1]:
        return list(map(store, zip(*rows, strict=True)))
    starts = np.r_[0, ends[:-1] + 1]
    first, last, lengths = data[starts], data[ends - 1], ends - starts
    is_odd = (lengths > 0) & ((first <= ord(" ")) | (last <= ord(" ")) | (first == ord("'")))
    is_odd[np.searchsorted(ends, np.flatnonzero(data > 127))] = True
    starts, lengths = starts.reshape(shape), lengths.reshape(shape)
    widths = np.where(is_odd.reshape(shape).any(0), _SHORT_TEXT + 1, lengths.max(0).clip(1))
    others = np.flatnonzero(widths > _SHORT_TEXT).tolist()
    columns = {j: store([row[j] for row in rows]) for j in others}
    for width in np.unique(widths[widths <= _SHORT_TEXT]):
        places = np.flatnonzero(widths == width)
        cells = sliding_window_view(data, width)[starts[:, places].T]
        cells *= np.arange(width) < lengths[:, places].T[..., None]
        each = np.ascontiguousarray(cells).view(f"S{width}")[..., 0]
        columns.update(
            zip(places.tolist(), (Stored(column.copy()) for column in each), strict=True)
        )
    return [columns[j] for j in range(shape[1])]


def _compact(cells: Sequence[str]) -> NDArray[Any]:
    width = max(map(len, cells), default=0)
    short = width <= _SHORT_TEXT and "".join(cells).isascii()
    try:
        return np.array(cells, f"S{max(width, 1)}" if short else "T")
    except UnicodeEncodeError as error:
        cell = error.object.encode(errors="backslashreplace").decode()
        raise ValueError(
            f"The cell {quoted(cell)} has a lone surrogate, which is no character. Text gets those "
            "when it is decoded wrongly, so read its source again with the right encoding."
        ) from None


def cell_text(value: Any) -> str:
    """Spell a Python value as a cell."""
    if isinstance(value, str):
        return value
    if isinstance(value, np.ndarray | list | tuple):
        items = value.tolist() if isinstance(value, np.ndarray) else value
        if type(items) is list and set(map(type, items)) <= {float, int}:
            return str(items)
        return f"[{', '.join(map(_item_text, items))}]"
    if value is None or value != value:
        return ""
    if isinstance(value, timedelta | np.timedelta64):
        value = float(value / np.timedelta64(1, "s"))
    if isinstance(value, float) and value.is_integer() and abs(value) < 2.0**53:
        value = int(value)
    if isinstance(value, Decimal):
        return TypedNumber(f"{value:f}")
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return TypedNumber(value) if is_number else str(value).strip()


def _item_text(item: Any) -> str:
    if isinstance(item, np.ndarray | list | tuple):
        return cell_text(item)
    return "NULL" if item is None else str(item).lower() if isinstance(item, bool) else str(item)


def coarsest(moments: NDArray[Any]) -> NDArray[Any]:
    """Return datetime64 values in the largest unit that loses nothing, so that they print alike."""
    present = moments[~np.isnat(moments)]
    exact = (unit for unit in TIME_UNITS if (present.astype(f"M8[{unit}]") == present).all())
    return moments.astype(f"M8[{next(exact, 'ns')}]")


def spell(cells: NDArray[Any]) -> NDArray[Any]:
    """Return an array of any stored type as a new array of text."""
    if cells.dtype.kind == "M":
        return np.datetime_as_string(cells).astype("T")
    text = cells.astype("T")
    if cells.dtype.kind == "f":
        whole = np.abs(cells) < 2.0**53
        whole[whole] = cells[whole] % 1 == 0
        text[whole] = cells[whole].astype(np.int64).astype("T")
    return text
