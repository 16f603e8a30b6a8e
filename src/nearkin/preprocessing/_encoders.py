"""Categories as numbers. None, NaN and pandas.NA are all one missing category."""

from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Any, Literal, Self

import numpy as np

from nearkin.base._estimator import with_parameters
from nearkin.base._features import input_names
from nearkin.base._messages import warn
from nearkin.base._validation import (
    Array,
    as_rows,
    bad_parameter,
    check_choice,
    is_missing,
    is_sparse,
    is_whole,
)
from nearkin.preprocessing._categories import UNKNOWN, positions
from nearkin.preprocessing._slots import Encoder


@with_parameters
class OneHotEncoder(Encoder):
    """Give each category a column of zeros and ones, so that all are equally far apart.

    Parameters
    ----------
    categories : "auto" or a list for each column, default="auto"
    drop : {"first", "if_binary"} or a category for each column, optional
        Leave one category's column out; that category becomes all zeros.
    sparse_output : bool, default=True
        Return a CSR matrix.
    dtype : NumPy type, default=float64
    handle_unknown : {"error", "ignore", "infrequent_if_exist", "warn"}, default="error"
        For a category not seen in ``fit``: refuse it; all zeros; the pool of rare categories if
        there is one, else zeros; or that with a warning.
    min_frequency : int or float, optional
        Pool the categories with fewer rows (or a smaller share) into one column.
    max_categories : int, optional
        Pool the rarest, so that each input column gives at most this many.
    feature_name_combiner : "concat" or callable, default="concat"
        Makes an output name from an input name and a category.

    Attributes
    ----------
    categories_ : list of ndarray
    infrequent_categories_ : list of ndarray or None
    drop_idx_ : ndarray or None
        For each column, the position in ``categories_`` of the one left out, or None.

    Examples
    --------
    >>> OneHotEncoder(sparse_output=False).fit_transform([["red"], ["blue"], [None]])
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 0., 1.]])
    """

    _missing_has_a_slot = True

    _: KW_ONLY
    drop: Any = None
    sparse_output: bool = True
    handle_unknown: Literal["error", "ignore", "infrequent_if_exist", "warn"] = "error"
    feature_name_combiner: Literal["concat"] | Callable[[str, Any], str] = "concat"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's categories from the training rows. ``y`` is ignored."""
        self._fit_slots(X)
        dropped = [self._dropped_slot(j) for j in range(self.n_features_in_)]
        self._shown = [
            np.arange(len(n)) != d for n, d in zip(self._slot_names, dropped, strict=True)
        ]
        firsts = [
            None if slot is None else int(np.argmax(slots == slot))
            for slots, slot in zip(self._slots, dropped, strict=True)
        ]
        self.drop_idx_ = None if self.drop is None else np.array(firsts, dtype=object)
        return self

    def _dropped_slot(self, j: int) -> int | None:
        if self.drop is None or isinstance(self.drop, str):
            check_choice("drop", self.drop, (None, "first", "if_binary"))
            binary = len(self._slot_names[j]) == 2
            return 0 if self.drop == "first" or (self.drop and binary) else None
        if np.shape(self.drop) == (self.n_features_in_,):
            slot = positions(np.array(self.drop, dtype=object)[[j]], j, self._slot_names[j])[0]
            if slot != UNKNOWN:
                return int(slot)
        raise bad_parameter("drop", self.drop, "one category of each column, and not a pooled one")

    def transform(self, X: Any) -> Any:
        """Return the indicator columns."""
        columns = self._columns_to_encode(X)
        slots = np.stack([self._slots_of(column, j) for j, column in enumerate(columns)], axis=1)
        shown = np.concatenate(self._shown)
        places = slots + np.cumsum([0, *map(len, self._shown[:-1])])
        lit = (slots != UNKNOWN) & shown[places]
        ones = np.nonzero(lit)[0], (shown.cumsum() - 1)[places[lit]]
        shape = len(slots), int(shown.sum())
        if self.sparse_output:
            from scipy.sparse import csr_matrix

            return csr_matrix((np.ones(len(ones[0])), ones), shape=shape, dtype=self.dtype)
        dense = np.zeros(shape, dtype=self.dtype)
        dense[ones] = 1
        return dense

    def _slots_of(self, column: Array, j: int) -> Array:
        found = self._positions(column, j)
        if self.handle_unknown == "warn" and (found == UNKNOWN).any():
            warn(f"Found unknown categories in column {j}.")
        pooled = self.handle_unknown != "ignore" and self.infrequent_categories_[j] is not None
        fallback = len(self._slot_names[j]) - 1 if pooled else UNKNOWN
        return np.where(found == UNKNOWN, fallback, self._slots[j][found])

    def inverse_transform(self, X: Any) -> Array:
        """Return the categories. All zeros is the dropped category if any, and otherwise None."""
        self._require_fitted()
        rows = X.tocsc() if is_sparse(X) else as_rows(X, "X")
        ends = np.cumsum([shown.sum() for shown in self._shown])
        if rows.shape[1] != ends[-1]:
            raise ValueError(f"X has {rows.shape[1]} columns, but the encoding has {ends[-1]}.")
        slots = []
        for shown, end in zip(self._shown, ends, strict=True):
            slot = np.full(rows.shape[0], UNKNOWN if shown.all() else shown.argmin())
            if shown.any():
                block = rows[:, end - shown.sum() : end]
                lit = np.ravel(block.sum(axis=1)) != 0
                slot[lit] = np.flatnonzero(shown)[np.ravel(block.argmax(axis=1))[lit]]
            slots.append(slot)
        return self._decode(slots)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the output columns, as ``column_category``."""
        self._require_fitted()
        combine = self.feature_name_combiner
        columns = zip(input_names(self, input_features), self._slot_names, self._shown, strict=True)
        names = [
            combine(name, category) if callable(combine) else f"{name}_{category}"
            for name, categories, shown in columns
            for category in categories[shown]
        ]
        return np.array(names, dtype=object)


@with_parameters
class OrdinalEncoder(Encoder):
    """Number each column's categories from 0. Suits categories with an order: list them in it.

    Parameters
    ----------
    categories : "auto" or a list for each column, default="auto"
        "auto" sorts them.
    dtype : NumPy type, default=float64
    handle_unknown : {"error", "use_encoded_value"}, default="error"
    unknown_value : int or NaN, optional
        With "use_encoded_value", the code of a category not seen in ``fit``.
    encoded_missing_value : int or NaN, default=NaN
    min_frequency, max_categories : optional
        As for `OneHotEncoder`. The pool gets the last code.

    Attributes
    ----------
    categories_ : list of ndarray
    infrequent_categories_ : list of ndarray or None
    """

    _missing_has_a_slot = False

    _: KW_ONLY
    handle_unknown: Literal["error", "use_encoded_value"] = "error"
    unknown_value: float | None = None
    encoded_missing_value: float = np.nan

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's categories from the training rows. ``y`` is ignored."""
        self._fit_slots(X)
        if self.handle_unknown != "error":
            self._check_spare("unknown_value", self._slot_names)
        elif self.unknown_value is not None:
            wanted = "None unless handle_unknown='use_encoded_value'"
            raise bad_parameter("unknown_value", self.unknown_value, wanted)
        with_gaps = [names for j, names in enumerate(self._slot_names) if self._missing(j).any()]
        if with_gaps:
            self._check_spare("encoded_missing_value", with_gaps)
        return self

    def _check_spare(self, name: str, slot_names: list[Array]) -> None:
        code, used = getattr(self, name), max(map(len, slot_names))
        nan = code is not None and is_missing(code) and np.dtype(self.dtype).kind == "f"
        if not nan and not (is_whole(code) and not 0 <= code < used):
            wanted = f"an int outside the codes 0 to {used - 1}, or NaN with a float dtype"
            raise bad_parameter(name, code, wanted)

    def _missing(self, j: int) -> Array:
        return np.array([is_missing(category) for category in self.categories_[j]])

    def transform(self, X: Any) -> Any:
        """Return the codes."""
        codes = []
        for j, column in enumerate(self._columns_to_encode(X)):
            found = self._positions(column, j)
            known = np.where(self._missing(j), self.encoded_missing_value, self._slots[j])
            codes.append(np.where(found == UNKNOWN, self.unknown_value or 0, known[found]))
        return np.stack(codes, axis=1).astype(self.dtype)

    def inverse_transform(self, X: Any) -> Array:
        """Return the categories: NaN for the missing code, and None for any other spare one."""
        self._require_fitted()
        codes = as_rows(X, "X", allow_nan=True).astype(np.float64)
        if codes.shape[1] != self.n_features_in_:
            raise ValueError(f"X has {codes.shape[1]} columns, not {self.n_features_in_}.")
        used = (codes >= 0) & (codes < [len(names) for names in self._slot_names])
        cells = self._decode(list(np.where(used, codes, UNKNOWN).astype(np.intp).T))
        gaps = ~used & (np.isnan(codes) | (codes == self.encoded_missing_value))
        gaps &= [self._missing(j).any() for j in range(self.n_features_in_)]
        if gaps.any():
            cells[gaps] = np.nan
        return cells
