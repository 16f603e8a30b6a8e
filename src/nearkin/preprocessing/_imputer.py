"""Fill each column's gaps with one value."""

import numbers
from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Any, Literal, Self

import numpy as np

from nearkin.base._estimator import with_parameters
from nearkin.base._features import input_names
from nearkin.base._imputer import Imputer
from nearkin.base._messages import warn
from nearkin.base._moments import ColumnStatistics
from nearkin.base._validation import Array, as_rows, bad_parameter, is_missing
from nearkin.preprocessing._categories import as_cells, positions, sorted_categories


@with_parameters
class SimpleImputer(Imputer):
    """Fill each column's missing values with its mean, median or commonest value, or a constant.

    Parameters
    ----------
    missing_values : number, str or None, default=NaN
        What marks a gap. NaN, None and pandas.NA each stand for all three.
    strategy : {"mean", "median", "most_frequent", "constant"} or callable, default="mean"
        The last two names also take text. A callable gets the numbers present in a column.
    fill_value : optional
        For "constant". By default 0, or "missing_value" among text.
    copy : bool, default=True
    add_indicator : bool, default=False
        Append a 0/1 column for each column that had gaps in ``fit``.
    keep_empty_features : bool, default=False
        Keep a column that had no value at all in ``fit``, filled with 0 or the constant. By default
        it is dropped, with a warning.

    Attributes
    ----------
    statistics_ : ndarray of shape (columns,)
        The fill values; NaN for a dropped column.

    Examples
    --------
    >>> SimpleImputer().fit([[1], [3]]).transform([[None], [5]])
    array([[2.],
           [5.]])
    """

    _: KW_ONLY
    strategy: Literal["mean", "median", "most_frequent", "constant"] | Callable[..., Any] = "mean"
    fill_value: Any = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's fill value from the training rows. ``y`` is ignored."""
        self._check_parameters()
        cells, gaps = self._read(X)
        self._record_columns(X, cells.shape)
        self._record_gaps(gaps)
        constant = self._constant(cells) if self.strategy == "constant" else 0
        fills = [
            self._fill(cells[~gaps[:, j], j], j, constant) if kept else np.nan
            for j, kept in enumerate(self._kept)
        ]
        self.statistics_ = np.array(fills, dtype=object if cells.dtype.kind == "O" else None)
        if not self._kept.all():
            warn(
                f"Skipping features without any observed values: {input_names(self)[~self._kept]}. "
                "Set keep_empty_features=True to keep them."
            )
        return self

    def _read(self, X: Any) -> tuple[Array, Array]:
        """Return the cells, and which of them are gaps."""
        cells = as_cells(X)
        marked = not is_missing(self.missing_values)
        if cells.dtype.kind == "O":
            gaps = np.frompyfunc(is_missing, 1, 1)(cells).astype(bool)
            if marked:
                gaps = np.where(gaps, np.nan, cells) == self.missing_values
            if self.strategy in ("most_frequent", "constant"):
                return cells, gaps
            return as_rows(np.where(gaps, 0, cells), "X", allow_nan=not marked), gaps
        values = as_rows(cells, "X", allow_nan=not marked)
        gaps = cells == self.missing_values if marked else np.isnan(values)
        return (cells if self.strategy in ("most_frequent", "constant") else values), gaps

    def _constant(self, cells: Array) -> Any:
        objects = cells.dtype.kind == "O"
        if self.fill_value is None:
            return "missing_value" if objects and any(isinstance(c, str) for c in cells.flat) else 0
        if not objects and not isinstance(self.fill_value, numbers.Real):
            raise bad_parameter("fill_value", self.fill_value, "a number, as X holds numbers")
        return self.fill_value

    def _fill(self, present: Array, j: int, constant: Any) -> Any:
        if self.strategy == "constant" or not len(present):
            return constant
        if self.strategy == "most_frequent":
            values = sorted_categories(present, j)
            return values[np.bincount(positions(present, j, values)).argmax()]
        if self.strategy == "mean":
            return ColumnStatistics.of(present[:, None]).mean[0]
        summary = self.strategy if callable(self.strategy) else np.median
        return summary(present.astype(np.float64))

    def transform(self, X: Any) -> Any:
        """Return X with its gaps filled, followed by any indicator columns."""
        self._require_fitted()
        cells, gaps = self._read(X)
        self._check_columns(X, cells.shape)
        dtype = np.result_type(cells, self.statistics_)
        if cells.dtype == np.float32 and dtype.kind == "f":
            dtype = cells.dtype
        filled = cells.astype(dtype, copy=self.copy or not cells.flags.writeable)
        np.copyto(filled, self.statistics_, where=gaps)
        return self._assemble(filled, gaps)

    def inverse_transform(self, X: Any) -> Array:
        """Put the gaps back, where the indicator columns show them. Needs ``add_indicator``."""
        self._require_fitted()
        if not self.add_indicator:
            raise ValueError("inverse_transform can find the gaps only with add_indicator=True.")
        cells, n_kept = as_cells(X), self._kept.sum()
        if cells.shape[1] != n_kept + self._indicated.sum():
            raise ValueError(
                f"X has {cells.shape[1]} columns, which is not what transform returns."
            )
        numeric = cells.dtype.kind != "O" and isinstance(self.missing_values, numbers.Real)
        shape = len(cells), self.n_features_in_
        original = np.full(shape, self.missing_values, dtype=np.float64 if numeric else object)
        original[:, self._kept] = cells[:, :n_kept]
        rows, indicators = np.nonzero(cells[:, n_kept:])
        original[rows, np.flatnonzero(self._indicated)[indicators]] = self.missing_values
        return original
