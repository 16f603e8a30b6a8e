"""Neighbour graphs as sparse matrices: transformers and functions."""

import warnings
from dataclasses import KW_ONLY
from typing import Any, Literal

import numpy as np

from nearkin.base._errors import EfficiencyWarning
from nearkin.base._estimator import with_parameters
from nearkin.base._transformer import Transformer
from nearkin.base._validation import bad_parameter, check_choice, is_sparse
from nearkin.estimators._indexed import Indexed, Metric
from nearkin.estimators._queries import KQueries, NearestNeighbors, RadiusQueries


@with_parameters
class _GraphTransformer(Transformer, Indexed):
    _: KW_ONLY
    mode: Literal["connectivity", "distance"] = "distance"

    def _n_new_columns(self) -> int:
        return self.n_samples_fit_


@with_parameters
class KNeighborsTransformer(_GraphTransformer, KQueries):
    """Turn rows into the sparse graph of their k nearest training rows.

    The graph suits estimators that take ``metric="precomputed"``, such as Isomap and t-SNE.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default "distance"
        Store distances or ones.
    n_neighbors : int, default 5
        "distance" stores one more, since a training row's first neighbour is itself.
    algorithm, leaf_size, metric, p, metric_params, n_jobs, recall
        As for `NearestNeighbors`, whose attributes it has too.

    Examples
    --------
    >>> KNeighborsTransformer(n_neighbors=1).fit_transform([[0], [3], [10]]).toarray()
    array([[0., 3., 0.],
           [3., 0., 0.],
           [0., 7., 0.]])
    """

    _: KW_ONLY
    n_neighbors: int = 5
    recall: float | None = None

    @property
    def _n_stored(self) -> int:
        return self.n_neighbors + (self.mode == "distance")

    def transform(self, X: Any) -> Any:
        """Return a CSR matrix of shape (queries, training rows), each row nearest first."""
        return self.kneighbors_graph(X, self._n_stored, self.mode)

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit, and return the graph of X with each row as its own first neighbour."""
        self.fit(X, y, **fit_params)
        return self._nearest_graph(None, self._n_stored, self.mode, include_self=True)


@with_parameters
class RadiusNeighborsTransformer(_GraphTransformer, RadiusQueries):
    """Turn rows into the sparse graph of the training rows within a radius.

    The graph suits estimators that take ``metric="precomputed"``, such as DBSCAN.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default "distance"
        Store distances or ones.
    radius : float, default 1.0
    algorithm, leaf_size, metric, p, metric_params, n_jobs
        As for `NearestNeighbors`, whose attributes it has too.

    Examples
    --------
    >>> RadiusNeighborsTransformer(radius=4).fit([[0], [3], [10]]).transform([[1]]).toarray()
    array([[1., 2., 0.]])
    """

    _: KW_ONLY
    radius: float = 1.0

    def transform(self, X: Any) -> Any:
        """Return a CSR matrix of shape (queries, training rows), each row nearest first."""
        return self.radius_neighbors_graph(X, mode=self.mode, sort_results=True)

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit, and return the graph of X with each row as its own first neighbour."""
        self.fit(X, y, **fit_params)
        return self._radius_graph(None, self.radius, self.mode, True, include_self=True)


def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    metric: Metric = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
    recall: float | None = None,
) -> Any:
    """Return the graph that joins each row to its k nearest, as a square CSR matrix.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (rows, columns), or a fitted `NearestNeighbors`
    n_neighbors : int
    mode : {"connectivity", "distance"}, default "connectivity"
        Store ones or distances.
    metric, p, metric_params, n_jobs, recall
        As for `NearestNeighbors`.
    include_self : bool or "auto", default False
        Count each row as its own first neighbour. "auto" does so for "connectivity".

    Examples
    --------
    >>> kneighbors_graph([[0], [3], [10]], 1).indices.tolist()
    [1, 0, 1]
    """
    with_self = _includes_self(include_self, mode)
    stated = {} if recall is None else {"recall": recall}
    search = _fitted(X, KQueries, n_jobs, metric=metric, p=p, metric_params=metric_params, **stated)
    return search._nearest_graph(None, n_neighbors, mode, with_self)


