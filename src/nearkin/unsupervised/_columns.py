"""Choose the columns to compare, from the roles that training would give them."""

import numbers
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nearkin.base._messages import Caution, Option, announce, listed, quoted
from nearkin.base._validation import Array
from nearkin.model._columns._features import Feature, blank_values, place
from nearkin.model._columns._kinds import is_named_id
from nearkin.model._columns._roles import Role, assign_roles
from nearkin.model._columns._survey import Key, Keys, _settled, column_notes, find_columns
from nearkin.model._predict._matching import Schema, Wording
from nearkin.tables import Column, ReadOptions, Table, read_table

_MOST_CATEGORIES = 50
_LARGEST_WEIGHT = 1e6
_SAMPLE = 1000


@dataclass(frozen=True)
class Choice:
    """What the user says about the columns."""

    columns: Keys | None = None
    drop: Keys = ()
    weight: Mapping[Key, float] | None = None
    categorical: Keys = ()

    def given(self) -> list[str]:
        """Return the names of the arguments that say anything."""
        return [name for name, value in vars(self).items() if value is not None and _any(value)]


class Compared(NamedTuple):
    """The features to compare, their weights, and a table's rows of floats.

    ``named`` are those that the user asked for. ``roles`` covers the columns that were considered.
    """

    features: list[Feature]
    weights: Array
    values: Array
    named: set[str]
    roles: dict[str, Role]


def read(source: Any, reading: dict[str, Any], own: Iterable[str] = ()) -> Table:
    """Read a whole table, and pass on its notes. ``own`` are the caller's other arguments."""
    table = read_table(source, ReadOptions.from_keywords(reading, list(own)))
    announce(table.notes)
    return table


def choose(table: Table, choice: Choice, with_constants: bool = False) -> Compared:
    """Decide what to compare, and warn of what is left out.

    A column that is constant here is worth keeping if another table may differ from it.
    """
    weights = _weights(table, choice.weight or {})
    categorical, dropped = find_columns(table, choice.categorical), find_columns(table, choice.drop)
    only = None if choice.columns is None else find_columns(table, choice.columns)
    named = (only or set()) | categorical | {name for name in weights if weights[name]}
    if clash := named & dropped:
        raise ValueError(f"Column {quoted(min(clash))} is both dropped and to be used. Choose one.")
    if only is not None and (extra := named - only):
        raise ValueError(
            f"Column {quoted(min(extra))} has a weight or is to be categorical, but is not in "
            f"{Option('columns')}."
        )
    roles = {
        c.name: _role(c, c.name in named, c.name in categorical, with_constants)
        for c in table.columns
        if c.name not in dropped and weights.get(c.name, 1) and (only is None or c.name in only)
    }
    announce(column_notes(table, list(roles.values()), {}))
    announce(_left_out(roles.values()))
    features = [role.feature for role in roles.values() if role.feature]
    if not features:
        raise ValueError(
            f"{table.name} has no column to compare, besides ids and constants. Name some with "
            f"{Option('columns')}."
        )
    values = stacked(features, [roles[feature.name].values for feature in features])
    roles = {name: replace(role, values=None) for name, role in roles.items()}
    each = np.array([weights.get(feature.name, 1.0) for feature in features])
    return Compared(features, each, values, named, roles)


def stacked(features: list[Feature], readings: list[Any]) -> Array:
    """Return what each feature has read as rows of floats."""
    values = blank_values(features, len(readings[0]))
    for j, reading in enumerate(readings):
        place(values, features, j, reading)
    return values


def schema_of(
    table: Table, features: list[Feature], needed: set[str], name: str = "the searched table"
) -> Schema:
    """Return how to read another table as this one was read. Messages call this one ``name``."""
    settled = [_settled(feature, table) for feature in features]
    wording = Wording("the comparison", name, name, "It has")
    return Schema(table.names, table.has_header, table.dialect, {}, settled, needed, None, wording)


