"""Cutting a filtered search into parts, each of some queries and the rows that they may have.

Every engine applies a filter exactly, but still screens the rows that it refuses. Under ``same``
and ``before`` those can be nearly all. So a large group is copied and searched alone. Small groups
are copied side by side, where the core gives each query only those around its own. Queries are
taken in bands of time, each with the rows before its end. None of this can change an answer.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from nearkin.search._collectors import COLLECTORS, Answer, padded, reordered
from nearkin.search._filter import Sides
from nearkin.search._input import MOST_GATHERED, Ids, Mask, Matrix, take_rows
from nearkin.search._request import BLOCK_VALUES, Request, Searcher, search_gathered

# Copying a row and building on it costs about as much as screening it for this many queries, and a
# part of its own as much as screening this many rows.
_QUERIES_PER_COPY, _ROWS_PER_PART = 250, 100_000

# A group is small if its pairs, times 20 more than the columns, are below this. Small groups are
# copied about so many rows at a time.
_SMALL_GROUP, _SIDE_BY_SIDE = 1 << 21, 1 << 14

# A band of time has at most this share of the rows of the next.
_BAND_SHARE = 0.8

_SAMPLE_ROWS = 1024


class _Part(NamedTuple):
    queries: Ids
    rows: Ids  # those of each group ascend, so that ties still go by id
    is_mixed: bool = False  # whether it has several groups, in the order of their labels


def search_in_parts(
    whole: Searcher,
    gather: Callable[[Ids, bool], Searcher],
    rows: Matrix,
    queries: Matrix,
    request: Request,
) -> Answer:
    """Answer as ``whole`` does. ``gather`` makes a searcher of some rows, or of small groups."""
    (n_rows, _), count, conditions = rows.shape, queries.shape[0], request.filter
    if not (conditions and (conditions.same or conditions.before) and count):
        return whole(queries, request)
    if count < _QUERIES_PER_COPY:  # A sample may show that no pass over the rows is needed.
        fewest = conditions.allow(_sampled(range(n_rows))).mean(axis=1).min() * n_rows
        if not _pays(count, fewest, n_rows):
            return whole(queries, request)

    width, collector = 1 + rows.size // n_rows, COLLECTORS[request.collector]
    if conditions.same:
        parts = list(_by_label(conditions.same, request.mask, width))
    else:
        parts = [_Part(np.arange(count), _positions(request.mask, n_rows))]
    order = []

    def answer(part: _Part) -> Answer:
        order.append(part.queries)
        asked, n_asked, size = request.of(part.queries), len(part.queries), len(part.rows)
        if not size:
            return asked.without_rows(n_asked)
        if not part.is_mixed:
            if not _pays(n_asked, size, n_rows) or size * width > MOST_GATHERED:
                return whole(take_rows(queries, part.queries), asked)
            left = asked.filter and asked.filter._replace(same=None)
            asked = asked._replace(filter=left if any(c is not None for c in left or ()) else None)
        asked = asked._replace(k=min(request.k, size))
        searcher = gather(part.rows, part.is_mixed)
        found = search_gathered(searcher, part.rows, take_rows(queries, part.queries), asked)
        return padded(found, request.k)

    bands = (band for part in parts for band in _by_time(part, conditions.before))
    return reordered(collector.stack(map(answer, bands), count, request.k), np.concatenate(order))


def _pays(n_queries: Any, size: Any, n_rows: int) -> Any:
    """Say whether queries are better answered from a copy of so many of the rows."""
    return n_queries * (n_rows - size) > _QUERIES_PER_COPY * size + _ROWS_PER_PART


def _sampled(rows: range | Ids) -> Ids:
    return np.asarray(rows[:: 1 + len(rows) // _SAMPLE_ROWS], np.int64)


def _positions(mask: Mask, n_rows: int) -> Ids:
    return np.arange(n_rows) if mask is None else np.flatnonzero(mask)


def _in_order(labels: Ids) -> Ids:
    """Return a stable argsort. Sorting each label and its place as one number is much quicker."""
    bits = len(labels).bit_length()
    if max(int(labels.max(initial=0)), -int(labels.min(initial=0))) >> (62 - bits):
        return np.argsort(labels, kind="stable")
    return np.sort(labels << bits | np.arange(len(labels))) & ((1 << bits) - 1)


def _by_label(same: Sides, mask: Mask, width: int) -> Iterator[_Part]:
    """Yield each large group, and each run of small ones."""
    labels, queries = same[0], _in_order(same[1])
    wanted = same[1][queries]
    edges = np.flatnonzero(np.r_[True, wanted[1:] != wanted[:-1], True])
    wanted = wanted[edges[:-1]]
    if 16 * len(queries) < len(labels):  # Rows that no query wants needn't be sorted.
        mask = np.isin(labels, wanted) & (True if mask is None else mask)
    rows = _positions(mask, len(labels))
    rows = rows[_in_order(labels[rows])]
    held = labels[rows]
    starts, ends = held.searchsorted(wanted), held.searchsorted(wanted, "right")
    large = np.diff(edges) * (20.0 + width) * (ends - starts) > _SMALL_GROUP
    blocks = starts // min(_SIDE_BY_SIDE, 1 + BLOCK_VALUES // width)
    cuts = np.flatnonzero(np.r_[True, large[1:] | large[:-1] | (blocks[1:] != blocks[:-1]), True])
    for first, end in itertools.pairwise(cuts):
        asking = queries[edges[first] : edges[end]]
        yield _Part(asking, rows[starts[first] : ends[end - 1]], bool(end - first > 1))


def _by_time(part: _Part, before: Sides | None) -> Iterator[_Part]:
    """Yield bands of a group's queries, the latest first."""
    queries, rows, _ = part
    if before and not part.is_mixed:
        times, limits = before[0], np.fmax(before[1][queries], -np.inf)
        queries, limits = queries[np.argsort(limits)], np.sort(limits)
        while len(rows):
            sample = np.sort(times[_sampled(rows)])
            sizes = sample.searchsorted(limits[: len(queries)]) * (len(rows) / len(sample))
            cheaper = _pays(np.arange(1, len(queries) + 1), sizes, len(rows))
            if not len(cuts := np.flatnonzero(cheaper & (sizes <= _BAND_SHARE * len(rows)))):
                break
            queries, later = np.split(queries, [cuts[-1] + 1])
            if len(later):
                yield _Part(later, rows)
            rows = rows[times[rows] < limits[cuts[-1]]]
    yield _Part(queries, rows, part.is_mixed)
