"""What the training rows are called: their ids, or failing that their row numbers."""

from functools import cached_property

import numpy as np

from nearkin.base._messages import Option, quoted
from nearkin.base._validation import Array
from nearkin.model._state import State
from nearkin.tables import Column


class Ids:
    """The training table's id column. Of several, it is the one that tells most rows apart."""

    def __init__(self, state: State) -> None:
        self._state = state
        kinds = {each["name"]: each["kind"] for each in state.summary["decisions"]}
        names = [name for name in state.cells if kinds.get(name) in ("id", "group")]
        if len(names) > 1:
            names.sort(key=lambda name: -len(set(self._text(name).tolist())))
        self.column = names[0] if names else None

    def _text(self, name: str) -> Array:
        return Column.unpack(name, self._state.cells[name]).text

    @cached_property
    def cells(self) -> Array:
        """Each training row's id as typed, or its row number."""
        if self.column is None:
            return self._state.row_numbers
        return self._text(self.column).astype(object)

    def required(self) -> str:
        """Return the column's name, for a caller who has given an id."""
        if self.column is None:
            raise ValueError(
                f"The model's table has no id column. Choose the row with {Option('row')}."
            )
        return self.column


class IdSearch:
    """Finds the one row with an id, batch by batch. Case is forgiven if no row has it as given."""

    def __init__(self, column: str, wanted: str) -> None:
        self._column, self.wanted = column, wanted.strip()
        self._exact: list[int] = []
        self._alike: list[int] = []

    def look(self, cells: Array, numbers: Array) -> Array:
        """Take in some rows' ids and numbers, and return the places of the first that may be it."""
        text = np.asarray(cells, "T")
        exact = np.flatnonzero(text == self.wanted)
        alike = np.flatnonzero(np.strings.lower(text) == self.wanted.lower())
        self._exact += numbers[exact].tolist()
        self._alike += numbers[alike].tolist()
        return (exact if len(exact) else alike)[:1]

    def row(self, table: str) -> int:
        """Return the row's number, or say why there is not just one."""
        rows = sorted(self._exact or self._alike)
        what = f"{quoted(self.wanted)} in column {quoted(self._column)}"
        if not rows:
            raise ValueError(f"No row of {table} has {what}.")
        if len(rows) > 1:
            some = ", ".join(map(str, rows[:10])) + ", ..." * (len(rows) > 10)
            raise ValueError(
                f"{len(rows):,} rows of {table} have {what}: rows {some}. Choose one with "
                f"{Option('row')}."
            )
        return rows[0]
