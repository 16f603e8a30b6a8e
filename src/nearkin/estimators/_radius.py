"""Classification and regression over all the training rows within a radius."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from nearkin.base._estimator import with_parameters
from nearkin.base._messages import warn
from nearkin.base._validation import Array, RowError, is_sparse
from nearkin.estimators._classifier import Classifier, TieBreak
from nearkin.estimators._labels import Labels, per_output, same_kind
from nearkin.estimators._predictor import Predictor, Votes
from nearkin.estimators._queries import RadiusQueries
from nearkin.estimators._regressor import Regressor
from nearkin.estimators._weights import Weights

# A wide radius can hold every row for every query, so queries go in blocks of about this many
# neighbours. The first block is sized for that worst case, and the next by what was found.
_NEIGHBORS_PER_BLOCK = 1 << 22
_BLOCK_GROWTH = 8


class _RadiusPredictor(RadiusQueries, Predictor):
    def _checked_queries(self, X: Any) -> tuple[Any, int]:
        queries = self._as_queries(X)
        self._refuse_bad_values(queries)
        if queries is None:
            return None, self.n_samples_fit_
        return queries.tocsr() if is_sparse(queries) else queries, queries.shape[0]

    def _shape(self, n_queries: int) -> tuple[int, ...]:
        return (n_queries, len(self._outputs)) if self.outputs_2d_ else (n_queries,)

    def _blocks(self, queries: Any, n_queries: int) -> Iterator[tuple[int, Array, Array, Array]]:
        """Yield a block's first query, and its neighbours' distances, indices and offsets."""
        start = 0
        size = _NEIGHBORS_PER_BLOCK // self.n_samples_fit_ + 1
        while start < n_queries:
            block = None if queries is None else queries[start : start + size]
            distances, indices, offsets = self._index.query_radius_flat(
                block, self.radius, mask=self._has_weight, n_jobs=self.n_jobs
            )
            yield start, distances, indices, offsets
            start += len(offsets) - 1
            size = min(size * _BLOCK_GROWTH, size * _NEIGHBORS_PER_BLOCK // (len(indices) + 1) + 1)

    def _fill(
        self, tables: list[Array], queries: Any, count: Callable[[Votes], list[Array]]
    ) -> Array:
        """Put ``count(votes)`` in the tables, and return the queries that have no neighbour.

        Queries with equally many neighbours make a k-nearest answer, so they vote by the same code.
        """
        alone = np.ones(len(tables[0]), bool)
        for start, distances, indices, offsets in self._blocks(queries, len(alone)):
            counts = np.diff(offsets)
            order = np.flatnonzero(counts)
            order = order[counts[order].argsort(kind="stable")]
            ks, firsts = np.unique(counts[order], return_index=True)
            for k, group in zip(ks, np.split(order, firsts[1:]), strict=False):
                cells = offsets[group, None] + np.arange(k)
                reach = np.full((len(group), 1), float(self.radius))
                weights = self._weights_of(np.hstack([distances[cells], reach]), k)
                try:
                    results = count(self._votes(indices[cells], weights))
                except RowError as error:
                    raise error.at(start + group[error.row]) from None
                for table, result in zip(tables, results, strict=True):
                    table[start + group] = result
                alone[start + group] = False
        return np.flatnonzero(alone)


@with_parameters
class RadiusNeighborsClassifier(_RadiusPredictor, Classifier):
    """Predict the class that wins a vote among the training rows within a radius.

    Parameters
    ----------
    radius : float, default 1.0
    weights : str or callable, default "uniform"
        As for `KNeighborsClassifier`, but the kernels are scaled by the radius.
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        As for `NearestNeighbors`.
    outlier_label : label, list with one per output, or "most_frequent", optional
        What to predict for a query with no neighbour. Without it such a query is an error, unless
        ``class_weight`` is a mapping: then it gets a warning and the class of most total weight.
    tie_break, class_weight
        As for `KNeighborsClassifier`, whose attributes it has too.

    Attributes
    ----------
    outlier_label_ : list with a label per output, or None

    Examples
    --------
    >>> model = RadiusNeighborsClassifier(1.0, outlier_label="a").fit([[0], [5]], ["a", "b"])
    >>> model.predict([[4.5], [50]]).tolist()
    ['b', 'a']
    """

    radius: float = 1.0
    _: KW_ONLY
    weights: Weights = "uniform"
    outlier_label: Any = None
    tie_break: TieBreak = "label"
    class_weight: Any = None

    def _check_outputs(self, outputs: list[Labels]) -> None:
        super()._check_outputs(outputs)
        self._outlier_labels(outputs)

    def _keep(self, outputs: list[Labels], sample_weight: Array | None = None) -> None:
        super()._keep(outputs, sample_weight)
        self.outlier_label_ = self._outlier_labels(self._outputs)

    def _outlier_labels(self, outputs: list[Labels]) -> list[Any] | None:
        given = self.outlier_label
        if given is None:
            return None
        if isinstance(given, str) and given == "most_frequent":
            return [labels.classes[labels.sizes.argmax()] for labels in outputs]
        chosen = per_output("outlier_label", given, len(outputs))
        for label, labels in zip(chosen, outputs, strict=True):
            if np.ndim(label) or not same_kind(label, labels.classes[0]):
                raise TypeError(
                    f"The outlier_label {label!r} must be one label of the same type as the "
                    f"classes {labels.classes}."
                )
        return chosen

    def _fallback(self, outliers: Array) -> list[Any]:
        """Return each output's label for the queries that have no neighbour."""
        if self.outlier_label_ is not None:
            for labels, label in zip(self._outputs, self.outlier_label_, strict=True):
                if label not in labels.classes:
                    warn(
                        f"Outlier label {label} is not in training classes, so the outliers have "
                        "probability 0 for every class."
                    )
            return self.outlier_label_
        found = f"No neighbors found for test samples {outliers} within the radius {self.radius}."
        if not isinstance(self.class_weight, Mapping):
            raise ValueError(
                f"{found} To give them a class, use a larger radius or an outlier_label."
            )
        # Stated class weights say which mistake costs least when nothing is known of a query.
        warn(f"{found} Predicting the class of most total weight.")
        everyone = np.arange(self.n_samples_fit_)[None]
        return list(self._predict_from(self._votes(everyone, None)).ravel())

    def predict(self, X: Any) -> Array:
        """Return each query's class, in shape (queries,) or (queries, outputs).

        X of None stands for the training rows, each with itself left out.
        """
        queries, n_queries = self._checked_queries(X)
        kinds = [labels.classes for labels in self._outputs]
        kinds += [np.asarray(label) for label in self.outlier_label_ or ()]
        predicted = np.empty(self._shape(n_queries), np.result_type(*kinds))
        alone = self._fill([predicted], queries, lambda votes: [self._predict_from(votes)])
        if len(alone):
            predicted[alone] = self._fallback(alone)
        return predicted

    def predict_proba(self, X: Any) -> Any:
        """Return each class's share of the vote: (queries, classes), in a list if y was 2-D.

        A query with no neighbour has all of it on the outlier label, or none if that is no class.
        """
        queries, n_queries = self._checked_queries(X)
        tables = [np.zeros((n_queries, len(labels.classes))) for labels in self._outputs]
        alone = self._fill(tables, queries, self._shares_from)
        if len(alone):
            fallback = self._fallback(alone)
            for table, labels, label in zip(tables, self._outputs, fallback, strict=True):
                table[alone] = labels.classes == label
        return self._per_output(tables)


@with_parameters
class RadiusNeighborsRegressor(_RadiusPredictor, Regressor):
    """Predict the weighted mean of the targets of the training rows within a radius.

    Parameters
    ----------
    radius : float, default 1.0
    weights : str or callable, default "uniform"
        As for `RadiusNeighborsClassifier`.
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        As for `NearestNeighbors`, whose attributes it has too.

    Examples
    --------
    >>> RadiusNeighborsRegressor(1.0).fit([[0], [1], [5]], [4, 7, 90]).predict([[0.5]])
    array([5.5])
    """

    radius: float = 1.0
    _: KW_ONLY
    weights: Weights = "uniform"

    def predict(self, X: Any) -> Array:
        """Predict each query's targets: NaN, with a warning, where it has no neighbour.

        X of None stands for the training rows, each with itself left out.
        """
        queries, n_queries = self._checked_queries(X)
        means = np.full(self._shape(n_queries), np.nan)
        self._fill([means], queries, lambda votes: [self._stacked([v.means() for _, v in votes])])
        if np.isnan(means).any():
            warn(
                "One or more samples have no neighbors within specified radius; predicting NaN. "
                f"The first is row {np.argwhere(np.isnan(means))[0, 0]}."
            )
        return means
