"""The one-search sweep: every k and way of voting from one neighbour search.

Neighbours have one order, so the nearest k are the first k of any wider search. The sweep hands out
ordinary fitted estimators that share one index and its answers. They vote with their own code, so
their predictions have the same bits as those of a refit.
"""

import copy
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from nearkin.base._pipeline import Pipeline
from nearkin.base._validation import Array, is_sparse, is_whole
from nearkin.estimators import KNeighborsClassifier, KNeighborsRegressor
from nearkin.search import Index
from nearkin.search._fitting import needs_fitting

Setting = Mapping[str, Any]

# The parameters that leave the neighbours and their order as they are.
VOTE_PARAMETERS = ("n_neighbors", "weights", "class_weight", "tie_break", "leaf_size")


class SharedSearch:
    """Replaces a fitted kNN's index, and answers repeated queries from one wide search."""

    _REMEMBERED = 2  # The test rows and the training rows.

    def __init__(self, knn: Any, settings: Sequence[Setting]) -> None:
        self._knn = knn
        self._index: Index = knn._index
        self._answers: list[tuple[Any, tuple[Array, Array]]] = []
        ks = (setting.get("n_neighbors", knn.n_neighbors) for setting in settings)
        possible = (k for k in ks if is_whole(k) and k <= knn.n_samples_fit_)
        self._width = max(possible, default=0) + 1  # Kernel weights look at neighbour k + 1.

    def voter(self, setting: Setting) -> Any:
        """Return the fitted kNN with this setting."""
        voter = copy.copy(self._knn).set_params(**setting)
        voter._check_parameters()
        voter._index = self
        return voter

    def query(self, Q: Any, k: Any, **options: Any) -> tuple[Array, Array]:
        """As ``Index.query``."""
        search = partial(self._index.query, Q, **options)
        width = min(self._width, self._knn.n_samples_fit_ - (Q is None))
        if options["include_self"] or not (is_whole(k) and 0 < k <= width):
            return search(k=k)
        # The kNN has one mask, from its sample weights.
        content = _content(Q), options["mask"] is None, options["pad"]
        found = next((found for asked, found in self._answers if asked == content), None)
        if found is None:
            try:
                found = search(k=width)
            except ValueError:  # A precomputed graph may hold k neighbours, but not that many.
                return search(k=k)
            self._answers = [(content, found), *self._answers][: self._REMEMBERED]
        return found[0][:, :k].copy(), found[1][:, :k].copy()


def _content(Q: Any) -> Any:
    """Return a value that is equal for equal queries. A scorer may change its rows in place."""
    if Q is None:
        return None
    if is_sparse(Q):
        rows = Q.tocsr()
        return Q.shape, *map(_content, (rows.indptr, rows.indices, rows.data))
    return Q.shape, Q.dtype, Q.tobytes()


def is_pipeline(estimator: Any) -> bool:
    """Say whether this is a plain pipeline, of nearkin or of scikit-learn."""
    theirs = getattr(sys.modules.get("sklearn.pipeline"), "Pipeline", None)
    return type(estimator) in (Pipeline, theirs)


def is_plain_knn(estimator: Any) -> bool:
    """Say whether the sweep can serve this estimator. A subclass may predict in its own way."""
    return type(estimator) in (KNeighborsClassifier, KNeighborsRegressor)


def last_step(estimator: Any) -> tuple[str, Any]:
    """Return the prefix of the last step's parameters, and that step; or the bare estimator."""
    if not is_pipeline(estimator):
        return "", estimator
    name, step = estimator.steps[-1]
    prefix, last = last_step(step)
    return f"{name}__{prefix}", last


def with_last_step(estimator: Any, step: Any) -> Any:
    """Return the fitted estimator with another last step, sharing the rest."""
    if not is_pipeline(estimator):
        return step
    name, old = estimator.steps[-1]
    changed = copy.copy(estimator)
    changed.steps = [*estimator.steps[:-1], (name, with_last_step(old, step))]
    return changed


def input_of_last_step(estimator: Any, X: Any) -> Any:
    """Return X as a fitted estimator's last step gets it."""
    if not is_pipeline(estimator):
        return X
    prepared = estimator[:-1].transform(X) if len(estimator) > 1 else X
    return input_of_last_step(estimator[-1], prepared)


def can_leave_itself_out(knn: Any) -> bool:
    """Say whether a self-query equals leave-one-out: whether nothing else depends on the rows."""
    return (
        is_plain_knn(knn)
        and not needs_fitting(knn.metric, knn.metric_params)
        and knn.metric != "precomputed"  # A sparse graph may hold too few neighbours for it.
        and not callable(knn.weights)  # A function may look across the queries.
        and isinstance(getattr(knn, "class_weight", None), Mapping | None)
    )
