"""The regression by which a neighbour's amount is adjusted for how it differs from a row.

It is a ridge regression on the terms: of the amounts or, if they are skewed and it fits as well, of
their logs. Products of pairs of columns were tried too, and lost as often as they won.
"""

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._fitting._ridge import Ridge
from nearkin.spaces import Regression, Sparse, Terms

_MOST_TERMS = 700
_MOST_CELLS = 8_000_000
_SKEWED = 0.75
_LOG_SLACK = 1.1


class Adjuster:
    """Chooses the form of the regression on the first rows, and fits it on any of those.

    Attributes
    ----------
    is_log : bool
    standardised : ndarray
        Each row's amount or log amount, as a z-score.
    """

    def __init__(self, terms: Terms, sparse: Sparse, y: Array) -> None:
        self._sparse, self._n_terms = sparse, len(terms.owners)
        counts = np.bincount(sparse.indices, minlength=self._n_terms)
        order = np.lexsort((-counts, terms.is_vector, ~terms.is_linear))
        self._chosen = np.sort(order[:_MOST_TERMS])
        self._n = min(len(y), _MOST_CELLS // len(self._chosen))
        design = sparse.first(self._n).dense(self._chosen, self._n_terms)
        # Straight lines alone, or with the ramps that bend them.
        linear, every = np.flatnonzero(terms.is_linear[self._chosen]), np.arange(design.shape[1])
        self._ridge = Ridge(design, [linear] * (0 < len(linear) < len(every)) + [every])
        self._choose_scale(y)

    def _choose_scale(self, y: Array) -> None:
        self._standardise(y)
        self.is_log = False
        if y.min() > 0 and np.mean(self.standardised**3) > _SKEWED:
            error, first = self._fit.error, y[: self._n]
            self._standardise(np.log(y))
            ratios = np.exp(np.clip(self._fit.left_out * self._scale, -30, 30))
            predicted = np.minimum(ratios * np.mean(first / ratios), y.max())
            self.is_log = bool(np.mean(((first - predicted) / y.std()) ** 2) < _LOG_SLACK * error)
            if not self.is_log:
                self._standardise(y)

    def _standardise(self, y: Array) -> None:
        self._scale = float(y.std()) or 1.0
        self.standardised: Array = (y - y.mean()) / self._scale
        self._fit = self._ridge.choose(self.standardised[: self._n])

    def regression(self, rows: Array | slice = slice(None)) -> Regression:
        """Fit the regression on some rows."""
        kept = np.zeros(len(self.standardised), bool)
        kept[rows] = True
        slopes, first = np.zeros(self._n_terms, np.float32), slice(self._n)
        slopes[self._chosen] = self._ridge.slopes(self._fit, self.standardised[first], kept[first])
        return Regression(slopes, self._scale)

    def left_out(self) -> Array:
        """Return the regression's z-score for each row, as if it had never seen the row."""
        values = self.regression().of(self._sparse) / self._scale
        values += self.standardised[: self._n].mean() - values[: self._n].mean()
        values[: self._n] = self._fit.left_out
        return values
