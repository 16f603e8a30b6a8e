"""Trying an engine on a few of the queries, to learn what all of them would cost."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.search._input import Matrix
from nearkin.search._machine import thread_count
from nearkin.search._request import NO_LIMIT, Request

# Threads that split a scan's rows each list their own leaders, which inflates the work
# counted. So a trial takes a quarter of the threads that it could, and above this k only one.
THREAD_MARGIN, _MOST_SHARED_K = 4, 16

_TOTALS = ("count", "pair_counts", "histogram")


class Work(NamedTuple):
    """What a search did, as the core counts it."""

    nodes: float = 0
    screened: float = 0
    listed: float = 0
    refined: float = 0
    verified: float = 0
    found: float = 0
    batched: float = 0  # of the screened rows, those in a tree's bytes or a scan's packets


class Trial(NamedTuple):
    queries: Matrix
    request: Request
    batch: int = 1  # the queries that it stands for
    is_alone: bool = False  # on one thread, so that the work is the same however many there are

    @classmethod
    def sampled(cls, queries: Matrix, request: Request, size: int = 12) -> Self:
        step = max(1, len(queries) // size)
        picked = np.arange(step // 2, min(step * size, len(queries)), step)
        # A count takes whole nodes of a tree, which a request for the rows themselves can't.
        counting = "count" if request.collector in _TOTALS else "count_verified"
        collector = "nearest" if request.k else counting
        request = request.of(picked)._replace(collector=collector, parameters=None)
        return cls(queries[picked], request, len(queries))

    def work_on(
        self, search: Callable[..., Any], most_verified: float | None = None, rate: float = 0
    ) -> Work:
        """Return the work for one query; infinite if it has to verify more rows than that.

        A query is expected to cost at least ``rate``, which decides the number of threads.
        """
        count = len(self.queries)
        cost = count * rate / THREAD_MARGIN if self.request.k <= _MOST_SHARED_K else 0
        threads = 1 if self.is_alone else thread_count(self.request.n_jobs, cost)
        most = NO_LIMIT if most_verified is None else int(most_verified * count)
        limits = threads, NO_LIMIT, (self.batch, most)
        answer, counted = search(self.request, limits, self.queries)
        if counted[4] > most:
            return Work(verified=math.inf)
        found = self.request.k or float(answer[0].mean())
        work = Work(*(part / count for part in counted[:5]))
        return work._replace(found=found, batched=counted[5] / count)
