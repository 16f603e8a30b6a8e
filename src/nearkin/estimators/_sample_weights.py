"""The weights of training rows. As in scikit-learn, a whole weight stands for that many copies."""

from typing import Any

import numpy as np

from nearkin.base._validation import Array, RowError, as_sample_weight, refuse_nonfinite
from nearkin.search._fitting import fitted_params, measure


def read_sample_weight(
    sample_weight: Any, n_rows: int, all_may_be_zero: bool = False
) -> Array | None:
    """Return a checked copy of the weights, or None if every one is 1."""
    weights = as_sample_weight(sample_weight, n_rows, all_may_be_zero)
    if weights is None or (weights == 1).all():
        return None
    with np.errstate(over="ignore"):
        if np.isinf(weights.sum()):
            raise ValueError("The sum of sample_weight is too large for float64. Scale it down.")
    return weights.copy()


def joined(old: Array | None, n_old: int, new: Array | None, n_new: int) -> Array | None:
    """Return the weights of two batches of rows."""
    if old is None and new is None:
        return None
    return np.append(np.ones(n_old) if old is None else old, np.ones(n_new) if new is None else new)


def copies(weights: Array) -> Array:
    """Return how many of the k places rows with these positive weights fill."""
    return np.asarray(np.maximum(np.floor(weights), 1))


def weighted_params(metric: str, rows: Array, sample_weight: Array) -> dict[str, Any]:
    """Return the parameters that a metric would fit if the rows were repeated by their weights."""
    refuse_nonfinite(rows, "X")
    counted = sample_weight > 0
    return fitted_params(metric, measure(metric, rows[counted], copies(sample_weight[counted])))


def repeated(
    distances: Array, rows: Array, sample_weight: Array, k: int, width: int
) -> tuple[Array, Array]:
    """Return the first ``width`` neighbours when each row is repeated as its weight says.

    The rows may be padded with -1. Each query needs k neighbours; beyond those, any that it lacks
    are at an infinite distance.
    """
    counts = np.where(rows < 0, 0, np.minimum(copies(sample_weight.take(rows)), width))
    ends = np.minimum(counts.astype(np.intp).cumsum(axis=1), width)
    if (short := ends[:, -1] < k).any():
        raise RowError(
            f"n_neighbors is {k}, but query row ",
            short.argmax(),
            f" has only {ends[short.argmax(), -1]} neighbors, counting each as often as its "
            "sample_weight says and none whose weight is zero. Ask for fewer neighbors.",
        )
    times = np.diff(ends, axis=1, prepend=0, append=width).ravel()

    def spread(values: Array, filler: float) -> Array:
        padded = np.append(values, np.full((len(values), 1), filler, values.dtype), axis=1)
        return padded.ravel().repeat(times).reshape(-1, width)

    return spread(distances, np.inf), spread(rows, -1)


def weighted(by_distance: Array | None, by_row: Array) -> Array:
    """Return the product of the weights, in a unit for each query in which no sum overflows."""
    product = by_row if by_distance is None else by_distance * by_row
    _, exponents = np.frexp(product.max(axis=1, keepdims=True))
    return np.ascontiguousarray(np.ldexp(product, 1 - exponents))
