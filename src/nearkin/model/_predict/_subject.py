"""Find the row that is to be explained, by its number or its id, in a table or in the model."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.base._messages import Option, count, quoted, warn
from nearkin.base._validation import Array
from nearkin.columns import Reader
from nearkin.model._predict._comparables import Comparables
from nearkin.model._predict._overlap import Overlap
from nearkin.model._predict._prepared import Prepared
from nearkin.model._state import State
from nearkin.search import Filter
from nearkin.tables import Table


class Subject(NamedTuple):
    """A row to explain. One that ``is_training`` is kept from voting by what is ``allowed``."""

    row: int
    cells: dict[str, str]
    values: Array
    allowed: Filter | None
    is_training: bool = False


def training_subject(state: State, place: int, rules: Comparables | None = None) -> Subject:
    rows, places = state.rows, np.array([place])
    allowed = (
        rules.of_training(places, rows.voters_for(places)) if rules else rows.voters_for(places)
    )
    return Subject(
        int(rows.ids[place]), rows.originals(places)[0], rows.values[place], allowed, True
    )


def find_training_row(
    state: State, row: int | None, id: str | None, rules: Comparables | None
) -> Subject:
    """Return the training row with an id or a number, or else the first that can be explained."""
    rows, n_rows = state.rows, state.next_id - 1
    has_voters = np.isfinite(rows.horizons) | (rows.times is None)
    if id is not None:
        row = _only(
            _matches(state.names, rows.ids, id), id, _id_column(state), "the training table"
        )
    places = np.flatnonzero(rows.ids == (row := row or int(rows.ids[has_voters].min())))
    if row > n_rows:
        raise _no_row("The training table", n_rows, row)
    if not len(places) or not has_voters[places[0]]:
        why = (
            "no earlier row to be predicted from"
            if len(places)
            else "no target or was removed, so the model doesn't hold it"
        )
        raise ValueError(
            f"Row {row:,} of the training table has {why}. Give the table to explain it."
        )
    return training_subject(state, int(places[0]), rules)


def find_row(
    model: Prepared,
    source: Any,
    row: int,
    id: str | None,
    rules: Comparables | None,
    reading: dict[str, Any],
) -> Subject:
    """Read the row of a table that has an id, or else a number."""
    state, reader = model.state, Reader(model.state.schema, reading)
    matches: list[tuple[bool, int]] = []
    # The first batch with an exact match, and the first with another.
    held: dict[bool, tuple[Table, int]] = {}
    for table, first in reader.tables(source):
        if id is None and row < first + len(table):
            break
        if id is not None:
            if (column := reader.columns(table).get(_id_column(state))) is None:
                raise ValueError(
                    f"{table.name} has no column {quoted(_id_column(state))}, which holds the ids. "
                    f"Choose the row with {Option('row')}."
                )
            for match in _matches(column.text, first + np.arange(len(table)), id):
                matches.append(match)
                held.setdefault(match[0], (table, first))
    else:
        if id is None:
            raise _no_row(table.name, first + len(table) - 1, row)
        row = _only(matches, id, _id_column(state), table.name)
        table, first = held[max(held)]
    overlap, chosen = Overlap(model.fingerprints), slice(row - first, row - first + 1)
    overlap.add(batch := reader.read(table, row, chosen))
    if overlap.n_training_rows and not (rules and rules.before):
        warn(
            f"Row {row:,} is a training row, so it votes for itself. Leave out the table to "
            "explain a training row from the other rows."
        )
    cells = {name: column.text[0] for name, column in batch.columns.items()}
    allowed = rules.of(rules.reader(reading), batch, chosen) if rules else None
    return Subject(row, cells, batch.values[0], allowed)


def _id_column(state: State) -> str:
    if state.id_column is None:
        raise ValueError(
            f"The model has no id column. Choose the row with {Option('row')}, or train with "
            f"{Option('id')}."
        )
    return state.id_column


def _matches(cells: Array, numbers: Array, wanted: str) -> list[tuple[bool, int]]:
    """Return the number of each row that has an id in any case, after whether it is exact."""
    text = np.asarray(cells, "T")
    rows = np.flatnonzero(np.strings.lower(text) == wanted.lower())
    return list(zip((text[rows] == wanted).tolist(), numbers[rows].tolist(), strict=True))


def _only(matches: list[tuple[bool, int]], wanted: str, column: str, table: str) -> int:
    """Return the one row with an id. Case is forgiven if no row has it as given."""
    what = f"{quoted(wanted)} in column {quoted(column)}"
    if not matches:
        raise ValueError(f"No row of {table} has {what}.")
    best = max(matches)[0]
    if len(rows := sorted(row for is_exact, row in matches if is_exact == best)) > 1:
        some = ", ".join(map(str, rows[:10])) + ", ..." * (len(rows) > 10)
        raise ValueError(
            f"{len(rows):,} rows of {table} have {what}: rows {some}. Choose one with "
            f"{Option('row')}."
        )
    return rows[0]


def _no_row(table: str, n_rows: int, row: int) -> ValueError:
    return ValueError(f"{table} has {count(n_rows, 'row')}, so there is no row {row:,}.")
