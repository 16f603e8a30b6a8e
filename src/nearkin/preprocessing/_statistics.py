"""The spreads and quantiles by which columns are scaled."""

import numpy as np

from nearkin.base._moments import ColumnStatistics as ColumnStatistics  # Pickles name it here.
from nearkin.base._validation import Array

_ROUNDING = 4 * np.finfo(np.float64).eps


def column_quantiles(rows: Array, levels: Array) -> Array:
    """Return (levels, columns) quantiles of the values present; NaN for a column that has none."""
    quantiles = np.full((len(levels), rows.shape[1]), np.nan)
    for j, column in enumerate(rows.T):
        present = column[~np.isnan(column)].astype(np.float64)
        if len(present):
            quantiles[:, j] = np.percentile(np.sort(present), 100 * levels)
    return quantiles


def divisor(spread: Array, size: Array) -> Array:
    """Return the spread, or 1 where dividing by it would only magnify rounding errors.

    The test is relative to the size of the column's values, so tiny units are scaled like any.
    """
    return np.where(spread > np.minimum(_ROUNDING * np.abs(size), 1), spread, 1.0)
