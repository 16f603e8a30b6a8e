"""Scores and curves for how well predicted probabilities rank the rows."""

from itertools import combinations
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from nearkin.base._validation import (
    Array,
    as_labels,
    as_numbers,
    as_sample_weight,
    check_choice,
    check_same_length,
)
from nearkin.metrics._inputs import Floats, per_row


def roc_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = True,
) -> tuple[Floats, Floats, Floats]:
    """The rates of false and true positives as the threshold on the score falls.

    Parameters
    ----------
    y_true : array-like of shape (rows,)
    y_score : array-like of shape (rows,)
        Higher means more likely positive: a column of `predict_proba`, say.
    pos_label : label, optional
        The positive class. It is 1 where the labels are 0 and 1, or -1 and 1.
    sample_weight : array-like of shape (rows,), optional
    drop_intermediate : bool, default=True
        Leave out points that lie midway between their two neighbours.

    Returns
    -------
    fpr, tpr, thresholds : ndarray
        The rates among rows that score at least each threshold, the first of which is infinite.
    """
    false, true, thresholds = _tally(*_binary(y_true, y_score, pos_label, sample_weight))
    if drop_intermediate:
        keep = np.ones(len(true), dtype=bool)
        keep[1:-1] = (np.diff(false, 2) != 0) | (np.diff(true, 2) != 0)
        false, true, thresholds = false[keep], true[keep], thresholds[keep]
    return *_rates(false, true), np.r_[np.inf, thresholds]


def precision_recall_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = False,
) -> tuple[Floats, Floats, Floats]:
    """Precision and recall as the threshold on the score rises. Arguments as for `roc_curve`.

    Returns
    -------
    precision, recall, thresholds : ndarray
        The last precision and recall, 1 and 0, have no threshold.
    """
    false, true, thresholds = _tally(*_binary(y_true, y_score, pos_label, sample_weight))
    if not true[-1]:
        raise ValueError("Recall is 0 / 0, as y_true has no positive row. Check pos_label.")
    if drop_intermediate:
        keep = np.ones(len(true), dtype=bool)
        keep[1:-1] = true[2:] != true[:-2]
        false, true, thresholds = false[keep], true[keep], thresholds[keep]
    precision, recall = true / (true + false), true / true[-1]
    return np.r_[precision[::-1], 1.0], np.r_[recall[::-1], 0.0], thresholds[::-1]


def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: Literal["micro", "macro", "weighted"] | None = "macro",
    sample_weight: ArrayLike | None = None,
    max_fpr: float | None = None,
    multi_class: Literal["raise", "ovr", "ovo"] = "raise",
    labels: ArrayLike | None = None,
) -> Any:
    """The area under the ROC curve: the chance that a positive row outscores a negative one.

    Parameters
    ----------
    y_true : array-like of shape (rows,)
    y_score : array-like of shape (rows,) or (rows, classes)
        With two classes, the score of the greater label. With more, each class's probability.
    average : {"macro", "weighted", "micro", None}, default="macro"
        How the classes' areas are combined; None returns them all. "ovo" takes the first two.
    sample_weight : array-like of shape (rows,), optional
    max_fpr : float in (0, 1], optional
        With two classes: the area up to this false positive rate, rescaled so that chance is 0.5.
    multi_class : {"raise", "ovr", "ovo"}, default="raise"
        With more classes: each against the rest, or each against each other.
    labels : array-like, optional
        The class of each column of `y_score`. By default those of `y_true`, sorted.
    """
    check_choice("average", average, ("macro", "weighted", "micro", None))
    check_choice("multi_class", multi_class, ("raise", "ovr", "ovo"))
    if max_fpr is not None and not 0 < max_fpr <= 1:
        raise ValueError(f"max_fpr must be above 0 and at most 1, not {max_fpr!r}.")
    truth, scores, weights = _checked(y_true, y_score, sample_weight, several_outputs=True)
    if scores.ndim == 1:
        return _area(_in_greater_class(truth), scores, weights, max_fpr or 1)

    if multi_class == "raise":
        raise ValueError(
            f"y_score has {scores.shape[1]} columns. Choose multi_class='ovr' or 'ovo', or with "
            "two classes pass the second column alone."
        )
    if max_fpr not in (None, 1):
        raise ValueError("max_fpr applies to two classes only.")
    present = np.unique(truth)
    classes = present if labels is None else as_labels(labels, "labels")
    member = truth[:, None] == classes
    if len(classes) != scores.shape[1] or (member.sum(axis=1) != 1).any():
        raise ValueError(
            f"y_score has {scores.shape[1]} columns and y_true has the classes {present.tolist()}. "
            "Name each column's class once, in labels."
        )
    if multi_class == "ovo":
        return _each_against_each(member, scores, weights, average)
    return _each_against_the_rest(classes, member, scores, weights, average)


