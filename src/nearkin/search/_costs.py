"""What each engine's steps cost, in nanoseconds on one core.

The figures were fitted on AVX2. The planner only compares them, so their scale doesn't matter, and
a misjudged ratio costs time and never an answer.
"""

import math
from typing import NamedTuple

from nearkin.search._engines import TREES, Formula


class Work(NamedTuple):
    """What a search did, as the core counts it."""

    nodes: float = 0
    screened: float = 0
    listed: float = 0
    refined: float = 0
    verified: float = 0


class Costs:
    """The prices of building and searching rows of one width under one metric."""

    def __init__(self, n_columns: int, formula: Formula) -> None:
        self.columns = n_columns
        self.l1 = formula.p == 1
        p = formula.p
        # A column's term, against a square: in float32 for the screens, and canonically.
        if p in (1, 2, math.inf):
            self.term, self.exact_term = (1.0, 1.0) if p == 2 else (1.3, 1.0)
        elif 2 * p == int(2 * p):
            self.term, self.exact_term = (2.0 if p == 3 else 4.0), 4.0
        else:
            self.term, self.exact_term = 14.0, 90.0
        if formula.family == "cosine":
            self.exact_term = 2.0

    def direct(self, n_rows: int) -> float:
        return n_rows * (1.5 + 0.2 * self.columns * self.exact_term)

    def build(self, kind: str, n_rows: int) -> float:
        d = self.columns
        if kind in TREES:
            return 30_000 + n_rows * (10 + 2 * d + (1 + 0.15 * d) * math.log2(1 + n_rows / 32))
        if kind == "floats":  # Nothing is stored, but each batch converts the rows.
            return 30_000 + n_rows * (8 + d)
        if kind == "projected":
            return 3e7 + n_rows * (100 + 6 * d)
        return 60_000 + n_rows * (40 + 1.2 * d)

    def search(self, kind: str, work: Work, components: int = 0) -> float:
        d = self.columns
        if kind in TREES:
            row = 0.3 + d * (0.06 * self.term + (0.06 if d > 16 else 0.02))
        elif kind == "floats":
            row = 0.03 + d * (0.03 * self.term + 0.005)
        elif kind == "shorts":
            row = 0.06 + d * 0.012
        elif self.l1:
            row = 0.09 + d * 0.008
        else:
            row = 0.06 + (components or d) * 0.0055
        return (
            work.nodes * (25 + d * (0.6 + 0.5 * self.term))
            + work.screened * row
            + work.listed * (3 if kind in TREES else 20)
            + work.refined * (20 + 0.12 * d)
            + work.verified * (15 + 0.3 * d + 0.2 * d * self.exact_term)
        )
