"""Tables to CSV or Parquet, a batch at a time."""

import codecs
import csv
import gzip
import io
import os
import sys
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

from nearkin.base._archive import archive_kind
from nearkin.base._atomic import atomic_path, check_writable, stream_number
from nearkin.base._messages import printable
from nearkin.tables._formulas import guarded
from nearkin.tables._options import ReadOptions
from nearkin.tables._read import read_batches
from nearkin.tables._table import Table, batch_rows, is_placeholder

_TABLE_ENDINGS = (".csv", ".tsv", ".parquet", ".pq", ".xlsx", ".xls", ".ods", ".arff")
_NOT_WRITTEN = (".xlsx", ".xls", ".xlsm", ".ods", ".arff", ".json", ".zip", ".bz2", ".xz")


def write_table(path: str | os.PathLike[str] | None, batches: Iterable[Table]) -> None:
    """Write batches of the same columns to one file, which is replaced only if all goes well.

    Parameters
    ----------
    path : path or None
        Parquet if it ends in ``.parquet``; otherwise UTF-8 CSV, with tabs for ``.tsv`` and
        compressed for ``.gz``. None writes CSV to standard output.
    batches : iterable of Table

    Notes
    -----
    In CSV, text that a spreadsheet would take for a formula gets an apostrophe in front, which
    reading takes off.
    """
    if path is None:
        _write_standard_output(batches)
        return
    name = Path(path).name.lower()
    check_outputs((), table=path)
    rest = iter(batches)
    first = next(rest)
    with atomic_path(path, first.mode) as temporary, ExitStack() as stack:
        if name.endswith((".parquet", ".pq")):
            from nearkin.tables._parquet import write_parquet

            write_parquet(temporary, first, rest)
            return
        binary: Any = stack.enter_context(temporary.open("wb"))
        if name.endswith(".gz"):  # With no name and no time, so that each run gives the same bytes.
            binary = stack.enter_context(gzip.GzipFile("", "wb", fileobj=binary, mtime=0))
        file = stack.enter_context(io.TextIOWrapper(binary, "utf-8", newline=""))
        delimiter = "\t" if name.endswith((".tsv", ".tsv.gz")) else ","
        _write_csv(file, chain([first], rest), delimiter)


def check_outputs(inputs: Iterable[Any], **outputs: str | os.PathLike[str] | None) -> None:
    """Refuse, before any work, outputs that can't be written or that would replace other work.

    Each keyword says what is to be written: a table, a model or a report. Inputs that are no paths,
    such as frames, are passed over.
    """
    taken = [Path(each) for each in inputs if isinstance(each, str | os.PathLike)]
    for kind, given in outputs.items():
        if given is not None:
            path = check_writable(given)
            is_taken = any(_is_same_file(path, other) for other in taken)
            if is_taken and (path.is_file() or not path.exists()):
                raise ValueError(
                    f"{path} is given twice, and would be overwritten. Use another name."
                )
            _check_kind(path, kind)
            taken.append(path)


def _is_same_file(first: Path, second: Path) -> bool:
    """Say whether two paths name one file. Windows ignores case, and so do most disks of a Mac."""
    one, other = (os.path.normcase(os.path.realpath(path)) for path in (first, second))
    if one.casefold() == other.casefold() and first.exists() and second.exists():
        return first.samefile(second)
    return one == other


def _check_kind(path: Path, kind: str) -> None:
    """Refuse to write a "table", a "model" or a "report" over a file of one of the other kinds."""
    if kind == "table" and path.name.lower().endswith(_NOT_WRITTEN):
        raise ValueError(f"Can't write {path}: use a name that ends in .csv, .tsv or .parquet.")
    if not path.is_file() or not path.stat().st_size or stream_number(path) is not None:
        return
    held = None
    with suppress(ValueError, OSError):  # What is damaged or unreadable may be replaced.
        held = archive_kind(path)
        if held is None and kind != "table" and _is_table(path):
            held = "table"
    if held not in (None, kind):
        article = "an" if held == "index" else "a"
        raise ValueError(
            f"{path} holds {article} {held}, which the {kind} would replace. Use another name, or "
            "delete the file first."
        )


def _is_table(path: Path) -> bool:
    if path.name.lower().endswith(_TABLE_ENDINGS):
        return True
    if path.suffix.lower() in (".kin", ".html", ".htm"):
        return False
    first = next(read_batches(path, ReadOptions()))
    return len(first.columns) > 1 and len(first) > 1


def _write_standard_output(batches: Iterable[Table]) -> None:
    """Give a pipe or a file the same bytes on every system. A terminal keeps its own encoding."""
    stream = sys.stdout
    if stream.isatty() or not isinstance(stream, io.TextIOWrapper):
        _write_csv(stream, batches, ",")
        return
    stream.flush()
    encoder: Any = codecs.getwriter("utf-8")(stream.buffer)
    _write_csv(encoder, batches, ",")
    stream.flush()


def _write_csv(file: IO[str], batches: Iterable[Table], delimiter: str) -> None:
    def inert(cells: list[str]) -> list[str]:
        """Return the cells in a form that neither a spreadsheet nor a terminal will act on."""
        return list(map(printable, guarded(cells))) if terminal else guarded(cells)

    terminal = file.isatty()
    # The csv module quotes a carriage return in a cell only if rows end in one.
    lines = SimpleNamespace(write=lambda line: file.write(line[:-2] + "\n"))
    writer = csv.writer(lines, delimiter=delimiter, lineterminator="\r\n")
    for number, batch in enumerate(batches):
        if number == 0 and (batch.has_header or not all(map(is_placeholder, batch.names))):
            headings = (c.name if c.heading is None else str(c.heading) for c in batch.columns)
            writer.writerow(inert(list(headings)))
        step = batch_rows(len(batch.columns))
        for start in range(0, len(batch), step):
            part = batch.take(slice(start, start + step))
            writer.writerows(zip(*(inert(c.verbatim.tolist()) for c in part.columns), strict=True))
