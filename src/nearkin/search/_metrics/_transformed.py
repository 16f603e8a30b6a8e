"""Exact search through transformed rows, whose Euclidean distances follow the metric's closely.

The planner's engines search the transformed rows, and what they find gets the canonical distance.
Each comes with an error, such that for every row and query

    |distance between them, transformed - chord(canonical distance)| <= the sum of their two errors

where the chord never falls as the distance grows. So a row that is transformed to lie beyond the
chord of a distance, and the errors, is farther than that distance.
"""

import functools
from abc import abstractmethod
from typing import Any

import numpy as np

import nearkin._core as core
from nearkin.search._collectors import RAGGED, Answer
from nearkin.search._input import Doubles, Ids, Matrix
from nearkin.search._machine import thread_count
from nearkin.search._metrics._metric import Metric
from nearkin.search._planner import Formula, Planner, Settings
from nearkin.search._request import (
    BLOCK_VALUES,
    Request,
    Searcher,
    blocks_between,
    even_blocks,
    search_gathered,
)

ULPS = 2.0**-50  # eight roundings

_EUCLIDEAN = Formula("minkowski")


class Transformed(Metric):
    formula: Formula  # the canonical distance
    cost: float  # of that formula, in nanoseconds

    @abstractmethod
    def transform(self, rows: Matrix, origin: Doubles) -> tuple[Doubles, Doubles]:
        """Return finite points and their errors. The origin lies among the rows searched."""

    def chord(self, distances: Doubles) -> Doubles:
        return distances

    def searcher(self, rows: Matrix, ids: Ids | int, settings: Settings) -> Searcher:
        return _Search(self, rows, settings).search


