"""A searcher's three calls as one question, which can be put to a block of queries at a time."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nearkin.search._machine import SMALL_BYTES, free_bytes, require_memory, thread_count
from nearkin.search._searcher import Doubles, Ids, Mask, Nearest, Ragged, Rows, Searcher

_REMEDY = "Use a smaller radius or fewer queries at a time; count_only=True gives their numbers."

# A block of queries makes temporary arrays of about this many values.
BLOCK_VALUES = 1 << 21


class Question(NamedTuple):
    """The nearest k; or, with radii, the rows within them or their count."""

    k: int
    radii: Doubles | None
    counting: bool
    by_rank: bool
    mask: Mask
    n_jobs: int | None

    def ask(self, searcher: Searcher, queries: Rows) -> Any:
        if self.radii is None:
            return searcher.nearest(queries, self.k, self.mask, self.n_jobs)
        if self.counting:
            return searcher.count(queries, self.radii, self.mask, self.n_jobs)
        return searcher.within(queries, self.radii, self.by_rank, self.mask, self.n_jobs)

    def run(self, search: Callable[..., Any], *arguments: Any, pairs: int, cost: float) -> Any:
        """Call one of the core's searches, on so many pairs at ``cost`` nanoseconds each."""
        small = self.radii is None or self.counting or 16 * pairs < SMALL_BYTES
        most_bytes = 2**62 if small else int(0.9 * free_bytes())
        try:
            return search(
                (*self[:5], thread_count(self.n_jobs, pairs * cost), most_bytes), *arguments
            )
        except MemoryError:
            if small:
                raise
            raise MemoryError(
                f"The neighbours within this radius don't fit in the memory that is free. {_REMEDY}"
            ) from None

    def of(self, queries: slice | Ids) -> "Question":
        """Return the question for some of its queries."""
        return self if self.radii is None else self._replace(radii=self.radii[queries])

    def in_blocks(self, edges: Sequence[int], answer: Callable[[slice, "Question"], Any]) -> Any:
        """Join the answers for the queries between each two edges. The first edge is 0."""
        blocks = list(itertools.starmap(slice, itertools.pairwise(edges)))
        answers = (answer(block, self.of(block)) for block in blocks)
        if len(blocks) == 1:
            return next(answers)
        if self.radii is not None:
            return np.concatenate(list(answers)) if self.counting else _joined(answers)
        distances, ids = np.empty((edges[-1], self.k)), np.empty((edges[-1], self.k), np.int64)
        for block, found in zip(blocks, answers, strict=True):
            distances[block], ids[block] = found
        return distances, ids


def even_edges(n_queries: int, values_each: int) -> list[int]:
    """Return the edges of blocks of about `BLOCK_VALUES` values. There is at least one block."""
    return [*range(0, max(n_queries, 1), 1 + BLOCK_VALUES // values_each), n_queries]


def _joined(answers: Iterable[Ragged]) -> Ragged:
    distances, ids, offsets = [], [], [np.zeros(1, np.int64)]
    for found in answers:
        distances.append(found[0])
        ids.append(found[1])
        offsets.append(found[2][1:] + offsets[-1][-1])
        require_memory(16 * int(offsets[-1][-1]), "The neighbours within this radius", _REMEDY)
    return np.concatenate(distances), np.concatenate(ids), np.concatenate(offsets)


class Answerer(ABC):
    """A searcher that takes its three calls as one."""

    @abstractmethod
    def answer(self, queries: Any, question: Question) -> Any:
        """Return what the `Searcher` method that was called returns."""

    def nearest(self, queries: Rows, k: int, mask: Mask, n_jobs: int | None) -> Nearest:
        found: Nearest = self.answer(queries, Question(k, None, False, True, mask, n_jobs))
        return found

    def within(
        self, queries: Rows, radii: Doubles, by_rank: bool, mask: Mask, n_jobs: int | None
    ) -> Ragged:
        found: Ragged = self.answer(queries, Question(0, radii, False, by_rank, mask, n_jobs))
        return found

    def count(self, queries: Rows, radii: Doubles, mask: Mask, n_jobs: int | None) -> Ids:
        counts: Ids = self.answer(queries, Question(0, radii, True, False, mask, n_jobs))
        return counts


class Converting(Answerer):
    """Hands another searcher the queries in its own form, a block at a time."""

    def __init__(self, searcher: Searcher, convert: Callable[[Any], Rows]) -> None:
        self._searcher = searcher
        self._convert = convert

    def answer(self, queries: Any, question: Question) -> Any:
        return question.in_blocks(
            even_edges(queries.shape[0], queries.shape[1] + question.k),
            lambda block, part: part.ask(self._searcher, self._convert(queries[block])),
        )
