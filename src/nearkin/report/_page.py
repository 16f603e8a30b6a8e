"""The HTML page: no scripts, no links, and every picture inside it."""

import os
from importlib import resources

from nearkin.base._atomic import atomic_path
from nearkin.model import Model
from nearkin.report import _layout
from nearkin.tables._write import check_output

_EXAMPLES = 3
_EXAMPLE_NEIGHBORS = 5
_RANKED_COLUMNS = 30


def write_report(model: Model, path: str | os.PathLike[str]) -> None:
    """Write one self-contained HTML page on a model's decisions and scores.

    The page shows a few training rows, as example explanations.

    Parameters
    ----------
    model : Model
    path : path
        Replaced only if all goes well.
    """
    check_output(path, "report")
    import jinja2

    from nearkin.report._figures import figures

    summary = model.summary
    ranked = [each for each in summary["decisions"] if "importance" in each]
    ranked.sort(key=lambda each: -each["importance"])
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = resources.files("nearkin.report").joinpath("page.html").read_text("utf-8")
    page = environment.from_string(template).render(
        summary=summary,
        layout=_layout,
        figures=figures(summary),
        ranked=ranked[:_RANKED_COLUMNS],
        examples=[
            _layout.explanation(each, _EXAMPLE_NEIGHBORS) for each in model._examples(_EXAMPLES)
        ],
    )
    with atomic_path(path) as temporary:
        temporary.write_text(page, "utf-8")
