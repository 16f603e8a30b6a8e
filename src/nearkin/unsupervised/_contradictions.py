"""Numbers that are ordinary in their column, but not beside the other numbers of their row.

A linear regression of each column on all the others, which one inverse gives for every column,
finds the columns that others settle and the few that settle each. A row's neighbours in those few
then say what its cell should be, however curved the relation. Those searches are in a few
dimensions, so a column's cost doesn't grow with the number of columns.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.columns import Features, Quantity
from nearkin.search import Index

_LEAST_ROWS, _ROWS_PER_COLUMN = 50, 5
_MOST_BLANK = 0.5
_FITTED_ROWS = 20_000
_RIDGE = 1e-3
_MOST_UNEXPLAINED = 0.5  # Of a column's variance.
_PREDICTORS, _LEAST_SLOPE = 5, 0.1
_TAIL = 0.01
_LEAST_ERROR = 0.05  # Of a column's deviation, so that rounding breaks no exact rule.
_SURPRISING = 7.0
_LEAST_NEIGHBOURS = 10


class Contradiction(NamedTuple):
    """A row's cell in one column, which should be about that of the row ``like``.

    ``score`` is the root of its error as a multiple of the usual one. If ``is_extreme``, that cell
    or one that settles it lies far outside its column's range.
    """

    score: float
    name: str
    like: int
    is_extreme: bool


def find_contradictions(
    features: Features, values: Array, k: int
) -> dict[int, list[Contradiction]]:
    """Return those of each row that has any, the worst first. Up to k rows may share one."""
    from threadpoolctl import threadpool_limits

    places = [j for j, feature in enumerate(features) if isinstance(feature, Quantity)]
    places = [j for j in places if np.isnan(values[:, j]).mean() <= _MOST_BLANK]
    found: dict[int, list[Contradiction]] = {}
    if len(places) < 2 or len(values) < _LEAST_ROWS:
        return found
    scores, is_extreme = _standardised(values[:, places])
    with threadpool_limits(1, "blas"):  # With one thread, BLAS adds in one order.
        rules = list(_rules(np.where(is_extreme, np.nan, scores)))
    for at, others, slopes in rules:
        used = [at, *others]
        rows = np.flatnonzero(~np.isnan(scores[:, used]).any(axis=1))
        if len(rows) < _LEAST_ROWS:
            continue
        surprises, likes = _surprises(scores[rows, at], scores[np.ix_(rows, others)] * slopes, k)
        for odd in np.flatnonzero(surprises > _SURPRISING).tolist():
            row, name = int(rows[odd]), features[places[at]].name
            score, like = float(surprises[odd] ** 0.5), int(rows[likes[odd]])
            each = Contradiction(score, name, like, bool(is_extreme[row, used].any()))
            found.setdefault(row, []).append(each)
    return {row: sorted(each, key=lambda c: -c.score) for row, each in found.items()}


def _standardised(numbers: Array) -> tuple[Array, Array]:
    """Return z-scores that a few wild cells don't shrink, and which cells those are."""
    numbers = numbers / 4  # So that no difference overflows.
    low, middle, high = np.nanquantile(numbers, [_TAIL, 0.5, 1 - _TAIL], axis=0, method="nearest")
    with np.errstate(over="ignore"):
        span = np.where(high > low, high - low, np.inf)
        low, high, numbers = ((each - middle) / span for each in (low, high, numbers))
    deviations = np.nanstd(np.clip(numbers, low, high), axis=0)
    is_extreme = (numbers < low - 0.5) | (numbers > high + 0.5)
    return np.clip(numbers, -1e6, 1e6) / np.where(deviations > 0, deviations, 1), is_extreme


def _rules(scores: Array) -> Iterator[tuple[int, Array, Array]]:
    """Yield each column that a few others largely settle, with those others and their slopes."""
    scores = scores[:: 1 + len(scores) // _FITTED_ROWS]
    known = (~np.isnan(scores)).astype(np.float64)
    centred = np.nan_to_num(scores - np.nansum(scores, axis=0) / np.maximum(known.sum(axis=0), 1))
    covariance = centred.T @ centred / np.maximum(known.T @ known, 1)
    # With blanks, each pair has rows of its own, and the matrix may have negative eigenvalues.
    sizes, axes = np.linalg.eigh(covariance)
    ridge = _RIDGE + (len(covariance) * _ROWS_PER_COLUMN > len(scores))
    precision = axes / (np.abs(sizes) + ridge) @ axes.T
    for at, line in enumerate(np.abs(precision)):
        line[at] = 0
        others = np.argsort(-line, kind="stable")[:_PREDICTORS]
        others = others[line[others] > _LEAST_SLOPE * line.max()]
        among = covariance[np.ix_(others, others)] + _RIDGE * np.eye(len(others))
        slopes = np.linalg.lstsq(among, covariance[others, at])[0]
        if slopes @ covariance[others, at] > (1 - _MOST_UNEXPLAINED) * covariance[at, at]:
            yield at, others, slopes


def _surprises(cells: Array, points: Array, k: int) -> tuple[Array, Array]:
    """Return each cell's error as a multiple of the usual one, and the row that it should be like.

    The ``points`` are the predictors times their slopes.
    """
    k = min(max(2 * k, _LEAST_NEIGHBOURS), len(cells) // 2)
    near = Index(points).query(None, k)[1]
    middle = np.argsort(cells[near], axis=1, kind="stable")[:, k // 2]
    likes = near[np.arange(len(cells)), middle]
    # At the edge of the rows all neighbours lie to one side, which the regression allows for.
    residuals = cells - points.sum(axis=1)
    adjusted = residuals - np.median(residuals[near], axis=1)
    errors = np.minimum(np.abs(cells - cells[likes]), np.abs(adjusted))
    usual = np.sqrt(np.mean(np.minimum(errors, np.quantile(errors, 1 - _TAIL)) ** 2))
    nearby = 3 * np.median(errors[near], axis=1)  # Large amounts stray further.
    return errors / np.maximum(nearby, max(usual, _LEAST_ERROR)), likes
