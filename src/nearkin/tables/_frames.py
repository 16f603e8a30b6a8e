"""pandas, Polars and Arrow frames, and a dict as one row."""

import sys
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime
from typing import Any

import numpy as np

from nearkin.base._messages import quoted
from nearkin.tables._cells import coarsest
from nearkin.tables._column import Declared
from nearkin.tables._options import ReadOptions
from nearkin.tables._table import Table, typed_table


def frame_batches(source: Any, options: ReadOptions) -> Iterator[Table]:
    """Yield the frame as one table: it is in memory already."""
    if isinstance(source, Mapping):
        cells = [(key, (_one_cell(str(key), cell),)) for key, cell in source.items()]
        yield typed_table(cells, "the dict", options)
    else:
        yield typed_table(list(_columns(source)), "the data frame", options)


def _columns(source: Any) -> Iterator[tuple[Any, tuple[Any, ...]]]:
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
            "A table is a file's path, a pandas, Polars or Arrow frame, or a dict of one row; "
            f"got {type(source).__name__}."
        )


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