def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: str = "connectivity",
    metric: Metric = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """Return the graph that joins rows within a radius of each other, as a square CSR matrix.

    The other parameters are those of `kneighbors_graph`, but for ``recall``.

    Examples
    --------
    >>> radius_neighbors_graph([[0], [3], [10]], 3).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 0., 0.]])
    """
    with_self = _includes_self(include_self, mode)
    search = _fitted(X, RadiusQueries, n_jobs, metric=metric, p=p, metric_params=metric_params)
    return search._radius_graph(None, radius, mode, False, with_self)


def sort_graph_by_row_values(
    graph: Any, copy: bool = False, warn_when_not_sorted: bool = True
) -> Any:
    """Store each row of a sparse graph in the order of its values. Equal values keep their order.

    scikit-learn's estimators want precomputed graphs in this order. nearkin's take any order.

    Parameters
    ----------
    graph : sparse matrix in the format CSR, CSC, COO or LIL
    copy : bool, default False
        Sort a copy, and not the graph itself. Formats other than CSR need this.
    warn_when_not_sorted : bool, default True
        Give an ``EfficiencyWarning`` unless the graph is sorted CSR already.

    Returns
    -------
    sparse matrix in CSR format
        The graph itself if it was sorted already, whatever ``copy`` says.

    Examples
    --------
    >>> from scipy.sparse import csr_array
    >>> graph = csr_array([[3, 1, 2]])
    >>> sort_graph_by_row_values(graph, warn_when_not_sorted=False).indices.tolist()
    [1, 2, 0]
    """
    if not is_sparse(graph) or graph.ndim != 2:
        raise bad_parameter("graph", type(graph), "a sparse matrix")
    check_choice("copy", copy, (True, False))
    check_choice("warn_when_not_sorted", warn_when_not_sorted, (True, False))
    if graph.format not in ("csr", "csc", "coo", "lil"):
        raise TypeError(
            f"The {graph.format!r} format is not supported, as it doesn't tell a distance of 0 "
            "from no neighbor. Build the graph as CSR."
        )
    if graph.format != "csr" and not copy:
        raise ValueError(
            f"The graph is {graph.format!r}. Use copy=True to allow the conversion to CSR."
        )
    result = graph.tocsr()
    rows = np.arange(result.shape[0]).repeat(np.diff(result.indptr))
    values = result.data[: len(rows)]
    if result is graph and ((values[1:] >= values[:-1]) | (rows[1:] != rows[:-1])).all():
        return graph
    if warn_when_not_sorted:
        message = "The graph was not sorted by row values. warn_when_not_sorted=False hides this."
        warnings.warn(EfficiencyWarning(message), stacklevel=2)
    if copy and result is graph:
        result = graph.copy()
    order = np.lexsort((values, rows))
    result.data, result.indices = values[order], result.indices[order]
    # SciPy remembers that the columns were in order, and would then compute wrong results.
    result.has_sorted_indices = result.has_canonical_format = False
    return result


def _includes_self(include_self: bool | str, mode: str) -> bool:
    check_choice("include_self", include_self, (True, False, "auto"))
    return mode == "connectivity" if include_self == "auto" else bool(include_self)


def _fitted(X: Any, kind: type[Indexed], n_jobs: int | None, **distance: Any) -> Any:
    """Return X if it is a fitted estimator with this distance, or else one fitted on X."""
    if not isinstance(X, kind):
        return NearestNeighbors(n_jobs=n_jobs, **distance).fit(X)
    X._require_fitted()
    for name, value in distance.items():
        if value is not (own := getattr(X, name)) and value != own:
            raise ValueError(f"{name} is {value!r}, but the estimator X was given {own!r}.")
    return X
