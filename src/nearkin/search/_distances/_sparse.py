"""Sparse rows: checking them, and searching them through an inverted index."""

from typing import Any

import numpy as np

from nearkin import _core
from nearkin.base._validation import as_rows, is_sparse, nonfinite_error
from nearkin.search._distances._question import Answerer, Question
from nearkin.search._searcher import Ids, Metric, Rows, Searcher, Settings

MAX_COLUMNS = 2**31 - 1


def sparse_rows(X: Any, name: str, copy: bool) -> Any:
    """Return finite CSR rows whose columns ascend. Stored zeros stay, and X is never changed."""
    from scipy.sparse import csr_array

    if not is_sparse(X):
        return csr_array(as_rows(X, name))
    if X.ndim != 2 or not 0 < X.shape[1] <= MAX_COLUMNS:
        raise ValueError(
            f"{name} has shape {X.shape}, but sparse rows need two axes and from 1 to "
            f"{MAX_COLUMNS:,} columns."
        )
    given = X.tocsr()
    values = as_rows(given.data[:, None], name, check_finite=False)[:, 0]
    arrays = map(np.ascontiguousarray, (values, given.indices, given.indptr))
    rows = csr_array(tuple(arrays), shape=X.shape)
    try:
        rows.check_format(full_check=True)
    except ValueError as error:
        raise ValueError(f"{name} is not a valid sparse matrix: {error}.") from None
    if (copy and given is X) or not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    if not (finite := np.isfinite(rows.data)).all():
        raise nonfinite_error(name, rows.data[finite.argmin()], cell_of(rows, finite.argmin()))
    return rows


def cell_of(rows: Any, entry: Any) -> tuple[int, int]:
    """Return the row and the column of a stored value."""
    return int(np.searchsorted(rows.indptr, entry, "right")) - 1, int(rows.indices[entry])


def read_only(rows: Any) -> Any:
    """Return a view of dense or sparse rows through which they can't be changed."""
    if is_sparse(rows):
        arrays = map(read_only, (rows.data, rows.indices, rows.indptr))
        return type(rows)(tuple(arrays), shape=rows.shape)
    view = rows.view()
    view.flags.writeable = False
    return view


def _compressed(rows: Any) -> Any:
    starts, columns = np.asarray(rows.indptr, np.int64), np.asarray(rows.indices, np.int32)
    return starts, columns, rows.data[:, None], rows.shape[1]


class _InvertedSearch(Answerer):
    def __init__(self, metric: _core.SparseMetric, rows: Any) -> None:
        self._index = _core.InvertedIndex(_compressed(rows), metric)
        self._n_rows = rows.shape[0]

    def answer(self, queries: Any, question: Question) -> Any:
        pairs = queries.shape[0] * self._n_rows
        return question.run(self._index.search, _compressed(queries), pairs=pairs, cost=2)


class Sparse(Metric):
    """A metric of the core, on sparse rows: the same bits as on those rows made dense."""

    sparse = True

    def __init__(self, name: str, params: dict[str, Any]) -> None:
        super().__init__(params)
        self._metric = _core.SparseMetric[name]

    def check(self, X: Any, name: str, copy: bool, n_jobs: int | None) -> Any:
        return sparse_rows(X, name, copy)

    def searcher(self, rows: Rows, ids: Ids | int, settings: Settings) -> Searcher:
        return _InvertedSearch(self._metric, rows)
