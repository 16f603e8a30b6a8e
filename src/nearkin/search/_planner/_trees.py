"""The trees, and forecasting their work from a tree of a few of the rows."""

import math
from collections.abc import Callable

import numpy as np

import nearkin._core as core
from nearkin.search._machine import thread_count
from nearkin.search._planner._engine import Engine
from nearkin.search._planner._trials import THREAD_MARGIN, Trial, Work
from nearkin.search._request import Request

TREES = ("kd_tree", "ball_tree")

# A tree that the forecast speaks against is still tried if it costs under this share to find out.
_CHEAP_TRIAL = 0.18

# The neighbours from whose distances the rows' intrinsic dimension is judged.
_DIMENSION_K = 12


class KDTree(Engine):
    name, shares_a_query, skips_rows = "kd_tree", False, True

    def serves(self) -> bool:
        return self.formula.name != "inner_product"

    def encodes_for_batch(self) -> bool:
        return self.formula.p in (1, 2) and self.d <= core.MOST_GRID_COLUMNS

    def build_cost(self) -> float:
        n, d = self.n, self.d
        return 8e4 + n * (12 + 0.7 * d + (0.35 + 0.16 * d) * math.log2(1 + n / 32))

    def cost(self, work: Work, batch: int = 1000) -> float:
        nodes = work.nodes * (30 + self.d * (1.1 + 8 * self.term))
        in_floats = nodes + work.screened * (0.25 + 1.15 * self.d * self.term)
        in_bytes = 150 + work.nodes * (5 + 0.75 * self.d) + work.screened * (0.04 + 0.021 * self.d)
        batched = work.batched / work.screened if work.batched else 0
        walking = batched * in_bytes + (1 - batched) * in_floats + 7 * work.listed
        starting = 120 * bool(work.screened)
        return (starting + walking + self._verifying(work)) * self._dense_share(work.found, batch)

    def best_case(self, k: int, rival: Engine, work: Work) -> Work | None:
        least = Work(3, 48 + 2 * work.found, 2 * work.found, 0, work.found, k)
        return least if self.settings.algorithm == "auto" else None

    def masking(self, allowed: int, rate: float, k: int) -> tuple[float, float]:
        return super().masking(allowed, rate, k)[0], rate

    def forecast(self, trial: Trial, total: Callable[[Work], float], otherwise: float) -> float:
        """A tree's work grows as a power of its rows: near 0 where they fill few dimensions, and 1
        where they fill so many that every leaf is visited."""
        step, risk = max(24, self.n // 8192) | 1, self.build_cost() / _CHEAP_TRIAL
        if self.d <= 5 or self.n < 256 * step or (self.d <= 16 and risk < otherwise):
            return 0
        few, request = KDTree(self.rows[::step].copy(), self.formula, self.settings), trial.request
        few.build(thread_count(request.n_jobs, few.build_cost() / 4))
        rate = few.cost(Work(screened=few.n))
        request = request._replace(k=min(request.k, few.n), filter=None)
        work = trial._replace(request=request).work_on(few.search, rate=rate)
        share = min(1.0, (work.screened - work.batched / 5) / few.core.distinct)  # less padding
        likely = min(max((few._dimension(trial, rate) - 4) / 9.5, 0.1, share**6), share**0.3)

        def grown(power: float) -> float:
            more = 1 if request.k else step  # A radius holds more of more rows.
            nodes, listed = work.nodes * step ** min(1, power + 0.1), work.listed * more
            screened = max(work.screened * step**power, listed)
            batched = screened * work.batched / max(work.screened, 1)
            return total(Work(nodes, screened, listed, 0, work.verified * more, 0, batched))

        return min(grown(likely), grown(likely if share > 0.98 else 0.1) + risk)

    def _dense_share(self, k: float, batch: int) -> float:
        """Return what packets or voxels leave of the cost. A trial has too few queries for them."""
        name, p, weights = self.formula
        is_plain = name == "minkowski" and p == 2 and weights is None
        if not is_plain or self.d > 4 or not 0 < k <= 32 or batch < 64 + 2 * self.n:
            return 1
        if self.d == 4:
            return 0.4
        return 0.1 if k == 1 and batch > 1024 + 6 * 4**self.d * self.n else 0.25

    def _dimension(self, trial: Trial, rate: float) -> float:
        """Estimate the intrinsic dimension by maximum likelihood from the neighbours' distances."""
        request = Request("nearest", _DIMENSION_K, n_jobs=trial.request.n_jobs)
        cost = len(trial.queries) * rate / THREAD_MARGIN
        distances, _ = request.run(self.search, trial.queries, pairs=0, cost=cost)
        logs = np.log(np.clip(distances[:, 1:], 1e-300, 1e300))  # The first may be the query.
        return 1 / max(float((logs[:, -1:] - logs).mean()), 1e-3)


class BallTree(KDTree):
    """It is built only on request."""

    name = "ball_tree"

    def serves(self) -> bool:
        return super().serves() and self.formula.p >= 1 and self.formula.name != "periodic"

    def best_case(self, k: int, rival: Engine, work: Work) -> None:
        return None
