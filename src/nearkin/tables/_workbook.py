"""Excel and OpenDocument workbooks, through python-calamine."""

import zipfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from nearkin.tables._column import cell_text
from nearkin.tables._layout import Row
from nearkin.tables._options import ReadOptions
from nearkin.tables._rows import Rows, row_batches
from nearkin.tables._table import Table
from nearkin.tables._text import listed, name_key, quoted

MAX_UNPACKED_BYTES = 2 << 30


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
        sheets = (book.get_sheet_by_name(title) for title in visible or book.sheet_names)
        sheet = max(sheets, key=lambda sheet: _promise(sheet, options))
    except calamine.PasswordError:
        raise ValueError(f"{name} has a password. Save a copy without one.") from None
    except calamine.CalamineError as error:
        raise ValueError(f"{name} can't be read as a workbook ({error}).") from error
    if sheet.start is None:
        raise ValueError(f"Sheet {quoted(sheet.name)} of {name} is empty.")
    notes = [f"Read sheet {quoted(sheet.name)} of {name}."]
    if others := [title for title in visible if title != sheet.name]:
        notes.append(f"It holds the most data; --sheet chooses another: {listed(others)}.")
    yield from row_batches(Rows(name, _rows(sheet), notes, unit="row"), options)


def _rows(sheet: Any) -> Iterator[Row]:
    """Yield the rows as text. A cell merged over several rows is stored once, and means each."""
    merged = defaultdict(list)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        if sheet.start[1] <= column <= sheet.end[1]:
            for row in range(top + 1, min(bottom, sheet.end[0]) + 1):
                merged[row].append(column - sheet.start[1])
    above: list[str] = []
    for row, values in enumerate(sheet.iter_rows()):
        cells = list(map(cell_text, values))
        if any(cells):  # Under a merged title, the row stays blank.
            for column in merged.get(row, ()):
                cells[column] = above[column]
        yield row + 1, cells
        if any(cells) or not above:
            above = cells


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
    known = set(map(name_key, options.known_names))
    top = islice(sheet.iter_rows(), 50)
    named = max(len(known.intersection(name_key(str(cell)) for cell in row)) for row in top)
    filled = (len(row) - row.count("") for row in sheet.iter_rows())
    return named, sum(count for count in filled if count > 1)
