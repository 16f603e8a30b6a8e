"""Named columns of one length, with notes on where they came from."""

import difflib
import re
from collections.abc import Iterable, Sequence
from typing import Any

from numpy.typing import NDArray

from nearkin.tables._column import Column
from nearkin.tables._text import listed, name_key, quoted

MAX_COLUMNS = 100_000
BATCH_CELLS = 500_000


class NoRowsError(ValueError):
    """A source is sound, but has no rows of data."""


class Table:
    """Columns of equal length.

    Attributes
    ----------
    columns : list of Column
    name : str
        What messages call the table: its file's name.
    notes : list of str
        Sentences on how it was read.
    has_header : bool
        False if the source named no columns, so that they are column1, column2 and so on.
    """

    def __init__(
        self,
        columns: Iterable[Column],
        name: str = "the table",
        notes: Iterable[str] = (),
        has_header: bool = True,
    ) -> None:
        self.columns = list(columns)
        self.name = name
        self.notes = list(notes)
        self.has_header = has_header
        if len({len(column) for column in self.columns}) > 1:
            raise ValueError(f"The columns of {name} differ in length.")
        self._exact = {column.name: column for column in reversed(self.columns)}
        self._folded = {name_key(column.name): column for column in reversed(self.columns)}

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def __repr__(self) -> str:
        return f"<Table {quoted(self.name)} of {len(self)} rows x {len(self.columns)} columns>"

    @property
    def names(self) -> list[str]:
        """The columns' names."""
        return [column.name for column in self.columns]

    def find(self, name: str) -> Column | None:
        """Return the column of that name, whatever its case and outer spaces, or None."""
        return self._exact.get(name, self._folded.get(name_key(name)))

    def column(self, key: str | int) -> Column:
        """Return a column by name or by position from 1, or raise a ValueError."""
        if isinstance(key, str) and (found := self.find(key)) is not None:
            return found
        text = str(key).strip()
        if text.isdecimal():
            if 1 <= int(text) <= len(self.columns):
                return self.columns[int(text) - 1]
            raise ValueError(
                f"{self.name} has no column {text}: positions run from 1 to {len(self.columns)}."
            )
        close = difflib.get_close_matches(name_key(text), self._folded, n=1)
        hint = f"Its columns are {listed(self.names)}"
        if close:
            hint = f"Closest: {quoted(self._folded[close[0]].name)}"
        raise ValueError(f"{self.name} has no column {quoted(text)}. {hint}.")

    def take(self, rows: NDArray[Any] | Sequence[int] | slice) -> "Table":
        """Return the rows at some positions, or where a mask is true."""
        return self.with_columns(column.take(rows) for column in self.columns)

    def row(self, position: int) -> list[str]:
        """Return one row's cells, as typed."""
        return [column.take([position]).text[0] for column in self.columns]

    def with_columns(self, columns: Iterable[Column]) -> "Table":
        """Return a table of other columns, with the same name and notes."""
        return Table(columns, self.name, self.notes, self.has_header)


def is_placeholder(name: str) -> bool:
    """Whether this is the name given to a column that has none."""
    return re.fullmatch(r"column\d+", name) is not None


def column_names(cells: Sequence[str], source: str, notes: list[str]) -> list[str]:
    """Turn a header's cells into distinct names of one line each."""
    if len(cells) > MAX_COLUMNS:
        raise ValueError(f"{source} has {len(cells):,} columns; the limit is {MAX_COLUMNS:,}.")
    names = [" ".join(cell.replace("\0", "").split()) if cell.strip(",;") else "" for cell in cells]
    taken, copies, renamed = set(names), dict.fromkeys(names, 0), []
    for position, name in enumerate(names):
        copies[name] += 1
        if name and copies[name] == 1:
            continue
        unique = f"{name}_{copies[name]}" if name else f"column{position + 1}"
        while unique in taken:
            unique += "_"
        taken.add(unique)
        names[position] = unique
        if name:
            renamed.append(unique)
    if renamed:
        notes.append(f"Columns that repeat an earlier name are called {listed(renamed)}.")
    return names


def batch_rows(n_columns: int) -> int:
    """How many rows make a batch: enough to spread fixed costs, in some tens of megabytes."""
    return max(100, BATCH_CELLS // max(n_columns, 10))
