"""The page's pictures, as SVG in data addresses."""

import base64
import io
import warnings
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from nearkin import plots
from nearkin.report._layout import MAX_CONFUSION_CLASSES, Result, score_name, shortened
from nearkin.tables._text import printable

_LONGEST_LABEL = 24


def figures(summary: Result) -> dict[str, str]:
    """Return the "curve" over k and, for classes, the "confusion" matrix and the "roc" curves."""
    drawings = {"curve": _curve}
    if 0 < len(summary["metrics"].get("classes", ())) <= MAX_CONFUSION_CLASSES:
        drawings["confusion"] = _confusion
    if summary["roc"]:
        drawings["roc"] = _roc
    addresses = {}
    # The browser sets the text, so it has the glyphs that matplotlib's fonts lack.
    style: Any = {"svg.fonttype": "none", "svg.hashsalt": "nearkin"}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for name, draw in drawings.items():
            figure = Figure((9, 3.6) if name == "curve" else (4.6, 4.4), layout="constrained")
            draw(summary, figure.add_subplot())
            svg = io.BytesIO()
            figure.savefig(svg, format="svg", metadata={"Date": None})
            addresses[name] = (
                "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
            )
    return addresses


def _label(text: str) -> str:
    return shortened(printable(text), _LONGEST_LABEL)


def _curve(summary: Result, ax: Any) -> None:
    ks, scores = summary["curve"]["k"], summary["curve"]["scores"]
    curves = {name: dict(zip(ks, curve, strict=True)) for name, curve in scores.items()}
    plots.plot_score_against_k(curves, ax=ax)
    ax.axvline(summary["params"]["k"], color="gray", linestyle=":")
    ax.set(xscale="log", ylabel=score_name(summary["scoring"]))
    ax.set_xticks(ks, map(str, ks))
    ax.minorticks_off()


def _confusion(summary: Result, ax: Any) -> None:
    metrics = summary["metrics"]
    labels = [_label(each["label"]) for each in metrics["classes"]]
    plots.plot_confusion_matrix(metrics["confusion"], labels, ax=ax)


def _roc(summary: Result, ax: Any) -> None:
    for curve in summary["roc"]:
        plots.plot_roc_curve(curve["fpr"], curve["tpr"], label=_label(curve["label"]), ax=ax)
