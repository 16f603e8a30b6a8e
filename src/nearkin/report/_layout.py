"""Results as sentences and grids of plain text, for the terminal and the page alike."""

from collections.abc import Callable
from itertools import groupby
from typing import Any, NamedTuple

from nearkin.base._messages import count, listed

Result = dict[str, Any]

MAX_CONFUSION_CLASSES = 30
_MAX_COLUMNS = 60
_MAX_SEGMENTS = 50
_SCORE_NAMES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "f1": "F1",
    "f1_macro": "Macro F1",
    "roc_auc": "AUC",
    "auc": "AUC",
    "r2": "R²",
    "neg_mean_absolute_error": "Negated MAE",
    "neg_root_mean_squared_error": "Negated RMSE",
    "mae": "MAE",
    "rmse": "RMSE",
}


class Grid(NamedTuple):
    """A table whose first column names its rows. ``align`` has "<" or ">" for each column."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    align: str


Block = str | Grid


def number(value: float) -> str:
    """Spell a score or an amount to a useful precision."""
    if value and abs(value) < 0.01:
        return f"{value:.3g}"
    return f"{value:,.3f}" if abs(value) < 100 else f"{value:,.1f}"


def amount(value: float, digits: int = 5) -> str:
    """Spell an amount for a sentence: whole if it is large, or else to so many digits."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:z,.{digits}g}"


def percent(share: float) -> str:
    """Spell a share, and round none to all or to nothing."""
    if 0 < share < 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def score(value: float, name: str) -> str:
    """Spell a score: errors are amounts, and the others have three decimals."""
    is_error = name.startswith("neg_") or name in ("mae", "rmse")
    return number(value) if is_error else f"{value:z.3f}"


def score_name(name: str) -> str:
    return _SCORE_NAMES[name]


def shape(result: Result) -> str:
    return f"{count(result['rows'], 'row')} x {count(result['columns'], 'column')}"


def settings(summary: Result) -> str:
    params = summary["params"]
    if params.get("distance") == "learned":
        parts = [f"k = {params['k']}", f"a learned distance on {params['axes']} axes"]
        parts.append(f"{params['weights']} weights at temperature {params['temperature']:.3g}")
        if params.get("adjustment"):
            parts.append(f"neighbours adjusted for {params['adjustment']:.0%} of their differences")
        if params.get("log_target"):
            parts.append("the target on a log scale")
    else:
        parts = [f"k = {params['k']}", f"p = {params['p']}", f"{params['weights']} weights"]
        parts.append("no scaler" if params["scaler"] == "none" else f"{params['scaler']} scaler")
    if isinstance(class_weight := params.get("class_weight"), dict):
        parts.append(
            "classes weighted " + ", ".join(f"{c}: {w:g}" for c, w in class_weight.items())
        )
    elif class_weight:
        parts.append("balanced classes")
    return ", ".join(parts)


def baseline(result: Result) -> str:
    """Say what the baseline answers."""
    if result["task"] == "regression":
        median = result["scoring"] == "neg_mean_absolute_error"
        return f"always the {'median' if median else 'mean'}"
    rare = result["scoring"] == "f1" and len(result["metrics"]["classes"]) == 2
    return f"always the {'rarer' if rare else 'commonest'} class"


def other_scores(result: Result) -> dict[str, str]:
    """Return the task's single-number measures, but for the one that was tuned for."""
    return {
        score_name(name): score(value, name)
        for name, value in result["metrics"].items()
        if isinstance(value, float) and score_name(name) != score_name(result["scoring"])
    }


