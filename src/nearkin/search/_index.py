"""`Index`: the public face of search. It checks arguments and hands them to its segments."""

import os
import threading
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from nearkin.base._validation import bad_parameter, check_choice, check_count, is_sparse
from nearkin.search._arguments import (
    check_filter,
    check_mask,
    check_radii,
    check_recall,
    check_size,
    too_few_rows,
    wrong_width,
)
from nearkin.search._collectors import Answer, split_ragged, with_own_first
from nearkin.search._columns import column_names, column_order
from nearkin.search._filter import Conditions, Filter
from nearkin.search._fitting import fit_metric
from nearkin.search._ids import as_ids, ascends, check_new_ids, distinct, next_ids
from nearkin.search._input import (
    Doubles,
    Ids,
    Matrix,
    as_type,
    check_dtype,
    dense_rows,
    read_only,
    sparse_rows,
)
from nearkin.search._machine import check_n_jobs, require_memory
from nearkin.search._metrics import is_signed
from nearkin.search._planner import Settings
from nearkin.search._request import FEW_PAIRS, Recall, Request, Searcher, converting, nearest
from nearkin.search._segments import Segments
from nearkin.search._state import read_state, write_state

_PLAIN = np.dtype(np.float64), np.dtype(np.float32)  # Arrays of these need no conversion.

_COUNT, _LISTS = Request("count"), {True: Request("within"), False: Request("within_by_row")}


