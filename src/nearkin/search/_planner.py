"""The searcher for the core's metrics: it builds an engine once the queries repay it.

It starts by verifying every row. Whenever the queries seen have doubled, it weighs the engines that
it has not tried: if the best that one could do would have repaid its building by now, it is built
and tried on a few of the queries, and the better engine is kept. Work is counted, never timed, so
the same calls make the same choices. No choice can change an answer.
"""

import math
from typing import NamedTuple

import numpy as np

from nearkin import _core
from nearkin.search._costs import Costs, Work
from nearkin.search._engines import (
    TREES,
    Formula,
    build_engine,
    direct_engine,
    most_components,
    screens_for,
)
from nearkin.search._machine import SMALL_BYTES, free_bytes, thread_count
from nearkin.search._searcher import Doubles, Ids, Mask, Nearest, Ragged, Rows, Settings

_TRIAL_QUERIES = 12

# A projection that keeps less of the rows' energy than this rejects too few of them.
_LEAST_ENERGY = 0.7

# A batch that costs this many nanoseconds is worth planning for afresh, if its question is new.
_LARGE_BATCH = 5e6


class _Question(NamedTuple):
    """The nearest k, or with k = 0 all within the radii."""

    queries: Rows
    k: int
    radii: Doubles | None
    mask: Mask

    def sample(self) -> "_Question":
        step = max(1, len(self.queries) // _TRIAL_QUERIES)
        picked = slice(step // 2, step * _TRIAL_QUERIES, step)
        radii = None if self.radii is None else self.radii[picked].copy()
        return _Question(self.queries[picked].copy(), self.k, radii, self.mask)

    def trial(self, engine: _core.Engine, most_verified: float) -> Work:
        """Return the work for one query, or infinity if it verifies too many rows."""
        count = len(self.queries)
        most = int(most_verified * count)
        if self.radii is None:
            found = np.empty((count, self.k)), np.empty((count, self.k), np.int64)
            work = engine.nearest(self.queries, *found, self.mask, 1, most)
        else:
            counts = np.empty(count, np.int64)
            work = engine.count(self.queries, self.radii, counts, self.mask, 1, most)
        if work[-1] > most:
            return Work(verified=math.inf)
        return Work(*(part / count for part in work))


class _Plan(NamedTuple):
    kind: str
    engine: _core.Engine
    rate: float  # the cost of one query


class Planner:
    def __init__(self, rows: Rows, formula: Formula, settings: Settings) -> None:
        self._rows = rows
        self._formula = formula
        self._settings = settings
        self._costs = Costs(rows.shape[1], formula)
        self._seen = 0
        self._next_review: float = 0
        self._k = -1
        self._tried: set[str] = set()
        if settings.algorithm in TREES:
            engine = self._build(settings.algorithm, rows, settings.n_jobs)
            self._plan = _Plan(settings.algorithm, engine, 300.0 * rows.shape[1])
            self._next_review = math.inf
        else:
            self._plan = self._direct()

    def nearest(self, queries: Rows, k: int, mask: Mask, n_jobs: int | None) -> Nearest:
        engine, threads = self._choose(queries, k, None, mask, n_jobs)
        distances, ids = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)
        engine.nearest(queries, distances, ids, mask, threads, None)
        return distances, ids

    def within(
        self, queries: Rows, radii: Doubles, by_rank: bool, mask: Mask, n_jobs: int | None
    ) -> Ragged:
        engine, threads = self._choose(queries, 0, radii, mask, n_jobs)
        offsets = np.empty(len(queries) + 1, np.int64)
        small = 16 * len(queries) * len(self._rows) < SMALL_BYTES
        most = 2**62 if small else int(0.9 * free_bytes())
        try:
            distances, ids, _ = engine.within(queries, radii, offsets, by_rank, mask, threads, most)
        except MemoryError:
            raise MemoryError(
                "The neighbours within this radius don't fit in the memory that is free. Use a "
                "smaller radius or fewer queries at a time; count_only=True gives their numbers."
            ) from None
        return distances, ids, offsets

    def count(self, queries: Rows, radii: Doubles, mask: Mask, n_jobs: int | None) -> Ids:
        engine, threads = self._choose(queries, 0, radii, mask, n_jobs)
        counts = np.empty(len(queries), np.int64)
        engine.count(queries, radii, counts, mask, threads, None)
        return counts

    def _choose(
        self, queries: Rows, k: int, radii: Doubles | None, mask: Mask, n_jobs: int | None
    ) -> tuple[_core.Engine, int]:
        """Return the engine for this batch, and its threads."""
        count = len(queries)
        self._seen += count
        if count and self._settings.algorithm not in TREES:
            new = k != self._k and count * self._plan.rate > _LARGE_BATCH
            if new or self._seen >= self._next_review:
                self._review(_Question(queries, k, radii, mask), n_jobs)
        plan = self._plan
        return plan.engine, thread_count(n_jobs, count * (plan.rate + 30 * k))

    def _review(self, question: _Question, n_jobs: int | None) -> None:
        self._next_review = 2 * self._seen
        if self._seen * self._plan.rate < 100_000:
            return
        sample = question.sample()
        if not self._k / 4 <= question.k <= self._k * 4:
            self._tried = {self._plan.kind}
            self._k = question.k
        plan = self._plan if self._plan.kind == "direct" else self._measured(self._plan, sample)

        hopes = self._hopes(question.k)
        forecast = False
        while hopes:
            totals = {kind: self._total(kind, rate) for kind, rate in hopes.items()}
            kind = min(totals, key=totals.__getitem__)
            if totals[kind] > 0.85 * self._seen * plan.rate:
                break
            if kind == "kd_tree" and not forecast:
                hopes[kind], forecast = self._forecast_tree(sample, hopes[kind]), True
                continue
            del hopes[kind]
            self._tried.add(kind)
            engine = self._build(kind, self._rows, n_jobs)
            if kind == "projected" and not engine.components:
                kind = "bytes"
                hopes.pop(kind, None)
                self._tried.add(kind)
            rival = _Plan(kind, engine, plan.rate)
            plan = min(plan, self._measured(rival, sample), key=lambda one: one.rate)
            del engine, rival  # A loser's memory is free before the next is built.
        self._plan = plan if plan.rate <= self._costs.direct(len(self._rows)) else self._direct()

    def _hopes(self, k: int) -> dict[str, float]:
        """Return the least that a query could cost on each engine not yet tried."""
        n_rows, n_columns = self._rows.shape
        scan = Work(0, n_rows, k * (1 + math.log(n_rows / max(k, 1))), 0, k)
        hopes = {
            kind: self._costs.search(kind, scan, most_components(n_columns) * (kind == "projected"))
            for kind in screens_for(self._formula, n_columns)
        }
        if self._settings.algorithm == "auto":
            hopes["kd_tree"] = self._costs.search("kd_tree", Work(4, 64 + 2 * k, 2 * k, 0, k))
        return {kind: rate for kind, rate in hopes.items() if kind not in self._tried}

    def _total(self, kind: str, rate: float) -> float:
        return self._costs.build(kind, len(self._rows)) + self._seen * rate

    def _forecast_tree(self, sample: _Question, least: float) -> float:
        """Estimate a query's cost on a tree of all the rows from a tree of a few."""
        n_rows, n_columns = self._rows.shape
        step = max(16, n_rows // 16384) | 1
        if n_columns <= 4 or n_rows < 512 * step:
            return least
        few = self._rows[::step].copy()
        k = min(max(sample.k, 0), len(few))
        work = sample._replace(k=k, mask=None).trial(self._build("kd_tree", few, 1), len(few) * 2)
        # The share of rows that a tree visits falls with their number, and the faster the smaller
        # it already is.
        growth = step ** min(1.0, work.screened / len(few)) ** 0.5
        grown = work._replace(nodes=work.nodes * growth, screened=work.screened * growth)
        return self._costs.search("kd_tree", grown)

    def _measured(self, plan: _Plan, sample: _Question) -> _Plan:
        """Try the engine, giving up once verifying alone costs twice the rate to beat."""
        limit = max(plan.rate, self._plan.rate) * 2
        most_verified = limit / self._costs.search(plan.kind, Work(verified=1)) + 4 * sample.k + 64
        work = sample.trial(plan.engine, most_verified)
        return plan._replace(rate=self._costs.search(plan.kind, work, plan.engine.components))

    def _direct(self) -> _Plan:
        engine = direct_engine(self._rows, self._formula)
        return _Plan("direct", engine, self._costs.direct(len(self._rows)))

    def _build(self, kind: str, rows: Rows, n_jobs: int | None) -> _core.Engine:
        threads = thread_count(n_jobs, self._costs.build(kind, len(rows)))
        return build_engine(kind, rows, self._formula, self._settings, threads, _LEAST_ENERGY)
