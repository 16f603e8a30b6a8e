"""The searcher for the core's metrics: it builds an engine once the queries repay it.

It starts by verifying every row. Whenever the queries seen have doubled, it weighs the engines that
it has not tried: if the best that one could do would have repaid its building by now, it is built
and tried on a few of the queries, and the better engine is kept. Work is counted, never timed, so
the same calls make the same choices. No choice can change an exact answer.

Where a mask allows so few rows that it costs less, those are copied and get a planner of their own.

Asked to build at once, it plans for many single queries that are like its own rows. From then on
only a large batch makes it plan again.

A request for a recall is passed on, and comes back without one wherever the exact answer is needed.
"""

import functools
import threading
from typing import NamedTuple

import numpy as np

from nearkin.search._collectors import Answer
from nearkin.search._input import MOST_GATHERED, Matrix
from nearkin.search._machine import thread_count
from nearkin.search._planner._approximate import Approximate
from nearkin.search._planner._engine import Direct, Engine, Formula, Settings
from nearkin.search._planner._graph import Graph
from nearkin.search._planner._inverted import Inverted
from nearkin.search._planner._scans import Bytes, Floats, Products, Projected, Shorts
from nearkin.search._planner._trees import BallTree, KDTree
from nearkin.search._planner._trials import Trial, Work
from nearkin.search._request import (
    ALONE,
    FEW_PAIRS,
    NO_LIMIT,
    Request,
    Searcher,
    search_gathered,
    unconverted,
)

ENGINES = {
    kind.name: kind
    for kind in (Direct, Bytes, Shorts, Floats, Products, Projected, KDTree, BallTree, Inverted)
}

# In nanoseconds: queries that cost less in all can't repay any engine, and a batch that costs more
# is worth planning for afresh if it is of a new kind.
_SMALL_TOTAL, _LARGE_BATCH = 1e5, 5e6

# Nor can other engines repay their trials on queries that cost less than this in packets.
_SMALL_PACKED_TOTAL = 1.5e6

# An engine is tried only if it could bring the cost down to this share.
_WORTH_TRYING = 0.85

# Building at once plans for this k, and for this many queries and one for every so many rows.
_BUILT_K, _BUILT_QUERIES, _ROWS_PER_BUILT_QUERY = 10, 1000, 16

# Nor is a plan that was built at once reviewed for fewer queries than this.
_FEWEST_REVIEWED = 32

# Nothing is built at once for rows that one query verifies in fewer nanoseconds than this.
_SMALL_QUERY = 1e4

# What a mask costs is tried on a few queries, if there are at least this many.
_FEWEST_TRIED_MASKED = 24


class _Plan(NamedTuple):
    engine: Engine
    rate: float  # the cost of one query
    work: Work = Work()  # of one query


