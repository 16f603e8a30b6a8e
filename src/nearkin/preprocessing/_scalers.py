"""Linear scalers: each column less a centre, over a spread. Missing values pass through."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY
from statistics import NormalDist
from typing import Any, Self

import numpy as np

from nearkin.base._estimator import with_parameters
from nearkin.base._moments import ColumnStatistics
from nearkin.base._validation import Array, as_sample_weight, bad_parameter, is_sparse
from nearkin.preprocessing._numeric import NumericTransformer
from nearkin.preprocessing._statistics import column_quantiles, divisor


def _interval(name: str, value: Any) -> tuple[float, float]:
    try:
        low, high = map(float, value)
    except (TypeError, ValueError):
        low = high = np.nan
    if not -np.inf < low < high < np.inf:
        raise bad_parameter(name, value, "two finite numbers, the smaller first")
    return low, high


class _Scaler(NumericTransformer, ABC):
    @abstractmethod
    def _centre_and_spread(self) -> tuple[Array | None, Array | None]:
        """Return what to subtract and what to divide by; None leaves that step out."""

    def _finish(self, values: Array) -> None:
        """Change centred and divided values into the output, in place."""

    def _unfinish(self, values: Array) -> None:
        """Undo ``_finish``, in place."""

    def transform(self, X: Any) -> Any:
        """Scale X by what was learned in ``fit``."""
        rows = self._rows_to_change(X)
        values, columns = _cells(rows)
        centre, spread = self._centre_and_spread()
        if centre is not None:
            values -= centre
        if spread is not None:
            values /= spread[columns]
        self._finish(values)
        return rows

    def inverse_transform(self, X: Any) -> Any:
        """Return scaled rows to their original units."""
        rows = self._rows_to_change(X, inverse=True)
        values, columns = _cells(rows)
        centre, spread = self._centre_and_spread()
        self._unfinish(values)
        if spread is not None:
            values *= spread[columns]
        if centre is not None:
            values += centre
        return rows


def _cells(rows: Any) -> tuple[Array, Any]:
    """Return the values to change, and the index that lines a per-column array up with them."""
    return (rows.data, rows.indices) if is_sparse(rows) else (rows, slice(None))


class _StreamingScaler(_Scaler):
    """A scaler that needs only `ColumnStatistics`, so that it can be fitted piece by piece."""

    _statistics: ColumnStatistics

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's statistics from the training rows. ``y`` is ignored."""
        return self._learn(X, None, afresh=True)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add further rows to the statistics, for data that comes in pieces."""
        return self._learn(X, None, afresh=not hasattr(self, "_statistics"))

    def _learn(self, X: Any, sample_weight: Any, *, afresh: bool) -> Self:
        rows = self._read(X)
        (self._record_columns if afresh else self._check_columns)(X, rows.shape)
        new = ColumnStatistics.of(rows, as_sample_weight(sample_weight, rows.shape[0]))
        return self._adopt(new if afresh else self._statistics.merge(new))

    def _adopt(self, statistics: ColumnStatistics) -> Self:
        """Become fitted to rows with these statistics."""
        # A variance or an inverse may be out of range; ``transform`` uses neither.
        with np.errstate(over="ignore", invalid="ignore"):
            self._derive(statistics)
        self._statistics = statistics
        self.n_features_in_ = len(statistics.weight)
        seen = statistics.weight
        seen = seen.astype(np.int64) if (seen % 1 == 0).all() else seen
        self.n_samples_seen_ = seen[0] if (seen == seen[0]).all() else seen
        return self

    @abstractmethod
    def _derive(self, statistics: ColumnStatistics) -> None:
        """Set the fitted attributes."""


@with_parameters
class StandardScaler(_StreamingScaler):
    """Give each column mean 0 and standard deviation 1. Suits columns with no natural bounds.

    Parameters
    ----------
    copy : bool, default=True
        False scales a float array in place where it can.
    with_mean : bool, default=True
        Subtract the mean. Sparse input needs False.
    with_std : bool, default=True
        Divide by the standard deviation.

    Attributes
    ----------
    mean_, var_, scale_ : ndarray of shape (columns,) or None
        ``scale_`` is the standard deviation, or 1 for a constant column.
    n_samples_seen_ : int, or ndarray where missing values make it differ by column

    Examples
    --------
    >>> StandardScaler().fit([[1, 100], [3, 300]]).transform([[2, 500]])
    array([[0., 3.]])
    """

    _: KW_ONLY
    with_mean: bool = True
    with_std: bool = True

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn each column's mean and deviation from the training rows. ``y`` is ignored."""
        return self._learn(X, sample_weight, afresh=True)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add further rows to the statistics, for data that comes in pieces."""
        return self._learn(X, sample_weight, afresh=not hasattr(self, "_statistics"))

    def _allows_sparse(self) -> bool:
        return not self.with_mean

    def _derive(self, statistics: ColumnStatistics) -> None:
        mean, deviation = np.where(
            statistics.weight > 0, (statistics.mean, statistics.deviation), np.nan
        )
        self.mean_ = mean if self.with_mean or self.with_std else None
        self.var_ = deviation**2 if self.with_std else None
        self.scale_ = divisor(deviation, mean) if self.with_std else None

    def _centre_and_spread(self) -> tuple[Array | None, Array | None]:
        return self.mean_ if self.with_mean else None, self.scale_


@with_parameters
class MinMaxScaler(_StreamingScaler):
    """Map each column's training range onto one range. Suits bounded columns with no outliers.

    Parameters
    ----------
    feature_range : (float, float), default=(0, 1)
    copy : bool, default=True
    clip : bool, default=False
        Hold values from outside the training range to ``feature_range``.

    Attributes
    ----------
    data_min_, data_max_, data_range_ : ndarray of shape (columns,)
    scale_, min_ : ndarray of shape (columns,)
        The map, written as ``X * scale_ + min_``.
    n_samples_seen_ : int, or ndarray where missing values make it differ by column
    """

    feature_range: tuple[float, float] = (0, 1)
    _: KW_ONLY
    clip: bool = False

    def _derive(self, statistics: ColumnStatistics) -> None:
        low, high = _interval("feature_range", self.feature_range)
        span = statistics.high - statistics.low
        if np.isinf(span).any():
            raise ValueError(
                f"The range of column {np.isinf(span).argmax()} is too large for float64. "
                "Use MaxAbsScaler."
            )
        self.data_min_, self.data_max_, self.data_range_ = statistics.low, statistics.high, span
        self.scale_ = (high - low) / divisor(self.data_range_, self.data_min_)
        self.min_ = low - self.data_min_ * self.scale_

    def _centre_and_spread(self) -> tuple[Array | None, Array | None]:
        # Subtracting first keeps the digits of a column with a large offset.
        return self.data_min_, divisor(self.data_range_, self.data_min_)

    def _finish(self, values: Array) -> None:
        low, high = self.feature_range
        values *= high - low
        values += low
        if self.clip:
            values.clip(low, high, out=values)

    def _unfinish(self, values: Array) -> None:
        low, high = self.feature_range
        values -= low
        values /= high - low


@with_parameters
class MaxAbsScaler(_StreamingScaler):
    """Divide each column by its largest magnitude. Zeros stay zeros, and sparse input sparse.

    Parameters
    ----------
    copy : bool, default=True
    clip : bool, default=False
        Hold values from outside the training range to [-1, 1].

    Attributes
    ----------
    max_abs_, scale_ : ndarray of shape (columns,)
    n_samples_seen_ : int, or ndarray where missing values make it differ by column
    """

    _: KW_ONLY
    clip: bool = False

    def _allows_sparse(self) -> bool:
        return True

    def _derive(self, statistics: ColumnStatistics) -> None:
        self.max_abs_ = np.maximum(np.abs(statistics.low), np.abs(statistics.high))
        self.scale_ = divisor(self.max_abs_, self.max_abs_)

    def _centre_and_spread(self) -> tuple[Array | None, Array | None]:
        return None, self.scale_

    def _finish(self, values: Array) -> None:
        if self.clip:
            values.clip(-1, 1, out=values)


@with_parameters
class RobustScaler(_Scaler):
    """Centre each column on its median and divide by its interquartile range. Suits outliers.

    Parameters
    ----------
    with_centering, with_scaling : bool, default=True
    quantile_range : (float, float), default=(25.0, 75.0)
        The percentiles whose distance is the spread.
    copy : bool, default=True
    unit_variance : bool, default=False
        Rescale so that a normal column gets variance 1.

    Attributes
    ----------
    center_, scale_ : ndarray of shape (columns,) or None
    """

    _: KW_ONLY
    with_centering: bool = True
    with_scaling: bool = True
    quantile_range: tuple[float, float] = (25.0, 75.0)
    unit_variance: bool = False

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's median and spread from the training rows. ``y`` is ignored."""
        low, high = (edge / 100 for edge in _interval("quantile_range", self.quantile_range))
        if not (0 < low < high < 1 if self.unit_variance else 0 <= low < high <= 1):
            wanted = "between 0 and 100 (and not at them, with unit_variance)"
            raise bad_parameter("quantile_range", self.quantile_range, wanted)
        bottom, median, top = column_quantiles(self._rows_to_fit(X), np.array([low, 0.5, high]))
        spread = divisor(top - bottom, median)
        if self.unit_variance:
            spread /= NormalDist().inv_cdf(high) - NormalDist().inv_cdf(low)
        self.center_ = median if self.with_centering else None
        self.scale_ = spread if self.with_scaling else None
        return self

    def _centre_and_spread(self) -> tuple[Array | None, Array | None]:
        return self.center_, self.scale_
