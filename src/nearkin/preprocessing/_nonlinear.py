"""Monotonic maps that reshape each column's distribution. Missing values pass through."""

from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Any, Literal, Self

import numpy as np

from nearkin.base._constraints import Count
from nearkin.base._estimator import with_parameters
from nearkin.base._moments import ColumnStatistics
from nearkin.base._validation import Array, as_random_state, cell_error, check_count
from nearkin.preprocessing._numeric import NumericTransformer
from nearkin.preprocessing._statistics import column_quantiles, divisor

_TAIL = 1e-7  # The normal output stops this far from the ends, which would be infinite.
_LEAST_SPREAD = 1e-12  # Relative to its values; a narrower column has lost most of its digits.


def _map_columns(rows: Array, function: Callable[[Array, int], Array]) -> Array:
    """Replace the values present in each column by ``function(values, column number)``."""
    for j, column in enumerate(rows.T):
        present = ~np.isnan(column)
        column[present] = function(column[present].astype(np.float64), j)
    return rows


@with_parameters
class QuantileTransformer(NumericTransformer):
    """Replace each value by its rank among the training values, so that outliers come close.

    Parameters
    ----------
    n_quantiles : int, default=1000
        The landmarks kept for each column; at most one per row.
    output_distribution : {"uniform", "normal"}, default="uniform"
    subsample : int or None, default=10000
        Find the landmarks on at most this many random rows.
    random_state : int or NumPy generator, optional
        Chooses those rows. By default they are the same on every run.
    copy : bool, default=True

    Attributes
    ----------
    n_quantiles_ : int
    references_ : ndarray of shape (n_quantiles_,)
        The levels, from 0 to 1.
    quantiles_ : ndarray of shape (n_quantiles_, columns)
    """

    _: KW_ONLY
    n_quantiles: Count = 1000
    output_distribution: Literal["uniform", "normal"] = "uniform"
    subsample: int | None = 10_000
    random_state: Any = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's quantiles from the training rows. ``y`` is ignored."""
        rows = self._rows_to_fit(X)
        if self.subsample is not None:
            check_count("subsample", self.subsample, minimum=self.n_quantiles)
        if self.subsample is not None and self.subsample < len(rows):
            random = as_random_state(self.random_state or 0)
            rows = rows[random.permutation(len(rows))[: self.subsample]]
        self.n_quantiles_ = min(self.n_quantiles, len(rows))
        self.references_ = np.linspace(0, 1, self.n_quantiles_)
        self.quantiles_ = column_quantiles(rows, self.references_)
        return self

    def transform(self, X: Any) -> Any:
        """Map X onto the output distribution."""
        return _map_columns(self._rows_to_change(X), self._forward)

    def inverse_transform(self, X: Any) -> Any:
        """Map back to the original units, within the training range."""
        return _map_columns(self._rows_to_change(X, inverse=True), self._backward)

    def _forward(self, values: Array, j: int) -> Array:
        marks, levels = self.quantiles_[:, j], self.references_
        # A value that fills several landmarks gets the middle of their levels.
        last = np.interp(values, marks, levels)
        first = np.interp(-values, -marks[::-1], levels[::-1])
        ranks: Array = (first + last) / 2
        ranks[values == marks[-1]] = 1
        ranks[values == marks[0]] = 0
        if self.output_distribution == "normal":
            from scipy.special import ndtri

            ranks = ndtri(ranks.clip(_TAIL, 1 - _TAIL))
        return ranks

    def _backward(self, values: Array, j: int) -> Array:
        if self.output_distribution == "normal":
            from scipy.special import ndtr

            values = ndtr(values)
            values = np.where(np.minimum(values, 1 - values) < 2 * _TAIL, values.round(), values)
        originals: Array = np.interp(values, self.references_, self.quantiles_[:, j])
        return originals


@with_parameters
class PowerTransformer(NumericTransformer):
    """Raise each column to the power that makes it most nearly normal. Suits skewed columns.

    Parameters
    ----------
    method : {"yeo-johnson", "box-cox"}, default="yeo-johnson"
        Box-Cox takes positive values only.
    standardize : bool, default=True
        Give the result mean 0 and standard deviation 1.
    copy : bool, default=True

    Attributes
    ----------
    lambdas_ : ndarray of shape (columns,)
        The powers of greatest likelihood; 1 where that would leave a column constant.
    """

    method: Literal["yeo-johnson", "box-cox"] = "yeo-johnson"
    _: KW_ONLY
    standardize: bool = True

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's power from the training rows. ``y`` is ignored."""
        rows = self._in_domain(self._rows_to_fit(X)).astype(np.float64)
        self.lambdas_ = np.array([self._best_power(c[~np.isnan(c)]) for c in rows.T])
        self._centre, self._spread = np.zeros(rows.shape[1]), np.ones(rows.shape[1])
        if self.standardize:
            powered = ColumnStatistics.of(_map_columns(rows, self._forward))
            self._centre, self._spread = powered.mean, divisor(powered.deviation, powered.mean)
        return self

    def transform(self, X: Any) -> Any:
        """Apply the fitted powers."""
        return _map_columns(self._in_domain(self._rows_to_change(X)), self._forward)

    def inverse_transform(self, X: Any) -> Any:
        """Map back to the original units; NaN for a value that no input gives."""
        return _map_columns(self._rows_to_change(X, inverse=True), self._backward)

    def _in_domain(self, rows: Array) -> Array:
        if self.method == "box-cox" and (rows <= 0).any():
            cell = tuple(np.argwhere(rows <= 0)[0])
            found = f"Box-Cox takes strictly positive data, but X has {rows[cell]}"
            raise cell_error(found, cell, ". Use method='yeo-johnson'.")
        return rows

    def _best_power(self, values: Array) -> float:
        from scipy import special, stats

        if not len(values) or np.ptp(values) <= 4 * np.spacing(np.abs(values[0])):
            return 1.0
        if self.method == "box-cox":
            power = float(stats.boxcox_normmax(values, method="mle"))
        else:
            power = float(stats.yeojohnson_normmax(values))
        # A negative power of large values (timestamps, say) can round them all to one number.
        powered = self._apply(special.boxcox, special.boxcox1p, values, power)
        return power if np.ptp(powered) > _LEAST_SPREAD * np.abs(powered).max() else 1.0

    def _forward(self, values: Array, j: int) -> Array:
        from scipy.special import boxcox, boxcox1p

        powered = self._apply(boxcox, boxcox1p, values, self.lambdas_[j])
        result: Array = (powered - self._centre[j]) / self._spread[j]
        return result

    def _backward(self, values: Array, j: int) -> Array:
        from scipy.special import inv_boxcox, inv_boxcox1p

        powered = values * self._spread[j] + self._centre[j]
        return self._apply(inv_boxcox, inv_boxcox1p, powered, self.lambdas_[j])

    def _apply(self, of_x: Any, of_one_plus_x: Any, values: Array, power: float) -> Array:
        if self.method == "box-cox":
            return np.asarray(of_x(values, power))
        # Yeo-Johnson is Box-Cox of 1 + |x|, mirrored with the power 2 - λ below zero.
        sizes = of_one_plus_x(np.abs(values), np.where(values >= 0, power, 2 - power))
        return np.asarray(np.copysign(sizes, values))
