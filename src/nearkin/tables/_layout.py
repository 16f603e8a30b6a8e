"""Find the table in the first rows of a sheet or a file: past titles, under its header, if any."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from nearkin.tables._dates import is_date
from nearkin.tables._numbers import readings
from nearkin.tables._options import ReadOptions
from nearkin.tables._text import is_gap, name_key

Row = tuple[int, list[str]]  # A line number and its cells.

_MAX_PREAMBLE = 200
_PROFILED_COLUMNS = 200
_PROFILED_ROWS = 100


@dataclass
class Layout:
    """Where a table sits among the sampled rows."""

    width: int
    start: int  # The position of the first row of data.
    header: Row | None = None
    doubtful: bool = False  # Whether the evidence on the header points both ways, or neither.
    value_columns: list[int] = field(default_factory=list)


@lru_cache(maxsize=4096)
def is_value(cell: str) -> bool:
    """Whether the cell is a number or a date."""
    return bool(readings(cell)) or is_date(cell)


def is_word(cell: str) -> bool:
    """Whether the cell is text: no number, date or gap."""
    return not is_gap(cell) and not is_value(cell)


def filled(cells: list[str]) -> list[str]:
    """Return the cells that hold more than stray separators."""
    return [cell for cell in cells if cell.strip(",; \t")]


def find_layout(rows: list[Row], options: ReadOptions) -> Layout:
    """Lay out a sample of rows, none of them blank, whose cells are stripped."""
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1) or Counter([1])
    width = max(widths, key=lambda width: (widths[width], width))
    body = [cells for _, cells in rows[max(1, min(len(rows) // 2, _MAX_PREAMBLE)) :]]
    body = [cells for cells in body if len(cells) == width][:_PROFILED_ROWS]
    columns = [list(column) for column in zip(*body, strict=True)]
    values = [i for i, column in enumerate(columns[:_PROFILED_COLUMNS]) if _holds_values(column)]
    counts = sorted(len(filled(cells)) for cells in body) or [width]
    top = _first_full_row(rows, counts[len(counts) // 2], width, values)

    known = set(map(name_key, options.known_names))
    matches = [len(known.intersection(map(name_key, cells))) for _, cells in rows[: top + 4]]
    if options.header is not False and max(matches) > min(len(known), width) / 2 > 0:
        top, score = matches.index(max(matches)), float(width)
    elif options.header is not None:
        score = width if options.header else -width
    else:
        score = _header_score(rows[top][1], [cells for _, cells in rows[top + 1 :]], width, values)
    if score < 0:
        return _headerless(rows, top, width, values, options, doubtful=score > -1)

    # Several rows of words are names with groups above them, or with units below.
    end = top + 1
    while end < min(len(rows) - 1, top + 4) and _is_caption(rows[end][1], values):
        end += 1
    best = max(range(top, end), key=lambda i: (matches[i], len(set(filled(rows[i][1])))))
    number, names = rows[best]
    above = rows[best - 1] if best else None
    if above and above[0] == number - 1 and best > top:  # A name may span both rows.
        names = [name or upper for name, upper in zip(names, above[1] + names, strict=False)]
    names = _aligned_names(names, columns, width)
    return Layout(max(width, len(names)), end, (number, names), score < 1, values)


def _holds_values(column: list[str]) -> bool:
    present = [cell for cell in column if not is_gap(cell)]
    return sum(map(is_value, present)) > 0.7 * len(present)


def _first_full_row(rows: list[Row], typical: int, width: int, values: list[int]) -> int:
    """Skip titles, comments and export details, which are narrower than the table."""
    for position, (number, cells) in enumerate(rows[:-1][:_MAX_PREAMBLE]):
        below_number, below = rows[position + 1]
        count = len(filled(cells))
        if re.match(r"#(?!$)|sep=|```", cells[0]) or (cells[0] == "#" and len(cells) != width):
            if len(cells) in (width, width + 1) and not _is_names(below, values):
                return position  # The last comment names the columns.
        elif count > max(typical / 2, min(width - 1, 1)) and len(cells) >= min(width - 1, typical):
            # Prose that happens to split well, or details set apart, have the real names below.
            apart = below_number > number + 1 or len(cells) != len(below) == width
            if not (apart and _names_follow(rows[position + 1 : position + 3], count, values)):
                return position
    fits = (position for position, (_, cells) in enumerate(rows) if len(cells) == width)
    return next(fits, 0)


def _names_follow(rows: list[Row], count: int, values: list[int]) -> bool:
    return _is_names(rows[0][1], values) and len(filled(rows[0][1])) >= min(count, len(rows[0][1]))


def _is_names(cells: list[str], values: list[int]) -> bool:
    """Whether a row has words, and no numbers, where the table has numbers."""
    under = [cells[i] for i in values if i < len(cells)]
    return cells[0].startswith("#") or (any(map(is_word, under)) and not any(map(is_value, under)))


def _is_caption(cells: list[str], values: list[int]) -> bool:
    """Whether a row under the first is more header. One word could be a slip in a row of data."""
    words = [cells[i] for i in values if i < len(cells) and is_word(cells[i])]
    bracketed = all(cell[0] in "([" for cell in filled(cells))
    return _is_names(cells, values) and (len(set(words)) > 1 or bracketed or words == filled(cells))


def _header_score(top: list[str], below: list[list[str]], width: int, values: list[int]) -> float:
    """Weigh whether a row is unlike the rows below it: positive for a header, negative for data."""
    if not below:
        return -1 if any(map(is_value, top)) else 1
    if len(top) != width and not any(map(is_value, top)):
        return width
    numbered = _is_numbering(top) and sum(map(_is_numbering, below[:20])) <= len(below[:20]) / 4
    score = 0.5 * numbered
    for position, cell in enumerate(top[:_PROFILED_COLUMNS]):
        if is_gap(cell) or (numbered and is_value(cell)):
            continue
        if position in values:
            score += -1 if is_value(cell) else 2
            continue
        column = Counter(cells[position] for cells in below if position < len(cells))
        if cell in column and top not in below:
            score -= 1
        elif cell in column:  # The whole row recurs: as data does, or the header of joined files.
            score += -1 if column[cell] > below.count(top) else 0
        elif 0 < len(column) <= column.total() / 2:
            score += 1
    return score


def _is_numbering(cells: list[str]) -> bool:
    """Whether a row's numbers rise as column labels do: 0 1 2, years, or many wavelengths."""
    numbers = [next(iter(found.values())) for found in map(readings, cells) if found]
    steps = {b - a for a, b in pairwise(numbers)}
    if not steps or min(steps) <= 0:
        return False
    years = all(1900 <= number <= 2100 and number % 1 == 0 for number in numbers)
    return years or len(numbers) >= 10 or (len(numbers) >= 3 and steps == {1} and numbers[0] < 2)


def _headerless(
    rows: list[Row], top: int, width: int, values: list[int], options: ReadOptions, doubtful: bool
) -> Layout:
    """Lay out a table whose first full row is data; sparse rows above it may be data too."""
    while top and len(above := rows[top - 1][1]) == width and not any(map(is_word, above)):
        top -= 1
    return Layout(width, top, None, doubtful, values)


def _aligned_names(names: list[str], columns: list[list[str]], width: int) -> list[str]:
    if names[0] == "#" and len(names) == width + 1:
        return names[1:]
    if len(names) == width - 1 and filled(columns[-1]) and len(set(columns[0])) == len(columns[0]):
        return ["", *names]  # R writes no name above its row names.
    return [re.sub(r"^# (?!of )", "", names[0]), *names[1:]]
