"""Answers as tables and as dicts of columns, and the progress bar on the way to them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from nearkin.base._validation import Array
from nearkin.tables import Column, Table, with_answers


def result_table(answers: dict[str, Array], shown: Sequence[tuple[str, Column]]) -> Table:
    """Return the answers, followed by input columns under these names, where they are free."""
    return with_answers(Table(column.renamed(name) for name, column in shown), answers, True)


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
