"""Rows and queries, from whatever was passed to the arrays that the core takes."""

import contextlib
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import nearkin._core as core
from nearkin.base._messages import warn
from nearkin.base._validation import (
    as_rows,
    bad_parameter,
    cell_error,
    is_sparse,
    is_whole,
    nonfinite_error,
    refuse_nonfinite,
)
from nearkin.search._machine import require_memory, thread_count

Matrix: TypeAlias = NDArray[Any]  # rows or queries, of one of the STORED_TYPES
Doubles: TypeAlias = NDArray[np.float64]
Ids: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_] | None

MAX_SPARSE_COLUMNS = 2**31 - 1

# Rows are copied to be searched alone only if they hold at most this many values.
MOST_GATHERED = 1 << 26

_SPARSE_TYPES = ("float64", "float32", "uint8")
_DENSE_TYPES = (*_SPARSE_TYPES, "float16", "int8")
STORED_TYPES = frozenset(map(np.dtype, _DENSE_TYPES))

EXACT_WHOLES = 2.0**53  # float64 holds every whole number up to this.


def dense_rows(X: Any, name: str) -> tuple[Matrix, bool]:
    """Return X as rows of a stored type, whatever its values, and whether that is a new array."""
    if (stacked := _stacked(X, name)) is not None:
        return dense_rows(stacked, name)[0], True
    source = given = np.asarray(X) if hasattr(X, "columns") else X
    is_array = isinstance(source, np.ndarray)
    if is_array and source.dtype.kind in "biu" and source.dtype not in STORED_TYPES:
        # One pass changes both the type and the order, which in a frame is by column.
        given = source.astype(np.uint8 if source.dtype == bool else np.float64, order="C")
    rows = as_rows(given, name, check_finite=False, kept=STORED_TYPES)
    if rows is not X and (cell := _rounded_cell(X, rows)):
        _warn_of_digits(name, cell)
    is_new = rows.dtype != source.dtype if is_array else isinstance(X, list | tuple)
    return rows, is_new


def _stacked(X: Any, name: str) -> Matrix | None:
    """Return a column of lists, of pandas, Polars, Arrow or NumPy, as a new matrix. Else None."""
    if len(getattr(X, "shape", [0])) != 1 or not hasattr(X, "__array__"):
        return None
    if isinstance(X, np.ndarray) and X.dtype != object:
        return None
    if hasattr(X, "null_count") and hasattr(X, "is_null"):  # A null may become a row of NaN.
        n_nulls = X.null_count() if callable(X.null_count) else X.null_count
        if n_nulls and np.ndim(X) == 2:
            raise _no_list(name, int(np.argmax(np.asarray(X.is_null()))))
    if (cells := np.asarray(X)).ndim != 1 or cells.dtype != object:
        return None
    lengths = np.array([len(c) if isinstance(c, list | tuple | np.ndarray) else -1 for c in cells])
    if not (lengths >= 0).any():
        return None
    if lengths.min() < 0:
        raise _no_list(name, int(lengths.argmin()))
    if odd := int(np.argmax(lengths != lengths[0])):
        raise ValueError(
            f"The rows of {name} differ in length: row 0 has {lengths[0]} values "
            f"and row {odd} has {lengths[odd]}."
        )
    return np.array(cells.tolist())


def _no_list(name: str, row: int) -> ValueError:
    return ValueError(
        f"{name} is a column of lists, but row {row} is null or not a list. Fill it in or drop it."
    )


def _rounded_cell(X: Any, rows: Matrix) -> tuple[int, int] | None:
    """Return a cell of X whose whole number or long double lost digits on the way to ``rows``."""
    if rows.dtype != np.float64 or not rows.size:
        return None
    is_long = getattr(X, "dtype", None) is np.dtype(np.longdouble)
    if not is_long and -EXACT_WHOLES < rows.min() <= rows.max() < EXACT_WHOLES:
        return None
    if hasattr(X, "columns"):  # As a whole, a frame of mixed types is rounded already.
        cells = getattr(X, "iloc", X)
        is_arrow = hasattr(type(X), "column_names")
        columns: Any = X.columns if is_arrow else (cells[:, j] for j in range(rows.shape[1]))
    else:
        columns = np.asarray(X, None if hasattr(X, "dtype") else object).T
    for j, column in enumerate(map(np.asarray, columns)):
        floats = rows[:, j]
        with np.errstate(invalid="ignore"):
            if column.dtype == object:
                pairs = zip(column, floats.tolist(), strict=True)
                lost = np.array([is_whole(cell) and int(cell) != kept for cell, kept in pairs])
            else:
                lost = floats.astype(column.dtype) != column
        if (lost := lost & np.isfinite(floats)).any():
            return int(lost.argmax()), j
    return None


def _warn_of_digits(name: str, cell: tuple[int, int]) -> None:
    warn(
        f"{name} loses digits at row {cell[0]}, column {cell[1]}: distances are in float64, which "
        "holds about 16. Subtract one offset from that column, in both the rows and the queries."
    )


def check_dtype(dtype: Any, sparse: bool, metric_params: dict[str, Any]) -> str:
    """Return the name of a type in which such rows can be stored."""
    if (marker := metric_params.get("missing_values")) is not None and marker == marker:
        raise ValueError("dtype could round values to or from missing_values. Mark gaps with NaN.")
    names = _SPARSE_TYPES if sparse else _DENSE_TYPES
    with contextlib.suppress(TypeError, ValueError):
        if (name := np.dtype(dtype).name) in names:
            return str(name)
    raise bad_parameter("dtype", dtype, f"None or one of {', '.join(names)}")


