"""Regression by an average over the neighbours."""

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np

from nearkin.base._estimator import with_parameters
from nearkin.base._messages import warn
from nearkin.base._validation import Array, as_numbers
from nearkin.estimators._predictor import KPredictor, Predictor, Votes
from nearkin.estimators._weights import Weights
from nearkin.metrics import r2_score


class Regressor(Predictor):
    """A predictor of numbers, from neighbours of either kind."""

    _outputs: list[Array]
    _estimator_type = "regressor"

    def _as_targets(self, y: Any) -> Array:
        return as_numbers(y, "y")

    def _split(self, targets: Array) -> list[Array]:
        return [column.copy() for column in np.atleast_2d(targets.T)]

    def score(self: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R² of the predictions for X against y, averaged over the outputs."""
        return float(r2_score(y, self.predict(X), sample_weight=sample_weight))


@with_parameters
class KNeighborsRegressor(KPredictor, Regressor):
    """Predict the weighted mean of the targets of the k nearest training rows.

    Parameters
    ----------
    n_neighbors : int, default 5
    weights : str or callable, default "uniform"
        As for `KNeighborsClassifier`.
    algorithm, leaf_size, p, metric, metric_params, n_jobs, recall
        As for `NearestNeighbors`, whose attributes it has too.

    Examples
    --------
    >>> model = KNeighborsRegressor(2).fit([[0], [1], [5]], [10, 20, 90])
    >>> model.predict([[0.4]], return_std=True)
    (array([15.]), array([5.]))
    """

    n_neighbors: int = 5
    _: KW_ONLY
    weights: Weights = "uniform"
    recall: float | None = None

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add training rows. Predictions are then those of one `fit` on all rows so far."""
        return self._partial_fit(X, y, sample_weight, self._split, np.append)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict each query's targets.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (queries, columns), or None
            None stands for the training rows, each with itself left out.
        return_std : bool, default False

        Returns
        -------
        mean : ndarray of shape (queries,) or (queries, outputs)
        std : ndarray of the same shape
            Only with ``return_std``: the weighted standard deviation of the neighbours' targets.
        """
        return self._answer(X, KNeighborsRegressor._predict_from, return_std)

    def _predict_from(self, votes: Votes, return_std: bool = False) -> Any:
        means, weights = self._stacked([vote.means() for _, vote in votes]), votes[0][1].weights
        if weights is not None and np.isnan(means).any() and not weights.any(axis=1).all():
            warn(
                f"Query row {weights.any(axis=1).argmin()} is at an infinite distance from every "
                "training row (it shares no column with them); predicting NaN for such rows."
            )
        if not return_std:
            return means
        return means, self._stacked([vote.spreads() for _, vote in votes])
