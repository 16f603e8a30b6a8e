"""The engine of sparse rows, for dense rows that are nearly all zeros.

It gives the same bits as the others, and never looks at a zero. Under cosine it also knows that
rows with no column in common are at 1, where a screen would have to verify them all.
"""

from typing import Any

import numpy as np

import nearkin._core as core
from nearkin.search._input import Matrix
from nearkin.search._request import even_blocks

# With fewer columns or more values, a scan is quicker, and the lists take more memory than codes.
_FEWEST_COLUMNS, _MOST_DENSITY = 64, 1 / 16

_SAMPLE_ROWS = 32


def values_per_row(rows: Matrix) -> float | None:
    """Return about how many of a row's values are not zero, if they are few enough for lists."""
    n_rows, n_columns = rows.shape
    if not _FEWEST_COLUMNS <= n_columns < 2**31:
        return None
    sample = rows[:: max(1, n_rows // _SAMPLE_ROWS)]
    values = np.count_nonzero(sample != 0) / len(sample)
    return float(values) if values <= _MOST_DENSITY * n_columns else None


class InvertedEngine:
    components = 0

    def __init__(self, rows: Matrix, formula: Any) -> None:
        self.distinct = len(rows)
        self._index = core.InvertedIndex(_compressed(rows), formula)

    def search(self, request: Any, queries: Matrix) -> Any:
        return self._index.search(request, _compressed(queries))


def _compressed(rows: Matrix) -> Any:
    n_rows, n_columns = rows.shape
    blocks = even_blocks(n_rows, 8 * n_columns)  # small enough for the cache
    at = np.concatenate([np.flatnonzero(rows[b] != 0) + b.start * n_columns for b in blocks])
    starts = np.searchsorted(at, np.arange(n_rows + 1) * n_columns)
    return starts, (at % n_columns).astype(np.int32), rows.ravel()[at, None], n_columns
