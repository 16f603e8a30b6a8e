"""pandas, Polars and Arrow frames, through narwhals; and a dict as one row."""

import sys
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from nearkin.base._messages import quoted
from nearkin.tables._cells import coarsest
from nearkin.tables._column import Column, Declared
from nearkin.tables._options import ReadOptions
from nearkin.tables._table import Table, column_names

_NAME = "the data frame"
_ROW_NAME = "the dict"


def frame_batches(source: Any, options: ReadOptions) -> Iterator[Table]:
    """Yield the frame as one table: it is in memory already."""
    if isinstance(source, Mapping):
        yield _one_row(source, options)
        return
    notes: list[str] = []
    pyarrow = sys.modules.get("pyarrow")
    # pandas and Arrow allow names that are repeated or aren't text, which narwhals doesn't.
    if nw.dependencies.is_pandas_like_dataframe(source):
        source = source.set_axis(column_names(list(map(str, source.columns)), _NAME, notes), axis=1)
    elif pyarrow and isinstance(source, pyarrow.Table | pyarrow.RecordBatch):
        source = pyarrow.table(source.columns, column_names(source.column_names, _NAME, notes))
    frame = nw.from_native(source, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        raise TypeError(
            "A table is a file's path, a pandas, Polars or Arrow frame, or a dict of one row; "
            f"got {type(source).__name__}."
        )
    columns = [
        Column(
            name,
            _values(series),
            decimal=options.decimal or ".",
            date_order=options.date_order,
            declared=Declared("category" if _is_categorical(series) else None, nulls=True),
        )
        for name, series in zip(
            column_names(frame.columns, _NAME, notes), frame.iter_columns(), strict=True
        )
    ]
    yield Table(columns, _NAME, notes)


def _one_row(cells: Mapping[Any, Any], options: ReadOptions) -> Table:
    notes: list[str] = []
    names = column_names(list(map(str, cells)), _ROW_NAME, notes)
    columns = [
        Column(
            name,
            _one_cell(name, cell),
            decimal=options.decimal or ".",
            date_order=options.date_order,
        )
        for name, cell in zip(names, cells.values(), strict=True)
    ]
    return Table(columns, _ROW_NAME, notes)


def _one_cell(name: str, cell: Any) -> Any:
    if not isinstance(cell, str | bytes) and hasattr(cell, "__len__"):
        raise TypeError(
            f"A dict is one row, but {quoted(name)} holds a {type(cell).__name__}. For several "
            "rows, give a data frame."
        )
    pandas = sys.modules.get("pandas")
    if pandas and pandas.isna(cell):
        return [None]
    if isinstance(cell, datetime) and cell.tzinfo:
        cell = cell.astimezone(UTC).replace(tzinfo=None)
    if isinstance(cell, date | np.datetime64):
        return coarsest(np.array([cell], "M8[us]"))
    return [cell]


def _is_categorical(series: "nw.Series[Any]") -> bool:
    return series.dtype in (nw.Categorical, nw.Enum)


def _values(series: "nw.Series[Any]") -> NDArray[Any]:
    null, dtype = series.is_null().to_numpy(), series.dtype
    is_number = dtype.is_numeric() and dtype != nw.Decimal  # Its digits stay as they are.
    if is_number or dtype in (nw.Boolean, nw.Datetime, nw.Date, nw.Duration):
        # Times come in UTC. To convert them, Arrow would need time zones that Windows may lack.
        array = series.drop_nulls().to_numpy()
        if array.dtype.kind in "biufmM":
            array = coarsest(array) if array.dtype.kind == "M" else array
            values = np.zeros(len(series), array.dtype)
            values[~null] = array
            return np.ma.MaskedArray(values, null)
    cells = np.fromiter(series.to_list(), object, len(series))
    cells[null] = ""
    return cells
