"""Scores that compare predicted classes with true ones."""

import warnings
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from nearkin.base._errors import UndefinedMetricWarning
from nearkin.base._validation import Array, as_labels, as_sample_weight, check_choice
from nearkin.metrics._inputs import label_pair

Average = Literal["binary", "micro", "macro", "weighted"] | None
ZeroDivision = Literal["warn"] | float


def accuracy_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The share of rows predicted right.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (rows,) or (rows, outputs)
        With several outputs, a row is right when all of them are.
    normalize : bool, default=True
        False gives the number (or weight) of right rows instead.
    sample_weight : array-like of shape (rows,), optional

    Examples
    --------
    >>> accuracy_score(["cat", "dog", "dog", "cat"], ["cat", "dog", "cat", "cat"])
    0.75
    """
    truth, predicted = label_pair(y_true, y_pred, several_outputs=True)
    right = truth == predicted
    if right.ndim == 2:
        right = right.all(axis=1)
    weights = as_sample_weight(sample_weight, len(right))
    if weights is None:
        return float(np.count_nonzero(right) / (len(right) if normalize else 1))
    return float(weights[right].sum() / (weights.sum() if normalize else 1))


def error_rate(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """The share of rows predicted wrong: one minus `accuracy_score`."""
    return 1 - accuracy_score(y_true, y_pred, sample_weight=sample_weight)


def balanced_accuracy_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    adjusted: bool = False,
) -> float:
    """The mean recall of the classes in `y_true`, so that a rare class counts as much as any.

    With `adjusted`, the score is rescaled so that chance is 0.
    """
    counts = Counts.of(y_true, y_pred, None, sample_weight)
    present = counts.actual > 0
    score = float(np.mean(counts.right[present] / counts.actual[present]))
    if not adjusted:
        return score
    chance = 1 / int(present.sum())
    if chance == 1:
        raise ValueError("y_true has one class, so chance is perfect and adjusted=True is 0 / 0.")
    return (score - chance) / (1 - chance)


def confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    normalize: Literal["true", "pred", "all"] | None = None,
) -> Array:
    """Count the rows of each true class (down) by their predicted class (across).

    Parameters
    ----------
    y_true, y_pred : array-like of shape (rows,)
    labels : array-like, optional
        The classes to show, in order. By default all that occur, sorted.
    sample_weight : array-like of shape (rows,), optional
    normalize : {"true", "pred", "all"}, optional
        Make each row, each column or the whole matrix sum to 1.
    """
    check_choice("normalize", normalize, (None, "true", "pred", "all"))
    classes, truth, predicted = _encode(y_true, y_pred, labels)
    side = len(classes) + 1
    if (truth == len(classes)).all():
        raise ValueError(f"None of labels={classes.tolist()} occurs in y_true.")
    weights = as_sample_weight(sample_weight, len(truth))
    cells = np.bincount(truth * side + predicted, weights, minlength=side * side)
    matrix = cells.reshape(side, side)[:-1, :-1].copy()
    if normalize is None:
        return matrix
    totals = matrix.sum(axis={"true": 1, "pred": 0, "all": None}[normalize], keepdims=True)
    return np.asarray(matrix / np.where(totals > 0, totals, 1))


def precision_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Average = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """Of the rows predicted to be in a class, the share that are.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (rows,), or (rows, labels) of 0 and 1
    labels : array-like, optional
        The classes to score, in order, unless `average` is "binary". By default all, sorted.
    pos_label : label, default=1
        The class that "binary" scores.
    average : {"binary", "micro", "macro", "weighted", None}, default="binary"
        One class of two; the classes' counts pooled; the mean over classes; that mean weighted by
        their sizes; or an array with each class's score.
    sample_weight : array-like of shape (rows,), optional
    zero_division : "warn", 0, 1 or NaN, default="warn"
        The score of a class for which it is 0 / 0. "warn" is 0 with a warning, and NaN leaves the
        class out of means.
    """
    counts = _counts_for(average, y_true, y_pred, labels, pos_label, sample_weight)
    return counts.score("precision", average, zero_division)


def recall_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Average = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """Of the rows in a class, the share predicted to be. Arguments as for `precision_score`."""
    counts = _counts_for(average, y_true, y_pred, labels, pos_label, sample_weight)
    return counts.score("recall", average, zero_division)


def f1_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Average = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """The harmonic mean of precision and recall. Arguments as for `precision_score`."""
    counts = _counts_for(average, y_true, y_pred, labels, pos_label, sample_weight)
    return counts.score("F1", average, zero_division)


class Counts(NamedTuple):
    """For each class, the rows that are in it, that are predicted to be, and both."""

    classes: Array
    actual: Array
    predicted: Array
    right: Array

    @classmethod
    def of(cls, y_true: Any, y_pred: Any, labels: Any, sample_weight: Any) -> Self:
        classes, truth, predicted = _encode(y_true, y_pred, labels)
        weights = as_sample_weight(sample_weight, len(truth))
        right = np.where(truth == predicted, truth, len(classes))
        tallies = (
            np.bincount(c, weights, len(classes) + 1)[:-1] for c in (truth, predicted, right)
        )
        return cls(classes, *tallies)

    def score(self, name: str, average: Average, zero_division: ZeroDivision) -> Any:
        """Return "precision", "recall" or "F1" for each class, or averaged over them."""
        if zero_division == zero_division:  # NaN is a valid choice too.
            check_choice("zero_division", zero_division, ("warn", 0, 1))
        right, total, cause = {
            "precision": (self.right, self.predicted, "y_pred"),
            "recall": (self.right, self.actual, "y_true"),
            "F1": (2 * self.right, self.actual + self.predicted, "y_true or y_pred"),
        }[name]
        undefined = self.classes[total == 0]
        if average == "micro":
            right, total = right.sum(keepdims=True), total.sum(keepdims=True)
        if zero_division == "warn" and not total.all():
            warnings.warn(
                UndefinedMetricWarning(
                    f"The {name} of {undefined.tolist()} is 0 / 0, as no row of {cause} has such a "
                    "label. It counts as 0; zero_division chooses another value."
                ),
                stacklevel=3,
            )
        scores = np.full(len(total), 0.0 if zero_division == "warn" else float(zero_division))
        np.divide(right, total, out=scores, where=total > 0)
        if average is None:
            return scores
        known = ~np.isnan(scores)
        if not known.any():
            return float("nan")
        weighted = average == "weighted" and self.actual[known].any()
        return float(np.average(scores[known], weights=self.actual[known] if weighted else None))


def _counts_for(
    average: Average, y_true: Any, y_pred: Any, labels: Any, pos_label: Any, sample_weight: Any
) -> Counts:
    check_choice("average", average, ("binary", "micro", "macro", "weighted", None))
    truth, predicted = label_pair(y_true, y_pred, several_outputs=True)
    if truth.ndim == 2:
        if (
            average == "binary"
            or labels is not None
            or not np.isin([truth, predicted], (0, 1)).all()
        ):
            raise ValueError(
                "Several outputs are scored as a column of 0 and 1 for each label, with no labels "
                "argument, and average='macro', 'micro', 'weighted' or None."
            )
        weights = as_sample_weight(sample_weight, len(truth))
        weights = np.ones(len(truth)) if weights is None else weights
        tallies = (weights @ marks for marks in (truth, predicted, truth * predicted))
        return Counts(np.arange(truth.shape[1]), *tallies)
    if average == "binary":
        present = np.union1d(truth, predicted).tolist()
        if len(present) > 2:
            raise ValueError(
                f"average='binary' needs two classes, but there are {len(present)}. "
                "Choose average='macro', 'micro', 'weighted' or None."
            )
        if len(present) == 2 and pos_label not in present:
            raise ValueError(f"pos_label={pos_label!r} is not a label. Choose one of {present}.")
        labels = [pos_label]
    return Counts.of(truth, predicted, labels, sample_weight)


def _encode(y_true: Any, y_pred: Any, labels: Any) -> tuple[Array, Array, Array]:
    """Return the classes and each row's two positions among them; others are one past the end."""
    truth, predicted = label_pair(y_true, y_pred)
    both = np.concatenate([truth, predicted])
    if both.dtype.kind == "i" and both.min() >= 0 and both.max() < len(both):
        occurs = np.bincount(both) > 0  # Counting small codes is far quicker than sorting them.
        classes, codes = np.flatnonzero(occurs).astype(both.dtype), (occurs.cumsum() - 1)[both]
    else:
        classes, codes = np.unique(both, return_inverse=True)
    if labels is not None:
        present, classes = classes.tolist(), as_labels(labels, "labels")
        position = {label: i for i, label in enumerate(classes.tolist())}
        if len(position) < len(classes):
            raise ValueError(f"labels names a class twice: {classes.tolist()}.")
        codes = np.array([position.get(label, len(classes)) for label in present])[codes]
    return classes, codes[: len(truth)], codes[len(truth) :]
