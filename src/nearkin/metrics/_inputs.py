"""Checks of the labels, numbers and weights that scores are computed from."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


class UndefinedMetricWarning(UserWarning):
    """A score has no value on this input; the message says why, and what stands in for it."""


def as_labels(y: ArrayLike, name: str, *, several_outputs: bool = False) -> NDArray[Any]:
    """Return class labels as an array, refusing gaps, fractions, and text mixed with numbers."""
    labels = np.asarray(y)
    if labels.dtype.kind == "U" and isinstance(y, list | tuple):
        labels = np.array(y, dtype=object)  # NumPy would spell a NaN among the words "nan".
    labels = _shaped(labels, name, several_outputs)
    if labels.dtype.kind == "O" and not all(
        issubclass(t, str) for t in set(map(type, labels.flat))
    ):
        labels = _numbers_among_objects(labels, name)
    if labels.dtype.kind == "f":
        _refuse_non_finite(labels, name)
        if (labels != np.floor(labels)).any():
            raise ValueError(
                f"{name} holds continuous values, not class labels. "
                "Score numbers with r2_score or mean_absolute_error."
            )
    return labels


def _numbers_among_objects(labels: NDArray[Any], name: str) -> NDArray[Any]:
    numeric = np.array([isinstance(label, Real | np.bool_) for label in labels.flat])
    if numeric.all():
        return np.array(labels.tolist())
    cell = next(i for i, label in enumerate(labels.flat) if not isinstance(label, str))
    row = np.unravel_index(cell, labels.shape)[0]
    raise ValueError(
        f"{name} has {labels.flat[cell]!r} in row {row}. Labels must be all text or all numbers, "
        "with none missing."
    )


def label_pair(
    y_true: ArrayLike, y_pred: ArrayLike, *, several_outputs: bool = False
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return true and predicted labels that can be compared with each other."""
    truth = as_labels(y_true, "y_true", several_outputs=several_outputs)
    predicted = as_labels(y_pred, "y_pred", several_outputs=several_outputs)
    check_same_shape(truth, predicted)
    if (truth.dtype.kind in "biuf") != (predicted.dtype.kind in "biuf"):
        raise ValueError(
            f"y_true has labels such as {truth.item(0)!r} and y_pred such as "
            f"{predicted.item(0)!r}. Text never equals a number: convert one of them."
        )
    return truth, predicted


def as_numbers(y: ArrayLike, name: str, *, several_outputs: bool = False) -> NDArray[np.float64]:
    """Return finite float64 values, one (or one row) per sample."""
    try:
        values = np.asarray(y, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}.") from None
    values = _shaped(values, name, several_outputs)
    _refuse_non_finite(values, name)
    return values


def as_weights(sample_weight: ArrayLike | None, n_rows: int) -> NDArray[np.float64] | None:
    """Return one checked weight per row, or None where the rows count alike."""
    if sample_weight is None:
        return None
    weights = as_numbers(sample_weight, "sample_weight")
    if len(weights) != n_rows:
        raise ValueError(f"sample_weight has {len(weights)} entries for {n_rows} rows.")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must not be negative, and must not be all zero.")
    return weights


def check_same_shape(truth: NDArray[Any], predicted: NDArray[Any]) -> None:
    if truth.shape != predicted.shape:
        raise ValueError(
            f"y_true has shape {truth.shape} but y_pred has {predicted.shape}. "
            "Give one prediction for each true value."
        )


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def _shaped(values: NDArray[Any], name: str, several_outputs: bool) -> NDArray[Any]:
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1 and not (several_outputs and values.ndim == 2):
        raise ValueError(f"{name} must have one value per row, but its shape is {values.shape}.")
    if not values.size:
        raise ValueError(f"{name} is empty: there is nothing to score.")
    return values


def _refuse_non_finite(values: NDArray[Any], name: str) -> None:
    finite = np.isfinite(values)
    if not finite.all():
        cell = tuple(np.argwhere(~finite)[0])
        raise ValueError(
            f"{name} has {'NaN' if np.isnan(values[cell]) else 'infinity'} in row {cell[0]}. "
            "Leave that row out, or give it a value."
        )
