"""The score to tune for, and the fuller measures that are shown beside it."""

from typing import Any

import numpy as np

from nearkin import metrics
from nearkin.base._validation import Array
from nearkin.model._rows import TrainingSet
from nearkin.model._voting import Answers
from nearkin.model_selection._scoring import SCORERS

# The names in `SCORERS` that each task can be tuned for, with its default first.
SCORINGS = {
    "classification": ("accuracy", "balanced_accuracy", "f1", "f1_macro", "roc_auc"),
    "regression": ("r2", "neg_mean_absolute_error", "neg_root_mean_squared_error"),
}
_ROC_CLASSES = 10
_ROC_POINTS = 200


class Scorer:
    """One score, over the classes of a training table.

    With two classes, "f1" is that of the rarer one; with more it is the mean over the classes.
    """

    def __init__(self, name: str, rows: TrainingSet) -> None:
        self.name = name
        self.needs_probabilities = name in ("accuracy", "balanced_accuracy", "roc_auc")
        self.weighs_classes = name in ("balanced_accuracy", "f1", "f1_macro")
        self.positive: int | None = None
        if rows.n_classes:
            sizes = np.bincount(rows.y, minlength=rows.n_classes)
            if name == "f1" and rows.n_classes == 2:
                self.positive = int(sizes[1] <= sizes[0])
            constant = sizes.argmax() if self.positive is None else self.positive
            self._constant = Answers(np.array([constant]), sizes[None] / len(rows))
        else:
            centre = np.median if name == "neg_mean_absolute_error" else np.mean
            self._constant = Answers(np.array([centre(rows.y)]), np.zeros(1))

    def __call__(self, y: Array, answers: Answers) -> float:
        """Return the score, or a neutral one where these rows leave it undefined."""
        if self.name == "roc_auc":  # Rows of one class can't be ranked, which is as good as chance.
            area = _auc(y, answers.uncertainty)
            return 0.5 if area is None else area
        if self.name.startswith("f1"):
            labels = np.flatnonzero(np.bincount(y)) if self.positive is None else [self.positive]
            return SCORERS["f1_macro"].of(y, answers.predicted, labels=labels, zero_division=0)
        if self.name == "r2" and len(y) < 2:
            return 0.0
        return SCORERS[self.name].of(y, answers.predicted)

    def merit(self, y: Array, answers: Answers) -> float:
        """Return what tuning maximises: the score, or for an accuracy a steadier form of it.

        Accuracy turns on the few rows near a boundary, so its best among many settings is largely
        luck. Taking away the Brier score, to which every row adds, chooses settings that are more
        accurate on new rows.
        """
        if not self.name.endswith("accuracy"):
            return self(y, answers)
        weights = 1 / np.bincount(y)[y] if self.weighs_classes else None
        return self(y, answers) - self.brier(y, answers, weights)

    def brier(self, y: Array, answers: Answers, weights: Array | None = None) -> float:
        """Return the mean squared error of the probabilities."""
        shares = answers.uncertainty
        brier = np.einsum("ij,ij->i", shares, shares) - 2 * shares[np.arange(len(y)), y] + 1
        return float(np.average(brier, weights=weights))

    def baseline(self, y: Array) -> float:
        """Score the best answer that ignores the columns: the commonest class, say, or the mean."""
        return self(y, self._constant.take(np.zeros(len(y), np.intp)))


def _ranked_classes(y: Array, n_classes: int) -> list[int]:
    """Return the classes that have both rows of their own and other rows to be ranked against."""
    sizes = np.bincount(y)[:n_classes]
    return [code for code in np.flatnonzero(sizes).tolist() if sizes[code] < len(y)]


def _auc(y: Array, probabilities: Array) -> float | None:
    classes = _ranked_classes(y, probabilities.shape[1])
    areas = [SCORERS["roc_auc"].of(y == code, probabilities[:, code]) for code in classes]
    return float(np.mean(areas)) if areas else None


def measure(y: Array, answers: Answers, labels: list[str]) -> dict[str, Any]:
    """Return every measure of the task, as JSON. There are no labels in regression."""
    predicted = answers.predicted
    if not labels:
        return {
            "r2": float(metrics.r2_score(y, predicted)) if len(y) > 1 else None,
            "mae": float(metrics.mean_absolute_error(y, predicted)),
            "rmse": float(metrics.root_mean_squared_error(y, predicted)),
        }
    codes = np.arange(len(labels))
    confusion = metrics.confusion_matrix(y, predicted, labels=codes)
    sizes = confusion.sum(axis=1)
    precision, recall, f1 = (
        score(y, predicted, labels=codes, average=None, zero_division=0).tolist()
        for score in (metrics.precision_score, metrics.recall_score, metrics.f1_score)
    )
    classes = zip(labels, precision, recall, f1, sizes.tolist(), strict=True)
    keys = ("label", "precision", "recall", "f1", "rows")
    return {
        "accuracy": float(metrics.accuracy_score(y, predicted)),
        "balanced_accuracy": float(np.mean(recall, where=sizes > 0)),
        "auc": _auc(y, answers.uncertainty),
        "classes": [dict(zip(keys, each, strict=True)) for each in classes],
        "confusion": confusion.tolist(),
    }


def roc_curves(y: Array, probabilities: Array, labels: list[str]) -> list[dict[str, Any]]:
    """Return the curve of the rarer of two classes, or of each of the commonest few."""
    sizes = np.bincount(y, minlength=len(labels))
    classes = sorted(_ranked_classes(y, len(labels)), key=lambda code: -sizes[code])
    curves = []
    for code in classes[1:] if len(labels) == 2 else sorted(classes[:_ROC_CLASSES]):
        false, true, _ = metrics.roc_curve(y == code, probabilities[:, code])
        shown = np.unique(np.linspace(0, len(false) - 1, _ROC_POINTS).round().astype(int))
        curves.append(
            {
                "label": labels[code],
                "auc": float(np.trapezoid(true, false)),
                "fpr": false[shown].round(4).tolist(),
                "tpr": true[shown].round(4).tolist(),
            }
        )
    return curves
