"""Tell what a source is from its content, and hand it to the right reader."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from nearkin.tables._arff import arff_batches, is_arff
from nearkin.tables._column import Column
from nearkin.tables._delimited import delimited_batches
from nearkin.tables._files import is_parquet, is_workbook, open_text
from nearkin.tables._options import ReadOptions
from nearkin.tables._table import NoRowsError, Table, batch_rows, is_placeholder
from nearkin.tables._text import listed, name_key, quoted
from nearkin.tables._workbook import workbook_batches

_DEFAULTS = ReadOptions()


def read_table(source: Any, options: ReadOptions = _DEFAULTS) -> Table:
    """Read a whole table, leaving out wholly empty rows and columns.

    Parameters
    ----------
    source : path, data frame or Table
        Delimited text or ARFF (perhaps compressed), a workbook or Parquet; or a pandas, Polars
        or Arrow frame.
    options : ReadOptions

    Raises
    ------
    ValueError
        If the source holds no table, or one that can't be read without guessing.
    """
    table = _joined(_batches(source, options))
    empty = _empty(table, options)
    if len(empty) == len(table.columns):
        raise ValueError(f"{table.name} has no data: all its cells are blank.")
    if named := [name for name in empty if not is_placeholder(name)]:
        table.notes.append(f"Left out empty columns: {listed(named)}.")
    return _marked(_without(table, set(empty)), options)


def read_batches(source: Any, options: ReadOptions = _DEFAULTS) -> Iterator[Table]:
    """Read a table a batch at a time, in memory that doesn't grow with a text or Parquet file.

    Takes what `read_table` takes. Every batch has the same columns, named empty ones included,
    and only the notes that earlier batches didn't have.
    """
    strays = None
    for batch in _batches(source, options):
        if strays is None:
            strays = set(filter(is_placeholder, _empty(batch, options)))
        for name in strays:
            if not batch.column(name).is_empty:
                raise ValueError(
                    f"In {batch.name}, {name} has no name and starts blank, but holds cells "
                    "further down. Give it a name, or clear it."
                )
        batch = _marked(_without(batch, strays), options)
        step = batch_rows(len(batch.columns))
        for start in range(0, len(batch), step):
            yield batch.take(slice(start, start + step))
            batch.notes = []


def _batches(source: Any, options: ReadOptions) -> Iterator[Table]:
    if isinstance(source, Table):
        batches, name = iter([source]), source.name
    elif isinstance(source, str | os.PathLike):
        batches, name = _file_batches(Path(source), options), Path(source).name
    else:
        from nearkin.tables._frames import frame_batches

        batches, name = frame_batches(source, options), "the data frame"
    first = next(batches, None)
    if first is None or len(first) == 0:
        raise NoRowsError(f"{name} has no rows of data.")
    return chain([first], batches)


def _file_batches(path: Path, options: ReadOptions) -> Iterator[Table]:
    if not path.exists():
        raise FileNotFoundError(f"There is no file {quoted(str(path), 300)}.")
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give one of the files in it.")
    if path.is_file():
        yield from _batches_by_format(path, path.name, options)
        return
    with tempfile.TemporaryDirectory() as folder:  # A pipe can be read only once.
        spool = Path(folder, "input")
        with path.open("rb") as pipe, spool.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        yield from _batches_by_format(spool, str(path), options)


def _batches_by_format(path: Path, name: str, options: ReadOptions) -> Iterator[Table]:
    if is_workbook(path):
        yield from workbook_batches(path, name, options)
        return
    if options.sheet is not None:
        raise ValueError(f"{name} is not a workbook, so it has no sheets. Leave out --sheet.")
    if is_parquet(path):
        from nearkin.tables._parquet import parquet_batches

        yield from parquet_batches(path, name, options)
        return
    with open_text(path, name, options.encoding) as text:
        reader = arff_batches if is_arff(text.head) else delimited_batches
        yield from reader(text, options)


def _joined(batches: Iterator[Table]) -> Table:
    """Join as the batches come, a column at a time, so that the table is never held twice."""
    first = next(batches)
    pieces, notes = [[column] for column in first.columns], first.notes.copy()
    for batch in batches:
        notes += batch.notes
        for parts, column in zip(pieces, batch.columns, strict=True):
            parts.append(column)
            if 4 * sum(map(len, parts[1:])) > len(parts[0]):
                parts[:] = [Column.concatenate(parts)]
    for parts in pieces:
        parts[:] = [Column.concatenate(parts)]
    return Table((parts[0] for parts in pieces), first.name, notes, first.has_header)


def _empty(table: Table, options: ReadOptions) -> list[str]:
    known = set(map(name_key, options.known_names))
    return [c.name for c in table.columns if name_key(c.name) not in known and c.is_empty]


def _without(table: Table, names: set[str]) -> Table:
    return table.with_columns(column for column in table.columns if column.name not in names)


def _marked(table: Table, options: ReadOptions) -> Table:
    """Apply the user's missing values, each given as VALUE or COLUMN=VALUE."""
    markers: dict[str, list[str]] = {name: [] for name in table.names}
    for setting in options.missing:
        key, _, value = setting.rpartition("=")
        for name in [table.column(key).name] if key else table.names:
            markers[name].append(value.strip())
    return table.with_columns(column.with_missing(markers[column.name]) for column in table.columns)
