"""Kernel density: every row's term, added up in fixed point by one of the core's collectors.

A sum's unit is 2^-94 of its largest possible term, so rows beyond some radius add exactly nothing
and needn't be found. docs/exactness.md has the bounds.
"""

import math
import numbers
from typing import Any

import numpy as np

from nearkin.base._validation import bad_parameter
from nearkin.search._index import Index
from nearkin.search._input import Doubles, Mask
from nearkin.search._request import Parameters, Request
from nearkin.search._weight_groups import weight_groups

KERNELS = ("gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine")

# Between these, a bandwidth's square and its inverse are ordinary numbers.
_NARROWEST, _WIDEST = 1e-150, 1e150

# A term that has fallen by this power of e is below half a unit.
_VANISHED = 96 * math.log(2)

# Rows are summed apart from any that are 2 to this power times as heavy.
_WEIGHT_BITS = 24


def check_bandwidth(name: str, value: Any, others: str = "") -> float:
    if not (isinstance(value, numbers.Real) and _NARROWEST <= float(value) <= _WIDEST):
        raise bad_parameter(name, value, f"{others}a number from {_NARROWEST} to {_WIDEST}")
    return float(value)


def log_density(
    index: Index, queries: Any, kernel: str, h: float, weights: Doubles | None
) -> Doubles:
    """Return the log of each query's sum of weights times the kernel, which integrates to 1."""
    sums = [
        _log_sums(index, queries, kernel, h, mask, scaled) + math.log(2) * exponent
        for mask, scaled, exponent in weight_groups(weights, _WEIGHT_BITS)
    ]
    m = index.n_columns
    log_ball = m * math.log(math.sqrt(math.pi) * h) - math.lgamma(m / 2 + 1)
    return np.asarray(np.logaddexp.reduce(sums) - (log_ball + _log_volume(kernel, m)))


def _log_sums(
    index: Index, queries: Any, kernel: str, h: float, mask: Mask, weights: Doubles | None
) -> Doubles:
    radii: Any = math.nextafter(h, 0)
    nearest, fall = None, np.zeros(1)
    if kernel in ("gaussian", "exponential"):
        # Terms are taken relative to the nearest row's, so that a far query's don't underflow.
        nearest = index.query(queries, 1, mask=mask, pad=True)[0][:, 0]
        with np.errstate(over="ignore"):
            fall = (nearest / h) ** 2 / 2 if kernel == "gaussian" else nearest / h
        nearest = np.where(np.isinf(fall), 0, nearest)
        reach = math.sqrt(2 * _VANISHED) * h
        radii = np.hypot(nearest, reach) if kernel == "gaussian" else nearest + _VANISHED * h
    collector, parameters = kernel, Parameters(np.array([h]), nearest, weights)
    if kernel == "tophat":
        collector = "count" if weights is None else "histogram"
        parameters = parameters._replace(values=np.array([radii]))
    (sums,) = index._search(Request(collector, parameters=parameters), queries, radii, mask=mask)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(sums.reshape(-1)) - fall)


def _log_volume(kernel: str, m: int) -> float:
    """Return the log of the kernel's integral over m dimensions, in volumes of the unit ball."""
    if kernel == "gaussian":
        return m / 2 * math.log(2) + math.lgamma(m / 2 + 1)
    if kernel == "exponential":
        return math.lgamma(m + 1)
    if kernel == "cosine":
        # The sine's series about the rim, integrated term by term.
        terms = np.cumprod(math.pi / 2 / (m + np.arange(1, 25)))
        return math.log(terms[::4].sum() - terms[2::4].sum())
    return math.log({"tophat": 1, "linear": 1 / (m + 1), "epanechnikov": 2 / (m + 2)}[kernel])
