"""The C++ core. Arrays are C-contiguous; rows and queries are float64, float32 or uint8."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Rows: TypeAlias = NDArray[Any]
_Doubles: TypeAlias = NDArray[np.float64]
_Ids: TypeAlias = NDArray[np.int64]
_Mask: TypeAlias = NDArray[np.bool_] | None
# Nodes visited, and rows screened, listed, refined and verified.
_Work: TypeAlias = tuple[int, int, int, int, int]

SIMD_LEVELS: tuple[str, ...]  # those that this CPU runs, the fastest first
MOST_CODED_COLUMNS: int

def check_finite(rows: _Rows, copy: _Rows | None, threads: int) -> bool:
    """Say whether every value is finite, and in the same pass fill ``copy``."""

def plain_distances(
    rows: _Rows,
    queries: _Rows,
    ids: _Ids,
    metric: str,
    p: float,
    weights: _Doubles | None,
    distances: _Doubles,
) -> None:
    """Write the canonical distance from query i to each row in ``ids[i]``, by the scalar code."""

def drop_own(distances: _Doubles, ids: _Ids, own: _Ids) -> None:
    """Take ``own[i]``, or else the last entry, out of line i, packing the rest to the front."""

class Engine:
    """Searches borrowed rows: by verifying each, until a structure is built (once, at first).

    ``metric`` is "minkowski", "sqeuclidean" or "cosine". A call with ``most_verified`` is a trial:
    it gives up past that many canonical distances, and only its counts of work mean anything.
    """

    def __init__(
        self, rows: _Rows, metric: str, p: float, weights: _Doubles | None, level: str
    ) -> None: ...
    @property
    def distinct(self) -> int:
        """The rows that the structure holds, once frequent duplicates are folded."""
    @property
    def components(self) -> int:
        """The size of the fitted basis, or 0."""
    @property
    def nbytes(self) -> int: ...
    def build_tree(
        self, bound: str, split: str, pivot: str, leaf_size: int, threads: int, /
    ) -> None: ...
    def fit_basis(self, most: int, threads: int, /) -> float:
        """Prepare the screen "projected", and return the share of the energy that it keeps."""
    def build_codes(self, screen: str, threads: int, /) -> None: ...
    def nearest(
        self,
        queries: _Rows,
        distances: _Doubles,
        ids: _Ids,
        mask: _Mask,
        threads: int,
        most_verified: int | None,
    ) -> _Work:
        """Fill in the results, whose width is k. The mask must allow at least k rows."""
    def count(
        self,
        queries: _Rows,
        radii: _Doubles,
        counts: _Ids,
        mask: _Mask,
        threads: int,
        most_verified: int | None,
    ) -> _Work: ...
    def within(
        self,
        queries: _Rows,
        radii: _Doubles,
        offsets: _Ids,
        by_rank: bool,
        mask: _Mask,
        threads: int,
        most_bytes: int,
    ) -> tuple[_Doubles, _Ids, _Work]:
        """Return all queries' neighbours end to end; raise MemoryError past ``most_bytes``."""
