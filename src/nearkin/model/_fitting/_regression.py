"""A ridge regression of amounts on the terms, which small tables often follow best.

It also says whether the amounts should be scored by their logs: they should if they are skewed, and
the regression fits them about as well that way.
"""

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._fitting._ridge import Ridge
from nearkin.model._fitting._task import Task
from nearkin.spaces import Sparse, Terms, project

_MOST_TERMS = 400
_MOST_CELLS = 3_000_000
_SKEWED = 0.75
_LOG_SLACK = 1.1
_WIDEST_RATIO = 1e15  # Of the amounts, if their ratios are to fit in float32.


class Regression:
    """Chooses the form of the regression on the first rows, and fits it on those of each member."""

    def __init__(self, terms: Terms, sparse: Sparse, y: Array) -> None:
        self._sparse, self._n_terms = sparse, len(terms.owners)
        counts = np.bincount(sparse.indices, minlength=self._n_terms)
        order = np.lexsort((-counts, terms.is_vector, ~terms.is_linear))
        self._chosen = np.sort(order[:_MOST_TERMS])
        is_positive, y = (
            y.min() > abs(y.max()) / _WIDEST_RATIO,
            y[: _MOST_CELLS // len(self._chosen)],
        )
        design = sparse.take(np.arange(len(y))).dense(self._chosen, self._n_terms)
        # Straight lines alone, or with the ramps that bend them.
        linear, every = np.flatnonzero(terms.is_linear[self._chosen]), np.arange(design.shape[1])
        self._ridge = Ridge(design, [linear] * (0 < len(linear) < len(every)) + [every])
        self._y = (y - y.mean()) / (y.std() or 1)
        self._fit, self.is_log = self._ridge.choose(self._y), False
        if is_positive and np.mean(self._y**3) > _SKEWED:
            logs = np.log(y) - np.log(y).mean()
            fit = self._ridge.choose(logs)
            ratios = np.exp(np.clip(fit.left_out, -30, 30))
            predicted = np.minimum(ratios * np.mean(y / ratios), y.max())
            if np.mean(((y - predicted) / y.std()) ** 2) < _LOG_SLACK * self._fit.error:
                self._y, self._fit, self.is_log = logs, fit, True

    def members(self, task: Task) -> tuple[Array, Array, Array]:
        """Return each member's slopes and intercept, and the scores of the rows left out."""
        splits, folds = task.splits, task.folds[: len(self._y)]
        slopes = np.zeros((self._n_terms, len(splits)), np.float32)
        for fold, own in enumerate(slopes.T):
            own[self._chosen] = self._ridge.slopes(self._fit, self._y, folds != fold)
        sums, intercepts = project(self._sparse, slopes).astype(np.float64), np.empty(len(splits))
        for fold, (rows, _) in enumerate(splits):
            own, mean = sums[rows, fold], task.targets[rows].mean(dtype=np.float64)
            intercepts[fold] = mean - own.mean()
            if self.is_log:
                intercepts[fold] = np.log((mean + 1e-300) / np.exp(np.clip(own, -30, 30)).mean())
        return slopes, intercepts, np.take_along_axis(sums + intercepts, task.folds[:, None], 1)
