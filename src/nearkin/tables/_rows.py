"""Turn rows of strings into batches of columns, leaving out the rows that aren't data."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from nearkin.tables._column import Column
from nearkin.tables._layout import Layout, Row, filled, find_layout, is_value, is_word
from nearkin.tables._numbers import decimal_mark, is_ambiguous
from nearkin.tables._options import ReadOptions
from nearkin.tables._table import Table, batch_rows, column_names
from nearkin.tables._text import quoted

_SAMPLE_ROWS = 1000
_SAMPLE_CELLS = 20_000
_FOOTER_ROWS = 20
_CONTENT = re.compile(r"[^\s,;\0]")
_RULE = re.compile(r"[-=+:|\s]*[-=]{3}[-=+:|\s]*")  # As under a Markdown header.
_TOTAL = re.compile(
    r"(grand |overall )?(totals?|totale|totaal|sum|summe|gesamt|итого|合计|总计|合計)\W*",
    re.IGNORECASE,
)
_SUMMARY = re.compile(r"(average|mean|total)\b", re.IGNORECASE)


@dataclass
class Rows:
    """Numbered rows of cells, and what is known of their source."""

    name: str
    rows: Iterator[Row]
    notes: list[str]
    unit: str = "line"
    delimiter: str | None = None  # "" for runs of space, and None for a workbook.


def row_batches(source: Rows, options: ReadOptions) -> Iterator[Table]:
    """Yield the table that the rows hold."""
    rows = (row for row in source.rows if _has_content(row[1]))
    sample = _sample(rows)
    if not sample:
        raise ValueError(f"{source.name} is empty.")
    layout = find_layout(sample, options)
    notes = [*source.notes, *_layout_notes(layout, sample, source.unit)]
    header = layout.header[1] if layout.header else []
    header = header + [""] * (layout.width - len(header))
    names = column_names(header, source.name, notes)
    body = sample[layout.start :]
    decimal = options.decimal or _decimal([cells for _, cells in body], source.delimiter)
    if decimal == ",":
        notes.append("Numbers have a decimal comma.")

    cleaner = _Cleaner(source, layout, names)
    fitted = cleaner.fitted(chain(body, rows))
    size = batch_rows(layout.width)
    batch = list(islice(fitted, size))
    while batch:
        following = list(islice(fitted, _FOOTER_ROWS + 1))
        if len(following) <= _FOOTER_ROWS:
            batch, following = cleaner.without_footer(batch + following), []
            notes += cleaner.notes()
        cells = zip(*(cells for _, cells in batch), strict=True)
        columns = [
            Column(name, column, decimal=decimal, date_order=options.date_order)
            for name, column in zip(names, cells, strict=True)
        ]
        del batch, cells
        yield Table(columns, source.name, notes, layout.header is not None)
        notes, batch = [], following + list(islice(fitted, size - len(following)))


def _has_content(cells: list[str]) -> bool:
    if cells and cells[0][:1].isalnum():  # Settles nearly every row cheaply.
        return True
    joined = "".join(cells)
    if _CONTENT.search(joined) is None:
        return False
    return _RULE.fullmatch(joined) is None or all(len(cell.strip()) < 3 for cell in cells)


def _sample(rows: Iterator[Row]) -> list[Row]:
    sample, size = [], 0
    for number, cells in rows:
        sample.append((number, list(map(str.strip, cells))))
        size += len(cells)
        if len(sample) == _SAMPLE_ROWS or (size > _SAMPLE_CELLS and len(sample) >= 30):
            break
    return sample


def _layout_notes(layout: Layout, sample: list[Row], unit: str) -> Iterator[str]:
    skipped = [
        row for row in sample[: layout.start] if not layout.header or row[0] != layout.header[0]
    ]
    if skipped:
        yield f"Skipped above the data: {_shown(skipped[0], len(skipped), unit)}."
    if layout.header:
        doubt = " That is a guess: if it is data, give --no-header." if layout.doubtful else ""
        yield f"{unit.capitalize()} {layout.header[0]} names the columns.{doubt}"
    else:
        doubt = " That is a guess: if there is one, give --header." if layout.doubtful else ""
        yield f"There is no header, so the columns are column1, column2 and so on.{doubt}"


def _shown(first: Row, count: int, unit: str) -> str:
    more = f" and {count - 1:,} more" if count > 1 else ""
    return f"{unit} {first[0]:,} ({quoted(' '.join(filled(first[1])), 40)}){more}"


def _decimal(rows: list[list[str]], delimiter: str | None) -> str | None:
    """Return the file's decimal mark, or None if the file leaves it open."""
    if delimiter is None:  # A workbook's numbers are typed, and spelt here with a point.
        return "."
    cells = [cell for row in rows for cell in row if "." in cell or "," in cell]
    if mark := decimal_mark(cells[:: len(cells) // 2000 + 1]):
        return mark
    if delimiter == ";":  # The separator of the countries that write 1.234 for a thousand.
        return None
    if delimiter != "," and any("," in cell and is_ambiguous(cell) for cell in cells):
        return None
    return "."


def _holds_sums(cells: list[str], above: list[Row]) -> bool:
    """Whether a row has several numbers, and each is the sum of its column."""
    numbers = [(i, cell) for i, cell in enumerate(cells) if is_value(cell)]
    if len(above) < 5 or sum(cell != "0" for _, cell in numbers) < 2:
        return False
    for i, cell in numbers:
        values = Column("", [*(other[i] for _, other in above), cell]).numbers().values
        if not np.isclose(np.nansum(values[:-1]), values[-1], 1e-4, 0):
            return False
    return True


class _Cleaner:
    """Fits rows to the table's width, and keeps count of what it skips or mends."""

    def __init__(self, source: Rows, layout: Layout, names: list[str]) -> None:
        self.source = source
        self.layout = layout
        self.names = names
        self.events: dict[str, tuple[Row, int]] = {}

    def fitted(self, rows: Iterator[Row]) -> Iterator[Row]:
        width = self.layout.width
        header = self.layout.header[1] if self.layout.header else None
        for row in rows:
            number, cells = row
            if header and cells[0].strip() == header[0] and list(map(str.strip, cells)) == header:
                self._count("Skipped a repeated header", row)
            elif len(cells) == width:
                yield row
            elif cells[0].startswith(("#", "```")) or (
                len(cells) == 1 and self._is_remark(cells[0])
            ):
                self._count("Skipped as a remark", row)
            elif len(cells) > width:
                if filled(cells[width:]):
                    raise self._misfit(row, "Put quotes around any cell that holds the separator")
                yield number, cells[:width]
            else:
                if not self.source.delimiter and next(rows, None) is not None:
                    raise self._misfit(row, "Spaces can't show which is blank: write NA there")
                if not header or filled(header[len(cells) :]):
                    self._count("Rows that end early have their last cells missing", row)
                yield number, cells + [""] * (width - len(cells))

    def without_footer(self, rows: list[Row]) -> list[Row]:
        """Drop the totals and remarks that follow the data."""
        end = len(rows)
        while end > max(1, len(rows) - _FOOTER_ROWS) and self._is_footer(rows, end - 1):
            end -= 1
        for row in rows[end:]:
            self._count("Skipped below the data", row)
        return rows[:end]

    def notes(self) -> list[str]:
        unit = self.source.unit
        return [f"{what}: {_shown(*event, unit)}." for what, event in self.events.items()]

    def _is_remark(self, cell: str) -> bool:
        return self.layout.width > 2 or (self.layout.starts_with_values and is_word(cell.strip()))

    def _is_footer(self, rows: list[Row], position: int) -> bool:
        cells = [cell.strip() for cell in rows[position][1]]
        words = [i for i, cell in enumerate(cells) if is_word(cell)]
        if len({cells[i] for i in words}) != 1:
            return not words and _holds_sums(cells, rows[:position])
        column, word = words[0], cells[words[0]]
        if any(other[column].strip() == word for _, other in rows[:position]):
            return False  # A category that happens to be called "Total", or to stand alone.
        if any(map(is_value, cells)):
            # "Average" may be a grade, unless the row differs from the first in another way too.
            unlike = list(map(is_word, cells)) != [is_word(cell.strip()) for cell in rows[0][1]]
            return bool(_TOTAL.fullmatch(word) or (unlike and _SUMMARY.match(word)))
        first = next(i for i, cell in enumerate(rows[0][1]) if cell.strip())
        return len(filled(cells)) == 1 and column == first and self._is_remark(word)

    def _count(self, what: str, row: Row) -> None:
        first, count = self.events.get(what, (row, 0))
        self.events[what] = first, count + 1

    def _misfit(self, row: Row, remedy: str) -> ValueError:
        return ValueError(
            f"{self.source.name}, {_shown(row, 1, self.source.unit)} has {len(row[1])} cells, "
            f"but the table has {self.layout.width} columns. {remedy}, or give --delimiter."
        )
