"""The searcher for the core's metrics: it builds an engine once the queries repay it.

It starts by verifying every row. Whenever the queries seen have doubled, it weighs the engines that
it has not tried: if the best that one could do would have repaid its building by now, it is built
and tried on a few of the queries, and the better engine is kept. Work is counted, never timed, so
the same calls make the same choices. No choice can change an answer.
"""

import operator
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
from nearkin.search._trials import Question, forecast_tree

# A projection that keeps less of the rows' energy than this rejects too few of them.
_LEAST_ENERGY = 0.7

# In nanoseconds: queries that cost less in all can't repay any engine, and a batch that costs more
# is worth planning for afresh if it is of a new kind.
_SMALL_TOTAL, _LARGE_BATCH = 1e5, 5e6

# Fewer queries than this are verified sooner than the rows can be converted for the float screen.
_FEWEST_CONVERTED = 3

# An engine is tried only if it could bring the cost down to this share.
_WORTH_TRYING = 0.85

# A tree that the forecast speaks against is still tried if it costs under this share to find out.
_CHEAP_GAMBLE = 0.18


class _Plan(NamedTuple):
    kind: str
    engine: _core.Engine
    rate: float  # the cost of one query
    found: float = 0  # neighbours a query, if a trial has shown it


_INT64 = np.dtype(np.int64)
_rate = operator.attrgetter("rate")


class Planner:
    def __init__(self, rows: Rows, formula: Formula, settings: Settings) -> None:
        self._rows = rows
        self._formula = formula
        self._settings = settings
        self._costs = Costs(len(rows), rows.shape[1], formula)
        self._seen = 0
        self._next_review = 0
        self._k, self._batch = -1, 1  # of the queries last planned for
        self._tried: set[str] = set()
        if settings.algorithm in TREES:
            engine = self._build(settings.algorithm, settings.n_jobs)
            self._plan = _Plan(settings.algorithm, engine, 300.0 * rows.shape[1])
        else:
            self._plan = self._direct(1)

    def nearest(self, queries: Rows, k: int, mask: Mask, n_jobs: int | None) -> Nearest:
        engine, threads = self._choose(queries, k, None, mask, n_jobs)
        shape = len(queries), k
        distances, ids = np.empty(shape), np.empty(shape, _INT64)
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
            large = count * self._plan.rate > _LARGE_BATCH
            if self._seen >= self._next_review or (large and self._is_new(k, count)):
                self._review(Question(queries, k, radii, mask), n_jobs)
        plan = self._plan
        if plan.kind == "floats" and count < _FEWEST_CONVERTED:
            plan = self._direct(k)
        if count == 1 and plan.kind in TREES:  # A tree can't share one query out.
            return plan.engine, 1
        return plan.engine, thread_count(n_jobs, count * (plan.rate + 30 * k + 100))

    def _is_new(self, k: int, count: int) -> bool:
        """Say whether engines that lost on the queries last planned for might win on these."""
        return not self._k / 4 <= k <= self._k * 4 or min(count, 240) > 8 * self._batch

    def _review(self, question: Question, n_jobs: int | None) -> None:
        self._next_review = 2 * self._seen
        if self._seen * self._plan.rate < _SMALL_TOTAL:
            return
        sample, held = question.sample(), self._plan
        if self._is_new(question.k, len(question.queries)):
            self._k, self._batch = question.k, len(question.queries)
            self._tried = {held.kind}
        plan = self._direct(question.k)
        if held.kind != "direct":
            plan = min(plan, self._measured(held.kind, held.engine, sample, plan.rate), key=_rate)

        forecast = None
        while hopes := self._hopes(question.k, plan.found, forecast):
            kind, *_ = ranked = sorted(hopes, key=hopes.__getitem__)
            if hopes[kind] > _WORTH_TRYING * self._seen * plan.rate:
                break
            if kind == "kd_tree" and forecast is None:
                others = [hopes[other] for other in ranked[1:]]
                forecast = self._forecast(sample, min([self._seen * plan.rate, *others]))
                continue
            rival = self._try(kind, sample, plan.rate, n_jobs)
            self._tried |= {kind, rival.kind}
            plan = min(plan, rival, key=_rate)
            del rival  # A loser's memory is free before the next is built.
        self._plan = plan

    def _hopes(self, k: int, found: float, forecast: float | None) -> dict[str, float]:
        """Return the least that all queries so far could have cost on each untried engine."""
        n_rows, n_columns = self._rows.shape
        found = max(found, k)
        scan = Work(0, n_rows, 1.3 * max(self._costs.leaders(k), found), 0, found)
        hopes = {kind: self._total(kind, scan) for kind in screens_for(self._formula, n_columns)}
        if self._settings.algorithm == "auto":
            hopes["kd_tree"] = forecast or self._total(
                "kd_tree", Work(3, 48 + 2 * found, 2 * found, 0, found)
            )
        return {kind: total for kind, total in hopes.items() if kind not in self._tried}

    def _total(self, kind: str, work: Work) -> float:
        # A basis often needs fewer components than it may have.
        components = most_components(self._rows.shape[1]) // 2 if kind == "projected" else 0
        rate = self._costs.search(kind, work, components, self._batch)
        return self._costs.build(kind, components) + self._seen * rate

    def _forecast(self, sample: Question, otherwise: float) -> float:
        """Return a tree's likely total, judged on a few of the rows; 0 if it is best just tried."""
        n_rows, n_columns = self._rows.shape
        step = max(24, n_rows // 8192) | 1
        gamble = self._costs.build("kd_tree") / _CHEAP_GAMBLE
        if n_columns <= 5 or n_rows < 256 * step or (n_columns <= 16 and gamble < otherwise):
            return 0
        few = self._rows[::step].copy()
        tree = build_engine("kd_tree", few, self._formula, self._settings, 1)
        likely, least = (
            self._total("kd_tree", work) for work in forecast_tree(sample, tree, len(few), step)
        )
        return min(likely, least + gamble)

    def _try(self, kind: str, sample: Question, to_beat: float, n_jobs: int | None) -> _Plan:
        engine = self._build(kind, n_jobs)
        built = "bytes" if kind == "projected" and not engine.components else kind
        return self._measured(built, engine, sample, to_beat)

    def _measured(self, kind: str, engine: _core.Engine, sample: Question, to_beat: float) -> _Plan:
        """Run the sample, giving up once verifying alone costs more than the rate to beat."""
        most_verified = to_beat / self._costs.search(kind, Work(verified=1))
        work = sample.work_on(engine, most_verified)
        return _Plan(
            kind, engine, self._costs.search(kind, work, engine.components, self._batch), work.found
        )

    def _direct(self, k: int) -> _Plan:
        return _Plan("direct", direct_engine(self._rows, self._formula), self._costs.direct(k))

    def _build(self, kind: str, n_jobs: int | None) -> _core.Engine:
        threads = thread_count(n_jobs, self._costs.build(kind, 64))
        return build_engine(kind, self._rows, self._formula, self._settings, threads, _LEAST_ENERGY)
