"""What runs on the workers: searching one shard, and merging what shards found."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from nearkin.base._validation import Array, is_sparse
from nearkin.distributed._partitions import rows_from
from nearkin.estimators import NearestNeighbors
from nearkin.search import Filter, Index

# Fills the places that a small shard can't. It ranks after any real row, even at infinity.
_NOBODY = np.iinfo(np.int64).max


@dataclass
class Found:
    """The k nearest rows so far, for some of a block's queries."""

    queries: Array  # Their ascending positions in the block.
    distances: Array  # (queries, k)
    ids: Array  # (queries, k): row numbers in the whole training set.
    targets: Array  # (queries, k, outputs): values or class codes.

    @classmethod
    def nothing(cls, queries: Array, k: int, like: Array) -> "Found":
        """Return empty places, for targets with the type and the outputs of ``like``."""
        shape = (len(queries), k)
        targets = np.zeros((*shape, like.shape[-1]), like.dtype)
        return cls(queries, np.full(shape, np.inf), np.full(shape, _NOBODY), targets)

    def __sizeof__(self) -> int:
        return self.distances.nbytes + self.ids.nbytes + self.targets.nbytes


@dataclass
class Shard:
    """One partition of the training rows, indexed."""

    index: Index
    start: int  # The number of its first row in the whole training set.
    targets: Array  # (rows, outputs)

    @classmethod
    def build(
        cls,
        rows: Any,
        y: Any,
        start: int,
        length: int,
        parameters: dict[str, Any],
        encode: Callable[[Any], Array] | None,
    ) -> "Shard":
        if rows.shape[0] != length or (y is not None and len(y) != length):
            raise ValueError(
                "The partitions of X or y have other lengths than Dask gave for them before. If "
                "they are drawn at random, call persist() on the collection first."
            )
        with rows_from(start):
            index = NearestNeighbors(**parameters).fit(rows)._index
            return cls(index, start, encode(y) if encode else np.empty((len(index), 0)))

    def box(self) -> Array | None:
        """Return each column's least and greatest value, in shape (2, columns)."""
        rows = self.index.rows
        return None if is_sparse(rows) else np.array([rows.min(0), rows.max(0)], np.float64)

    def own_rows(self, first: int, last: int) -> Any:
        return self.index.rows[first:last].copy()

    def search(
        self, block: Any, k: int, n_jobs: int, first: int | None, wanted: Array | None = None
    ) -> Found:
        """Search for a block's queries, or only for those that are `wanted`.

        If they are the training rows from number ``first`` on, none is its own neighbour.
        """
        queries = np.arange(block.shape[0]) if wanted is None else np.flatnonzero(wanted)
        found, size, others = Found.nothing(queries, k, self.targets), len(self.index), None
        if first is not None and 0 <= first - self.start < size:
            others = Filter(other=(np.arange(size), queries + (first - self.start)))
        if len(queries) and (k := min(k, size - (others is not None))):
            chosen = block if len(queries) == block.shape[0] else block[queries]
            found.distances[:, :k], rows = self.index.query(chosen, k, filter=others, n_jobs=n_jobs)
            found.ids[:, :k] = rows + self.start
            found.targets[:, :k] = self.targets[rows]
        return found

    def __sizeof__(self) -> int:
        """Tell Dask the weight of a shard, so that it spreads them and spills them in time."""
        rows = self.index.rows
        held: int = 2 * rows.data.nbytes if is_sparse(rows) else rows.nbytes + 3 * rows.size
        return held + 24 * len(self.index) + self.targets.nbytes


def merge(*answers: Found) -> Found:
    """Keep each query's k best of several shards' answers, ranked by distance and then by row."""
    return reduce(_merge_two, answers)


def _merge_two(a: Found, b: Found) -> Found:
    if not len(a.queries) or not len(b.queries):
        return a if len(a.queries) else b
    k = a.ids.shape[1]
    both = Found.nothing(np.union1d(a.queries, b.queries), 2 * k, a.targets)
    for found, half in (a, slice(k)), (b, slice(k, None)):
        places = both.queries.searchsorted(found.queries), half
        both.distances[places], both.ids[places] = found.distances, found.ids
        both.targets[places] = found.targets
    best = np.arange(len(both.queries))[:, None], np.lexsort((both.ids, both.distances))[:, :k]
    return Found(both.queries, both.distances[best], both.ids[best], both.targets[best])
