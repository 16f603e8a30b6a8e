"""Turn what users pass into checked arrays, or say what is wrong with it and where."""

import contextlib
import math
import numbers
import sys
from collections.abc import Collection
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.base._errors import InvalidParameterError

Array = NDArray[Any]

_KEPT_TYPES = frozenset(map(np.dtype, (np.float64, np.float32, np.uint8)))


class RowError(ValueError):
    """Bad input in one row, whose number stands in the message between ``before`` and ``after``."""

    def __init__(self, before: str, row: Any = None, after: str = "") -> None:
        self._around = before, after
        self.at(row)

    def at(self, row: Any) -> Self:
        """Renumber the row, as a caller does that passed on only a part of the user's rows."""
        self.row = None if row is None else int(row)
        self.args = (("" if row is None else str(row)).join(self._around),)
        return self


class RowTypeError(RowError, TypeError):
    """A row holds a value of the wrong type."""


def cell_error(
    before: str, cell: tuple[Any, ...], after: str, kind: type[RowError] = RowError
) -> RowError:
    """Return an error that says "at row 1, column 2" between two texts, as far as ``cell`` goes."""
    if not cell:
        return kind(before + after)
    return kind(f"{before} at row ", cell[0], (f", column {cell[1]}" if cell[1:] else "") + after)


def is_sparse(X: Any) -> bool:
    """Say whether X is a SciPy sparse array or matrix, without importing SciPy."""
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(X))


def as_rows(
    X: Any,
    name: str,
    *,
    allow_nan: bool = False,
    check_finite: bool = True,
    kept: Collection[Any] = _KEPT_TYPES,
) -> Array:
    """Return X as a 2-D array of one of the ``kept`` types, copying only to change its type.

    Booleans become uint8 and all other numbers float64. There may be no rows. The result may be
    strided, read-only or the caller's own array.
    """
    rows = X if type(X) is np.ndarray else _as_array(X, name)
    if rows.ndim != 2 or not rows.shape[1]:
        raise ValueError(_describe_bad_shape(rows.shape, name))
    if rows.dtype not in kept:
        if rows.dtype.kind == "b":
            return rows.astype(np.uint8)
        rows = _as_floats(rows, name, X)
    if check_finite:
        refuse_nonfinite(rows, name, allow_nan)
    return rows


def as_numbers(values: Any, name: str) -> NDArray[np.float64]:
    """Return finite float64 values in the shape that they have."""
    array = _as_floats(_as_array(values, name), name, values)
    refuse_nonfinite(array, name)
    return array


def refuse_nonfinite(array: Array, name: str, allow_nan: bool = False) -> None:
    """Raise a ValueError that names the first cell which is infinite or, unless allowed, NaN."""
    if array.dtype.kind != "f":
        return
    fine = ~np.isinf(array) if allow_nan else np.isfinite(array)
    if fine.all():
        return
    cell = np.unravel_index(fine.argmin(), array.shape)
    raise nonfinite_error(name, array[cell], cell)


def nonfinite_error(name: str, value: float, cell: tuple[Any, ...]) -> ValueError:
    """Return the error for a NaN or an infinity at ``cell``: (row,) or (row, column)."""
    if math.isnan(value):
        found, remedy = "NaN", "Fill in the missing values"
    else:
        found, remedy = "infinity or a value too large for float64", "Replace the value"
    return cell_error(f"Input {name} contains {found}", cell, f". {remedy} or drop the row.")


def _as_array(X: Any, name: str) -> Array:
    if is_sparse(X):
        raise TypeError(f"{name} is sparse, and dense data is required here. Use {name}.toarray().")
    if isinstance(X, np.ndarray) and hasattr(X, "mask") and np.ma.is_masked(X):
        cell = np.unravel_index(np.ma.getmaskarray(X).argmax(), X.shape)
        remedy = f". Use {name}.filled(...) to say what it is."
        raise cell_error(f"{name} has a masked value", cell, remedy)
    try:
        return np.asarray(X)
    except ValueError as error:
        lengths = [len(row) if hasattr(row, "__len__") else 1 for row in X]
        odd = next((row for row, length in enumerate(lengths) if length != lengths[0]), None)
        if odd is None:
            raise
        raise ValueError(
            f"The rows of {name} differ in length: row 0 has {lengths[0]} values "
            f"and row {odd} has {lengths[odd]}."
        ) from error


def _describe_bad_shape(shape: tuple[int, ...], name: str) -> str:
    if len(shape) == 2:
        return f"{name} has 0 feature(s) (shape={shape}) while a minimum of 1 is required."
    got = f"{len(shape)}D" if shape else "scalar"
    remedy = (
        f"with {name}.reshape(len({name}), -1)"
        if len(shape) > 2
        else f"with {name}.reshape(1, -1) if it is one row or {name}.reshape(-1, 1) if one column"
    )
    return (
        f"Expected 2D array, got {got} array instead: {name} has shape {shape}. "
        f"Reshape your data {remedy}."
    )


def _as_floats(array: Array, name: str, source: Any) -> NDArray[np.float64]:
    kind = array.dtype.kind
    if kind in "biuf":
        with np.errstate(over="ignore"):  # A long double beyond float64 is refused as infinite.
            return array.astype(np.float64, copy=False)
    if kind == "c":
        raise ValueError(f"Complex data not supported: {name} has type {array.dtype}.")
    if kind not in "OUST":
        raise TypeError(f"{name} has type {array.dtype}. Convert it to plain numbers.")
    # NumPy turns a list that holds one string into all strings, which would hide the culprit.
    cells = array if kind == "O" else np.asarray(source, dtype=object)
    if all(issubclass(held, numbers.Real) for held in set(map(type, cells.flat))):
        with contextlib.suppress(OverflowError):
            return cells.astype(np.float64)
    floats = np.empty(cells.shape)
    for cell, value in np.ndenumerate(cells):
        floats[cell] = _as_float(value, name, cell)
    return floats


