"""Column names: read from data frames, held to those seen in ``fit``, made up when absent."""

from collections import Counter
from typing import Any

import numpy as np

from nearkin.base._messages import warn
from nearkin.base._validation import Array

_NAMES_SHOWN = 5


def feature_names(X: Any) -> Array | None:
    """Return the column names of a data frame, or None when X has none that are text."""
    if not hasattr(X, "columns"):
        return None
    is_arrow = hasattr(type(X), "column_names")  # Its ``columns`` are the values.
    names = list(X.column_names if is_arrow else X.columns)
    are_text = [isinstance(name, str) for name in names]
    if not any(are_text):
        return None
    if not all(are_text):
        raise TypeError(
            "Feature names are only supported if all input features have string names, but one is "
            f"{names[are_text.index(False)]!r}. Use X.columns = X.columns.astype(str)."
        )
    return np.array(names, dtype=object)


def check_feature_names(fitted: Array | None, given: Array | None, owner: str) -> None:
    """Refuse names that differ from the fitted ones; warn when only one side has names."""
    if fitted is None and given is not None:
        warn(f"X has feature names, but {owner} was fitted without feature names")
    if given is None and fitted is not None:
        warn(f"X does not have valid feature names, but {owner} was fitted with feature names")
    if fitted is None or given is None or np.array_equal(fitted, given):
        return
    unseen = _listing("Feature names unseen at fit time", given, fitted)
    missing = _listing("Feature names seen at fit time, yet now missing", fitted, given)
    raise ValueError(
        "The feature names should match those that were passed during fit.\n"
        + (unseen + missing or "Feature names must be in the same order as they were in fit.\n")
    )


def _listing(title: str, names: Array, without: Array) -> str:
    shown = sorted(Counter(names) - Counter(without))
    if len(shown) > _NAMES_SHOWN:
        shown[_NAMES_SHOWN:] = ["..."]
    return f"{title}:\n" + "".join(f"- {name}\n" for name in shown) if shown else ""


def input_names(estimator: Any, input_features: Any = None) -> Array:
    """Return a fitted estimator's input names: those given, those seen in fit, or x0, x1, ..."""
    fitted: Array | None = getattr(estimator, "feature_names_in_", None)
    count = estimator.n_features_in_
    if input_features is None:
        made_up = [f"x{column}" for column in range(count)]
        return np.array(made_up if fitted is None else fitted, dtype=object)
    given = np.array(input_features, dtype=object)
    if fitted is not None and not np.array_equal(fitted, given):
        raise ValueError("input_features is not equal to feature_names_in_")
    if len(given) != count:
        raise ValueError(
            f"input_features should have length equal to number of features ({count}), "
            f"got {len(given)}"
        )
    return given
