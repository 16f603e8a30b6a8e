"""The checks of an index's arguments that don't depend on its metric, and their messages."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.base._validation import bad_parameter
from nearkin.search._input import Doubles, Matrix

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
