"""Outliers as rows that lie in a thinner region than their neighbours do."""

from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal, Self

import numpy as np

from nearkin.base._constraints import Count, number
from nearkin.base._estimator import available_if, with_parameters
from nearkin.base._messages import warn
from nearkin.base._validation import Array
from nearkin.estimators._indexed import as_searchable
from nearkin.estimators._queries import KQueries

_AUTO_OFFSET = -1.5
# Added to every mean reach, so that duplicates have a finite density. It is scikit-learn's figure,
# but is kept below a share of the usual reach, or it would swamp rows in small units.
_FLOOR = 1e-10
_FLOOR_SHARE = 1e-7

_FOR_NEW_ROWS = "when novelty=False. Use novelty=True, or fit_predict for the training rows"

Share = Annotated[float, number("a number in (0, 0.5]", lambda x: 0 < x <= 0.5)]


@with_parameters
class LocalOutlierFactor(KQueries):
    """Find outliers by comparing each row's local density with that of its neighbours.

    A row's reach to a neighbour is their distance, but at least the neighbour's own distance to
    its k-th neighbour. The factor is the row's mean reach over each neighbour's, averaged: about 1
    inside a cluster, and larger outside.

    Parameters
    ----------
    n_neighbors : int, default 20
    algorithm, leaf_size, metric, p, metric_params, n_jobs, recall
        As for `NearestNeighbors`, whose attributes it has too.
    contamination : "auto" or float in (0, 0.5], default "auto"
        The share of training rows to call outliers. "auto" takes those with a factor above 1.5.
    novelty : bool, default False
        If true, `predict`, `decision_function` and `score_samples` judge new rows. If false,
        `fit_predict` judges the training rows.

    Attributes
    ----------
    negative_outlier_factor_ : ndarray of shape (rows,)
        Minus each training row's factor: the lower, the more of an outlier.
    offset_ : float
        Scores below it are outliers.
    n_neighbors_ : int
        The k in use, which is less than the number of rows.

    Examples
    --------
    >>> LocalOutlierFactor(2).fit_predict([[0], [1], [2], [100]])
    array([ 1,  1,  1, -1])
    """

    n_neighbors: Count = 20
    _: KW_ONLY
    contamination: Literal["auto"] | Share = "auto"
    novelty: bool = False
    recall: float | None = None

    _estimator_type = "outlier_detector"

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._require_true_distance("The local outlier factor")

    def fit(self, X: Any, y: Any = None) -> Self:
        """Measure the density around each of the rows X. y is ignored."""
        self._check_parameters()
        rows = as_searchable(X)
        n_rows = rows.shape[0]
        if n_rows == 1:
            raise ValueError("X has 1 sample, which has no neighbor to be compared with.")
        self._index_rows(X, rows)
        self.n_neighbors_ = min(self.n_neighbors, n_rows - 1)
        if self.n_neighbors > n_rows:
            warn(
                f"n_neighbors ({self.n_neighbors}) is more than the {n_rows} rows, so n_neighbors "
                "will be set to (n_samples - 1)."
            )
        distances, indices = self._nearest(None, self.n_neighbors_)
        self._kth_distances = distances[:, -1].copy()
        apart = self._kth_distances[self._kth_distances > 0]
        self._floor = min(_FLOOR, _FLOOR_SHARE * float(np.median(apart))) if len(apart) else _FLOOR
        self._reaches = self._mean_reach(distances, indices)
        scores = self._scores(self._reaches, indices, rows.dtype)
        self.negative_outlier_factor_ = scores
        self.offset_ = _AUTO_OFFSET
        if self.contamination != "auto":
            self.offset_ = float(np.percentile(scores, 100 * float(self.contamination)))
        # More than k copies of a row have no measurable density. That spoils the factor of any
        # other row that has them as neighbours, as a new row may.
        crowded = self._kth_distances == 0
        if crowded.any() and (self.novelty or crowded[indices[~crowded]].any()):
            warn(
                "Duplicate values are leading to incorrect results. Increase the number of "
                "neighbors for more accurate results."
            )
        return self

    def _mean_reach(self, distances: Array, indices: Array) -> Array:
        if np.isinf(distances[:, -1]).any():
            raise ValueError(
                f"Row {distances[:, -1].argmax()} of X has fewer than {self.n_neighbors_} "
                "neighbors at a finite distance (that share a column). Drop it or fill it in."
            )
        reaches = self._kth_distances.take(indices)
        means: Array = np.maximum(reaches, distances, out=reaches).mean(axis=1) + self._floor
        return means

    def _scores(self, reaches: Array, indices: Array, dtype: Any) -> Array:
        ratios = self._reaches.take(indices)
        scores: Array = -np.divide(reaches[:, None], ratios, out=ratios).mean(axis=1)
        return scores.astype(np.float32) if dtype == np.float32 else scores

    @available_if(lambda self: not self.novelty, "when novelty=True. Use novelty=False")
    def fit_predict(self, X: Any, y: Any = None) -> Array:
        """Fit, and return -1 for each outlier among the rows X and 1 for the others."""
        return self.fit(X)._verdicts(self.negative_outlier_factor_)

    @available_if(lambda self: self.novelty, _FOR_NEW_ROWS)
    def predict(self, X: Any = None) -> Array:
        """Return -1 for each outlier among the new rows X and 1 for the others."""
        return self._verdicts(self.score_samples(X))

    @available_if(lambda self: self.novelty, _FOR_NEW_ROWS)
    def decision_function(self, X: Any) -> Array:
        """Return the scores of new rows, shifted so that outliers are negative."""
        shifted: Array = self.score_samples(X) - self.offset_
        return shifted

    @available_if(lambda self: self.novelty, _FOR_NEW_ROWS)
    def score_samples(self, X: Any) -> Array:
        """Return minus the outlier factor of each new row."""
        queries = self._as_queries(X)
        if queries is None:
            return self.negative_outlier_factor_.copy()
        distances, indices = self._nearest(queries, self.n_neighbors_)
        return self._scores(self._mean_reach(distances, indices), indices, queries.dtype)

    def _verdicts(self, scores: Array) -> Array:
        return np.where(scores < self.offset_, -1, 1)
