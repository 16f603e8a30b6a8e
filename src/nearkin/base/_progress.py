"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(what: str, total: float | None, shown: bool) -> Iterator[Callable[..., object]]:
    """Yield a function that takes how much more is done and, if it changes, what comes next."""
    if not shown:
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    done = TaskProgressColumn(text_format_no_percentage="{task.completed:,.0f}")
    columns = "{task.description:32}", BarColumn(), done, TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(what, total=total)
        yield lambda more, what=None: bar.update(task, advance=more, description=what)
