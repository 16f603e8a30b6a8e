"""Turn the rows of a text file or a sheet into batches of columns."""

from collections.abc import Iterator
from itertools import chain, islice

from nearkin.base._messages import Caution, Option, Routine
from nearkin.tables._cells import TypedNumber, store_rows
from nearkin.tables._cleaning import FOOTER_ROWS, Cleaner, Source, has_content
from nearkin.tables._column import Column, Declared
from nearkin.tables._expected import Dialect, caption_key
from nearkin.tables._layout import Layout, Row, find_layout
from nearkin.tables._numbers import decimal_mark, is_ambiguous
from nearkin.tables._options import ReadOptions
from nearkin.tables._table import Table, batch_rows, column_names

_SAMPLE_ROWS = 1000
_SAMPLE_CELLS = 20_000
_CAPTIONS = 20


def row_batches(source: Source, options: ReadOptions) -> Iterator[Table]:
    """Yield the table that the rows hold."""
    rows = source.rows
    if options.skip_lines:
        rows = (row for row in rows if not options.skips(row[0]))
    first_rows, sample = _sample(rows)
    if not sample:
        raise ValueError(f"{source.name} is empty.")
    layout = find_layout(sample, options)
    header_line, header = layout.header or (0, [])
    captions = [row for row in sample[: layout.start] if row[0] != header_line]
    notes = [*source.notes, *_layout_notes(source, layout, captions)]
    spaced = (c for n, c in first_rows if n == header_line and list(map(str.strip, c)) == header)
    headings = next(spaced, header) + [""] * (layout.width - len(header))
    names = column_names(headings, source.name, notes)

    last_caption = sample[layout.start - 1][0] if layout.start else 0
    body = [row for row in first_rows if row[0] > last_caption]
    untyped = (c for _, cells in body for c in cells if not isinstance(c, TypedNumber))
    marked = [c.strip() for c in islice(untyped, 2 * _SAMPLE_CELLS) if "." in c or "," in c]
    shown = options.decimal or decimal_mark(marked[:: len(marked) // 100 + 1] + marked)
    decimal = shown or _usual_mark(marked, source.delimiter)
    if decimal == ",":
        notes.append(Routine("Numbers have a decimal comma."))
    kept = [caption_key(cells) for _, cells in captions[-_CAPTIONS:]]
    dialect = Dialect(source.encoding, source.delimiter, shown, tuple(kept))
    declared = [*map(Declared, layout.kinds), *[Declared()] * (layout.width - len(layout.kinds))]
    described = list(zip(names, headings if header else names, declared, strict=True))

    cleaner = Cleaner(source, layout, options.expected, decimal)
    fitted = cleaner.fitted(chain(body, rows))
    size = batch_rows(layout.width)
    batch = list(islice(fitted, size))
    while batch:
        following = list(islice(fitted, FOOTER_ROWS + 1))
        if len(following) <= FOOTER_ROWS:
            batch, following = cleaner.without_footer(batch + following), []
            notes += cleaner.notes()
        texts = [cells for _, cells in batch]
        # A workbook's cells may be typed numbers.
        cells = zip(*texts, strict=True) if source.delimiter is None else store_rows(texts)
        columns = [
            Column(name, each, kind, heading=head, decimal=decimal, date_order=options.date_order)
            for (name, head, kind), each in zip(described, cells, strict=True)
        ]
        del batch, texts, cells
        yield Table(columns, source.name, notes, layout.header is not None, dialect)
        notes, batch = [], following + list(islice(fitted, max(0, size - len(following))))


def _sample(rows: Iterator[Row]) -> tuple[list[Row], list[Row]]:
    """Return the first rows as they come, and those with content, stripped."""
    first_rows, sample, size = [], [], 0
    for number, cells in rows:
        first_rows.append((number, cells))
        if has_content(cells):
            sample.append((number, list(map(str.strip, cells))))
            size += len(cells)
            if len(sample) == _SAMPLE_ROWS or (size > _SAMPLE_CELLS and len(sample) >= 30):
                break
    return first_rows, sample


def _layout_notes(source: Source, layout: Layout, captions: list[Row]) -> Iterator[str]:
    if skipped := [row for row in captions if not row[1][0].startswith("```")]:
        yield Caution(f"Skipped above the data: {source.cite(skipped[0], len(skipped))}.")
    if layout.header:
        note = f"{source.unit.capitalize()} {layout.header[0]} names the columns."
        doubt, remedy = "if it is data", Option("header", False)
    else:
        note = "There is no header, so the columns are column1, column2 and so on."
        doubt, remedy = "if there is one", Option("header", True)
    if layout.doubtful:
        yield Caution(f"{note} That is a guess: {doubt}, give {remedy.flag}.", remedy)
    else:
        yield Routine(note)


def _usual_mark(cells: list[str], delimiter: str | None) -> str | None:
    """Return the decimal mark of a file whose numbers don't show it, or None if it is open."""
    if delimiter == ";":  # The separator of the countries that write 1.234 for a thousand.
        return None
    if delimiter not in (",", None) and any("," in c and is_ambiguous(c) for c in cells):
        return None
    return "."
