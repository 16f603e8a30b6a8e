"""From neighbours' targets and weights to predictions.

Targets and weights are C-ordered arrays of shape (queries, k), nearest neighbour first. Classes
are codes from 0. Weights of None are all equal.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nearkin.base._validation import Array

# Up to this many classes a neighbour, a table of all classes is cheaper than sorting the votes.
_CLASSES_PER_NEIGHBOR = 4


class ClassWeights(NamedTuple):
    """Each class's weight as a fraction, so that "balanced" votes which tie on paper tie here."""

    numerators: Array
    denominators: Array


class NoVoteError(ValueError):
    """A query's neighbours all have weight 0. Its argument is the query's row."""

    def __str__(self) -> str:
        return (
            f"No neighbor of query row {self.args[0]} has a vote: each is at an infinite "
            "distance (it shares no column with the query) or has a class_weight of zero."
        )


def tally(
    codes: Array, weights: Array | None, n_classes: int, class_weights: ClassWeights | None = None
) -> Array:
    """Return each class's total vote, in shape (queries, classes)."""
    flat_weights = None if weights is None else weights.ravel()
    totals = np.bincount(_cells(codes, n_classes), flat_weights, len(codes) * n_classes)
    table: Array = totals.reshape(-1, n_classes)
    if class_weights is not None:
        table = table * class_weights.numerators / class_weights.denominators
    return table


def probabilities(
    codes: Array, weights: Array | None, n_classes: int, class_weights: ClassWeights | None = None
) -> Array:
    """Return each class's share of the vote, in shape (queries, classes)."""
    shares = tally(codes, weights, n_classes, class_weights).astype(np.float64, copy=False)
    total = shares.sum(axis=1, keepdims=True)
    _refuse_no_vote(total)
    shares /= total
    return shares


def elect(
    codes: Array,
    weights: Array | None,
    n_classes: int,
    class_weights: ClassWeights | None = None,
    tie_break: str = "label",
) -> Array:
    """Return each query's winning class, in time and memory that don't grow with the classes.

    A tie goes to the lowest code ("label"), or to the class with the nearest member ("nearest").
    """
    may_be_empty = weights is not None or class_weights is not None
    if n_classes > _CLASSES_PER_NEIGHBOR * codes.shape[1] + 32:
        support = _support_by_sorting(codes, weights, n_classes, class_weights)
    else:
        totals = tally(codes, weights, n_classes, class_weights)
        if tie_break == "label":
            winners = np.asarray(totals.argmax(axis=1))
            if may_be_empty:
                _refuse_no_vote(totals.take(_cells(winners[:, None], n_classes)))
            return winners
        support = totals.take(_cells(codes, n_classes)).reshape(codes.shape)
    first = _cells(support.argmax(axis=1)[:, None], codes.shape[1])
    best = support.take(first)
    if may_be_empty:
        _refuse_no_vote(best)
    if tie_break == "label":
        return np.asarray(np.where(support == best[:, None], codes, n_classes).min(axis=1))
    return codes.take(first)


def _cells(columns: Array, width: int) -> Array:
    """Return the flat positions, in a table of this width, of some columns of each row."""
    if len(columns) == 1:
        return columns.ravel()
    cells: Array = columns + np.arange(0, len(columns) * width, width)[:, None]
    return cells.ravel()


def _support_by_sorting(
    codes: Array, weights: Array | None, n_classes: int, class_weights: ClassWeights | None
) -> Array:
    """Return, for each neighbour, the total vote of its class."""
    _, groups = np.unique(_cells(codes, n_classes), return_inverse=True)
    totals = np.bincount(groups, None if weights is None else weights.ravel())
    support: Array = totals[groups].reshape(codes.shape)
    if class_weights is not None:
        support = support * class_weights.numerators[codes] / class_weights.denominators[codes]
    return support


def _refuse_no_vote(totals: Array) -> None:
    if np.count_nonzero(totals) < len(totals):
        raise NoVoteError(int(totals.argmin()))


def average(values: Array, weights: Array | None) -> Array:
    """Return each query's weighted mean, or NaN where it has no weight at all."""
    if weights is None:
        return np.asarray(values.sum(axis=1) / values.shape[1])
    total = weights.sum(axis=1)
    return np.asarray((values * weights).sum(axis=1) / np.where(total > 0, total, np.nan))


def spread(values: Array, weights: Array | None) -> Array:
    """Return each query's weighted standard deviation about its weighted mean."""
    offsets = values - values[:, :1]  # Equal values give exactly 0, whatever their mean rounds to.
    offsets -= average(offsets, weights)[:, None]
    _, exponents = np.frexp(np.abs(offsets).max(axis=1))
    scaled = np.ldexp(offsets, -exponents[:, None])  # So that the squares keep their range.
    deviations: Array = np.ldexp(np.sqrt(average(scaled * scaled, weights)), exponents)
    return deviations
