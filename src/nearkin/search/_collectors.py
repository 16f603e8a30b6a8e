"""The kinds of answer that the core's collectors make, and how answers in pieces are joined."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearkin.search._ids import NO_ID
from nearkin.search._input import Ids
from nearkin.search._machine import SMALL_BYTES, free_bytes

# A collector's arrays. If there are several, the second names rows.
Answer: TypeAlias = tuple[Any, ...]


class Room(NamedTuple):
    """The bytes that each neighbour in a list takes by the end of a call, and how to need fewer."""

    each: int = 32
    remedy: str = "Use a smaller radius, or fewer queries at a time."

    def require(self, n_neighbours: Any) -> None:
        if (n_bytes := self.each * int(n_neighbours)) > SMALL_BYTES and n_bytes > free_bytes():
            raise self.lacking()

    def lacking(self) -> MemoryError:
        problem = "The neighbours within this radius don't fit in the memory that is free."
        return MemoryError(f"{problem} {self.remedy}")


class Collector(NamedTuple):
    """Both functions take the answers, the number of queries and k."""

    stack: Callable[[Iterable[Answer], int, int], Answer]  # for successive blocks of queries
    merge: Callable[[list[Answer], int, int], Answer]  # for successive segments of rows


def _stack_nearest(answers: Iterable[Answer], n_queries: int, k: int) -> Answer:
    distances, ids, end = np.empty((n_queries, k)), np.empty((n_queries, k), np.int64), 0
    for answer in answers:
        begin, end = end, end + len(answer[0])
        distances[begin:end], ids[begin:end] = answer
    return distances, ids


def _merge_nearest(answers: list[Answer], n_queries: int, k: int) -> Answer:
    distances, ids = map(np.hstack, zip(*answers, strict=True))
    lines, order = np.arange(n_queries)[:, None], distances.argsort(axis=1, kind="stable")
    ranked = distances[lines, order[:, : k + 1]]
    if len(tied := (ranked[:, 1:] == ranked[:, :-1]).any(axis=1).nonzero()[0]):
        order[tied] = np.lexsort((ids[tied], ids[tied] == NO_ID, distances[tied]))
    return np.ascontiguousarray(ranked[:, :k]), ids[lines, order[:, :k]]


def padded(found: Answer, k: int) -> Answer:
    """Return the nearest in k columns, filling those that are missing. Other answers have no k."""
    if not k or found[1].shape[1] == k:
        return found
    n_queries, width = found[1].shape
    distances, ids = np.full((n_queries, k), np.inf), np.full((n_queries, k), NO_ID)
    distances[:, :width], ids[:, :width] = found
    return distances, ids


def _stack_within(answers: Iterable[Answer], *_: int) -> Answer:
    pieces = [(np.empty(0), np.empty(0, np.int64), np.zeros(1, np.int64))]
    for distances, ids, offsets in answers:
        pieces.append((distances, ids, offsets[1:] + pieces[-1][2][-1]))
        Room(16).require(pieces[-1][2][-1])
    return tuple(map(np.concatenate, zip(*pieces, strict=True)))


def _within(by_rank: bool) -> Collector:
    def merge(answers: list[Answer], n_queries: int, k: int) -> Answer:
        *lists, offsets = zip(*answers, strict=True)
        Room(48).require(sum(map(len, lists[0])))
        distances, ids = map(np.concatenate, lists)
        queries = np.concatenate([np.arange(n_queries).repeat(np.diff(one)) for one in offsets])
        order = np.lexsort((ids, distances, queries) if by_rank else (ids, queries))
        return distances[order], ids[order], np.sum(offsets, axis=0)

    return Collector(_stack_within, merge)


def _stack_per_query(answers: Iterable[Answer], *_: int) -> Answer:
    return tuple(map(np.concatenate, zip(*answers, strict=True)))


def _add_up(answers: Iterable[Answer], *_: int) -> Answer:
    return (sum(totals for (totals,) in answers),)


COLLECTORS = {
    "nearest": Collector(_stack_nearest, _merge_nearest),  # distances, ids
    "within": _within(by_rank=True),  # distances, ids, offsets
    "within_by_row": _within(by_rank=False),
    "pair_counts": Collector(_add_up, _add_up),  # one per bin
    **dict.fromkeys(  # a total, or a line of sums, per query
        ("count", "histogram", "gaussian", "exponential", "epanechnikov", "linear", "cosine"),
        Collector(_stack_per_query, _add_up),
    ),
}

# The size of these answers is unknown beforehand. The last two are asked only of a whole index,
# and so are never in pieces: "members" gives offsets and ids, and "pairs" a line for each pair.
RAGGED = frozenset(("within", "within_by_row", "members", "pairs"))


def reordered(answer: Answer, queries: Ids) -> Answer:
    """Return an answer about all the queries, which came in this order, in their own."""
    places = np.empty_like(queries)
    places[queries] = np.arange(len(queries))
    if len(answer) < 3:
        return tuple(lines.take(places, axis=0) for lines in answer)
    distances, ids, offsets = answer
    Room().require(len(ids))
    sizes = np.diff(offsets)[places]
    moved = np.append(0, sizes.cumsum())
    entries = np.arange(len(ids)) + (offsets[places] - moved[:-1]).repeat(sizes)
    return distances[entries], ids[entries], moved


def with_own_first(answer: Answer, own: Ids) -> Answer:
    """Make each query's own row its first neighbour. Only the nearest may hold it already."""
    if len(answer) == 1:
        return (answer[0] + 1,)
    if len(answer) == 3:
        distances, ids, offsets = answer
        distances, ids = np.insert(distances, offsets[:-1], 0), np.insert(ids, offsets[:-1], own)
        return distances, ids, offsets + np.arange(len(offsets))
    late = np.flatnonzero(answer[1][:, 0] != own)
    passed = np.logical_or.accumulate(answer[1][late, :-1] == own[late, None], axis=1)
    for lines, first in zip(answer, (0, own), strict=True):
        lines[late, 1:] = np.where(passed, lines[late, 1:], lines[late, :-1])
        lines[:, 0] = first
    return answer


def split_ragged(values: NDArray[Any], offsets: Ids) -> NDArray[np.object_]:
    """Return an array of arrays: the stretches of ``values`` between offsets that span it."""
    if len(offsets) == 2:
        whole = np.empty(1, object)
        whole[0] = values
        return whole
    pieces = (values[begin:end] for begin, end in itertools.pairwise(offsets.tolist()))
    return np.fromiter(pieces, object, len(offsets) - 1)
