"""Distributions over levels of agreement, and the weights that follow from two of them.

The levels are similarities of 0%, 10%, ... 100%, and then equal cells. An outcome between two
levels is shared between them, so that its weight changes smoothly.
"""

import numpy as np
from scipy.optimize import isotonic_regression

from nearkin.base._validation import Array
from nearkin.unsupervised._link._comparison import BLANK, EQUAL, PER_BIT

ALIKE, CLOSE, NEARLY_EQUAL, SAME = 6, 8, 9, 11  # The levels of 60%, 80%, 90% and equal cells.

_SHARES = np.zeros((BLANK + 1, SAME + 1))
_SHARES[:EQUAL, :SAME] = np.maximum(0, 1 - abs(np.arange(EQUAL)[:, None] / 10 - np.arange(SAME)))
_SHARES[EQUAL:BLANK, SAME] = 1
_RARITIES = 2 ** (np.arange(BLANK - EQUAL) / PER_BIT)


def tally(outcomes: Array, shares: Array | None = None) -> Array:
    """Count the pairs at each level, or the ``shares`` of them. Blanks are at none."""
    return np.asarray(np.bincount(outcomes, shares, BLANK + 1) @ _SHARES)


def by_outcome(values: Array) -> Array:
    """Return a value for each outcome, from those of the levels. A blank gets 0."""
    return np.asarray(_SHARES @ values, np.float32)


def bounded(m: Array, level: int, least: float = 0, most: float = np.inf) -> Array:
    """Return a distribution whose share at this level or above is within some bounds."""
    share = np.clip(m[level:].sum(), least, most)
    if share == m[level:].sum():
        return m
    return np.append(m[:level] / m[:level].sum() * (1 - share), m[level:] / m[level:].sum() * share)


def weights(m: Array, u: Array, rising: bool) -> Array:
    """Return each outcome's log odds for a class of pairs ``m``, against random pairs ``u``.

    Agreement beyond chance counts by the value's own frequency. With ``rising``, a greater
    similarity never counts for less.
    """
    logs = np.log(m / u)
    if rising:
        logs[:SAME] = isotonic_regression(logs[:SAME], weights=np.sqrt(m * u)[:SAME]).x
    found = by_outcome(logs)
    found[EQUAL:BLANK] = np.log(min(1, m[SAME] / u[SAME]) + max(0, m[SAME] - u[SAME]) * _RARITIES)
    return found


def surprise(u: Array, n_rows: int) -> Array:
    """Return how seldom random pairs reach each level, as a log, and at most that of one row."""
    return np.asarray(-np.log(np.clip(np.cumsum(u[::-1])[::-1], 1 / (n_rows + 1), 1)))


def beyond_chance(m: Array, u: Array, scores: Array) -> float:
    """Return a class's mean score, from 0 for random pairs to 1 for equal cells."""
    return max(0.0, float((m - u) @ scores / (scores[SAME] - u @ scores + 1e-9)))


def reaching(level: int) -> Array:
    """Return the scores that count the pairs at this level or above."""
    return 1.0 * (np.arange(SAME + 1) >= level)
