"""The pairs of rows that are worth comparing: each row's nearest, by the rare keys that they share.

A key is a word, a run of three characters, or two cells together. Keys that many rows have say
little and cost much, so the commonest are left out until the search is linear in the rows.
"""

from collections.abc import Callable
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nearkin.base._validation import Array
from nearkin.search import Index
from nearkin.unsupervised._link._fields import Field

_WORK, _WORK_PER_ROW = 60_000_000, 400  # Entries of the inverted index that a search may visit.
_PAIRS = 600_000
_NEIGHBORS = (10, 40)
_FARTHEST = 0.999  # Rows that share no key are at 1, and so the index never looks at them.
_PAIRED_FIELDS = 8
_BLOCK_ROWS = 20_000
_ROWS_WITH_RUNS = 200_000  # In more rows, nearly every run is too common.


class Pairs(NamedTuple):
    """Pairs of rows, with the lower number first."""

    first: Array
    second: Array

    def take(self, which: Array | slice) -> "Pairs":
        return Pairs(self.first[which], self.second[which])

    def both_ways(self) -> "Pairs":
        return Pairs(np.append(self.first, self.second), np.append(self.second, self.first))

    def keys(self) -> Array:
        """Return one number for each pair, by which pairs sort."""
        return np.asarray(self.first.astype(np.int64) << 32 | self.second)


class Sides(NamedTuple):
    """The distinct rows: how many ``copies`` each has, and how many are the first table's."""

    copies: Array
    n_first: int
    one_to_one: bool

    @property
    def n(self) -> int:
        return len(self.copies)

    @property
    def are_two(self) -> bool:
        return self.n_first < self.n

    @property
    def n_pairs(self) -> int:
        return self.n_first * (self.n - self.n_first) or self.n * (self.n - 1) // 2

    def random_pairs(self, size: int) -> Pairs:
        """Draw about so many of all possible pairs, the same ones on every run."""
        rng = np.random.default_rng(0)
        first = rng.integers(self.n_first, size=size, dtype=np.int32)
        second = rng.integers(self.n_first % self.n, self.n, size, np.int32)
        return Pairs(first, second).take((first != second) | (self.n == 1))


def distinct_pairs(first: Array, second: Array) -> Pairs:
    keys = np.sort(Pairs(np.minimum(first, second), np.maximum(first, second)).keys())
    keys = keys[np.diff(keys, prepend=-1) != 0]
    return Pairs((keys >> 32).astype(np.int32), (keys & 0xFFFFFFFF).astype(np.int32))


def candidate_pairs(fields: list[Field], sides: Sides, advance: Callable[[float], object]) -> Pairs:
    """Search a table for its own rows, or two tables for each other's."""
    n, n_first = sides.n, sides.n_first
    keys = _rare(_keys(fields), max(_WORK, _WORK_PER_ROW * n))
    k = 1 + int(np.clip(_PAIRS // n, *_NEIGHBORS))
    searches = [(slice(0, n), slice(0, n))]
    if sides.are_two:
        k, tables = _NEIGHBORS[0], (slice(0, n_first), slice(n_first, n))
        searches = [tables, tables[::-1]]
    found = []
    for asking, searched in searches:
        index = Index(keys[searched], "cosine")
        for start in range(asking.start, asking.stop, _BLOCK_ROWS):
            block = keys[start : min(start + _BLOCK_ROWS, asking.stop)]
            _, rows = index.query(block, min(k, len(index)), max_distance=_FARTHEST)
            own, ranks = np.nonzero(rows >= 0)
            own, rows = own + start, rows[own, ranks] + searched.start
            found.append(distinct_pairs(own[own != rows], rows[own != rows]))
            advance(block.shape[0] / n)
    return distinct_pairs(*map(np.concatenate, zip(*found, strict=True)))


def _keys(fields: list[Field]) -> list[Any]:
    """Return matrices of each row's keys. Words and runs count whichever column they stand in."""
    spelt = [field for field in fields if field.amounts is None]
    found = [_shared(sum(field.of_rows(field.words()) for field in fields)), *_two_cells(fields)]
    if spelt and (len(fields[0].codes) <= _ROWS_WITH_RUNS or len(fields) < 3):
        found.append(_shared(sum(field.of_rows(field.runs) for field in spelt)))
    return found


def _shared(keys: Any) -> Any:
    """Return the keys that at least two rows have."""
    held, holders = np.unique(keys.indices, return_counts=True)
    return keys[:, held[holders > 1]]


def _two_cells(fields: list[Field]) -> list[Any]:
    """Return a matrix for each two of the most varied columns, with the keys that rows share."""
    varied = sorted(fields, key=lambda field: -len(field.cells))[:_PAIRED_FIELDS]
    found = []
    for one, other in combinations(varied, 2):
        rows = np.flatnonzero((one.codes >= 0) & (other.codes >= 0))
        both = one.codes[rows].astype(np.int64) << 32 | other.codes[rows]
        _, keys, sizes = np.unique(both, return_inverse=True, return_counts=True)
        shared = sizes[keys] > 1
        places = (np.cumsum(sizes > 1) - 1)[keys[shared]].astype(np.int32)
        entries = np.ones(len(places), np.float32), (rows[shared].astype(np.int32), places)
        found.append(sparse.csr_array(entries, (len(one.codes), np.count_nonzero(sizes > 1) + 1)))
    return found


def _rare(parts: list[Any], budget: int) -> Any:
    """Return the keys that a few rows share, each weighted by how few."""
    keys = sparse.hstack(parts, "csr")
    parts.clear()
    holders = np.bincount(keys.indices, minlength=keys.shape[1])
    sizes, counts = np.unique(holders[holders > 1], return_counts=True)
    most = sizes[np.cumsum(counts * sizes**2.0) <= budget].max(initial=2)
    kept = (holders > 1) & (holders <= most)
    weights = kept * np.log(1 + keys.shape[0] / np.maximum(holders, 1))
    keys.data = weights.astype(np.float32)[keys.indices]
    keys.eliminate_zeros()
    places = np.cumsum(kept, dtype=np.int32)[keys.indices]
    return sparse.csr_array((keys.data, places, keys.indptr), (keys.shape[0], kept.sum() + 1))