class Index:
    """Nearest-neighbour search over rows of numbers: exact, unless a query states a recall.

    Neighbours are ranked by (distance, id). The algorithm, its options and the threads change only
    the speed: never an id, nor a bit of a distance.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_columns)
        Finite numbers. float64, float32, float16, uint8 and int8 keep their type, and others become
        float64. If X is a data frame, later frames are matched to its columns by name.
    metric : str or callable, default "minkowski"
        Any name that scikit-learn's neighbours take, "precomputed", a function of two rows,
        "inner_product", whose distance is ``-x @ q``, or "periodic", which takes a ``boxsize``.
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
    ids : array-like of int, shape (n_rows,), optional
        Distinct int64 values other than -1. By default row i gets the id i.
    dtype : one of the kept types, optional
        X and all added rows are stored in this type, and floats are rounded to it. Queries are not.

    Examples
    --------
    >>> index = Index([[0, 0], [3, 4], [6, 8]])
    >>> index.query([[3, 3]], k=2)
    (array([[1.        , 4.24264069]]), array([[1, 0]]))
    """

    _stated = Request("nearest")  # the latest request for a recall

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
        ids: ArrayLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        check_choice("algorithm", algorithm, ("auto", "kd_tree", "ball_tree", "brute"))
        check_choice("split", split, ("spread", "variance", "cycle"))
        check_choice("pivot", pivot, ("mean", "sample", "median", "midpoint"))
        check_n_jobs(n_jobs)
        if leaf_size is not None:
            leaf_size = check_count("leaf_size", leaf_size)
        if metric_params is not None and not isinstance(metric_params, dict):
            raise bad_parameter("metric_params", metric_params, "a dict or None")
        params = metric_params or {}
        self._columns = column_names(X)
        X, is_new = (X, False) if is_sparse(X) else dense_rows(X, "X")
        check_size(X.shape[0])
        self._name, self._n_jobs = metric, n_jobs
        self._dtype = None if dtype is None else check_dtype(dtype, is_sparse(X), params)
        if self._dtype is not None and X.dtype != self._dtype:
            X, is_new = as_type(X, self._dtype, "X"), True
        own = None if ids is None else self._new_ids(ids, X.shape[0])

        self._metric = fit_metric(metric, p, params, X, algorithm)
        self._changing = threading.Lock()
        copy = copy and not is_new and (own is None or ascends(own))  # Sorting them is a copy.
        rows = self._metric.check(X, "X", copy, n_jobs)
        self._n_columns: int = rows.shape[1]
        self._row_shape = (self._n_columns,)
        settings = Settings(algorithm, leaf_size, split, pivot, n_jobs)
        empty = Segments(self._metric, settings, rows[:0].copy())
        self._segments = (
            empty.restored(rows, 0, rows.shape[0]) if own is None else empty.added(rows, own)
        )

    def query(
        self,
        Q: Any = None,
        k: int = 5,
        *,
        include_self: bool = False,
        mask: ArrayLike | None = None,
        among: ArrayLike | None = None,
        filter: Filter | None = None,
        pad: bool = False,
        max_distance: ArrayLike | None = None,
        recall: float | None = None,
        n_jobs: int | None = None,
    ) -> tuple[Doubles, Ids]:
        """Find each query's k nearest rows.

        Parameters
        ----------
        Q : array-like of shape (n_queries, n_columns), optional
            None asks for every row's neighbours, in the order of `ids`, with itself left out.
        k : int, default 5
        include_self : bool, default False
            With ``Q=None``, makes each row its own first neighbour, at distance 0. Under the
            inner product it is ranked like any other row.
        mask : array-like of bool, optional
            One entry for each id up to the highest so far. Only rows where it is true are searched.
        among : array-like of int, optional
            Only rows with these ids are searched. Ids that the index doesn't have match nothing.
        filter : nearkin.search.Filter, optional
            Gives each query only the rows of its own group, of other groups, or that are earlier.
            It implies ``pad``.
        pad : bool, default False
            Where fewer than k rows are found, fill with the id -1 and an infinite distance.
        max_distance : float or array-like of shape (n_queries,), optional
            Find no row that is farther than this. It implies ``pad``.
        recall : float, optional
            Find at least this share of the true neighbours on average, such as 0.95, if that is
            quicker than finding them all. See `build` and `measured_recall`.
        n_jobs : int, optional
            Overrides the index's for this call.

        Returns
        -------
        distances : ndarray of float64, shape (n_queries, k)
        indices : ndarray of int64, shape (n_queries, k)
            The neighbours' ids, nearest first. Of equally distant rows the lowest id comes first.
        """
        if type(k) is not int or k < 1:
            k = check_count("k", k)
        segments = self._segments
        request = nearest(k, self._n_jobs) if recall is None else self._stating(k, recall)
        # The usual call needs none of the steps below, which would add a fifth to a single query.
        if (
            type(Q) is np.ndarray
            and Q.dtype in _PLAIN
            and (shape := Q.shape)[1:] == self._row_shape
            and mask is None
            and among is None
            and filter is None
            and max_distance is None
            and (n_jobs is None or n_jobs is self._n_jobs)
            and not include_self
            and k <= segments.size
            and k * shape[0] < FEW_PAIRS
        ):
            queries = self._metric.check(Q, "Q", False, self._n_jobs)
            return (segments.only or segments.search)(queries, request)

        options = include_self, mask, among, filter, n_jobs, pad
        return self._search(request, Q, max_distance, *options)

    def query_radius(
        self,
        Q: Any,
        r: ArrayLike,
        *,
        count_only: bool = False,
        sort_results: bool = True,
        include_self: bool = False,
        mask: ArrayLike | None = None,
        among: ArrayLike | None = None,
        filter: Filter | None = None,
        n_jobs: int | None = None,
    ) -> Any:
        """Find the rows whose distance from each query is at most r.

        Parameters
        ----------
        Q, include_self, mask, among, filter, n_jobs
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
        options = include_self, mask, among, filter, n_jobs
        if count_only:
            return self._search(_COUNT, Q, r, *options)[0]
        distances, ids, offsets = self._search(_LISTS[bool(sort_results)], Q, r, *options)
        return split_ragged(distances, offsets), split_ragged(ids, offsets)

    def query_radius_flat(
        self,
        Q: Any,
        r: ArrayLike,
        *,
        sort_results: bool = True,
        include_self: bool = False,
        mask: ArrayLike | None = None,
        among: ArrayLike | None = None,
        filter: Filter | None = None,
        n_jobs: int | None = None,
    ) -> tuple[Doubles, Ids, Ids]:
        """Do as `query_radius`, without making two small arrays for every query.

        Returns
        -------
        distances, indices, offsets : ndarrays
            Query i's neighbours are at ``offsets[i]:offsets[i + 1]``, as in a CSR matrix.
        """
        kind = _LISTS[bool(sort_results)]
        return self._search(kind, Q, r, include_self, mask, among, filter, n_jobs)

    def add(self, rows: Any, ids: ArrayLike | None = None) -> Ids:
        """Add a copy of the rows, and return their ids.

        Without ``ids`` they count on from the highest that the index has ever had. An id that is
        repeated, or that a present row has, is refused before anything changes.
        """
        rows = self._checked(rows, "rows", True, self._n_jobs, self._dtype)
        n_rows = rows.shape[0]
        given = None if ids is None else self._new_ids(ids, n_rows)
        with self._changing:
            before = self._segments
            check_size(before.size + n_rows)
            new = next_ids(before.next_id, n_rows) if given is None else given
            self._segments = before.added(rows, new)
        return new.copy()

    def remove(self, ids: ArrayLike) -> None:
        """Remove the rows with these ids. The other rows keep theirs."""
        gone = distinct(as_ids(ids))
        with self._changing:
            self._segments = self._segments.removed(gone)

    def get(self, ids: ArrayLike) -> Any:
        """Return a copy of the rows with these ids. Dense rows come in the shape of ``ids``."""
        wanted = as_ids(ids)
        rows = self._segments.get(wanted.ravel())
        return rows if is_sparse(rows) else rows.reshape(*wanted.shape, self._n_columns)

    def build(self, recall: float | None = None) -> Self:
        """Prepare for queries now, so that none of them waits for it, and return the index.

        This stays in force: `add`, `remove` and `load` prepare what they make before they return.

        Parameters
        ----------
        recall : float, optional
            Also prepare for queries that state a recall, by building a graph of the rows if they
            would gain by one. They may state any recall. Those that state none stay exact.
        """
        recall = None if recall is None else check_recall(recall)
        with self._changing:
            self._segments = self._segments.built(recall)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the rows, their ids, the settings and any graph to one file, which `load` reads.

        A graph is built afresh for the file if rows have been added or removed since it was built.
        """
        segments = self._segments
        write_state(path, self._state(segments, *segments.to_save(), segments.edges(True)))

    @classmethod
    def load(cls, path: str | os.PathLike[str], mmap: bool = False) -> Self:
        """Read an index that `save` wrote. No code from the file is run.

        With ``mmap`` the rows stay in the file, and the index is built, as by `build`. The whole
        file is checked once, now, and must not be changed in place afterwards.
        """
        index = cls.__new__(cls)
        read_state(path, index.__setstate__, mmap)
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
    def measured_recall(self) -> float | None:
        """The mean recall of the latest query that stated one, as measured on a sample.

        The sample is of those queries, or of earlier ones or held-out rows that are like them. It
        is 1 if the search was exact, and None until a recall has been stated.
        """
        recall = self._stated.recall
        return None if recall is None else recall.measured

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
        return self._segments.settings.algorithm

    def __len__(self) -> int:
        return self._segments.size

    def __repr__(self) -> str:
        shape = f"{len(self)} rows x {self.n_columns} columns"
        return (
            f"<Index of {shape}, metric={self.metric!r}, p={self.p}, algorithm={self.algorithm!r}>"
        )

    def __getstate__(self) -> dict[str, Any]:
        segments = self._segments
        return self._state(segments, *segments.living(), segments.edges(False))

    def _state(self, segments: Segments, rows: Any, ids: Ids, edges: Any) -> dict[str, Any]:
        return {
            "rows": rows,
            "ids": None if segments.counts_up else ids,
            "edges": edges,
            "next_id": segments.next_id,
            "metric": self.metric,
            "p": self.p,
            "metric_params": self.metric_params,
            **segments.settings._asdict(),
            "dtype": self._dtype,
            **({"columns": self._columns} if self._columns else {}),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        options = dict(state)
        rows, ids, next_id = options.pop("rows"), options.pop("ids"), options.pop("next_id")
        columns, built = options.pop("columns", None), options.pop("built", False)
        edges, recall = options.pop("edges", None), options.pop("recall", None)
        Index.__init__(self, rows[:0], **options)
        rows = self._checked(rows, "the saved X", False, self._n_jobs, self._dtype)
        ids, next_id = (0, rows.shape[0]) if ids is None else (ids, next_id)
        self._segments = self._segments.restored(rows, ids, next_id)
        self._columns = columns
        if edges is not None:
            self._segments.build_graph(edges)
        if built:
            self.build(recall)

    def _stating(self, k: int, recall: Any) -> Request:
        """Return the plain request for a recall. Searchers know one that repeats by identity."""
        request, asked = self._stated, recall if type(recall) is float else check_recall(recall)
        if not (last := request.recall) or last.asked != asked or request.k != k:
            last = Recall(check_recall(recall))
            request = self._stated = Request("nearest", k, n_jobs=self._n_jobs, recall=last)
        last.measured = 1.0
        return request

    def _search(
        self,
        kind: Request,
        Q: Any,
        r: Any,
        include_self: bool = False,
        mask: Any = None,
        among: Any = None,
        filter: Filter | None = None,
        n_jobs: int | None = None,
        pad: bool = True,
    ) -> Answer:
        """Check a call's arguments, and answer with the collector, k and parameters of ``kind``."""
        segments, k, signed, own = self._segments, kind.k, is_signed(self._name), None
        n_ids, lowest_id, to_dense = segments.next_id, segments.lowest_id, False
        if n_jobs is None:
            n_jobs = self._n_jobs
        else:
            check_n_jobs(n_jobs)
        if mask is not None:
            mask = check_mask(mask, n_ids, lowest_id)
        if Q is None:
            queries, ids = segments.living()
            own = None if include_self and signed else ids
        elif include_self:
            raise ValueError("include_self is for the index's own rows. Pass Q=None with it.")
        elif to_dense := type(Q) is not np.ndarray and is_sparse(Q) and not self._metric.sparse:
            queries = sparse_rows(Q, "Q", False)
        else:
            queries = self._checked(Q, "Q", False, n_jobs)
        if among is not None:
            segments = segments.among(distinct(as_ids(among, "among")))
        n_queries, radii, left_out = queries.shape[0], None, None if k and include_self else own
        conditions = check_filter(filter, left_out, n_ids, lowest_id, n_queries)
        if r is not None or not k:
            radii = check_radii(r, n_queries, signed, "max_distance" if k else "r")
        elif not pad and filter is None:
            available = segments.size if mask is None else segments.count_allowed(mask)
            if k + (left_out is not None) > available:
                raise ValueError(too_few_rows(k, available, left_out is not None, mask, among))
        elif self._name == "precomputed":
            radii = np.full(n_queries, np.inf)  # A sparse graph may hold fewer than k for a query.
        if k * n_queries >= FEW_PAIRS:
            remedy = "Ask for fewer neighbours, or for fewer queries at a time."
            require_memory(16 * k * n_queries, "The results", remedy)

        search: Searcher = segments.search
        if to_dense:
            search = converting(search, lambda q: self._checked(q, "Q", False, n_jobs))
        told = kind.parameters, kind.room, kind.recall
        request = Request(kind.collector, k, radii, mask, conditions, n_jobs, *told)
        if kind.recall and include_self and own is not None:  # A walk starts best from its own row.
            request = request._replace(filter=(conditions or Conditions())._replace(own=own))
        found = search(queries, request)
        return with_own_first(found, own) if include_self and own is not None else found

    def _answer(self, queries: Matrix, request: Request) -> Answer:
        """Answer a request that another interface has checked."""
        return self._segments.search(queries, request)

    def _checked(
        self, X: Any, name: str, copy: bool, n_jobs: int | None, dtype: str | None = None
    ) -> Matrix:
        """Return queries or further rows as the searchers take them."""
        is_plain = type(X) is np.ndarray and X.dtype in _PLAIN and X.shape[1:] == self._row_shape
        if not is_plain and is_sparse(X) and not self._metric.sparse:
            X, copy = X.toarray(), False
        if not is_plain and not is_sparse(X):
            order = None if self._columns is None else column_order(self._columns, X, name)
            X, is_new = dense_rows(X, name)
            X, copy = (X.take(order, axis=1), False) if order else (X, copy and not is_new)
        if dtype is not None and X.dtype != dtype:
            X, copy = as_type(X, dtype, name), False
        rows = self._metric.check(X, name, copy, n_jobs)
        if rows.shape[1] != self._n_columns:
            raise wrong_width(rows, name, self._n_columns)
        return rows

    def _new_ids(self, ids: Any, n_rows: int) -> Ids:
        if self._name == "precomputed":
            raise ValueError("Precomputed distances take no ids: a row's id is its column.")
        return check_new_ids(ids, n_rows)
