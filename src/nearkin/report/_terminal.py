"""Sentences and grids as aligned text, in which nothing from a table can drive the terminal."""

import shutil
from collections.abc import Iterator

from rich.cells import cell_len, chop_cells

from nearkin.base._messages import printable, shortened
from nearkin.report import _explanation, _layout
from nearkin.report._layout import Block, Grid, Result

_GAP = "  "
_LONGEST_CELL = 120
_SCREEN_WIDTH, _SCREEN_LINES = 100, 30
_FEW = 3


def as_text(blocks: list[Block], width: int | None = None) -> str:
    """Return the blocks as lines, with a blank one around each grid. None exceeds a ``width``."""
    page = width or shutil.get_terminal_size((120, 24)).columns
    lines: list[str] = []
    for block in blocks:
        if isinstance(block, str):
            lines += _wrapped(printable(block), width) if width else [printable(block)]
        else:
            lines += [""] * bool(lines and lines[-1])
            if block.caption:
                lines += _wrapped(block.caption, page)
            lines += _grid_lines(block, page, may_run_over=not width)
    return "\n".join(lines).rstrip()


def result_text(command: str, result: Result) -> str:
    """Return the result of a command as text."""
    if command == "explain":
        return explanation_text(result)
    return as_text(_layout.LAYOUTS[command](result))


def explanation_text(result: Result) -> str:
    """Return an explanation with the columns asked for, or as many as fit on one screen."""
    width = min(_SCREEN_WIDTH, shutil.get_terminal_size((_SCREEN_WIDTH, 24)).columns)
    if result["columns"] is not None:
        return as_text(_explanation.blocks(result, _explanation.other_columns(result)), width)
    columns = _explanation.columns_that_matter(result)
    # Columns give way first, down to a few; then rows; and only then the rest of the columns.
    few = min(_FEW, len(columns))
    sizes = [(n, _explanation.NEAREST) for n in range(len(columns), few, -1)]
    sizes += [(few, n) for n in range(_explanation.NEAREST, _FEW, -1)]
    sizes += [(n, _FEW) for n in range(few, 0, -1)]
    for n_columns, n_rows in sizes:
        text = as_text(_explanation.blocks(result, columns[:n_columns], n_rows), width)
        if text.count("\n") < _SCREEN_LINES:
            break
    return text


def _wrapped(text: str, width: int) -> list[str]:
    lines: list[str] = []
    for word in (part for each in text.split(" ") for part in chop_cells(each, width)):
        if lines and cell_len(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def _grid_lines(grid: Grid, width: int, may_run_over: bool) -> Iterator[str]:
    """Draw a grid, in several bands with its first column repeated if it is wider than the page."""
    first, *others = map(_padded, zip(grid.header, *grid.rows, strict=True), grid.align)
    bands = [[first]]
    for column in others:
        used = sum(cell_len(each[0]) + len(_GAP) for each in bands[-1])
        # A last column of prose may run over, as the terminal wraps it legibly.
        prose = may_run_over and column is others[-1] and grid.align[-1] == "<"
        if len(bands[-1]) > 1 and used + cell_len(column[0]) > width and not prose:
            bands.append([first])
        bands[-1].append(column)
    for band in bands:
        yield from (_GAP.join(cells).rstrip() for cells in zip(*band, strict=True))
        yield ""


def _padded(cells: tuple[str, ...], align: str) -> list[str]:
    texts = [printable(shortened(cell, _LONGEST_CELL)) for cell in cells]
    width = max(map(cell_len, texts))
    pads = (" " * (width - cell_len(text)) for text in texts)
    return [
        text + pad if align == "<" else pad + text for text, pad in zip(texts, pads, strict=True)
    ]
