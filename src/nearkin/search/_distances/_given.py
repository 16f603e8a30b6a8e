"""Distances that the core doesn't compute, and only ranks: from a function, or precomputed."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearkin import _core
from nearkin.base._validation import is_sparse
from nearkin.search._distances._question import Answerer, Question, even_edges
from nearkin.search._input import cell_of, sparse_rows
from nearkin.search._searcher import Doubles, Ids, Metric, Rows, Searcher, Settings

# Takes float64 queries and rows, and returns a distance for each pair.
Pairwise = Callable[[Any, Any], Any]


def pair_by_pair(function: Callable[..., float], params: dict[str, Any]) -> Pairwise:
    def distance(query: Any, row: Any) -> float:
        value = function(query, row, **params)
        try:
            return float(value if isinstance(value, float) else np.asarray(value).item())
        except (TypeError, ValueError):
            raise TypeError(
                f"Custom distance function must accept two vectors and return a float, but it "
                f"returned {value!r}."
            ) from None

    def pairwise(queries: Any, rows: Any) -> Doubles:
        queries, rows = _each_row(queries), _each_row(rows)
        distances = (distance(query, row) for query in queries for row in rows)
        return np.fromiter(distances, np.float64).reshape(len(queries), len(rows))

    return pairwise


def _each_row(rows: Any) -> list[Any]:
    return [rows[i : i + 1] for i in range(rows.shape[0])] if is_sparse(rows) else list(rows)


def weighted_by_scipy(name: str, weights: Doubles, boolean: bool) -> Pairwise:
    from scipy.spatial.distance import cdist

    def pairwise(queries: Rows, rows: Rows) -> Any:
        if boolean:
            queries, rows = queries != 0, rows != 0
        # SciPy has 0 / 0 where the formulas without weights have 0.
        return np.nan_to_num(cdist(queries, rows, name, w=weights))

    return pairwise


def _rank_table(table: Rows, question: Question) -> Any:
    return question.run(_core.search_table, table, pairs=table.size, cost=1)


class _PairwiseSearch(Answerer):
    def __init__(self, pairwise: Pairwise, rows: Rows, ids: Ids) -> None:
        self._pairwise = pairwise
        self._rows = rows
        self._ids = ids

    def answer(self, queries: Rows, question: Question) -> Any:
        n_rows, n_columns = self._rows.shape
        allowed = np.arange(n_rows) if question.mask is None else np.flatnonzero(question.mask)
        width = 1 if is_sparse(queries) else n_columns
        row_edges = even_edges(len(allowed), width)

        def answer(block: slice, part: Question) -> Any:
            table = np.zeros((block.stop - block.start, n_rows))
            for rows in np.split(allowed, row_edges[1:-1]) if len(table) else ():
                # Copies, so that the function can't spoil the rows, and never uint8, which wraps.
                pair = queries[block].astype(np.float64), self._rows[rows].astype(np.float64)
                table[:, rows] = self._pairwise(*pair)
            if (undefined := np.isnan(table)).any():
                query, row = np.argwhere(undefined)[0]
                raise ValueError(
                    f"The metric returned NaN for query {block.start + query} and row "
                    f"{self._ids[row]}. Return infinity for a pair that has no distance."
                )
            return _rank_table(table, part)

        # Blocks are short, since Ctrl-C can't stop a call of SciPy.
        edges = even_edges(queries.shape[0], max(n_rows * (1 + width // 64), width))
        return question.in_blocks(edges, answer)


def _listed(ids: Ids | int, n_rows: int) -> Ids:
    return np.arange(ids, ids + n_rows) if isinstance(ids, int) else ids


class General(Metric):
    """Any function of two rows. Every allowed pair is measured."""

    def __init__(self, pairwise: Pairwise, params: dict[str, Any], sparse: bool = False) -> None:
        super().__init__(params)
        self._pairwise = pairwise
        self.sparse = sparse

    def check(self, X: Any, name: str, copy: bool, n_jobs: int | None) -> Any:
        return sparse_rows(X, name, copy) if self.sparse else super().check(X, name, copy, n_jobs)

    def searcher(self, rows: Rows, ids: Ids | int, settings: Settings) -> Searcher:
        return _PairwiseSearch(self._pairwise, rows, _listed(ids, rows.shape[0]))


class _PrecomputedSearch(Answerer):
    def __init__(self, ids: Ids) -> None:
        self._ids = ids

    def answer(self, queries: Any, question: Question) -> Any:
        if len(self._ids) == queries.shape[1]:
            return self._rank(queries, question, 0)
        return question.in_blocks(
            even_edges(queries.shape[0], 1 if is_sparse(queries) else queries.shape[1]),
            lambda block, part: self._rank(queries[block][:, self._ids], part, block.start),
        )

    def _rank(self, table: Any, question: Question, first: int) -> Any:
        if not is_sparse(table):
            return _rank_table(np.ascontiguousarray(table), question)
        ids, offsets = np.asarray(table.indices, np.int64), np.asarray(table.indptr, np.int64)
        mask = question.mask
        stored = np.diff(offsets if mask is None else np.append(0, mask[ids].cumsum())[offsets])
        if (stored < question.k).any():
            raise ValueError(
                f"{question.k} neighbors per samples are required, but some samples have only "
                f"{stored.min()} neighbors in precomputed graph matrix, as row "
                f"{first + stored.argmin()} does. Ask for fewer, or store more in the graph."
            )
        lists = np.asarray(table.data, np.float64), ids, offsets, len(self._ids)
        return question.run(_core.search_lists, *lists, pairs=len(ids), cost=15)


class Precomputed(Metric):
    """Column j of a query is its distance from row j. A sparse one has only what it stores."""

    sparse = True

    def __init__(self, X: Any) -> None:
        super().__init__()
        if X.shape[0] not in (0, X.shape[-1]):
            raise ValueError(f"Precomputed matrix must be square, but X has shape {X.shape}.")

    def check(self, X: Any, name: str, copy: bool, n_jobs: int | None) -> Any:
        if is_sparse(X) and X.format not in ("csr", "csc", "coo", "lil"):
            raise TypeError(
                f"Sparse matrix in {X.format!r} format is not supported due to its handling of "
                "explicit zeros, which are distances here. Build the graph as CSR."
            )
        rows = sparse_rows(X, name, copy) if is_sparse(X) else super().check(X, name, copy, n_jobs)
        values: Any = rows.data if is_sparse(rows) else rows
        if values.min(initial=0) < 0:
            at = values.argmin()
            row, column = cell_of(rows, at) if is_sparse(rows) else divmod(at, rows.shape[1])
            raise ValueError(
                f"Negative values in data passed to {name}, a precomputed distance matrix: "
                f"{values.flat[at]} at row {row}, column {column}."
            )
        return rows

    def searcher(self, rows: Rows, ids: Ids | int, settings: Settings) -> Searcher:
        ids = _listed(ids, rows.shape[0])
        if ids[-1] >= rows.shape[1]:
            raise ValueError(
                "Rows can't be added to precomputed distances, which have a column for each row. "
                "Make a new index of the larger matrix."
            )
        return _PrecomputedSearch(ids)
