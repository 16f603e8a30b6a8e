"""Find the table in a file of new rows, from what a model expects and never from the other rows."""

from nearkin.tables._expected import Expected, caption_key
from nearkin.tables._layout import (
    MAX_PREAMBLE,
    Body,
    Layout,
    Row,
    aligned_names,
    declared_kinds,
    filled,
    is_comment,
    is_prose,
    is_value,
    merged_names,
)
from nearkin.tables._options import ReadOptions
from nearkin.tables._table import match_names
from nearkin.tables._text import loose_key


def find_expected_layout(
    rows: list[Row], options: ReadOptions, expected: Expected
) -> Layout | None:
    """Lay out a sample of rows, or return None if they are nothing like the expected table."""
    body = Body(rows)
    found = None if options.header is False else _named_row(rows, expected, body)
    if found is not None:
        return _under_header(rows, *found, expected, body)
    top = next((i for i, row in enumerate(rows) if not _is_preamble(row[1], expected, body)), 0)
    cells = rows[top][1]
    names = expected.by_position(len(cells))
    if names is None:
        return None
    row = dict(zip(names, cells, strict=True))
    is_header = options.header
    if is_header is None:
        n_quantities = sum(name in expected.quantities for name in names)
        is_header = len(set(expected.misplaced(row))) == n_quantities and not expected.shows_data(
            row
        )
        is_header &= bool(n_quantities or expected.has_header)
    if is_header:
        return _under_header(rows, top, cells, expected, body)
    return Layout(max(len(cells), body.width), top, None, expected_names=names)


def _named_row(rows: list[Row], expected: Expected, body: Body) -> tuple[int, list[str]] | None:
    """Return the position of the first row with the most expected names, and those names."""
    known = set(map(loose_key, expected.names))

    def count(cells: list[str]) -> int:
        return len(known.intersection(map(loose_key, cells)))

    best, most = None, 0
    for position, (_, cells) in enumerate(rows[:MAX_PREAMBLE]):
        names = aligned_names(cells, body)
        if position:  # A header with merged cells is spread over two rows.
            names = max(names, merged_names(rows[position - 1][1], cells) or names, key=count)
        in_order = expected.by_position(len(cells)) or ()
        is_data = expected.shows_data(dict(zip(in_order, cells, strict=False)))
        n_names = count(names)
        # Columns may be called 0, 1 and 2, which rows of data hold too.
        if is_data and n_names < len(filled(cells)) and (best or not _has_word(names, known)):
            break
        if n_names > most and not (len(filled(cells)) == 1 and len(cells) < body.width - 1):
            best, most = (position, names), n_names
        if most >= min(len(known), body.width):
            break
    return best


def _has_word(names: list[str], known: set[str]) -> bool:
    return any(loose_key(name) in known and not is_value(name) for name in names)


def _is_preamble(cells: list[str], expected: Expected, body: Body) -> bool:
    """Whether a row above a table with no header is a title or a comment."""
    in_order = expected.by_position(len(cells))
    if in_order and expected.shows_data(dict(zip(in_order, cells, strict=True))):
        return False
    if caption_key(cells) in expected.dialect.captions:
        return True
    if len(cells) != body.width:
        return is_comment(cells) or (len(cells) == 1 and " " in cells[0]) or in_order is None
    return len(filled(cells)) == 1 < len(cells) and is_prose(filled(cells)[0])


def _under_header(
    rows: list[Row], top: int, names: list[str], expected: Expected, body: Body
) -> Layout:
    found = {own: name for name, own in match_names(expected.names, names).items()}
    in_order = [found.get(name, "") for name in names] if found else None
    in_order = in_order or expected.by_position(len(names)) or []
    _, n_declaring = declared_kinds(rows[top:])
    start = top + 1 + n_declaring
    while start < len(rows) and _is_caption(rows[start][1], in_order, expected):
        start += 1
    width = max(body.width, len(names))
    return Layout(
        width,
        start,
        (rows[top][0], names),
        has_title=top > 0,
        repeated=rows[top][1],
        starts_with_values=bool(in_order) and in_order[0] in expected.quantities,
        expected_names=in_order,
    )


def _is_caption(cells: list[str], names: list[str], expected: Expected) -> bool:
    """Whether a row under the header gives units: as in training, in brackets, or as words."""
    row = dict(zip(names, cells, strict=False))
    if expected.shows_data(row):
        return False
    if caption_key(cells) in expected.dialect.captions:
        return True
    words = expected.misplaced(row)
    is_all = len(words) == len(filled(cells)) or len(set(words)) > 2
    return bool(words) and (all(w[0] in "([" for w in words) or (len(set(words)) > 1 and is_all))
