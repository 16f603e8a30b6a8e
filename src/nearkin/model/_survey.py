"""A table as training sees it: the target, and a decision on every other column."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._features import Feature, count
from nearkin.model._hints import stand_in_hints
from nearkin.model._roles import Role, assign_roles
from nearkin.model._target import read_target
from nearkin.tables import Column, Table, name_key
from nearkin.tables._text import quoted

Key = str | int
Keys = Key | Iterable[Key]


def find_columns(table: Table, keys: Keys) -> set[str]:
    """Return the names of columns given by name or position, singly or joined by commas."""
    names = set()
    if isinstance(keys, str) or not isinstance(keys, Iterable):
        keys = [keys]
    for key in map(str, keys):
        parts = key.split(",") if table.find(key) is None else [key]
        names |= {table.column(part).name for part in parts}
    return names


@dataclass(frozen=True)
class Survey:
    """The target and its values (NaN if missing), every column's role, and the user's groups."""

    target: Feature
    y: Array
    roles: list[Role]
    groups: Array | None


def survey(
    table: Table,
    target: Key | None,
    task: str | None,
    *,
    drop: set[str],
    keep: set[str],
    categorical: set[str],
    group: Key | None,
    notes: list[str],
) -> Survey:
    """Decide on every column, adding to the notes."""
    column = table.columns[-1] if target is None else table.column(str(target))
    if target is None:
        notes.append(
            f"The target is the last column, {quoted(column.name)}; --target names another."
        )
    grouping = None if group is None else table.column(str(group))
    if clash := drop & (keep | categorical):
        raise ValueError(f"Column {quoted(min(clash))} is both dropped and to be used. Choose one.")
    if column.name in drop or column is grouping:
        raise ValueError(
            f"Column {quoted(column.name)} is the target, so it can't be dropped or be the group. "
            "Name the column to predict with --target."
        )
    if column.name in categorical:
        task = task or "classification"
    feature, y = read_target(column, task, notes)

    what = count(len(feature.levels), "class", "classes") if feature.levels else "an amount"
    fixed = {name: Role(name, "dropped", "as asked") for name in drop}
    if grouping is not None and grouping.name not in keep | drop:
        fixed[grouping.name] = Role(grouping.name, "group", "the rows of each share a fold")
    fixed[column.name] = Role(column.name, "target", what)
    others = [other for other in table.columns if other.name not in fixed]
    by_name = assign_roles(others, keep, categorical) | fixed
    roles = [by_name[name] for name in table.names]
    notes += column_notes(roles, {} if feature.levels else {column.name: y})
    return Survey(feature, y, roles, None if grouping is None else _group_codes(grouping))


def column_notes(roles: list[Role], numbers: dict[str, Array]) -> list[str]:
    """Return the notes on these columns, with hints that also look at some further ``numbers``."""
    own = {r.name: r.values for r in roles if r.kind == "number" and r.values is not None}
    return [note for role in roles for note in role.notes] + stand_in_hints(numbers | own)


def _group_codes(column: Column) -> Array:
    """Number the groups. A row with no group is a group of its own."""
    labels, codes = column.categories()
    keys = np.unique(np.array([*map(name_key, labels), ""], "T"), return_inverse=True)[1]
    return np.where(codes >= 0, keys[codes], len(keys) + np.arange(len(codes)))
