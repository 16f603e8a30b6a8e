"""What a call asks. The same request goes from `Index`, through a searcher, to the core."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

import nearkin._core as core
from nearkin.search._collectors import COLLECTORS, RAGGED, Answer, Room
from nearkin.search._filter import Conditions
from nearkin.search._input import Doubles, Ids, Mask, Matrix
from nearkin.search._machine import SMALL_BYTES, free_bytes, thread_count

# A block of rows or queries makes temporary arrays of about this many values.
BLOCK_VALUES = 1 << 21

NO_LIMIT = 2**62

# The limits of a search on one thread, with no bound on its memory or its work.
ALONE = (1, NO_LIMIT, None)

# With fewer queries or pairs, lists are just made, and the core stops if they fill the memory.
_FEWEST_SAMPLED, FEW_PAIRS = 256, SMALL_BYTES // 16


class Parameters(NamedTuple):
    """What some collectors are told besides their name. core/search/totals.cpp says which."""

    values: Doubles
    per_query: Doubles | None = None
    weights: Doubles | None = None  # one per row


class Recall:
    """The mean recall that a call asks for, and the least that its searchers have measured."""

    __slots__ = ("asked", "measured")

    def __init__(self, asked: float) -> None:
        self.asked, self.measured = asked, 1.0


class Request(NamedTuple):
    """All of it has been checked. The core reads these fields by their places."""

    collector: str
    k: int = 0
    radii: Doubles | None = None  # one per query
    mask: Mask = None  # one entry per row; it allows at least k
    filter: Conditions | None = None  # lines that it or the radii cut short are padded
    n_jobs: int | None = None
    parameters: Parameters | None = None
    room: Room = Room()
    recall: Recall | None = None  # None for the exact answer

    def run(self, search: Callable[..., Any], *arguments: Any, pairs: int, cost: float) -> Answer:
        """Call one of the core's searches, of so many pairs and about ``cost`` nanoseconds."""
        may_fill = pairs > FEW_PAIRS and self.collector in RAGGED
        most_bytes = int(0.9 * free_bytes()) if may_fill else NO_LIMIT
        threads = thread_count(self.n_jobs, cost) if cost else 1
        try:
            answer: Answer = search(self, (threads, most_bytes, None), *arguments)[0]
        except MemoryError:
            if not may_fill:
                raise
            raise self.room.lacking() from None
        return answer

    def search(self, search: Callable[..., Any], queries: Any, n_rows: int, cost: float) -> Answer:
        """Do as `run`, but refuse lists that can't fit before they are made.

        Samples of the queries are counted until that is proven, or the total looks far from it.
        """
        count = queries.shape[0]
        if count >= _FEWEST_SAMPLED and self.collector in RAGGED and count * n_rows > FEW_PAIRS:
            counting, step = self._replace(collector="count"), max(64, count // 256)
            found, most = 0, free_bytes() // self.room.each
            for first in range(step if count * n_rows > most else 0):
                few = np.arange(first, count, step)
                (counts,) = counting.of(few).run(search, queries[few], pairs=0, cost=cost / step)
                if (found := found + int(counts.sum())) > most:
                    raise self.room.lacking()
                if 2 * found * step < most * (first + 1):
                    break
        return self.run(search, queries, pairs=count * n_rows, cost=cost)

    def without_rows(self, n_queries: int) -> Answer:
        """Return the answer for queries that have no row to find."""
        lists = np.empty(0), np.empty(0, np.int64), np.zeros(n_queries + 1, np.int64), 0
        request = self._replace(mask=None, filter=self.filter and Conditions(own=self.filter.own))
        return request.run(core.rank_lists, *lists, pairs=0, cost=0)

    def is_selective(self) -> bool:
        """Say whether the filter may refuse a query more rows than its own."""
        return self.filter is not None and any(self.filter[:3])

    def may_pad(self) -> bool:
        """Say whether a line of the nearest may end in -1."""
        return bool(self.k) and (self.radii is not None or self.filter is not None)

    def of(self, queries: slice | Ids) -> "Request":
        """Return the request for some of its queries."""
        radii = None if self.radii is None else self.radii[queries]
        parameters = self.parameters
        if parameters is not None and parameters.per_query is not None:
            parameters = parameters._replace(per_query=parameters.per_query[queries])
        conditions = self.filter and self.filter.of(queries)
        return self._replace(radii=radii, filter=conditions, parameters=parameters)

    def in_blocks(
        self, blocks: list[slice], answer: Callable[[slice, "Request"], Answer]
    ) -> Answer:
        """Join the answers for blocks that cover the queries, in order."""
        answers = (answer(block, self.of(block)) for block in blocks)
        if len(blocks) == 1:
            return next(answers)
        return COLLECTORS[self.collector].stack(answers, blocks[-1].stop, self.k)


@functools.lru_cache
def nearest(k: int, n_jobs: int | None) -> Request:
    """Return the plain request, which takes longer to make than to look up."""
    return Request("nearest", k, n_jobs=n_jobs)


# Answers a request about some queries from fixed rows, which it names by position.
Searcher: TypeAlias = Callable[[Any, Request], Answer]


def blocks_between(edges: list[int]) -> list[slice]:
    return list(itertools.starmap(slice, itertools.pairwise(edges)))


def even_blocks(n_rows: int, values_each: int) -> list[slice]:
    """Return at least one block, each of about `BLOCK_VALUES` values."""
    return blocks_between([*range(0, max(n_rows, 1), 1 + BLOCK_VALUES // values_each), n_rows])


def search_gathered(
    searcher: Searcher, positions: Ids, queries: Matrix, request: Request
) -> Answer:
    """Answer for all the rows, from a searcher of those at these positions, in place of a mask."""

    def locate(rows: Ids) -> Ids:
        if (end := positions.max() + 1) < 16 * len(rows):  # A table is quicker, if it is short.
            places = np.full(end + 1, -1)
            places[positions] = np.arange(len(positions))
            return np.asarray(places[np.minimum(rows, end)])
        order = np.argsort(positions)
        near = order.take(positions[order].searchsorted(rows), mode="clip")
        return np.where(positions[near] == rows, near, -1)

    conditions = request.filter and request.filter.of_rows(lambda each: each[positions], locate)
    parameters = request.parameters
    if parameters is not None and parameters.weights is not None:
        parameters = parameters._replace(weights=parameters.weights[positions])
    found = searcher(queries, request._replace(mask=None, filter=conditions, parameters=parameters))
    if len(found) == 1:
        return found
    return found[0], np.append(positions, -1)[found[1]], *found[2:]  # Padding stays -1.


def converting(searcher: Searcher, convert: Callable[[Any], Matrix]) -> Searcher:
    """Return a searcher that hands another the queries in its own form, a block at a time."""
    return functools.partial(_search_converted, searcher, convert)


def unconverted(searcher: Searcher) -> Searcher:
    """Return the searcher that `converting` was given, or any other as it is."""
    if isinstance(searcher, functools.partial) and searcher.func is _search_converted:
        searcher = searcher.args[0]
    return searcher


def _search_converted(
    searcher: Searcher, convert: Callable[[Any], Matrix], queries: Any, request: Request
) -> Answer:
    blocks = even_blocks(queries.shape[0], queries.shape[1] + request.k)
    return request.in_blocks(blocks, lambda block, part: searcher(convert(queries[block]), part))
