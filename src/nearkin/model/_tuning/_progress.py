"""A bar on standard error that says which stage of training is running."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Stage = Callable[[str, float], None]  # Takes what begins now, and the share of the work done.


@contextmanager
def stages(shown: bool) -> Iterator[Stage]:
    """Yield the function by which training announces each stage."""
    if not shown:
        yield lambda description, done: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = "{task.description:32}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task("", total=1)
        yield lambda description, done: bar.update(task, description=description, completed=done)
        bar.update(task, description="Trained", completed=1)
