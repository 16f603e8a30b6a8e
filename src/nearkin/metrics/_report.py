"""Each class's precision, recall and F1 in one table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nearkin.metrics._classification import Average, Counts, ZeroDivision
from nearkin.metrics._inputs import label_pair

_COLUMNS = {"precision": "precision", "recall": "recall", "f1-score": "F1"}
_AVERAGES: tuple[Average, ...] = ("micro", "macro", "weighted")


def classification_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    target_names: Sequence[str] | None = None,
    sample_weight: ArrayLike | None = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """A table of each class's precision, recall, F1 and size, with their averages.

    Parameters
    ----------
    y_true, y_pred, labels, sample_weight, zero_division
        As for `precision_score`.
    target_names : sequence of str, optional
        What to call the classes, in their order.
    digits : int, default=2
        Decimal places in the text.
    output_dict : bool, default=False
        Return the unrounded figures as nested dictionaries instead of text.
    """
    counts = Counts.of(y_true, y_pred, labels, sample_weight)
    names = list(map(str, counts.classes if target_names is None else target_names))
    if len(names) != len(counts.classes):
        raise ValueError(
            f"target_names has {len(names)} names for the classes {counts.classes.tolist()}."
        )
    scores = {title: counts.score(name, None, zero_division) for title, name in _COLUMNS.items()}
    scores["support"] = counts.actual
    classes = [
        (name, {title: column[i].item() for title, column in scores.items()})
        for i, name in enumerate(names)
    ]

    already_warned = 0 if zero_division == "warn" else zero_division
    averages = {
        f"{average} avg": {
            **{t: counts.score(name, average, already_warned) for t, name in _COLUMNS.items()},
            "support": counts.actual.sum().item(),
        }
        for average in _AVERAGES
    }
    # Pooled over every class, precision, recall and F1 all equal the accuracy.
    if set(np.union1d(*label_pair(y_true, y_pred)).tolist()) <= set(counts.classes.tolist()):
        pooled = averages.pop("micro avg")
        averages = {"accuracy": {t: pooled[t] for t in ("f1-score", "support")}, **averages}

    if not output_dict:
        return _as_text([classes, list(averages.items())], digits)
    summary = {n: row["f1-score"] if n == "accuracy" else row for n, row in averages.items()}
    return dict(classes) | summary


def _as_text(blocks: list[list[tuple[str, dict[str, Any]]]], digits: int) -> str:
    width = max(len(name) for block in blocks for name, _ in block)

    def line(name: str, cells: list[Any]) -> str:
        return f"{name:>{width}} " + "".join(f" {cell:>9}" for cell in cells) + "\n"

    def figures(row: dict[str, Any]) -> list[Any]:
        return [*(f"{row[t]:.{digits}f}" if t in row else "" for t in _COLUMNS), row["support"]]

    texts = ["".join(line(name, figures(row)) for name, row in block) for block in blocks]
    return "\n".join([line("", [*_COLUMNS, "support"]), *texts])
