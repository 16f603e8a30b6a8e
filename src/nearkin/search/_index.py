"""`Index`: the public face of search. It checks arguments and hands them to its segments."""

import functools
import os
import threading
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from nearkin.base._validation import bad_parameter, check_choice, check_count, is_sparse
from nearkin.search._arguments import check_mask, check_radii, check_size, too_few_rows, wrong_width
from nearkin.search._collectors import Answer, split_ragged
from nearkin.search._columns import column_names, column_order
from nearkin.search._fitting import fit_metric
from nearkin.search._input import Doubles, Ids, Mask, Matrix, dense_rows, read_only, sparse_rows
from nearkin.search._machine import SMALL_BYTES, check_n_jobs, require_memory
from nearkin.search._own import nearest_with_own_first, nearest_without_own, within_with_own_first
from nearkin.search._planner import Settings
from nearkin.search._request import Request, Searcher, converting
from nearkin.search._segments import Segments
from nearkin.search._state import read_state, write_state

_PLAIN = np.dtype(np.float64), np.dtype(np.float32)  # Arrays of these need no conversion.


class Index:
    """Exact nearest-neighbour search over rows of numbers.

    Neighbours are ranked by (distance, id). The algorithm, its options and the threads change only
    the speed: never an id, nor a bit of a distance.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_columns)
        Finite numbers. float64, float32 and uint8 keep their type, and others become float64.
        Row i gets the id i. If X is a data frame, later frames are matched to its columns by name.
    metric : str or callable, default "minkowski"
        Any name that scikit-learn's neighbours take, "precomputed", or a function of two rows.
    p : float, default 2
        Minkowski's power: any number above 0, or infinity.
    algorithm : {"auto", "kd_tree", "ball_tree", "brute"}, default "auto"
        "auto" chooses from the rows and the queries, and builds only what they repay.
    n_jobs : int, optional
        Threads. None means the cores that the process may use, capped by ``OMP_NUM_THREADS``;
        -1 means all of them, -2 all but one.
    metric_params : dict, optional
        Such as ``{"w": column_weights}``. "seuclidean" and "mahalanobis" fit theirs from X if none
        are given.
    leaf_size : int, optional
        The rows that a tree's leaf is meant to hold; it may hold twice as many. None means 32.
    split : {"variance", "spread", "cycle"}, default "variance"
        A tree splits the column of largest variance, of widest spread, or each in turn.
    pivot : {"mean", "sample", "median", "midpoint"}, default "mean"
        It splits at a sample's mean or median, the exact median, or the middle of the range.
    copy : bool, default True
        With False a C-contiguous X of a kept type is borrowed, and must not be changed.

    Examples
    --------
    >>> index = Index([[0, 0], [3, 4], [6, 8]])
    >>> index.query([[3, 3]], k=2)
    (array([[1.        , 4.24264069]]), array([[1, 0]]))
    """

    def __init__(
        self,
        X: Any,
        metric: Any = "minkowski",
        p: float = 2,
        algorithm: str = "auto",
        n_jobs: int | None = None,
        *,
        metric_params: dict[str, Any] | None = None,
        leaf_size: int | None = None,
        split: str = "variance",
        pivot: str = "mean",
        copy: bool = True,
    ) -> None:
        check_choice("algorithm", algorithm, ("auto", "kd_tree", "ball_tree", "brute"))
        check_choice("split", split, ("spread", "variance", "cycle"))
        check_choice("pivot", pivot, ("mean", "sample", "median", "midpoint"))
        check_n_jobs(n_jobs)
        if leaf_size is not None:
            leaf_size = check_count("leaf_size", leaf_size)
        if metric_params is not None and not isinstance(metric_params, dict):
            raise bad_parameter("metric_params", metric_params, "a dict or None")
        self._columns = column_names(X)
        X, is_new = (X, False) if is_sparse(X) else dense_rows(X, "X")
        check_size(X.shape[0])

        self._metric = fit_metric(metric, p, metric_params or {}, X, algorithm)
        self._name = metric
        self._settings = Settings(algorithm, leaf_size, split, pivot, n_jobs)
        self._changing = threading.Lock()
        rows = self._metric.check(X, "X", copy and not is_new, n_jobs)
        self._n_columns: int = rows.shape[1]
        self._row_shape = (self._n_columns,)
        make_searcher = functools.partial(self._metric.searcher, settings=self._settings)
        empty = Segments(make_searcher, rows[:0].copy())
        self._segments = empty.restored(rows, 0, rows.shape[0])

    def query(
        self,
        Q: Any = None,
        k: int = 5,
        *,
        include_self: bool = False,
        mask: ArrayLike | None = None,
        n_jobs: int | None = None,
    ) -> tuple[Doubles, Ids]:
        """Find each query's k nearest rows.

        Parameters
        ----------
        Q : array-like of shape (n_queries, n_columns), optional
            None asks for every row's neighbours, in the order of `ids`, with itself left out.
        k : int, default 5
        include_self : bool, default False
            With ``Q=None``, makes each row its own first neighbour, at distance 0.
        mask : array-like of bool, optional
            One entry for each id given out so far. Only rows where it is true are searched.
        n_jobs : int, optional
            Overrides the index's for this call.

        Returns
        -------
        distances : ndarray of float64, shape (n_queries, k)
        indices : ndarray of int64, shape (n_queries, k)
            The neighbours' ids, nearest first. Of equally distant rows the lowest id comes first.
        """
        segments = self._segments
        if type(k) is not int or k < 1:
            k = check_count("k", k)
        search, queries, own, allowed, n_jobs = self._check(segments, Q, include_self, mask, n_jobs)
        searched = k + (own is not None and not include_self)
        available = segments.size if allowed is None else segments.count_allowed(allowed)
        if searched > available:
            raise ValueError(too_few_rows(k, available, searched > k, mask is not None))
        if (n_bytes := 16 * searched * queries.shape[0]) > SMALL_BYTES:
            remedy = "Ask for fewer neighbours, or for fewer queries at a time."
            require_memory(n_bytes, "The results", remedy)
        # Request(...) would add a twentieth to the time of a single query.
        request = tuple.__new__(Request, ("nearest", searched, None, allowed, None, n_jobs))
        found = search(queries, request)
        if own is None:
            return found
        return (nearest_with_own_first if include_self else nearest_without_own)(
            found[0], found[1], own
        )

    def query_radius(
        self,
        Q: Any,
        r: ArrayLike,
        *,
        count_only: bool = False,
        sort_results: bool = True,
        include_self: bool = False,
        mask: ArrayLike | None = None,
        n_jobs: int | None = None,
    ) -> Any:
        """Find the rows whose distance from each query is at most r.

        Parameters
        ----------
        Q, include_self, mask, n_jobs
            As in `query`.
        r : float or array-like of shape (n_queries,)
        count_only : bool, default False
            Return just the number of neighbours of each query.
        sort_results : bool, default True
            Order each query's neighbours as `query` does, or else by id.

        Returns
        -------
        distances, indices : ndarrays of objects, shape (n_queries,)
            Each holds one array per query. With ``count_only``, one array of int64 instead.
        """
        if count_only:
            (counts,), _ = self._within("count", Q, r, include_self, mask, n_jobs)
            return counts + 1 if include_self else counts
        distances, ids, offsets = self.query_radius_flat(
            Q, r, sort_results=sort_results, include_self=include_self, mask=mask, n_jobs=n_jobs
        )
        return split_ragged(distances, offsets), split_ragged(ids, offsets)

    def query_radius_flat(
        self,
        Q: Any,
        r: ArrayLike,
        *,
        sort_results: bool = True,
        include_self: bool = False,
        mask: ArrayLike | None = None,
        n_jobs: int | None = None,
    ) -> tuple[Doubles, Ids, Ids]:
        """Do as `query_radius`, without making two small arrays for every query.

        Returns
        -------
        distances, indices, offsets : ndarrays
            Query i's neighbours are at ``offsets[i]:offsets[i + 1]``, as in a CSR matrix.
        """
        collector = "within" if sort_results else "within_by_row"
        (distances, ids, offsets), own = self._within(collector, Q, r, include_self, mask, n_jobs)
        if include_self and own is not None:
            return within_with_own_first(distances, ids, offsets, own)
        return distances, ids, offsets

    def add(self, rows: Any) -> Ids:
        """Add a copy of the rows, and return their ids. An id is never given out twice."""
        to_dense = is_sparse(rows) and not self._metric.sparse
        rows = rows.toarray() if to_dense else rows
        rows = self._checked(rows, "rows", not to_dense, self._settings.n_jobs)
        with self._changing:
            before = self._segments
            check_size(before.size + rows.shape[0])
            self._segments = before.added(rows)
        return np.arange(before.next_id, before.next_id + rows.shape[0])

    def remove(self, ids: ArrayLike) -> None:
        """Remove the rows with these ids. The other rows keep theirs."""
        array = np.asarray(ids)
        if array.size and array.dtype.kind not in "iu":
            raise TypeError(f"ids must be whole numbers, but their type is {array.dtype}.")
        with self._changing:
            self._segments = self._segments.removed(np.unique(array).astype(np.int64))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the rows, their ids and the settings to one file, which `load` reads."""
        write_state(path, self.__getstate__())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read an index that `save` wrote. No code from the file is run."""
        index = cls.__new__(cls)
        read_state(path, index.__setstate__)
        return index

    @property
    def rows(self) -> Any:
        """The rows, read-only, in the order of `ids`."""
        return read_only(self._segments.kept_rows())

    @property
    def ids(self) -> Ids:
        """The rows' ids, ascending."""
        return self._segments.ids()

    @property
    def n_columns(self) -> int:
        return self._n_columns

    @property
    def metric(self) -> Any:
        return self._name

    @property
    def p(self) -> float:
        """Minkowski's power: that of the metric's name or parameters, or else the argument."""
        p: float = self._metric.p
        return p

    @property
    def metric_params(self) -> dict[str, Any]:
        """The metric's parameters, with any that were fitted from the rows."""
        return dict(self._metric.params)

    @property
    def algorithm(self) -> str:
        return self._settings.algorithm

    def __len__(self) -> int:
        return self._segments.size

    def __repr__(self) -> str:
        shape = f"{len(self)} rows x {self.n_columns} columns"
        return (
            f"<Index of {shape}, metric={self.metric!r}, p={self.p}, algorithm={self.algorithm!r}>"
        )

    def __getstate__(self) -> dict[str, Any]:
        segments = self._segments
        rows, ids = segments.living()
        return {
            "rows": rows,
            "ids": None if segments.size == segments.next_id else ids,
            "next_id": segments.next_id,
            "metric": self.metric,
            "p": self.p,
            "metric_params": self.metric_params,
            **self._settings._asdict(),
            **({"columns": self._columns} if self._columns else {}),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        options = dict(state)
        rows, ids, next_id = options.pop("rows"), options.pop("ids"), options.pop("next_id")
        columns = options.pop("columns", None)
        Index.__init__(self, rows if ids is None else rows[:0], copy=False, **options)
        if ids is not None:
            rows = self._checked(rows, "X", False, self._settings.n_jobs)
            self._segments = self._segments.restored(rows, ids, next_id)
        self._columns = columns

    def _within(
        self, collector: str, Q: Any, r: Any, include_self: bool, mask: Any, n_jobs: int | None
    ) -> tuple[Answer, Ids | None]:
        """Search within radii. If the queries are the rows, leave each out and return their ids."""
        search, queries, own, mask, n_jobs = self._check(
            self._segments, Q, include_self, mask, n_jobs
        )
        radii = check_radii(r, queries.shape[0])
        return search(queries, Request(collector, 0, radii, mask, own, n_jobs)), own

    def _checked(self, X: Any, name: str, copy: bool, n_jobs: int | None) -> Matrix:
        """Return queries or further rows as the searchers take them."""
        if type(X) is np.ndarray and X.dtype in _PLAIN and X.shape[1:] == self._row_shape:
            return self._metric.check(X, name, copy, n_jobs)
        if not is_sparse(X):
            order = None if self._columns is None else column_order(self._columns, X, name)
            X, is_new = dense_rows(X, name)
            X, copy = (X.take(order, axis=1), False) if order else (X, copy and not is_new)
        rows = self._metric.check(X, name, copy, n_jobs)
        if rows.shape[1] != self._n_columns:
            raise wrong_width(rows, name, self._n_columns)
        return rows

    def _check(
        self, segments: Segments, Q: Any, include_self: bool, mask: Any, n_jobs: int | None
    ) -> tuple[Searcher, Matrix, Ids | None, Mask, int | None]:
        """Return whom to ask, the queries, their ids if they are the rows, the mask and n_jobs."""
        if n_jobs is None:
            n_jobs = self._settings.n_jobs
        else:
            check_n_jobs(n_jobs)
        if mask is not None:
            mask = check_mask(mask, segments.next_id)
        search = segments.only or segments.search
        if Q is None:
            return search, *segments.living(), mask, n_jobs
        if include_self:
            raise ValueError("include_self is for the index's own rows. Pass Q=None with it.")
        if type(Q) is np.ndarray or self._metric.sparse or not is_sparse(Q):
            return search, self._checked(Q, "Q", False, n_jobs), None, mask, n_jobs
        search = converting(search, lambda q: self._checked(q.toarray(), "Q", False, n_jobs))
        return search, sparse_rows(Q, "Q", False), None, mask, n_jobs
