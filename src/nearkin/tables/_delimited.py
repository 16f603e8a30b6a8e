"""Delimited and aligned text: find how lines split into cells, and split them."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from nearkin.base._messages import Option, quoted
from nearkin.tables._cleaning import Source
from nearkin.tables._expected import Expected
from nearkin.tables._files import MAX_LINE, Text
from nearkin.tables._fixed_width import cut, find_spans
from nearkin.tables._layout import MAX_PREAMBLE, Row, is_value
from nearkin.tables._numbers import unit_of
from nearkin.tables._options import ReadOptions
from nearkin.tables._rows import row_batches
from nearkin.tables._table import Table
from nearkin.tables._text import loose_key

_WORDS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "vertical bars", " ": "spaces"}
# What a cell tends to hold when its line was split at the wrong character.
_MISSPLIT = re.compile(r'[\t;|]|,(?! \w)|\d,? +-?\d|  |"')
_ALIGNED = re.compile(r"\d  +-?\d")
_LINE_END = re.compile(r"\r\n?|\n")
_SCORED_LINES = 300
_SCORED_CELLS = 2000
_SCORED_CHARACTERS = 200_000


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
    if head and (declared := re.fullmatch(r'"?sep=(.)"?\1*[\r\n]+', head[0], re.IGNORECASE)):
        delimiter = delimiter or declared[1]
        head, lines = ["\n", *head[1:]], chain(["\n"], islice(lines, 1, None))
    if all(re.fullmatch(r'"([^"]|"")*[,;\t]([^"]|"")*"\s*|\s*', line) for line in head[:20]):
        # A spreadsheet that failed to split the lines has saved each as one quoted cell.
        head, lines = list(map(_unwrapped, head)), map(_unwrapped, lines)
    splitter = _best_splitter(head, delimiter, options.expected)
    notes = [text.note(f"{text.encoding} text, {splitter.description}")]
    rows = splitter.split(lines)
    if splitter.delimiter:
        rows = _refusing_swallowed_rows(rows, splitter.delimiter)
    try:
        source = Source(text.name, rows, notes, "line", splitter.delimiter, text.encoding)
        yield from row_batches(source, options)
    except _BadQuote as error:
        raise ValueError(f"{text.name}, {error}") from None


def _unwrapped(line: str) -> str:
    return line.strip().removeprefix('"').removesuffix('"').replace('""', '"') + "\n"


def _best_splitter(head: list[str], delimiter: str | None, expected: Expected | None) -> _Splitter:
    """Try each way of splitting on the first lines. The earlier one wins a tie."""
    if delimiter not in (None, " "):
        return _at(str(delimiter))
    lines = [line for line in head if line.strip() and not re.match(r"#(?![,;\t|])", line)]
    lines = (lines or head)[:_SCORED_LINES]
    lines = lines[: max(5, _SCORED_CHARACTERS // max(map(len, lines), default=1))]
    candidates = [] if delimiter else [_at(usual) for usual in "\t;,|"]
    candidates += [
        _Splitter("separated by white space", _split_at_spaces),
        _Splitter("in aligned columns", _split_at_gaps),
    ]
    if spans := find_spans(lines):
        candidates.append(_Splitter("in columns of fixed width", partial(cut, spans=spans)))
    else:  # Two spaces may stand around a blank cell.
        candidates.append(_at(" ")._replace(delimiter=""))
    fitting = _as_expected(candidates, head, expected) if expected and not delimiter else []
    candidates = fitting or candidates
    if any(_is_regular(splitter, lines) for splitter in candidates if splitter.delimiter):
        candidates = [splitter for splitter in candidates if splitter.delimiter]
    scores = [_score(splitter, lines) for splitter in candidates]
    if max(scores) < 0.3 and not fitting:
        description = f"with no separator found ({Option('delimiter').flag} gives one)"
        return _at(",")._replace(description=description)
    return candidates[scores.index(max(scores))]


def _as_expected(
    candidates: list[_Splitter], head: list[str], expected: Expected
) -> list[_Splitter]:
    """Return the splitters that find the most of the expected names or, with none, its columns."""
    known, usual = set(map(loose_key, expected.names)), expected.dialect.delimiter
    if usual and usual not in "\t;,| ":
        candidates = [_at(usual), *candidates]
    # In a single column, a comma is part of its cell.
    single = _Splitter("in one column", partial(_split, delimiter="\x1f"), usual or ",")

    def fit(splitter: _Splitter) -> tuple[int, bool]:
        n_names, has_width = 0, False
        with suppress(_BadQuote):
            for _, cells in splitter.split(head[:MAX_PREAMBLE]):
                n_names = max(n_names, len(known.intersection(map(loose_key, cells))))
                has_width |= expected.fits(list(map(str.strip, cells)))
                if has_width or n_names > len(known) / 2:
                    break
        return n_names, has_width and not n_names and splitter.delimiter == usual

    fits = [fit(splitter) for splitter in candidates]
    if fit(single)[0] >= max(1, max(fits)[0]):
        return [single]
    return [s for s, f in zip(candidates, fits, strict=True) if f == max(fits) > (0, False)]


def _at(delimiter: str) -> _Splitter:
    description = f"separated by {_WORDS.get(delimiter) or quoted(delimiter)}"
    return _Splitter(description, partial(_split, delimiter=delimiter), delimiter)


def _sample(splitter: _Splitter, lines: list[str]) -> tuple[list[list[str]], Counter[int]]:
    """Split lines, and count the rows of each length but one."""
    rows: list[list[str]] = []
    with suppress(_BadQuote):  # The sample may end within a quoted cell.
        rows.extend(cells for _, cells in splitter.split(lines))
    return rows, Counter(len(row) for row in rows if len(row) > 1)


def _is_regular(splitter: _Splitter, lines: list[str]) -> bool:
    """Whether a delimiter gives every line the same length, or a header and most of the others."""
    rows, widths = _sample(splitter, lines)
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    first = next(([cell.strip() for cell in row] for row in rows if len(row) == width), [])
    if count <= len(rows) / 2 or not any(first[1:]):
        return False
    if splitter.delimiter == "\t":  # Tabs also line up columns, alone or among spaces.
        return width == max(widths) and all(first[1:]) and not any(map(_ALIGNED.search, first))
    return count == len(rows) or not any(c[:1].isdigit() or _MISSPLIT.search(c) for c in first)


def _score(splitter: _Splitter, lines: list[str]) -> float:
    """A right split gives rows of one length, and cells that hold no other separator."""
    rows, widths = _sample(splitter, lines)
    if not widths:
        return 0.0
    width, count = widths.most_common(1)[0]
    full = chain.from_iterable(row for row in rows if len(row) == width)
    cells = [cell.strip() for cell in islice(full, _SCORED_CELLS)]
    clean = sum(not _MISSPLIT.search(c) or is_value(c) or bool(unit_of(c)) for c in cells)
    # Where blanks at the end of a line are left off, a real delimiter still explains every line.
    ragged = (widths.total() - count) / 2 if splitter.delimiter else 0
    return (count + ragged) / len(rows) * (0.4 + 0.6 * clean / len(cells))


def _split(lines: Iterable[str], delimiter: str, runs: bool = False) -> Iterator[Row]:
    def recorded() -> Iterator[str]:
        """Yield the current line, and those that a quoted cell runs on to."""
        yield record[0]
        for _, line in numbered:
            record.append(line)
            yield line

    numbered, trim = enumerate(lines, 1), runs or delimiter != " "
    for number, line in numbered:
        if '"' not in line:
            cells = line.rstrip("\r\n").split(delimiter)
            yield number, list(filter(None, cells)) if runs else cells
            continue
        record = [line]
        # Strictness is what keeps an unclosed quote from swallowing the rows below it.
        reader = csv.reader(recorded(), delimiter=delimiter, skipinitialspace=trim, strict=True)
        try:
            cells = next(reader)
        except csv.Error:
            yield from enumerate(_split_loosely(record, delimiter, number), number)
            continue
        if delimiter != " " and f"{delimiter} " in delimiter + "".join(record):
            # Spaces at the start of a cell stay, unless they hide its opening quote.
            spaced = next(csv.reader(record, delimiter=delimiter))
            if list(map(str.lstrip, spaced)) == list(map(str.lstrip, cells)):
                cells = spaced
        yield number, cells


def _refusing_swallowed_rows(rows: Iterator[Row], delimiter: str) -> Iterator[Row]:
    """Refuse a quoted cell that runs over several lines, if each of them is a row by itself."""
    last: Row | None = None
    for row in chain(rows, [(0, [])]):
        if last is not None:
            if row[0] != last[0] + 1 and _holds_rows(last[1], delimiter):
                raise _BadQuote(
                    f"line {last[0]}: a quote opens there and closes some rows further down, so "
                    'that they would be one cell. Write a quote within a cell as "5"" disk".'
                )
            yield last
        last = row


def _holds_rows(cells: list[str], delimiter: str) -> bool:
    first, *others = (line.split(delimiter) for line in _LINE_END.split(delimiter.join(cells)))
    others = [line for line in others if line != [""]]
    if not others or len(first) == 1 or any(len(line) != len(first) for line in others):
        return False
    # Prose has commas too, but not with numbers in the same places as the rows have.
    columns = zip(first, *others, strict=True)
    return delimiter == "\t" or any(all(is_value(c.strip()) for c in column) for column in columns)


def _split_loosely(record: list[str], delimiter: str, number: int) -> Iterable[list[str]]:
    """Split lines whose quotes break the rules."""
    if delimiter == "\t":  # Tab-separated text seldom quotes at all.
        return [line.rstrip("\r\n").split("\t") for line in record]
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
