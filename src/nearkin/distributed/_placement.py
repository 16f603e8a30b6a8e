"""Keep shards where they are: tasks go to the shard, never the shard to a task."""

from typing import Any

from distributed import SchedulerPlugin

SHARD = "nearkin-shard"


class KeepShardsInPlace(SchedulerPlugin):  # type: ignore[misc]
    """Restricts each task that needs a shard to the worker that holds it.

    Left alone, Dask copies a shard to any worker that is less busy, until memory runs out.
    Annotations can't prevent that: optimising a lazy array drops them, and they don't follow a
    shard that is rebuilt after its worker dies.
    """

    name = "nearkin-keep-shards-in-place"
    idempotent = True

    def start(self, scheduler: Any) -> None:
        self.tasks = scheduler.tasks

    def transition(self, key: Any, start: str, finish: str, *args: Any, **kwargs: Any) -> None:
        task = self.tasks.get(key)
        if task is None:
            return
        if finish == "memory" and _is_shard(task):
            for waiter in task.waiters or ():
                _restrict(waiter, task)
        elif finish in ("waiting", "processing"):
            for shard in filter(_is_shard, task.dependencies):
                _restrict(task, shard)


def _is_shard(task: Any) -> bool:
    return isinstance(task.key, tuple) and str(task.key[0]).startswith(SHARD)


def _restrict(task: Any, shard: Any) -> None:
    task.worker_restrictions = {worker.address for worker in shard.who_has or ()} or None
    # Loose while a worker is being chosen, so that no task waits for one that has gone; then
    # strict, so that it can't be stolen.
    task.loose_restrictions = task.state != "processing"
