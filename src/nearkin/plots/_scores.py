"""Pictures of scores. They take the numbers that `nearkin.metrics` and a grid search give."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from nearkin.base._validation import as_numbers, as_rows
from nearkin.plots._canvas import axes, colors, legend

_MOST_WRITTEN = 20  # Classes up to which the counts fit in their cells.


def plot_score_against_k(scores: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a curve of score against k for each of the other settings, and mark the best.

    Parameters
    ----------
    scores : fitted GridSearchCV, dict from k to score, or dict from a curve's name to such a dict
    """
    curves = scores if isinstance(scores, Mapping) else _curves_of(scores)
    if not all(isinstance(curve, Mapping) for curve in curves.values()):
        curves = {"": curves}
    known = [(s, k) for curve in curves.values() for k, s in curve.items() if not np.isnan(s)]
    if not known:
        raise ValueError("There is no score to draw.")
    ax = axes(ax)
    lines = {
        name: ax.plot(*zip(*sorted(curve.items()), strict=True), ".-", color=color)[0]
        for (name, curve), color in zip(curves.items(), colors(len(curves)), strict=True)
    }
    lines.pop("", None)
    best, k = max(known, key=lambda pair: pair[0])
    [ring] = ax.plot(k, best, "o", markersize=11, markerfacecolor="none", color="black")
    legend(ax, [*lines.values(), ring], [*lines, f"best: {best:.3g} at k = {k}"])
    ax.set(xlabel="k", ylabel="score")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def _curves_of(search: Any) -> dict[str, dict[int, float]]:
    if not hasattr(search, "cv_results_"):
        raise ValueError("scores must be a fitted GridSearchCV, or a dict from k to score.")
    results = search.cv_results_
    means = results.get(f"mean_test_{search.refit}")
    if means is None:
        means = next(values for name, values in results.items() if name.startswith("mean_test_"))
    curves: dict[str, dict[int, float]] = {}
    for params, score in zip(results["params"], means, strict=True):
        short = {name.rpartition("__")[2]: value for name, value in params.items()}
        if (k := short.pop("n_neighbors", None)) is not None:
            curves.setdefault(", ".join(f"{n}={v}" for n, v in short.items()), {})[k] = score
    if not curves:
        raise ValueError("The search did not vary n_neighbors.")
    return curves


def plot_confusion_matrix(matrix: Any, labels: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the result of `confusion_matrix`, shaded by each cell's share of its true class.

    Parameters
    ----------
    matrix : array-like of shape (classes, classes)
    labels : sequence, optional
        The classes in the matrix's order, such as a classifier's ``classes_``.
    """
    counts = as_rows(matrix, "matrix")
    names = list(map(str, range(len(counts)) if labels is None else labels))
    if counts.shape != (len(names), len(names)):
        raise ValueError(f"matrix has shape {counts.shape}, but there are {len(names)} labels.")
    totals = counts.sum(axis=1, keepdims=True)
    shares = counts / np.where(totals > 0, totals, 1)
    ax = axes(ax)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    size = min(10, 110 / len(names) + 1)
    digits = 0 if (counts % 1 == 0).all() else 2
    if len(names) <= _MOST_WRITTEN:
        for (row, column), count in np.ndenumerate(counts):
            ink = "white" if shares[row, column] > 0.55 else "black"
            ax.text(
                column, row, f"{count:.{digits}f}", color=ink, size=size, ha="center", va="center"
            )
    crowded = max(map(len, names)) * len(names) > 36
    slant: dict[str, Any] = (
        {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    )
    ax.set_xticks(range(len(names)), names, parse_math=False, size=size, **slant)
    ax.set_yticks(range(len(names)), names, parse_math=False, size=size)
    ax.set(xlabel="predicted class", ylabel="true class")
    return ax


def plot_roc_curve(fpr: Any, tpr: Any, *, label: Any = None, ax: Axes | None = None) -> Axes:
    """Draw the rates from `roc_curve`, with their area. Call it again to add another curve."""
    fpr, tpr = as_numbers(fpr, "fpr"), as_numbers(tpr, "tpr")
    ax = axes(ax)
    if not ax.lines:
        ax.plot([0, 1], [0, 1], color="gray", linestyle=":", linewidth=1)
    ax.set(xlabel="false positive rate", ylabel="true positive rate")
    return _add_curve(ax, fpr, tpr, label, f"AUC {np.trapezoid(tpr, fpr):.3f}", "default")


def plot_precision_recall_curve(
    precision: Any, recall: Any, *, label: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw the result of `precision_recall_curve`, with its average precision."""
    precision, recall = as_numbers(precision, "precision"), as_numbers(recall, "recall")
    ax = axes(ax)
    ax.set(xlabel="recall", ylabel="precision")
    summary = f"average precision {-np.diff(recall) @ precision[:-1]:.3f}"
    return _add_curve(ax, recall, precision, label, summary, "steps-post")


def _add_curve(ax: Axes, x: Any, y: Any, label: Any, summary: str, style: str) -> Axes:
    ax.plot(x, y, drawstyle=style, label=summary if label is None else f"{label}: {summary}")
    curves = [
        line for line in ax.lines if not str(line.get_label()).startswith("_child")
    ]  # Unlabelled.
    legend(ax, curves, [curve.get_label() for curve in curves], loc="lower center")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    return ax
