"""Excel and OpenDocument workbooks, through python-calamine."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from nearkin.base._messages import Option, Routine, listed, quoted
from nearkin.tables._cells import cell_text
from nearkin.tables._cleaning import Source
from nearkin.tables._layout import Row
from nearkin.tables._options import ReadOptions
from nearkin.tables._rows import row_batches
from nearkin.tables._table import Table
from nearkin.tables._text import loose_key, name_key

MAX_UNPACKED_BYTES = 2 << 30
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

_Merge = tuple[int, int, int]  # A merged cell's first row, its last row and its column, from 0.


def workbook_batches(path: Path, name: str, options: ReadOptions) -> Iterator[Table]:
    """Yield the rows of the sheet that was asked for, or else of the one that holds the data."""
    import python_calamine as calamine

    _check_size(path, name)
    try:
        with path.open("rb") as file:  # Given a path, calamine would trust its extension.
            book = calamine.CalamineWorkbook.from_filelike(file)
        visible = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.typ == calamine.SheetTypeEnum.WorkSheet
            and sheet.visible == calamine.SheetVisibleEnum.Visible
        ]
        if options.sheet is not None:
            visible = [_named_sheet(book.sheet_names, options.sheet, name)]
        sheets = (_load(book, title, path) for title in visible or book.sheet_names)
        sheet, merges = max(sheets, key=lambda loaded: _promise(loaded[0], options))
    except calamine.PasswordError:
        raise ValueError(f"{name} has a password. Save a copy without one.") from None
    except calamine.CalamineError as error:
        raise ValueError(f"{name} can't be read as a workbook ({error}).") from error
    if sheet.start is None:
        raise ValueError(f"Sheet {quoted(sheet.name)} of {name} is empty.")
    notes: list[str] = [Routine(f"Read sheet {quoted(sheet.name)} of {name}.")]
    if others := [title for title in visible if title != sheet.name]:
        why = "has the model's columns" if options.known_names else "holds the most data"
        notes.append(
            f"Sheet {quoted(sheet.name)} {why}; {Option('sheet').flag} chooses another: "
            f"{listed(others)}."
        )
    yield from row_batches(Source(name, _rows(sheet, merges), notes, unit="row"), options)


def _load(book: Any, title: str, path: Path) -> tuple[Any, Iterable[_Merge]]:
    """Return a sheet and its merged cells."""
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(title, load_merged_cells=False), _ods_merges(path, title)
    return sheet, [(top, bottom, left) for (top, left), (bottom, _) in sheet.merged_cell_ranges]


def _rows(sheet: Any, merges: Iterable[_Merge]) -> Iterator[Row]:
    """Yield the rows as text. A cell merged over several rows is stored once, and means each."""
    merged = defaultdict(list)
    for top, bottom, column in merges:
        if sheet.start[1] <= column <= sheet.end[1]:
            for row in range(top + 1, min(bottom, sheet.end[0]) + 1):
                merged[row].append(column - sheet.start[1])
    # Midnight comes as a bare date, even among other times.
    timed = {i for row in sheet.iter_rows() for i, v in enumerate(row) if type(v) is datetime}
    above: list[str] = []
    for row, values in enumerate(sheet.iter_rows()):
        for column in timed:
            if type(values[column]) is date:
                values[column] = datetime.combine(values[column], time())
        cells = [cell_text(value) for value in values]
        if any(cells):  # Under a merged title, the row stays blank.
            for column in merged.get(row, ()):
                cells[column] = above[column]
        yield row + 1, cells
        if any(cells) or not above:
            above = cells


def _ods_merges(path: Path, title: str) -> Iterator[_Merge]:
    """Yield the merged cells of an OpenDocument sheet, which calamine doesn't report."""
    with zipfile.ZipFile(path) as archive:
        content = archive.read("content.xml")
    if not re.search(rb"number-rows-spanned=.(?!1\D)", content):
        return

    def count(element: ElementTree.Element, what: str) -> int:
        return int(element.get(f"{_ODS}number-{what}", 1))

    for table in ElementTree.fromstring(content).iter(f"{_ODS}table"):
        row = 0
        for cells in table.iter(f"{_ODS}table-row") if table.get(f"{_ODS}name") == title else ():
            column = 0
            for cell in cells:
                if (height := count(cell, "rows-spanned")) > 1:
                    yield row, row + height - 1, column
                column += count(cell, "columns-repeated")
            row += count(cells, "rows-repeated")


def _check_size(path: Path, name: str) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MAX_UNPACKED_BYTES:
            raise ValueError(
                f"{name} unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB, the limit for a "
                "workbook. Save it as CSV."
            )


def _named_sheet(titles: list[str], wanted: str | int, name: str) -> str:
    for title in titles:
        if isinstance(wanted, str) and name_key(title) == name_key(wanted):
            return title
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(titles):
        return titles[int(wanted) - 1]
    raise ValueError(f"{name} has no sheet {quoted(str(wanted))}. It has {listed(titles)}.")


def _promise(sheet: Any, options: ReadOptions) -> tuple[int, int]:
    """Rank a sheet by the expected names in one of its top rows, then by its filled cells."""
    if sheet.start is None:
        return -1, 0
    known = options.known_names
    top = islice(sheet.iter_rows(), 50)
    named = max(len(known.intersection(loose_key(str(cell)) for cell in row)) for row in top)
    filled = (len(row) - row.count("") for row in sheet.iter_rows())
    return named, sum(count for count in filled if count > 1)
