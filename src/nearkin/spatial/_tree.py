"""`KDTree` and `cKDTree`: each of SciPy's methods is one request to an `Index`."""

import functools
import itertools
import math
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from nearkin.base._validation import as_numbers, check_choice, check_count
from nearkin.search import Index
from nearkin.search._collectors import Room
from nearkin.search._filter import Conditions
from nearkin.search._input import Doubles
from nearkin.search._machine import check_n_jobs, require_memory
from nearkin.search._pair_counts import BELOW_ZERO, as_radii, count_pairs
from nearkin.search._request import Request, Searcher, nearest
from nearkin.spatial._arguments import (
    as_finite,
    as_number,
    as_points,
    as_power,
    as_queries,
    as_ranks,
    as_weights,
    radius_for_each,
)

# With more columns than this a scan may beat the tree, and the planner chooses.
_MOST_TREE_COLUMNS = 8

# Each value of p has an index of its own. This many are kept.
_MOST_INDEXES = 4

# The bytes that a neighbour takes, with any objects of Python. Counts meet each pair twice.
_SMALLER = "Use a smaller radius; count_neighbors gives their number."
_IN_LISTS, _IN_PAIRS, _IN_ARRAY = Room(60, _SMALLER), Room(10, _SMALLER), Room(64, _SMALLER)
_IN_SET, _IN_DICT = (Room(each, f"{_SMALLER} An ndarray is smaller.") for each in (130, 272))


