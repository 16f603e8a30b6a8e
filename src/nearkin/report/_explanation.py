"""The result of `Model.explain`, as sentences and a grid of the nearest rows."""

import re
from itertools import accumulate

from rich.cells import cell_len, set_cell_size

from nearkin.base._messages import count, on_command_line, printable
from nearkin.report._layout import Block, Grid, Result, amount, percent

NEAREST = 5
_MOST_OF_THE_VOTE = 0.8
_LIKELY = 0.6
_MINOR = 0.15  # A reason below this share of the largest is not put into words.
_LONGEST_NAME = 32
_LONGEST_CELL = 26


def cell(text: str) -> str:
    """Shorten a cell for display, rounding a number with many decimals."""
    if re.fullmatch(r"-?\d*\.\d{6,}(e[-+]?\d+)?", text):
        value = float(text)
        return f"{value:.0f}" if abs(value) >= 1e5 else f"{value:.6g}"
    return _fitted(text, _LONGEST_CELL)


def name(text: str) -> str:
    return _fitted(text, _LONGEST_NAME)


def _fitted(text: str, width: int) -> str:
    """Leave out the middle, as long ids and names often differ only at their ends."""
    text = printable(text)
    if cell_len(text) <= width:
        return text
    end = set_cell_size(text[::-1], width // 4)[::-1].strip()
    return f"{set_cell_size(text, width - 3 - cell_len(end)).rstrip()}...{end}"


def effect(value: float, of_classes: bool) -> str:
    """Spell a change in a probability, or in an amount."""
    if not of_classes:
        return ("+" if value > 0 else "") + amount(value, 3)
    points = round(100 * value)
    return f"{points:+} point{'s' * (abs(points) != 1)}"


def headline(result: Result) -> str:
    """Say what is predicted, and how surely."""
    who = cell(result["id"]) if result["id"] else f"Row {result['row']}"
    if result["id"] and not re.search(r"[^\W\d]", who):  # A bare number would pass for a row's.
        who = f"{name(result['id_column'])} {who}"
    start = f"{who}: {name(result['target'])} is"
    if "probabilities" not in result:
        return f"{start} predicted to be {amount(result['prediction'])}."
    label, (first, second) = cell(result["label"]), sorted(result["probabilities"].values())[:-3:-1]
    if first >= _LIKELY:
        return f"{start} likely {label} ({percent(first)})."
    rival = next(
        cell(other)
        for other, share in result["probabilities"].items()
        if share == second and other != result["label"]
    )
    return f"{start} perhaps {label} ({percent(first)}; {rival} has {percent(second)})."


def evidence(result: Result) -> str:
    """Say what the neighbours are like, against all rows."""
    neighbors = result["neighbors"]
    votes = [each["vote"] for each in neighbors]
    is_even = max(votes) - min(votes) < 1e-12
    if "probabilities" not in result:
        what = "adjusted value" if _is_adjusted(result) else "value"
        source = f"the {what} of the most similar row"
        if len(votes) > 1:
            mean = "mean" if is_even else "weighted mean"
            source = f"the {mean} of the {what}s of the {len(votes):,} most similar rows"
        return f"That is {source}; all rows average {amount(result['overall'])}."
    n, holding = len(votes), ""
    if not is_even:
        sums = enumerate(accumulate(votes), 1)
        n, held = next((n, held) for n, held in sums if held >= _MOST_OF_THE_VOTE)
        holding = f", which hold{'s' * (n == 1)} {percent(held)} of the vote,"
    agreeing = sum(each["agrees"] for each in neighbors[:n])
    verb = "is" if agreeing == 1 else "are"
    rows = f"{agreeing:,} of the {n:,} most similar rows{holding} {verb}"
    if n == 1:
        rows = f"The most similar row{holding} is{' not' * (not agreeing)}"
    weighted = " Votes for rarer classes count for more." * result["class_weighted"]
    label, overall = cell(result["label"]), percent(result["overall"])
    return f"{rows} {label}, against {overall} of all rows.{weighted}"


def reasons(result: Result) -> list[str]:
    """Name the cells that move the prediction most, for it and against it."""
    found = result["reasons"]
    if not found:
        return ["No single column moves it: the prediction is much the same with typical values."]
    major = [each for each in found if abs(each["effect"]) >= _MINOR * abs(found[0]["effect"])]
    up = [_reason(each) for each in major if each["effect"] > 0]
    down = [_reason(each) for each in major if each["effect"] < 0]
    if "probabilities" in result:
        parts = {"What moves it most": up[:3], "Against it": down[:2]}
        if found[0]["effect"] < 0:
            parts = {"What moves it most is against it": down[:2], "For it": up[:3]}
    else:
        parts = {"What raises it most": up[:3], "What lowers it most": down[:3]}
        if found[0]["effect"] < 0:
            parts = dict(reversed(parts.items()))
    return [f"{start}: {', '.join(cells)}." for start, cells in parts.items() if cells]


def _reason(reason: Result) -> str:
    value, typical = reason["value"], reason["typical"]
    is_telling = reason["kind"] != "category" and typical and typical != value
    beside = f" (typical {cell(typical)})" if is_telling else ""
    return f"{name(reason['column'])} {cell(value) or 'blank'}{beside}"


def cautions(result: Result) -> list[str]:
    """Say what else a reader must know of this row."""
    said = []
    if result["far"]:
        said.append("This row is far from all training rows, so don't trust the prediction.")
    if "too_few" in result:
        rules = [f"the same {name(each)}" for each in result["same"]]
        rules += [f"an earlier {name(result['before'])}"] if result["before"] else []
        said.append(f"Only rows with {' and '.join(rules)} may vote.")
        if result["too_few"]:
            n = len(result["neighbors"])
            said[-1] += f" There {'is' if n == 1 else 'are'} just {n}, too few to rely on."
    if result["left_out"]:
        actual = f"Its own {name(result['target'])} is {cell(result['actual'])}"
        said.append(f"This training row is predicted from the others. {actual}.")
        unseen = result["out_of_fold"]
        if unseen not in (None, result["prediction"]):
            shown = cell(str(unseen)) if "probabilities" in result else amount(unseen)
            said[-1] += f" A distance learned without it gives {shown}."
    return said


def _is_adjusted(result: Result) -> bool:
    return any(each.get("adjustment") for each in result["neighbors"])


def other_columns(result: Result) -> list[str]:
    """Return the columns that the grid could show after the id and the target."""
    first = (result["id_column"], result["target"])
    return [each for each in result["neighbors"][0]["cells"] if each not in first]


def columns_that_matter(result: Result) -> list[str]:
    """Return the reasons' columns or, if there are none, the first that the model uses."""
    used = list(result["neighbors"][0]["shares"])
    return [each["column"] for each in result["reasons"]] or used[:5]


def _names(result: Result, shown: list[Result]) -> list[str]:
    """Call rows by their ids, with their numbers where the ids don't tell them apart."""
    if not result["id_column"]:
        return [str(each["row"]) for each in shown]
    ids = [cell(each["id"]) for each in shown]
    if all(ids) and len(set(ids)) == len(ids):
        return ids
    return [f"{_fitted(each['id'], 14)} (row {each['row']})".strip() for each in shown]


def nearest(result: Result, columns: list[str], n_rows: int = NEAREST) -> Grid:
    """Return the row above its nearest neighbours, with each cell's effect below."""
    shown, rest = result["neighbors"][:n_rows], result["neighbors"][n_rows:]
    of_classes, is_adjusted = "probabilities" in result, _is_adjusted(result)
    header = [name(result["id_column"] or "Row"), name(result["target"])]
    body = [_names(result, shown), [cell(each["target"]) for each in shown]]
    if is_adjusted:
        header += ["Adjustment", "Adjusted"]
        body.append([effect(each["adjustment"], False) for each in shown])
        body.append([amount(each["adjusted"]) for each in shown])
    header.append("Vote")
    body.append([f"{each['vote']:.1%}" for each in shown])
    blanks = [""] * (len(header) - 1)
    rows = [["this row", *blanks, *(cell(result["cells"].get(each, "")) for each in columns)]]
    rows[0][1] = cell(result["actual"] or "")
    for each, *cells in zip(shown, *body, strict=True):
        rows.append([*cells, *(cell(each["cells"][column]) for column in columns)])
    effects = {each["column"]: effect(each["effect"], of_classes) for each in result["reasons"]}
    if effects.keys() & columns:
        rows.append(["effect", *blanks, *(effects.get(each, "") for each in columns)])
    caption = f"The {len(shown)} nearest rows" if len(shown) > 1 else "The nearest row"
    if held := sum(each["vote"] for each in rest):
        caption += f" ({count(len(rest), 'farther one')}: {percent(held)} of the vote"
        if not of_classes:
            mean = sum(each["vote"] * each["adjusted"] for each in rest) / held
            caption += f", averaging {amount(mean)}"
        caption += ")"
    align = "<" + ("<" if of_classes else ">") + ">" * (len(header) - 2) + "<" * len(columns)
    return Grid(caption, [*header, *map(name, columns)], rows, align)


def blocks(result: Result, columns: list[str], n_rows: int = NEAREST) -> list[Block]:
    """Lay out the explanation with these columns, and say how many others there are."""
    laid: list[Block] = [
        f"{headline(result)} {evidence(result)}",
        *cautions(result),
        *reasons(result),
        nearest(result, columns, n_rows),
    ]
    if n_hidden := len(other_columns(result)) - len(columns):
        how = 'columns= chooses what is shown, and the keys, such as "neighbors", have everything'
        if on_command_line.get():
            how = "--columns chooses what is shown, and --json has everything"
        laid.append(f"Not shown: {count(n_hidden, 'more column')}. {how}.")
    return laid
