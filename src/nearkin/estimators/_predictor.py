"""What classifiers and regressors share: targets kept in step with the indexed rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from nearkin.base._validation import Array, check_same_length, require_rows
from nearkin.estimators._indexed import Indexed, as_searchable
from nearkin.estimators._queries import KQueries
from nearkin.estimators._voting import Vote
from nearkin.estimators._weights import Weights, check_weights, is_kernel, neighbor_weights
from nearkin.search._metrics import is_signed

# Each output with its vote. They travel together, since `partial_fit` may renumber the classes.
Votes = list[tuple[Any, Vote]]


class Predictor(Indexed, ABC):
    """An estimator with a target for each training row, held as a list with an entry per output."""

    weights: Weights
    _outputs: list[Any]

    @abstractmethod
    def _as_targets(self, y: Any) -> Array:
        """Return y checked, as 1-D or 2-D according to the shape that predictions should have."""

    @abstractmethod
    def _split(self, targets: Array) -> list[Any]:
        """Return the outputs of these targets, refusing parameters that don't suit them."""

    def _vote(self, output: Any, targets: Array, weights: Array | None) -> Vote:
        return Vote(targets, weights)

    def _votes(self, rows: Array, weights: Array | None) -> Votes:
        """Return the votes of these training rows, which have these weights."""
        return [(each, self._vote(each, each.take(rows), weights)) for each in self._outputs]

    def _stacked(self, columns: list[Array]) -> Array:
        """Return each output's results in the shape of predictions."""
        return np.stack(columns, axis=1) if self.outputs_2d_ else columns[0]

    def _keep(self, outputs: list[Any], two_dimensional: bool) -> None:
        self._outputs = outputs
        self.outputs_2d_ = two_dimensional

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_weights(self.weights)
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

    def _read_targets(self, y: Any, rows: Any = None) -> Array:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        targets = self._as_targets(y)
        if targets.ndim not in (1, 2) or 0 in targets.shape[1:]:
            raise ValueError(
                f"y should be a 1d array or have a column per output, not {targets.shape}."
            )
        check_same_length(X=rows, y=targets)
        return targets

    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        """Keep copies of the training rows and their targets.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, columns)
        y : array-like of shape (rows,) or (rows, outputs)
        """
        return self._fit(X, y, self._split)

    def _fit(self, X: Any, y: Any, split: Callable[[Array], list[Any]]) -> Self:
        self._check_parameters()
        rows = as_searchable(X)
        require_rows(rows.shape)
        targets = self._read_targets(y, rows)
        outputs = split(targets)
        self._index_rows(X, rows)
        self._keep(outputs, targets.ndim == 2)
        return self

    def _read_more(self, X: Any, y: Any) -> tuple[Any, Array]:
        """Return further rows and their targets, which must be shaped like those so far."""
        rows = self._as_queries(X)
        targets = self._read_targets(y, rows)
        n_outputs = targets.shape[1] if targets.ndim == 2 else 1
        if n_outputs != len(self._outputs):
            raise ValueError(f"y has {n_outputs} outputs, but so far it had {len(self._outputs)}.")
        self._refuse_bad_values(rows)
        return rows, targets

    def _grow(self, rows: Any, outputs: list[Any]) -> None:
        # Targets first, so that a query from another thread never finds a row without one.
        before = self._outputs
        self._keep(outputs, self.outputs_2d_)
        try:
            self._index.add(rows)
        except BaseException:
            self._keep(before, self.outputs_2d_)
            raise
        self.n_samples_fit_ += rows.shape[0]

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

    def _answer(self, X: Any, count: Callable[..., Any], *options: Any) -> Any:
        """Return ``count(self, votes, *options)`` for the queries X."""
        distances, indices = self._nearest(self._as_queries(X), self._n_searched(X is None))
        k = self.n_neighbors
        weights = self._weights_of(distances, k)
        rows = indices if indices.shape[1] == k else indices[:, :k]
        return count(self, self._votes(rows, weights), *options)
