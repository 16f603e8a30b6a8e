"""The k-neighbour estimators over shards. They inherit their arguments, checks and voting."""

import copy
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NoReturn, Self

import dask
import numpy as np
from distributed import get_client

from nearkin import estimators
from nearkin.base._estimator import is_classifier
from nearkin.base._validation import Array, check_same_length, require_rows
from nearkin.distributed._order import in_order, paired, shuffles, unordered_error
from nearkin.distributed._partitions import fold, gathered, is_lazy, partitioned, parts, rows_from
from nearkin.distributed._search import Request, ShardedIndex
from nearkin.distributed._shard import Found
from nearkin.estimators._labels import Labels, encode_outputs, join, require_targets
from nearkin.estimators._predictor import KPredictor
from nearkin.estimators._queries import KQueries
from nearkin.metrics import accuracy_score, r2_score
from nearkin.search import _fitting


@property  # type: ignore[misc]
def _not_offered(self: Any) -> NoReturn:
    raise AttributeError("nearkin.distributed has no radius search, graphs or partial_fit.")


class _Sharded(KQueries):
    """An estimator whose index is spread over the workers."""

    kneighbors_graph = _not_offered
    _is_ordered = True  # Whether the training rows have numbers that the user can know.

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.metric == "precomputed":
            raise ValueError("metric='precomputed' has no rows to spread over a cluster.")
        if self.recall is not None:
            raise ValueError("The search of a cluster is exact. Leave out recall.")
        try:
            get_client()
        except ValueError:
            raise ValueError("Fitting needs a Dask client: create a distributed.Client.") from None

    def _fit_shards(self, X: Any, rows: Any, y: Any, encode: Callable[[Any], Array] | None) -> None:
        parameters = {n: getattr(self, n) for n in ("algorithm", "leaf_size", "metric", "p")}
        parameters |= {"n_jobs": self.n_jobs or 1, "metric_params": self._shared_params(rows)}
        # One row of zeros has the parameters checked here, before the cluster does any work.
        origin = estimators.NearestNeighbors(**parameters).fit(np.zeros((1, rows.shape[1])))
        self._shards = ShardedIndex(rows, y, parameters, encode, origin._index)
        self._record_columns(X, rows.shape)
        self.n_samples_fit_ = int(rows.shape[0])
        self.effective_metric_ = origin.effective_metric_
        self.effective_metric_params_ = origin.effective_metric_params_

    def _shared_params(self, rows: Any) -> dict[str, Any] | None:
        """Return the metric's parameters, fitting from all rows any that each shard would fit."""
        if not _fitting.needs_fitting(self.metric, self.metric_params):
            return self.metric_params
        metric = str(self.metric)
        moments = fold(rows, _fitting.BLOCK_ROWS, partial(_fitting.measure, metric), _fitting.merge)
        return {**(self.metric_params or {}), **_fitting.fitted_params(metric, moments)}

    def _ask(self, X: Any, k: int, request: Request) -> list[Any]:
        if is_lazy(X):
            given, X = X, in_order(X)
            self._check_columns(given, (0, X.shape[1]))
        else:
            X = self._as_queries(X)
        if not self._is_ordered and (X is None or request.finish is _distances_and_ids):
            raise unordered_error("The X given to fit")
        self._check_k(k, leaves_self_out=X is None)
        return self._shards.search(X, k, self.n_jobs or 1, request)

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find each query's nearest training rows, ordered by distance and then by row.

        Rows are numbered from 0 through the partitions in order, whatever a frame's index says.
        Results are lazy Dask arrays if X is a Dask collection or None, and NumPy arrays otherwise.
        """
        self._require_fitted()
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        self._check_k(k)
        empty = np.empty((0, k)), np.empty((0, k), np.int64)
        distances, indices = self._ask(X, k, Request(_distances_and_ids, empty))
        return (distances, indices) if return_distance else indices


class NearestNeighbors(_Sharded, estimators.NearestNeighbors):
    """`nearkin.NearestNeighbors` over a Dask cluster, for the k nearest rows.

    It takes the same arguments, except that ``n_jobs`` counts the threads of each task and
    defaults to 1, since a worker runs as many tasks as it has threads.
    """

    radius_neighbors = radius_neighbors_graph = _not_offered

    def fit(self, X: Any, y: Any = None) -> Self:
        """Index each partition of a Dask array or data frame on the current client's workers."""
        self._check_parameters()
        rows = partitioned(in_order(X))
        require_rows(rows.shape)
        self._fit_shards(X, rows, None, None)
        return self


