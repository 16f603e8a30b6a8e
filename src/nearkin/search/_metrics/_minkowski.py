"""The Minkowski family and cosine, on dense and sparse rows; periodic boxes; the inner product."""

import numbers
from typing import Any

import numpy as np

from nearkin.base._validation import as_numbers, bad_parameter, cell_error
from nearkin.search._input import Doubles, Ids, Matrix, read_only, sparse_rows
from nearkin.search._metrics._metric import Metric
from nearkin.search._planner import Formula, Inverted, Planner, Settings
from nearkin.search._request import Searcher

# Within these, rescaling the differences keeps any weighted sum in range.
_LIGHTEST, _HEAVIEST = 1e-100, 1e100

_LONGEST_SIDE = 2.0**1000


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
        search, n_rows = Inverted(rows, self.formula, settings).build().search, rows.shape[0]
        return lambda Q, request: request.search(search, Q, n_rows, 2 * n_rows * Q.shape[0])


class Periodic(Minkowski):
    """Minkowski in a box whose opposite walls meet. A side of 0 leaves its column unwrapped."""

    def prepare(self, X: Any) -> None:
        super().prepare(X)
        given, m = self.params.get("boxsize"), X.shape[1]
        sides = np.array(-1) if given is None else as_numbers(given, "boxsize")
        if (
            sides.shape not in ((), (1,), (m,))
            or not ((sides >= 0) & (sides <= _LONGEST_SIDE)).all()
        ):
            wanted = f"a side from 0 to {_LONGEST_SIDE:.0e}, or one for each of {m} columns"
            raise bad_parameter("boxsize", given, wanted)
        self.params["boxsize"] = read_only(np.full(m, sides))
        self._periods = np.where(sides > 0, sides, np.full(m, np.inf))
        self.formula = self.formula._replace(parameters=self._periods)

    def check(self, X: Any, name: str, copy: bool, n_jobs: int | None) -> Matrix:
        rows, periods = super().check(X, name, copy, n_jobs), self._periods
        if name == "Q" or not rows.size or rows.shape[1] != len(periods):  # Queries are wrapped.
            return rows
        if rows.min() < 0 or rows.max() >= periods.min():
            outside = ((rows < 0) | (rows >= periods)) & (periods < np.inf)
            if outside[cell := np.unravel_index(outside.argmax(), rows.shape)]:
                box = f"which is from 0 to below {periods[cell[1]]} there"
                problem = f", outside the periodic box, {box}. Wrap the points into it."
                raise cell_error(f"A point is {rows[cell]}", cell, problem)
        return rows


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
