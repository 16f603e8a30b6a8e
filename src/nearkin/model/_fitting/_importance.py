"""How much each group of terms matters: how far the scores move when it is shuffled."""

import numpy as np

from nearkin.base._validation import Array
from nearkin.spaces import Ensemble, Sparse, Terms, probabilities

_FEWEST_ROWS, _MOST_ROWS, _CELLS = 50, 250, 200_000
_MOST_SHUFFLES = 48
_MEMBERS = 2


def measure_importance(
    terms: Terms, sparse: Sparse, ensemble: Ensemble, gains: Array, embedding: Array
) -> Array:
    """Return each group's share. The groups of a vector are shuffled together.

    Of very many, only those are tried that the trees' gains and the networks' embedding point to.
    """
    n_terms = len(terms.owners)
    sample = sparse.head(_FEWEST_ROWS + min(_MOST_ROWS, _CELLS // n_terms), n_terms)
    groups = np.repeat(np.arange(len(gains)), np.diff(terms.firsts))
    # Terms that are shuffled together go by the first of them.
    firsts = np.where(
        terms.is_vector, terms.owners.searchsorted(terms.owners), terms.firsts[groups]
    )
    spreads = np.bincount(groups, sample.var(axis=0) * np.square(embedding).sum(axis=1))
    promise = np.bincount(firsts[terms.firsts[:-1]], as_shares(gains) + as_shares(spreads))
    n_shuffles = min(_MOST_SHUFFLES, np.count_nonzero(promise))

    def scores(matrix: Array) -> Array:
        rows, folds = Sparse.of(matrix), range(min(_MEMBERS, ensemble.n_members))
        each = np.vstack([ensemble.scores(rows, n_terms, fold) for fold in folds])
        return each if ensemble.n_scores == 1 else np.sqrt(probabilities(each))

    before, moves = scores(sample), np.zeros(len(gains))
    for first in np.argsort(-promise, kind="stable")[:n_shuffles]:
        own, shuffled = np.flatnonzero(firsts == first), sample.copy()
        shuffled[:, own] = np.roll(sample[:, own], 1, axis=0)
        tried = np.unique(groups[own])
        moves[tried] = np.square(scores(shuffled) - before, dtype=np.float64).sum() / len(tried)
    return as_shares(moves)


def as_shares(amounts: Array) -> Array:
    return amounts / amounts.sum() if amounts.any() else np.full(len(amounts), 1 / len(amounts))
