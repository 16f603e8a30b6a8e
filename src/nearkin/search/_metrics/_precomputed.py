"""Distances that the user has computed, and that the core only ranks."""

from typing import Any

import numpy as np

import nearkin._core as core
from nearkin.base._validation import RowError, cell_error, is_sparse
from nearkin.search._collectors import Answer
from nearkin.search._input import Ids, Matrix, cell_of, sparse_rows
from nearkin.search._metrics._metric import Metric
from nearkin.search._planner import Settings
from nearkin.search._request import Request, Searcher, even_blocks


class Precomputed(Metric):
    """Column j of a query is its distance from row j. A sparse one has only what it stores."""

    sparse, gathers = True, False

    def prepare(self, X: Any) -> None:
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
            raise cell_error(
                f"Negative values in data passed to {name}, a precomputed distance matrix: "
                f"{values.flat[at]}",
                (row, column),
                ".",
            )
        return rows

    def searcher(self, rows: Matrix, ids: Ids | int, settings: Settings) -> Searcher:
        columns = np.arange(ids, ids + rows.shape[0]) if isinstance(ids, int) else ids
        if columns[-1] >= rows.shape[1]:
            raise ValueError(
                "Rows can't be added to precomputed distances, which have a column for each row. "
                "Make a new index of the larger matrix."
            )

        def search(queries: Any, request: Request) -> Answer:
            if len(columns) == queries.shape[1]:
                return _rank(queries, request, 0)
            return request.in_blocks(
                even_blocks(queries.shape[0], 1 if is_sparse(queries) else queries.shape[1]),
                lambda block, part: _rank(queries[block][:, columns], part, block.start),
            )

        return search


def _rank(table: Any, request: Request, first: int) -> Answer:
    pairs = table.size
    if not is_sparse(table):
        return request.run(core.rank_table, np.ascontiguousarray(table), pairs=pairs, cost=pairs)
    ids, offsets = np.asarray(table.indices, np.int64), np.asarray(table.indptr, np.int64)
    allowed = None if request.mask is None else request.mask[ids]
    if request.filter and request.filter.own is not None:
        others = ids != request.filter.own.repeat(np.diff(offsets))
        allowed = others if allowed is None else others & allowed
    stored = np.diff(offsets if allowed is None else np.append(0, allowed.cumsum())[offsets])
    if request.radii is None and (stored < request.k).any():
        raise RowError(
            f"{request.k} neighbors per samples are required, but some samples have only "
            f"{stored.min()} neighbors in precomputed graph matrix, as row ",
            first + stored.argmin(),
            " does. Ask for fewer, or store more in the graph.",
        )
    lists = np.asarray(table.data, np.float64), ids, offsets, table.shape[1]
    return request.run(core.rank_lists, *lists, pairs=pairs, cost=15 * pairs)
