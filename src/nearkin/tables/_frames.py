"""pandas, Polars and Arrow frames, through narwhals."""

from collections.abc import Iterator
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from nearkin.tables._column import Column, cell_text
from nearkin.tables._options import ReadOptions
from nearkin.tables._table import Table, column_names

_NAME = "the data frame"


def frame_batches(source: Any, options: ReadOptions) -> Iterator[Table]:
    """Yield the frame as one table: it is in memory already."""
    notes: list[str] = []
    if nw.dependencies.is_pandas_like_dataframe(source):
        # pandas allows names that are repeated or aren't text, which narwhals doesn't.
        source = source.set_axis(column_names(list(map(str, source.columns)), _NAME, notes), axis=1)
    frame = nw.from_native(source, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        raise TypeError(
            "A table is a file's path, or a pandas, Polars or Arrow frame; "
            f"got {type(source).__name__}."
        )
    columns = [
        Column(name, _values(series), decimal=options.decimal or ".", date_order=options.date_order)
        for name, series in zip(
            column_names(frame.columns, _NAME, notes), frame.iter_columns(), strict=True
        )
    ]
    yield Table(columns, _NAME, notes)


def _values(series: "nw.Series[Any]") -> NDArray[Any] | list[str]:
    null = series.is_null().to_numpy()
    present, dtype = series.drop_nulls(), series.dtype
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        present = present.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if dtype.is_numeric() or dtype in (nw.Boolean, nw.Datetime, nw.Date):
        array = present.to_numpy()
        if array.dtype.kind in "biufM":
            values = np.zeros(len(series), array.dtype)
            values[~null] = array
            return np.ma.MaskedArray(values, null)
    text = np.full(len(series), "", object)
    text[~null] = [cell_text(value) for value in present.to_list()]
    return text
