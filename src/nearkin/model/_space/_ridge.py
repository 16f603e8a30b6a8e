"""The ridge regression by which a neighbour's amount is adjusted for how it differs from a row."""

from typing import NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._space._terms import Sparse

_PENALTIES = (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000)
_MOST_TERMS = 700
_MOST_CELLS = 8_000_000


class Fit(NamedTuple):
    """A penalty for each term, and how far each row's leave-one-out prediction is from the mean."""

    columns: Array
    penalty: float
    left_out: Array


class Ridge:
    """The first rows of a table, by their commonest terms, ready for any target."""

    def __init__(self, terms: Sparse, is_linear: Array) -> None:
        counts = np.bincount(terms.indices, minlength=len(is_linear))
        self._chosen = np.sort(np.lexsort((-counts, ~is_linear))[:_MOST_TERMS])
        self._n_terms = len(is_linear)
        self.n_rows = min(len(terms.starts) - 1, _MOST_CELLS // len(self._chosen))
        places = np.full(self._n_terms, len(self._chosen))
        places[self._chosen] = np.arange(len(self._chosen))
        end = terms.starts[self.n_rows]
        rows = np.repeat(np.arange(self.n_rows), np.diff(terms.starts[: self.n_rows + 1]))
        dense = np.zeros((self.n_rows, len(self._chosen) + 1))
        dense[rows, places[terms.indices[:end]]] = terms.values[:end]
        self._design = dense[:, :-1] - dense[:, :-1].mean(axis=0)
        self._gram = self._design.T @ self._design
        # Straight lines alone, or with the ramps that bend them.
        self._bases = []
        for columns in {
            tuple(np.flatnonzero(is_linear[self._chosen])),
            tuple(places[self._chosen]),
        }:
            if columns:
                sizes, basis = np.linalg.eigh(self._gram[np.ix_(columns, columns)])
                turned = self._design[:, columns].astype(np.float32) @ basis.astype(np.float32)
                self._bases.append((np.array(columns), np.maximum(sizes, 0), turned))
        self._bases.sort(key=lambda basis: len(basis[0]))

    def choose(self, y: Array) -> Fit:
        """Return the terms and the penalty with the least leave-one-out error."""
        y = y[: self.n_rows] - y[: self.n_rows].mean()
        fits = []
        for columns, sizes, turned in self._bases:
            inverses = (1 / (sizes[:, None] + _PENALTIES)).astype(np.float32)
            fitted = turned @ ((y.astype(np.float32) @ turned)[:, None] * inverses)
            leverages = np.minimum(np.square(turned) @ inverses + 1 / len(y), 0.999)
            residuals = (y[:, None] - fitted) / (1 - leverages)
            fits += [Fit(columns, p, y - r) for p, r in zip(_PENALTIES, residuals.T, strict=True)]
        return min(fits, key=lambda fit: float(np.mean((y - fit.left_out) ** 2)))

    def slopes(self, fit: Fit, y: Array, without: Array | None = None) -> Array:
        """Return a slope for every term, from all rows or ``without`` some."""
        kept = np.ones(self.n_rows, bool)
        if without is not None:
            kept[without[without < self.n_rows]] = False
        slopes = np.zeros(self._n_terms, np.float32)
        if kept.any():
            out = self._design[~kept][:, fit.columns]
            total = out.sum(axis=0)  # The kept rows' sum is minus this, as all are centred.
            gram = self._gram[np.ix_(fit.columns, fit.columns)] - out.T @ out
            gram += fit.penalty * np.eye(len(gram)) - np.outer(total, total) / kept.sum()
            y = y[: self.n_rows]
            products = (kept * (y - y[kept].mean())) @ self._design
            slopes[self._chosen[fit.columns]] = np.linalg.solve(gram, products[fit.columns])
        return slopes