def id_columns(columns: Iterable[Column], roles: dict[str, Role] | None = None) -> list[str]:
    """Return the names of the columns that name their rows. Some may have ``roles`` already."""
    names, roles = [], roles or {}
    for column in columns:
        with suppress(ValueError):  # Dates or numbers with two readings are no ids.
            if (
                is_named_id(column.name)
                or (roles.get(column.name) or _usual_role(column)).kind == "id"
            ):
                names.append(column.name)
    return names


def describe(features: Iterable[Feature]) -> str:
    """Say which columns are compared, and as what."""
    kinds: dict[str, list[str]] = {"number": [], "date": [], "category": [], "text": []}
    for feature in features:
        kinds[feature.kind].append(feature.name)
    plurals = zip(("numbers", "dates", "categories", "text"), kinds.values(), strict=True)
    return f"Compared {'; '.join(f'as {kind}: {listed(of)}' for kind, of in plurals if of)}."


def _any(value: Any) -> bool:
    return not hasattr(value, "__len__") or len(value) > 0


def _weights(table: Table, given: Mapping[Key, float]) -> dict[str, float]:
    if not isinstance(given, Mapping):
        raise TypeError(f'weight must be a dict such as {{"age": 3}}; got {given!r}.')
    for key, weight in given.items():
        if not (isinstance(weight, numbers.Real) and 0 <= float(weight) <= _LARGEST_WEIGHT):
            raise ValueError(
                f"The weight of {quoted(str(key))} must be a number from 0 to "
                f"{_LARGEST_WEIGHT:,.0f}; got {weight!r}."
            )
    return {name: float(w) for key, w in given.items() for name in find_columns(table, key)}


def _usual_role(column: Column, keep: bool = False, categorical: bool = False) -> Role:
    name = column.name
    kept, as_category = {name} if keep else set(), {name} if categorical else set()
    return assign_roles([column], kept, as_category, True)[name]


def _role(column: Column, named: bool, categorical: bool, with_constants: bool) -> Role:
    """Return training's role, amended where a distance with no target needs something else."""
    role = _usual_role(column, categorical=categorical)
    if role.feature is None and named:
        role = _usual_role(column, keep=True)
    elif role.kind == "constant" and with_constants and not is_named_id(column.name):
        role, categorical = _usual_role(column, categorical=True), True
    elif role.kind == "id" and _holds_names(column):
        return _as_text(role, column)
    elif is_named_id(column.name) and not named and _is_distinct(column):
        return Role(column.name, "id", "by its name")  # Too few rows to tell otherwise.
    if (feature := role.feature) is None:
        return role
    n_levels = len(feature.levels)
    is_open = n_levels > min(_MOST_CATEGORIES, max(2, np.count_nonzero(~column.missing) / 2))
    if is_open and not categorical and column.declared.kind != "category":
        return _as_text(role, column)
    return replace(role, feature=replace(feature, in_plain=True, calendar_only=False))


def _is_distinct(column: Column) -> bool:
    return len(column.categories()[0]) == len(column)


def _holds_names(column: Column) -> bool:
    """Say whether distinct cells are names or addresses, which can be alike, and not codes."""
    present = np.flatnonzero(~column.missing)
    cells = column.take(present[:: len(present) // _SAMPLE + 1]).text.tolist()
    are_codes = [any(map(str.isdigit, cell)) and not {*" @"} & {*cell} for cell in cells]
    return not is_named_id(column.name) and sum(are_codes) < len(cells) / 2


def _as_text(role: Role, column: Column) -> Role:
    feature = Feature(column.name, "text", markers=column.markers)
    return replace(role, feature=feature, values=feature.read_text(column).values, notes=())


def _left_out(roles: Iterable[Role]) -> list[str]:
    remedy = Option("columns")
    return [
        Caution(
            f"Column {quoted(role.name)} is taken for {'an id' if role.kind == 'id' else 'prose'} "
            f"({role.reason}), and is not compared. To compare it, name it in {remedy.flag}.",
            remedy,
        )
        for role in roles
        if role.feature is None and role.kind in ("id", "free text") and not is_named_id(role.name)
    ]
