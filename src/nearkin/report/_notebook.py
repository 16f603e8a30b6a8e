"""Sentences and grids as a little HTML, in which all that comes from a table is text."""

from html import escape

from nearkin.base._messages import count, printable, shortened
from nearkin.report import _explanation, _layout
from nearkin.report._layout import Block, Grid, Result

_ROWS, _COLUMNS, _EXPLAINED_COLUMNS = 25, 12, 6
_LONGEST_CELL, _LONGEST_SENTENCE = 80, 600


def result_html(kind: str, result: Result) -> str:
    """Return a "model" in brief, or the result of a command."""
    if kind == "explain":
        asked = result["columns"] is not None
        choose = _explanation.other_columns if asked else _explanation.columns_that_matter
        blocks = _explanation.blocks(
            result, choose(result)[: None if asked else _EXPLAINED_COLUMNS]
        )
    else:
        blocks = _layout.LAYOUTS[kind](result)
    # Notebooks would otherwise set what stands between two dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(_html, blocks))}</div>'


def _html(block: Block) -> str:
    if isinstance(block, str):
        return f"<p>{_text(block, _LONGEST_SENTENCE)}</p>" * bool(block)
    lines = [_line(block, "th", block.header), *(_line(block, "td", r) for r in block.rows[:_ROWS])]
    sizes = (len(block.rows) - _ROWS, "more row"), (len(block.header) - _COLUMNS, "more column")
    more = " and ".join(count(n, what) for n, what in sizes if n > 0)
    below = _html(more and f"Not shown: {more}.")
    return f"{_html(block.caption)}<table>{''.join(lines)}</table>{below}"


def _line(grid: Grid, tag: str, cells: list[str]) -> str:
    sides = ("left" if side == "<" else "right" for side in grid.align[:_COLUMNS])
    shown = (
        f'<{tag} style="text-align:{side}">{_text(cell, _LONGEST_CELL)}</{tag}>'
        for side, cell in zip(sides, cells, strict=False)
    )
    return f"<tr>{''.join(shown)}</tr>"


def _text(text: str, longest: int) -> str:
    return escape(printable(shortened(text, longest)))
