"""Rows, targets and their splits, as cross-validation takes them."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from nearkin.base._estimator import clone, is_classifier
from nearkin.base._validation import bad_parameter, check_same_length, count_rows, is_whole
from nearkin.model_selection._folds import KFold, LeaveOneOut, StratifiedKFold
from nearkin.model_selection._splitter import Indices, take_rows
from nearkin.model_selection._sweep import is_pipeline, last_step
from nearkin.search._machine import check_n_jobs, thread_count

T = TypeVar("T")


class Dataset:
    """X and y with the splits that ``cv`` asks for."""

    def __init__(
        self, estimator: Any, X: Any, y: Any, groups: Any, cv: Any, fit_params: Mapping[str, Any]
    ) -> None:
        check_same_length(X=X, y=y, groups=groups)
        self.X, self.y, self.groups, self.fit_params = X, y, groups, fit_params
        self.n_rows = count_rows(X)
        if cv is None or is_whole(cv):
            classifies = is_classifier(last_step(estimator)[1])
            stratify = classifies and y is not None and np.size(y) == self.n_rows
            cv = (StratifiedKFold if stratify else KFold)(5 if cv is None else cv)
        if hasattr(cv, "get_n_splits"):
            self.n_splits = int(cv.get_n_splits(X, y, groups))
        elif isinstance(cv, Iterable) and not isinstance(cv, str) and (cv := list(cv)):
            self.n_splits = len(cv)
        else:
            raise bad_parameter("cv", cv, "a number of folds, a splitter, or (train, test) pairs")
        self._cv = cv

    def is_leave_one_out(self) -> bool:
        theirs = getattr(sys.modules.get("sklearn.model_selection"), "LeaveOneOut", None)
        return type(self._cv) in (LeaveOneOut, theirs) and self.n_rows > 1 and not self.fit_params

    def over_splits(self, work: Callable[[Indices, Indices], T], n_jobs: int | None) -> Iterator[T]:
        """Yield ``work(train, test)`` for each split in order, running ``n_jobs`` at a time."""
        check_n_jobs(n_jobs)
        cv, numbers = self._cv, np.arange(self.n_rows)
        pairs = cv if isinstance(cv, list) else cv.split(self.X, self.y, self.groups)
        splits = ((numbers[np.asarray(train)], numbers[np.asarray(test)]) for train, test in pairs)
        threads = thread_count(n_jobs or 1)
        if threads == 1:
            yield from (work(*split) for split in splits)
            return
        with ThreadPoolExecutor(threads) as pool:
            while batch := list(islice(splits, threads)):  # All at once could be rows² numbers.
                yield from pool.map(lambda split: work(*split), batch)

    def fit(self, estimator: Any, train: Indices) -> Any:
        """Return a clone fitted on these rows."""
        params = {
            name: take_rows(value, train) if self._is_per_row(value) else value
            for name, value in self.fit_params.items()
        }
        fitted = clone(estimator)
        fitted.fit(self.rows(estimator, train, train), take_rows(self.y, train), **params)
        return fitted

    def rows(self, estimator: Any, rows: Indices, train: Indices) -> Any:
        """Return a copy of these rows of X; if X holds distances, those to the training rows."""
        while is_pipeline(estimator):
            estimator = estimator[0]
        taken = take_rows(self.X, rows)
        if all(getattr(estimator, name, None) != "precomputed" for name in ("metric", "kernel")):
            return taken
        if np.shape(self.X) != (self.n_rows, self.n_rows):
            raise ValueError(f"Precomputed distances must be square, not {np.shape(self.X)}.")
        return (taken if hasattr(taken, "tocsr") else np.asarray(taken))[:, train]

    def _is_per_row(self, value: Any) -> bool:
        return not isinstance(value, Mapping) and np.shape(value)[:1] == (self.n_rows,)
