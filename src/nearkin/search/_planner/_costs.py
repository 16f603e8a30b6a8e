"""What each engine's steps cost, in nanoseconds on one core.

The figures are a least-squares fit of times to counted work, on AVX2, and are mostly within a third
of the truth; ``python -m benchmarks.costs`` measures them again. The planner only compares them,
and a misjudged ratio costs time and never an answer.
"""

import math
from typing import NamedTuple

from nearkin.search._machine import simd_level
from nearkin.search._planner._engines import (
    TREES,
    Formula,
)

# With VNNI the integer screens take this share of their time, and all else takes as long.
_SCAN_SHARES = {"avxvnni": 0.75, "avx512": 0.5}


class Work(NamedTuple):
    """What a search did, as the core counts it."""

    nodes: float = 0
    screened: float = 0
    listed: float = 0
    refined: float = 0
    verified: float = 0
    found: float = 0


class Costs:
    """The prices of building and searching rows of one shape under one metric."""

    def __init__(self, n_rows: int, n_columns: int, formula: Formula, values: float = 0) -> None:
        """``values`` are those in a row that are not zero, which only an inverted index minds."""
        self._rows, self._columns, self._values = n_rows, n_columns, values
        p = self._p = formula.p
        # One column's term, in float32 and then canonically.
        if p == 2:
            self._term, self._exact = 0.034, 0.25 if formula.name == "cosine" else 0.15
        elif p in (1, math.inf):
            self._term, self._exact = 0.049, 0.15
        elif p == 3:
            self._term, self._exact = 0.058, 0.3
        elif p <= 64 and 2 * p == int(2 * p):
            self._term, self._exact = 0.2, 0.6
        else:
            self._term, self._exact = 0.7, 18.0

    def direct(self, k: int) -> float:
        """Return the cost of one query that verifies every row."""
        return self._rows * (3 + self._columns * self._exact) + 50 * self.leaders(k)

    def leaders(self, k: int) -> float:
        """Return how many rows, taken in random order, are among the nearest k when they come."""
        return k * (1 + math.log(self._rows / k)) if k else 0

    def filtering(
        self, among: int, kind: str, rate: float, count: int, k: int
    ) -> tuple[float, float]:
        """Return the costs of masking, and of gathering, these rows among so many others.

        An engine of this kind holds them all, and answers one of the ``count`` queries at ``rate``.
        """
        share, direct = self._rows / among, count * self.direct(k)
        if kind == "direct":
            masked, built = count * among + direct, self.build("bytes") + direct / 16
        else:
            # Rows are listed before the mask is asked, and until k that it allows are found.
            masked = count * (rate + 8 * min(self.leaders(k) / share, among))
            built = self.build(kind, 64) + count * rate * (1 if kind in TREES else share)
        copying = 3e4 + 0.2 * among + self._rows * (12 + 1.2 * self._columns)
        return masked, copying + min(direct, built)

    def build(self, kind: str, components: int = 0) -> float:
        n, d = self._rows, self._columns
        if kind in TREES:
            return 8e4 + n * (16 + 1.1 * d + (0.35 + 0.24 * d) * math.log2(1 + n / 32))
        if kind == "inverted":
            return 5e4 + n * (40 + 0.4 * d + 30 * self._values)
        if kind == "floats":  # Nothing is stored: each batch converts the rows.
            return 4e4 + 1000 * d
        if kind == "projected":
            return 300 * d * components + n * (100 + d * (2 + 0.035 * components))
        if self._p == 1:
            return 1.7e5 + 3000 * d + n * (22 + 0.8 * d)
        return 6e4 + 1000 * d + n * (40 + 1.4 * d)

    def search(self, kind: str, work: Work, components: int = 0, batch: int = 1000) -> float:
        """Return the cost of one query among a batch of that many."""
        d = self._columns
        if kind == "inverted":  # It counts the entries of its lists as refined.
            lists = 0.5 * work.screened + 1.5 * work.refined + 12 * work.listed
            return d + 3e4 / batch + lists + work.verified * (30 + 12 * self._values)
        # A scan pays for whole tiles of queries, but one query alone mostly waits for memory.
        waste = max(1, 6 / batch) * _SCAN_SHARES.get(simd_level(), 1)
        if batch == 1 and self._p == 2:
            waste = 3
        if kind in TREES:
            row = 0.25 + 1.15 * d * self._term
        elif kind == "floats":
            row = (0.11 + d * self._term) * max(1, 4 / batch) + (6 + d) / min(batch, 240)
        elif kind == "shorts":
            row = (0.16 + d * 0.016) * waste
        else:
            row = (0.19 + (components or d) * 0.0086) * waste
        return (
            work.nodes * (30 + d * (1.1 + 8 * self._term))
            + work.screened * row
            + work.listed * (7 if kind in TREES else 16)
            + work.refined * (20 + 0.15 * d)
            + work.verified * (18 + d * (0.3 + self._exact))
        )
