"""Parquet, read and written through DuckDB. Columns are addressed by position, never by name."""

import glob
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from nearkin.tables._column import Column
from nearkin.tables._options import ReadOptions
from nearkin.tables._table import Table, batch_rows, column_names

# The types that NumPy holds as they are. Every other type is read as its text.
_NATIVE = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "FLOAT", "DOUBLE", "BOOLEAN", "DATE")
_PANDAS_INDEX = "__index_level_"


def _connect(database: str = ":memory:") -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        database,
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "threads": 1,
        },
    )
    connection.execute("SET enable_progress_bar = false")
    return connection


def parquet_batches(path: Path, name: str, options: ReadOptions) -> Iterator[Table]:
    """Yield a Parquet file's rows in batches."""
    notes = [f"Read {name} as Parquet."]
    try:
        with _connect() as connection:
            relation = connection.read_parquet(
                glob.escape(str(path.absolute())), hive_partitioning=False
            )
            kept = {
                f"#{position}" + ("" if _is_native(str(kind)) else "::VARCHAR"): label
                for position, (label, kind) in enumerate(
                    zip(relation.columns, relation.types, strict=True), 1
                )
                if not label.startswith((_PANDAS_INDEX, "__null_dask_index__"))
            }
            names = column_names(list(kept.values()), name, notes)
            selected = relation.project(", ".join(f"{cell} AS c{i}" for i, cell in enumerate(kept)))
            step = 4 * batch_rows(len(names))  # Typed cells are far smaller than Python strings.
            for start in range(0, len(relation), step):
                arrays: dict[str, Any] = selected.limit(step, start).fetchnumpy()
                columns = [
                    Column(
                        label, array, decimal=options.decimal or ".", date_order=options.date_order
                    )
                    for label, array in zip(names, arrays.values(), strict=True)
                ]
                yield Table(columns, name, [] if start else notes)
    except duckdb.Error as error:
        raise ValueError(f"{name} can't be read as Parquet: {_first_line(error)}") from error


def write_parquet(path: Path, batches: Iterable[Table]) -> None:
    """Write the batches by way of a database on disk, so that memory stays flat."""
    try:
        with tempfile.TemporaryDirectory() as folder, _connect(f"{folder}/rows.db") as connection:
            connection.execute("SET memory_limit = '1GB'")
            for number, batch in enumerate(batches):
                arrays, selection = _staged(batch)
                connection.register("batch", arrays)
                verb = "INSERT INTO result" if number else "CREATE TABLE result AS"
                connection.execute(f"{verb} SELECT {selection} FROM batch")
            literal = str(path.absolute()).replace("'", "''")
            connection.execute(f"COPY result TO '{literal}' (FORMAT parquet, USE_TMP_FILE false)")
    except duckdb.Error as error:
        raise OSError(f"Can't write Parquet: {_first_line(error)}") from error


def _staged(batch: Table) -> tuple[dict[str, Any], str]:
    """Return the batch as plain arrays, and the SQL that restores its names, types and nulls."""
    arrays, expressions = {}, []
    for position, column in enumerate(batch.columns):
        typed = column.typed
        values, cast = np.asarray(typed), ""
        if values.dtype.kind == "T":
            values, cast = values.astype(object), "::VARCHAR"
        elif values.dtype.kind == "M":
            values = values.astype("M8[us]")
        arrays[f"v{position}"] = np.ascontiguousarray(values)
        arrays[f"n{position}"] = np.ma.getmaskarray(typed)
        name = column.name.replace('"', '""')
        expressions.append(f'CASE WHEN NOT n{position} THEN v{position}{cast} END AS "{name}"')
    return arrays, ", ".join(expressions)


def _is_native(kind: str) -> bool:
    return kind.removeprefix("U") in _NATIVE or (kind.startswith("TIMESTAMP") and "[" not in kind)


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
