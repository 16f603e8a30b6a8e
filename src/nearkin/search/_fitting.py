"""The parameters that a metric takes from the rows: variances, or the covariance.

They are a left fold over fixed blocks of rows, with no BLAS, so whoever folds the same blocks gets
the same bits, on any number of threads or machines.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from nearkin.search._searcher import Doubles, Rows

BLOCK_ROWS = 16384

_PRODUCTS_AT_ONCE = 1 << 27  # Ctrl-C waits for so many.


class Moments(NamedTuple):
    size: int
    first: Doubles  # the first row, which is taken off so that a large offset costs no digits
    mean: Doubles  # less the first row
    scatter: Doubles  # the sums of the deviations' squares, or of all their products


def needs_fitting(metric: Any, metric_params: dict[str, Any] | None) -> bool:
    given = {name for name, value in (metric_params or {}).items() if value is not None}
    return metric in ("seuclidean", "mahalanobis") and not given & {"V", "VI"}


@np.errstate(all="ignore")
def measure(metric: str, block: Rows) -> Moments:
    """Return the moments of one block of at least one row."""
    deviations = np.array(block, np.float64, order="C")
    first = deviations[0].copy()
    deviations -= first
    mean = deviations.mean(axis=0)
    deviations -= mean
    if metric == "seuclidean":
        return Moments(len(block), first, mean, np.square(deviations).sum(axis=0))
    parts = np.array_split(deviations, 1 + deviations.size * len(mean) // _PRODUCTS_AT_ONCE)
    scatter = functools.reduce(np.add, (np.einsum("ij,ik->jk", part, part) for part in parts))
    return Moments(len(block), first, mean, scatter)


@np.errstate(all="ignore")
def merge(a: Moments, b: Moments) -> Moments:
    size = a.size + b.size
    shift = (b.first - a.first) + (b.mean - a.mean)
    between = np.square(shift) if a.scatter.ndim == 1 else np.outer(shift, shift)
    scatter = a.scatter + b.scatter + between * (a.size * b.size / size)
    return Moments(size, a.first, a.mean + shift * (b.size / size), scatter)


def fitted_params(metric: str, moments: Moments) -> dict[str, Any]:
    """Return the ``metric_params`` that these moments give, dividing by one less than the rows."""
    if moments.size < 2:
        raise _too_few(metric, moments.size)
    spread = moments.scatter / (moments.size - 1)
    variances = spread if spread.ndim == 1 else spread.diagonal()
    constant = (variances == 0) & (moments.mean == 0)
    if not (fine := constant | (variances >= 1e-100) & (variances <= 1e100)).all():
        raise ValueError(
            f"The variance of column {fine.argmin()} is not between 1e-100 and 1e100, as {metric} "
            "needs. Multiply that column by a constant, which changes no distance."
        )
    # As in StandardScaler, a constant column is left unscaled.
    return {"V": np.where(constant, 1.0, spread) if metric == "seuclidean" else spread}


def fit_params(metric: str, rows: Rows) -> dict[str, Any]:
    if not len(rows):
        raise _too_few(metric, 0)
    blocks = (rows[start : start + BLOCK_ROWS] for start in range(0, len(rows), BLOCK_ROWS))
    return fitted_params(metric, functools.reduce(merge, (measure(metric, b) for b in blocks)))


def _too_few(metric: str, n_rows: int) -> ValueError:
    return ValueError(
        f"{metric} fits V from the rows, which takes at least 2, but n_samples={n_rows}. "
        "Give more rows, or V in metric_params."
    )
