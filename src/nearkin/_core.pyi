"""The C++ core. Arrays are C-contiguous; rows and queries are float64, float32 or uint8."""

import enum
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
    def build_projected(self, most_components: int, least_energy: float, threads: int, /) -> None:
        """Build the screen "projected", or "bytes" if a basis would keep less of the energy."""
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

# k (or 0), the radii (or None), whether only to count, whether to sort by rank, the mask, the
# threads, and the most bytes. A search that is given one returns what `Engine.nearest` fills in, or
# the counts, or (distances, rows, offsets). A level is a position in SIMD_LEVELS.
_Question: TypeAlias = tuple[int, _Doubles | None, bool, bool, _Mask, int, int]
# Row starts, columns (ascending in each row), values (one a line) and the number of columns.
_Compressed: TypeAlias = tuple[_Ids, NDArray[np.int32], _Rows, int]

class ColumnMetric(enum.Enum):
    hamming = ...
    canberra = ...
    braycurtis = ...

class BitMetric(enum.Enum):
    hamming = ...
    jaccard = ...
    dice = ...
    rogerstanimoto = ...
    russellrao = ...
    sokalsneath = ...
    yule = ...

class SparseMetric(enum.Enum):
    manhattan = ...
    euclidean = ...
    sqeuclidean = ...
    cosine = ...

def search_columns(
    question: _Question, metric: ColumnMetric, rows: _Rows, queries: _Rows, level: int, /
) -> Any: ...
def search_nan(
    question: _Question,
    origin: _Doubles,
    scale: float,
    squared: bool,
    rows: _Rows,
    queries: _Rows,
    level: int,
    /,
) -> Any:
    """Search by nan_euclidean. It is fastest if ``(rows - origin) * scale`` is about 1 in size."""

def search_bits(
    question: _Question, metric: BitMetric, rows: _Rows, queries: _Rows, columns: int, level: int, /
) -> Any:
    """Search rows of ``columns`` bits, packed and padded with zeros to whole words of 64."""

def search_table(question: _Question, distances: _Rows, /) -> Any:
    """Rank given distances: a line for each query, and a column for each row."""

def search_lists(
    question: _Question, distances: _Doubles, ids: _Ids, offsets: _Ids, n_rows: int, /
) -> Any:
    """Rank the given distances of each query's listed rows, at least k of which are allowed."""

def measure_lists(
    rows: _Rows,
    queries: _Rows,
    ids: _Ids,
    offsets: _Ids,
    whitener: _Doubles | None,
    distances: _Doubles,
    threads: int,
) -> None:
    """Write the listed rows' Mahalanobis distances or, with no whitener, their haversines."""

def centre_rows(rows: _Rows, centred: _Doubles, threads: int) -> None:
    """Write each row less its mean, times a power of two."""

class InvertedIndex:
    """Searches borrowed sparse rows."""

    def __init__(self, rows: _Compressed, metric: SparseMetric, /) -> None: ...
    def search(self, question: _Question, queries: _Compressed, /) -> Any: ...
