"""Transformers that look at one row at a time, and so learn nothing in ``fit``."""

from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal, Self

import numpy as np

from nearkin.base._constraints import number
from nearkin.base._estimator import with_parameters
from nearkin.base._validation import Array, bad_parameter, is_sparse
from nearkin.preprocessing._numeric import NumericTransformer, entry_rows


class _Stateless(NumericTransformer):
    _allows_nan = False
    _requires_fit = False

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters and note the columns. ``y`` is ignored."""
        self._rows_to_fit(X)
        return self

    def _allows_sparse(self) -> bool:
        return True


@with_parameters
class Normalizer(_Stateless):
    """Scale each row to length 1, so that only its direction counts. Zero rows stay zero.

    This works across a row. It does not mend columns of unequal size: the scalers do that.

    Parameters
    ----------
    norm : {"l2", "l1", "max"}, default="l2"
    copy : bool, default=True

    Examples
    --------
    >>> Normalizer().transform([[1, 2, 2]]) * 3
    array([[1., 2., 2.]])
    """

    norm: Literal["l1", "l2", "max"] = "l2"

    def transform(self, X: Any) -> Any:
        """Return the rows at unit length. Sparse input stays sparse."""
        self._check_parameters()
        rows = self._rows_to_change(X)
        values, owner = (rows.data, entry_rows(rows)) if is_sparse(rows) else (rows, None)

        def over_own_row(operation: np.ufunc, terms: Array) -> Any:
            if owner is None:
                return operation.reduce(np.ascontiguousarray(terms), axis=1, keepdims=True)
            results = np.zeros(rows.shape[0], dtype=terms.dtype)
            operation.at(results, owner, terms)
            return results[owner]

        # An exact division by a power of two comes first, so that no sum overflows or vanishes.
        length, exponent = np.frexp(over_own_row(np.maximum, np.abs(values)))
        np.ldexp(values, -exponent, out=values)
        if self.norm == "l1":
            length = over_own_row(np.add, np.abs(values))
        elif self.norm == "l2":
            length = np.sqrt(over_own_row(np.add, values**2))
        values /= np.where(length > 0, length, 1)
        return rows


@with_parameters
class Binarizer(_Stateless):
    """Turn values above a threshold into 1, and the rest into 0.

    Parameters
    ----------
    threshold : float, default=0.0
        Not negative for sparse input, whose zeros must stay zeros.
    copy : bool, default=True
    """

    _: KW_ONLY
    threshold: Annotated[float, number("a number", lambda x: not np.isnan(x))] = 0.0

    def transform(self, X: Any) -> Any:
        """Return zeros and ones. Sparse input stays sparse."""
        self._check_parameters()
        rows = self._rows_to_change(X)
        if not is_sparse(rows):
            return np.greater(rows, self.threshold, out=rows)
        if self.threshold < 0:
            raise bad_parameter("threshold", self.threshold, "at least 0 for sparse input")
        np.greater(rows.data, self.threshold, out=rows.data)
        rows.eliminate_zeros()
        return rows
