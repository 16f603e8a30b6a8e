"""pandas, Polars and Arrow frames, and rows as Python holds them: in dicts, lists and a Series."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, date, datetime
from numbers import Real
from typing import Any

import numpy as np

from nearkin.base._messages import quoted
from nearkin.tables._cells import cell_text, coarsest
from nearkin.tables._column import Declared
from nearkin.tables._expected import Expected
from nearkin.tables._options import ReadOptions
from nearkin.tables._table import Table, typed_table
from nearkin.tables._text import name_key

_Cells = tuple[Any, ...]  # The cells, and any further arguments of `Column`.
_AS_THEY_ARE = {str, float, int}


def frame_batches(source: Any, options: ReadOptions) -> Iterator[Table]:
    """Yield the source as one table: it is in memory already."""
    index, name = index_of(source), "the data frame"
    if isinstance(source, Mapping):
        columns, name = _of_dict(source, options.expected), "the dict"
    elif isinstance(source, list | tuple):
        columns, name = _of_records(source, options.expected), "the list"
    elif index is not None and source.ndim == 1:
        columns, name = _of_records([source.to_dict()], options.expected), "the Series"
    else:
        columns = list(_columns(source))
    table = typed_table(columns, name, options)
    if index is not None:
        taken = {"", *map(name_key, table.names)}
        named = [n for n in index.names if isinstance(n, str) and name_key(n) not in taken]
        levels = [(n, _array_cells(n, index.get_level_values(n))) for n in named]
        table.ids = typed_table(levels, name, options).columns
    yield table


def index_of(source: Any) -> Any:
    """Return the labels that pandas has for the rows of a source, or None."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(source, pandas.Series):
        return pandas.Index([0 if source.name is None else source.name])
    return source.index if pandas and isinstance(source, pandas.DataFrame) else None


def _of_dict(source: Mapping[Any, Any], expected: Expected | None) -> list[tuple[Any, _Cells]]:
    """Read one row's cells, or else whole columns."""
    lists = [name for name, value in source.items() if _is_collection(value)]
    may_be_row = expected is not None and len(lists) < len(source)
    if not lists or (
        may_be_row and all(_is_vector(source[n]) and _takes_vectors(n, expected) for n in lists)
    ):
        return [(name, (_list_cells(name, [cell]),)) for name, cell in source.items()]
    for name, cells in source.items():
        if isinstance(cells, Mapping | set) or not _is_collection(cells):
            raise TypeError(
                "A dict holds one row's cells, or a list of cells for every column. This one has "
                f"collections, but {quoted(str(name))} holds {type(cells).__name__}."
            )
    return [(name, _array_cells(name, cells)) for name, cells in source.items()]


def _of_records(rows: Sequence[Any], expected: Expected | None) -> list[tuple[Any, _Cells]]:
    """Read dicts, in which an absent key is a blank."""
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            raise TypeError(
                f"A list of rows holds a dict for each, but item {number} is {type(row).__name__}."
            )
    names = dict.fromkeys(name for row in rows for name in row)
    return [
        (name, (_list_cells(name, [row.get(name) for row in rows], expected),)) for name in names
    ]


def _takes_vectors(name: Any, expected: Expected | None) -> bool:
    """Say whether a column may hold lists: not if the first table had numbers or dates in it."""
    return expected is None or name not in expected.quantities


def _is_collection(value: Any) -> bool:
    return not isinstance(value, (str, bytes)) and hasattr(value, "__len__")


def _is_vector(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim == 1 and value.dtype.kind in "iuf"
    if not isinstance(value, list | tuple):
        return False
    kinds = set(map(type, value))
    return bool not in kinds and all(issubclass(kind, Real) for kind in kinds)


def _array_cells(name: Any, cells: Any) -> _Cells:
    """Read a column of any library, with its type if it has one."""
    if isinstance(cells, np.ndarray) and cells.ndim == 1 and cells.dtype.kind in "biufmM":
        return (coarsest(cells) if cells.dtype.kind == "M" else cells,)
    if type(cells).__module__.startswith("pandas"):
        return next(_columns(sys.modules["pandas"].Series(cells).to_frame()))[1]
    if hasattr(cells, "__arrow_c_array__") or hasattr(cells, "__arrow_c_stream__"):
        import pyarrow as pa

        return next(_columns(pa.table({"cells": pa.chunked_array(cells)})))[1]
    return (_list_cells(name, list(cells)),)


def _list_cells(name: Any, cells: list[Any], expected: Expected | None = None) -> Any:
    """Type Python's values, so that a cell reads the same alone and among others."""
    kinds = set(map(type, cells))
    if kinds <= _AS_THEY_ARE:
        return cells
    pandas = sys.modules.get("pandas")
    for place, cell in enumerate(cells):
        if _is_vector(cell) and _takes_vectors(name, expected):
            cells[place] = cell_text(cell)
        elif _is_collection(cell):
            raise TypeError(
                f"A cell holds one value, but {quoted(str(name))} has a {type(cell).__name__}. "
                "Only a column of vectors has a list of numbers in each cell."
            )
        elif pandas and pandas.isna(cell):
            cells[place] = None
        elif isinstance(cell, datetime) and cell.tzinfo:
            cells[place] = cell.astimezone(UTC).replace(tzinfo=None)
    kinds = set(map(type, cells)) - {type(None)}
    if kinds and all(issubclass(kind, date | np.datetime64) for kind in kinds):
        return coarsest(np.array(cells, "M8[us]"))
    if kinds and kinds <= {float, int}:
        numbers = np.array([cell or 0 for cell in cells])
        if numbers.dtype.kind in "if":
            return np.ma.MaskedArray(numbers, [cell is None for cell in cells])
    return cells


def _columns(source: Any) -> Iterator[tuple[Any, _Cells]]:
    import narwhals as nw
    import pyarrow as pa

    from nearkin.tables._arrow import from_arrow, from_pandas

    # pandas and Arrow allow names that are repeated or aren't text, which narwhals doesn't.
    if nw.dependencies.is_pandas_like_dataframe(source):
        yield from ((heading, from_pandas(series)) for heading, series in source.items())
    elif isinstance(source, pa.Table | pa.RecordBatch):
        yield from ((f.name, from_arrow(source[i], f)) for i, f in enumerate(source.schema))
    elif isinstance(frame := nw.from_native(source, pass_through=True), nw.LazyFrame):
        yield from _columns(frame.collect().to_native())
    elif isinstance(frame, nw.DataFrame):
        for series in frame.iter_columns():
            if series.dtype in (nw.Object, nw.Int128, nw.UInt128):  # Arrow has no such types.
                yield series.name, (series.to_list(), Declared(nulls=True))
            else:
                yield from _columns(series.to_frame().to_arrow())
    else:
        raise TypeError(
            "A table is a file's path; a pandas, Polars or Arrow frame; a list of dicts or a dict "
            f"of lists; or one row, as a dict or a pandas Series; got {type(source).__name__}."
        )
