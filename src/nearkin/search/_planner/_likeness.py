"""Telling from their neighbours' distances alone whether queries are like a sample.

A walk misses more where the k-th neighbour is far, and where the first is hardly nearer. So those
two distances, a query's *ends*, are compared.
"""

import math

import numpy as np

from nearkin.search._input import Doubles

# Values are counted between these quantiles of the sample's, and beyond the first and the last.
_QUANTILES = 0, 0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98, 1

# Like values exceed these about once in 100,000 times. The G statistic sees a few that are far
# off, and the rank sum's standard score a small shift of all.
_MOST_G, _MOST_Z = 39, 4.4


class Spread:
    """How the ends of a sample's queries are distributed."""

    def __init__(self, ends: Doubles) -> None:
        features = _features(ends)
        self._bounds = np.quantile(features, _QUANTILES, axis=1, method="lower").T.copy()
        self._bounds[:, 0] = np.nextafter(self._bounds[:, 0], -np.inf)
        self._counts = list(map(_histogram, self._bounds, features))
        self.lowest, self.highest = self._bounds[0, [0, -1]].tolist()  # of the k-th distances

    def suits(self, ends: Doubles) -> bool:
        return all(map(_agree, self._counts, map(_histogram, self._bounds, _features(ends))))


def ends_of(distances: Doubles) -> Doubles:
    return distances[:, [0, -1]]


def _features(ends: Doubles) -> tuple[Doubles, Doubles]:
    first, last = ends.T
    is_usual = (last != 0) & np.isfinite(last)
    with np.errstate(over="ignore"):  # under the inner product
        return last, np.divide(first, last, out=np.ones(len(ends)), where=is_usual)


def _histogram(bounds: Doubles, values: Doubles) -> list[int]:
    counts: list[int] = np.bincount(bounds.searchsorted(values), None, len(bounds) + 1).tolist()
    return counts


def _agree(ours: list[int], theirs: list[int]) -> bool:
    m, n = sum(ours), sum(theirs)
    g = shift = below = 0.0
    for a, b in zip(ours, theirs, strict=True):
        share = (a + b) / (m + n)
        g += 2 * (a and a * math.log(a / (share * m))) + 2 * (b and b * math.log(b / (share * n)))
        shift += (below + share / 2) * (b / n - a / m)
        below += share
    return g < _MOST_G and abs(shift) < _MOST_Z * math.sqrt((1 / m + 1 / n) / 12)
