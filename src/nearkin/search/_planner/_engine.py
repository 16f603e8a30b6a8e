"""What every engine is, and the one that verifies every row.

Costs are in nanoseconds on one core. They are a least-squares fit of times to counted work, on
AVX2, and are mostly within a third of the truth; ``python -m benchmarks.costs`` measures them
again. The planner only compares them, and a misjudged ratio costs time and never an answer.
"""

import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import nearkin._core as core
from nearkin.search._input import Doubles, Matrix
from nearkin.search._machine import simd_level
from nearkin.search._planner._trials import Trial, Work


class Formula(NamedTuple):
    """A metric in the core's terms."""

    name: str  # engines take "minkowski", "sqeuclidean", "periodic", "cosine" and "inner_product"
    p: float = 2.0
    parameters: Doubles | None = None  # the columns' weights, or the sides of the box


class Settings(NamedTuple):
    """The user's choices that bear on speed alone."""

    algorithm: str = "auto"  # or "brute", or the name of the one engine to use
    leaf_size: int | None = None
    split: str = "variance"
    pivot: str = "mean"
    n_jobs: int | None = None
    built: bool = False  # whether engines are built before the first query
    recall: float | None = None  # that they are then prepared for


class Engine:
    """One way to search some rows. It can give its prices before it is built."""

    name: ClassVar[str]
    fewest_queries = 1  # below which a call is better answered by verifying every row
    shares_a_query = True  # among threads
    skips_rows = False  # so that its work depends on where the allowed rows lie
    # It is taken on its best case if a trial would cost this share of all the queries so far.
    dear_trial = 0.53

    search: Callable[..., Any]  # once it is built: takes a request, limits and queries

    def __init__(
        self,
        rows: Matrix,
        formula: Formula,
        settings: Settings,
        n_queries: float = math.inf,
        found: float = 10,
    ) -> None:
        self.rows, self.formula, self.settings = rows, formula, settings
        self.n_queries = n_queries  # that are to repay its building
        self.found = found  # the neighbours that each of them has
        self.n: int = rows.shape[0]
        self.d: int = rows.shape[1]
        self.term, self.exact = _column_costs(formula)

    def serves(self) -> bool:
        """Say whether it can search these rows under this formula."""
        return True

    def encodes_for_batch(self) -> bool:
        """Say whether a large batch may get codes of its own, which a trial then pays for too."""
        return False

    def build(self, threads: int = 1) -> "Engine":
        """Return the engine, ready to search."""
        return self._build_core(threads)

    def build_cost(self) -> float:
        """Return what `build` costs. This is the price of coding the rows, which is typical."""
        return 6e4 + 1000 * self.d + self.n * (40 + 1.4 * self.d)

    def cost(self, work: Work, batch: int = 1000) -> float:
        """Return the cost of one query among a batch of that many."""
        raise NotImplementedError

    def best_case(self, k: int, rival: "Engine", work: Work) -> Work | None:
        """Return a query's least work, given the best rival's. None says not to try the engine."""
        return None

    def forecast(self, trial: Trial, total: Callable[[Work], float], otherwise: float) -> float:
        """Return a likelier total than that of the best case, or 0 if it is best just tried.

        ``total`` prices the build and all queries so far, which ``otherwise`` cost that much.
        """
        return 0

    def masking(self, allowed: int, rate: float, k: int) -> tuple[float, float]:
        """Return a query's cost when a mask allows so many rows, and if those were all the rows.

        Rows are listed before the mask is asked, and until k that it allows are found.
        """
        listed = min(leaders(allowed, k) * self.n / allowed, self.n)
        return rate + 8 * listed, rate * allowed / self.n

    def _build_core(self, threads: int, components: int = 0, look_cost: float = 0) -> "Engine":
        _, leaf_size, split, pivot, *_ = self.settings
        options = split, pivot, min(leaf_size or 32, self.n), components, look_cost
        self.core = core.Engine(self.rows, self.formula, simd_level(), self.name, *options, threads)
        self.search = self.core.search
        return self

    def _verifying(self, work: Work) -> float:
        return work.verified * (18 + self.d * (0.3 + self.exact))


class Direct(Engine):
    """Needs no building, and is where every planner starts."""

    name = "direct"

    def rate(self, k: int, n_rows: int) -> float:
        return n_rows * (3 + self.d * self.exact) + 50 * leaders(n_rows, k)

    def cost(self, work: Work, batch: int = 1000) -> float:
        return self.rate(int(work.found), self.n)

    def masking(self, allowed: int, rate: float, k: int) -> tuple[float, float]:
        return self.n + self.rate(k, allowed), self.rate(k, allowed) / 16


def leaders(n_rows: int, k: int) -> float:
    """Return how many rows, taken in random order, are among the nearest k when they come."""
    return k * (1 + math.log(n_rows / k)) if k else 0


def _column_costs(formula: Formula) -> tuple[float, float]:
    """Return the cost of one column's term, in float32 and canonically."""
    p = formula.p
    if p == 2:
        return 0.034, 0.25 if formula.name == "cosine" else 0.15
    known = {1: (0.049, 0.15), math.inf: (0.049, 0.15), 3: (0.058, 0.3)}
    return known.get(p, (0.2, 0.6) if p <= 64 and 2 * p % 1 == 0 else (0.7, 18.0))
