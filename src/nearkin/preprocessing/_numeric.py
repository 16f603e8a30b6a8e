"""How the transformers of numbers read their input."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np

from nearkin.base._estimator import with_parameters
from nearkin.base._features import check_feature_names, feature_names
from nearkin.base._transformer import Transformer
from nearkin.base._validation import Array, as_rows, is_sparse, nonfinite_error


def entry_rows(matrix: Any) -> Array:
    """Return the row of each stored entry of a CSR matrix."""
    return np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))


@with_parameters
class NumericTransformer(Transformer):
    """Maps numbers to as many numbers: float32 to float32, and all others to float64."""

    _: KW_ONLY
    copy: bool = True
    _allows_nan: ClassVar[bool] = True
    _requires_fit: ClassVar[bool] = True

    def _allows_sparse(self) -> bool:
        return False

    def _read(self, X: Any) -> Any:
        """Return X checked: the caller's own array where possible, or a new CSR matrix."""
        if not (is_sparse(X) and self._allows_sparse()):
            return as_rows(X, "X", allow_nan=self._allows_nan)
        if X.ndim != 2 or X.dtype.kind == "c":
            raise ValueError(f"X must be a 2-D matrix of real numbers, not {X!r}.")
        matrix = X.tocsr().astype(np.float32 if X.dtype == np.float32 else np.float64)
        matrix.sum_duplicates()
        bad = np.isinf(matrix.data) if self._allows_nan else ~np.isfinite(matrix.data)
        if bad.any():
            at = bad.argmax()
            raise nonfinite_error(
                "X", matrix.data[at], (entry_rows(matrix)[at], matrix.indices[at])
            )
        return matrix

    def _rows_to_fit(self, X: Any) -> Any:
        self._check_parameters()
        rows = self._read(X)
        self._record_columns(X, rows.shape)
        return rows

    def _rows_to_change(self, X: Any, *, inverse: bool = False) -> Any:
        """Return X as floats that may be overwritten."""
        if self._requires_fit:
            self._require_fitted()
        # What ``transform`` returned may have lost its column names, so an inverse needs none.
        if hasattr(self, "n_features_in_") and not inverse:
            fitted = getattr(self, "feature_names_in_", None)
            check_feature_names(fitted, feature_names(X), type(self).__name__)
        rows = self._read(X)
        if rows.shape[1] != getattr(self, "n_features_in_", rows.shape[1]):
            self._check_columns(X, rows.shape)
        if is_sparse(rows):
            return rows
        dtype = np.float32 if rows.dtype == np.float32 else np.float64
        return rows.astype(dtype, copy=self.copy or not rows.flags.writeable)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = self._requires_fit
        tags.input_tags.allow_nan = self._allows_nan
        tags.input_tags.sparse = self._allows_sparse()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
