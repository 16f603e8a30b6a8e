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
    pairs = zip(table.columns, clear_of(table.names, list(answers)), strict=True)
    inputs = [column if column.name == name else column.renamed(name) for column, name in pairs]
    new = [Column(*pair) for pair in answers.items()]
    return table.with_columns(new + inputs if answers_first else inputs + new)


def clear_of(names: list[str], new: list[str]) -> list[str]:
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
    """Join batches as arrays. A blank is NaN among floats, NaT among dates, and otherwise None.

    A column of a frame or of Parquet that an ndarray would change comes as another kind of array.
    """
    table = join_batches(tables)
    return dict(zip(table.keys(), map(_array, table.columns), strict=True))


def _array(column: Column) -> Any:
    if column.original is not None:
        return column.original.to_array()
    typed = column.typed
    cells, blank = np.array(typed), np.ma.getmaskarray(typed)
    if cells.dtype.kind == "T" or (blank.any() and cells.dtype.kind not in "fM"):
        cells = cells.astype(object)
    if blank.any():
        cells[blank] = None
    return cells
