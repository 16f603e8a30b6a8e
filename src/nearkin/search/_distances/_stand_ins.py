"""Exact search through stand-ins: points whose Euclidean distances follow the metric's closely.

The planner's engines search the stand-ins, and what they find gets the canonical distance. Each
stand-in comes with an error, such that for every row and query

    |distance between their stand-ins - chord(canonical distance)| <= the sum of their two errors

where the chord never falls as the distance grows. So a row whose stand-in lies beyond the chord of
a distance, and the errors, is farther than that distance.
"""

from abc import abstractmethod
from typing import Any

import numpy as np

from nearkin import _core
from nearkin.search._distances._question import BLOCK_VALUES, Answerer, Question, even_edges
from nearkin.search._engines import Formula
from nearkin.search._machine import thread_count
from nearkin.search._planner import Planner
from nearkin.search._searcher import Doubles, Ids, Metric, Nearest, Rows, Searcher, Settings


class StandInMetric(Metric):
    # The matrix of the Mahalanobis distance. Without one, the canonical distance is the haversine.
    whitener: Doubles | None = None

    @abstractmethod
    def stand_ins(self, rows: Rows, origin: Doubles) -> tuple[Doubles, Doubles]:
        """Return finite points and their errors. The origin lies among the rows searched."""

    def chord(self, distances: Doubles) -> Doubles:
        return distances

    def searcher(self, rows: Rows, ids: Ids | int, settings: Settings) -> Searcher:
        return _StandInSearch(self, rows, settings)


class _StandInSearch(Answerer):
    def __init__(self, metric: StandInMetric, rows: Rows, settings: Settings) -> None:
        self._metric = metric
        self._rows = rows
        self._settings = settings
        sample = np.sort(rows[:: 1 + len(rows) // 63], axis=0)
        self._origin = sample[len(sample) // 2].astype(np.float64)
        points, errors = metric.stand_ins(rows, self._origin)
        self._error = errors.max()
        self._planner = Planner(points, Formula("minkowski", 2.0), settings)

    def answer(self, queries: Rows, question: Question) -> Any:
        search = self._nearest if question.radii is None else self._within
        edges = even_edges(len(queries), queries.shape[1] + question.k)
        return question.in_blocks(edges, lambda block, part: search(queries[block], part))

    def _stand_ins(self, queries: Rows) -> tuple[Doubles, Doubles]:
        """Return the queries' stand-ins, and the slack that covers each and any row."""
        points, errors = self._metric.stand_ins(queries, self._origin)
        return points, errors + self._error

    def _nearest(self, queries: Rows, question: Question) -> Nearest:
        """Take a spare neighbour or so, whose stand-in nearly always proves the rest too far."""
        k, mask = question.k, question.mask
        allowed = len(self._rows) if mask is None else int(np.count_nonzero(mask))
        width = min(k + 1 + k // 16, allowed)
        points, slack = self._stand_ins(queries)
        apart, listed = self._planner.nearest(points, width, mask, question.n_jobs)
        offsets = np.arange(0, listed.size + 1, width)
        distances, ids = self._rank(queries, listed.ravel(), offsets, question)
        reach = self._metric.chord(distances[:, -1]) + slack
        unproven = np.flatnonzero(apart[:, -1] <= reach)
        if width < allowed and len(unproven):
            distances[unproven], ids[unproven] = self._settle(
                queries[unproven], points[unproven], reach[unproven], question
            )
        return distances, ids

    def _settle(self, queries: Rows, points: Doubles, reach: Doubles, question: Question) -> Any:
        """Find the nearest among near ties, first dropping needless copies if that may pay."""
        mask, few = question.mask, slice(None, None, 1 + len(queries) // 32)
        counts = self._planner.count(points[few].copy(), reach[few].copy(), mask, question.n_jobs)
        if (counts.mean() - 4 * question.k) * len(queries) > 4 * len(self._rows):
            allowed = np.arange(len(self._rows)) if mask is None else np.flatnonzero(mask)
            kept = np.delete(allowed, _late_copies(self._rows[allowed], question.k))
            if len(kept) < len(allowed):
                fewer = _StandInSearch(self._metric, self._rows[kept], self._settings)
                distances, ids = fewer.answer(queries, question._replace(mask=None))
                return distances, kept[ids]
        return self._rank_all(queries, points, reach, question)

    def _within(self, queries: Rows, question: Question) -> Any:
        assert question.radii is not None
        points, slack = self._stand_ins(queries)
        chords = self._metric.chord(question.radii)
        if not question.counting:
            return self._rank_all(queries, points, chords + slack, question)
        # Where no stand-in lies within the slack of the rim, the count needs no distances.
        counts = self._planner.count(points, chords + slack, question.mask, question.n_jobs)
        inner = np.subtract(chords, slack, out=np.zeros(len(slack)), where=chords > slack)
        surely = self._planner.count(points, inner, question.mask, question.n_jobs) * (inner > 0)
        unsure = np.flatnonzero(counts != surely)
        counts[unsure] = self._rank_all(
            queries[unsure], points[unsure], (chords + slack)[unsure], question.of(unsure)
        )
        return counts

    def _rank_all(self, queries: Rows, points: Doubles, reach: Doubles, question: Question) -> Any:
        """Answer from all the rows whose stand-ins are within reach, a bounded number at a time."""
        mask, n_jobs = question.mask, question.n_jobs
        ends = np.cumsum(self._planner.count(points, reach, mask, n_jobs))

        def answer(block: slice, part: Question) -> Any:
            _, listed, offsets = self._planner.within(
                points[block], reach[block], False, mask, n_jobs
            )
            return self._rank(queries[block], listed, offsets, part)

        cuts = np.flatnonzero(np.diff(ends // BLOCK_VALUES)) + 1
        return question.in_blocks([0, *cuts.tolist(), len(queries)], answer)

    def _rank(self, queries: Rows, listed: Ids, offsets: Ids, question: Question) -> Any:
        """Answer from the canonical distances of each query's listed rows."""
        whitener = self._metric.whitener
        distances = np.empty(len(listed))
        cost = 80 if whitener is None else 30 + whitener.size / 3
        threads = thread_count(question.n_jobs, len(listed) * cost)
        _core.measure_lists(self._rows, queries, listed, offsets, whitener, distances, threads)
        lists = distances, listed, offsets, len(self._rows)
        return question.run(_core.search_lists, *lists, pairs=len(listed), cost=15)


def _late_copies(rows: Rows, k: int) -> Ids:
    """Return the rows that k equal rows come before, which are among no query's nearest k."""
    keys = rows.view(f"V{rows[0].nbytes}").ravel()
    order = np.argsort(keys, kind="stable")
    late: Ids = order[k:][keys[order[k:]] == keys[order[:-k]]]
    return late