def decisions(result: Result) -> Grid:
    """Return what was done with each column. A wide table's plain ones are only counted."""
    columns = result["decisions"]
    weighted = any(each.get("weight", 0) not in (0, 1) for each in columns)
    plain = [each for each in columns if each["used"] and each["reason"] == "scaled"]
    hidden = {each["name"] for each in plain[_MAX_COLUMNS:]}
    rows = []
    for each in columns:
        use = "yes" if each["used"] else "0" if weighted else "no"
        if each["kind"] == "target":
            use = ""
        if weighted and each["used"]:
            use = f"{each['weight']:g}"
        if each["name"] not in hidden:
            rows.append([each["name"], each["kind"], use, each["reason"]])
    if hidden:
        rows.append([f"({len(hidden):,} more)", "number", "" if weighted else "yes", "scaled"])
    caption = "A weight multiplies a column's differences in the distance: at 0.5 they count half."
    header = ["Column", "Kind", "Weight" if weighted else "Used", "Decision"]
    return Grid(caption if weighted else "", header, rows, "<<<<")


def classes(metrics: Result) -> Grid:
    rows = [
        [
            each["label"],
            *(f"{each[key]:.3f}" for key in ("precision", "recall", "f1")),
            f"{each['rows']:,}",
        ]
        for each in metrics["classes"]
    ]
    return Grid("", ["Class", "Precision", "Recall", "F1", "Rows"], rows, "<>>>>")


def _confusion(metrics: Result) -> Block:
    labels = [each["label"] for each in metrics["classes"]]
    if len(labels) > MAX_CONFUSION_CLASSES:
        return "The confusion matrix is too large to show; --json has it."
    rows = [
        [label, *(f"{n:,}" for n in row)]
        for label, row in zip(labels, metrics["confusion"], strict=True)
    ]
    caption = "Confusion matrix (true class by row, predicted by column)"
    return Grid(caption, ["", *labels], rows, "<" + ">" * len(labels))


def coverage(result: Result) -> str:
    asked, covered, size = (result["coverage"][key] for key in ("asked", "covered", "mean_size"))
    what, how_large = "label sets", f"have {size:.2f} labels"
    if result["task"] == "regression":
        what, how_large = "intervals", f"are {amount(size, 3)} wide"
    return (
        f"Coverage: the {100 * asked:g}% {what} hold the truth for {covered:.1%} of the rows, and "
        f"{how_large} on average"
    )


def percent_errors(result: Result) -> str:
    errors = result["percent_errors"]
    side = "high" if errors["bias"] > 0 else "low"
    return (
        f"Half of the predictions are within {errors['median']:.1f}% of the actual value. They are "
        f"off by {errors['mean']:.1f}% on average, and typically {abs(errors['bias']):.1f}% too "
        f"{side}."
    )


def segments(result: Result, found: list[Result], most: int | None = _MAX_SEGMENTS) -> list[Grid]:
    """Return a grid for each column's segments, or for its ``most`` largest."""
    grids = []
    for column, group in groupby(found, lambda each: each["column"]):
        shown = every = list(group)
        if most and len(every) > most:
            shown = sorted(every, key=lambda each: -each["rows"])[:most]
        lines = [_segment(result, each) for each in shown]
        rows = [[each["value"], *line.values()] for each, line in zip(shown, lines, strict=True)]
        caption = f"The {most} largest of {len(every):,} segments" * (shown is not every)
        grids.append(Grid(caption, [column, *lines[0]], rows, "<" + ">" * len(lines[0])))
    return grids


def _segment(result: Result, each: Result) -> dict[str, str]:
    """Amounts show their errors, as an R² within a narrow segment says little."""
    cells, name = {"Rows": f"{each['rows']:,}"}, result["scoring"]
    if result["task"] == "classification":
        cells |= {score_name(name): score(each["score"], name)}
        cells |= {"Baseline": score(each["baseline"], name)}
        for other in "accuracy", "auc":
            value = each["metrics"][other]
            cells.setdefault(score_name(other), "" if value is None else score(value, other))
    else:
        cells["MAE"] = amount(each["metrics"]["mae"], 3)
        cells["Bias"] = "+" * (each["bias"] > 0) + amount(each["bias"], 3)
        if result["percent_errors"]:
            errors = each["percent_errors"]
            cells["Median error"] = f"{errors['median']:.1f}%" if errors else ""
    if "coverage" in each:
        cells["Covered"] = f"{each['coverage']['covered']:.0%}"
    return cells


