"""`KDTree` and `BallTree`: scikit-learn's interface over an `Index`."""

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from nearkin.base._validation import as_sample_weight, check_choice
from nearkin.search._collectors import split_ragged
from nearkin.search._density import KERNELS, check_bandwidth, log_density
from nearkin.search._index import Index
from nearkin.search._input import Doubles, Ids, read_only
from nearkin.search._metrics import names_for
from nearkin.search._pair_counts import as_radii, count_pairs

# What code that was written for SciPy's tree asks of it.
_SCIPY_ARGUMENTS = ("leafsize", "compact_nodes", "copy_data", "balanced_tree", "boxsize")
_SCIPY_QUERY_ARGUMENTS = ("eps", "p", "distance_upper_bound", "workers")
_SCIPY_ATTRIBUTES = (
    *("query_ball_point", "query_ball_tree", "query_pairs", "count_neighbors"),
    *("sparse_distance_matrix", "n", "m", "mins", "maxes", "leafsize", "boxsize"),
)


class _Tree:
    _algorithm: ClassVar[str]
    valid_metrics: ClassVar[list[str]]

    sample_weight: Doubles | None = None

    def __init__(
        self,
        X: Any,
        leaf_size: int = 40,
        metric: Any = "minkowski",
        sample_weight: ArrayLike | None = None,
        *,
        split: str = "variance",
        pivot: str = "mean",
        n_jobs: int | None = None,
        **metric_params: Any,
    ) -> None:
        if not callable(metric) and metric != "pyfunc":
            self._refuse_scipy(metric_params, _SCIPY_ARGUMENTS)
        p = 2 if callable(metric) else metric_params.pop("p", 2)  # A function keeps its own.
        self._index = Index(
            X,
            metric,
            p,
            self._algorithm,
            n_jobs,
            metric_params=metric_params,
            leaf_size=leaf_size,
            split=split,
            pivot=pivot,
        )
        self._weigh(as_sample_weight(sample_weight, len(self._index)))

    @classmethod
    def _over(cls, index: Index, weights: Doubles | None) -> Self:
        """Return a tree that searches by whatever algorithm the index has."""
        tree = cls.__new__(cls)
        tree._index = index
        tree._weigh(weights)
        return tree

    def _weigh(self, weights: Doubles | None) -> None:
        if weights is not None:
            self.sample_weight = read_only(weights.copy())

    def _refuse_scipy(self, given: dict[str, Any], theirs: tuple[str, ...]) -> None:
        if name := next((name for name in given if name in theirs), None):
            raise TypeError(self._pointer(f"argument {name!r}"))

    def _pointer(self, what: str) -> str:
        return (
            f"nearkin.{type(self).__name__} has scikit-learn's interface, and the {what} is "
            "SciPy's. For SciPy's interface use nearkin.spatial.KDTree."
        )

    if not TYPE_CHECKING:  # A type checker would take any name for valid.

        def __getattr__(self, name: str) -> Any:
            if name in _SCIPY_ATTRIBUTES:
                raise AttributeError(self._pointer(f"attribute {name!r}"))
            return object.__getattribute__(self, name)

    @property
    def data(self) -> Any:
        """The rows, read-only: in float64, unless they are float32 or uint8."""
        rows = self._index.rows
        return read_only(rows.astype(np.float64)) if rows.dtype in ("float16", "int8") else rows

    def query(
        self,
        X: Any,
        k: int = 1,
        return_distance: bool = True,
        dualtree: bool = False,
        breadth_first: bool = False,
        sort_results: bool = True,
        **unknown: Any,
    ) -> Any:
        """Return the distances and indices of each query's k nearest rows, or the indices alone.

        Results are always sorted. ``dualtree`` and ``breadth_first`` are accepted, and change
        nothing.
        """
        if unknown:
            self._refuse_scipy(unknown, _SCIPY_QUERY_ARGUMENTS)
            raise TypeError(f"query() got an unexpected keyword argument {min(unknown)!r}")
        queries, shape = _flattened(X)
        distances, indices = (found.reshape(*shape, k) for found in self._index.query(queries, k))
        return (distances, indices) if return_distance else indices

    def query_radius(
        self,
        X: Any,
        r: ArrayLike,
        return_distance: bool = False,
        count_only: bool = False,
        sort_results: bool = False,
    ) -> Any:
        """Return the indices of the rows within r of each query, as an array of arrays.

        With ``return_distance`` it returns (indices, distances), in that order, and with
        ``count_only`` their numbers. They come nearest first with ``sort_results``, else by index.
        """
        if count_only and return_distance:
            raise ValueError("A count has no distances. Drop count_only or return_distance.")
        queries, shape = _flattened(X)
        radii = np.ravel(r) if np.shape(r) == shape else r
        if count_only:
            return self._index.query_radius(queries, radii, count_only=True).reshape(shape)
        distances, ids, offsets = self._index.query_radius_flat(
            queries, radii, sort_results=sort_results
        )
        indices = split_ragged(ids, offsets).reshape(shape)
        if return_distance:
            return indices, split_ragged(distances, offsets).reshape(shape)
        return indices

    def kernel_density(
        self,
        X: Any,
        h: float,
        kernel: str = "gaussian",
        atol: float = 0,
        rtol: float = 1e-8,
        breadth_first: bool = True,
        return_log: bool = False,
    ) -> Doubles:
        """Return, for each query, the sum of a kernel of bandwidth h around every row.

        Each row's kernel integrates to its ``sample_weight``, or to 1. The kernels are those of
        `KernelDensity`. ``atol``, ``rtol`` and ``breadth_first`` are accepted, and the answer stays
        exact.
        """
        check_choice("kernel", kernel, KERNELS)
        queries, shape = _flattened(X)
        logs = log_density(
            self._index, queries, kernel, check_bandwidth("h", h), self.sample_weight
        )
        return (logs if return_log else np.exp(logs)).reshape(shape)

    def two_point_correlation(self, X: Any, r: ArrayLike, dualtree: bool = False) -> Ids:
        """Count the pairs of a query and a row within each radius, all in one pass.

        ``dualtree`` is accepted, and changes nothing.
        """
        if (radii := as_radii(r, "r")).ndim > 1:
            raise ValueError(f"r has shape {radii.shape}. Give one radius, or a list of them.")
        index, n_jobs = self._index, self._index._n_jobs
        queries = index._checked(_flattened(X)[0], "Q", False, n_jobs)
        return count_pairs(index._answer, queries, radii.reshape(-1), n_jobs)


def _flattened(X: Any) -> tuple[Any, tuple[int, ...]]:
    """Return queries with more than two axes as rows, and the shape of the leading axes."""
    if isinstance(X, np.ndarray) and X.ndim > 2:
        return X.reshape(-1, X.shape[-1]), X.shape[:-1]
    if X is None:
        raise TypeError("X must hold the queries. For the tree's own rows, use Index.query(None).")
    return X, (X.shape[0] if hasattr(X, "shape") else len(X),)


class KDTree(_Tree):
    """A tree of boxes, for exact search in few effective dimensions.

    It takes scikit-learn's arguments, with the metric's own (``p``, ``w``) as keywords, and
    ``split``, ``pivot`` and ``n_jobs`` as `Index` does. SciPy's interface is
    `nearkin.spatial.KDTree`.

    Examples
    --------
    >>> KDTree([[0, 0], [3, 4], [6, 8]]).query([[3, 3]], k=1)
    (array([[1.]]), array([[1]]))
    """

    _algorithm = "kd_tree"
    valid_metrics = names_for(_algorithm)


class BallTree(_Tree):
    """A tree of balls, with the interface of `KDTree`. It needs the triangle inequality."""

    _algorithm = "ball_tree"
    valid_metrics = names_for(_algorithm)
