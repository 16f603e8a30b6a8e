"""Parquet, read and written a batch at a time through pyarrow."""

import base64
import json
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from nearkin.base._messages import Routine
from nearkin.tables._arrow import from_arrow
from nearkin.tables._cells import TIME_UNITS, coarsest
from nearkin.tables._column import Column
from nearkin.tables._options import ReadOptions
from nearkin.tables._table import Table, batch_rows, typed_table

_INDEX_COLUMNS = ("__index_level_", "__null_dask_index__")
_MILLISECONDS = np.array([30 * 86_400_000, 86_400_000, 1])  # In a month, a day and a millisecond.


def parquet_batches(path: Path, name: str, options: ReadOptions) -> Iterator[Table]:
    """Yield a Parquet file's rows in batches."""
    with pa.OSFile(str(path)) as source:
        try:
            # Spark's times may lie outside the years that nanoseconds reach.
            file = pq.ParquetFile(
                source, buffer_size=1 << 16, pre_buffer=False, coerce_int96_timestamp_unit="us"
            )
            yield from _tables(file, name, options)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise ValueError(
                f"{name} can't be read as Parquet: it may be damaged or cut short "
                f"({' '.join(str(error).split())})."
            ) from error


def _tables(file: Any, name: str, options: ReadOptions) -> Iterator[Table]:
    schema, noted = file.schema_arrow, file.metadata.metadata or {}
    size = 4 * batch_rows(len(schema))  # Typed cells are far smaller than Python strings.
    units = _time_units(file, size)
    intervals = {leaf.path for leaf in file.schema if leaf.converted_type == "INTERVAL"}
    # pyarrow gives a categorical column of numbers back as plain numbers.
    written = noted.get(b"ARROW:schema")
    fields = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(written))) if written else ()
    categorical = {field.name for field in fields if pa.types.is_dictionary(field.type)}
    for number, batch in enumerate(file.iter_batches(size, use_threads=False)):
        batch.validate(full=True)
        columns, index = [], []
        for field, array in zip(schema, batch.columns, strict=True):
            if field.name in intervals:
                array = _durations(array)
            elif field.name in categorical:
                array = array.dictionary_encode()
            cells, declared, original = from_arrow(array, field.with_type(array.type))
            if cells.dtype.kind == "M" and field.name in units:
                cells = cells.astype(f"M8[{units[field.name]}]")
            if field.name.startswith(_INDEX_COLUMNS):
                index.append(Column(field.name, cells, declared, original))
            else:
                columns.append((field.name, (cells, declared, original)))
        table = typed_table(columns, name, options)
        table.notes = [] if number else [Routine(f"Read {name} as Parquet."), *table.notes]
        table.index = index
        table.metadata = {key: noted[key] for key in (b"pandas", b"geo") if key in noted}
        yield table


def _time_units(file: Any, size: int) -> dict[str, str]:
    """Find the largest unit that holds all of each column's times, so that they print alike."""
    units = {field.name: "D" for field in file.schema_arrow if pa.types.is_timestamp(field.type)}
    for batch in file.iter_batches(size, columns=list(units), use_threads=False) if units else ():
        for name, array in zip(batch.column_names, batch.columns, strict=True):
            if pa.types.is_timestamp(array.type):
                unit = np.datetime_data(coarsest(np.asarray(array)).dtype)[0]
                units[name] = max(units[name], unit, key=TIME_UNITS.index)
    return units


def _durations(intervals: Any) -> Any:
    """Convert Parquet's intervals, which pyarrow gives as the bytes of three numbers."""
    parts = np.frombuffer(b"".join(intervals.fill_null(bytes(12)).to_pylist()), "<u4")
    ticks = parts.reshape(-1, 3) @ _MILLISECONDS
    return pa.array(ticks, pa.duration("ms"), mask=np.asarray(intervals.is_null()))


def write_parquet(path: Path, first: Table, rest: Iterator[Table]) -> None:
    """Write each batch as a row group."""
    rows = _arrow_table(first)
    schema = rows.schema.with_metadata(_metadata(first))
    with pa.OSFile(str(path), "wb") as file, pq.ParquetWriter(file, schema) as writer:
        for each in chain([rows], map(_arrow_table, rest)):
            writer.write_table(each if each.schema == schema else each.cast(schema))


@lru_cache
def _is_writable(kind: Any) -> bool:
    """Whether Parquet has a type. It has none for the ranges that pandas.cut makes, for one."""
    try:
        pq.write_table(pa.table({"x": pa.nulls(1, kind)}), pa.BufferOutputStream())
    except pa.ArrowNotImplementedError:
        return False
    return True


def _arrow_table(table: Table) -> Any:
    arrays, fields = [], []
    names = [*map(str, table.keys()), *(column.name for column in table.index)]
    for name, column in zip(names, (*table.columns, *table.index), strict=True):
        original = column.original
        if original and original.field is not None and _is_writable(original.field.type):
            arrays.append(original.to_arrow())
            fields.append(original.field.with_name(name))
        else:
            typed = column.typed
            cells, kind = typed.data, None
            if typed.dtype.kind == "T":
                cells, kind = cells.astype(object), pa.string()
            arrays.append(pa.array(cells, kind, mask=np.ma.getmaskarray(typed)))
            fields.append(pa.field(name, arrays[-1].type))
    return pa.table(arrays, schema=pa.schema(fields))


def _metadata(table: Table) -> dict[bytes, Any]:
    """Keep what pandas noted of the columns that are still as it wrote them."""
    metadata: dict[bytes, Any] = dict(table.metadata)
    if b"pandas" in metadata:
        noted = json.loads(metadata[b"pandas"])
        kept = {column.heading for column in table.columns} | {c.name for c in table.index}
        noted["columns"] = [c for c in noted["columns"] if c.get("field_name", c["name"]) in kept]
        # An index that is a range is noted as a dict, and has no column.
        levels = noted["index_columns"]
        noted["index_columns"] = [i for i in levels if isinstance(i, dict) or i in kept]
        if None in kept:  # The name of a new column is text, whatever the others are.
            noted["column_indexes"] = []
        metadata[b"pandas"] = json.dumps(noted)
    return metadata
