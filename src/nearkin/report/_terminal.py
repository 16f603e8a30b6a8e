"""Sentences and grids as aligned text, in which nothing from a table can drive the terminal."""

import shutil
from collections.abc import Iterator

from rich.cells import cell_len

from nearkin.report._layout import Block, Grid, shortened
from nearkin.tables._text import printable

_GAP = "  "
_LONGEST_CELL = 120


def as_text(blocks: list[Block]) -> str:
    """Return the blocks as lines, with a blank one around each grid."""
    width = shutil.get_terminal_size((120, 24)).columns
    lines: list[str] = []
    for block in blocks:
        if isinstance(block, str):
            lines.append(printable(block))
        else:
            lines += [""] * bool(lines and lines[-1]) + list(_grid_lines(block, width))
    return "\n".join(lines).rstrip()


def _grid_lines(grid: Grid, width: int) -> Iterator[str]:
    """Draw a grid, in several bands with its first column repeated if it is wider than the page."""
    first, *others = map(_padded, zip(grid.header, *grid.rows, strict=True), grid.align)
    bands = [[first]]
    for column in others:
        used = sum(cell_len(each[0]) + len(_GAP) for each in bands[-1])
        # A last column of prose may run over, as the terminal wraps it legibly.
        prose = column is others[-1] and grid.align[-1] == "<"
        if len(bands[-1]) > 1 and used + cell_len(column[0]) > width and not prose:
            bands.append([first])
        bands[-1].append(column)
    if grid.caption:
        yield grid.caption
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
