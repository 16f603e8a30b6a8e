"""Find the table in the first rows of a sheet or a file: past titles, under its header, if any.

A row is judged beside the `Body` of rows below it or, if a table is `Expected`, by that alone.
"""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import pairwise

from nearkin.tables._dates import is_date
from nearkin.tables._expected import Expected, caption_key
from nearkin.tables._numbers import readings
from nearkin.tables._options import ReadOptions
from nearkin.tables._table import match_names
from nearkin.tables._text import filled, is_gap, is_prose, loose_key

Row = tuple[int, list[str]]  # A line number and its cells.

MAX_PREAMBLE = 200
_MAX_HEADER_ROWS = 4
_PROFILED_COLUMNS = 200
_PROFILED_ROWS = 100
_COMMENT = re.compile(r"#(?!$)|% |```")
# Orange's .tab files have a row of types under the names, and then a row of roles.
_ORANGE_TYPES = {
    **dict.fromkeys(("d", "discrete"), "category"),
    **dict.fromkeys(("c", "continuous", "s", "string", "text", "t", "time", ""), None),
}
_ORANGE_ROLES = re.compile(r"((class|meta|ignore|weight|[cmiw]|\S+=\S*)( |$))*")
_RESPONSE = frozenset({"Response", "Open-Ended Response"})


@dataclass
class Layout:
    """Where a table sits among the sampled rows."""

    width: int
    start: int  # The position of the first row of data.
    header: Row | None
    doubtful: bool = False  # Whether the evidence on the header points both ways, or neither.
    starts_with_values: bool = False  # Whether the first column holds numbers or dates.
    has_title: bool = False
    repeated: list[str] = field(default_factory=list)  # The header as joined files repeat it.
    kinds: list[str | None] = field(default_factory=list)  # As a row of types declares them.
    expected_names: list[str] = field(default_factory=list)  # The columns' names in `Expected`.


@lru_cache(maxsize=4096)
def is_value(cell: str) -> bool:
    """Whether the cell is a number or a date."""
    return bool(readings(cell)) or is_date(cell)


def is_word(cell: str) -> bool:
    """Whether the cell is text: no number, date or gap."""
    return not is_gap(cell) and not is_value(cell)


def is_comment(cells: list[str]) -> bool:
    """Whether a row starts with a comment's mark."""
    return cells[0] == "#" or _COMMENT.match(cells[0]) is not None


