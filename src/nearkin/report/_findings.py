"""What a decision needs from a model, in words: how good it is, where it errs, what matters."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.report._explanation import cell, effect, name
from nearkin.report._layout import Grid, Result, amount, baseline, percent, score, score_name

_GAINS_CLASSES = 5
_BINS = 10
_ROWS_PER_BIN = 30
_TOP = 0.2
_WEAK = 0.25
_STEADY = 0.7  # Of a curve's rises and falls, so much must go one way for it to have a direction.


class Influence(NamedTuple):
    """How a column moves one output: the ``effects`` of some ``cells``, which ascend if ordered."""

    name: str
    kind: str
    strength: float
    output: int
    cells: list[str]
    effects: Array
    is_ordered: bool


class Findings(NamedTuple):
    """The answers that gave the score, and what stands out in them.

    ``truth`` and ``predicted`` hold class codes or amounts, and ``probabilities`` is None for
    amounts. ``focus`` is the rarer of two classes. A miss is a place in them, and a name. The
    page is no more readable than ``mode``.
    """

    target: str
    labels: list[str]
    focus: int | None
    truth: Array
    predicted: Array
    probabilities: Array | None
    id_column: str | None
    misses: list[tuple[int, str]]
    mode: int = 0o666
    influences: Sequence[Influence] = ()
    n_used: int = 0
    examples: Sequence[Result] = ()


class Bins(NamedTuple):
    """Rows with like probabilities: their mean, the share that came true, and their number."""

    said: Array
    happened: Array
    sizes: Array


def _class(findings: Findings, label: str) -> str:
    """Name a class in a sentence. One such as 1 or Yes says little without its column."""
    is_bare = re.fullmatch(r"[-\d.]+|yes|no|true|false|.", label, re.IGNORECASE)
    return f"{name(findings.target)} = {cell(label)}" if is_bare else cell(label)


def verdict(summary: Result, findings: Findings) -> list[str]:
    """Compare the model with the baseline. The first sentence is the conclusion."""
    scoring, metrics = summary["scoring"], summary["metrics"]
    own, base = summary["score"], summary["baseline"]
    best = 0.0 if scoring.startswith("neg_") else 1.0
    closed = (own - base) / (best - base) if base < best else 0.0
    if own <= base + 2 * summary["spread"] / np.sqrt(5):
        conclusion = "The model does not clearly beat a guess that ignores every column."
    else:
        degree = "far" if closed >= 0.6 else "clearly" if closed >= 0.15 else "only a little"
        conclusion = f"The model does {degree} better than a guess that ignores every column."
    if "accuracy" in metrics:
        commonest = max(metrics["classes"], key=lambda each: each["rows"])
        share = commonest["rows"] / sum(each["rows"] for each in metrics["classes"])
        plain = (
            f"It is right for {metrics['accuracy']:.1%} of rows that it has not seen; always "
            f"answering {cell(commonest['label'])} is right for {share:.1%}."
        )
        if len(metrics["classes"]) == 2:
            rare = next(each for each in metrics["classes"] if each is not commonest)
            found, label = percent(rare["recall"]), _class(findings, rare["label"])
            plain += f" It finds {found} of the rows with {label}"
            right = f", and is right {percent(rare['precision'])} of the times that it says so"
            plain += right * bool(rare["recall"]) + "."
    else:
        guess = np.abs(findings.truth - findings.truth.mean()).mean()
        plain = (
            f"On rows that it has not seen, it is off by {amount(metrics['mae'], 3)} on average; "
            f"always answering the mean is off by {amount(guess, 3)}."
        )
        if (metrics["r2"] or 0) > 0:
            plain += f" It accounts for {percent(metrics['r2'])} of the variance."
    if scoring not in ("accuracy", "r2"):
        plain += (
            f" It was tuned for {score_name(scoring)}, which is {score(own, scoring)}, against "
            f"{score(base, scoring)} for {baseline(summary)}."
        )
    return [conclusion, plain]


def gains(findings: Findings) -> dict[int, tuple[Array, Array]]:
    """Return, for a few classes, the shares of rows taken, likeliest first, and of the class found.

    Rows with equal probabilities are taken together.
    """
    assert findings.probabilities is not None
    commonest = np.argsort(-np.bincount(findings.truth), kind="stable")[:_GAINS_CLASSES]
    curves = {}
    for code in commonest.tolist() if findings.focus is None else [findings.focus]:
        ranks = np.unique(-findings.probabilities[:, code], return_inverse=True)[1]
        taken = np.r_[0, np.bincount(ranks).cumsum()]
        found = np.r_[0, np.bincount(ranks, findings.truth == code).cumsum()]
        curves[code] = taken / taken[-1], found / max(found[-1], 1)
    return curves


def gains_sentence(findings: Findings) -> str:
    code, curve = next(iter(gains(findings).items()))
    label = _class(findings, findings.labels[code])
    return (
        f"The {_TOP:.0%} of rows that the model ranks highest for {label} hold "
        f"{percent(np.interp(_TOP, *curve))} of all such rows. A random choice holds {_TOP:.0%}."
    )


def calibration(findings: Findings) -> Bins:
    """Bin the probability of the rarer of two classes, or else that of the predicted class."""
    assert findings.probabilities is not None
    rows = np.arange(len(findings.truth))
    codes = findings.predicted if findings.focus is None else findings.focus
    said, happened = findings.probabilities[rows, codes], findings.truth == codes
    n_bins = int(np.clip(len(rows) // _ROWS_PER_BIN, 2, _BINS))
    edges = np.quantile(said, np.arange(1, n_bins) / n_bins)
    bins = np.searchsorted(edges, said) + np.searchsorted(edges, said, "right")
    bins = np.unique(bins, return_inverse=True)[1]
    sizes = np.bincount(bins)
    return Bins(np.bincount(bins, said) / sizes, np.bincount(bins, happened) / sizes, sizes)


def calibration_sentence(findings: Findings) -> str:
    bins = calibration(findings)
    gap = np.average(np.abs(bins.said - bins.happened), weights=bins.sizes)
    focus = findings.focus
    what = "its answer" if focus is None else _class(findings, findings.labels[focus])
    return (
        f"Where the model gives {what} about {percent(bins.said[-1])}, that is right for "
        f"{percent(bins.happened[-1])} of the rows. Over all rows, its probabilities are off by "
        f"{100 * gap:.1f} points on average. On the dotted line they would be exact."
    )


def errors_sentence(findings: Findings) -> str:
    half, most = np.quantile(np.abs(findings.truth - findings.predicted), [0.5, 0.9])
    return (
        f"Half of the predictions are within {amount(half, 3)} of the actual value, and nine in "
        f"ten within {amount(most, 3)}. On the dotted line they would be exact."
    )


def misses(findings: Findings) -> Grid:
    """Return the rows that the other rows predict worst."""
    rows = []
    for place, called in findings.misses:
        actual, predicted = findings.truth[place], findings.predicted[place]
        if findings.probabilities is None:
            cells = [amount(actual), amount(predicted), effect(predicted - actual, False)]
        else:
            cells = [cell(findings.labels[code]) for code in (actual, predicted)]
            cells.append(percent(findings.probabilities[place, predicted]))
        rows.append([cell(called), *cells])
    last, align = ("Error", "<>>>") if findings.probabilities is None else ("Probability", "<<<>")
    return Grid("", [name(findings.id_column or "Row"), "Actual", "Predicted", last], rows, align)


def misses_scope(summary: Result, findings: Findings) -> str:
    """Say which rows the misses are from, unless that is all of them."""
    if "validation" not in summary or "updates" in summary:
        return ""
    n, total = len(findings.truth), summary["training_rows"]
    which = "the later periods" if "later period" in summary["validation"] else "the hold-out"
    return f" This covers only {which}: {n:,} of the {total:,} rows." if n < total else ""


def strength(influence: Influence, findings: Findings) -> str:
    if findings.labels:
        return f"{100 * influence.strength:.1f} points"
    return amount(influence.strength, 3)


def direction(influence: Influence, findings: Findings) -> str:
    """Say which of a column's values raise the prediction, and which lower it."""
    effects, cells = influence.effects, [cell(each) or "blank" for each in influence.cells]
    span = np.ptp(effects)
    floor = 0.005 * (1 if findings.labels else findings.truth.std())
    if max(span, influence.strength) < floor:
        return "Hardly any effect."
    if span < influence.strength:
        if influence.strength < _WEAK * findings.influences[0].strength:
            return "Little effect, and in no one direction."
        return "No direction of its own: its effect depends on other columns."
    if influence.kind == "text":
        return "It depends on the words."
    if influence.kind == "vector":
        return "It depends on the vector as a whole."
    what = "the prediction"
    if findings.labels:
        what = f"the chance of {_class(findings, findings.labels[influence.output])}"
    sizes = [effect(each, bool(findings.labels)) for each in effects]
    net = effects[-1] - effects[0]
    if influence.is_ordered and abs(net) > _STEADY * np.abs(np.diff(effects)).sum():
        start = "Later dates" if influence.kind == "date" else "Higher values"
        verb = "raise" if net > 0 else "lower"
        return f"{start} {verb} {what}: {sizes[0]} at {cells[0]}, {sizes[-1]} at {cells[-1]}."
    high, low = int(effects.argmax()), int(effects.argmin())
    if influence.is_ordered:
        return (
            f"{what[0].upper()}{what[1:]} is highest at {cells[high]} ({sizes[high]}) and lowest "
            f"at {cells[low]} ({sizes[low]})."
        )
    return (
        f'"{cells[high]}" raises {what} ({sizes[high]}); "{cells[low]}" lowers it ({sizes[low]}).'
    )