class _ShardedPredictor(_Sharded, KPredictor):
    """A predictor whose targets stay with their shards, and come back with the neighbours."""

    partial_fit = _not_offered
    predict: Callable[..., Any]

    def fit(self, X: Any, y: Any, sample_weight: None = None) -> Self:  # type: ignore[override]
        """Index each partition of X, with its targets, on the current client's workers.

        Parameters
        ----------
        X : Dask array or data frame of shape (rows, columns)
        y : Dask collection or array of shape (rows,) or (rows, outputs)
            In the same order as X. It may be partitioned differently. After a shuffle, a join or
            a sort with equal keys, X and y must be columns of the same frame.
        sample_weight : None
            Weights are refused.
        """
        if sample_weight is not None:
            raise ValueError(
                "nearkin.distributed can't fit with sample_weight. Use "
                f"nearkin.{type(self).__name__} on one machine, or repeat the rows."
            )
        require_targets(y, self)
        self._check_parameters()
        rows, targets = paired(X=X, y=y)
        rows, targets = partitioned(rows), partitioned(targets, "y")
        require_rows(rows.shape)
        check_same_length(X=rows, y=targets)
        if targets.chunks[0] != rows.chunks[0]:
            targets = targets.rechunk({0: rows.chunks[0]})
        outputs, two_dimensional = self._survey(targets)
        self._check_outputs(outputs)
        encode = partial(self._voter()._encode, outputs)
        self._fit_shards(X, rows, targets, encode)
        self.outputs_2d_ = two_dimensional
        self._keep(outputs)
        self._is_ordered = not shuffles(X)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy or R². Only the predictions and y come to the client."""
        X, y, sample_weight = paired(X=X, y=y, sample_weight=sample_weight)
        y, predicted, sample_weight = gathered(y, self.predict(X), sample_weight)
        score = accuracy_score if is_classifier(self) else r2_score
        return float(score(y, predicted, sample_weight=sample_weight))

    def _voter(self) -> Self:
        """Return a copy that can be sent to workers."""
        voter = copy.copy(self)
        vars(voter).pop("_shards", None)
        return voter

    def _answer(self, X: Any, count: Callable[..., Any], *options: Any) -> Any:
        self._require_fitted()
        finish = partial(_voted, self._voter(), count, options)
        none = np.empty((0, 1), np.intp if is_classifier(self) else np.float64)
        empty = count(self, [(o, self._vote(o, none, None)) for o in self._outputs], *options)
        results = self._ask(X, self._n_searched(X is None), Request(finish, _several(empty)))
        return results[0] if isinstance(empty, np.ndarray) else type(empty)(results)

    def _survey(self, targets: Any) -> tuple[list[Any], bool]:
        """Return each output with no rows in it, and whether predictions have two dimensions."""
        return [np.empty(0)] * (targets.shape[1] if targets.ndim == 2 else 1), targets.ndim == 2

    def _encode(self, outputs: list[Any], y: Any) -> Array:
        """Return one partition's numbers or class codes, in shape (rows, outputs)."""
        return self._as_targets(y).reshape(len(y), -1).copy()


class KNeighborsClassifier(_ShardedPredictor, estimators.KNeighborsClassifier):
    """`nearkin.KNeighborsClassifier` over a Dask cluster, with the same arguments and answers.

    Queries in a Dask collection give lazy Dask arrays. ``n_jobs`` is as for `NearestNeighbors`.
    """

    def _survey(self, targets: Any) -> tuple[list[Labels], bool]:
        count = dask.delayed(partial(_count_classes, self._voter()))
        counts = dask.compute(*(count(block, start) for block, start in parts(targets)))
        outputs = [reduce(join, output) for output in zip(*counts, strict=True)]
        return outputs, len(outputs) > 1

    def _encode(self, outputs: list[Labels], y: Any) -> Array:
        own = encode_outputs(self._as_targets(y))
        pairs = zip(outputs, own, strict=True)
        return np.stack([a.classes.searchsorted(b.classes)[b.codes] for a, b in pairs], axis=1)


class KNeighborsRegressor(_ShardedPredictor, estimators.KNeighborsRegressor):
    """`nearkin.KNeighborsRegressor` over a Dask cluster, with the same arguments and answers.

    Queries in a Dask collection give lazy Dask arrays. ``n_jobs`` is as for `NearestNeighbors`.
    """


def _distances_and_ids(found: Found) -> tuple[Array, Array]:
    return found.distances, found.ids


def _count_classes(voter: KNeighborsClassifier, y: Any, start: int) -> list[Labels]:
    with rows_from(start):
        outputs = encode_outputs(voter._as_targets(y))
    return [labels._replace(codes=np.empty(0, np.intp)) for labels in outputs]


def _voted(
    voter: _ShardedPredictor, count: Callable[..., Any], options: Sequence[Any], found: Found
) -> Sequence[Array]:
    k = voter.n_neighbors
    weights = voter._weights_of(found.distances, k)
    outputs = enumerate(voter._outputs)
    votes = [(each, voter._vote(each, found.targets[:, :k, i], weights)) for i, each in outputs]
    return _several(count(voter, votes, *options))


def _several(result: Any) -> Sequence[Array]:
    return [result] if isinstance(result, np.ndarray) else result
