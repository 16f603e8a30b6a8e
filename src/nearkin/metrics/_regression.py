"""Scores that compare predicted numbers with true ones."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nearkin.base._errors import UndefinedMetricWarning
from nearkin.base._validation import as_numbers, as_sample_weight, check_choice
from nearkin.metrics._inputs import Floats, pair


def mean_absolute_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The mean size of the errors, in the target's units.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (rows,) or (rows, outputs)
    sample_weight : array-like of shape (rows,), optional
    multioutput : "uniform_average", "raw_values" or array-like, default="uniform_average"
        The mean of the outputs' scores, an array of them, or their mean with these weights.
    """
    truth, predicted, weights = _columns(y_true, y_pred, sample_weight)
    return _combine(np.average(np.abs(truth - predicted), axis=0, weights=weights), multioutput)


def mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The mean of the squared errors. Arguments as for `mean_absolute_error`."""
    truth, predicted, weights = _columns(y_true, y_pred, sample_weight)
    return _combine(np.average((truth - predicted) ** 2, axis=0, weights=weights), multioutput)


def root_mean_squared_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
) -> Any:
    """The square root of `mean_squared_error`, in the target's units."""
    truth, predicted, weights = _columns(y_true, y_pred, sample_weight)
    return _combine(_root_mean_square(truth - predicted, weights), multioutput)


def r2_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    multioutput: ArrayLike = "uniform_average",
    force_finite: bool = True,
) -> Any:
    """The share of the target's variance explained: 1 is perfect, 0 no better than its mean.

    Parameters
    ----------
    y_true, y_pred, sample_weight, multioutput
        As for `mean_absolute_error`; `multioutput` may also be "variance_weighted".
    force_finite : bool, default=True
        A constant target scores 1 if predicted exactly and 0 if not. False gives NaN and minus
        infinity instead.

    Warns
    -----
    UndefinedMetricWarning
        On a single row, where the score is NaN.
    """
    truth, predicted, weights = _columns(y_true, y_pred, sample_weight)
    if len(truth) < 2:
        warnings.warn(
            UndefinedMetricWarning(
                "R² is undefined on one row, which has no variance. Score more rows at once, or "
                "use the mean absolute or squared error."
            ),
            stacklevel=2,
        )
        return float("nan")
    # Measured from one of its own values, a constant target is exactly 0, and so is its mean.
    offsets = truth - truth[0]
    spread = _root_mean_square(offsets - np.average(offsets, axis=0, weights=weights), weights)
    error = _root_mean_square(truth - predicted, weights)
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = 1 - (error / spread) ** 2
    if force_finite:
        scores = np.where(spread > 0, scores, error == 0)
    if isinstance(multioutput, str) and multioutput == "variance_weighted":
        multioutput = (spread / spread.max()) ** 2 if spread.any() else "uniform_average"
    return _combine(scores, multioutput)


def _root_mean_square(values: Floats, weights: Floats | None) -> Floats:
    """Of each column, rescaled by a power of two so that the squares keep their range."""
    _, exponent = np.frexp(np.abs(values).max(axis=0))
    squares = np.ldexp(values, -exponent) ** 2
    root: Floats = np.ldexp(np.sqrt(np.average(squares, axis=0, weights=weights)), exponent)
    return root


def _columns(
    y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[Floats, Floats, Floats | None]:
    """Return the rows that count, with a column for each output, and their weights."""
    truth, predicted = pair(as_numbers, y_true, y_pred, several_outputs=True)
    weights = as_sample_weight(sample_weight, len(truth))
    if weights is not None:
        truth, predicted, weights = (values[weights > 0] for values in (truth, predicted, weights))
    return truth.reshape(len(truth), -1), predicted.reshape(len(truth), -1), weights


def _combine(scores: Floats, multioutput: ArrayLike) -> Any:
    if isinstance(multioutput, str):
        check_choice("multioutput", multioutput, ("uniform_average", "raw_values"))
        return scores if multioutput == "raw_values" else float(scores.mean())
    weights = as_numbers(multioutput, "multioutput")
    if weights.shape != scores.shape or not weights.any():
        raise ValueError(f"multioutput needs {len(scores)} weights, one per output, not all zero.")
    return float(np.average(scores, weights=weights))