def as_type(rows: Any, dtype: str, name: str) -> Any:
    """Return dense or sparse rows in this type. Floats are rounded, and nothing else may change."""
    sparse = is_sparse(rows)
    rows = sparse_rows(rows, name, True) if sparse else rows
    values = rows.data if sparse else rows
    with np.errstate(all="ignore"):
        changed = values.astype(dtype, order="C")
    is_float = changed.dtype.kind == "f"
    lost = np.isinf(changed) & np.isfinite(values) if is_float else changed != values
    if is_float and not lost.any() and _underflows(values, changed.dtype):
        lost = (np.abs(values) < np.finfo(dtype).tiny) & (changed != values)
    if lost.any():
        at = lost.argmax()
        raise cell_error(
            f"{name} is {values.flat[at]}",
            cell_of(rows, at) if sparse else divmod(at, rows.shape[1]),
            f", which {dtype} can't hold. Scale {'' if is_float else 'and round '}the rows, or "
            "use a wider dtype.",
        )
    if sparse:
        rows.data = changed
    return rows if sparse else changed


def _underflows(values: Matrix, dtype: np.dtype[Any]) -> bool:
    """Say whether most rows are so small that even their largest value would keep under 7 bits."""
    sample = np.abs(values[:: 1 + len(values) // 1024], dtype=np.float64)
    sizes = np.fmax.reduce(sample, axis=1) if sample.ndim == 2 else sample
    sizes = sizes[sizes > 0]
    return bool(2 * np.sum(sizes < 64 * float(np.finfo(dtype).smallest_subnormal)) > len(sizes))


def own_rows(rows: Matrix, name: str, copy: bool) -> Matrix:
    """Return the rows C-contiguous and aligned, whatever their values."""
    if not copy and rows.flags.c_contiguous and rows.flags.aligned:
        return rows
    require_memory(rows.nbytes, f"The copied rows of {name}", "Pass copy=False.")
    return rows.copy(order="C")


def take_rows(rows: Matrix, positions: Ids) -> Matrix:
    """Return ``rows[positions]``, which for short dense rows takes several times as long."""
    return rows[positions] if is_sparse(rows) else rows.take(positions, axis=0)


def room_for(n_rows: int, n_columns: int) -> Doubles:
    require_memory(8 * n_rows * n_columns, "The transformed rows", "Index fewer rows at a time.")
    return np.empty((n_rows, n_columns))


def finite_rows(rows: Matrix, name: str, copy: bool, n_jobs: int | None) -> Matrix:
    """Return the rows C-contiguous and aligned. Checking and copying are one parallel pass."""
    flags = rows.flags
    if not (flags.c_contiguous and flags.aligned):
        rows, copy = own_rows(rows, name, True), False
    copied = None
    if copy:
        require_memory(rows.nbytes, f"The copied rows of {name}", "Pass copy=False.")
        copied = np.empty(rows.shape, rows.dtype)
    threads = thread_count(n_jobs, rows.nbytes / 8) if len(rows) > 1 else 1
    if not core.check_finite(rows, copied, threads):
        refuse_nonfinite(rows, name)
    return rows if copied is None else copied


def sparse_rows(X: Any, name: str, copy: bool) -> Any:
    """Return finite CSR rows whose columns ascend. Stored zeros stay, and X is never changed."""
    from scipy.sparse import csr_array

    if not is_sparse(X):
        return csr_array(as_rows(X, name))
    if X.ndim != 2 or not 0 < X.shape[1] <= MAX_SPARSE_COLUMNS:
        raise ValueError(
            f"{name} has shape {X.shape}, but sparse rows need two axes and from 1 to "
            f"{MAX_SPARSE_COLUMNS:,} columns."
        )
    given = X.tocsr()
    values = as_rows(given.data[:, None], name, check_finite=False)[:, 0]
    if values.dtype != given.dtype and (
        cell := _rounded_cell(given.data[:, None], values[:, None])
    ):
        _warn_of_digits(name, cell_of(given, cell[0]))
    arrays = map(np.ascontiguousarray, (values, given.indices, given.indptr))
    rows = csr_array(tuple(arrays), shape=X.shape)
    try:
        rows.check_format(full_check=True)
    except ValueError as error:
        raise ValueError(f"{name} is not a valid sparse matrix: {error}.") from None
    if (copy and given is X) or not rows.has_canonical_format:
        data = rows.data.copy() if values.dtype == given.dtype else rows.data
        rows = csr_array((data, rows.indices.copy(), rows.indptr.copy()), shape=X.shape)
        rows.sum_duplicates()
    if not (finite := np.isfinite(rows.data)).all():
        raise nonfinite_error(name, rows.data[finite.argmin()], cell_of(rows, finite.argmin()))
    return rows


def cell_of(rows: Any, entry: Any) -> tuple[int, int]:
    """Return the row and the column of a stored value."""
    return int(np.searchsorted(rows.indptr, entry, "right")) - 1, int(rows.indices[entry])


def read_only(rows: Any) -> Any:
    """Return a view of dense or sparse rows through which they can't be changed."""
    if is_sparse(rows):
        arrays = map(read_only, (rows.data, rows.indices, rows.indptr))
        return type(rows)(tuple(arrays), shape=rows.shape)
    view = rows.view()
    view.flags.writeable = False
    return view
