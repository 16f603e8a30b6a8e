"""The HTML page: no scripts, no links, and every picture inside it."""

import os
from importlib import resources
from typing import Any, Protocol

from nearkin.base._atomic import atomic_path
from nearkin.base._messages import shortened
from nearkin.base._validation import Array
from nearkin.report import _explanation, _findings, _layout
from nearkin.report._findings import Findings
from nearkin.tables import check_outputs

_EXAMPLE_COLUMNS = 6


class Model(Protocol):
    """What the page needs of a `nearkin.Model`."""

    @property
    def summary(self) -> _layout.Result: ...

    def _findings(self) -> Findings: ...


def write_report(model: Model, path: str | os.PathLike[str]) -> None:
    """Write one self-contained HTML page on how good a model is, and what it rests on.

    The page shows the used cells of a few training rows, as examples and as the worst misses.

    Parameters
    ----------
    model : Model
    path : path
        Replaced only if all goes well.
    """
    check_outputs((), report=path)
    from nearkin.report._figures import training_figures

    summary, findings = model.summary, model._findings()
    warnings = summary.get("warnings", [])
    notes = [note for note in summary["notes"] if note != summary.get("caveat")]
    write_page(
        "training.html",
        path,
        findings.mode,
        findings=findings,
        summary=summary,
        figures=training_figures(summary, findings),
        warnings=[note for note in notes if note in warnings],
        advice=[note for note in notes if note not in warnings],
        examples=[(each, _example(each)) for each in findings.examples],
    )


def write_evaluation(
    result: _layout.Result, findings: Findings, degrees: Array | None, path: str | os.PathLike[str]
) -> None:
    """Write the page of `Model.evaluate`. ``degrees`` has the rows' latitudes and longitudes."""
    from nearkin.report._figures import evaluation_figures

    figures = evaluation_figures(result, findings, degrees)
    write_page(
        "evaluation.html", path, findings.mode, findings=findings, summary=result, figures=figures
    )


def write_page(template: str, path: str | os.PathLike[str], mode: int, **values: Any) -> None:
    import jinja2

    templates = resources.files("nearkin.report") / "templates"
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: templates.joinpath(name).read_text("utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"layout": _layout, "words": _findings, "explanation": _explanation}
    environment.globals["shortened"] = shortened
    page = environment.get_template(template).render(**values)
    with atomic_path(path, mode) as temporary:
        temporary.write_text(page, "utf-8")


def _example(result: _layout.Result) -> _layout.Grid:
    """Turn an explanation's grid on its side, so that the page's width cuts off no column."""
    columns = _explanation.columns_that_matter(result)[:_EXAMPLE_COLUMNS]
    grid = _explanation.nearest(result, columns)
    rows = grid.rows[:-1] if result["reasons"] else grid.rows
    effects = grid.rows[-1] if result["reasons"] else ["effect"] + [""] * (len(grid.header) - 1)
    header, *lines = map(list, zip(grid.header, effects, *rows, strict=True))
    return _layout.Grid(grid.caption, header, lines, "<" * len(header))
