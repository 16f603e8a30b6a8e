"""Tell what a source is from its content, and hand it to the right reader."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from nearkin.base._messages import Option, listed, quoted
from nearkin.tables._arff import arff_batches, is_arff
from nearkin.tables._column import Column
from nearkin.tables._delimited import delimited_batches
from nearkin.tables._files import is_parquet, is_workbook, open_text
from nearkin.tables._gaps import with_markers, with_na_labels
from nearkin.tables._options import ReadOptions
from nearkin.tables._table import NoRowsError, Table, batch_rows, is_placeholder
from nearkin.tables._text import loose_key
from nearkin.tables._workbook import workbook_batches

_DEFAULTS = ReadOptions()


def read_table(source: Any, options: ReadOptions = _DEFAULTS) -> Table:
    """Read a whole table, leaving out wholly empty rows and columns.

    Whatever is skipped or mended is in the table's ``notes``, for the caller to pass on.

    Parameters
    ----------
    source : path, data frame, dict, list or Table
        Delimited text or ARFF (perhaps compressed), a workbook or Parquet; a pandas, Polars or
        Arrow frame; or rows in dicts and lists.
    options : ReadOptions

    Raises
    ------
    ValueError
        If the source holds no table, or one that can't be read without guessing.
    """
    table = _joined(_batches(source, options))
    empty = _empty(table.columns, options)
    if len(empty) == len(table.columns):
        raise ValueError(f"{table.name} has no data: all its cells are blank.")
    if named := [name for name in empty if not is_placeholder(name)]:
        table.notes.append(f"Left out empty columns: {listed(named)}.")
        table.empty = [*table.empty, *named]
        table.ends_empty = set(table.names[table.names.index(named[-1]) :]) <= set(empty)
    table = with_markers(_without(table, set(empty)), options)
    return table if options.expected else with_na_labels(table)


def read_batches(source: Any, options: ReadOptions = _DEFAULTS) -> Iterator[Table]:
    """Read a table a batch at a time, in memory that doesn't grow with a text or Parquet file.

    Takes what `read_table` takes. Every batch has the same columns, named empty ones included,
    and only the notes that earlier batches didn't have.
    """
    strays = None
    for batch in _batches(source, options):
        if strays is None:
            # With no header, the expected columns are found by position, so a blank one must stay.
            keeps_all = options.expected and not batch.has_header
            unnamed = [] if keeps_all else [c for c in batch.columns if is_placeholder(c.name)]
            strays = set(_empty(unnamed, options))
        for name in strays:
            if not batch.column(name).is_empty:
                raise ValueError(
                    f"In {batch.name}, {name} has no name and starts blank, but holds cells "
                    "further down. Give it a name, or clear it."
                )
        batch = _without(batch, strays) if strays or isinstance(source, Table) else batch
        batch = with_markers(batch, options)
        batch.is_expected = options.expected is not None
        step = batch_rows(len(batch.columns))
        if 0 < len(batch) <= step:
            yield batch
            continue
        for start in range(0, len(batch), step):
            yield batch.take(slice(start, start + step))
            batch.notes = []


def _batches(source: Any, options: ReadOptions) -> Iterator[Table]:
    if isinstance(source, str | os.PathLike):
        batches, name = _file_batches(Path(source), options), Path(source).name
    elif isinstance(source, Table):
        _refuse_skipping(source.name, options)
        batches, name = iter([source]), source.name
    else:
        from nearkin.tables._frames import frame_batches

        batches, name = frame_batches(source, options), "the data frame"
        _refuse_skipping(name, options)
    first = next(batches, None)
    if first is None or len(first) == 0:
        raise NoRowsError(f"{name} has no rows of data.")
    if options.decimal:
        first.dialect = replace(first.dialect, decimal=options.decimal)
    return chain([first], batches)


def _refuse_skipping(name: str, options: ReadOptions) -> None:
    if options.skip_lines:
        raise ValueError(f"{name} has no lines to skip. Leave out {Option('skip_lines')}.")


def _file_batches(path: Path, options: ReadOptions) -> Iterator[Table]:
    if not path.exists():
        raise FileNotFoundError(f"There is no file {quoted(str(path), 300)}.")
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give one of the files in it.")
    if path.is_file():
        mode = path.stat().st_mode & 0o666
        for batch in _batches_by_format(path, path.name, options):
            batch.mode = mode
            yield batch
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        spool = Path(folder, "input")  # A pipe can be read only once.
        with path.open("rb") as pipe, spool.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        yield from _batches_by_format(spool, str(path), options)


def _batches_by_format(path: Path, name: str, options: ReadOptions) -> Iterator[Table]:
    if is_workbook(path):
        yield from workbook_batches(path, name, options)
        return
    if options.sheet is not None:
        raise ValueError(
            f"{name} is not a workbook, so it has no sheets. Leave out {Option('sheet')}."
        )
    if is_parquet(path):
        from nearkin.tables._parquet import parquet_batches

        _refuse_skipping(name, options)
        yield from parquet_batches(path, name, options)
        return
    usual = options.expected.dialect.encoding if options.expected else None
    with open_text(path, name, options.encoding, usual) as text:
        if options.skip_lines:  # Blank lines take their place, so the others keep their number.
            text.head = list(_blanked(text.head, options))
            text.lines = _blanked(text.lines, options)
        reader = arff_batches if is_arff(text.head) else delimited_batches
        yield from reader(text, options)


def _blanked(lines: Iterable[str], options: ReadOptions) -> Iterator[str]:
    return ("\n" if options.skips(number) else line for number, line in enumerate(lines, 1))


def join_batches(tables: Iterable[Table]) -> Table:
    """Make one table of batches, and settle from all its rows whether NA is a label."""
    table = _joined(tables)
    return table if table.is_expected else with_na_labels(table)


def _joined(tables: Iterable[Table]) -> Table:
    """Join as the batches come, a column at a time, so that the table is never held twice."""
    batches = iter(tables)
    first = next(batches)
    pieces = [[column] for column in (*first.columns, *first.index, *first.ids)]
    notes = first.notes.copy()
    for batch in batches:
        notes += batch.notes
        for parts, column in zip(pieces, (*batch.columns, *batch.index, *batch.ids), strict=True):
            parts.append(column)
            if 4 * sum(map(len, parts[1:])) > len(parts[0]):
                parts[:] = [Column.concatenate(parts)]
    for parts in pieces:
        parts[:] = [Column.concatenate(parts)]
    joined = (parts[0] for parts in pieces)
    table = first.with_columns(islice(joined, len(first.columns)))
    table.notes, table.index, table.ids = notes, [*islice(joined, len(first.index))], [*joined]
    return table


def _empty(columns: list[Column], options: ReadOptions) -> list[str]:
    known = options.known_names if columns else ()
    return [c.name for c in columns if c.is_empty and loose_key(c.name) not in known]


def _without(table: Table, names: set[str]) -> Table:
    return table.with_columns(column for column in table.columns if column.name not in names)