def _scores(result: Result, source: str) -> list[Block]:
    name = result["scoring"]
    lines = [
        f"{score_name(name)}: {score(result['score'], name)} {source}",
        *([result["caveat"]] if result.get("caveat") else []),
        f"Baseline: {score(result['baseline'], name)} ({baseline(result)})",
        ", ".join(f"{other} {value}" for other, value in other_scores(result).items()),
        *([percent_errors(result)] if result.get("percent_errors") else []),
        *([coverage(result)] if "coverage" in result else []),
    ]
    metrics = result["metrics"]
    if name == "r2" and metrics["r2"] is None:
        lines[:2] = [f"Scores {source}, which is too few for R²"]
    return [*lines, *([classes(metrics), _confusion(metrics)] if "classes" in metrics else [])]


def training(summary: Result) -> list[Block]:
    """Lay out `Model.summary`."""
    spread = score(summary["spread"], summary["scoring"])
    return [
        f"{summary['file']}: {shape(summary)}",
        f"Target: {summary['target']} ({summary['task']})",
        decisions(summary),
        f"Settings: {settings(summary)}",
        *_scores(summary, f"± {spread} on rows that tuning never saw ({summary['validation']})"),
    ]


def scored_rows(result: Result) -> str:
    far = f", {result['far']:,} of them far from all training rows" if result["far"] else ""
    if n := result["training_rows"]:
        far += f" ({count(n, 'training row')}, each predicted without itself)"
    return f"on {count(result['rows'], 'row')}{far}"


def evaluation(result: Result) -> list[Block]:
    """Lay out the result of `Model.evaluate`, or of `Model.add`."""
    source = scored_rows(result) + ", predicted before adding" * ("updates" in result)
    return [
        f"Target: {result['target']} ({result['task']})",
        *_scores(result, source),
        *segments(result, result.get("segments", [])),
        *_updates(result),
    ]


def _updates(result: Result) -> list[Block]:
    if not (updates := result.get("updates")):
        return []
    line = f"Since training: {count(updates['added'], 'row')} added, {updates['removed']:,} removed"
    if updates["score"] is not None:
        name = result["scoring"]
        line += (
            f"; {score_name(name)} {score(updates['score'], name)} on the last "
            f"{updates['recent_rows']:,} (baseline {score(updates['baseline'], name)})"
        )
    return [line]


def update(result: Result) -> list[Block]:
    """Lay out what ``nearkin update`` did. It has scores only if it added rows."""
    return evaluation(result) if "score" in result else _updates(result)


def model(summary: Result) -> list[Block]:
    """Say in a few lines what a model is."""
    name, used = summary["scoring"], [each["name"] for each in summary["decisions"] if each["used"]]
    return [
        f"A model of {summary['target']}, from {count(summary['training_rows'], 'row')}",
        f"Columns: {listed(used, 12)}",
        f"Settings: {settings(summary)}",
        f"{score_name(name)}: {score(summary['score'], name)} on rows that tuning never saw; "
        f"baseline {score(summary['baseline'], name)}",
        *([summary["caveat"]] if summary.get("caveat") else []),
        *_updates(summary),
    ]


def inspection(result: Result) -> list[Block]:
    """Lay out the result of `nearkin.inspect`."""
    if result["kind"] == "model":
        return [
            f"A model that contains {count(result['training_rows'], 'training row')}",
            *_updates(result),
            *training(result),
        ]
    if result["kind"] == "index":
        return [f"An index of {shape(result)}, metric {result['metric']}"]
    return [f"{result['file']}: {shape(result)}", decisions(result)]


LAYOUTS: dict[str, Callable[[Result], list[Block]]] = {
    "train": training,
    "evaluate": evaluation,
    "update": update,
    "inspect": inspection,
    "model": model,
}
