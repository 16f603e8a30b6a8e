"""Delimited and aligned text: find how lines split into cells, and split them."""

import csv
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from nearkin.tables._files import MAX_LINE, Text
from nearkin.tables._layout import Row, is_value
from nearkin.tables._options import ReadOptions
from nearkin.tables._rows import Rows, row_batches
from nearkin.tables._table import Table
from nearkin.tables._text import quoted

_WORDS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "vertical bars", " ": "spaces"}
# What a cell tends to hold when its line was split at the wrong character.
_MISSPLIT = re.compile(r'[\t;|]|,(?! \w)|\d,? +-?\d|  |"')
_SCORED_LINES = 300
_SCORED_CELLS = 2000


@dataclass(frozen=True)
class _Splitter:
    description: str
    split: Callable[[Iterable[str]], Iterator[Row]]
    delimiter: str = ""  # Empty when runs of space separate cells, so that none can be blank.


class _BadQuote(ValueError):
    pass


def delimited_batches(text: Text, options: ReadOptions) -> Iterator[Table]:
    """Yield a text file's rows in batches."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    head, lines, delimiter = text.head, text.lines, options.delimiter
    if head and (declared := re.fullmatch(r'"?sep=(.)"?\1*\n', head[0], re.IGNORECASE)):
        delimiter = delimiter or declared[1]
    if all(re.fullmatch(r'"([^"]|"")*[,;\t]([^"]|"")*"\s*|\s*', line) for line in head[:20]):
        # A spreadsheet that failed to split the lines has saved each as one quoted cell.
        head, lines = list(map(_unwrapped, head)), map(_unwrapped, lines)
    splitter = _at(delimiter) if delimiter else _best_splitter(head)
    notes = [f"Read {text.name} as {text.encoding} text, {splitter.description}."]
    rows = Rows(text.name, splitter.split(lines), notes, delimiter=splitter.delimiter)
    try:
        yield from row_batches(rows, options)
    except _BadQuote as error:
        raise ValueError(f"{text.name}, {error}") from None


def _unwrapped(line: str) -> str:
    return line.strip().removeprefix('"').removesuffix('"').replace('""', '"') + "\n"


def _at(delimiter: str) -> _Splitter:
    description = f"separated by {_WORDS.get(delimiter) or quoted(delimiter)}"
    if delimiter == " ":
        return _Splitter(
            "separated by white space",
            lambda lines: _split((x.replace("\t", " ").strip() + "\n" for x in lines), " "),
        )
    return _Splitter(description, partial(_split, delimiter=delimiter), delimiter)


def _best_splitter(head: list[str]) -> _Splitter:
    """Try each way of splitting on the first lines. The earlier one wins a tie."""
    lines = [line for line in head if line.strip() and not re.match(r"#(?![,;\t|])", line)]
    lines = (lines or head)[:_SCORED_LINES]
    candidates = [_at(delimiter) for delimiter in _WORDS if delimiter != " "]
    candidates.append(_at(" "))
    candidates.append(_Splitter("in aligned columns", _split_at_gaps))
    if spans := _spans(lines):
        candidates.append(_Splitter("in columns of fixed width", partial(_cut, spans=spans)))
    scores = [_score(splitter, lines) for splitter in candidates]
    if max(scores) < 0.3:
        return _Splitter("with no separator found (--delimiter gives one)", _at(",").split, ",")
    return candidates[scores.index(max(scores))]


def _score(splitter: _Splitter, lines: list[str]) -> float:
    """A right split gives rows of one length, and cells that hold no other separator."""
    rows: list[list[str]] = []
    with suppress(_BadQuote):  # The sample may end within a quoted cell.
        rows.extend(cells for _, cells in splitter.split(lines))
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0.0
    width, count = widths.most_common(1)[0]
    cells = [cell.strip() for row in rows if len(row) == width for cell in row][:_SCORED_CELLS]
    clean = sum(not _MISSPLIT.search(cell) or is_value(cell) for cell in cells) / len(cells)
    # Where blanks at the end of a line are left off, a real delimiter still explains every line.
    ragged = (widths.total() - count) / 2 if splitter.delimiter else 0
    return (count + ragged) / len(rows) * (0.4 + 0.6 * clean)


def _split(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    record: list[str] = []

    def recorded() -> Iterator[str]:
        for line in lines:
            record.append(line)
            yield line

    # Strictness is what keeps an unclosed quote from swallowing the rows below it.
    reader = csv.reader(recorded(), delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        number = reader.line_num + 1
        record.clear()
        try:
            yield number, next(reader)
        except StopIteration:
            return
        except csv.Error:
            yield from enumerate(_split_loosely(record, delimiter, number), number)


def _split_loosely(record: list[str], delimiter: str, number: int) -> Iterable[list[str]]:
    """Split lines whose quotes break the rules."""
    if delimiter == "\t":  # Tab-separated text seldom quotes at all.
        return [line.split("\t") for line in record]
    if len(record) > 1:
        raise _BadQuote(
            f"line {number}: a cell opens a quote that is never properly closed. "
            'Close it, and write any quote within it twice ("").'
        )
    escape = "\\" if '\\"' in record[0] else None
    return csv.reader(record, delimiter=delimiter, skipinitialspace=True, escapechar=escape)


def _split_at_gaps(lines: Iterable[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        yield number, re.split(r"\s{2,}|\t", line.strip())


def _spans(lines: list[str]) -> list[tuple[int, int]]:
    """Find the columns of fixed-width text: stretches between positions that every line skips."""
    body = lines[min(len(lines) // 3, 10) :]  # Titles, and long names, may cross the gaps.
    body = body[: max(len(body) - 1, 2)]  # So may a footer.
    if len(body) < 2 or sum("  " in line for line in body) < len(body) / 2:
        return []
    used = np.zeros(max(map(len, body)) + 2, bool)
    for line in body:
        used[1 : len(line) + 1] |= np.array([not character.isspace() for character in line])
    for gap in np.flatnonzero(used[:-2] & ~used[1:-1] & used[2:]):
        # A space that only some lines have letters around is within a cell: New York, over Rome.
        sides = [line[gap - 1 : gap + 2 : 2] for line in body]
        between_words = sum(len(side) == 2 and side.isalpha() for side in sides)
        used[gap + 1] = (
            0 < between_words == sum(len(side.strip()) == 2 for side in sides) < len(body)
        )
    edges = np.flatnonzero(np.diff(used)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def _cut(lines: Iterable[str], spans: list[tuple[int, int]]) -> Iterator[Row]:
    """Give each word to the nearest column. A line that doesn't respect them stays one cell."""
    cuts = [(left[1] + right[0]) / 2 for left, right in pairwise(spans)]
    for number, line in enumerate(lines, 1):
        cells: list[list[str]] = [[] for _ in spans]
        for word in re.finditer(r"\S+", line):
            under = [i for i, (a, b) in enumerate(spans) if a < word.end() and word.start() < b]
            if len(under) > 1:
                cells = [[line]]
                break
            cells[under[0] if under else bisect_right(cuts, word.end())].append(word[0])
        yield number, [" ".join(words) for words in cells]
