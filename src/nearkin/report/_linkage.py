"""The page of `link`: the entities' sizes, the weights, and pairs to review."""

import os

from nearkin.report._layout import Grid, Result, percent
from nearkin.report._page import write_page

_SIZES = [(1, 1), (2, 2), (3, 3), (4, 5), (6, 10), (11, 100)]


def write_linkage(summary: Result, mode: int, path: str | os.PathLike[str]) -> None:
    """Write the page, in a file that is no more readable than ``mode``."""
    header = ["Column", "Equal and rare", "Equal and common"]
    header += [f"{each}% alike" for each in summary["similarities"]]
    rows = [[name, *map(_bits, weights)] for name, weights in summary["weights"]]
    write_page(
        "linkage.html",
        path,
        mode,
        summary=summary,
        sizes=_sizes(summary["sizes"], summary["rows"]),
        weights=Grid("", header, rows, "<".ljust(len(header), ">")),
        pairs=[_pair(each, summary["files"]) for each in summary["pairs"]],
    )


def _bits(weight: float | None) -> str:
    return "" if weight is None else f"{weight:+z.1f}"


def _sizes(counts: dict[int, int], n_rows: int) -> Grid:
    rows = []
    for least, most in [*_SIZES, (_SIZES[-1][1] + 1, n_rows)]:
        if sizes := [size for size in counts if least <= size <= most]:
            span = " to ".join(f"{size:,}" for size in sorted({min(sizes), max(sizes)}))
            held = sum(size * counts[size] for size in sizes)
            rows.append([span, f"{sum(map(counts.__getitem__, sizes)):,}", percent(held / n_rows)])
    return Grid("", ["Rows in the entity", "Entities", "Share of all rows"], rows, "<>>")


def _pair(pair: Result, files: list[str]) -> Grid:
    first, second = pair["rows"]
    names = [f"Row {first}", f"Row {second}"]
    if len(files) > 1:
        names = [f"{name} of {file}" for name, file in zip(names, files, strict=True)]
    rows = [[*cells, _bits(weight)] for *cells, weight in pair["columns"]]
    if pair["related"] <= -1:
        rows.append(["like related rows", "", "", "", _bits(pair["related"])])
    caption = (
        f"Rows {first} and {second} are {'' if pair['linked'] else 'not '}linked, with a "
        f"probability of {percent(pair['probability'])} of being the same"
    )
    return Grid(caption, ["Column", *names, "Agreement", "Weight"], rows, "<<<<>")
