"""Delimited and aligned text: find how lines split into cells, and split them."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from nearkin.tables._files import MAX_LINE, Text
from nearkin.tables._fixed_width import cut, find_spans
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


class _Splitter(NamedTuple):
    description: str
    split: Callable[[Iterable[str]], Iterator[Row]]
    delimiter: str = ""  # Empty for spaces, where a row of the wrong length can't be trusted.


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
    splitter = _best_splitter(head, delimiter)
    notes = [f"Read {text.name} as {text.encoding} text, {splitter.description}."]
    rows = Rows(text.name, splitter.split(lines), notes, delimiter=splitter.delimiter)
    try:
        yield from row_batches(rows, options)
    except _BadQuote as error:
        raise ValueError(f"{text.name}, {error}") from None


def _unwrapped(line: str) -> str:
    return line.strip().removeprefix('"').removesuffix('"').replace('""', '"') + "\n"


def _best_splitter(head: list[str], delimiter: str | None) -> _Splitter:
    """Try each way of splitting on the first lines. The earlier one wins a tie."""
    if delimiter not in (None, " "):
        return _at(str(delimiter))
    lines = [line for line in head if line.strip() and not re.match(r"#(?![,;\t|])", line)]
    lines = (lines or head)[:_SCORED_LINES]
    candidates = [] if delimiter else [_at(usual) for usual in "\t;,|"]
    candidates += [
        _Splitter("separated by white space", _split_at_spaces),
        _Splitter("in aligned columns", _split_at_gaps),
    ]
    if spans := find_spans(lines):
        candidates.append(_Splitter("in columns of fixed width", partial(cut, spans=spans)))
    else:  # Two spaces may stand around a blank cell.
        candidates.append(_at(" ")._replace(delimiter=""))
    scores = [_score(splitter, lines) for splitter in candidates]
    if max(scores) < 0.3:
        return _Splitter("with no separator found (--delimiter gives one)", _at(",").split, ",")
    return candidates[scores.index(max(scores))]


def _at(delimiter: str) -> _Splitter:
    description = f"separated by {_WORDS.get(delimiter) or quoted(delimiter)}"
    return _Splitter(description, partial(_split, delimiter=delimiter), delimiter)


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


def _split(lines: Iterable[str], delimiter: str, runs: bool = False) -> Iterator[Row]:
    record: list[str] = []

    def recorded() -> Iterator[str]:
        for line in lines:
            record.append(line)
            yield line

    trim = runs or delimiter != " "
    # Strictness is what keeps an unclosed quote from swallowing the rows below it.
    reader = csv.reader(recorded(), delimiter=delimiter, skipinitialspace=trim, strict=True)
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


def _split_at_spaces(lines: Iterable[str]) -> Iterator[Row]:
    return _split((line.replace("\t", " ").strip() + "\n" for line in lines), " ", runs=True)


def _split_at_gaps(lines: Iterable[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        yield number, re.split(r"\s{2,}|\t", line.strip())