def _as_float(value: Any, name: str, cell: tuple[int, ...]) -> float:
    if is_missing(value):
        return math.nan
    if isinstance(value, str | bytes):
        raise cell_error(
            f"{name} holds the text {value[:40]!r}",
            cell,
            ": could not convert string to float. Convert numbers that are stored as text, and "
            "encode categories.",
        )
    try:
        return float(value)
    except OverflowError:
        return math.inf
    except TypeError as error:
        found = f"{name} holds something other than a number"
        raise cell_error(found, cell, f": {error}", RowTypeError) from None


def is_missing(value: Any) -> bool:
    """Say whether one value is None, NaN, or the NA or NaT of pandas."""
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(value, float | np.floating) and math.isnan(value)


def as_labels(y: Any, name: str = "y") -> Array:
    """Return class labels of any type in the shape that they have, 1-D or 2-D.

    Missing labels, fractions and a mixture of text and numbers are refused.
    """
    labels = _as_array(y, name)
    if labels.ndim not in (1, 2):
        raise ValueError(f"{name} should be a 1d array of labels, but has shape {labels.shape}.")
    if labels.dtype.kind == "U" and isinstance(y, list | tuple):
        _refuse_mixed_labels(np.asarray(y, dtype=object), name)  # NumPy has made text of them all.
    elif labels.dtype.kind == "O":
        _refuse_mixed_labels(labels, name)
        if labels.size and isinstance(labels.flat[0], numbers.Number | np.bool_):
            labels = np.array(labels.tolist())
    if labels.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} has type {labels.dtype}.")
    if labels.dtype.kind == "f":
        refuse_nonfinite(labels, name)
        fractions = labels != np.floor(labels)
        if fractions.any():
            cell = np.unravel_index(fractions.argmax(), labels.shape)
            raise cell_error(
                f"Unknown label type: continuous. {name} holds {labels[cell]}",
                cell,
                ", which is no class. Use a regressor to predict numbers, or give the classes as "
                "text.",
            )
    return labels


def _refuse_mixed_labels(labels: Array, name: str) -> None:
    if all(issubclass(held, str) for held in set(map(type, labels.flat))):
        return
    for cell, label in np.ndenumerate(labels):
        if is_missing(label):
            raise cell_error(f"Input {name} contains NaN or None", cell, ". Drop that row.")
        if isinstance(label, str) != isinstance(labels.flat[0], str):
            found = f"{name} mixes text with other values: {labels.flat[0]!r}, then {label!r}"
            remedy = ". Convert all labels to one type."
            raise cell_error(f"Unknown label type: {found}", cell, remedy)


def count_rows(X: Any) -> int:
    """Return the number of rows of an array, sparse matrix, data frame or list."""
    if hasattr(X, "shape") and len(X.shape):
        return int(X.shape[0])
    return len(X if hasattr(X, "__len__") else np.asarray(X))


def require_rows(shape: tuple[int, ...]) -> None:
    """Refuse an X of this shape if it has no rows to learn from."""
    if shape[0] == 0:
        raise ValueError(f"X has 0 sample(s) (shape={shape}) while a minimum of 1 is required.")


def check_same_length(**arrays: Any) -> None:
    """Refuse arguments, other than None, that differ in their number of rows."""
    lengths = {name: count_rows(array) for name, array in arrays.items() if array is not None}
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise ValueError(f"Found input variables with inconsistent numbers of samples: {found}.")


def as_sample_weight(
    sample_weight: Any, n_rows: int, all_may_be_zero: bool = False
) -> NDArray[np.float64] | None:
    """Return one weight per row, none negative; None stays None."""
    if sample_weight is None:
        return None
    weights = as_numbers(sample_weight, "sample_weight")
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {n_rows} rows.")
    if (weights < 0).any():
        raise RowError("sample_weight is negative at row ", (weights < 0).argmax(), ".")
    if not all_may_be_zero and not weights.any():
        raise ValueError("Every sample_weight is zero. At least one must be positive.")
    return weights


def as_random_state(seed: Any) -> "np.random.RandomState":  # Named so, it isn't imported yet.
    """Return the generator that scikit-learn uses for this seed, so that its draws are the same."""
    if seed is None:
        return np.random.mtrand._rand
    if isinstance(seed, np.random.RandomState):
        return seed
    if isinstance(seed, np.random.Generator):
        return np.random.RandomState(seed.bit_generator)
    if is_whole(seed) and 0 <= seed < 2**32:
        return np.random.RandomState(seed)
    raise bad_parameter("random_state", seed, "None, a NumPy generator or an int in [0, 2**32)")


def bad_parameter(name: str, value: Any, wanted: str) -> InvalidParameterError:
    """Return the error for a parameter that is not what ``wanted`` describes."""
    return InvalidParameterError(f"The {name!r} parameter must be {wanted}. Got {value!r} instead.")


def is_whole(value: Any) -> bool:
    """Say whether the value is an integer of Python or NumPy, and not a boolean."""
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def check_count(name: str, value: Any, minimum: int = 1) -> int:
    """Return a parameter that must be a whole number of at least ``minimum``."""
    if not is_whole(value) or value < minimum:
        raise bad_parameter(name, value, f"an int of at least {minimum}")
    return int(value)


def is_choice(value: Any, choices: Collection[Any]) -> bool:
    """Say whether the value, which may be an array, is one of the choices."""
    return (value is None or np.isscalar(value)) and value in choices


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse a parameter that is not one of the choices."""
    if not is_choice(value, choices):
        raise bad_parameter(name, value, "one of " + ", ".join(map(repr, choices)))
