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
from nearkin.base._validation import Array
from nearkin.plots._canvas import legend
from nearkin.report._findings import Findings, calibration, gains
from nearkin.report._layout import MAX_CONFUSION_CLASSES, Result, score_name

_LONGEST_LABEL = 24
_MOST_POINTS = 1500
_MAP_POINTS = 10_000
_CURVE_POINTS = 201
_K_LABELS = 7
_DIAGONAL: dict[str, Any] = {"color": "gray", "linestyle": ":", "linewidth": 1}


_Drawings = dict[str, Callable[[Any], None]]


def training_figures(summary: Result, findings: Findings) -> dict[str, str]:
    """Return the pictures of a model's page, by name."""
    drawings = _for_task(summary, findings) | {"curve": partial(_curve, summary)}
    return _drawn(drawings | ({"roc": partial(_roc, summary)} if summary["roc"] else {}))


def evaluation_figures(result: Result, findings: Findings, degrees: Array | None) -> dict[str, str]:
    """Return the pictures of an evaluation's page, by name."""
    drawings, in_percent = _for_task(result, findings), bool(result.get("percent_errors"))
    if in_percent:
        drawings["percent"] = partial(_percent, findings)
    if result["periods"]:
        drawings["periods"] = partial(_periods, result)
    if degrees is not None and not findings.labels:
        drawings["map"] = partial(_map, findings, degrees, in_percent)
    return _drawn(drawings)


def _for_task(summary: Result, findings: Findings) -> _Drawings:
    if not findings.labels:
        return {"predicted": partial(_predicted, findings)}
    drawings: _Drawings = {
        "gains": partial(_gains, findings),
        "calibration": partial(_calibration, findings),
    }
    if len(findings.labels) <= MAX_CONFUSION_CLASSES:
        drawings["confusion"] = partial(_confusion, summary)
    return drawings


def _drawn(drawings: _Drawings) -> dict[str, str]:
    addresses = {}
    # The browser sets the text, so it has the glyphs that matplotlib's fonts lack.
    style: Any = {"svg.fonttype": "none", "svg.hashsalt": "nearkin", "text.parse_math": False}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for name, draw in drawings.items():
            figure = Figure((4.6, 4), layout="constrained")
            draw(figure.add_subplot())
            svg = io.BytesIO()
            figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None})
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


def _errors(findings: Findings, in_percent: bool) -> Array:
    """Return how far each prediction is too high. In percent, an amount must be above 0."""
    errors, actual = findings.predicted - findings.truth, findings.truth
    return np.asarray(100 * errors / np.where(actual > 0, actual, np.nan) if in_percent else errors)


def _percent(findings: Findings, ax: Any) -> None:
    errors = _errors(findings, True)
    errors = errors[~np.isnan(errors)]
    reach = float(np.quantile(np.abs(errors), 0.98)) or 1
    ax.hist(errors.clip(-reach, reach), np.linspace(-reach, reach, 32))
    ax.axvline(0, **_DIAGONAL)
    ax.set(xlabel="too low, or too high; the ends hold the rest", ylabel="rows")
    ax.xaxis.set_major_formatter(PercentFormatter(decimals=None if reach < 5 else 0))


def _periods(result: Result, ax: Any) -> None:
    periods = result["periods"]
    if result["task"] == "classification":
        lines = {score_name(result["scoring"]): [each["score"] for each in periods]}
        lines["baseline"] = [each["baseline"] for each in periods]
    elif all(each["percent_errors"] for each in periods):
        names = {"median": "median error", "bias": "typically too high by"}
        lines = {names[key]: [each["percent_errors"][key] for each in periods] for key in names}
        ax.yaxis.set_major_formatter(PercentFormatter())
    else:
        lines = {"MAE": [each["metrics"]["mae"] for each in periods]}
        lines["bias"] = [each["bias"] for each in periods]
    drawn = [ax.plot(values, "o-")[0] for values in lines.values()]
    ticks = range(0, len(periods), 1 + len(periods) // 9)
    ax.set_xticks(ticks, [_label(periods[at]["value"]) for at in ticks], rotation=30, ha="right")
    ax.grid(alpha=0.25)
    legend(ax, drawn, list(lines))


def _map(findings: Findings, degrees: Array, in_percent: bool, ax: Any) -> None:
    points = np.vstack([degrees, _errors(findings, in_percent)])
    latitudes, longitudes, errors = points[:, ~np.isnan(points).any(axis=0)]
    reach = float(np.quantile(np.abs(errors), 0.9)) or 1 if len(errors) else 1
    rows = slice(None, None, 1 + len(errors) // _MAP_POINTS)
    dots = ax.scatter(
        *(each[rows] for each in (longitudes, latitudes)),
        s=9,
        c=errors[rows],
        cmap="coolwarm",
        vmin=-reach,
        vmax=reach,
        linewidths=0,
        rasterized=True,
    )
    middle = np.radians(np.median(latitudes)) if len(errors) else 0
    ax.set_aspect(1 / max(np.cos(middle), 0.1), "datalim")
    ax.set(xlabel="longitude", ylabel="latitude")
    ax.xaxis.set_major_locator(MaxNLocator(4))
    label = "too low, or too high" + " (%)" * in_percent
    ax.figure.colorbar(dots, ax=ax, label=label, extend="both")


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
