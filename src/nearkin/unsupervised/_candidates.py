"""Search only the rows that a query may have: those of its group, and perhaps only earlier ones.

The rows are sorted by group and then by time, so each query's candidates are a run of them that
starts where its group does. A run is searched as a few halves, quarters and so on of its group.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.search import Index
from nearkin.search._machine import SMALL_BYTES, require_memory

NO_ROW = np.iinfo(np.int64).max
EARTH_KILOMETRES = 6371.0088
_LEAF = 128  # So few rows are all measured, and then filtered.
_KEPT_ROWS = 1000  # The index of a group this large is kept.
_STEP = 5000


class Rows(NamedTuple):
    """Points, with each one's group and time. A row whose group is -1 has and is no candidate."""

    points: Any
    groups: Array
    times: Array | None = None

    @classmethod
    def unrestricted(cls, points: Any) -> "Rows":
        return cls(points, np.zeros(points.shape[0], np.int64))

    def take(self, rows: Array) -> "Rows":
        times = None if self.times is None else self.times[rows]
        return Rows(self.points[rows], self.groups[rows], times)


class Found(NamedTuple):
    """Each query's neighbours, the nearest first, padded with infinity and `NO_ROW`."""

    distances: Array
    rows: Array

    def offer(self, queries: Array, distances: Array, rows: Array) -> None:
        """Keep, for some queries, the nearest of their neighbours so far and of these."""
        both = (
            np.hstack([self.distances[queries], distances]),
            np.hstack([self.rows[queries], rows]),
        )
        best = np.lexsort(both[::-1])[:, : self.rows.shape[1]]
        self.distances[queries], self.rows[queries] = (np.take_along_axis(a, best, 1) for a in both)


@dataclass(eq=False)
class Candidates:
    """Rows to search. With the metric "haversine", distances are in kilometres."""

    rows: Rows
    metric: str = "minkowski"
    p: float = 2
    within: float = np.inf

    def __post_init__(self) -> None:
        _, groups, times = self.rows
        self._times = np.empty(0) if times is None else np.unique(times[groups >= 0])
        keys = self._keys(self.rows)
        self._order = np.argsort(keys, kind="stable")
        self._sorted = keys[self._order]
        self._places = np.argsort(self._order)
        self._indexes: dict[int, tuple[Index, Array]] = {}

    def __len__(self) -> int:
        return len(self._order)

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
        n, k = len(queries.groups), min(k, len(self))
        wanted = k + (own is not None)
        if (n_bytes := 64 * n * wanted) > SMALL_BYTES:
            require_memory(n_bytes, "The results", "Ask for fewer neighbours.")
        found = Found(np.full((n, wanted), np.inf), np.full((n, wanted), NO_ROW))
        span = len(self._times) + 1
        starts, stops = (np.searchsorted(self._sorted, (queries.groups + i) * span) for i in (0, 1))
        ends = (
            stops if queries.times is None else np.searchsorted(self._sorted, self._keys(queries))
        )
        todo = np.flatnonzero((queries.groups >= 0) & (ends > starts))
        todo = todo[np.argsort(ends[todo], kind="stable")]
        advance(n - len(todo))
        for at in range(0, len(todo), _STEP):
            part = todo[at : at + _STEP]
            for each in np.split(part, 1 + np.flatnonzero(np.diff(starts[part]))):
                run = int(starts[each[0]]), int(stops[each[0]])
                self._search(queries.points, each, ends, *run, found, is_group=True)
            advance(len(part))
        if own is not None:
            others = found.rows != own[:, None]
            others &= others.cumsum(axis=1) <= k
            found = Found(*(part[others].reshape(n, k) for part in found))
        beyond = found.distances > self.within
        found.distances[beyond], found.rows[beyond] = np.inf, NO_ROW
        return found

    def _keys(self, rows: Rows) -> Array:
        """Return whole numbers that sort by group, and then by how many times are earlier."""
        ranks = 0 if rows.times is None else np.searchsorted(self._times, rows.times)
        keys: Array = rows.groups * (len(self._times) + 1) + ranks
        return keys

    def _search(
        self,
        points: Any,
        queries: Array,
        ends: Array,
        start: int,
        stop: int,
        found: Found,
        is_group: bool = False,
    ) -> None:
        """Offer each query the sorted rows from start to stop, as far as they precede its end."""
        queries = queries[ends[queries] > start]
        is_whole = ends[queries] >= stop
        is_leaf = stop - start <= _LEAF
        if len(asked := queries if is_leaf else queries[is_whole]):
            index, rows = self._index(start, stop, is_group and stop - start >= _KEPT_ROWS)
            k = len(rows) if is_leaf and not is_whole.all() else min(len(rows), found.rows.shape[1])
            distances, ids = index.query(points[asked], k)
            if self.metric == "haversine":
                distances *= EARTH_KILOMETRES
            early = self._places[rows[ids]] < ends[asked, None]
            found.offer(
                asked, np.where(early, distances, np.inf), np.where(early, rows[ids], NO_ROW)
            )
        if not (is_leaf or is_whole.all()):
            middle = (start + stop) // 2
            self._search(points, queries[~is_whole], ends, start, middle, found)
            self._search(points, queries[~is_whole], ends, middle, stop, found)

    def _index(self, start: int, stop: int, keep: bool) -> tuple[Index, Array]:
        if keep and start in self._indexes:
            return self._indexes[start]
        rows = np.sort(self._order[start:stop])  # So that the index breaks ties as the table does.
        points = self.rows.points if len(rows) == len(self) else self.rows.points[rows]
        built = Index(points, self.metric, self.p, copy=False), rows
        if keep:
            self._indexes[start] = built
        return built
