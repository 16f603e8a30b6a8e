"""An index in shards, and the task graph of a search over it."""

import math
import uuid
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from operator import getitem
from typing import Any, NoReturn

import dask
import dask.array as da
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task, TaskRef
from distributed import futures_of, get_client

from nearkin.base._errors import NotFittedError
from nearkin.base._validation import Array, as_rows, is_sparse
from nearkin.distributed._boxes import Boxes, reach
from nearkin.distributed._partitions import is_lazy, parts, rows_from, starts
from nearkin.distributed._placement import SHARD, KeepShardsInPlace
from nearkin.distributed._shard import Found, Shard, merge
from nearkin.search import Index
from nearkin.search._input import STORED_TYPES

_MOST_QUERIES = 50_000  # In one task.
_FEWEST_QUERIES = 256
_FAN_IN = 16  # How many answers one task merges, which bounds its memory.


@dataclass
class Request:
    """What to make of each block's neighbours."""

    finish: Callable[[Found], Sequence[Array]]
    empty: Sequence[Array]  # What it gives for no queries, and so the results' types and shapes.

    def answer(self, found: Found, start: int | None, partition: int) -> Sequence[Array]:
        with rows_from(start, partition):
            return self.finish(found) if len(found.queries) else self.empty


class _Graph:
    """Tasks under construction, each named for its step."""

    def __init__(self) -> None:
        self.token = uuid.uuid4().hex
        self.tasks: dict[Any, Any] = {}

    def key(self, step: str) -> tuple[str, int]:
        return f"nearkin-{step}-{self.token}", len(self.tasks)

    def add(self, step: str, function: Callable[..., Any], *arguments: Any) -> Any:
        key = self.key(step)
        self.tasks[key] = Task(key, function, *arguments)
        return TaskRef(key)

    def hold(self, step: str, value: Any) -> Any:
        key = self.key(step)
        self.tasks[key] = DataNode(key, value)
        return TaskRef(key)

    def merged(self, answers: list[Any]) -> Any:
        while len(answers) > 1:
            groups = (answers[i : i + _FAN_IN] for i in range(0, len(answers), _FAN_IN))
            answers = [self.add("merge", merge, *group) for group in groups]
        return answers[0]


