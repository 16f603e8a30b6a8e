"""The engine that may miss neighbours: a graph of the rows, which a query walks.

It is not among the exact engines of `_planner`: `_approximate` says when to use it.
"""

import sys
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

import nearkin._core as core
from nearkin.base._progress import progress_bar
from nearkin.search._machine import require_memory, simd_level
from nearkin.search._planner._engine import Engine
from nearkin.search._planner._trials import Work

Edges: TypeAlias = NDArray[np.uint32]  # `core.GRAPH_DEGREE` for each distinct row, in one line

# A build of so many nanoseconds shows its progress, if someone may be watching.
_LONG_BUILD = 2e9


class Graph(Engine):
    """Its ``search`` also takes a width, and whether each query's own row is held out."""

    name = "graph"

    def serves(self) -> bool:
        name, p, _ = self.formula
        is_free = self.settings.algorithm == "auto"
        return is_free and p == 2 and name != "periodic" and self.d <= core.MOST_CODED_COLUMNS

    def build(self, threads: int = 1, edges: Edges | None = None) -> "Graph":
        """Build it, or only encode the edges of an earlier build."""
        if not self.serves():
            raise ValueError("it has a graph that its metric or algorithm can't use.")
        remedy = "Leave out recall: the exact search needs less."
        require_memory(self.n * (1500 + 3 * self.d // 2), "The graph and its building", remedy)
        is_watched = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        shown = is_watched and edges is None and self.build_cost() > _LONG_BUILD * threads
        with progress_bar("Building the graph", 1, shown) as advance:
            self.core = core.Engine(self.rows, self.formula, simd_level(), edges, advance, threads)
        self.search = self.core.walk
        return self

    def edges(self) -> Edges:
        edges = np.empty(self.core.distinct * core.GRAPH_DEGREE, np.uint32)
        self.core.copy_edges(edges)
        return edges

    def build_cost(self) -> float:
        return 1e7 + 2e5 * self.d + self.n * (2e4 + 10 * self.d)

    def cost(self, work: Work, batch: int = 1000) -> float:
        """A visit counts as a node."""
        return 1000 + 3 * self.d + work.nodes * (150 + 0.15 * self.d) + self._verifying(work)

    def least_cost(self, k: int, allowed: int) -> float:
        """Return what a query costs on rows that suit a graph, when so many of them are allowed."""
        return self.cost(Work(nodes=10 + 2 * k * self.n / allowed, verified=k))
