"""What all neighbour estimators share: search parameters in, a fitted ``Index`` out."""

import math
import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal, Self

import numpy as np

from nearkin.base._constraints import Constraint, Count
from nearkin.base._errors import InvalidParameterError
from nearkin.base._estimator import Estimator, with_parameters
from nearkin.base._messages import warn
from nearkin.base._validation import as_rows, bad_parameter, is_sparse
from nearkin.search import BallTree, Index, KDTree
from nearkin.search._input import dense_rows
from nearkin.search._metrics import is_signed

Metric = str | Callable[..., float]
MetricParams = Annotated[dict[str, Any], Constraint("a dict", lambda x: isinstance(x, dict))]

_NAMED_POWERS = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}
_SKLEARN_LEAF_SIZE = 30
# By name, these DistanceMetric objects of scikit-learn get the trees and the fast scan.
_DISTANCE_OBJECTS: dict[str, Metric] = {
    f"{name.capitalize()}Distance{bits}": name
    for name in _NAMED_POWERS.values()
    for bits in (32, 64)
}


def as_searchable(X: Any) -> Any:
    """Return X as dense or sparse rows, leaving the pass over its values to the index."""
    if isinstance(X, Indexed):
        X._require_fitted()
        return X._index.rows
    if isinstance(X, KDTree | BallTree):
        return np.asarray(X.data)
    return X if is_sparse(X) and X.ndim == 2 else dense_rows(X, "X")[0]


@with_parameters
class Indexed(Estimator):
    """An estimator that keeps its training rows in an ``Index``, which checks the metric."""

    _: KW_ONLY
    algorithm: Literal["auto", "kd_tree", "ball_tree", "brute"] = "auto"
    leaf_size: Count = 30
    metric: Metric = "minkowski"
    p: float | None = 2
    metric_params: MetricParams | None = None
    n_jobs: int | None = None
    # The width at which a plain array needs no check here: set by fit if X had no column names.
    _plain_width = -1

    def _require_true_distance(self, user: str, other_remedy: str = "") -> None:
        if is_signed(self.metric):
            raise InvalidParameterError(
                f"{user} needs distances that start at 0, and those of metric={self.metric!r} may "
                f"be negative. Use {other_remedy}metric='cosine'."
            )

    def fit(self, X: Any, y: Any = None) -> Self:
        """Index a copy of the rows X. y is ignored."""
        self._check_parameters()
        self._index_rows(X, as_searchable(X))
        return self

    def _index_rows(self, X: Any, rows: Any, fitted: dict[str, Any] | None = None) -> None:
        """Index the rows, with the metric's ``fitted`` parameters if it is not to fit its own."""
        params = dict(self.metric_params or {})
        p = self.p
        if "p" in params and not callable(self.metric):
            if p is not None:
                message = "Parameter p is found in metric_params, so the argument p is ignored."
                warnings.warn(message, SyntaxWarning, stacklevel=4)
            p = params.pop("p")
        if p is None and self.metric == "minkowski":
            raise bad_parameter("p", p, "a positive number for the Minkowski metric")
        algorithm = self.algorithm
        if is_sparse(rows) and algorithm in ("kd_tree", "ball_tree"):
            warn("cannot use tree with sparse input: using brute force")
            algorithm = "brute"
        # The leaf size changes no answer, so at scikit-learn's default the index picks its own.
        leaf_size = None if self.leaf_size == _SKLEARN_LEAF_SIZE else self.leaf_size
        index = Index(
            rows,
            _DISTANCE_OBJECTS.get(type(self.metric).__name__, self.metric),
            2 if p is None else p,
            algorithm,
            self.n_jobs,
            metric_params=params | (fitted or {}) or None,
            leaf_size=leaf_size,
        )
        self._record_columns(X, rows.shape)
        self._plain_width = -1 if hasattr(self, "feature_names_in_") else rows.shape[1]
        self._index = index
        self.n_samples_fit_ = int(rows.shape[0])
        self.effective_metric_, self.effective_metric_params_ = _effective(self.metric, p, params)

    def _as_queries(self, X: Any) -> Any:
        """Return X ready for the index; None, for the training rows themselves, stays None."""
        if type(X) is np.ndarray and X.ndim == 2 and X.shape[1] == self._plain_width:
            return X
        self._require_fitted()
        if X is None:
            return None
        rows = as_searchable(X)
        self._check_columns(X, rows.shape)
        return rows

    def _refuse_bad_values(self, rows: Any) -> None:
        """Name a bad cell as one of X, which is what the user calls the queries."""
        if rows is not None and not is_sparse(rows):
            as_rows(rows, "X", allow_nan=self.metric == "nan_euclidean")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_samples_fit_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.metric != "nan_euclidean"
        tags.input_tags.allow_nan = self.metric == "nan_euclidean"
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags


def _effective(metric: Metric, p: Any, params: dict[str, Any]) -> tuple[Metric, dict[str, Any]]:
    """Return the metric and its parameters as scikit-learn's fitted attributes spell them."""
    if metric != "minkowski":
        return metric, params
    if p in _NAMED_POWERS and params.get("w") is None:
        return _NAMED_POWERS[p], {}
    return metric, {"p": p, "w": params.get("w")}
