"""Checking the ids that users give."""

from collections.abc import Set
from typing import Any

import numpy as np

from nearkin.search._input import Ids

NO_ID = -1  # fills the places of neighbours that weren't found
MAX_ID = 2**63 - 1


def as_ids(given: Any, name: str = "ids", copy: bool = True) -> Ids:
    """Return an int64 array of the same shape."""
    array = np.asarray(list(given) if isinstance(given, Set) else given)
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(
            f"{name} must be whole numbers that fit in int64, but their type is {array.dtype}."
        )
    if array.size and array.dtype.kind == "u" and int(array.max()) > MAX_ID:
        raise ValueError(f"{name} holds {array.max()}, and no id is above {MAX_ID}.")
    return array.astype(np.int64, copy=copy)


def check_new_ids(given: Any, n_rows: int) -> Ids:
    """Return one id for each row, all different."""
    ids = np.atleast_1d(as_ids(given))
    if ids.shape != (n_rows,):
        raise ValueError(f"ids has shape {ids.shape}, but needs one id for each of {n_rows} rows.")
    if (ids == NO_ID).any():
        raise ValueError(f"No row can have the id {NO_ID}, which stands for a missing neighbour.")
    ranked = np.sort(ids)
    if len(repeated := ranked[1:][ranked[1:] == ranked[:-1]]):
        raise ValueError(f"The id {repeated[0]} is given to several rows. Give each its own.")
    return ids


def next_ids(first: int, n_rows: int) -> Ids:
    if first + n_rows - 1 > MAX_ID:
        raise ValueError(f"New ids would count on past the largest, {MAX_ID}. Pass ids.")
    return np.arange(n_rows) + min(first, MAX_ID)


def distinct(ids: Ids) -> Ids:
    """Return the ids ascending, each once. np.unique hashes, which takes several times as long."""
    ranked = np.sort(ids, axis=None)
    first = np.ones(len(ranked), bool)
    first[1:] = ranked[1:] != ranked[:-1]
    return ranked[first]


def ascends(ids: Ids) -> bool:
    return bool((ids[1:] > ids[:-1]).all())


def unknown_id(number: Any) -> str:
    return f"The index has no row with id {number}: it was never added, or has been removed."