class _NodeClass:
    """One of the classes of SciPy's nodes, which is imported on use."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> Any:
        import scipy.spatial

        return getattr(scipy.spatial.KDTree, self._name)


class cKDTree:
    """`KDTree` under its older name. As in SciPy it is the base class, with larger leaves."""

    node, leafnode, innernode = _NodeClass(), _NodeClass(), _NodeClass()

    _scipy_name: ClassVar[str] = "cKDTree"
    _index_type: ClassVar[type] = int  # of one point's one neighbour

    def __init__(
        self,
        data: Any,
        leafsize: int = 16,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: ArrayLike | None = None,
    ) -> None:
        is_float = isinstance(leafsize, float) and math.isfinite(leafsize)
        self.leafsize = check_count("leafsize", int(leafsize) if is_float else leafsize)
        self.data = as_points(data, "data", bool(copy_data))
        self.n: int = self.data.shape[0]
        self.m: int = self.data.shape[1]
        self._layout = {"compact_nodes": compact_nodes, "balanced_tree": balanced_tree}
        self._indexes: dict[float, Index] = {}
        self.boxsize: Any = boxsize
        try:
            index = self._index(2.0)
        except ValueError:
            as_finite(self.data, "data", None)  # It says so in SciPy's words.
            raise
        if boxsize is not None:
            self.boxsize = index.metric_params["boxsize"].copy()

    def query(
        self,
        x: ArrayLike,
        k: Any = 1,
        eps: float = 0.0,
        p: float = 2.0,
        distance_upper_bound: float = math.inf,
        workers: int | None = None,
    ) -> tuple[Any, Any]:
        """Find each point's nearest neighbours.

        Parameters
        ----------
        x : array-like of shape (..., m)
        k : int or sequence of int, default 1
            How many neighbours, or which ones, counting from 1.
        p : float, default 2
            Minkowski's power, from 1 to infinity.
        distance_upper_bound : float, default infinity
            Find only neighbours that are nearer than this.

        Returns
        -------
        distances, indices : ndarrays of shape (..., k)
            Nearest first. With ``k=1`` the last axis is dropped. A missing neighbour has an
            infinite distance and the index `n`.
        """
        ranks = k if type(k) is int and k > 0 else as_ranks(k)
        search = self._searcher(p, workers)
        queries, shape = as_queries(x, self.m, workers)
        width = ranks if isinstance(ranks, int) else min(int(ranks.max()), self.n + 1)
        require_memory(16 * width * len(queries), "The results", "Ask for fewer neighbours.")
        request = nearest(width, workers)
        bound = as_number(distance_upper_bound, "distance_upper_bound")
        if bound < math.inf:
            radius = max(math.nextafter(bound, -math.inf), BELOW_ZERO)
            request = request._replace(radii=np.full(len(queries), radius))
        distances, indices = search(queries, request)
        if bound < math.inf or width > self.n:
            indices[indices < 0] = self.n

        if not isinstance(ranks, int):
            columns, width = np.minimum(ranks, width) - 1, len(ranks)
            distances, indices = distances.take(columns, axis=1), indices.take(columns, axis=1)
        elif width == 1:
            if not shape:
                return distances.item(), self._index_type(indices.item())
            return distances.reshape(shape), indices.reshape(shape)
        return distances.reshape(*shape, width), indices.reshape(*shape, width)

    def query_ball_point(
        self,
        x: ArrayLike,
        r: ArrayLike,
        p: float = 2.0,
        eps: float = 0.0,
        workers: int | None = None,
        return_sorted: bool | None = None,
        return_length: bool = False,
    ) -> Any:
        """Find the points whose distance from each of x is at most r.

        Parameters
        ----------
        x : array-like of shape (..., m)
        r : float or array-like that broadcasts to the shape (...)
        return_sorted : bool, optional
            It is accepted, and the indices always ascend.
        return_length : bool, default False
            Return only their numbers, which is much faster for a large radius.

        Returns
        -------
        list or ndarray of shape (...)
            For one point a list of indices, and for several an array of such lists.
        """
        search = self._searcher(p, workers)
        queries, shape = as_queries(x, self.m, workers)
        radii = radius_for_each(r, "r", shape)
        if return_length:
            (counts,) = search(queries, Request("count", 0, radii, None, None, workers))
            return counts.reshape(shape) if shape else counts[0]
        lists = _members(search, queries, radii, workers)
        return np.fromiter(lists, object, len(lists)).reshape(shape) if shape else lists[0]

    def query_ball_tree(
        self, other: Any, r: float, p: float = 2.0, eps: float = 0.0, *, workers: int | None = None
    ) -> list[list[int]]:
        """Return, for each point of this tree, a list of the other's points within r of it."""
        search = self._partner(other)._searcher(p, workers)
        return _members(search, self.data, self._radii(r, "r"), workers)

    def query_pairs(
        self,
        r: float,
        p: float = 2.0,
        eps: float = 0.0,
        output_type: str = "set",
        *,
        workers: int | None = None,
    ) -> Any:
        """Find the pairs (i, j) with i < j whose distance is at most r.

        They come as a set of tuples, or with ``output_type="ndarray"`` as the sorted lines of an
        array, which is much faster.
        """
        check_choice("output_type", output_type, ("set", "ndarray"))
        search = self._searcher(p, workers)
        room, own = (
            _IN_SET if output_type == "set" else _IN_PAIRS,
            Conditions(own=np.arange(self.n)),
        )
        (pairs,) = search(
            self.data, Request("pairs", 0, self._radii(r, "r"), None, own, workers, None, room)
        )
        if output_type == "ndarray":
            return pairs
        room.require(2 * len(pairs))
        return set(zip(*pairs.T.tolist(), strict=True))

    def count_neighbors(
        self,
        other: Any,
        r: ArrayLike,
        p: float = 2.0,
        weights: Any = None,
        cumulative: bool = True,
        *,
        workers: int | None = None,
    ) -> Any:
        """Count the pairs of a point of this tree and one of the other within each radius.

        Parameters
        ----------
        other : KDTree
            It may be this tree. Each pair then counts twice, and each point once with itself.
        r : float or array-like of shape (n_radii,)
            All of them are counted in one pass.
        weights : tuple or array-like, optional
            The weights of this tree's points and of the other's, either of which may be None.
            A pair counts for their product. One array serves for both if the trees are the same.
        cumulative : bool, default True
            With False the radii must not decrease, and each count leaves out those before it.

        Returns
        -------
        number or ndarray of shape (n_radii,)
            Whole numbers, or floats if there are weights.
        """
        partner, radii = self._partner(other), as_radii(r, "r")
        if radii.ndim > 1:
            raise ValueError(f"r has shape {radii.shape}. Give one radius, or a list of them.")
        if not cumulative and radii.ndim and (radii[1:] < radii[:-1]).any():
            raise ValueError("With cumulative=False, r holds the bins' edges. Sort it.")
        if not isinstance(weights, tuple):
            if weights is not None and other is not self:
                raise ValueError("Two different trees need a tuple of weights, one for each tree.")
            weights = (None, None) if weights is None else (as_numbers(weights, "weights"),) * 2
        if len(weights) != 2:
            raise ValueError(f"weights is a tuple of {len(weights)}. Give one for each tree.")
        totals = count_pairs(
            partner._searcher(p, workers),
            self.data,
            radii.reshape(-1),
            workers,
            cumulative=cumulative,
            query_weights=as_weights(weights[0], self.n, "this tree"),
            row_weights=as_weights(weights[1], partner.n, "the other tree"),
        )
        if radii.ndim:
            return totals
        return totals[0] if totals.dtype.kind == "f" else int(totals[0])

    def sparse_distance_matrix(
        self,
        other: Any,
        max_distance: float,
        p: float = 2.0,
        output_type: str = "dok_matrix",
        *,
        workers: int | None = None,
    ) -> Any:
        """Return the distances up to ``max_distance`` from this tree's points to the other's.

        Parameters
        ----------
        output_type : {"dok_matrix", "coo_matrix", "dok_array", "coo_array", "dict", "ndarray"}
            A sparse matrix or array of SciPy; a dict from (i, j) to the distance; or an array with
            the fields "i", "j" and "v". Distances of 0 are stored too.
        """
        sparse = ("dok_matrix", "coo_matrix", "dok_array", "coo_array")
        check_choice("output_type", output_type, (*sparse, "dict", "ndarray"))
        partner, radii = self._partner(other), self._radii(max_distance, "max_distance")
        room = _IN_DICT if output_type.startswith("d") else _IN_ARRAY
        request = Request("within_by_row", 0, radii, n_jobs=workers, room=room)
        distances, j, offsets = partner._searcher(p, workers)(self.data, request)
        room.require(len(j))
        i = np.arange(self.n).repeat(np.diff(offsets))
        if output_type == "ndarray":
            entries = np.empty(len(j), np.dtype([("i", "p"), ("j", "p"), ("v", "d")], align=True))
            entries["i"], entries["j"], entries["v"] = i, j, distances
            return entries
        if output_type == "dict":
            places = zip(i.tolist(), j.tolist(), strict=True)
            return dict(zip(places, distances.tolist(), strict=True))
        import scipy.sparse

        kind = scipy.sparse.coo_array if output_type.endswith("array") else scipy.sparse.coo_matrix
        matrix = kind((distances, (i, j)), shape=(self.n, partner.n))
        matrix.has_canonical_format = True
        return matrix.todok() if output_type.startswith("dok") else matrix

    @functools.cached_property
    def mins(self) -> Doubles:
        """The least value of each column."""
        return np.array([column.min() if self.n else 0.0 for column in self.data.T])

    @functools.cached_property
    def maxes(self) -> Doubles:
        """The greatest value of each column."""
        return np.array([column.max() if self.n else 0.0 for column in self.data.T])

    @property
    def tree(self) -> Any:
        """The root of SciPy's own binary tree, which is built on first use and serves no search."""
        return self._scipy_tree.tree

    @property
    def size(self) -> int:
        """The number of nodes in `tree`."""
        return int(self._scipy_tree.size)

    @property
    def indices(self) -> Any:
        """The points' indices, in the order of the leaves of `tree`."""
        return self._scipy_tree.indices

    @functools.cached_property
    def _scipy_tree(self) -> Any:
        import scipy.spatial

        kind = getattr(scipy.spatial, self._scipy_name)
        return kind(self.data, self.leafsize, boxsize=self.boxsize, **self._layout)

    def __getstate__(self) -> dict[str, Any]:
        derived = ("_indexes", "_scipy_tree")
        return {name: value for name, value in vars(self).items() if name not in derived}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _indexes={})
        self.data = as_points(self.data, "data", False)

    def _searcher(self, p: Any, workers: int | None) -> Searcher:
        if workers is not None:
            check_n_jobs(workers, "workers")
        index = self._indexes.get(p) if isinstance(p, float | int) else None
        return (self._index(as_power(p), workers) if index is None else index)._answer

    def _index(self, p: float, workers: int | None = None) -> Index:
        if (index := self._indexes.get(p)) is None:
            box = None if self.boxsize is None else {"boxsize": self.boxsize}
            algorithm = "kd_tree" if box or self.m <= _MOST_TREE_COLUMNS else "auto"
            metric = "periodic" if box else "minkowski"
            index = Index(self.data, metric, p, algorithm, workers, metric_params=box, copy=False)
            self._indexes = dict([*self._indexes.items(), (p, index)][-_MOST_INDEXES:])
        return index

    def _radii(self, r: Any, name: str) -> Doubles:
        return np.full(self.n, max(as_number(r, name), BELOW_ZERO))

    def _partner(self, other: Any) -> "cKDTree":
        """Return a tree of the other's points in this tree's box, which is the one that counts."""
        if not isinstance(other, cKDTree) and not hasattr(other, "count_neighbors"):
            raise TypeError(
                f"other must be a KDTree of nearkin.spatial or of SciPy, but is a "
                f"{type(other).__name__}. Pass nearkin.spatial.KDTree(points)."
            )
        if other.m != self.m:
            raise ValueError(
                f"This tree's points have {self.m} columns, and the other's {other.m}."
            )
        ours, theirs = (np.asarray(tree.boxsize).tolist() for tree in (self, other))
        if isinstance(other, cKDTree) and ours == theirs:
            return other
        return cKDTree(other.data, boxsize=self.boxsize)


