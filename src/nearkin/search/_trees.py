"""`KDTree` and `BallTree`: scikit-learn's interface over an `Index`."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from nearkin.search._collectors import split_ragged
from nearkin.search._index import Index
from nearkin.search._input import read_only


class _Tree:
    _algorithm: ClassVar[str]

    def __init__(
        self,
        X: Any,
        leaf_size: int = 40,
        metric: Any = "minkowski",
        sample_weight: None = None,
        *,
        split: str = "variance",
        pivot: str = "mean",
        n_jobs: int | None = None,
        **metric_params: Any,
    ) -> None:
        if sample_weight is not None:
            raise ValueError(
                "sample_weight serves only kernel density, which nearkin doesn't offer."
            )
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
    ) -> Any:
        """Return the distances and indices of each query's k nearest rows, or the indices alone.

        Results are always sorted. ``dualtree`` and ``breadth_first`` are accepted, and change
        nothing.
        """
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
    ``split``, ``pivot`` and ``n_jobs`` as `Index` does.

    Examples
    --------
    >>> KDTree([[0, 0], [3, 4], [6, 8]]).query([[3, 3]], k=1)
    (array([[1.]]), array([[1]]))
    """

    _algorithm = "kd_tree"


class BallTree(_Tree):
    """A tree of balls, with the interface of `KDTree`. It needs the triangle inequality."""

    _algorithm = "ball_tree"
