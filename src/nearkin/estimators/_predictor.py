"""What classifiers and regressors share: targets kept in step with the indexed rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from nearkin.base._messages import warn
from nearkin.base._validation import Array, check_same_length, is_sparse, is_whole, require_rows
from nearkin.estimators._indexed import Indexed, as_searchable
from nearkin.estimators._labels import require_targets
from nearkin.estimators._queries import KQueries
from nearkin.estimators._sample_weights import (
    copies,
    joined,
    read_sample_weight,
    repeated,
    weighted,
    weighted_params,
)
from nearkin.estimators._voting import Vote
from nearkin.estimators._weights import Weights, is_kernel, neighbor_weights
from nearkin.search._fitting import needs_fitting
from nearkin.search._metrics import is_signed

# Each output with its vote. They travel together, since `partial_fit` may renumber the classes.
Votes = list[tuple[Any, Vote]]
Split = Callable[[Array], list[Any]]  # From targets to outputs.


class Predictor(Indexed, ABC):
    """An estimator with a target for each training row, held as a list with an entry per output."""

    weights: Weights
    outputs_2d_: bool
    _outputs: list[Any]
    _sample_weight: Array | None = None  # None if every row has the weight 1.
    _has_weight: Array | None = None  # None if every row has some.
    _new_metadata = (("fit", "sample_weight"), ("partial_fit", "sample_weight"))

    @abstractmethod
    def _as_targets(self, y: Any) -> Array:
        """Return y checked, as 1-D or 2-D according to the shape that predictions should have."""

    @abstractmethod
    def _split(self, targets: Array) -> list[Any]:
        """Return the outputs of these targets."""

    def _check_outputs(self, outputs: list[Any]) -> None:
        """Refuse parameters that don't suit these outputs."""

    def _vote(self, output: Any, targets: Array, weights: Array | None) -> Vote:
        return Vote(targets, weights)

    def _votes(self, rows: Array, weights: Array | None) -> Votes:
        """Return the votes of these training rows, which have these weights by their distances."""
        if self._sample_weight is not None:
            weights = weighted(weights, self._weight_per_place(self._sample_weight.take(rows)))
        return [(each, self._vote(each, each.take(rows), weights)) for each in self._outputs]

    def _weight_per_place(self, sample_weight: Array) -> Array:
        """Return the weight that a row has each time that it is listed as a neighbour."""
        return sample_weight

    def _stacked(self, columns: list[Array]) -> Array:
        """Return each output's results in the shape of predictions."""
        return np.stack(columns, axis=1) if self.outputs_2d_ else columns[0]

    def _keep(self, outputs: list[Any], sample_weight: Array | None = None) -> None:
        self._sample_weight = sample_weight
        has_weight = None if sample_weight is None or sample_weight.all() else sample_weight > 0
        self._has_weight, self._outputs = has_weight, outputs

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._check_weighable()

    def _weights_of(self, distances: Array, k: int) -> Array | None:
        if self.weights != "uniform":  # They may have been set since the fit.
            self._check_weighable()
        return neighbor_weights(distances, self.weights, k)

    def _check_weighable(self) -> None:
        if is_signed(self.metric) and (self.weights == "distance" or is_kernel(self.weights)):
            self._require_true_distance(
                f"weights={self.weights!r}", "weights='uniform', a function, or "
            )

    def _read_targets(self, y: Any, rows: Any) -> Array:
        require_targets(y, self)
        targets = self._as_targets(y)
        if targets.ndim not in (1, 2) or 0 in targets.shape[1:]:
            raise ValueError(
                f"y should be a 1d array or have a column per output, not {targets.shape}."
            )
        check_same_length(X=rows, y=targets)
        return targets

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:  # type: ignore[override]
        """Keep copies of the training rows and their targets.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, columns)
        y : array-like of shape (rows,) or (rows, outputs)
        sample_weight : array-like of shape (rows,), optional
            Multiplies each row's vote. A whole number stands for that many copies of the row: 0
            leaves it out of predictions, and 3 fills three of the k places, as does 3.5. To weight
            the votes of the k nearest rows and change nothing else, scale the weights to at most 1.
        """
        return self._fit(X, y, sample_weight, self._split)

    def _fit(self, X: Any, y: Any, sample_weight: Any, split: Split) -> Self:
        self._check_parameters()
        rows = as_searchable(X)
        require_rows(rows.shape)
        targets = self._read_targets(y, rows)
        outputs = split(targets)
        self._check_outputs(outputs)
        sample_weight = read_sample_weight(sample_weight, len(targets))
        fitted = {}
        if sample_weight is not None:
            self._warn_of_weights(sample_weight)
            if needs_fitting(self.metric, self.metric_params) and not is_sparse(rows):
                fitted = weighted_params(str(self.metric), rows, sample_weight)
        self._index_rows(X, rows, fitted)
        self.outputs_2d_ = targets.ndim == 2
        self._keep(outputs, sample_weight)
        return self

    def _warn_of_weights(self, sample_weight: Array) -> None:
        """Warn if these weights are unlikely to do what the user means."""

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, split: Split, join: Any) -> Self:
        """Add rows. ``join(old, new)`` appends one output's targets to those so far."""
        if not self.__sklearn_is_fitted__():
            return self._fit(X, y, sample_weight, split)
        rows, old, old_weights = self._as_queries(X), self._outputs, self._sample_weight
        targets = self._read_targets(y, rows)
        if (n_outputs := targets.shape[1] if targets.ndim == 2 else 1) != len(old):
            raise ValueError(f"y has {n_outputs} outputs, but so far it had {len(old)}.")
        self._refuse_bad_values(rows)
        added = read_sample_weight(sample_weight, len(targets), all_may_be_zero=True)
        weights = joined(old_weights, self.n_samples_fit_, added, len(targets))
        # Targets first, so that a query from another thread never finds a row without one.
        self._keep(list(map(join, old, split(targets))), weights)
        try:
            self._index.add(rows)
        except BaseException:
            self._keep(old, old_weights)
            raise
        self.n_samples_fit_ += len(targets)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class KPredictor(KQueries, Predictor):
    """A predictor over the k nearest rows."""

    def _n_searched(self, leaves_self_out: bool = False) -> int:
        """Return how many neighbours a prediction needs: one more for a kernel, if there is one."""
        k = self.n_neighbors
        if is_kernel(self.weights):
            self._check_k(k, leaves_self_out)
            return min(k + 1, self.n_samples_fit_ - leaves_self_out)
        return k

    def _warn_of_weights(self, sample_weight: Array) -> None:
        k, typical = self.n_neighbors, np.median(sample_weight[sample_weight > 0])
        if not is_whole(k) or k == 1 or typical < 2:
            return
        if typical > k or (sample_weight % 1).any():
            warn(
                f"The median sample_weight is {typical:.4g}, and a row fills as many of the {k} "
                "places among the neighbors as its weight says, so fewer rows will vote. If the "
                "weights are not counts of copies, divide them by the largest."
            )

    def _weight_per_place(self, sample_weight: Array) -> Array:
        return np.asarray(sample_weight / copies(sample_weight))

    def _nearest_copies(self, queries: Any) -> tuple[Array, Array]:
        """Return the neighbours that a prediction needs, each as often as its weight says."""
        k, mask = self.n_neighbors, self._has_weight
        if not is_whole(k) or k < 1:
            self._check_k(k)
        width = k + is_kernel(self.weights)
        n_rows = self.n_samples_fit_ if mask is None else int(np.count_nonzero(mask))
        # Copies can make up for too few rows. A precomputed graph that is too thin stays an error.
        pad = width > n_rows - (queries is None)
        distances, rows = self._nearest(queries, min(width, n_rows), mask=mask, pad=pad)
        assert self._sample_weight is not None
        return repeated(distances, rows, self._sample_weight, k, width)

    def _answer(self, X: Any, count: Callable[..., Any], *options: Any) -> Any:
        """Return ``count(self, votes, *options)`` for the queries X."""
        queries = self._as_queries(X)
        if self._sample_weight is None:
            distances, indices = self._nearest(queries, self._n_searched(X is None))
        else:
            distances, indices = self._nearest_copies(queries)
        k = self.n_neighbors
        weights = self._weights_of(distances, k)
        rows = indices if indices.shape[1] == k else indices[:, :k]
        return count(self, self._votes(rows, weights), *options)
