"""Check that true and predicted values can be scored against each other."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearkin.base._validation import Array, as_labels

Floats = NDArray[np.float64]


def per_row(values: Array, name: str, *, several_outputs: bool = False) -> Array:
    """Return one value for each row, or where that is allowed, one for each row and output."""
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1 and not (several_outputs and values.ndim == 2):
        raise ValueError(f"{name} must have one value per row, but its shape is {values.shape}.")
    if not values.size:
        raise ValueError(f"{name} is empty: there is nothing to score.")
    return values


def pair(convert: Any, y_true: Any, y_pred: Any, *, several_outputs: bool) -> tuple[Array, Array]:
    """Return both as arrays of one shape, by ``convert(values, name)``."""
    truth = per_row(convert(y_true, "y_true"), "y_true", several_outputs=several_outputs)
    predicted = per_row(convert(y_pred, "y_pred"), "y_pred", several_outputs=several_outputs)
    if truth.shape != predicted.shape:
        raise ValueError(
            f"y_true has shape {truth.shape} but y_pred has {predicted.shape}. "
            "Give one prediction for each true value."
        )
    return truth, predicted


def label_pair(
    y_true: ArrayLike, y_pred: ArrayLike, *, several_outputs: bool = False
) -> tuple[Array, Array]:
    """Return true and predicted labels that can be compared with each other."""
    truth, predicted = pair(as_labels, y_true, y_pred, several_outputs=several_outputs)
    if (truth.dtype.kind in "biuf") != (predicted.dtype.kind in "biuf"):
        raise ValueError(
            f"y_true has labels such as {truth.item(0)!r} and y_pred such as "
            f"{predicted.item(0)!r}. Text never equals a number: convert one of them."
        )
    return truth, predicted
