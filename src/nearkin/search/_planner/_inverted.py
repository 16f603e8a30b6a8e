"""The engine of sparse rows, and of dense rows that are nearly all zeros.

It gives the same bits as the others, and never looks at a zero. Under cosine it also knows that
rows with no column in common are at 1, where a screen would have to verify them all.
"""

from typing import Any

import numpy as np

import nearkin._core as core
from nearkin.base._validation import is_sparse
from nearkin.search._planner._engine import Engine
from nearkin.search._planner._scans import scanning
from nearkin.search._planner._trials import Work
from nearkin.search._request import even_blocks

# With fewer columns or more values, a scan is quicker, and the lists take more memory than codes.
_FEWEST_COLUMNS, _MOST_DENSITY = 64, 1 / 16

_SAMPLE_ROWS = 32


class Inverted(Engine):
    name = "inverted"
    _values = 0.0  # in a row, that are not zero

    def serves(self) -> bool:
        name, p, weights = self.formula
        return name != "inner_product" and p in (1, 2) and weights is None and self.d < 2**31

    def build(self, threads: int = 1) -> Engine:
        index = core.InvertedIndex(_compressed(self.rows), self.formula)
        self.search = lambda request, limits, Q: index.search(request, limits, _compressed(Q))
        return self

    def build_cost(self) -> float:
        return 5e4 + self.n * (40 + 0.4 * self.d + 30 * self._values)

    def cost(self, work: Work, batch: int = 1000) -> float:
        """The entries of its lists count as refined."""
        lists = 0.5 * work.screened + 1.5 * work.refined + 12 * work.listed
        return self.d + 3e4 / batch + lists + work.verified * (30 + 12 * self._values)

    def best_case(self, k: int, rival: Engine, work: Work) -> Work | None:
        sample = self.rows[:: max(1, self.n // _SAMPLE_ROWS)]
        self._values = int(np.count_nonzero(sample != 0)) / len(sample)
        if self.d < _FEWEST_COLUMNS or self._values > _MOST_DENSITY * self.d:
            return None
        return scanning(self.n, k, work.found)._replace(refined=self.n * self._values**2 / self.d)


def _compressed(rows: Any) -> Any:
    n_rows, n_columns = rows.shape
    if is_sparse(rows):
        starts, columns, values = np.asarray(rows.indptr, np.int64), rows.indices, rows.data
    else:
        blocks = even_blocks(n_rows, 8 * n_columns)  # small enough for the cache
        at = np.concatenate([np.flatnonzero(rows[b] != 0) + b.start * n_columns for b in blocks])
        starts = np.searchsorted(at, np.arange(n_rows + 1) * n_columns)
        columns, values = at % n_columns, rows.ravel()[at]
    return starts, np.asarray(columns, np.int32), values[:, None], n_columns
