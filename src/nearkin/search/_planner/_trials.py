"""Trying an engine on a few of the queries, to learn what all of them would cost."""

import math
from typing import NamedTuple, Self

import numpy as np

from nearkin.search._input import Matrix
from nearkin.search._machine import thread_count
from nearkin.search._planner._costs import Work
from nearkin.search._planner._engines import Engine
from nearkin.search._request import Request

_TRIAL_QUERIES = 12

# Threads that split a scan's rows each list their own leaders, which inflates the work
# counted. So a trial takes a quarter of the threads that it could, and above this k only one.
_THREAD_MARGIN, _MOST_SHARED_K = 4, 16

_TOTALS = ("count", "pair_counts", "histogram")

# The neighbours from whose distances the rows' intrinsic dimension is judged.
_DIMENSION_K = 12


class Trial(NamedTuple):
    queries: Matrix
    request: Request

    @classmethod
    def sampled(cls, queries: Matrix, request: Request, size: int = _TRIAL_QUERIES) -> Self:
        step = max(1, len(queries) // size)
        picked = np.arange(step // 2, min(step * size, len(queries)), step)
        # A count takes whole nodes of a tree, which a request for the rows themselves can't.
        counting = "count" if request.collector in _TOTALS else "count_verified"
        collector = "nearest" if request.k else counting
        return cls(
            queries[picked], request.of(picked)._replace(collector=collector, parameters=None)
        )

    def work_on(self, engine: Engine, most_verified: float | None = None, rate: float = 0) -> Work:
        """Return the work for one query; infinite if it has to verify more rows than that.

        A query is expected to cost at least ``rate``, which decides the number of threads.
        """
        count = len(self.queries)
        cost = count * rate / _THREAD_MARGIN if self.request.k <= _MOST_SHARED_K else 0
        threads = thread_count(self.request.n_jobs, cost)
        most = None if most_verified is None else int(most_verified * count)
        answer, counted = self.request.ask(
            engine.search, self.queries, threads=threads, most_verified=most
        )
        if most is not None and counted[4] > most:
            return Work(verified=math.inf)
        found = self.request.k or float(answer[0].mean())
        return Work(*(part / count for part in counted[:5]))._replace(found=found)


def forecast_tree(
    trial: Trial, tree: Engine, size: int, step: int, rate: float
) -> tuple[Work, Work]:
    """From a tree of ``size`` rows, one in ``step``, return the likely and the least work on all.

    A tree's work grows as a power of its rows: near 0 where they fill few dimensions, and 1 where
    they fill so many that every leaf is visited. Such a query would cost ``rate`` on this tree.
    """
    queries, request = trial.queries, trial.request._replace(filter=None)
    work = Trial(queries, request._replace(k=min(request.k, size))).work_on(tree, rate=rate)
    share = min(1.0, work.screened / tree.distinct)
    likely = min(max((_dimension(trial, tree, rate) - 4) / 9.5, 0.1, share**6), share**0.3)

    def grown(power: float) -> Work:
        more = 1 if request.k else step  # A radius holds more of more rows.
        listed = work.listed * more
        screened = max(work.screened * step**power, listed)
        return Work(
            work.nodes * step ** min(1, power + 0.1), screened, listed, 0, work.verified * more
        )

    return grown(likely), grown(likely if share > 0.98 else 0.1)


def _dimension(trial: Trial, engine: Engine, rate: float) -> float:
    """Estimate the intrinsic dimension by maximum likelihood from the neighbours' distances."""
    request = Request("nearest", _DIMENSION_K, n_jobs=trial.request.n_jobs)
    cost = len(trial.queries) * rate / _THREAD_MARGIN
    distances, _ = request.run(engine.search, trial.queries, pairs=0, cost=cost)
    logs = np.log(np.clip(distances[:, 1:], 1e-300, 1e300))  # The first may be the query itself.
    spread = float((logs[:, -1:] - logs).mean())
    return 1 / max(spread, 1e-3)
