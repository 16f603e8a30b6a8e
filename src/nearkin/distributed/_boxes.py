"""Skip the shards whose box provably holds no neighbour.

A query first searches the shards whose boxes are nearest to it. That gives an upper bound on the
distance to its k-th neighbour, and a second round searches only the boxes within that bound.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.base._validation import Array, is_sparse
from nearkin.distributed._shard import Found, Shard
from nearkin.search import Index

# Distances that depend on each column's difference alone, and never fall as one grows.
_MONOTONE = frozenset(
    {"minkowski", "p", "euclidean", "l2", "sqeuclidean", "seuclidean"}
    | {"manhattan", "cityblock", "l1", "chebyshev", "infinity"}
)
# Far more than the rounding of a distance, which is a few units in the last place per column.
_SLACK = 1e-6
_TINY = 1e-300


@dataclass
class Boxes:
    """Each shard's bounding box, and an index of one row of zeros that measures differences."""

    boxes: Array  # (shards, 2, columns)
    origin: Index

    @classmethod
    def if_useful(cls, boxes: list[Any], origin: Index, metric: Any) -> "Boxes | None":
        """Return None where boxes bound nothing, or overlap so much that one round is quicker."""
        if metric not in _MONOTONE or any(box is None for box in boxes):
            return None
        low, high = np.stack(boxes, axis=1) / 2  # Halved, so that differences can't overflow.
        shared, whole = high.min(0) - low.max(0), high.max(0) - low.min(0)
        return cls(np.array(boxes), origin) if (shared < whole / 4).any() else None

    def lower_bounds(self, block: Any, position: int) -> Array:
        """Return distances that no row of one shard is nearer than.

        No row in a box differs from the query, in any column, by less than the box does. Rounding
        a difference keeps that order, and the metric is monotone in the differences.
        """
        if is_sparse(block) or not len(block):
            return np.zeros(block.shape[0])
        low, high = self.boxes[position]
        largest = np.finfo(np.float64).max
        with np.errstate(over="ignore"):
            gaps = np.abs(block - block.clip(low, high)).clip(max=largest)
        distances = self.origin.query(gaps, 1, n_jobs=1)[0][:, 0]
        bounds: Array = distances.clip(max=largest) * (1 - _SLACK) - _TINY
        return bounds

    def nearest(self, block: Any) -> Array:
        """Return each query's lower bound for its nearest box."""
        least = np.full(block.shape[0], np.inf)
        for position in range(len(self.boxes)):
            np.minimum(least, self.lower_bounds(block, position), out=least)
        return least

    def search(
        self,
        position: int,
        shard: Shard,
        block: Any,
        k: int,
        n_jobs: int,
        first: int | None,
        nearest: Array,
        reach: Array | None = None,
    ) -> Found:
        """Search one shard in the first round or, given the queries' `reach`, in the second."""
        bounds = self.lower_bounds(block, position)
        # A row at exactly the reach can still rank first by its number, so that box is searched.
        wanted = bounds == nearest if reach is None else (bounds > nearest) & (bounds <= reach)
        return shard.search(block, k, n_jobs, first, wanted)


def reach(first_round: Found) -> Array:
    """Return the distance within which each query is sure to have k neighbours."""
    return first_round.distances[:, -1].copy()
