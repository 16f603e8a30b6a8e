"""The page's pictures, as SVG in data addresses. Each is small enough to be read on a phone."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from nearkin import plots
from nearkin.base._messages import printable, shortened
from nearkin.model import Findings
from nearkin.plots._canvas import legend
from nearkin.report._findings import calibration, gains
from nearkin.report._layout import MAX_CONFUSION_CLASSES, Result, score_name

_LONGEST_LABEL = 24
_MOST_POINTS = 1500
_CURVE_POINTS = 201
_K_LABELS = 7
_DIAGONAL: dict[str, Any] = {"color": "gray", "linestyle": ":", "linewidth": 1}


def figures(summary: Result, findings: Findings) -> dict[str, str]:
    """Return the pictures that suit the task, by name."""
    drawings: dict[str, Callable[[Any], None]] = {"curve": partial(_curve, summary)}
    if findings.labels:
        drawings["gains"] = partial(_gains, findings)
        drawings["calibration"] = partial(_calibration, findings)
    else:
        drawings["predicted"] = partial(_predicted, findings)
    if 0 < len(findings.labels) <= MAX_CONFUSION_CLASSES:
        drawings["confusion"] = partial(_confusion, summary)
    if summary["roc"]:
        drawings["roc"] = partial(_roc, summary)
    addresses = {}
    # The browser sets the text, so it has the glyphs that matplotlib's fonts lack.
    style: Any = {"svg.fonttype": "none", "svg.hashsalt": "nearkin", "text.parse_math": False}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for name, draw in drawings.items():
            figure = Figure((4.6, 4), layout="constrained")
            draw(figure.add_subplot())
            svg = io.BytesIO()
            figure.savefig(svg, format="svg", metadata={"Date": None})
            addresses[name] = (
                "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
            )
    return addresses


def _label(text: str) -> str:
    return shortened(printable(text), _LONGEST_LABEL)


def _in_percent(ax: Any, xlabel: str, ylabel: str, top: float = 1) -> None:
    ax.plot([0, top], [0, top], **_DIAGONAL)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.grid(alpha=0.25)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(PercentFormatter(1))


def _gains(findings: Findings, ax: Any) -> None:
    curves, taken = gains(findings), np.linspace(0, 1, _CURVE_POINTS)
    lines = [ax.plot(taken, np.interp(taken, *curve))[0] for curve in curves.values()]
    _in_percent(ax, "rows taken, the likeliest first", "share of the class found")
    labels = [_label(findings.labels[code]) for code in curves]
    legend(ax, [*lines, ax.lines[-1]], [*labels, "a random choice"], loc="lower right")


def _calibration(findings: Findings, ax: Any) -> None:
    bins = calibration(findings)
    ax.plot(bins.said, bins.happened, "o-")
    what = "the answer" if findings.focus is None else _label(findings.labels[findings.focus])
    top = min(1, 1.2 * max(bins.said.max(), bins.happened.max(), 0.05))
    _in_percent(ax, f"predicted probability of {what}", "how often it was so", top)


def _predicted(findings: Findings, ax: Any) -> None:
    actual, predicted = findings.truth, findings.predicted
    sample = slice(None, None, -(-len(actual) // _MOST_POINTS))
    worst = [place for place, _ in findings.misses]
    (rows,) = ax.plot(actual[sample], predicted[sample], ".", alpha=0.35, markeredgewidth=0)
    (misses,) = ax.plot(actual[worst], predicted[worst], ".", color="tab:red")
    ends = [actual.min(), actual.max()]
    ax.plot(ends, ends, **_DIAGONAL)
    ax.set(xlabel="actual", ylabel="predicted")
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(MaxNLocator(4))
        axis.set_major_formatter(lambda value, _: f"{value:z,.9g}")
    which = "rows" if sample.step == 1 else "a sample of the rows"
    legend(ax, [rows, misses], [which, "the worst misses"], loc="upper left")


def _curve(summary: Result, ax: Any) -> None:
    ks, scores = summary["curve"]["k"], summary["curve"]["scores"]
    curves = {name: dict(zip(ks, curve, strict=True)) for name, curve in scores.items()}
    plots.plot_score_against_k(curves, ax=ax)
    chosen = summary["params"]["k"]
    ax.axvline(chosen, color="gray", linestyle=":")
    ax.set(
        xscale="log", xlabel="k, the number of neighbours", ylabel=score_name(summary["scoring"])
    )
    ticks = spaced([chosen, *ks])
    ax.set_xticks(ticks, map(str, ticks))
    ax.minorticks_off()


def spaced(ks: list[int]) -> list[int]:
    """Keep those values, the first by preference, whose labels have room on a log axis."""
    room, kept = np.log(max(ks) / min(ks)) / _K_LABELS, ks[:1]
    for k in ks:
        if all(abs(np.log(k / other)) > room for other in kept):
            kept.append(k)
    return sorted(kept)


def _confusion(summary: Result, ax: Any) -> None:
    metrics = summary["metrics"]
    labels = [_label(each["label"]) for each in metrics["classes"]]
    plots.plot_confusion_matrix(metrics["confusion"], labels, ax=ax)


def _roc(summary: Result, ax: Any) -> None:
    for curve in summary["roc"]:
        plots.plot_roc_curve(curve["fpr"], curve["tpr"], label=_label(curve["label"]), ax=ax)
