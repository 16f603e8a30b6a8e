"""Answers beside the columns that they came from, and tables as dicts of arrays."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.tables._column import Column
from nearkin.tables._read import join_batches
from nearkin.tables._table import Table
from nearkin.tables._text import name_key


def with_answers(
    table: Table, answers: Mapping[str, NDArray[Any]], answers_first: bool = False
) -> Table:
    """Return a table with further columns. Any of its own that clash with them are renamed."""
    inputs = list(map(Column.renamed, table.columns, _clear_of(table.names, list(answers))))
    new = [Column(*pair) for pair in answers.items()]
    return table.with_columns(new + inputs if answers_first else inputs + new)


def _clear_of(names: list[str], new: list[str]) -> list[str]:
    """Add ``_input`` to the names that clash with new ones."""
    clashing = set(map(name_key, new))
    taken, cleared = clashing | set(map(name_key, names)), []
    for name in names:
        if name_key(name) in clashing:
            while name_key(name) in taken:
                name += "_input"
        cleared.append(name)
    return cleared


def as_columns(tables: Iterable[Table]) -> dict[str, NDArray[Any]]:
    """Join batches as arrays. A blank is NaN among floats, NaT among dates, and otherwise None."""
    return {column.name: _array(column) for column in join_batches(tables).columns}


def _array(column: Column) -> NDArray[Any]:
    typed = column.typed
    cells, blank = np.array(typed), np.ma.getmaskarray(typed)
    if cells.dtype.kind == "T" or (blank.any() and cells.dtype.kind not in "fM"):
        cells = cells.astype(object)
    if blank.any():
        cells[blank] = None
    return cells
