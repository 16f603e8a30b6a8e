"""Search only the rows that a query may have: those of its group, and perhaps only earlier ones."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.search import Filter
from nearkin.search._machine import require_memory
from nearkin.spaces import Space

NO_ROW = -1
_STEPS, _LEAST_STEP = 20, 5000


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
        for block in (slice(start, start + step) for start in range(0, n, step)):
            points, own_groups, own_times = queries.take(block)
            allowed = Filter(
                same=_sides(groups, own_groups),
                other=_sides(np.arange(len(self)), None if own is None else own[block]),
                before=_sides(times, own_times),
            )
            found.distances[block], found.rows[block] = self._index.query(points, k, filter=allowed)
            advance(points.shape[0])
        np.multiply(found.distances, self._unit, out=found.distances)
        beyond = found.distances > self._within
        found.distances[beyond], found.rows[beyond] = np.inf, NO_ROW
        return found


def _sides(rows: Array | None, queries: Array | None) -> tuple[Array, Array] | None:
    return None if rows is None or queries is None else (rows, queries)
