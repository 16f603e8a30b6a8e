"""What the two encoders share: learning categories, and pooling the rare ones."""

import math
import numbers
from dataclasses import KW_ONLY
from typing import Annotated, Any, ClassVar

import numpy as np

from nearkin.base._constraints import Count, number
from nearkin.base._estimator import with_parameters
from nearkin.base._transformer import Transformer
from nearkin.base._validation import Array, RowError, bad_parameter
from nearkin.preprocessing._categories import (
    UNKNOWN,
    as_columns,
    canonical,
    positions,
    sorted_categories,
)

POOLED = "infrequent_sklearn"  # scikit-learn's name for the pool, so that column names agree.

Share = Annotated[float, number("a share between 0 and 1", lambda x: 0 < x < 1)]


@with_parameters
class Encoder(Transformer):
    """Gives each category of each column a slot, counted from 0; rare ones share the last."""

    _: KW_ONLY
    categories: Any = "auto"
    dtype: Any = np.float64
    handle_unknown: str = "error"
    min_frequency: Count | Share | None = None
    max_categories: Count | None = None
    _missing_has_a_slot: ClassVar[bool]

    def _fit_slots(self, X: Any) -> None:
        self._check_parameters()
        columns = as_columns(X)
        self._record_columns(X, (len(columns[0]), len(columns)))
        self.categories_ = self._categories_of(columns)
        self._slots: list[Array] = []
        self._slot_names: list[Array] = []
        pools = []
        for j, (column, categories) in enumerate(zip(columns, self.categories_, strict=True)):
            found = self._positions(column, j)
            counts = np.bincount(found[found != UNKNOWN], minlength=len(categories))
            slotted = np.array(
                [self._missing_has_a_slot or c is not math.nan for c in canonical(categories)]
            )
            rare = np.zeros(len(categories), dtype=bool)
            rare[slotted] = self._rare(counts[slotted], len(column))
            own = slotted & ~rare
            self._slots.append(np.where(own, own.cumsum() - 1, own.sum()))
            names = categories[own]
            self._slot_names.append(
                np.append(names.astype(object), POOLED) if rare.any() else names
            )
            pools.append(categories[rare] if rare.any() else None)
        self.infrequent_categories_ = pools

    def _categories_of(self, columns: list[Array]) -> list[Array]:
        if isinstance(self.categories, str) and self.categories == "auto":
            return [sorted_categories(column, j) for j, column in enumerate(columns)]
        wanted = f"'auto' or {len(columns)} lists, each of a column's different values"
        if not hasattr(self.categories, "__len__") or len(self.categories) != len(columns):
            raise bad_parameter("categories", self.categories, wanted)
        given = []
        for listed in self.categories:
            values = canonical(listed) if np.ndim(listed) == 1 else []
            if not values or len(set(values)) < len(values):
                raise bad_parameter("categories", self.categories, wanted)
            are_numbers = all(isinstance(value, numbers.Real) for value in values)
            given.append(np.array(values, dtype=None if are_numbers else object))
        return given

    def _rare(self, counts: Array, n_rows: int) -> Array:
        least = self.min_frequency or 0
        rare: Array = counts < (least * n_rows if least < 1 else least)
        if self.max_categories is not None:
            kept = self.max_categories - 1  # The pool takes a slot.
            if (~rare).sum() > kept:
                rare[np.argsort(counts, kind="stable")[: len(counts) - kept]] = True
        return rare

    def _columns_to_encode(self, X: Any) -> list[Array]:
        self._require_fitted()
        columns = as_columns(X)
        self._check_columns(X, (len(columns[0]), len(columns)))
        return columns

    def _positions(self, column: Array, j: int) -> Array:
        found = positions(column, j, self.categories_[j])
        if self.handle_unknown == "error" and (found == UNKNOWN).any():
            row = (found == UNKNOWN).argmax()
            known = self.categories_[j].tolist()
            raise RowError(
                f"Found unknown categories in column {j}: row ",
                row,
                f" has {column.item(row)!r}, which is not among {known[:10]}"
                f"{' ...' if known[10:] else ''}. Correct it, or set handle_unknown.",
            )
        return found

    def _decode(self, slots: list[Array]) -> Array:
        """Return the category of each column's slots, and None for UNKNOWN."""
        columns = [
            np.append(names.astype(object), [None])[slot]
            if (slot == UNKNOWN).any()
            else names[slot]
            for names, slot in zip(self._slot_names, slots, strict=True)
        ]
        return np.stack(columns, axis=1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.allow_nan = True
        return tags
