"""The two interfaces behind an index: a metric, and the searcher that it makes for some rows."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearkin.search._input import finite_rows

Rows: TypeAlias = NDArray[Any]
Doubles: TypeAlias = NDArray[np.float64]
Ids: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_] | None
Nearest: TypeAlias = tuple[Doubles, Ids]
# All queries' distances and rows end to end, and where each query's begin.
Ragged: TypeAlias = tuple[Doubles, Ids, Ids]


class Settings(NamedTuple):
    """The user's choices that bear on speed alone."""

    algorithm: str = "auto"
    leaf_size: int | None = None
    split: str = "variance"
    pivot: str = "mean"
    n_jobs: int | None = None


class Searcher(Protocol):
    """Searches fixed rows, which it names by position. All arguments have been checked.

    A mask has one entry a row, and allows at least k of them.
    """

    def nearest(self, queries: Rows, k: int, mask: Mask, n_jobs: int | None) -> Nearest:
        """Return new C-contiguous arrays, each line ordered by (distance, row)."""

    def within(
        self, queries: Rows, radii: Doubles, by_rank: bool, mask: Mask, n_jobs: int | None
    ) -> Ragged:
        """Return the rows within each radius, by (distance, row) or else by row."""

    def count(self, queries: Rows, radii: Doubles, mask: Mask, n_jobs: int | None) -> Ids:
        """Return how many rows lie within each radius."""


class Metric(ABC):
    """A distance with its parameters checked, fitted and frozen."""

    sparse = False  # whether `check` and the searchers take sparse rows
    p: float | None = None  # Minkowski's power, if the name or a parameter settles it

    def __init__(self, params: dict[str, Any] | None = None) -> None:
        # With the metric's name and p, these make the same metric again.
        self.params = dict(params or {})

    def check(self, X: Any, name: str, copy: bool, n_jobs: int | None) -> Rows:
        """Return dense or sparse rows in the form that this metric's searchers take."""
        return finite_rows(X, name, copy, n_jobs)

    @abstractmethod
    def searcher(self, rows: Rows, ids: Ids | int, settings: Settings) -> Searcher:
        """Return a searcher of at least one row, which it borrows. An int is the first id."""