class Body:
    """What rows of data look like, learnt from rows far enough down to be data."""

    def __init__(self, rows: list[Row]) -> None:
        half = max(1, min(len(rows) // 2, MAX_PREAMBLE))
        widths = Counter(len(cells) for _, cells in rows[half:] or rows if len(cells) > 1)
        self.width = max(widths, key=lambda width: (widths[width], width), default=1)
        if widths.total() < len(rows[half:]) / 10:
            self.width = 1
        # Joined files repeat their header, which mustn't pass for data.
        wordy = [
            cells
            for _, cells in rows[: min(half, 10)]
            if not any(map(is_value, cells[:_PROFILED_COLUMNS]))
        ]
        body = [cells for _, cells in rows[half:] if len(cells) == self.width]
        body = ([cells for cells in body if cells not in wordy] or body)[:_PROFILED_ROWS]
        self.columns = [list(column) for column in zip(*body, strict=True)]
        self.values = [
            i for i, column in enumerate(self.columns[:_PROFILED_COLUMNS]) if _holds_values(column)
        ]
        counts = sorted(len(filled(cells)) for cells in body) or [self.width]
        self.usually_filled = counts[len(counts) // 2]

    def strange_words(self, cells: list[str]) -> list[str]:
        """Return a row's words where the data has numbers; none if the row has a number there."""
        under = [(cells[i], self.columns[i]) for i in self.values if i < len(cells)]
        if any(is_value(cell) for cell, _ in under):
            return []
        return [cell for cell, column in under if is_word(cell) and cell not in column]

    def is_all_new(self, cells: list[str]) -> bool:
        """Whether each cell is a word that its column, of numbers or few categories, never has."""
        return len(cells) == len(self.columns) > 1 and all(
            is_word(cell) and cell not in column and (i in self.values or _repeats(column))
            for i, (cell, column) in enumerate(zip(cells, self.columns, strict=True))
        )

    def is_caption(self, cells: list[str]) -> bool:
        """Whether a row under the first is more header. One word could be a slip in the data."""
        words = self.strange_words(cells)
        present = [cell for cell in cells if not is_gap(cell)]
        if not present:
            return set(filled(cells)) == {"-"}  # Units, for columns that have none.
        if self.width == 1 or not words:
            return False
        several = len(set(words)) > 1 or len(words) > 2 or self.is_all_new(cells)
        return several or words == present or all(cell[0] in "([" for cell in present)


def find_layout(rows: list[Row], options: ReadOptions) -> Layout:
    """Lay out a sample of rows, none of them blank, whose cells are stripped."""
    body, expected, is_header = Body(rows), options.expected, options.header
    if expected and is_header is not False and (named := _named_row(rows, expected, body)):
        return _under_header(rows, *named, body, expected)
    if expected:
        top = next((i for i, row in enumerate(rows) if not _is_preamble(row[1], expected, body)), 0)
        cells = rows[top][1]
        if names := expected.by_position(len(cells)):
            if is_header or (is_header is None and expected.is_header(names, cells)):
                return _under_header(rows, top, cells, body, expected)
            return Layout(max(len(cells), body.width), top, None, expected_names=names)

    top = _first_full_row(rows, body)
    score = 1.0 if is_header else -1.0
    if is_header is None:
        score = _header_score(rows[top][1], [cells for _, cells in rows[top + 1 :]], body)
    if score >= 0:
        return replace(_under_header(rows, top, rows[top][1], body, None), doubtful=score < 1)
    while top and _fits_data(rows[top - 1][1], body):  # Sparse rows above may be data too.
        top -= 1
    return Layout(body.width, top, None, score > -1, 0 in body.values)


def _under_header(
    rows: list[Row], top: int, names: list[str], body: Body, expected: Expected | None
) -> Layout:
    """Lay out a table whose header starts at ``top``, and may go on for some rows."""
    kinds, n_declaring = _declared_kinds(rows[top:])
    start = top + 1 + (n_declaring or _survey_rows(rows[top:]))
    best, in_order, starts_with_values = top, [], 0 in body.values
    if expected:
        found = {own: name for name, own in match_names(expected.names, names).items()}
        in_order = [found.get(name, "") for name in names if found]
        in_order = in_order or expected.by_position(len(names)) or []
        starts_with_values = bool(in_order) and in_order[0] in expected.quantities
        while start < len(rows) and expected.is_caption(in_order, rows[start][1]):
            start += 1
    elif start == top + 1:
        last = min(len(rows) - 1, top + _MAX_HEADER_ROWS)
        while start < last and body.is_caption(rows[start][1]):
            start += 1
        # Several rows of words are names with groups above them, or with units below.
        best = max(range(top, start), key=lambda i: _likeness_to_names(rows[i][1], body))
        names = rows[best][1]
        merged = _merged_names(names, rows[best + 1][1]) if best + 1 < start else None
        merged = merged or (_merged_names(rows[best - 1][1], names) if best else None)
        names = _aligned_names(merged or names, body)
    return Layout(
        max(body.width, len(names)),
        start,
        (rows[best][0], names),
        starts_with_values=starts_with_values,
        has_title=top > 0,
        repeated=rows[best][1],
        kinds=kinds,
        expected_names=in_order,
    )


def _named_row(rows: list[Row], expected: Expected, body: Body) -> tuple[int, list[str]] | None:
    """Return the position of the first row with the most expected names, and those names."""
    known = set(map(loose_key, expected.names))

    def count(cells: list[str]) -> int:
        return len(known.intersection(map(loose_key, cells)))

    best, most = None, 0
    for position, (_, cells) in enumerate(rows[:MAX_PREAMBLE]):
        names = _aligned_names(cells, body)
        if position:  # A header with merged cells is spread over two rows.
            names = max(names, _merged_names(rows[position - 1][1], cells) or names, key=count)
        n_names = count(names)
        # Columns may be called 0, 1 and 2, which rows of data hold too.
        is_data = expected.fits(cells) and n_names < len(filled(cells))
        if is_data and (best or not count([name for name in names if not is_value(name)])):
            break
        if n_names > most and not (len(filled(cells)) == 1 and len(cells) < body.width - 1):
            best, most = (position, names), n_names
        if most >= min(len(known), body.width):
            break
    return best


def _is_preamble(cells: list[str], expected: Expected, body: Body) -> bool:
    """Whether a row above an expected table with no header is a title or a comment."""
    if expected.fits(cells):
        return False
    if caption_key(cells) in expected.dialect.captions:
        return True
    if len(cells) != body.width:
        is_title = len(cells) == 1 and " " in cells[0]
        return is_comment(cells) or is_title or not expected.by_position(len(cells))
    return len(filled(cells)) == 1 < len(cells) and is_prose(filled(cells)[0])


def _survey_rows(rows: list[Row]) -> int:
    """Count the rows that Qualtrics or SurveyMonkey put between the names and the answers."""
    for position, (_, cells) in enumerate(rows[1:3], 1):
        if cells[0].startswith('{"ImportId"'):
            return position
    return sum(not cells[0] and not _RESPONSE.isdisjoint(cells) for _, cells in rows[1:2])


def _declared_kinds(rows: list[Row]) -> tuple[list[str | None], int]:
    """Return the kinds in Orange's rows under a header, and how many such rows there are."""
    if len(rows) < 3 or len(rows[1][1]) != len(rows[0][1]):
        return [], 0
    types, roles = rows[1][1], rows[2][1]
    columns = [set(column) for column in zip(*(c for _, c in rows[3:103]), strict=False)]
    if not all(
        cell in _ORANGE_TYPES or (" " in cell and column <= {*cell.split(), "", "?"})
        for cell, column in zip(types, columns, strict=False)
    ):
        return [], 0
    # Data may be the letters c, d, s and t too, but then the same letters come again.
    strangers = [c for c, column in zip(types, columns, strict=False) if c and c not in column]
    if len(strangers) < max(2, len(filled(types)) / 2) or not _ORANGE_TYPES.keys() & strangers:
        return [], 0
    has_roles = all(map(_ORANGE_ROLES.fullmatch, roles)) and rows[2][0] == rows[1][0] + 1
    return [_ORANGE_TYPES.get(cell, "category") for cell in types], 1 + has_roles


def _merged_names(upper: list[str], lower: list[str]) -> list[str] | None:
    """Join two rows if they fill each other's blanks, as a header with merged cells does."""
    if len(upper) != len(lower) or len(filled(upper)) < 2:
        return None
    pairs = {(bool(a), bool(b)) for a, b in zip(upper, lower, strict=True)}
    if not {(True, False), (False, True)} <= pairs:
        return None
    return [b or a for a, b in zip(upper, lower, strict=True)]


def _holds_values(column: list[str]) -> bool:
    present = [cell for cell in column if not is_gap(cell)]
    return sum(map(is_value, present)) > 0.7 * len(present)


def _repeats(column: list[str]) -> bool:
    return len(set(column)) <= len(column) / 2


def _likeness_to_names(cells: list[str], body: Body) -> tuple[int, int]:
    """Return how many distinct cells a row has, and how many of those are words."""
    distinct = {cell for cell in cells[: body.width] if not is_gap(cell)}
    return len(distinct), sum(map(is_word, distinct.intersection(cells[:_PROFILED_COLUMNS])))


def _fits_data(cells: list[str], body: Body) -> bool:
    is_count = body.width > 1 and filled(cells) == cells[:1]  # Some files start with their length.
    return len(cells) == body.width and not is_count and not any(map(is_word, cells))


def _first_full_row(rows: list[Row], body: Body) -> int:
    """Skip titles, comments and export details, most of which are narrower than the table."""
    width, usual = body.width, body.usually_filled
    hashes_are_data = bool(body.columns) and body.columns[0][0].startswith("#")
    for position, ((_, cells), (_, below)) in enumerate(pairwise(rows)):
        # A header has no name above the rows' labels.
        count = len(filled(cells)) + (width == 2 and cells[0] == "")
        is_labelled = any(cell.endswith(":") or ": " in cell for cell in cells)
        # A column may be called #.
        is_name = cells[0] == "#" and len(cells) == width and not is_labelled
        if is_comment(cells) and (not is_name or is_comment(below)):
            if hashes_are_data and len(cells) == width:
                return position
            is_last = not is_comment(below) and not body.strange_words(below)
            fits = len(cells) == width + (cells[0] == "#")
            if is_last and fits and count > 1 and not is_labelled:
                return position  # The last comment names the columns.
        elif count > max(usual / 2, width > 1) and len(cells) >= min(width - 1, usual):
            if _names_come_later(rows[position : position + 30], body):
                continue
            return position
    full = (i for i, (_, c) in enumerate(rows) if len(c) == width and not is_comment(c))
    return next(full, 0)


def _names_come_later(rows: list[Row], body: Body) -> bool:
    """Whether the rows start with prose or details that are set apart from the names below."""
    first = rows[0][1]
    for (number, cells), (next_number, below) in pairwise(rows):
        is_data = len(cells) == body.width and not any(is_word(cells[i]) for i in body.values)
        if is_data and not cells[0].endswith(":"):
            return False
        apart = next_number > number + 1 or len(cells) != len(below) or cells[0].endswith(":")
        if apart and len(below) == body.width and not below[0].endswith(":"):
            as_full = _likeness_to_names(below, body) >= _likeness_to_names(first, body)
            is_names = bool(body.strange_words(below)) or body.is_all_new(below)
            return as_full and is_names and below != first
    return False


def _header_score(top: list[str], below: list[list[str]], body: Body) -> float:
    """Weigh whether a row is unlike the rows below it: positive for a header, negative for data."""
    below = [cells for cells in below if cells != top]
    if not below:
        return -1 if any(map(is_value, top)) else 1
    if len(top) != body.width and all(map(is_word, filled(top))):
        return 1
    numbered = _is_numbering(top) and sum(map(_is_numbering, below[:20])) <= len(below[:20]) / 4
    score = 0.5 * numbered
    for position, cell in enumerate(top[:_PROFILED_COLUMNS]):
        if is_gap(cell) or (numbered and is_value(cell)):
            continue
        column = [cells[position] for cells in below if position < len(cells)]
        if _is_year(cell) and not any(map(_is_year, column)):
            score += 0.5
        elif cell in column or (position in body.values and is_value(cell)):
            score -= 1
        elif position in body.values:
            score += 2
        elif column and _repeats(column):  # Categories, none of which is this one.
            score += 0.9  # A rare category is likelier than a number as a name.
    return score


def _is_year(cell: str) -> bool:
    return re.fullmatch(r"(19|20)\d\d\W*", cell) is not None


def _is_numbering(cells: list[str]) -> bool:
    """Whether a row's numbers run as column labels do: 0 1 2, or many years or wavelengths."""
    numbers = [
        next(iter(found.values())) for found in map(readings, cells[:_PROFILED_COLUMNS]) if found
    ]
    steps = {b - a for a, b in pairwise(numbers)}
    if not steps or min(steps) <= 0 <= max(steps):
        return False
    counting = steps == {1} and numbers[0] in (0, 1) and len(numbers) > 2
    return counting or len(numbers) >= 10


def _aligned_names(names: list[str], body: Body) -> list[str]:
    """Line up a header that has a comment's mark, or that is one name short."""
    if names[0] == "#" and len(names) == body.width + 1:
        return names[1:]
    if len(names) == body.width - 1 and body.columns and filled(body.columns[-1]):
        first = body.columns[0]
        row_names = len(set(first)) == len(first) and not any("." in cell for cell in first[:3])
        if row_names or (0 not in body.values and body.width - 1 in body.values):
            return ["", *names]  # As R writes it, with no name above the rows' labels.
    return [re.sub(r"^# (?!of )", "", names[0]), *names[1:]]
