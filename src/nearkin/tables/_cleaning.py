"""Among the rows below a header, leave out those that aren't data, and say which they were.

In a table that is read for the first time, a row is judged beside the others. Where a table is
expected, every row with the table's cells is data, unless it repeats the header or is both
called a total and is one.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from nearkin.base._messages import Caution, Option, quoted
from nearkin.tables._column import Column
from nearkin.tables._expected import Expected
from nearkin.tables._layout import Layout, Row, is_value, is_word
from nearkin.tables._text import filled, is_prose

FOOTER_ROWS = 20
_TITLE_ROWS = 3
_CONTENT = re.compile(r"[^\s,;\0]")
_RULE = re.compile(r"[-=_+:|\s]*[-=_]{3}[-=_+:|\s]*")  # As under a Markdown header.
_TOTAL = re.compile(
    r"(grand |overall )?(totals?|totale|totaal|sum|summe|gesamt|итого|合计|总计|合計)\W*",
    re.IGNORECASE,
)
_CREDIT = re.compile(r"(sources?|notes?|quelle|fuente|fonte) ?:", re.IGNORECASE)
_SUMMARY = re.compile(r"(average|mean|total)\b", re.IGNORECASE)


@dataclass
class Source:
    """Numbered rows of cells, and what is known of where they come from."""

    name: str
    rows: Iterator[Row]
    notes: list[str]
    unit: str = "line"
    delimiter: str | None = None  # "" for runs of space, and None for a workbook.
    encoding: str | None = None

    def cite(self, first: Row, count: int = 1) -> str:
        """Name a row with its text, and how many more there are of its kind."""
        text = " ".join(filled(first[1]))
        more = f" and {count - 1:,} more" if count > 1 else ""
        return f"{self.unit} {first[0]:,}{f' ({quoted(text, 40)})' if text else ''}{more}"


def has_content(cells: list[str]) -> bool:
    """Whether a row is more than blanks, stray separators or a rule."""
    if cells and cells[0][:1].isalnum():  # Settles nearly every row cheaply.
        return True
    joined = "".join(cells)
    if _CONTENT.search(joined) is None:
        return False
    return _RULE.fullmatch(joined) is None or all(len(cell.strip()) < 3 for cell in cells)


class Cleaner:
    """Fits rows to the table's width, and keeps count of what it skips or mends."""

    def __init__(
        self, source: Source, layout: Layout, expected: Expected | None, decimal: str | None
    ) -> None:
        self._source = source
        self._layout = layout
        self._expected = expected
        self._decimal = decimal or "."
        self._events: dict[str, tuple[Row, int]] = {}
        self._last_empty: deque[int] = deque(maxlen=10 * FOOTER_ROWS)
        self._first_empty = self._n_empty = self._last_data = 0
        self._doubts: list[str] = []

    def fitted(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Yield the rows of data, each of the table's width."""
        width, header = self._layout.width, self._layout.repeated
        rows = self._between_headers(self._with_content(rows))
        for row in rows:
            number, cells = row
            if len(cells) == width:
                yield row
            elif cells[0].startswith(("#", "```")) or (len(cells) == 1 and self._is_remark(row)):
                self._count("Skipped as a remark", row)
            elif len(cells) > width:
                if filled(cells[width:]):
                    raise self._misfit(row, "Put quotes around any cell that holds the separator")
                yield number, cells[:width]
            else:
                if not self._source.delimiter and next(rows, None) is not None:
                    raise self._misfit(row, "Spaces can't show which is blank: write NA there")
                if not header or filled(header[len(cells) :]):
                    self._count("Rows that end early have their last cells missing", row)
                yield number, cells + [""] * (width - len(cells))

    def _with_content(self, rows: Iterable[Row]) -> Iterator[Row]:
        started = False
        for row in rows:
            if has_content(row[1]):
                started = True
                yield row
            elif (started or len(row[1]) > 1 or self._layout.width == 1) and (
                started or "---" not in "".join(row[1])
            ):
                self._first_empty = self._first_empty or row[0]
                self._last_empty.append(row[0])
                self._n_empty += 1

    def _between_headers(self, rows: Iterator[Row]) -> Iterator[Row]:
        """Leave out the header where joined files repeat it, and the titles above it."""
        header = self._layout.repeated
        if not header:
            yield from rows
            return
        titles: deque[Row] = deque()
        for row in rows:
            cells = row[1]
            if cells[0].strip() == header[0] and list(map(str.strip, cells)) == header:
                for title in titles:
                    self._count("Skipped a title between blocks", title)
                titles.clear()
                self._count("Skipped a repeated header", row)
            elif (len(cells) == 1 or not cells[-1]) and self._is_title(row):
                titles.append(row)
                if len(titles) > _TITLE_ROWS:
                    yield titles.popleft()
            else:
                while titles:
                    yield titles.popleft()
                yield row
        yield from titles

    def _is_title(self, row: Row) -> bool:
        """Whether a row's one cell could be a title. A single word could as well be an id."""
        cells = filled(row[1])
        if self._layout.width == 1 or len(cells) != 1 or not is_word(text := cells[0].strip()):
            return False
        return " " in text or self._layout.starts_with_values or self._layout.has_title

    def without_footer(self, rows: list[Row]) -> list[Row]:
        """Drop the totals and remarks that follow the data."""
        end = len(rows)
        while end > max(1, len(rows) - FOOTER_ROWS) and self._is_footer(rows, end - 1):
            end -= 1
        for row in rows[end:]:
            self._count("Skipped below the data", row)
        self._last_data = rows[end - 1][0]
        return rows[:end]

    def notes(self) -> list[str]:
        """Return what was skipped or mended, once the last row has been read."""
        events = dict(self._events)
        if self._first_empty and self._first_empty < self._last_data:
            count = self._n_empty - sum(number > self._last_data for number in self._last_empty)
            events["Skipped among the data, as wholly empty"] = (self._first_empty, []), count
        cite = self._source.cite
        notes = [f"{what}: {cite(*event)}." for what, event in events.items()]
        return list(map(Caution, notes + self._doubts))

    def _is_remark(self, row: Row) -> bool:
        """Whether the only cell of a row is a remark, and not data with the rest left off."""
        cells, layout, expected = list(map(str.strip, row[1])), self._layout, self._expected
        cell = filled(cells)[0]
        is_credit = layout.width > 1 and _CREDIT.match(cell) is not None
        if not expected:
            return is_credit or layout.width > 2 or (layout.starts_with_values and is_word(cell))
        if is_credit or (len(cells) == 1 and " " in cell):
            return not expected.shows_data(layout.expected_names, cells)
        return any(map(is_prose, expected.misplaced(layout.expected_names, cells)))

    def _is_footer(self, rows: list[Row], position: int) -> bool:
        cells = [cell.strip() for cell in rows[position][1]]
        if expected := self._expected:
            if len(filled(cells)) == 1 < len(cells):
                return self._is_remark(rows[position])
            labels = [cell if _TOTAL.fullmatch(cell) else "" for cell in cells]
            if not any(labels) or expected.shows_data(self._layout.expected_names, labels):
                return False
            if not (is_total := self._holds_sums(rows, position, 1, 2)):
                cited = self._source.cite(rows[position])
                self._doubts.append(f"Read as data, though it may be a row of totals: {cited}.")
            return is_total
        words = [i for i, cell in enumerate(cells) if is_word(cell)]
        if len({cells[i] for i in words}) != 1:
            # With no label, it takes more to tell a total from a coincidence.
            return not words and position >= 5 and self._holds_sums(rows, position, 2, 3)
        column, word = words[0], cells[words[0]]
        if any(other[column].strip() == word for _, other in rows[:position]):
            return False  # A category that happens to be called "Total", or to stand alone.
        if any(map(is_value, cells)):
            # "Average" may be a grade, unless the row differs from the first in another way too.
            unlike = list(map(is_word, cells)) != [is_word(cell.strip()) for cell in rows[0][1]]
            return bool(_TOTAL.fullmatch(word) or (unlike and _SUMMARY.match(word)))
        first = next(i for i, cell in enumerate(rows[0][1]) if cell.strip())
        return len(filled(cells)) == 1 and column == first and self._is_remark(rows[position])

    def _holds_sums(self, rows: list[Row], position: int, n_sums: int, n_terms: int) -> bool:
        """Whether each number of a row is its column's sum, and enough have enough terms."""
        for i, cell in enumerate(rows[position][1]):
            if is_value(cell.strip()):
                cells = [other[i] for _, other in rows[: position + 1]]
                values = Column("", cells, decimal=self._decimal).numbers().values
                if not np.isclose(np.nansum(values[:-1]), values[-1], 1e-4, 0):
                    return False
                n_sums -= int((np.abs(values[:-1]) > 0).sum() >= n_terms)
        return n_sums <= 0

    def _count(self, what: str, row: Row) -> None:
        first, count = self._events.get(what, (row, 0))
        self._events[what] = first, count + 1

    def _misfit(self, row: Row, remedy: str) -> ValueError:
        return ValueError(
            f"{self._source.name}, {self._source.cite(row)} has {len(row[1])} cells, but the "
            f"table has {self._layout.width} columns. {remedy}, or give {Option('delimiter')}."
        )
