"""Columns of categories: reading them, and numbering their values."""

import math
from typing import Any

import numpy as np

from nearkin.base._validation import Array, _as_array, as_rows, is_missing

UNKNOWN = -1


def as_cells(X: Any) -> Array:
    """Return X as a 2-D array of numbers in their own type, or else of objects."""
    cells = _as_array(X, "X")
    if cells.ndim != 2 or not cells.shape[1] or cells.dtype.kind == "c":
        as_rows(X, "X")  # Raises the usual error for input of the wrong form.
    # NumPy turns a list that holds some text into all text, numbers and NaN included.
    return np.asarray(X, dtype=object) if cells.dtype.kind in "UT" else cells


def as_columns(X: Any) -> list[Array]:
    """Return the columns of X; those of a data frame each in its own type."""
    if not hasattr(X, "columns") or not len(X.columns):
        return list(as_cells(X).T)
    import narwhals

    frame = narwhals.from_native(X, eager_only=True)
    return [column.to_numpy() for column in frame.iter_columns()]


def distinct(column: Array, j: int) -> tuple[list[Any], Array]:
    """Return column j's different values, every missing marker as ``math.nan``, and each row's."""
    if column.dtype.kind != "O":
        found, which = np.unique(column, return_inverse=True)
        return canonical(found), which
    seen: dict[Any, int] = {}
    try:
        numbers = [seen.setdefault(value, len(seen)) for value in column]
    except TypeError as error:
        raise TypeError(
            f"Column {j} of the argument must be all strings or all numbers: {error}."
        ) from None
    merged: dict[Any, int] = {}
    renumbered = [merged.setdefault(value, len(merged)) for value in canonical(seen)]
    return list(merged), np.array(renumbered, dtype=np.intp)[numbers]


def canonical(values: Any) -> list[Any]:
    """Return the values with one object for all missing markers, which a dict then finds."""
    plain = values.tolist() if isinstance(values, np.ndarray) else values
    return [math.nan if is_missing(value) else value for value in plain]


def sorted_categories(column: Array, j: int) -> Array:
    """Return column j's different values in order, with NaN last if any is missing."""
    if column.dtype.kind != "O":
        return np.unique(column)
    values, _ = distinct(column, j)
    try:
        ordered = sorted(value for value in values if value is not math.nan)
    except TypeError:
        kinds = sorted({type(value).__name__ for value in values if value is not math.nan})
        raise TypeError(
            f"Column {j} of the argument must be all strings or all numbers, but mixes {kinds}."
        ) from None
    return np.fromiter(ordered + [math.nan] * (len(values) - len(ordered)), dtype=object)


def positions(column: Array, j: int, categories: Array) -> Array:
    """Return each row's position among the categories, or UNKNOWN."""
    position = {category: i for i, category in enumerate(canonical(categories))}
    values, which = distinct(column, j)
    return np.array([position.get(value, UNKNOWN) for value in values], dtype=np.intp)[which]
