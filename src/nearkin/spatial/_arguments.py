"""SciPy's arguments, checked and in the form that the search takes."""

import math
from typing import Any

import numpy as np

from nearkin.base._validation import as_numbers, bad_parameter
from nearkin.search._input import Doubles, Ids, dense_rows, finite_rows, own_rows
from nearkin.search._pair_counts import as_radii

_FLOAT64 = np.dtype(np.float64)


def as_points(given: Any, name: str, copy: bool) -> Doubles:
    """Return C-contiguous float64 rows, whatever their values."""
    if type(given) is not np.ndarray or given.dtype != _FLOAT64 or given.ndim != 2:
        if np.iscomplexobj(given):
            raise TypeError(f"{name} is complex, and a KD-tree does not work with complex data.")
        rows, is_new = dense_rows(given, name)
        given, copy = rows.astype(np.float64, copy=False), copy and not is_new
    elif not given.shape[1]:
        raise ValueError(f"{name} has shape {given.shape}, but a point needs a coordinate.")
    return own_rows(given, name, copy)


def as_finite(points: Doubles, name: str, n_jobs: int | None) -> Doubles:
    try:
        return finite_rows(points, name, False, n_jobs)
    except ValueError as error:
        raise ValueError(f"{name} must be finite. {error}") from None


def as_queries(x: Any, m: int, n_jobs: int | None) -> tuple[Doubles, tuple[int, ...]]:
    """Return points of any shape as rows, and the shape of all their axes but the last."""
    array = x if type(x) is np.ndarray or np.ma.isMaskedArray(x) else np.asarray(x)
    shape = array.shape or (1,)
    if shape[-1] != m:
        raise ValueError(f"x must consist of vectors of length {m}, but has shape {array.shape}.")
    rows = array.reshape(-1, m)
    is_plain = type(rows) is np.ndarray and rows.dtype == _FLOAT64
    return as_finite(rows if is_plain else as_points(rows, "x", False), "x", n_jobs), shape[:-1]


def as_ranks(k: Any) -> int | Ids:
    """Return how many neighbours are wanted, or the places from 1 of those that are."""
    ranks = np.asarray(k)
    is_numeric = ranks.dtype.kind in "iuf" and ranks.ndim <= 1 and ranks.size
    if not (is_numeric and ((ranks >= 1) & (ranks < 2**62) & (ranks == ranks.round())).all()):
        raise ValueError(f"k must be an integer or a sequence of integers, from 1. Got {k!r}.")
    return ranks.astype(np.int64) if ranks.ndim else int(ranks)


def as_power(p: Any) -> float:
    if (power := as_number(p, "p")) < 1:
        raise bad_parameter("p", p, "a number from 1 to infinity")
    return power


def as_number(given: Any, name: str) -> float:
    if isinstance(given, float) and given == given:
        return given
    if (values := as_radii(given, name)).size != 1:
        raise bad_parameter(name, given, "one number")
    return float(values.item())


def radius_for_each(given: Any, name: str, shape: tuple[int, ...]) -> Doubles:
    """Return one radius for each query, from radii that broadcast to the queries' shape."""
    if isinstance(given, float | int) and given >= 0:
        radii = np.empty(math.prod(shape))
        radii.fill(given)
        return radii
    radii = as_radii(given, name)
    try:
        return np.full(shape, radii).reshape(-1)
    except ValueError:
        raise ValueError(
            f"{name} has shape {radii.shape}. Give one radius, or one for each point: {shape}."
        ) from None


def as_weights(given: Any, n: int, whose: str) -> Doubles | None:
    if given is None:
        return None
    weights = as_numbers(given, "weights")
    if weights.shape != (n,):
        raise ValueError(f"weights has shape {weights.shape}, but {whose} has {n} points.")
    return np.require(weights, requirements=("C", "A"))