class KDTree(cKDTree):
    """Exact neighbours and pairs of points, with the interface of ``scipy.spatial.KDTree``.

    Equally distant points come in the order of their indices, and so do all lists and pairs. Every
    method takes ``workers``: None means the cores that the process may use, capped by
    ``OMP_NUM_THREADS``, and -1 means all of them. ``eps`` is accepted, and the answer stays exact.

    Parameters
    ----------
    data : array-like of shape (n, m)
        Finite numbers. A C-contiguous array of float64 is borrowed, and must not be changed.
    leafsize, compact_nodes, balanced_tree
        They shape only `tree`. The search chooses its own layout.
    copy_data : bool, default False
        Copy the points in any case.
    boxsize : float or array-like of shape (m,), optional
        The sides of a periodic box, in which the points must lie: from 0 to below the side.
        A side of 0 leaves its column unwrapped. Queries may lie anywhere.

    Attributes
    ----------
    data : ndarray of float64, shape (n, m)
    n, m, leafsize : int
    boxsize : ndarray of shape (m,) or None

    Examples
    --------
    >>> tree = KDTree([[1, 1], [4, 5], [9, 1]], boxsize=10)
    >>> tree.query([1, 1], k=2)
    (array([0., 2.]), array([0, 2]))
    >>> tree.query_pairs(3)
    {(0, 2)}
    """

    _scipy_name = "KDTree"
    _index_type = np.intp

    def __init__(
        self,
        data: Any,
        leafsize: int = 10,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: ArrayLike | None = None,
    ) -> None:
        super().__init__(data, leafsize, compact_nodes, copy_data, balanced_tree, boxsize)


def _members(search: Searcher, queries: Doubles, radii: Doubles, workers: Any) -> list[list[int]]:
    offsets, ids = search(
        queries, Request("members", 0, radii, None, None, workers, None, _IN_LISTS)
    )
    _IN_LISTS.require(len(ids))
    listed = ids.tolist()
    if len(queries) == 1:
        return [listed]
    return [listed[begin:end] for begin, end in itertools.pairwise(offsets.tolist())]
