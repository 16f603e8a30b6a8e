"""Sparse rows: checking them, and searching them through an inverted index."""

from typing import Any

import numpy as np

from nearkin import _core
from nearkin.search._distances._question import Answerer, Question
from nearkin.search._input import sparse_rows
from nearkin.search._searcher import Ids, Metric, Rows, Searcher, Settings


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
