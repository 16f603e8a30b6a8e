"""The Minkowski family and cosine, on dense rows and on sparse ones; and the inner product."""

import numbers
from typing import Any

import numpy as np

import nearkin._core as core
from nearkin.base._validation import as_numbers, bad_parameter
from nearkin.search._collectors import Answer
from nearkin.search._input import Doubles, Ids, Matrix, sparse_rows
from nearkin.search._metrics._metric import Metric
from nearkin.search._planner import Formula, Planner, Settings
from nearkin.search._request import (
    Request,
    Searcher,
)

# Within these, rescaling the differences keeps any weighted sum in range.
_LIGHTEST, _HEAVIEST = 1e-100, 1e100


class Minkowski(Metric):
    """A metric that the planner's engines search as it is."""

    def prepare(self, X: Any) -> None:
        p = self.p
        if isinstance(p, bool) or not isinstance(p, numbers.Real) or not float(p) > 0:
            raise bad_parameter("p", p, "a number above 0, or infinity")
        if "p" in self.params:
            self.params["p"] = float(p)
        weights = self.params.get("w")
        if "V" in self.params:
            self.params["V"] = per_column("V", self.params["V"], X.shape[1], may_be_zero=False)
            weights = 1 / self.params["V"]
        self.formula = Formula(self.name, float(p), weights)

    def searcher(self, rows: Matrix, ids: Ids | int, settings: Settings) -> Searcher:
        return Planner(rows, self.formula, settings).search


class SparseMinkowski(Minkowski):
    """An inverted index gives the same bits as the engines do on those rows made dense."""

    sparse = True

    def check(self, X: Any, name: str, copy: bool, n_jobs: int | None) -> Any:
        return sparse_rows(X, name, copy)

    def searcher(self, rows: Matrix, ids: Ids | int, settings: Settings) -> Searcher:
        index = core.InvertedIndex(_compressed(rows), self.formula)

        def search(queries: Any, request: Request) -> Answer:
            pairs = queries.shape[0] * rows.shape[0]
            return request.run(index.search, _compressed(queries), pairs=pairs, cost=2 * pairs)

        return search


def _compressed(rows: Any) -> Any:
    starts, columns = np.asarray(rows.indptr, np.int64), np.asarray(rows.indices, np.int32)
    return starts, columns, rows.data[:, None], rows.shape[1]


def per_column(name: str, given: Any, n_columns: int, may_be_zero: bool) -> Doubles:
    """Return a frozen copy of the columns' weights or variances."""
    values = as_numbers(given, name).copy()
    what = "weight" if may_be_zero else "variance"
    if values.shape != (n_columns,):
        raise ValueError(
            f"{name} has shape {values.shape}, but needs one {what} for each of {n_columns} "
            "columns."
        )
    fine = ((values >= _LIGHTEST) & (values <= _HEAVIEST)) | (may_be_zero & (values == 0))
    if not fine.all():
        raise ValueError(
            f"{name} is {values[fine.argmin()]} at column {fine.argmin()}. A {what} can't be "
            f"negative: it is {'0 or ' * may_be_zero}between {_LIGHTEST} and {_HEAVIEST}."
        )
    values.flags.writeable = False
    return values
