"""Metrics that Python computes for every allowed pair, and that the core only ranks."""

from abc import abstractmethod
from typing import Any

import numpy as np

import nearkin._core as core
from nearkin.base._validation import bad_parameter, is_sparse
from nearkin.search._collectors import Answer
from nearkin.search._input import Ids, Matrix, sparse_rows
from nearkin.search._metrics._metric import Metric
from nearkin.search._planner import Settings
from nearkin.search._request import NO_LIMIT, Request, Searcher, even_blocks


class _Pairwise(Metric):
    gathers = False

    @abstractmethod
    def pairwise(self, queries: Any, rows: Any) -> Any:
        """Take float64 queries and rows, and return a distance for each pair."""

    def searcher(self, rows: Matrix, ids: Ids | int, settings: Settings) -> Searcher:
        n_rows, width = rows.shape[0], 1 if is_sparse(rows) else rows.shape[1]

        def search(queries: Matrix, request: Request) -> Answer:
            unmasked = np.arange(n_rows) if request.mask is None else np.flatnonzero(request.mask)

            def answer(block: slice, part: Request) -> Answer:
                table, allowed = np.zeros((block.stop - block.start, n_rows)), unmasked
                if part.filter and part.is_selective():
                    allowed = unmasked[part.filter.allow(unmasked).any(axis=0)]
                for some in even_blocks(len(allowed), width) if len(table) * len(allowed) else ():
                    # Copies, which the function can't spoil, and never uint8, which wraps.
                    pair = queries[block].astype(np.float64), rows[allowed[some]].astype(np.float64)
                    table[:, allowed[some]] = self.pairwise(*pair)
                if (undefined := np.isnan(table)).any():
                    query, row = np.argwhere(undefined)[0]
                    raise ValueError(
                        f"The metric returned NaN for query {block.start + query} and row "
                        f"{ids + row if isinstance(ids, int) else ids[row]}. Return infinity for "
                        "a pair that has no distance."
                    )
                return part.run(core.rank_table, table, pairs=table.size, cost=table.size)

            # Blocks are short, since Ctrl-C can't stop a call of SciPy. Under a filter each query
            # has its own, so that no pair is computed in vain.
            values = NO_LIMIT if request.is_selective() else max(n_rows * (1 + width // 64), width)
            return request.in_blocks(even_blocks(queries.shape[0], values), answer)

        return search


class Function(_Pairwise):
    """A function, "pyfunc" with one as a parameter, or a DistanceMetric of scikit-learn."""

    def prepare(self, X: Any) -> None:
        self.sparse, self._arguments = is_sparse(X), dict(self.params)
        is_named = isinstance(self.name, str)
        self._function = self._arguments.pop("func", None) if is_named else self.name
        if is_named and not callable(self._function):
            wanted = "a function of two rows, for the metric 'pyfunc'"
            raise bad_parameter("func", self._function, wanted)

    def check(self, X: Any, name: str, copy: bool, n_jobs: int | None) -> Any:
        return sparse_rows(X, name, copy) if self.sparse else super().check(X, name, copy, n_jobs)

    def pairwise(self, queries: Any, rows: Any) -> Any:
        if hasattr(self.name, "pairwise"):
            return self.name.pairwise(queries, rows)
        queries, rows = _each_row(queries), _each_row(rows)
        function, arguments = self._function, self._arguments
        distances = (
            _number(function(query, row, **arguments)) for query in queries for row in rows
        )
        return np.fromiter(distances, np.float64).reshape(len(queries), len(rows))


def _number(value: Any) -> float:
    try:
        return float(value if isinstance(value, float) else np.asarray(value).item())
    except (TypeError, ValueError):
        raise TypeError(
            f"Custom distance function must accept two vectors and return a float, but it "
            f"returned {value!r}."
        ) from None


def _each_row(rows: Any) -> list[Any]:
    return [rows[i : i + 1] for i in range(rows.shape[0])] if is_sparse(rows) else list(rows)


class WeightedHamming(_Pairwise):
    def pairwise(self, queries: Matrix, rows: Matrix) -> Any:
        from scipy.spatial.distance import cdist

        # SciPy has 0 / 0 where the formulas without weights have 0.
        return np.nan_to_num(cdist(queries, rows, self.name, w=self.params["w"]))


class WeightedBoolean(WeightedHamming):
    def pairwise(self, queries: Matrix, rows: Matrix) -> Any:
        return super().pairwise(queries != 0, rows != 0)
