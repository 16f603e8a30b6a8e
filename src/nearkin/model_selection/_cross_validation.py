"""Scores and predictions for rows that the estimator was not fitted on."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nearkin.base._estimator import clone
from nearkin.base._validation import Array, as_labels, check_choice
from nearkin.model_selection._dataset import Dataset
from nearkin.model_selection._evaluation import Evaluation
from nearkin.model_selection._scoring import get_scorer
from nearkin.model_selection._splitter import Indices
from nearkin.model_selection._sweep import can_leave_itself_out


def cross_val_score(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: Mapping[str, Any] | None = None,
    error_score: float | str = np.nan,
) -> Array:
    """Fit a copy of the estimator on each split's training rows, and score it on the test rows.

    Parameters
    ----------
    estimator : estimator or pipeline
    X, y : array-like or data frame
    groups : array-like of shape (rows,), optional
        For a group-aware ``cv``.
    scoring : str or callable, optional
        A name such as "balanced_accuracy", "f1_macro", "roc_auc" or "neg_mean_absolute_error", or a
        function of (estimator, X, y). Greater is better. By default the estimator's ``score``.
    cv : int, splitter or iterable of (train, test), optional
        By default 5 folds, not shuffled, and stratified for a classifier.
    n_jobs : int, optional
        Splits to work on at once, in threads. By default one, whose search uses all cores.
    verbose : int, default=0
        Above 0, show a progress bar on standard error.
    params : dict, optional
        Arguments for ``fit``. Those with an entry for each row are split like the rows.
    error_score : number or "raise", default=NaN
        The score of a split that fails, given with a warning. If all fail, that is an error.

    Returns
    -------
    ndarray of shape (splits,)

    Examples
    --------
    >>> from nearkin import KNeighborsClassifier
    >>> cross_val_score(KNeighborsClassifier(1), [[0], [1], [8], [9]], list("aabb"), cv=2)
    array([1., 1.])
    """
    data = Dataset(estimator, X, y, groups, cv, params or {})
    options: dict[str, Any] = {"error_score": error_score, "n_jobs": n_jobs, "verbose": verbose}
    scores: Array = Evaluation(estimator, [{}], data, [get_scorer(scoring)], **options).scores
    return scores.ravel()


def cross_val_predict(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    params: Mapping[str, Any] | None = None,
    method: str = "predict",
) -> Any:
    """Predict each row with a copy of the estimator that was fitted on the other folds.

    Parameters
    ----------
    estimator, X, y, groups, cv, n_jobs, params
        As for `cross_val_score`. ``cv`` must test each row exactly once.
    method : {"predict", "predict_proba", "decision_function"}, default="predict"
        Probabilities have a column for each class of ``y``, in sorted order, even where a fold's
        training rows lack one.
    """
    check_choice("method", method, ("predict", "predict_proba", "decision_function"))
    data = Dataset(estimator, X, y, groups, cv, params or {})
    if data.is_leave_one_out() and can_leave_itself_out(estimator):
        return getattr(clone(estimator).fit(X, y), method)(None)
    classes = []
    if method == "predict_proba":
        classes = [np.unique(output) for output in np.atleast_2d(as_labels(y).T)]

    def predict(train: Indices, test: Indices) -> tuple[Indices, list[Array]]:
        fitted = data.fit(estimator, train)
        found = getattr(fitted, method)(data.rows(fitted, test, train))
        if not classes:
            return test, [found]
        if isinstance(found, list):
            return test, list(map(_over_all_classes, found, fitted.classes_, classes))
        return test, [_over_all_classes(found, fitted.classes_, classes[0])]

    tests, found = zip(*data.over_splits(predict, n_jobs), strict=True)
    tested = np.concatenate(tests)
    if not np.array_equal(np.sort(tested), np.arange(data.n_rows)):
        raise ValueError("cross_val_predict needs a cv that tests each row once, such as KFold.")
    outputs = [np.concatenate(folds)[np.argsort(tested)] for folds in zip(*found, strict=True)]
    return outputs if len(outputs) > 1 else outputs[0]


def _over_all_classes(probabilities: Array, seen: Array, classes: Array) -> Array:
    wide = np.zeros((len(probabilities), len(classes)))
    wide[:, classes.searchsorted(seen)] = probabilities
    return wide
