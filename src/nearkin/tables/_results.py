"""Answers beside the columns that they came from, and results as dicts."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.tables._column import Column
from nearkin.tables._frames import index_of
from nearkin.tables._read import join_batches
from nearkin.tables._table import Table
from nearkin.tables._text import name_key


class Result(dict[str, Any]):
    """A dict that nearkin returns, which also turns into JSON or a data frame."""

    _index: Any = None

    def to_json(self) -> str:
        """Return what the command prints with ``--json``. Blanks are null, and dates are text."""
        return json.dumps(_plain(self), default=str, allow_nan=False)

    def to_frame(self) -> Any:
        """Return a pandas frame. Its rows have the labels that they had in a pandas input."""
        import pandas

        frame = pandas.DataFrame(self._tabular())
        return frame if self._index is None else frame.set_axis(self._index)

    def _tabular(self) -> Any:
        return dict(self)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key if isinstance(key, str) else str(key): _plain(v) for key, v in value.items()}
    if isinstance(value, np.ndarray) and value.dtype.kind == "M":
        return [None if cell == "NaT" else cell for cell in np.datetime_as_string(value).tolist()]
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    is_blank = type(value).__name__ in ("NAType", "NaTType")  # pandas has its own.
    return None if is_blank or (isinstance(value, float) and not math.isfinite(value)) else value


def labelled(columns: Mapping[str, Any], source: Any, rows: Any = slice(None)) -> Result:
    """Return columns that have a line for each of some ``rows`` of a source, counted from 0."""
    result = Result(columns)
    if (index := index_of(source)) is not None:
        result._index = index[rows]
    return result


def with_answers(
    table: Table, answers: Mapping[str, NDArray[Any]], answers_first: bool = False
) -> Table:
    """Return a table with further columns. Any of its own that clash with them are renamed."""
    pairs = zip(table.columns, clear_of(table.names, list(answers)), strict=True)
    inputs = [column if column.name == name else column.renamed(name) for column, name in pairs]
    new = [Column(*pair) for pair in answers.items()]
    return table.with_columns(new + inputs if answers_first else inputs + new)


def clear_of(names: list[str], new: list[str]) -> list[str]:
    """Add ``_input`` to the names that clash with new ones."""
    clashing = set(map(name_key, new))
    taken, cleared = clashing | set(map(name_key, names)), []
    for name in names:
        if name_key(name) in clashing:
            while name_key(name) in taken:
                name += "_input"
        cleared.append(name)
    return cleared


def as_columns(tables: Iterable[Table]) -> Result:
    """Join batches as arrays. A blank is NaN among floats, NaT among dates, and otherwise None.

    A column of a frame or of Parquet that an ndarray would change comes as another kind of array.
    """
    table = join_batches(tables)
    return Result(zip(table.keys(), map(_array, table.columns), strict=True))


def _array(column: Column) -> Any:
    if column.original is not None:
        return column.original.to_array()
    typed = column.typed
    cells, blank = np.array(typed), np.ma.getmaskarray(typed)
    if cells.dtype.kind == "T" or (blank.any() and cells.dtype.kind not in "fM"):
        cells = cells.astype(object)
    if blank.any():
        cells[blank] = None
    return cells