class ShardedIndex:
    """Handles to the shards. It holds their boxes and lengths, but no rows."""

    def __init__(
        self,
        rows: Any,
        targets: Any,
        parameters: dict[str, Any],
        encode: Callable[[Any], Array] | None,
        origin: Index,
    ) -> None:
        self.client = client = get_client()
        client.register_plugin(KeepShardsInPlace())
        name = f"{SHARD}-{uuid.uuid4().hex}"
        build = dask.delayed(partial(Shard.build, parameters=parameters, encode=encode))
        ys = repeat(None) if targets is None else (block for block, _ in parts(targets))
        self.lengths = [length for length in rows.chunks[0] if length]
        shards = [
            build(block, y, start, length, dask_key_name=(name, start))
            for (block, start), y, length in zip(parts(rows), ys, self.lengths, strict=False)
        ]
        self.shards = [futures_of(shard)[0] for shard in client.persist(shards)]
        self.allow_nan = parameters["metric"] == "nan_euclidean"
        boxes = client.gather(client.map(Shard.box, self.shards))
        self.boxes = Boxes.if_useful(boxes, origin, parameters["metric"])

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "A fitted nearkin.distributed model can't be pickled or copied, because its rows are "
            "on the cluster's workers: fit it again where it is needed."
        )

    def search(self, X: Any, k: int, n_jobs: int, request: Request) -> list[Any]:
        """Answer a request: lazily for a Dask array or None (the training rows), else now."""
        if self.client.status != "running" or any(shard.cancelled() for shard in self.shards):
            raise NotFittedError(
                "The Dask client that held this model's rows has been closed or restarted, so the "
                "model must be fitted again."
            )
        graph, sources = _Graph(), []
        if X is None:
            blocks = self._own_blocks(graph)
        elif is_lazy(X):
            sources = [X]
            blocks = self._lazy_blocks(graph, X)
        else:
            blocks = self._given_blocks(graph, X)
        boxes = self.boxes and graph.hold("boxes", self.boxes)
        asked = graph.hold("request", request)
        answers = []
        for partition, (block, start, _) in enumerate(blocks):
            found = self._search_block(graph, boxes, block, k, n_jobs, start if X is None else None)
            answers.append(graph.add("answer", Request.answer, asked, found, start, partition))
        lengths = tuple(length for _, _, length in blocks)
        results = _arrays(graph, answers, lengths, request.empty, sources)
        if X is None or is_lazy(X):
            return results
        with warnings.catch_warnings():
            # Queries travel in the graph because scattered data is lost with its worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            return list(self.client.compute(results, sync=True))

    def _search_block(self, graph: _Graph, boxes: Any, block: Any, *asked: Any) -> Any:
        """Add the tasks for one block. ``asked`` follows it among the arguments of a search."""
        if boxes is None:
            searches = [graph.add("search", Shard.search, s, block, *asked) for s in self.shards]
            return graph.merged(searches)

        def search_round(*limits: Any) -> list[Any]:
            return [
                graph.add("search", Boxes.search, boxes, i, shard, block, *asked, *limits)
                for i, shard in enumerate(self.shards)
            ]

        nearest = graph.add("route", Boxes.nearest, boxes, block)
        first = graph.merged(search_round(nearest))
        return graph.merged([first, *search_round(nearest, graph.add("reach", reach, first))])

    def _own_blocks(self, graph: _Graph) -> list[tuple[Any, Any, Any]]:
        blocks, start = [], 0
        for shard, length in zip(self.shards, self.lengths, strict=True):
            for first in range(0, length, _MOST_QUERIES):
                last = min(first + _MOST_QUERIES, length)
                block = graph.add("queries", Shard.own_rows, shard, first, last)
                blocks.append((block, start + first, last - first))
            start += length
        return blocks

    def _lazy_blocks(self, graph: _Graph, rows: Any) -> list[tuple[Any, Any, Any]]:
        keys = [TaskRef(key) for (key,) in rows.__dask_keys__()]
        return [
            (graph.add("queries", _checked, key, start, i, self.allow_nan), start, length)
            for i, (key, start, length) in enumerate(
                zip(keys, starts(rows), rows.chunks[0], strict=True)
            )
        ]

    def _given_blocks(self, graph: _Graph, rows: Any) -> list[tuple[Any, Any, Any]]:
        """Split the queries so that every thread of the cluster has a task."""
        rows = _checked(rows, 0, 0, self.allow_nan)
        n_blocks = math.ceil(sum(self.client.nthreads().values()) / len(self.shards)) or 1
        step = min(max(math.ceil(rows.shape[0] / n_blocks), _FEWEST_QUERIES), _MOST_QUERIES)
        pieces = {first: rows[first : first + step] for first in range(0, rows.shape[0] or 1, step)}
        return [(graph.hold("queries", p), first, p.shape[0]) for first, p in pieces.items()]


def _checked(block: Any, start: int | None, partition: int, allow_nan: bool) -> Any:
    with rows_from(start, partition):
        if is_sparse(block):
            return block.tocsr()
        return as_rows(block, "X", allow_nan=allow_nan, kept=STORED_TYPES)


def _arrays(
    graph: _Graph,
    answers: list[Any],
    lengths: tuple[Any, ...],
    empty: Sequence[Array],
    sources: list[Any],
) -> list[Any]:
    """Return a Dask array for each of the results that the blocks' answers hold."""
    arrays = []
    for place, meta in enumerate(empty):
        name = f"nearkin-result-{place}-{graph.token}"
        tasks = dict(graph.tasks)
        for partition, answer in enumerate(answers):
            key = (name, partition, *[0] * (meta.ndim - 1))
            tasks[key] = Task(key, getitem, answer, place)
        layers = HighLevelGraph.from_collections(name, tasks, dependencies=sources)
        chunks = (lengths, *((width,) for width in meta.shape[1:]))
        arrays.append(da.Array(layers, name, chunks, meta=meta))
    return arrays
