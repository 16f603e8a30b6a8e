"""The checks of an index's arguments that don't depend on its metric, and their messages."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.base._validation import bad_parameter
from nearkin.search._filter import Conditions, Filter, Sides
from nearkin.search._ids import as_ids
from nearkin.search._input import EXACT_WHOLES, Doubles, Ids, Matrix

MAX_ROWS = 2**32 - 2


def wrong_width(rows: Matrix, name: str, n_columns: int) -> ValueError:
    return ValueError(f"{name} has {rows.shape[1]} columns, but the index has {n_columns}.")


def check_size(n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise ValueError(f"An index holds at most {MAX_ROWS:,} rows. Use nearkin.distributed.")


def too_few_rows(k: int, available: int, without_own: bool, mask: Any, among: Any) -> str:
    holder = "the index has" if mask is None else "the mask allows"
    rows = f"{holder if among is None else 'among allows'} {available} rows"
    own = ", and a row is left out of its own neighbours" if without_own else ""
    return f"k is {k}, but {rows}{own}. Ask for fewer neighbours, or pass pad=True to query."


def check_radii(r: Any, n_queries: int, signed: bool, name: str = "r") -> Doubles:
    if type(r) in (float, np.float64) and r >= 0:  # The checks below take as long as one search.
        radii = np.empty(n_queries)
        radii.fill(r)
        return radii
    radii = np.asarray(r)
    if radii.dtype.kind not in "iuf":
        raise bad_parameter(name, r, "a number, or one for each query")
    if radii.shape not in ((), (1,), (n_queries,)):
        raise ValueError(
            f"{name} has shape {radii.shape}. Give one radius, or {n_queries}: one per query."
        )
    if not (fine := radii >= (-np.inf if signed else 0)).all():
        where = f" for query {fine.argmin()}" if radii.size > 1 else ""
        rule = "a number" if signed else "at least 0"
        raise ValueError(f"{name} is {radii.flat[fine.argmin()]}{where}. A radius is {rule}.")
    return np.full(n_queries, radii, np.float64)


def check_recall(recall: Any) -> float:
    if (
        isinstance(recall, bool)
        or not isinstance(recall, numbers.Real)
        or not 0 < float(recall) <= 1
    ):
        raise bad_parameter(
            "recall", recall, "a number above 0 and at most 1, such as 0.95, or None"
        )
    return float(recall)


def check_mask(mask: Any, n_ids: int, lowest_id: int) -> NDArray[np.bool_]:
    if lowest_id < 0:
        raise ValueError("A mask has no place for negative ids. Pass the allowed ids as among.")
    array = np.array(mask)  # A copy, since the count of allowed rows must hold during the search.
    if array.dtype != bool or array.shape != (n_ids,):
        raise ValueError(
            f"mask must hold one boolean for each of the {n_ids} ids given out so far, but it has "
            f"type {array.dtype} and shape {array.shape}. Or pass the allowed ids as among."
        )
    return array


def check_filter(
    given: Any, own: Ids | None, n_ids: int, lowest_id: int, n_queries: int
) -> Conditions | None:
    """Return the caller's conditions, if any, and that a query may not have the id in ``own``."""
    if given is None:
        return None if own is None else Conditions(own=own)
    if not isinstance(given, Filter):
        raise bad_parameter("filter", given, "a nearkin.search.Filter or None")
    if lowest_id < 0:
        raise ValueError("A filter has no place for negative ids. Give the rows ids from 0 up.")
    same, other, before = (
        None if pair is None else _check_sides(name, pair, n_ids, n_queries)
        for name, pair in given._asdict().items()
    )
    is_large = own is None and 16 * n_queries > n_ids
    if other and is_large and np.array_equal(other[0], np.arange(n_ids)):
        own, other = np.where((other[1] >= 0) & (other[1] < n_ids), other[1], -1), None
    return (
        Conditions(same, other, before, own) if same or other or before or own is not None else None
    )


def _check_sides(name: str, pair: Any, n_ids: int, n_queries: int) -> Sides:
    sides = [np.asarray(side) for side in pair] if isinstance(pair, tuple | list) else []
    if [side.shape for side in sides] != [(n_ids,), (n_queries,)]:
        raise ValueError(
            f"The filter's {name} must be a pair (rows, queries), with one value for each of the "
            f"{n_ids} ids given out so far, and one for each of the {n_queries} queries."
        )
    check = _as_times if name == "before" else _as_labels
    rows, queries = (np.require(check(side, name), requirements=("C", "A")) for side in sides)
    return rows, queries


def _as_labels(side: NDArray[Any], name: str) -> Ids:
    if side.size and side.dtype.kind not in "biu":
        raise TypeError(
            f"The filter's {name} takes whole numbers, but got {side.dtype}. Number the labels, "
            "as numpy.unique does with return_inverse=True."
        )
    return side.astype(np.int64) if side.dtype == bool else as_ids(side, name, copy=False)


def _as_times(side: NDArray[Any], name: str) -> Doubles:
    is_exact = side.dtype.kind == "f" and side.itemsize <= 8
    if side.dtype.kind in "iu":
        is_exact = max(int(side.max(initial=0)), -int(side.min(initial=0))) <= EXACT_WHOLES
    if not is_exact:
        raise TypeError(
            f"The filter's {name} takes numbers that float64 holds exactly, but got {side.dtype}. "
            "Pass the time since some start, or the ranks."
        )
    return side.astype(np.float64, copy=False)