def _in_greater_class(truth: Array) -> Array:
    """Say which rows have the greater of two labels, without sorting them all."""
    first = truth == truth[0]
    other = truth[first.argmin()]
    if not (first | (truth == other)).all():
        raise ValueError(
            f"y_true has {len(np.unique(truth))} classes, so y_score needs a column for each, "
            "with multi_class='ovr' or 'ovo'."
        )
    return np.asarray(~first if other > truth[0] else first)


def _each_against_the_rest(
    classes: Array, member: Array, scores: Floats, weights: Floats, average: str | None
) -> Any:
    if average == "micro":
        return _area(member.ravel(), scores.ravel(), weights.repeat(len(classes)))
    sizes = weights @ member
    if average != "weighted" and not sizes.all():
        raise ValueError(
            f"The AUC of {classes[sizes == 0].tolist()} is undefined, as y_true has no such row. "
            "Use average='weighted', or stratified folds."
        )
    areas = np.array([_area(member[:, c], scores[:, c], weights) for c in np.flatnonzero(sizes)])
    if average is None:
        return areas
    return float(np.average(areas, weights=sizes[sizes > 0] if average == "weighted" else None))


def _each_against_each(
    member: Array, scores: Floats, weights: Floats, average: str | None
) -> float:
    if average not in ("macro", "weighted"):
        raise ValueError(f"multi_class='ovo' takes average='macro' or 'weighted', not {average!r}.")
    areas, sizes = [], []
    for pair in combinations(np.flatnonzero(weights @ member), 2):
        rows = member[:, pair].any(axis=1)
        both = [_area(member[rows, c], scores[rows, c], weights[rows]) for c in pair]
        areas.append(np.mean(both))
        sizes.append(weights[rows].sum())
    if not areas:
        raise ValueError("The AUC is undefined, as y_true has only one class.")
    return float(np.average(areas, weights=sizes if average == "weighted" else None))


def _area(positive: Array, scores: Floats, weights: Floats, max_fpr: float = 1) -> float:
    if max_fpr == 1 and (weights == 1).all() and positive.any() and not positive.all():
        # The share of pairs in the right order, with a tie as half a pair, needs no curve.
        true, false = np.sort(scores[positive]), np.sort(scores[~positive])
        below = sum(false.searchsorted(true, side).sum() for side in ("left", "right"))
        return float(below / (2 * len(true) * len(false)))
    fpr, tpr = _rates(*_tally(positive, scores, weights)[:2])
    if max_fpr == 1:
        return float(np.trapezoid(tpr, fpr))
    inside = fpr <= max_fpr
    edge = np.interp(max_fpr, fpr, tpr)
    area = np.trapezoid(np.r_[tpr[inside], edge], np.r_[fpr[inside], max_fpr])
    chance = max_fpr**2 / 2
    return float(0.5 + 0.5 * (area - chance) / (max_fpr - chance))


def _rates(false: Floats, true: Floats) -> tuple[Floats, Floats]:
    if not (false[-1] and true[-1]):
        raise ValueError(
            "The ROC curve is undefined, as y_true has only one class: it needs positive and "
            "negative rows. Check pos_label, or use stratified folds."
        )
    return np.r_[0, false / false[-1]], np.r_[0, true / true[-1]]


def _tally(positive: Array, scores: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the negative and positive weight at or above each distinct score, and those scores."""
    counted = weights > 0
    thresholds, rank = np.unique(scores[counted], return_inverse=True)
    false, true = (
        np.bincount(rank, (weights * side)[counted])[::-1].cumsum(dtype=np.float64)
        for side in (~positive, positive)
    )
    return false, true, thresholds[::-1]


def _binary(
    y_true: ArrayLike, y_score: ArrayLike, pos_label: Any, sample_weight: ArrayLike | None
) -> tuple[Array, Floats, Floats]:
    truth, scores, weights = _checked(y_true, y_score, sample_weight)
    if pos_label is None:
        present = set(truth.tolist())
        if not (present <= {0, 1} or present <= {-1, 1}):
            raise ValueError(f"Say which of {sorted(present)} is positive, with pos_label.")
        pos_label = 1
    return truth == pos_label, scores, weights


def _checked(
    y_true: ArrayLike,
    y_score: ArrayLike,
    sample_weight: ArrayLike | None,
    several_outputs: bool = False,
) -> tuple[Array, Floats, Floats]:
    truth = per_row(as_labels(y_true, "y_true"), "y_true")
    scores = per_row(as_numbers(y_score, "y_score"), "y_score", several_outputs=several_outputs)
    check_same_length(y_true=truth, y_score=scores)
    weights = as_sample_weight(sample_weight, len(truth))
    return truth, scores, np.ones(len(truth)) if weights is None else weights
