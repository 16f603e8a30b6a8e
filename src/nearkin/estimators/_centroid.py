"""Classification by the nearest of one centroid per class."""

from dataclasses import KW_ONLY
from typing import Any, Literal, Self

import numpy as np

from nearkin.base._constraints import Positive
from nearkin.base._estimator import Estimator, available_if, with_parameters
from nearkin.base._messages import warn
from nearkin.base._moments import ColumnStatistics
from nearkin.base._validation import (
    Array,
    RowError,
    as_numbers,
    check_choice,
    is_sparse,
    refuse_nonfinite,
    require_rows,
)
from nearkin.estimators._classifier import Classifier
from nearkin.estimators._indexed import as_searchable
from nearkin.estimators._labels import single_output
from nearkin.search import Index
from nearkin.search._input import dense_rows, sparse_rows


def _if_euclidean() -> available_if:
    return available_if(lambda model: model.metric == "euclidean", "unless metric='euclidean'")


@with_parameters
class NearestCentroid(Estimator):
    """Predict the class whose centroid is nearest.

    Parameters
    ----------
    metric : {"euclidean", "manhattan"}, default "euclidean"
        The distance. A centroid is its class's mean for the first, and its median for the second.
    shrink_threshold : float, optional
        Moves each centroid towards the mean of all rows, by this much of `deviations_` in every
        column. A column in which all centroids arrive there no longer counts.
    priors : "uniform", "empirical" or array-like of shape (classes,), default "uniform"
        The classes' probabilities before a row is seen; "empirical" takes their shares of the
        training rows. If they are unequal, `predict` takes the class of the highest score, as
        described under `decision_function`.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The sorted labels.
    centroids_ : ndarray of shape (classes, columns)
    class_prior_ : ndarray of shape (classes,)
    within_class_std_dev_ : ndarray of shape (columns,)
        The pooled standard deviation of the rows about their centroids, before shrinking.
    deviations_ : ndarray of shape (classes, columns)
        How far each centroid is from the mean of all rows, in standard errors, after shrinking.
    n_features_in_ : int
    feature_names_in_ : ndarray
        The column names of the training rows, if they had any.

    Examples
    --------
    >>> model = NearestCentroid().fit([[0], [2], [7], [9]], ["a", "a", "b", "b"])
    >>> model.centroids_.tolist(), model.predict([[5]]).tolist()
    ([[1.0], [8.0]], ['b'])
    """

    metric: Literal["euclidean", "manhattan"] = "euclidean"
    _: KW_ONLY
    shrink_threshold: Positive | None = None
    priors: Any = "uniform"

    _estimator_type = "classifier"
    score = Classifier.score
    """``score(X, y)`` returns the share of the rows X whose labels y are predicted right."""

    def fit(self, X: Any, y: Any) -> Self:
        """Find each class's centroid.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, columns)
            Sparse rows are never made dense.
        y : array-like of shape (rows,)
        """
        self._check_parameters()
        rows = _read(X)
        require_rows(rows.shape)
        classes, codes, sizes = single_output(y, rows, self)
        if len(classes) < 2:
            raise ValueError(f"y has 1 class, {classes.item(0)!r}, and at least 2 are needed.")
        priors = self._priors(sizes)
        centroids, squares = np.empty((len(classes), rows.shape[1])), np.zeros(rows.shape[1])
        whole = ColumnStatistics.of(rows[:0])
        for code, members in enumerate(np.split(codes.argsort(kind="stable"), sizes.cumsum()[:-1])):
            own = ColumnStatistics.of(rows[members])
            centroids[code] = own.mean if self.metric == "euclidean" else _medians(rows[members])
            squares += own.weight * (own.deviation**2 + (own.mean - centroids[code]) ** 2)
            whole = whole.merge(own)
        if (whole.low == whole.high).all():
            raise ValueError("All features have zero variance, so nothing tells the classes apart.")
        spreads = np.sqrt(squares / max(len(codes) - len(classes), 1))
        if not spreads.all():
            warn(
                f"Column {spreads.argmin()} has zero standard deviation within every class, so "
                "scores and probabilities take it unscaled."
            )

        # The nearest shrunken centroids of Tibshirani, Hastie, Narasimhan and Chu (2002).
        errors = np.outer(np.sqrt(1 / sizes - 1 / len(codes)), spreads + np.median(spreads))
        offsets = centroids - whole.mean
        if threshold := self.shrink_threshold:
            offsets = np.sign(offsets) * np.maximum(np.abs(offsets) - threshold * errors, 0)
            centroids = whole.mean + offsets
        self._record_columns(X, rows.shape)
        with np.errstate(divide="ignore"):
            self.deviations_ = np.divide(offsets, errors, np.zeros_like(errors), where=offsets != 0)
        self.classes_: Array = classes
        self.class_prior_ = priors
        self.centroids_, self.within_class_std_dev_ = centroids, spreads
        return self

    def _priors(self, sizes: Array) -> Array:
        if self.priors is None or isinstance(self.priors, str):
            check_choice("priors", self.priors, ("uniform", "empirical"))
            counts = sizes if self.priors == "empirical" else np.ones(len(sizes))
            return np.asarray(counts / counts.sum())
        priors = as_numbers(self.priors, "priors").copy()
        if priors.shape != sizes.shape:
            raise ValueError(f"priors has shape {priors.shape}, but y has {len(sizes)} classes.")
        if (priors < 0).any() or not priors.any():
            raise ValueError(f"priors must be non-negative and not all zero, but are {priors}.")
        if not np.isclose(priors.sum(), 1):
            # Programs filter this warning by scikit-learn's words.
            warn("The priors do not sum to 1. Normalizing such that it sums to one.")
            priors /= priors.sum()
        return priors

    def predict(self, X: Any) -> Array:
        """Return each query's class. Of equally near centroids, the first class's wins."""
        queries = self._as_queries(X)
        if not np.allclose(self.class_prior_, 1 / len(self.classes_)):
            return np.asarray(self.classes_.take(self._scores(queries).argmax(axis=1)))
        _, nearest = _search(self.centroids_, queries, self.metric, 1)
        return self.classes_.take(nearest[:, 0])

    @_if_euclidean()
    def decision_function(self, X: Any) -> Array:
        """Return scores of shape (queries, classes), or of two classes the second's lead.

        A score is twice the logarithm of the prior, less the squared distance to the centroid with
        each column divided by `within_class_std_dev_`.
        """
        scores = self._scores(self._as_queries(X))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    @_if_euclidean()
    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithms of `predict_proba`, which keep their digits where it is 0."""
        scores = self._scores(self._as_queries(X))
        scores -= scores.max(axis=1, keepdims=True)
        return np.asarray(scores - np.log(np.exp(scores).sum(axis=1, keepdims=True)))

    @_if_euclidean()
    def predict_proba(self, X: Any) -> Array:
        """Return the softmax of the classes' scores, in shape (queries, classes)."""
        return np.asarray(np.exp(self.predict_log_proba(X)))

    def _as_queries(self, X: Any) -> Any:
        self._require_fitted()
        rows = as_searchable(X)
        self._check_columns(X, rows.shape)
        return _read(rows)

    def _scores(self, queries: Any) -> Array:
        units = np.where(self.within_class_std_dev_ > 0, self.within_class_std_dev_, 1)
        if is_sparse(queries):
            scaled = queries.copy()
            scaled.data /= units[scaled.indices]
        else:
            scaled = queries / units
        metric = "sqeuclidean" if self.metric == "euclidean" else self.metric
        distances, codes = _search(self.centroids_ / units, scaled, metric, len(self.classes_))
        squares = np.empty_like(distances)
        np.put_along_axis(squares, codes, distances if metric == "sqeuclidean" else distances**2, 1)
        if (lost := np.isinf(squares).all(axis=1)).any():
            raise RowError("Row ", lost.argmax(), " of X is too far from every centroid to score.")
        with np.errstate(divide="ignore"):
            return np.asarray(2 * np.log(self.class_prior_) - squares)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _read(X: Any) -> Any:
    """Return X as finite rows of float64, dense or CSR."""
    if is_sparse(X):
        return sparse_rows(X, "X", False).astype(np.float64, copy=False)
    rows = np.ascontiguousarray(dense_rows(X, "X")[0], np.float64)
    refuse_nonfinite(rows, "X")
    return rows


def _search(centroids: Array, queries: Any, metric: str, k: int) -> tuple[Array, Array]:
    rows = sparse_rows(centroids, "centroids_", False) if is_sparse(queries) else centroids
    return Index(rows, metric).query(queries, k)


def _medians(rows: Any) -> Array:
    if not is_sparse(rows):
        return np.asarray(np.median(rows, axis=0))
    n_rows, width = rows.shape
    values = np.append(rows.data[np.lexsort((rows.data, rows.indices))], 0)
    stored = np.bincount(rows.indices, minlength=width)
    negatives = np.bincount(rows.indices[rows.data < 0], minlength=width)
    starts, zeros = stored.cumsum() - stored, n_rows - stored

    def ranked(rank: int) -> Array:
        """Return each column's value of this rank. Its unstored zeros follow its negatives."""
        past_zeros = np.where(rank >= negatives + zeros, starts + rank - zeros, -1)
        return np.asarray(values[np.where(rank < negatives, starts + rank, past_zeros)])

    return np.asarray((ranked((n_rows - 1) // 2) + ranked(n_rows // 2)) / 2)
