"""The two kinds of query that estimators offer, and the estimator that only offers them."""

import numbers
import sys
from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from nearkin.base._estimator import with_parameters
from nearkin.base._validation import Array, bad_parameter, check_choice, check_count, is_whole
from nearkin.estimators._indexed import Indexed
from nearkin.search._arguments import check_recall
from nearkin.search._metrics import is_signed


class KQueries(Indexed):
    """Queries for the k nearest training rows."""

    n_neighbors: int
    recall: float | None = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.n_neighbors is not None:  # It may be left to each query.
            check_count("n_neighbors", self.n_neighbors)
        if self.recall is not None:
            check_recall(self.recall)

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find each query's nearest training rows, ordered by distance and then by row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (queries, columns), optional
            By default the training rows, each with itself left out.
        n_neighbors : int, optional
            By default the estimator's own.
        return_distance : bool, default True

        Returns
        -------
        distances : ndarray of shape (queries, n_neighbors)
            Only with ``return_distance``.
        indices : ndarray of shape (queries, n_neighbors)
        """
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        found = self._nearest(self._as_queries(X), k)
        return found if return_distance else found[1]

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Return the answer of `kneighbors` as a CSR matrix of shape (queries, training rows).

        It holds ones if ``mode`` is "connectivity", and distances, zeros too, if it is "distance".
        """
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        return self._nearest_graph(self._as_queries(X), k, mode)

    def _nearest(
        self,
        queries: Any,
        k: int,
        include_self: bool = False,
        mask: Array | None = None,
        pad: bool = False,
    ) -> tuple[Array, Array]:
        try:
            return self._index.query(
                queries,
                k,
                include_self=include_self,
                mask=mask,
                pad=pad,
                recall=self.recall,
                n_jobs=self.n_jobs,
            )
        except (TypeError, ValueError) as error:
            refusal = error
        # The index checks everything, so a good query pays once. Restate its refusal in our terms.
        if not pad:
            self._check_k(k, leaves_self_out=queries is None and not include_self)
        self._refuse_bad_values(queries)
        raise refusal

    def _check_k(self, k: Any, leaves_self_out: bool = False) -> None:
        if not is_whole(k):
            raise TypeError(f"n_neighbors does not take {type(k)} value, enter integer value.")
        if k < 1:
            raise ValueError(f"Expected n_neighbors > 0. Got {k}.")
        if k > self.n_samples_fit_ - leaves_self_out:
            raise ValueError(
                f"Expected n_neighbors {'<' if leaves_self_out else '<='} n_samples_fit, but "
                f"n_neighbors = {k}, n_samples_fit = {self.n_samples_fit_}. "
                "Ask for fewer neighbors or fit more rows."
            )

    def _nearest_graph(self, queries: Any, k: int, mode: str, include_self: bool = False) -> Any:
        distances, indices = self._nearest(queries, k, include_self)
        offsets = np.arange(0, indices.size + 1, k)
        return _graph(distances.ravel(), indices.ravel(), offsets, self.n_samples_fit_, mode)


class RadiusQueries(Indexed):
    """Queries for the training rows within a radius."""

    radius: float

    def _check_parameters(self) -> None:
        super()._check_parameters()
        radius = self.radius
        least = -np.inf if is_signed(self.metric) else 0
        if radius is not None and not (isinstance(radius, numbers.Real) and float(radius) >= least):
            raise bad_parameter("radius", radius, f"a number of at least {least}")

    def radius_neighbors(
        self,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Find the training rows within a radius of each query, those on its edge included.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (queries, columns), optional
            By default the training rows, each with itself left out.
        radius : float or array-like of shape (queries,), optional
            By default the estimator's own.
        return_distance : bool, default True
        sort_results : bool, default False
            Order by distance and then by row, and not by row alone.

        Returns
        -------
        distances : ndarray of shape (queries,), holding an array for each query
            Only with ``return_distance``.
        indices : ndarray of shape (queries,), holding an array for each query
        """
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True.")
        radius = self.radius if radius is None else radius
        queries = self._as_queries(X)
        self._refuse_bad_values(queries)
        found = self._index.query_radius(
            queries, radius, sort_results=sort_results, n_jobs=self.n_jobs
        )
        return found if return_distance else found[1]

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: Any = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """Return the answer of `radius_neighbors` as a CSR matrix of (queries, training rows).

        It holds ones if ``mode`` is "connectivity", and distances, zeros too, if it is "distance".
        """
        radius = self.radius if radius is None else radius
        return self._radius_graph(self._as_queries(X), radius, mode, sort_results)

    def _radius_graph(
        self, queries: Any, radius: Any, mode: str, sort_results: bool, include_self: bool = False
    ) -> Any:
        self._refuse_bad_values(queries)
        distances, indices, offsets = self._index.query_radius_flat(
            queries,
            radius,
            sort_results=sort_results,
            include_self=include_self,
            n_jobs=self.n_jobs,
        )
        return _graph(distances, indices, offsets, self.n_samples_fit_, mode)


def _graph(distances: Array, indices: Array, offsets: Array, n_rows: int, mode: str) -> Any:
    from scipy import sparse

    check_choice("mode", mode, ("connectivity", "distance"))
    values = distances if mode == "distance" else np.ones(len(indices))
    graph = sparse.csr_matrix((values, indices, offsets), shape=(len(offsets) - 1, n_rows))
    sklearn = sys.modules.get("sklearn")
    wants_array = sklearn is not None and sklearn.get_config().get("sparse_interface") == "sparray"
    return sparse.csr_array(graph) if wants_array else graph


@with_parameters
class NearestNeighbors(KQueries, RadiusQueries):
    """Nearest-neighbour and radius search, as an estimator.

    Parameters
    ----------
    n_neighbors : int, default 5
        The default for `kneighbors`.
    radius : float, default 1.0
        The default for `radius_neighbors`.
    algorithm : {"auto", "kd_tree", "ball_tree", "brute"}, default "auto"
        Changes the speed, never the answer.
    leaf_size : int, default 30
        Rows in a tree's leaf. Changes the speed, never the answer.
    metric : str or callable, default "minkowski"
        Any that `Index` takes. With "precomputed", X holds distances to the training rows.
    p : float, default 2
        The power of the Minkowski distance, above 0.
    metric_params : dict, optional
        The metric's own parameters, such as ``{"w": column_weights}``.
    n_jobs : int, optional
        Threads. By default, the cores that the process may use.
    recall : float, optional
        The least mean share of the k nearest to find, such as 0.95. By default the search is exact.
        A graph of the rows is built once the queries repay it. See `Index.query`.

    Attributes
    ----------
    n_samples_fit_, n_features_in_ : int
        The shape of the training rows.
    feature_names_in_ : ndarray
        Their column names, if they had any.
    effective_metric_, effective_metric_params_
        The metric in use, such as "euclidean" for "minkowski" with ``p=2``, and its parameters.

    Examples
    --------
    >>> NearestNeighbors(n_neighbors=2).fit([[0], [3], [10]]).kneighbors([[9]])
    (array([[1., 6.]]), array([[2, 1]]))
    """

    _: KW_ONLY
    n_neighbors: int = 5
    radius: float = 1.0
    recall: float | None = None
