"""The parameters that a metric takes from the rows: variances, or the covariance.

They are a left fold over fixed blocks of rows, with no BLAS, so whoever folds the same blocks gets
the same bits, on any number of threads or machines.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from nearkin.base._validation import refuse_nonfinite
from nearkin.search._input import Doubles, Matrix
from nearkin.search._metrics import METRICS, Metric, look_up

BLOCK_ROWS = 16384

_PRODUCTS_AT_ONCE = 1 << 27  # Ctrl-C waits for so many.


class Moments(NamedTuple):
    size: int
    first: Doubles  # the first row, which is taken off so that a large offset costs no digits
    mean: Doubles  # less the first row
    scatter: Doubles  # the sums of the deviations' squares, or of all their products


def fit_metric(name: Any, p: Any, params: dict[str, Any], X: Any, algorithm: str) -> Metric:
    """Return the metric for rows like X, or say why there is none for this algorithm."""
    entry = look_up(name)
    entry.check(name, params, X, algorithm)
    if needs_fitting(name, params):
        refuse_nonfinite(X, "X")
        if not len(X):
            raise _too_few(name, 0)
        blocks = (X[start : start + BLOCK_ROWS] for start in range(0, len(X), BLOCK_ROWS))
        params = fitted_params(name, functools.reduce(merge, (measure(name, b) for b in blocks)))
    return entry.make(name, p, params, X, algorithm)


def needs_fitting(metric: Any, metric_params: dict[str, Any] | None) -> bool:
    entry = METRICS.get(metric) if isinstance(metric, str) else None
    params = metric_params or {}
    return bool(entry and entry.fits and all(params.get(name) is None for name in entry.parameters))


@np.errstate(all="ignore")
def measure(metric: str, block: Matrix, counts: Doubles | None = None) -> Moments:
    """Return the moments of one block of at least one row, each repeated by its count."""
    deviations = np.array(block, np.float64, order="C")
    first = deviations[0].copy()
    deviations -= first
    size, mean = len(block), np.average(deviations, axis=0, weights=counts)
    deviations -= mean
    if counts is not None:
        size = int(counts.sum())
        deviations *= np.sqrt(counts)[:, None]
    if METRICS[metric].fits == "variances":
        return Moments(size, first, mean, np.square(deviations).sum(axis=0))
    parts = np.array_split(deviations, 1 + deviations.size * len(mean) // _PRODUCTS_AT_ONCE)
    scatter = functools.reduce(np.add, (np.einsum("ij,ik->jk", part, part) for part in parts))
    return Moments(size, first, mean, scatter)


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
    return {"V": np.where(constant, 1.0, spread) if spread.ndim == 1 else spread}


def _too_few(metric: str, n_rows: int) -> ValueError:
    return ValueError(
        f"{metric} fits V from the rows, which takes at least 2, but n_samples={n_rows}. "
        "Give more rows, or V in metric_params."
    )
