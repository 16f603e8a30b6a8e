"""Scalers that are fitted over partitions, and that scale Dask collections lazily."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from nearkin import preprocessing
from nearkin.base._estimator import clone
from nearkin.base._moments import ColumnStatistics, block_rows
from nearkin.distributed._order import in_order
from nearkin.distributed._partitions import fold, is_lazy, partitioned
from nearkin.preprocessing._scalers import _StreamingScaler


class _OverPartitions(_StreamingScaler):
    def _learn(self, X: Any, sample_weight: Any, *, afresh: bool) -> Self:
        if not is_lazy(X):
            return super()._learn(X, sample_weight, afresh=afresh)
        if sample_weight is not None:
            raise ValueError("sample_weight is not supported for Dask collections.")
        rows = partitioned(X)
        (self._record_columns if afresh else self._check_columns)(X, rows.shape)
        step = block_rows(rows.shape[1])
        new = fold(rows, step, ColumnStatistics.of, ColumnStatistics.merge, allow_nan=True)
        return self._adopt(new if afresh else self._statistics.merge(new))

    def transform(self, X: Any) -> Any:
        """Scale X. A Dask array or data frame gives a lazy Dask array."""
        if not is_lazy(X):
            return super().transform(X)
        self._require_fitted()
        self._check_columns(X, (0, X.shape[-1]))
        return self._lazily(_StreamingScaler.transform, X)

    def inverse_transform(self, X: Any) -> Any:
        """Return scaled rows to their original units, lazily for a Dask collection."""
        if not is_lazy(X):
            return super().inverse_transform(X)
        self._require_fitted()
        return self._lazily(_StreamingScaler.inverse_transform, X)

    def _lazily(self, method: Callable[..., Any], X: Any) -> Any:
        # A copy, since the scaler may be refitted before the result is computed. It works on
        # bare arrays, and never in place: Dask may give one block to several tasks.
        plain = clone(self).set_params(copy=True).set_output(transform="default")
        plain._adopt(self._statistics)
        rows = in_order(X)
        dtype = np.float32 if rows.dtype == np.float32 else np.float64
        return rows.map_blocks(method.__get__(plain), meta=np.empty((0, 0), dtype))

    def _as_output(self, result: Any, X: Any) -> Any:
        return result if is_lazy(result) else super()._as_output(result, X)


class StandardScaler(_OverPartitions, preprocessing.StandardScaler):
    """`nearkin.preprocessing.StandardScaler` for Dask arrays and data frames.

    Its statistics have the same bits as on one machine, however the rows are partitioned.
    """


class MinMaxScaler(_OverPartitions, preprocessing.MinMaxScaler):
    """`nearkin.preprocessing.MinMaxScaler` for Dask arrays and data frames."""
