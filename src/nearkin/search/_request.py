"""What a call asks. The same request goes from `Index`, through a searcher, to the core."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from nearkin.search._collectors import COLLECTORS, RAGGED, SMALLER_RADIUS, Answer
from nearkin.search._input import Doubles, Ids, Mask, Matrix
from nearkin.search._machine import SMALL_BYTES, free_bytes, thread_count

# A block of rows or queries makes temporary arrays of about this many values.
BLOCK_VALUES = 1 << 21

NO_LIMIT = 2**62

# What follows a request's first five fields in the core, for one thread and no limits.
ALONE = (1, NO_LIMIT, None)


class Parameters(NamedTuple):
    """What some collectors are told besides their name. core/search/totals.cpp says which."""

    values: Doubles
    per_query: Doubles | None = None
    weights: Doubles | None = None  # one per row


class Request(NamedTuple):
    """All of it has been checked. The first five fields are the core's."""

    collector: str
    k: int = 0
    radii: Doubles | None = None  # one per query; with a k, lines that they cut short are padded
    mask: Mask = None  # one entry per row; it allows at least k
    excluded: Ids | None = None  # for each query, a row that its radius leaves out, or -1
    n_jobs: int | None = None
    parameters: Parameters | None = None

    def run(self, search: Callable[..., Any], *arguments: Any, pairs: int, cost: float) -> Answer:
        """Call one of the core's searches, of so many pairs and about ``cost`` nanoseconds."""
        name, k, radii, mask, excluded, n_jobs, parameters = self
        collector = name if parameters is None else (name, *parameters)
        may_fill = 16 * pairs > SMALL_BYTES and name in RAGGED
        most_bytes = int(0.9 * free_bytes()) if may_fill else NO_LIMIT
        threads = thread_count(n_jobs, cost) if cost else 1
        asked = collector, k, radii, mask, excluded, threads, most_bytes, None
        try:
            answer: Answer = search(asked, *arguments)[0]
        except MemoryError:
            if not may_fill:
                raise
            problem = "The neighbours within this radius don't fit in the memory that is free."
            raise MemoryError(f"{problem} {SMALLER_RADIUS}") from None
        return answer

    def of(self, queries: slice | Ids) -> "Request":
        """Return the request for some of its queries."""
        radii = None if self.radii is None else self.radii[queries]
        excluded = None if self.excluded is None else self.excluded[queries]
        parameters = self.parameters
        if parameters is not None and parameters.per_query is not None:
            parameters = parameters._replace(per_query=parameters.per_query[queries])
        return self._replace(radii=radii, excluded=excluded, parameters=parameters)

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


def converting(searcher: Searcher, convert: Callable[[Any], Matrix]) -> Searcher:
    """Return a searcher that hands another the queries in its own form, a block at a time."""
    return lambda queries, request: request.in_blocks(
        even_blocks(queries.shape[0], queries.shape[1] + request.k),
        lambda block, part: searcher(convert(queries[block]), part),
    )
