"""Choose the columns to compare, from the roles that training would give them."""

import numbers
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nearkin.base._messages import Caution, Option, announce, listed, quoted
from nearkin.base._validation import Array
from nearkin.columns import (
    Category,
    Code,
    Date,
    Feature,
    Features,
    Key,
    Keys,
    Role,
    Text,
    are_digit_codes,
    assign_roles,
    column_notes,
    find_columns,
    is_named_code,
    is_named_id,
    role_of,
)
from nearkin.tables import Column, ReadOptions, Table, read_table, spelling

_MOST_CATEGORIES = 50
_LARGEST_WEIGHT = 1e6
_SAMPLE = 1000
_MAY_BE_CODES = ("number", "category", "id", "free text")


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

    ``named`` are those that the user asked for. ``roles`` covers all but the dropped columns.
    """

    features: Features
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
    categorical, dropped = ({*find_columns(table, c)} for c in (choice.categorical, choice.drop))
    only = None if choice.columns is None else {*find_columns(table, choice.columns)}
    named = (only or set()) | categorical | {name for name in weights if weights[name]}
    if clash := named & dropped:
        raise ValueError(f"Column {quoted(min(clash))} is both dropped and to be used. Choose one.")
    if only is not None and (extra := named - only):
        raise ValueError(
            f"Column {quoted(min(extra))} has a weight or is to be categorical, but is not in "
            f"{Option('columns')}."
        )

    def decide(column: Column) -> Role:
        name = column.name
        if name in dropped or not weights.get(name, 1) or (only is not None and name not in only):
            return Role(name, "dropped", "as asked")
        return _role(column, name in named, name in categorical, with_constants)

    notes: list[str] = []
    table, roles = assign_roles(table, decide, notes)
    announce(notes + column_notes(table, list(roles.values()), {}) + _left_out(roles.values()))
    features = Features(role.feature for role in roles.values() if role.feature)
    if not features:
        raise ValueError(
            f"{table.name} has no column to compare, besides ids and constants. Name some with "
            f"{Option('columns')}."
        )
    values = features.stack(
        {n: r.values for n, r in roles.items() if r.values is not None}, len(table)
    )
    roles = {n: replace(role, values=None) for n, role in roles.items() if role.kind != "dropped"}
    each = np.array([weights.get(feature.name, 1.0) for feature in features])
    return Compared(features, each, values, named, roles)


def id_columns(table: Table, roles: dict[str, Role] | None = None) -> list[str]:
    """Return the names of the columns that name their rows. Some may have ``roles`` already."""
    names, roles = [column.name for column in table.ids], roles or {}
    for column in table.columns:
        with suppress(ValueError):  # Dates or numbers with two readings are no ids.
            if is_named_id(column.name) or (roles.get(column.name) or role_of(column)).kind == "id":
                names.append(column.name)
    return names


def describe(features: Iterable[Feature]) -> str:
    """Say which columns are compared, and as what."""
    kinds: dict[str, list[str]] = {"numbers": [], "dates": [], "categories": [], "text": []}
    for feature in features:
        kinds.setdefault(feature.plural, []).append(feature.name)
    return f"Compared {'; '.join(f'as {kind}: {listed(of)}' for kind, of in kinds.items() if of)}."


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


def _role(column: Column, named: bool, categorical: bool, with_constants: bool) -> Role:
    """Return training's role, amended where a distance with no target needs something else."""
    role = role_of(column, categorical=categorical)
    if not categorical and _holds_codes(column, role, named):
        return Role(
            role.name, "id" if role.kind == "id" else "code", role.reason, *Code.fit(column)
        )
    if role.feature is None and named:
        role = role_of(column, keep=True)
    elif role.kind == "constant" and with_constants and not is_named_id(column.name):
        role, categorical = role_of(column, categorical=True), True
    elif role.kind == "id" and holds_names(column):
        return _as_text(role, column)
    elif is_named_id(column.name) and not named and _is_distinct(column):
        return Role(column.name, "id", "by its name")  # Too few rows to tell otherwise.
    if (feature := role.feature) is None:
        return role
    n_levels = len(feature.levels) if isinstance(feature, Category) else 0
    is_open = n_levels > min(_MOST_CATEGORIES, max(2, np.count_nonzero(~column.missing) / 2))
    if is_open and not categorical and column.declared.kind != "category":
        return _as_text(role, column)
    if isinstance(feature, Category):
        feature = replace(feature, lenient=True)
        if (order := list(column.declared.order)) and not categorical:
            ordered = replace(feature, levels=order, n_encoded=0, ordered=True)
            if not len((reading := ordered.read(column)).strange):
                return replace(role, feature=ordered, values=reading.values)
    if isinstance(feature, Date):
        feature = replace(feature, calendar_only=False)
    return replace(role, feature=replace(feature, in_plain=True))


def _is_distinct(column: Column) -> bool:
    return len(column.categories()[0]) == len(column)


def _holds_codes(column: Column, role: Role, named: bool) -> bool:
    """Say whether to compare by digits. An id stays out, unless it is a phone or the like."""
    if role.kind not in _MAY_BE_CODES or column.declared.kind == "category":
        return False
    if column.declared.ticks_per_second or not (
        role.feature or named or is_named_code(column.name)
    ):
        return False
    if isinstance(role.feature, Category) and len(role.feature.levels) < 2:
        return False
    return are_digit_codes(
        column.name, list({*map(spelling, column.sample(_SAMPLE).text.tolist())})
    )


def holds_names(column: Column) -> bool:
    """Say whether distinct cells are names or addresses, which can be alike, and not codes."""
    cells = column.sample(_SAMPLE).text.tolist()
    are_codes = [any(map(str.isdigit, cell)) and not {*" @"} & {*cell} for cell in cells]
    return not is_named_id(column.name) and sum(are_codes) < len(cells) / 2


def _as_text(role: Role, column: Column) -> Role:
    return Role(role.name, role.kind, role.reason, *Text.fit(column))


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
