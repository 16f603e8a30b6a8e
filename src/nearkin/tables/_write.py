"""Tables to CSV or Parquet, a batch at a time."""

import csv
import gzip
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from nearkin.base._atomic import atomic_path
from nearkin.tables._column import Column
from nearkin.tables._table import Table, batch_rows
from nearkin.tables._text import printable

_FORMULA_STARTS = "=+-@\uff1d\uff0b\uff0d\uff20"
# A signed number is no formula, and nor is a sign alone.
_FORMULA = re.compile(
    rf"(?![-+][$€£]?[\d.,\s]*([eE][-+]?\d+)?[%€]?\Z)[{re.escape(_FORMULA_STARTS)}]"
)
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
    In CSV, text that a spreadsheet would take for a formula gets an apostrophe in front.
    """
    if path is None:
        _write_csv(sys.stdout, batches, ",")
        return
    name = Path(path).name.lower()
    if name.endswith(_NOT_WRITTEN):
        raise ValueError(f"Can't write {path}: use a name that ends in .csv, .tsv or .parquet.")
    with atomic_path(path) as temporary:
        if name.endswith((".parquet", ".pq")):
            from nearkin.tables._parquet import write_parquet

            write_parquet(temporary, batches)
        else:
            opener = gzip.open if name.endswith(".gz") else open
            with opener(temporary, "wt", encoding="utf-8", newline="") as file:
                _write_csv(file, batches, "\t" if name.endswith((".tsv", ".tsv.gz")) else ",")


def _write_csv(file: IO[str], batches: Iterable[Table], delimiter: str) -> None:
    writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
    terminal = file.isatty()
    for number, batch in enumerate(batches):
        if number == 0:
            writer.writerow(_inert(Column("", batch.names), terminal))
        step = batch_rows(len(batch.columns))
        for start in range(0, len(batch), step):
            part = batch.take(slice(start, start + step))
            writer.writerows(zip(*(_inert(c, terminal) for c in part.columns), strict=True))


def _inert(column: Column, terminal: bool) -> list[str]:
    """Return the cells in a form that neither a spreadsheet nor a terminal will act on."""
    cells: list[str] = column.text.tolist()
    joined = "".join(cells)
    if any(start in joined for start in _FORMULA_STARTS):
        cells = ["'" + cell if _FORMULA.match(cell) else cell for cell in cells]
    if "\r" in joined:  # Unquoted by the csv module, it would start a new row.
        cells = [cell.replace("\r\n", "\n").replace("\r", "\n") for cell in cells]
    return list(map(printable, cells)) if terminal else cells