class Planner:
    def __init__(self, rows: Matrix, formula: Formula, settings: Settings) -> None:
        self._rows, self._formula, self._settings = rows, formula, settings
        self._direct = Direct(rows, formula, settings)
        self._reviewing = threading.Lock()
        self._tries_alone = settings.recall is not None
        self._start()

    def _start(self) -> None:
        rows, formula, settings = self._rows, self._formula, self._settings
        self._seen = self._next_review = 0
        self._k, self._batch, self._selective = -1, 1, False  # of the queries last planned for
        self._tried: set[str] = set()
        self._spent_gathering = 0.0
        named = ENGINES.get(settings.algorithm)
        self._may_choose = named is None
        if named:
            engine = _built(named(rows, formula, settings), settings.n_jobs)
            self._plan, self._next_review = _Plan(engine, 300.0 * rows.shape[1]), NO_LIMIT
        else:
            self._direct.build()
            self._plan = self._verifying_all(1)
        self._is_built = settings.built and self._may_choose and self._plan.rate > _SMALL_QUERY
        if self._is_built:
            request = Request("nearest", min(_BUILT_K, len(rows)), n_jobs=settings.n_jobs)
            self._k, self._seen = request.k, _BUILT_QUERIES + len(rows) // _ROWS_PER_BUILT_QUERY
            self._plan = self._best_plan(self._trial(rows, request)._replace(batch=1))
            self._seen, self._next_review = 0, NO_LIMIT

    @functools.cached_property
    def approximate(self) -> Approximate:
        return Approximate(Graph(self._rows, self._formula, self._settings))

    def prepare(self, recall: float) -> None:
        self._try_alone()
        k = min(_BUILT_K, len(self._rows))
        request = Request("nearest", k, n_jobs=self._settings.n_jobs)
        self.approximate.prepare(self, request, recall)

    def expect(self, queries: Matrix, request: Request) -> None:
        """Plan as if these queries were to be searched."""
        self._try_alone()
        self._seen += len(queries)
        self._review_if_due(queries, request)
        self._seen -= len(queries)

    def price(self, k: int, batch: int, allowed: int) -> float:
        """Return about what one query of a batch costs, when a mask allows so many rows."""
        engine, _, work = self._plan
        rate = engine.cost(work._replace(found=k, verified=max(work.verified, k)), batch)
        if 2 * allowed > engine.n or allowed * engine.d > MOST_GATHERED:
            return rate
        alone = engine.build_cost() / batch + rate
        gathered = min(alone * allowed / engine.n, self._direct.rate(k, allowed))
        return min(rate, self._copying(allowed) / batch + gathered)

    def search(self, queries: Matrix, request: Request) -> Answer:
        if request.recall:
            return self.approximate.search(self, queries, request, request.recall)
        count, k, engine = len(queries), request.k, self._plan.engine
        self._seen += count
        is_alone = count == 1 and not engine.shares_a_query and (k or engine.n <= FEW_PAIRS)
        if is_alone and self._seen < self._next_review:
            # As below, but sooner. The core reads a plain tuple more quickly than a named one.
            answer: Answer = engine.search(request[:], ALONE, queries)[0]
            return answer
        mask = request.mask
        allowed = 0 if mask is None else int(np.count_nonzero(mask))
        is_few = 0 < 2 * allowed <= engine.n and allowed * engine.d <= MOST_GATHERED
        # Gathering puts off an engine for all the rows, until it has cost as much as building one.
        if not is_few or engine is not self._direct or self._spent_gathering > engine.build_cost():
            self._review_if_due(queries, request)
        if mask is not None and is_few and self._gathering_pays(allowed, queries, request):
            positions, settings = np.flatnonzero(mask), self._settings._replace(built=False)
            planner = Planner(self._rows.take(positions, axis=0), self._formula, settings)
            return search_gathered(planner.search, positions, queries, request)
        engine, rate, _ = self._plan
        if count < engine.fewest_queries and self._may_choose:
            engine, rate, _ = self._verifying_all(k)
        cost = count * (rate + 30 * k + 100) if count > 1 or engine.shares_a_query else 0
        return request.search(engine.search, queries, engine.n, cost)

    def _try_alone(self) -> None:
        """Start again, with trials on one thread: under a recall, prices bear on the answers."""
        if self._tries_alone or not self._may_choose:
            return
        with self._reviewing:
            if not self._tries_alone:
                self._tries_alone = True
                self._start()

    def _trial(self, queries: Matrix, request: Request, size: int = 12) -> Trial:
        return Trial.sampled(queries, request, size)._replace(is_alone=self._tries_alone)

    def _review_if_due(self, queries: Matrix, request: Request) -> None:
        count = len(queries)
        large = count * self._plan.rate > _LARGE_BATCH
        large = large and (count >= _FEWEST_REVIEWED or not self._is_built)
        if (large or self._seen >= self._next_review) and count and self._may_choose:
            with self._reviewing:  # Another thread may be building what this batch needs.
                if self._seen >= self._next_review or (large and self._is_new(request, count)):
                    self._review(queries, request._replace(mask=None))

    def _gathering_pays(self, allowed: int, queries: Matrix, request: Request) -> bool:
        (engine, rate, _), count = self._plan, len(queries)
        masked, alone = (count * each for each in engine.masking(allowed, rate, request.k))
        alone += type(engine)(self._rows[:allowed], self._formula, self._settings).build_cost()
        alone = min(alone, count * self._direct.rate(request.k, allowed))
        gathered = self._copying(allowed) + alone
        if engine.skips_rows and masked < gathered and count >= _FEWEST_TRIED_MASKED:
            # The allowed rows may all lie far from the queries.
            masked = count * engine.cost(self._trial(queries, request, 3).work_on(engine.search))
        self._spent_gathering += min(masked, gathered)
        return gathered < masked

    def _copying(self, allowed: int) -> float:
        return 3e4 + 0.2 * self._direct.n + allowed * (12 + 1.2 * self._direct.d)

    def _is_new(self, request: Request, count: int) -> bool:
        """Say whether engines that lost on the queries last planned for might win on these."""
        is_alike = self._k / 4 <= request.k <= self._k * 4 and min(count, 240) <= 8 * self._batch
        return not is_alike or request.is_selective() != self._selective

    def _review(self, queries: Matrix, request: Request) -> None:
        self._next_review = max(self._next_review, 2 * self._seen)
        if self._seen * self._plan.rate < _SMALL_TOTAL:
            return
        if self._is_new(request, len(queries)):
            self._k, self._batch, self._selective = request.k, len(queries), request.is_selective()
            self._tried = {self._plan.engine.name}
        trial = self._trial(queries, request)
        plan = self._small_plan(trial) or self._best_plan(trial)
        if plan.engine is not self._direct or not self._is_built:  # No odd batch undoes a build.
            self._plan = plan

    def _small_plan(self, trial: Trial) -> _Plan | None:
        """Return the scan in packets, if it does so little that no rival could repay a trial."""
        request, most = trial.request, _SMALL_PACKED_TOTAL / self._seen
        suits_tree = self._direct.d < 4
        if self._plan.engine is not self._direct or request.is_selective() or suits_tree:
            return None
        engine = Floats(self._rows, self._formula, self._settings, trial.batch)
        work = engine.best_case(request.k, self._direct, Work())
        if not engine.serves() or not work.batched or engine.cost(work, trial.batch) > most:
            return None
        plan = self._verifying_all(request.k)
        plan = self._better(plan, _built(engine, request.n_jobs), work, trial)
        return plan if plan.rate <= most else None

    def _best_plan(self, trial: Trial) -> _Plan:
        k, held = trial.request.k, self._plan
        plan = self._verifying_all(k)
        if held.engine is not self._direct:
            plan = self._better(plan, held.engine, held.work, trial)
        forecasts: dict[str, float] = {}
        is_rough = False  # whether the plan's engine may do better for the whole batch
        while cases := self._best_cases(k, plan):
            totals = {e: forecasts.get(e.name) or self._total(e, work) for e, work in cases.items()}
            engine, *others = sorted(totals, key=totals.__getitem__)
            if totals[engine] > _WORTH_TRYING * self._seen * plan.rate:
                break
            if is_rough:
                plan, is_rough = self._better(plan, plan.engine, plan.work, trial), False
                continue
            if engine.name not in forecasts:
                otherwise = min([self._seen * plan.rate, *map(totals.__getitem__, others)])
                forecasts[engine.name] = engine.forecast(
                    trial, functools.partial(self._total, engine), otherwise
                )
                if forecasts[engine.name]:
                    continue
            rival = _built(engine, trial.request.n_jobs)
            self._tried |= {engine.name, rival.name}
            is_rough = rival.encodes_for_batch() and plan.engine is self._direct
            is_rough &= trial.batch > 1 and not trial.request.is_selective()
            first = trial._replace(batch=1) if is_rough else trial
            plan = self._better(plan, rival, cases[engine], first)
            is_rough &= plan.engine is rival
            del rival, engine, totals, cases  # A loser's memory is free before the next is built.
        return plan

    def _best_cases(self, k: int, plan: _Plan) -> dict[Engine, Work]:
        """Return the least that a query could have to do on each untried engine."""
        work = plan.work._replace(found=max(plan.work.found, k))
        kinds = (kind for name, kind in ENGINES.items() if name not in self._tried)
        given = self._rows, self._formula, self._settings, self._seen, work.found
        engines = (kind(*given) for kind in kinds)
        cases = {each: each.best_case(k, plan.engine, work) for each in engines if each.serves()}
        return {engine: case for engine, case in cases.items() if case}

    def _total(self, engine: Engine, work: Work) -> float:
        """Return what building, and all queries so far, would have cost."""
        return engine.build_cost() + self._seen * engine.cost(work, self._batch)

    def _better(self, plan: _Plan, engine: Engine, work: Work, trial: Trial) -> _Plan:
        """Return the plan, or the engine's if that is cheaper. ``work`` is what is expected of it.

        Its trial gives up once verifying alone costs more than the plan's rate.
        """
        count, rate = len(trial.queries), engine.cost(work, self._batch)
        least = engine.cost(Work(screened=work.screened), count)
        is_dear = count * engine.cost(work, count) > engine.dear_trial * self._seen * rate
        if not (is_dear and trial.request.k) or engine is self._plan.engine:
            most_verified = plan.rate / engine.cost(Work(verified=1))
            work = trial.work_on(engine.search, most_verified, least)
            rate = engine.cost(work, self._batch)
        return _Plan(engine, rate, work) if rate < plan.rate else plan

    def _verifying_all(self, k: int) -> _Plan:
        return _Plan(self._direct, self._direct.rate(k, len(self._rows)))


def planner_of(searcher: Searcher) -> Planner | None:
    """Return the planner whose search this is, if any, even through `converting`."""
    owner = getattr(unconverted(searcher), "__self__", None)
    return owner if isinstance(owner, Planner) else None


def _built(engine: Engine, n_jobs: int | None) -> Engine:
    return engine.build(thread_count(n_jobs, engine.build_cost()))
