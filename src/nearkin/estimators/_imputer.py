"""Fill each gap from the nearest rows that have a value there: its donors."""

import math
import numbers
from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Any, Literal, Self

import numpy as np

from nearkin.base._constraints import Count
from nearkin.base._estimator import with_parameters
from nearkin.base._imputer import Imputer
from nearkin.base._validation import Array, as_rows, bad_parameter, is_missing
from nearkin.estimators._voting import Vote
from nearkin.estimators._weights import Weights, is_kernel, neighbor_weights
from nearkin.search import Index

# Rows are filled in blocks whose shortlists hold about this many neighbours in all.
_NEIGHBORS_PER_BLOCK = 1 << 20
# A column that fewer rows than this share have would need a long shortlist, and its few donors
# are quicker to search by themselves.
_RARE = 0.1


@with_parameters
class KNNImputer(Imputer):
    """Fill each missing value with its mean over the nearest training rows that have one.

    Rows are compared on the columns that both have. A row that shares none is no donor, and a gap
    with no donor gets the column's mean. Equally near donors are taken in row order.

    Parameters
    ----------
    missing_values : number or None, default NaN
        What marks a gap. NaN, None and pandas.NA each stand for all three.
    n_neighbors : int, default 5
    weights : str or callable, default "uniform"
        As for `KNeighborsClassifier`.
    metric : "nan_euclidean" or callable, default "nan_euclidean"
        A callable is called as ``metric(row, training_row, missing_values=...)`` for every pair.
    copy : bool, default True
        If false, a writable array of floats is filled in place.
    add_indicator : bool, default False
        Append a 0/1 column for each column that had gaps in `fit`.
    keep_empty_features : bool, default False
        Keep a column that had no value at all in `fit`, as zeros. By default it is dropped.

    Attributes
    ----------
    indicator_ : object or None
        With ``add_indicator``, its ``features_`` are the columns that get an indicator.

    Examples
    --------
    >>> KNNImputer(n_neighbors=2).fit([[0, 10], [3, 20], [10, 40]]).transform([[9, None]])
    array([[ 9., 30.]])
    """

    _: KW_ONLY
    n_neighbors: Count = 5
    weights: Weights = "uniform"
    metric: Literal["nan_euclidean"] | Callable[..., float] = "nan_euclidean"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep a copy of the rows X as donors. y is ignored."""
        self._check_parameters()
        if not (is_missing(self.missing_values) or isinstance(self.missing_values, numbers.Real)):
            raise bad_parameter("missing_values", self.missing_values, "a number or None")
        rows, gaps = self._read(X)
        self._record_columns(X, rows.shape)
        self._record_gaps(gaps)
        self._index = Index(np.where(gaps, np.nan, rows), "nan_euclidean")
        self._n_donors = len(rows) - gaps.sum(axis=0)
        self._means = np.sum(rows, 0, np.float64, where=~gaps) / np.maximum(self._n_donors, 1)
        return self

    def transform(self, X: Any) -> Any:
        """Return X with its gaps filled, followed by any indicator columns."""
        self._require_fitted()
        rows, gaps = self._read(X)
        self._check_columns(X, rows.shape)
        filled = rows.copy() if self.copy or not rows.flags.writeable else rows
        wanted = gaps & (self._n_donors > 0)
        receivers = np.flatnonzero(wanted.any(axis=1))
        common = wanted.any(axis=0) & (self._n_donors >= _RARE * len(self._index))
        width = self._shortlist_width(self._n_donors[common])
        step = _NEIGHBORS_PER_BLOCK // max(width, self.n_neighbors) + 1
        for start in range(0, len(receivers), step):
            block = receivers[start : start + step]
            queries = np.where(gaps[block], np.nan, rows[block])
            filled[block] = self._fill(queries, wanted[block], width)
        filled[:, self._n_donors == 0] = 0
        return self._assemble(filled, gaps)

    def _read(self, X: Any) -> tuple[Array, Array]:
        """Return the rows as floats, and which of their cells are gaps."""
        marked = not is_missing(self.missing_values)
        rows = as_rows(X, "X", allow_nan=not marked)
        if rows.dtype == np.uint8:
            rows = rows.astype(np.float64)
        return rows, rows == self.missing_values if marked else np.isnan(rows)

    @property
    def _n_searched(self) -> int:
        return self.n_neighbors + is_kernel(self.weights)

    def _shortlist_width(self, n_donors: Array) -> int:
        """Return how many nearest rows nearly always hold enough donors for each of the columns."""
        if callable(self.metric):
            return len(self._index)  # Every pair costs a call whatever is asked for.
        if not len(n_donors):
            return 0
        k = self._n_searched
        width = math.ceil((k + 3 * math.sqrt(k)) * len(self._index) / n_donors.min())
        return min(width, len(self._index))

    def _fill(self, queries: Array, wanted: Array, width: int) -> Array:
        """Return the queries with the wanted cells filled.

        A row's distances are the same for all of its gaps, so one search for a shortlist serves
        them all: a column's first donors on it are that column's nearest. Only the gaps with too
        few donors there are searched again, among that column's donors alone.
        """
        training = self._index.rows
        filled = queries.copy()
        distances, indices = self._shortlist(queries, width)
        for column in np.flatnonzero(wanted.any(axis=0)).tolist():
            values = training[:, column].astype(np.float64)
            is_donor = ~np.isnan(values)
            k = min(self._n_searched, self._n_donors[column])
            gaps = np.flatnonzero(wanted[:, column])
            listed = is_donor[indices[gaps]]
            enough = listed.sum(axis=1) >= k
            served, rest = gaps[enough], gaps[~enough]
            first = listed[enough] & (listed[enough].cumsum(axis=1) <= k)
            near, donors = (part[served][first].reshape(-1, k) for part in (distances, indices))
            filled[served, column] = self._average(near, values[donors], column)
            if len(rest):
                near, donors = Index(training[is_donor], "nan_euclidean").query(queries[rest], k)
                filled[rest, column] = self._average(near, values[is_donor][donors], column)
        return filled

    def _shortlist(self, queries: Array, width: int) -> tuple[Array, Array]:
        if not width:
            return np.empty((len(queries), 0)), np.empty((len(queries), 0), np.intp)
        if not callable(self.metric):
            return self._index.query(queries, width)
        marker = np.nan if is_missing(self.missing_values) else self.missing_values
        queries, training = (
            np.nan_to_num(rows, nan=marker) for rows in (queries, self._index.rows)
        )
        distances = np.array(
            [[self.metric(q, row, missing_values=marker) for row in training] for q in queries],
            dtype=np.float64,
        )
        distances[np.isnan(distances)] = np.inf
        indices = distances.argsort(axis=1, kind="stable")
        return np.take_along_axis(distances, indices, axis=1), indices

    def _average(self, distances: Array, values: Array, column: int) -> Array:
        if not len(values):
            return np.empty(0)
        k = min(self.n_neighbors, values.shape[1])
        means = Vote(values[:, :k], neighbor_weights(distances, self.weights, k)).means()
        return np.where(np.isnan(means), self._means[column], means)
