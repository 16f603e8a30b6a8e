"""Search only the rows that a query may have: those of its group, and perhaps only earlier ones."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nearkin.base._validation import Array
from nearkin.search import Filter, Index
from nearkin.search._machine import require_memory
from nearkin.spaces import MixedSpace, Space

NO_ROW = -1
_STEPS, _LEAST_STEP = 20, 5000
_OWN_BLANK = 0.05  # Much more would hide the duplicates of rows that lack an optional cell.
_UNSHARED = 1e-8  # Keeps a copy ahead of a row that only has more cells.


class Rows(NamedTuple):
    """Points, with each one's group and time. A row whose group is -1 has and is no candidate."""

    points: Any
    groups: Array | None = None
    times: Array | None = None

    def take(self, rows: Array | slice) -> "Rows":
        return Rows._make(None if part is None else part[rows] for part in self)


class Found(NamedTuple):
    """Each query's neighbours, the nearest first, padded with infinity and `NO_ROW`."""

    distances: Array
    rows: Array


_Search = Callable[[Any, int, Filter], Found]


class Candidates:
    """Rows to search, up to a distance."""

    def __init__(self, space: Space, rows: Rows, within: float = np.inf) -> None:
        self._index, self._unit = space.index(rows.points), space.unit
        groups = None if rows.groups is None else np.where(rows.groups < 0, -2, rows.groups)
        self._rows, self._within = rows._replace(groups=groups), within

    def __len__(self) -> int:
        return len(self._index)

    def nearest(
        self,
        queries: Rows,
        k: int,
        own: Array | None = None,
        advance: Callable[[int], object] = int,
    ) -> Found:
        """Return up to k candidates for each query, other than its ``own`` row.

        Equal distances go to the earlier row. ``advance`` is told how many more queries are done.
        """
        n, k, (_, groups, times) = queries.points.shape[0], min(k, len(self)), self._rows
        require_memory(64 * n * k, "The results", "Ask for fewer neighbours.")
        found = Found(np.empty((n, k)), np.empty((n, k), np.int64))
        step = max(_LEAST_STEP, len(self) // _STEPS)
        for block, search in self._searches(queries.points, step):
            points, own_groups, own_times = queries.take(block)
            allowed = Filter(
                same=_sides(groups, own_groups),
                other=_sides(np.arange(len(self)), None if own is None else own[block]),
                before=_sides(times, own_times),
            )
            found.distances[block], found.rows[block] = search(points, k, allowed)
            advance(points.shape[0])
        np.multiply(found.distances, self._unit, out=found.distances)
        beyond = found.distances > self._within
        found.distances[beyond], found.rows[beyond] = np.inf, NO_ROW
        return found

    def _searches(self, points: Any, step: int) -> Iterator[tuple[Array | slice, _Search]]:
        """Yield blocks of queries, each with the way to answer it."""
        for start in range(0, points.shape[0], step):
            yield slice(start, start + step), self._by_all_axes

    def _by_all_axes(self, points: Any, k: int, allowed: Filter) -> Found:
        return Found(*self._index.query(points, k, filter=allowed))


class KnownCells(Candidates):
    """Rows to search by the cells that each query has, so that its blanks favour no row.

    If they are ``charged``, each blank adds a little to all but a copy, so that 0 means a copy.

    No one Euclidean space gives that distance. But its square is linear in a row's point and in the
    squared length of each of its features, so those are searched by the inner product.
    """

    def __init__(
        self, space: MixedSpace, rows: Rows, within: float = np.inf, charged: bool = True
    ) -> None:
        super().__init__(space, rows, within)
        self._space, self._charged = space, charged

    def _blanks(self, points: Any) -> Array:
        """Return the height of each feature's blank, which is 0 where there is a cell."""
        heights = points[:, axes := self._space.blank_axes]
        return np.asarray(
            (heights.toarray() if sparse.issparse(heights) else heights) * (axes >= 0)
        )

    def _searches(self, points: Any, step: int) -> Iterator[tuple[Array | slice, _Search]]:
        has_blanks = self._blanks(points).any(axis=1)
        for chosen, search in (~has_blanks, self._by_all_axes), (has_blanks, self._by_known_axes):
            rows = np.flatnonzero(chosen)
            yield from ((rows[start : start + step], search) for start in range(0, len(rows), step))

    @cached_property
    def _products(self) -> "_Products":
        points, members = self._rows.points, self._space.membership()
        blocks = (points[start : start + _LEAST_STEP] for start in range(0, len(self), _LEAST_STEP))
        lengths = [sparse.csr_array(block.astype(np.float64) ** 2 @ members) for block in blocks]
        return _Products(points, sparse.vstack(lengths, "csr"))

    def _by_known_axes(self, points: Any, k: int, allowed: Filter) -> Found:
        heights, points = self._blanks(points), points.astype(np.float64)
        blank, axes = heights > 0, self._space.blank_axes
        kept = sparse.coo_array(points)
        kept.data[blank[kept.row, self._space.owners[kept.col]]] = 0
        own = np.bincount(kept.row, kept.data**2, len(blank))
        queries = kept.tocsr()
        if self._charged:
            rows, features = np.nonzero(blank)
            bonus = _UNSHARED / 2 / heights[blank].astype(np.float64), (rows, axes[features])
            queries += sparse.csr_array(bonus, points.shape)
            own += _UNSHARED * blank.sum(axis=1)
        squares, found = self._products.nearest(queries, ~blank, k, allowed)
        squares += own[:, None]
        squares[squares < _UNSHARED / 2 + 1e-14 * (own[:, None] + self._products.magnitude)] = 0
        if self._charged:
            charges = _OWN_BLANK * (blank * self._space.fitted["weights"] ** 2).sum(axis=1)
            squares += (squares > 0) * charges[:, None]
        return Found(np.sqrt(squares), found)


class _Products:
    """Points, each followed by its features' squared lengths, to search by the inner product.

    Sparse rows have no such metric. So a further axis makes them all as long, whereupon the nearest
    has the largest product. Rounding then grows with ``magnitude``.
    """

    def __init__(self, points: Any, lengths: Any) -> None:
        self._is_sparse, self.magnitude = sparse.issparse(points), 0.0
        if not self._is_sparse:
            self._index = Index(np.hstack([points, lengths.toarray()]), "inner_product", copy=False)
            return
        self._scale = float(lengths.max()) ** 0.5 or 1.0
        shrunk = lengths / self._scale
        squares = lengths.sum(axis=1) + (shrunk**2).sum(axis=1)
        self._square = squares.max()
        # Later rows are a hair longer, so that rounding doesn't settle ties.
        rest = self._square - squares + np.linspace(0, _UNSHARED / 10, len(squares))
        rows = sparse.hstack([points, shrunk, sparse.csr_array(np.sqrt(rest)[:, None])], "csr")
        self._index = Index(rows, "sqeuclidean", copy=False)
        self.magnitude = self._square + lengths.shape[1] * self._scale**2

    def nearest(self, points: Any, counted: Array, k: int, allowed: Filter) -> tuple[Array, Array]:
        """Return the least squared distances over the counted features, and their rows.

        The queries' own squared lengths are left out.
        """
        if not self._is_sparse:
            queries = np.hstack([2 * points.toarray(), -1.0 * counted])
            return self._index.query(queries, k, filter=allowed)
        more = np.c_[counted * -self._scale / 2, np.zeros(len(counted))]
        queries = sparse.hstack([points, sparse.csr_array(more)], "csr")
        squares, rows = self._index.query(queries, k, filter=allowed)
        return squares - ((queries**2).sum(axis=1) + self._square)[:, None], rows


def _sides(rows: Array | None, queries: Array | None) -> tuple[Array, Array] | None:
    return None if rows is None or queries is None else (rows, queries)
