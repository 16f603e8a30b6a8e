"""Answers as tables and as dicts of columns, and the progress bar on the way to them."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._predict._output import _clear_of
from nearkin.tables import Column, Table
from nearkin.tables._read import _joined


def result_table(answers: dict[str, Array], shown: Sequence[tuple[str, Column]]) -> Table:
    """Return the answers, followed by input columns under these names, where they are free."""
    columns = [Column(*pair) for pair in answers.items()]
    for name, column in shown:
        columns.append(copy.copy(column))
        columns[-1].name = _clear_of([name], [each.name for each in columns[:-1]])[0]
    return Table(columns)


def as_columns(tables: Iterable[Table]) -> dict[str, Array]:
    """Join batches as arrays. A blank is NaN among floats, NaT among dates, and otherwise None."""
    return {column.name: _array(column) for column in _joined(iter(tables)).columns}


def _array(column: Column) -> Array:
    typed = column.typed
    cells, blank = np.array(typed), np.ma.getmaskarray(typed)
    if cells.dtype.kind == "T" or (blank.any() and cells.dtype.kind not in "fM"):
        cells = cells.astype(object)
    if blank.any():
        cells[blank] = None
    return cells


def cite_rows(rows: Sequence[int], n: int) -> str:
    """Spell the first few of n row numbers."""
    return f"row{'s' * (n > 1)} {', '.join(map(str, rows[:5]))}{' and others' * (n > 5)}"


@contextmanager
def counting(what: str, total: int | None, shown: bool) -> Iterator[Callable[[int], object]]:
    """Yield a function that adds to the count on a progress bar."""
    if not shown:
        yield int
        return
    from rich import progress
    from rich.console import Console

    parts = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
    console = Console(stderr=True)
    with progress.Progress(
        what, *parts, console=console, transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(what, total=total)
        yield lambda n: bar.advance(task, n)
