"""The searcher for the core's metrics: it builds an engine once the queries repay it.

It starts by verifying every row. Whenever the queries seen have doubled, it weighs the engines that
it has not tried: if the best that one could do would have repaid its building by now, it is built
and tried on a few of the queries, and the better engine is kept. Work is counted, never timed, so
the same calls make the same choices. No choice can change an answer.

Where a mask allows so few rows that it costs less, those are copied and get a planner of their own.

Asked to build at once, it plans for many single queries that are like its own rows. From then on
only a large batch makes it plan again.
"""

import operator
import threading
from typing import NamedTuple

import numpy as np

from nearkin.search._collectors import Answer
from nearkin.search._input import MOST_GATHERED, Matrix
from nearkin.search._machine import thread_count
from nearkin.search._planner._costs import Costs, Work
from nearkin.search._planner._engines import (
    TREES,
    Engine,
    Formula,
    Settings,
    build_engine,
    has_inverted_index,
    has_trees,
    most_components,
    screens_for,
)
from nearkin.search._planner._inverted import values_per_row
from nearkin.search._planner._trials import Trial, forecast_tree
from nearkin.search._request import NO_LIMIT, Request, search_gathered

# In nanoseconds: queries that cost less in all can't repay any engine, and a batch that costs more
# is worth planning for afresh if it is of a new kind.
_SMALL_TOTAL, _LARGE_BATCH = 1e5, 5e6

# Fewer queries than this are verified sooner than the rows can be converted for the float screen.
_FEWEST_CONVERTED = 3

# A trial of the float screen converts every row, which is most of the work of this many queries.
_MOST_UNTRIED = 48

# An engine is tried only if it could bring the cost down to this share.
_WORTH_TRYING = 0.85

# A tree that the forecast speaks against is still tried if it costs under this share to find out.
_CHEAP_TRIAL = 0.18

# Building at once plans for this k, and for this many queries and one for every so many rows.
_BUILT_K, _BUILT_QUERIES, _ROWS_PER_BUILT_QUERY = 10, 1000, 16

# Nor is a plan that was built at once reviewed for fewer queries than this.
_FEWEST_REVIEWED = 32

# Nothing is built at once for rows that one query verifies in fewer nanoseconds than this.
_SMALL_QUERY = 1e4

# What a mask costs a tree is tried on a few queries, if there are at least this many.
_FEWEST_TRIED_MASKED = 24


class _Plan(NamedTuple):
    kind: str
    engine: Engine
    rate: float  # the cost of one query
    work: Work = Work()  # of one query, if a trial has shown it


_rate = operator.attrgetter("rate")


