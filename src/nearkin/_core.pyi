"""The C++ core. Arrays are C-contiguous; rows and queries are of a type that an index stores."""

from collections.abc import Callable
from typing import Any, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

_Matrix: TypeAlias = NDArray[Any]
_Doubles: TypeAlias = NDArray[np.float64]
_Ids: TypeAlias = NDArray[np.int64]
# Row starts, columns (ascending in each row), values (one per line) and the number of columns.
_Sparse: TypeAlias = tuple[_Ids, NDArray[np.int32], _Matrix, int]
# The name, p and the parameters.
_Formula: TypeAlias = tuple[str, float, _Doubles | None]
_Request: TypeAlias = tuple[Any, ...]  # a `search._request.Request`
# The threads; the bytes past which the call is a MemoryError; and for a trial, whose answer means
# nothing, the queries that it stands for and the most canonical distances.
_Limits: TypeAlias = tuple[int, int, tuple[int, int] | None]
# The collector's arrays, and the work: nodes visited; rows screened, listed, refined and verified;
# rows screened in a tree's bytes; and queries sorted.
_Response: TypeAlias = tuple[tuple[Any, ...], tuple[int, int, int, int, int, int, int]]
# Row starts, and the index (int32) and the value (float32) of each term that is not zero.
_Terms: TypeAlias = tuple[_Matrix, _Matrix, _Matrix]
# The float32 targets, the number of scores, and the name of the loss.
_Targets: TypeAlias = tuple[_Matrix, int, str]
# The terms, the width, the depth and the outputs. See core/learning/learning.hpp.
_Network: TypeAlias = tuple[int, int, int, int]

SIMD_LEVELS: tuple[str, ...]  # those that this CPU runs, the fastest first
MOST_GRID_COLUMNS: int
PACKET_LIMITS: tuple[int, int, int, int]
MOST_CODED_COLUMNS: int
GRAPH_DEGREE: int

class Engine:
    """Searches borrowed rows. See `search._planner._engine.Engine`."""

    @overload
    def __init__(
        self,
        rows: _Matrix,
        formula: _Formula,
        level: str,
        kind: str,
        split: str,
        pivot: str,
        leaf_size: int,
        most_components: int,
        look_cost: float,
        threads: int,
        /,
    ) -> None: ...
    @overload
    def __init__(
        self,
        rows: _Matrix,
        formula: _Formula,
        level: str,
        edges: NDArray[np.uint32] | None,
        advance: Callable[[float], object],
        threads: int,
        /,
    ) -> None:
        """Build a graph, or restore one. ``advance`` is told each further share that is done."""
    def search(self, request: _Request, limits: _Limits, queries: _Matrix, /) -> _Response: ...
    def walk(
        self, request: _Request, limits: _Limits, queries: _Matrix, width: float, held_out: bool, /
    ) -> _Response:
        """Search the graph. See `Effort` in core/graph/graph.hpp."""
    def copy_edges(self, edges: NDArray[np.uint32]) -> None: ...
    @property
    def distinct(self) -> int:
        """The rows that the structure holds, once frequent duplicates are folded."""
    @property
    def components(self) -> int:
        """The size of the fitted basis, or 0."""
    @property
    def nbytes(self) -> int: ...

class InvertedIndex:
    """Searches borrowed sparse rows."""

    def __init__(self, rows: _Sparse, formula: _Formula, /) -> None: ...
    def search(self, request: _Request, limits: _Limits, queries: _Sparse, /) -> _Response: ...

def scan_formula(
    request: _Request,
    limits: _Limits,
    queries: _Matrix,
    rows: _Matrix,
    formula: _Formula,
    level: str,
    /,
) -> _Response:
    """Search by one of the formulas in core/simd/direct/direct.cpp."""

def rank_table(request: _Request, limits: _Limits, distances: _Matrix, /) -> _Response:
    """Rank given distances: a line for each query, and a column for each row."""

def rank_lists(
    request: _Request,
    limits: _Limits,
    distances: _Doubles,
    ids: _Ids,
    offsets: _Ids,
    n_rows: int,
    /,
) -> _Response:
    """Rank the given distances of each query's listed rows."""

def measure_lists(
    formula: _Formula, rows: _Matrix, queries: _Matrix, ids: _Ids, offsets: _Ids, threads: int, /
) -> _Doubles:
    """Return the canonical distances of each query's listed rows, by the scalar code."""

def centre_rows(rows: _Matrix, centred: _Doubles, threads: int) -> None:
    """Write each row less its mean, times a power of two."""

def check_finite(rows: _Matrix, copy: _Matrix | None, threads: int) -> bool:
    """Say whether every value is finite, and in the same pass fill ``copy``."""

def project(level: str, terms: _Terms, map: _Matrix, points: _Matrix) -> None:
    """Write terms times a float32 map of 16, 32, ... columns, in the same bits at any level."""

def class_share_loss(
    level: str, norms: _Doubles, classes: _Doubles, first: int, pairs: _Doubles, sums: _Doubles
) -> float:
    """Turn the dot products of the points from ``first`` on into pulls. See simd/kernels.hpp."""

def run_networks(
    level: str, shape: _Network, weights: _Matrix, terms: _Terms, sums: _Matrix
) -> None:
    """Add the outputs of each line of weights to ``sums``, in the same bits at any level."""

def descend(
    level: str,
    shape: _Network,
    state: _Matrix,
    terms: _Terms,
    targets: _Targets,
    batches: _Ids,
    steps_done: int,
    seed: int,
    settings: tuple[float, float, float, float],
) -> None:
    """Take a step for each line of rows, with this rate, dropout, damping and decay.

    The state has four lines: the weights, their two moments, and their average.
    """

def bin_columns(edges: tuple[_Matrix, ...], columns: _Matrix, bins: _Matrix) -> None:
    """Write the uint16 bins of float32 numbers, given all columns' edges and where each's start."""

class Forest:
    """Edges, and the nodes, starts and leaves of trees. See core/learning/forest.hpp."""

    def __init__(self, edges: tuple[_Matrix, ...], trees: tuple[_Matrix, ...], /) -> None: ...
    def add_leaves(self, columns: _Matrix, begin: int, end: int, sums: _Matrix) -> None:
        """Add each row's leaves in some of the trees to its line of ``sums``."""

class Booster:
    """Learns from the first rows, which have targets, and keeps all rows' ``scores`` up to date."""

    def __init__(
        self, bins: _Matrix, levels: _Matrix, targets: _Targets, scores: _Matrix, seed: int
    ) -> None: ...
    def add_trees(self, count: int, rate: float, leaves: int, column_share: float, /) -> None: ...
    def trees(self) -> tuple[bytes, bytes, bytes, bytes]:
        """Return the nodes, starts and leaves for a `Forest`, and each node's float32 gain."""
