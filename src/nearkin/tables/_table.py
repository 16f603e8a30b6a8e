"""Named columns of one length, with notes on where they came from."""

import difflib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from nearkin.base._messages import listed, quoted
from nearkin.tables._column import Column
from nearkin.tables._expected import Dialect
from nearkin.tables._formulas import unguarded
from nearkin.tables._options import ReadOptions
from nearkin.tables._text import loose_key, name_key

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
    dialect : Dialect
    empty : list of str
        The named columns that were left out because all their cells are blank.
    ends_empty : bool
        Whether one of those stood to the right of all the others.
    mode : int
        The permissions of its file, which bound those of any file that gets its cells.
    is_expected : bool
        Whether it was read as `Expected`, so that no row may bear on the reading of another.
    index : list of Column
        The unnamed index that pandas stored in a Parquet file. It is no part of the table.
    ids : list of Column
        The named levels of a pandas frame's index. They are found by name, and have no position.
    metadata : dict
        What pandas and GeoPandas noted in a Parquet file, to be written back.
    """

    dialect = Dialect()
    empty: Sequence[str] = ()
    ends_empty = False
    mode = 0o666
    is_expected = False
    index: Sequence[Column] = ()
    ids: Sequence[Column] = ()
    metadata: Mapping[bytes, bytes] = {}

    def __init__(
        self,
        columns: Iterable[Column],
        name: str = "the table",
        notes: Iterable[str] = (),
        has_header: bool = True,
        dialect: Dialect = dialect,
    ) -> None:
        self.columns = list(columns)
        self.name = name
        self.notes = list(notes)
        self.has_header = has_header
        self.dialect = dialect
        if len({len(column) for column in self.columns}) > 1:
            raise ValueError(f"The columns of {name} differ in length.")
        self._exact = {column.name: column for column in reversed(self.columns)}

    @cached_property
    def _folded(self) -> dict[str, Column]:
        return {name_key(column.name): column for column in (*self.ids, *self.columns[::-1])}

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
        return self._exact[name] if name in self._exact else self._folded.get(name_key(name))

    def left_out(self, name: str) -> bool:
        """Whether the source has a column of that name, but an empty one."""
        return self.find(name) is None and name_key(name) in map(name_key, self.empty)

    def column(self, key: str | int) -> Column:
        """Return a column by name or by position from 1, or raise a ValueError."""
        if isinstance(key, str) and (found := self.find(key)) is not None:
            return found
        text = str(key).strip()
        if self.left_out(text):
            raise ValueError(
                f"In {self.name}, column {quoted(text)} is empty: no cell has a value."
            )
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
        table = self.with_columns(column.take(rows) for column in self.columns)
        table.index, table.ids = ([c.take(rows) for c in each] for each in (self.index, self.ids))
        return table

    def with_columns(self, columns: Iterable[Column]) -> "Table":
        """Return a table of other columns, with the same name and notes."""
        table = Table(columns, self.name, self.notes, self.has_header, self.dialect)
        table.empty, table.ends_empty, table.mode = self.empty, self.ends_empty, self.mode
        table.is_expected, table.metadata = self.is_expected, self.metadata
        if len(table) == len(self):
            table.index, table.ids = self.index, self.ids
        return table

    def with_ids(self) -> "Table":
        """Return the table with its ``ids`` as its last columns."""
        if not self.ids:
            return self
        table = self.with_columns([*self.columns, *self.ids])
        table.ids = ()
        return table

    def keys(self) -> list[Any]:
        """Return distinct names to write: those of a typed source as they were, if they can be."""
        own = [c.name if c.heading is None or not c.original else c.heading for c in self.columns]
        return own if len(set(map(str, own))) == len(own) else self.names


def is_placeholder(name: str) -> bool:
    """Whether this is the name given to a column that has none."""
    return name.startswith("column") and name[6:].isdecimal()


def column_names(cells: Sequence[str], source: str, notes: list[str]) -> list[str]:
    """Turn a header's cells into distinct names of one line each."""
    if len(cells) > MAX_COLUMNS:
        raise ValueError(f"{source} has {len(cells):,} columns; the limit is {MAX_COLUMNS:,}.")
    names = [" ".join(cell.replace("\0", "").split()) for cell in cells]
    names = [unguarded(name) if name.strip(",;") else "" for name in names]
    if all(names) and len(set(names)) == len(names):
        return names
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


def typed_table(
    columns: Sequence[tuple[Any, tuple[Any, ...]]], source: str, options: ReadOptions
) -> Table:
    """Make a table of pairs: a heading, and the cells with any further arguments of `Column`."""
    notes: list[str] = []
    names = column_names([str(heading) for heading, _ in columns], source, notes)
    decimal, order = options.decimal or ".", options.date_order
    made = (
        Column(name, *cells, heading=heading, decimal=decimal, date_order=order)
        for name, (heading, cells) in zip(names, columns, strict=True)
    )
    return Table(made, source, notes)


def match_names(wanted: Sequence[str], present: Sequence[str]) -> dict[str, str]:
    """Pair names as they are, then whatever their case, then whatever stands between their words.

    No name is paired twice, and none that could be paired in two ways.
    """
    exact = set(present)
    pairs = {name: name for name in wanted if name in exact}
    for key in (name_key, loose_key) if len(pairs) < min(len(wanted), len(exact)) else ():
        taken = set(pairs.values())
        groups: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for name in wanted:
            if name not in pairs:
                groups[key(name)][0].append(name)
        for name in dict.fromkeys(present):
            if name not in taken:
                groups[key(name)][1].append(name)
        pairs |= {a[0]: b[0] for a, b in groups.values() if len(a) == len(b) == 1}
    return pairs


def batch_rows(n_columns: int) -> int:
    """How many rows make a batch: enough to spread fixed costs, in little memory."""
    cells = BATCH_CELLS * min(4, 1 + n_columns // 1000)  # Each column has a fixed cost too.
    return max(100, cells // max(n_columns, 10))
