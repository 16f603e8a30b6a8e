"""The HTML page: no scripts, no links, and every picture inside it."""

import os
from importlib import resources

from nearkin.base._atomic import atomic_path
from nearkin.base._messages import shortened
from nearkin.model import Model, findings_of, mode_of
from nearkin.report import _explanation, _findings, _layout
from nearkin.tables import check_output

_EXAMPLE_COLUMNS = 6


def write_report(model: Model, path: str | os.PathLike[str]) -> None:
    """Write one self-contained HTML page on how good a model is, and what it rests on.

    The page shows the used cells of a few training rows, as examples and as the worst misses.

    Parameters
    ----------
    model : Model
    path : path
        Replaced only if all goes well.
    """
    check_output(path, "report")
    import jinja2

    from nearkin.report._figures import figures

    summary, findings = model.summary, findings_of(model)
    warnings = summary.get("warnings", [])
    notes = [note for note in summary["notes"] if note != summary.get("caveat")]
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = resources.files("nearkin.report").joinpath("page.html").read_text("utf-8")
    page = environment.from_string(template).render(
        summary=summary,
        layout=_layout,
        shortened=shortened,
        words=_findings,
        explanation=_explanation,
        findings=findings,
        figures=figures(summary, findings),
        warnings=[note for note in notes if note in warnings],
        advice=[note for note in notes if note not in warnings],
        examples=[(each, _example(each)) for each in findings.examples],
    )
    with atomic_path(path, mode_of(model)) as temporary:
        temporary.write_text(page, "utf-8")


def _example(result: _layout.Result) -> _layout.Grid:
    """Turn an explanation's grid on its side, so that the page's width cuts off no column."""
    columns = _explanation.columns_that_matter(result)[:_EXAMPLE_COLUMNS]
    grid = _explanation.nearest(result, columns)
    rows = grid.rows[:-1] if result["reasons"] else grid.rows
    effects = grid.rows[-1] if result["reasons"] else ["effect"] + [""] * (len(grid.header) - 1)
    header, *lines = map(list, zip(grid.header, effects, *rows, strict=True))
    return _layout.Grid(grid.caption, header, lines, "<" * len(header))
