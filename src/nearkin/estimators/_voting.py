"""From neighbours' targets and weights to predictions."""

from typing import NamedTuple

import numpy as np

from nearkin.base._validation import Array, RowError

# Up to this many classes per neighbour, a table of all classes is cheaper than sorting the votes.
_CLASSES_PER_NEIGHBOR = 4


class ClassWeights(NamedTuple):
    """Each class's weight as a fraction, so that "balanced" votes which tie on paper tie here."""

    numerators: Array
    denominators: Array

    def weigh(self, votes: Array, codes: Array | slice = slice(None)) -> Array:
        """Return the votes for these classes, or a table with a column for each class, weighted."""
        return np.asarray(votes * self.numerators[codes] / self.denominators[codes])


class Vote:
    """The vote of each query's neighbours. A query's result has the same bits in any batch.

    The classes are tallied once, so a further result under other class weights costs nothing per
    neighbour.

    Parameters
    ----------
    targets : ndarray of shape (queries, k)
        Numbers, or class codes from 0, with the nearest neighbour first.
    weights : C-ordered ndarray of the same shape, or None if they are all equal
        See `neighbor_weights`.
    n_classes : int
        Unused for numbers.
    """

    def __init__(self, targets: Array, weights: Array | None, n_classes: int = 0) -> None:
        self.targets = np.ascontiguousarray(targets)  # The order of a sum depends on the layout.
        self.weights, self.n_classes = weights, n_classes
        self._tally: Array | None = None

    def winners(self, class_weights: ClassWeights | None = None, tie_break: str = "label") -> Array:
        """Return each query's class, in time and memory that don't grow with the classes.

        A tie goes to the lowest code ("label"), or to the class of the nearest member ("nearest").
        """
        if self.n_classes > _CLASSES_PER_NEIGHBOR * self.targets.shape[1] + 32:
            return self._winners_by_sorting(class_weights, tie_break)
        totals = self._totals(class_weights)
        winners: Array = totals.argmax(axis=1)
        if self.weights is None and class_weights is None and tie_break == "label":
            return winners
        best = totals.take(_cells(winners[:, None], self.n_classes))
        _refuse_no_vote(best)
        if tie_break == "nearest":
            leading = totals == best[:, None]
            rows = np.flatnonzero(leading) // self.n_classes
            tied = rows[1:][rows[1:] == rows[:-1]]
            if len(tied):
                tied = np.unique(tied)
                nearest = leading[tied[:, None], self.targets[tied]].argmax(axis=1)
                winners[tied] = self.targets[tied, nearest]
        return winners

    def shares(self, class_weights: ClassWeights | None = None) -> Array:
        """Return each class's share of the vote, in shape (queries, classes)."""
        return _as_shares(self._totals(class_weights))

    def neighbor_shares(self, class_weights: ClassWeights | None = None) -> Array:
        """Return each neighbour's share of the vote, in shape (queries, k)."""
        votes = np.ones(self.targets.shape) if self.weights is None else self.weights
        return _as_shares(class_weights.weigh(votes, self.targets) if class_weights else votes)

    def means(self) -> Array:
        """Return each query's weighted mean, or NaN where it has no weight at all."""
        return self._average(self.targets)

    def spreads(self) -> Array:
        """Return each query's weighted standard deviation about its weighted mean."""
        # Equal values give exactly 0, whatever their mean rounds to.
        offsets = self.targets - self.targets[:, :1]
        offsets -= self._average(offsets)[:, None]
        _, exponents = np.frexp(np.abs(offsets).max(axis=1))
        scaled = np.ldexp(offsets, -exponents[:, None])  # So that the squares keep their range.
        return np.asarray(np.ldexp(np.sqrt(self._average(scaled * scaled)), exponents))

    def _average(self, values: Array) -> Array:
        if self.weights is None:
            return np.asarray(values.sum(axis=1) / values.shape[1])
        total = self.weights.sum(axis=1)
        return np.asarray((values * self.weights).sum(axis=1) / np.where(total > 0, total, np.nan))

    def _totals(self, class_weights: ClassWeights | None) -> Array:
        """Return each class's total vote, in shape (queries, classes)."""
        if self._tally is None:
            n, weights = self.n_classes, None if self.weights is None else self.weights.ravel()
            sums = np.bincount(_cells(self.targets, n), weights, len(self.targets) * n)
            self._tally = sums.reshape(-1, n)
        return class_weights.weigh(self._tally) if class_weights else self._tally

    def _winners_by_sorting(self, class_weights: ClassWeights | None, tie_break: str) -> Array:
        codes = self.targets
        _, groups = np.unique(_cells(codes, self.n_classes), return_inverse=True)
        sums = np.bincount(groups, None if self.weights is None else self.weights.ravel())
        support = sums[groups].reshape(codes.shape)  # Of each neighbour's class.
        if class_weights:
            support = class_weights.weigh(support, codes)
        first = _cells(support.argmax(axis=1)[:, None], codes.shape[1])
        best = support.take(first)
        _refuse_no_vote(best)
        if tie_break == "nearest":
            return codes.take(first)
        return np.asarray(np.where(support == best[:, None], codes, self.n_classes).min(axis=1))


def _cells(columns: Array, width: int) -> Array:
    """Return the flat positions, in a table of this width, of some columns of each row."""
    if len(columns) == 1:
        return columns.ravel()
    return np.ravel(columns + np.arange(0, len(columns) * width, width)[:, None])


def _as_shares(votes: Array) -> Array:
    shares = votes.astype(np.float64)
    totals = shares.sum(axis=1, keepdims=True)
    _refuse_no_vote(totals)
    shares /= totals
    return shares


def _refuse_no_vote(totals: Array) -> None:
    if np.count_nonzero(totals) < len(totals):
        raise RowError(
            "No neighbor of query row ",
            totals.argmin(),
            " has a vote: each is at an infinite distance (it shares no column with the query) or "
            "has a class_weight of zero.",
        )