class _Search:
    def __init__(self, metric: Transformed, rows: Matrix, settings: Settings) -> None:
        self._metric, self._rows, self._settings = metric, rows, settings
        sample = np.sort(rows[:: 1 + len(rows) // 63], axis=0)
        self._origin = sample[len(sample) // 2].astype(np.float64)
        self._points, errors = metric.transform(rows, self._origin)
        self._error = errors.max()
        self._search_points = Planner(self._points, _EUCLIDEAN, settings).search

    def search(self, queries: Matrix, request: Request) -> Answer:
        def answer(block: slice, part: Request) -> Answer:
            points, errors = self._metric.transform(queries[block], self._origin)
            search = self._nearest if request.k else self._within
            return search(queries[block], points, errors + self._error, part)

        blocks = even_blocks(len(queries), queries.shape[1] + request.k)
        return request._replace(recall=None).in_blocks(blocks, answer)

    def _nearest(
        self, queries: Matrix, points: Doubles, slack: Doubles, request: Request
    ) -> Answer:
        """Take a spare neighbour or so, which nearly always proves the rest too far."""
        k, mask = request.k, request.mask
        allowed = len(self._rows) if mask is None else int(np.count_nonzero(mask))
        width = min(k + 1 + k // 16, allowed)
        radii = request.radii
        bounds = None if radii is None else self._metric.chord(radii) + slack
        apart, listed = self._search_points(points, request._replace(k=width, radii=bounds))
        if not (request.may_pad() and (listed[:, -1] < 0).any()):
            lists = listed.ravel(), np.arange(0, listed.size + 1, width)
        else:
            lists = listed[listed >= 0], np.append(0, (listed >= 0).sum(axis=1).cumsum())
        distances, ids = self._rank(queries, *lists, request)
        last = distances[:, -1] if radii is None else np.minimum(distances[:, -1], radii)
        reach = self._metric.chord(last) + slack
        unproven = np.flatnonzero((apart[:, -1] <= reach) & (listed[:, -1] >= 0))
        if width < allowed and len(unproven) and request.is_selective():
            # No copy can be dropped, since any may be the one that a query is allowed.
            near, last, most = points[unproven], apart[unproven, -1], reach[unproven]
            if self._has_many_ties(near, most, request.of(unproven)):
                is_kth_or_later = (ids[unproven, :-1] != listed[unproven, -1:]).all(axis=1)
                proven = is_kth_or_later & self._are_copies(near, last, most, request.n_jobs)
                unproven = unproven[~proven]
        if width < allowed and len(unproven):
            distances[unproven], ids[unproven] = self._settle(
                queries[unproven], points[unproven], reach[unproven], request.of(unproven)
            )
        return distances, ids

    def _are_copies(
        self, points: Doubles, last: Doubles, reach: Doubles, n_jobs: int | None
    ) -> Any:
        """Say whether all rows from the last one listed to the reach are copies of that one.

        Those that weren't listed then have higher ids, and so rank after it.
        """
        within, nearer = (
            self._search_distinct(points, Request("count", 0, radii, n_jobs=n_jobs))[0]
            for radii in (reach, np.nextafter(last, 0))
        )
        return within - nearer * (last > 0) == 1

    @functools.cached_property
    def _search_distinct(self) -> Searcher:
        copies = _late_copies(np.hstack([self._rows, self._points]), 1)
        return Planner(np.delete(self._points, copies, 0), _EUCLIDEAN, self._settings).search

    def _settle(self, queries: Matrix, points: Doubles, reach: Doubles, request: Request) -> Answer:
        """Find the nearest among near ties, first dropping needless copies if that may pay."""
        if not request.is_selective() and self._has_many_ties(points, reach, request):
            mask = request.mask
            allowed = np.arange(len(self._rows)) if mask is None else np.flatnonzero(mask)
            kept = np.delete(allowed, _late_copies(self._rows[allowed], request.k + 1))
            if len(kept) < len(allowed):
                fewer = _Search(self._metric, self._rows[kept], self._settings)
                return search_gathered(fewer.search, kept, queries, request)
        return self._rank_all(queries, points, reach, request)

    def _has_many_ties(self, points: Doubles, reach: Doubles, request: Request) -> bool:
        few = np.arange(0, len(points), 1 + len(points) // 32)
        counts = self._count(points[few], reach[few], request.of(few))
        return bool((counts.mean() - 4 * request.k) * len(points) > 4 * len(self._rows))

    def _within(self, queries: Matrix, points: Doubles, slack: Doubles, request: Request) -> Answer:
        assert request.radii is not None
        chords = self._metric.chord(request.radii)
        if request.collector != "count":
            return self._rank_all(queries, points, chords + slack, request)
        # Where no point lies within the slack of the rim, the count needs no distances.
        counts = self._count(points, chords + slack, request)
        inner = np.subtract(chords, slack, out=np.zeros(len(slack)), where=chords > slack)
        unsure = np.flatnonzero(counts != self._count(points, inner, request) * (inner > 0))
        (counts[unsure],) = self._rank_all(
            queries[unsure], points[unsure], (chords + slack)[unsure], request.of(unsure)
        )
        return (counts,)

    def _count(self, points: Doubles, reach: Doubles, request: Request) -> Any:
        return self._search_points(points, request._replace(collector="count", k=0, radii=reach))[0]

    def _rank_all(
        self, queries: Matrix, points: Doubles, reach: Doubles, request: Request
    ) -> Answer:
        """Answer from all the rows whose points are within reach, a bounded number at a time."""

        def answer(block: slice, part: Request) -> Answer:
            wide = part._replace(collector="within_by_row", k=0, radii=reach[block])
            _, listed, offsets = self._search_points(points[block], wide)
            return self._rank(queries[block], listed, offsets, part)

        ends = np.cumsum(self._count(points, reach, request))
        if request.collector in RAGGED and len(ends):
            request.room.require(ends[-1])
        cuts = np.flatnonzero(np.diff(ends // BLOCK_VALUES)) + 1
        return request.in_blocks(blocks_between([0, *cuts.tolist(), len(queries)]), answer)

    def _rank(self, queries: Matrix, listed: Ids, offsets: Ids, request: Request) -> Answer:
        """Answer from the canonical distances of each query's listed rows."""
        metric, pairs = self._metric, len(listed)
        threads = thread_count(request.n_jobs, pairs * metric.cost)
        distances = core.measure_lists(
            metric.formula, self._rows, queries, listed, offsets, threads
        )
        lists = distances, listed, offsets, len(self._rows)
        return request.run(core.rank_lists, *lists, pairs=pairs, cost=15 * pairs)


def _late_copies(rows: Matrix, k: int) -> Ids:
    """Return the rows that k equal rows come before."""
    keys = rows.view(f"V{rows[0].nbytes}").ravel()
    order = np.argsort(keys, kind="stable")
    late: Ids = order[k:][keys[order[k:]] == keys[order[:-k]]]
    return late
