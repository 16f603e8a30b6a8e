"""Parquet, read and written through DuckDB. Columns are addressed by position, never by name."""

import glob
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from nearkin.base._messages import Routine, listed, warn
from nearkin.tables._arrow_schema import ArrowField, DamagedSchema, arrow_fields
from nearkin.tables._cells import TypedNumber
from nearkin.tables._column import Column, Declared
from nearkin.tables._options import ReadOptions
from nearkin.tables._table import Table, batch_rows, column_names

# The types that NumPy holds as they are. Every other type but a duration is read as its text.
_NATIVE = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "FLOAT", "DOUBLE", "BOOLEAN", "DATE")
_TIMESTAMPS = [f"TIMESTAMP{form}" for form in ("", "_S", "_MS", "_NS", " WITH TIME ZONE")]
_INDEX_COLUMNS = ("__index_level_", "__null_dask_index__")
_NANOSECONDS = {"D": 86_400 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3}


@contextmanager
def _connected(database: str = ":memory:") -> Iterator[duckdb.DuckDBPyConnection]:
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "threads": 1,
    }
    try:
        with duckdb.connect(database, config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            yield connection
    except (RuntimeError, duckdb.Error) as error:
        # DuckDB catches Ctrl-C, and raises an error of its own.
        if isinstance(error, duckdb.InterruptException) or "Query interrupted" in str(error):
            raise KeyboardInterrupt from None
        raise


def parquet_batches(path: Path, name: str, options: ReadOptions) -> Iterator[Table]:
    """Yield a Parquet file's rows in batches."""
    notes: list[str] = [Routine(f"Read {name} as Parquet.")]
    pattern = glob.escape(str(path.absolute()))
    try:
        with _connected() as connection:
            relation = connection.read_parquet(pattern, hive_partitioning=False)
            fields = _fields(connection, pattern)
            kinds = dict(enumerate(map(str, relation.types)))
            kept = [i for i in kinds if not fields[i].name.startswith(_INDEX_COLUMNS)]
            names = column_names([fields[i].name for i in kept], name, notes)
            units = {i: _time_unit(relation, i) for i in kept if kinds[i] in _TIMESTAMPS}
            selection = (f"{_expression(i, kinds[i], fields[i])} AS c{i}" for i in kept)
            selected = relation.project(", ".join(selection))
            step = 4 * batch_rows(len(names))  # Typed cells are far smaller than Python strings.
            for start in range(0, len(relation), step):
                arrays: dict[str, Any] = selected.limit(step, start).fetchnumpy()
                columns = [
                    Column(
                        label,
                        _cells(array, kinds[i], units.get(i)),
                        decimal=options.decimal or ".",
                        date_order=options.date_order,
                        declared=Declared("category" if fields[i].is_categorical else None, True),
                    )
                    for i, label, array in zip(kept, names, arrays.values(), strict=True)
                ]
                yield Table(columns, name, [] if start else notes)
    except (duckdb.Error, DamagedSchema, RuntimeError, UnicodeError) as error:
        raise ValueError(
            f"{name} can't be read as Parquet: it may be damaged or cut short "
            f"({_first_line(error)})."
        ) from error


def _fields(connection: duckdb.DuckDBPyConnection, pattern: str) -> list[ArrowField]:
    """Describe the columns, under their own names: DuckDB renames one of ``a`` and ``A``."""
    schema = connection.execute("SELECT name, num_children FROM parquet_schema(?)", [pattern])
    names, nested = [], 0
    for label, n_children in schema.fetchall()[1:]:
        if not nested:
            names.append(label)
        nested = max(nested - 1, 0) + (n_children or 0)
    query = "SELECT value FROM parquet_kv_metadata(?) WHERE key = 'ARROW:schema'"
    found = connection.execute(query, [pattern]).fetchall()
    noted = arrow_fields(found[0][0]) if found else []
    if [field.name for field in noted] == names:
        return noted
    return [ArrowField(label, False, None) for label in names]


def _expression(position: int, kind: str, field: ArrowField) -> str:
    cell = f"#{position + 1}"
    if kind == "INTERVAL":
        return f"epoch({cell})"
    if field.ticks_per_second:
        return f"{cell}::DOUBLE / {field.ticks_per_second}"
    is_native = kind.removeprefix("U") in _NATIVE or kind in _TIMESTAMPS
    return cell if is_native else f"{cell}::VARCHAR"


def _time_unit(relation: duckdb.DuckDBPyRelation, position: int) -> str:
    """Return the largest unit that holds all of a column's times, so that they print alike."""
    ticks = f"epoch_us(#{position + 1})"
    tests = (f"bool_and({ticks} % {size // 1000} = 0)" for size in _NANOSECONDS.values())
    if str(relation.types[position]) == "TIMESTAMP_NS":
        tests = (f"bool_and(epoch_ns(#{position + 1}) % {n} = 0)" for n in _NANOSECONDS.values())
    exact = relation.aggregate(", ".join(tests)).fetchall()[0]
    return next((u for u, fits in zip(_NANOSECONDS, exact, strict=True) if fits is not False), "ns")


def _cells(array: Any, kind: str, time_unit: str | None) -> Any:
    if time_unit:
        return array.astype(f"M8[{time_unit}]")
    if kind.startswith("DECIMAL") and not kind.endswith("]"):
        return [cell and TypedNumber(cell) for cell in array.tolist()]
    return array


def write_parquet(path: Path, batches: Iterable[Table]) -> None:
    """Write the batches by way of a database on disk, so that memory stays flat."""
    try:
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
            _connected(f"{folder}/rows.db") as connection,
        ):
            connection.execute("SET memory_limit = '1GB'")
            for number, batch in enumerate(batches):
                arrays, selection = _staged(batch)
                connection.register("batch", arrays)
                verb = "INSERT INTO result" if number else "CREATE TABLE result AS"
                connection.execute(f"{verb} SELECT {selection} FROM batch")
            written = connection.table("result").columns
            if renamed := [new for new in written if new not in batch.names]:
                warn(f"Names that differ only in case are written as {listed(renamed)}.")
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


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