class Planner:
    def __init__(self, rows: Matrix, formula: Formula, settings: Settings) -> None:
        self._rows, self._formula, self._settings = rows, formula, settings
        self._costs = Costs(len(rows), rows.shape[1], formula)
        self._reviewing = threading.Lock()
        self._seen = self._next_review = 0
        self._k, self._batch = -1, 1  # of the queries last planned for
        self._tried: set[str] = set()
        self._values: float | None = None  # per row, if few are not zero
        self._spent_gathering = 0.0
        self._may_choose = settings.algorithm in ("auto", "brute")
        if not self._may_choose:
            engine = self._build(settings.algorithm, settings.n_jobs)
            self._plan = _Plan(settings.algorithm, engine, 300.0 * rows.shape[1])
            self._next_review = NO_LIMIT
        else:
            self._plan = self._direct(1)
        self._is_built = settings.built and self._may_choose and self._plan.rate > _SMALL_QUERY
        if self._is_built:
            self._build_now()

    def search(self, queries: Matrix, request: Request) -> Answer:
        count, k = len(queries), request.k
        self._seen += count
        plan = self._plan
        if count == 1 and k and plan.kind in TREES and self._seen < self._next_review:
            return request.ask(plan.engine.search, queries)[0]  # as below, but sooner
        mask = request.mask
        allowed = 0 if mask is None else int(np.count_nonzero(mask))
        allowed *= 2 * allowed <= len(self._rows) and allowed * queries.shape[1] <= MOST_GATHERED
        # Gathering puts off an engine for all the rows, until it has cost as much as building one.
        puts_off = allowed and plan.kind == "direct"
        if not puts_off or self._spent_gathering > self._costs.build("bytes"):
            self._review_if_due(queries, request)
        if mask is not None and allowed and self._gathering_pays(allowed, queries, request):
            positions, settings = np.flatnonzero(mask), self._settings._replace(built=False)
            planner = Planner(self._rows.take(positions, axis=0), self._formula, settings)
            return search_gathered(planner.search, positions, queries, request)
        kind, engine, rate, _ = self._plan
        if kind == "floats" and count < _FEWEST_CONVERTED:
            kind, engine, rate, _ = self._direct(k)
        # A tree can't share one query out.
        cost = 0 if count == 1 and kind in TREES else count * (rate + 30 * k + 100)
        return request.run(engine.search, queries, pairs=count * len(self._rows), cost=cost)

    def _review_if_due(self, queries: Matrix, request: Request) -> None:
        count = len(queries)
        large = count * self._plan.rate > _LARGE_BATCH
        large = large and (count >= _FEWEST_REVIEWED or not self._is_built)
        if (large or self._seen >= self._next_review) and count and self._may_choose:
            with self._reviewing:  # Another thread may be building what this batch needs.
                if self._seen >= self._next_review or (large and self._is_new(request.k, count)):
                    self._review(queries, request._replace(mask=None))

    def _gathering_pays(self, allowed: int, queries: Matrix, request: Request) -> bool:
        kind, engine, rate, _ = self._plan
        costs = Costs(allowed, self._rows.shape[1], self._formula)
        masked, gathered = costs.filtering(len(self._rows), kind, rate, len(queries), request.k)
        if kind in TREES and masked < gathered and len(queries) >= _FEWEST_TRIED_MASKED:
            # The allowed rows may all lie far from the queries.
            trial = Trial.sampled(queries, request, size=3)
            masked = len(queries) * self._costs.search(kind, trial.work_on(engine))
        self._spent_gathering += min(masked, gathered)
        return gathered < masked

    def _is_new(self, k: int, count: int) -> bool:
        """Say whether engines that lost on the queries last planned for might win on these."""
        return not self._k / 4 <= k <= self._k * 4 or min(count, 240) > 8 * self._batch

    def _build_now(self) -> None:
        n_rows = len(self._rows)
        request = Request("nearest", min(_BUILT_K, n_rows), n_jobs=self._settings.n_jobs)
        self._k, self._seen = request.k, _BUILT_QUERIES + n_rows // _ROWS_PER_BUILT_QUERY
        self._plan = self._best_plan(Trial.sampled(self._rows, request))
        self._seen, self._next_review = 0, NO_LIMIT

    def _review(self, queries: Matrix, request: Request) -> None:
        self._next_review = max(self._next_review, 2 * self._seen)
        if self._seen * self._plan.rate < _SMALL_TOTAL:
            return
        if self._is_new(request.k, len(queries)):
            self._k, self._batch = request.k, len(queries)
            self._tried = {self._plan.kind}
        plan = self._best_plan(Trial.sampled(queries, request))
        if plan.kind != "direct" or not self._is_built:  # One odd batch must not undo a build.
            self._plan = plan

    def _best_plan(self, trial: Trial) -> _Plan:
        request, held = trial.request, self._plan
        if held.kind == "direct" and has_inverted_index(self._formula):
            self._values = values_per_row(self._rows)
            self._costs = Costs(
                len(self._rows), self._rows.shape[1], self._formula, self._values or 0
            )
        plan = self._direct(request.k)
        if held.kind != "direct":
            plan = min(plan, self._measured(held.kind, held.engine, trial, plan.rate), key=_rate)

        forecast = None
        while totals := self._best_cases(request.k, plan, forecast):
            kind, *_ = ranked = sorted(totals, key=totals.__getitem__)
            if totals[kind] > _WORTH_TRYING * self._seen * plan.rate:
                break
            if kind == "kd_tree" and forecast is None:
                others = [totals[other] for other in ranked[1:]]
                forecast = self._forecast(trial, min([self._seen * plan.rate, *others]))
                continue
            rival = self._try(kind, trial, plan.rate, request.n_jobs)
            self._tried |= {kind, rival.kind}
            plan = min(plan, rival, key=_rate)
            del rival  # A loser's memory is free before the next is built.
        return plan

    def _best_cases(self, k: int, plan: _Plan, forecast: float | None) -> dict[str, float]:
        """Return the least that all queries so far could have cost on each untried engine."""
        n_rows, n_columns = self._rows.shape
        found = max(plan.work.found, k)
        scan = self._best_scan(k, found)
        totals = {kind: self._total(kind, scan) for kind in screens_for(self._formula, n_columns)}
        if plan.kind == "bytes" and "projected" in totals:  # It is no finer than the bytes are.
            totals["projected"] = self._total("projected", plan.work)
        if self._settings.algorithm == "auto" and has_trees(self._formula):
            totals["kd_tree"] = forecast or self._total(
                "kd_tree", Work(3, 48 + 2 * found, 2 * found, 0, found)
            )
        if self._values is not None:
            entries = n_rows * self._values**2 / n_columns
            totals["inverted"] = self._total("inverted", scan._replace(refined=entries))
        return {kind: total for kind, total in totals.items() if kind not in self._tried}

    def _best_scan(self, k: int, found: float) -> Work:
        return Work(0, len(self._rows), 1.3 * max(self._costs.leaders(k), found), 0, found)

    def _total(self, kind: str, work: Work) -> float:
        # A basis often needs fewer components than it may have.
        components = most_components(self._rows.shape[1]) // 2 if kind == "projected" else 0
        rate = self._costs.search(kind, work, components, self._batch)
        return self._costs.build(kind, components) + self._seen * rate

    def _forecast(self, trial: Trial, otherwise: float) -> float:
        """Return a tree's likely total, judged on a few of the rows; 0 if it is best just tried."""
        n_rows, n_columns = self._rows.shape
        step = max(24, n_rows // 8192) | 1
        risk = self._costs.build("kd_tree") / _CHEAP_TRIAL
        if n_columns <= 5 or n_rows < 256 * step or (n_columns <= 16 and risk < otherwise):
            return 0
        few = self._rows[::step].copy()
        costs = Costs(len(few), n_columns, self._formula)
        threads = thread_count(trial.request.n_jobs, costs.build("kd_tree") / 4)
        tree = build_engine("kd_tree", few, self._formula, self._settings, threads)
        rate = costs.search("kd_tree", Work(screened=len(few)))
        works = forecast_tree(trial, tree, len(few), step, rate)
        likely, least = (self._total("kd_tree", work) for work in works)
        return min(likely, least + risk)

    def _try(self, kind: str, trial: Trial, to_beat: float, n_jobs: int | None) -> _Plan:
        engine = self._build(kind, n_jobs)
        k = trial.request.k
        if kind == "floats" and k and self._seen <= _MOST_UNTRIED:
            rate = self._costs.search(kind, self._best_scan(k, k), batch=self._batch)
            return _Plan(kind, engine, rate)
        built = "bytes" if kind == "projected" and not engine.components else kind
        return self._measured(built, engine, trial, to_beat)

    def _measured(self, kind: str, engine: Engine, trial: Trial, to_beat: float) -> _Plan:
        """Run the trial, giving up once verifying alone costs more than the rate to beat."""
        most_verified = to_beat / self._costs.search(kind, Work(verified=1))
        sweep = Work(screened=0 if kind in (*TREES, "inverted") else len(self._rows))
        least = self._costs.search(kind, sweep, engine.components, len(trial.queries))
        work = trial.work_on(engine, most_verified, least)
        return _Plan(
            kind, engine, self._costs.search(kind, work, engine.components, self._batch), work
        )

    def _direct(self, k: int) -> _Plan:
        engine = build_engine("direct", self._rows, self._formula, self._settings)
        return _Plan("direct", engine, self._costs.direct(k))

    def _build(self, kind: str, n_jobs: int | None) -> Engine:
        threads = thread_count(n_jobs, self._costs.build(kind, 64))
        return build_engine(kind, self._rows, self._formula, self._settings, threads)
