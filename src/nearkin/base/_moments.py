"""The moments of columns, which can be gathered in pieces and merged."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from nearkin.base._validation import Array, is_sparse

_BLOCK_CELLS = 1 << 16  # A block's temporaries stay in the cache.


class ColumnStatistics(NamedTuple):
    """Each column's count (or weight), mean, standard deviation and range, without its NaNs.

    A constant column has exactly its value as mean and exactly 0 as deviation, and no square
    overflows or vanishes, whatever the units. A column with no values has 0, 0, 0, NaN, NaN.
    """

    weight: Array
    mean: Array
    deviation: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, rows: Any, weights: Array | None = None) -> ColumnStatistics:
        """Measure a 2-D array or CSR matrix, which may have no rows."""
        if weights is not None:
            rows, weights = rows[weights > 0], weights[weights > 0]
        if is_sparse(rows):
            return _of_sparse(rows, np.ones(rows.shape[0]) if weights is None else weights)
        step = block_rows(rows.shape[1])
        blocks = (slice(start, start + step) for start in range(0, max(len(rows), 1), step))
        parts = (_of_block(rows[b], None if weights is None else weights[b]) for b in blocks)
        return reduce(cls.merge, parts)

    def merge(self, other: ColumnStatistics) -> ColumnStatistics:
        """Return the statistics of both sets of rows together."""
        weight = self.weight + other.weight
        ours, theirs = _per(self.weight, weight), _per(other.weight, weight)
        gap = other.mean - self.mean
        within = np.hypot(np.sqrt(ours) * self.deviation, np.sqrt(theirs) * other.deviation)
        return ColumnStatistics(
            weight,
            self.mean + gap * theirs,
            np.hypot(within, np.sqrt(ours * theirs) * gap),
            np.fmin(self.low, other.low),
            np.fmax(self.high, other.high),
        )


def block_rows(n_columns: int) -> int:
    """Return how many rows are measured at a time. Merging the same blocks gives the same bits."""
    return max(_BLOCK_CELLS // n_columns, 64)


def _per(amount: Array, weight: Array) -> Array:
    return np.asarray(amount / np.where(weight > 0, weight, 1))


def _measure(
    values: Array, columns: Any, low: Array, high: Array, add_up: Callable[[Array], Array]
) -> ColumnStatistics:
    """Measure values, and overwrite them. ``columns`` lines an array of columns up with them."""
    missing = np.isnan(values)
    total = (lambda terms: add_up(np.where(missing, 0, terms))) if missing.any() else add_up
    # A column is measured from its low end, in a power of two that is near its size.
    _, exponent = np.frexp(np.fmax(np.fmax(-low, high), 0))
    unit = np.ldexp(1.0, exponent.clip(-1000, 1000))
    origin = np.where(np.isnan(low), 0, low) / unit
    weight = total(np.ones_like(values))
    values *= (1 / unit)[columns]
    values -= origin[columns]
    mean = _per(total(values), weight)
    values -= mean[columns]
    deviation = np.sqrt(_per(total(np.square(values, out=values)), weight))
    return ColumnStatistics(weight, (origin + mean) * unit, deviation * unit, low, high)


def _of_block(block: Array, weights: Array | None) -> ColumnStatistics:
    values = np.array(block, dtype=np.float64, order="C")  # One layout, so one order of summing.
    low, high = (extreme.reduce(values, initial=np.nan) for extreme in (np.fmin, np.fmax))

    def add_up(terms: Array) -> Any:
        return np.einsum("ij->j", terms if weights is None else terms * weights[:, None])

    return _measure(values, slice(None), low, high, add_up)


def _of_sparse(matrix: Any, weights: Array) -> ColumnStatistics:
    n_rows, n_columns = matrix.shape
    columns, entry_weights = matrix.indices, weights.repeat(np.diff(matrix.indptr))
    values = matrix.data.astype(np.float64)
    low, high = np.full((2, n_columns), np.nan)
    np.fmin.at(low, columns, values)
    np.fmax.at(high, columns, values)

    def add_up(terms: Array | float) -> Array:
        return np.bincount(columns, terms * entry_weights, n_columns)

    has_zeros = np.bincount(columns, minlength=n_columns) < n_rows
    left = np.maximum(weights.sum() - add_up(1), 0)
    zero, edge = np.zeros(n_columns), np.where(has_zeros, 0, np.nan)
    unstored = ColumnStatistics(left * has_zeros, zero, zero, edge, edge)
    return _measure(values, columns, low, high, add_up).merge(unstored)
