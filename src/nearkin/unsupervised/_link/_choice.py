"""Which columns are compared, and which column of one table goes with which of the other."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import numpy as np

from nearkin.base._messages import Caution, Option, announce, listed, quoted
from nearkin.columns import (
    Key,
    Keys,
    Vector,
    find_columns,
    is_named_code,
    is_named_id,
    kind_of,
    role_of,
    words_of,
)
from nearkin.tables import Column, Table, match_names
from nearkin.unsupervised._columns import holds_names
from nearkin.unsupervised._link._fields import Field, field_of

_MOST_COLUMNS = 200
_SAMPLE = 5000
_LEAST_OVERLAP = 0.3
_SHORTEST_KEY = 7  # Two tables would share shorter ids by chance.

Across = tuple[Column | None, ...]  # One column as each table has it.


class LinkChoice(NamedTuple):
    """What the user says about the columns."""

    columns: Keys | None
    drop: Keys
    pair: Mapping[Key, Key] | None
    show: Keys


class Chosen(NamedTuple):
    """The compared columns, as fields and as they were typed, and those that the result shows."""

    fields: list[Field]
    typed: list[list[Column]]
    shown: list[Across]


def choose(tables: list[Table], choice: LinkChoice) -> Chosen:
    """Decide what to compare, and say so. A column may be named as either table names it."""
    labels = {column.name for table in tables for column in table.ids}
    tables = [table.with_ids() for table in tables]
    every = {c.name: c.take(slice(0)) for table in tables for c in table.columns}
    both = Table(every.values(), " or ".join(dict.fromkeys(table.name for table in tables)))
    asked, dropped, show = (
        {*find_columns(both, keys)}
        for keys in (() if choice.columns is None else choice.columns, choice.drop, choice.show)
    )
    if clash := asked & dropped:
        raise ValueError(f"Column {quoted(min(clash))} is both dropped and to be used. Choose one.")
    lined_up = list(_lined_up(tables, choice.pair, dropped | labels))
    wanted = [each for each in lined_up if not _names(each) & dropped]
    wanted = [each for each in wanted if choice.columns is None or _names(each) & asked]
    if len(wanted) > _MOST_COLUMNS:
        raise ValueError(
            f"At most {_MOST_COLUMNS} columns can be compared, and there are {len(wanted):,}. "
            f"Name those that identify a row in {Option('columns')}."
        )
    chosen, unpaired, left_out = Chosen([], [], []), [], []
    for each in wanted:
        columns, names = [column for column in each if column is not None], _names(each)
        if len(columns) < len(tables):
            unpaired += [name for name in names - labels if name in asked or not is_named_id(name)]
        elif names & asked or not (names & labels or _holds_vectors(columns[0])):
            field = field_of(columns)
            if not names & asked and _is_id(field, columns):
                left_out.append(field.name)
            elif len(field.cells):
                chosen.fields.append(field)
                chosen.typed.append(columns)
    show |= {*labels, *left_out, *filter(is_named_id, every.keys() - dropped)}
    chosen.shown.extend(each for each in lined_up if _names(each) & show)
    remedy = Option("pair")
    if not chosen.fields or asked.intersection(unpaired):
        raise ValueError(
            f"Only one table has {listed(unpaired)}. Say which columns go together in {remedy}."
            if unpaired
            else f"There is no column to compare, besides ids. Name some with {Option('columns')}."
        )
    notes = [f"Compared {listed([field.name for field in chosen.fields], 20)}."]
    if unnamed := [name for name in left_out if not is_named_id(name)]:
        notes.append(f"Taken for ids, and not compared: {listed(unnamed)}.")
    if unpaired:
        message = f"Only one table has these, so they don't count: {listed(unpaired)}."
        notes.append(Caution(f"{message} Columns can be paired with {remedy.flag}.", remedy))
    announce(notes)
    return chosen


def _names(columns: Across) -> set[str]:
    return {column.name for column in columns if column is not None}


def _lined_up(
    tables: list[Table], given: Mapping[Key, Key] | None, unused: set[str]
) -> Iterator[Across]:
    """Pair columns as the user says, then by their names, and then by their cells."""
    if not isinstance(given, Mapping | None):
        raise TypeError(f'pair must be a dict such as {{"name": "title"}}; got {given!r}.')
    if len(tables) == 1:
        if given:
            raise ValueError(f"Columns are paired across two tables. Leave out {Option('pair')}.")
        yield from zip(tables[0].columns)
        return
    first, other = tables
    pairs = {first.column(a).name: other.column(b).name for a, b in (given or {}).items()}

    def free() -> tuple[list[str], list[str]]:
        taken = {*pairs.values()}
        return [n for n in first.names if n not in pairs], [
            n for n in other.names if n not in taken
        ]

    pairs |= match_names(*free())
    left = (
        [table.column(n) for n in names if n not in unused and not is_named_id(n)][:_MOST_COLUMNS]
        for table, names in zip(tables, free(), strict=True)
    )
    if alike := _alike(*left):
        spelt = ", ".join(f"{quoted(a)} with {quoted(b)}" for a, b in alike.items())
        announce([f"Paired by their cells: {spelt}."])
    pairs |= alike
    yield from (
        (c, other.column(pairs[c.name]) if c.name in pairs else None) for c in first.columns
    )
    yield from ((None, other.column(name)) for name in free()[1])


def _alike(ours: list[Column], theirs: list[Column]) -> dict[str, str]:
    """Pair the columns that share many of their words, those that share most first."""
    first, second = (
        {c.name: {*words_of(" ".join(c.sample(_SAMPLE).text.tolist()))} for c in side}
        for side in ((ours, theirs) if ours and theirs else ([], []))
    )
    overlaps = {
        (one, other): shared**2 / (len(a) * len(b))
        for (one, a), (other, b) in product(first.items(), second.items())
        if (shared := len(a & b)) > _LEAST_OVERLAP * min(len(a), len(b))
    }
    found: dict[str, str] = {}
    for one, other in sorted(overlaps, key=overlaps.__getitem__, reverse=True):
        if one not in found and other not in found.values():
            found[one] = other
    return found


def _holds_vectors(column: Column) -> bool:
    with suppress(ValueError):
        return not column.missing.all() and kind_of(column) is Vector
    return False


def _is_id(field: Field, columns: list[Column]) -> bool:
    """Say whether a column only tells its own table's rows apart. An id that recurs is evidence."""
    first = columns[0]
    own = np.split(field.codes, [len(first)])
    if any(np.bincount(codes[codes >= 0]).max(initial=0) > 1 for codes in own):
        return False
    shared = field.cells[field.sizes > 1]
    if is_named_code(field.name) or (len(shared) and len(max(shared, key=len)) >= _SHORTEST_KEY):
        return False
    with suppress(ValueError):  # Dates or numbers with two readings are no ids.
        return any(is_named_id(column.name) for column in columns) or (
            not holds_names(first) and role_of(first, learned=False).kind == "id"
        )
    return False
