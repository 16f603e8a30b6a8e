"""A table as training sees it: the target, and a decision on every other column."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from nearkin.base._messages import Caution, Option, count, quoted
from nearkin.base._validation import Array
from nearkin.model._columns._features import Feature, read_quantity
from nearkin.model._columns._hints import number_hints
from nearkin.model._columns._kinds import cell_kind, is_named_id
from nearkin.model._columns._roles import Role, assign_roles
from nearkin.model._columns._target import read_target, typed_labels
from nearkin.tables import Column, NumberFormat, Table, is_placeholder, name_key

Key = str | int
Keys = Key | Iterable[Key]


def find_columns(table: Table, keys: Keys) -> set[str]:
    """Return the names of columns given by name or position, singly or joined by commas."""
    names = set()
    if isinstance(keys, str) or not isinstance(keys, Iterable):
        keys = [keys]
    for key in map(str, keys):
        parts = key.split(",") if table.find(key) is None else [key]
        names |= {table.column(part).name for part in parts if not table.left_out(part)}
    return names


@dataclass(frozen=True)
class Survey:
    """The target and its values (NaN if missing), and every column's role.

    ``groups`` numbers the rows that must share a fold, by the column ``group``. ``times`` has each
    row's time (NaN if missing), if the rows are to be predicted from earlier ones.
    """

    target: Feature
    y: Array
    roles: list[Role]
    group: str | None
    groups: Array | None
    times: Array | None


def survey(
    table: Table,
    target: Key | None,
    task: str | None,
    *,
    drop: set[str],
    keep: set[str],
    categorical: set[str],
    group: Key | bool | None,
    time: Key | None,
    learned: bool,
    notes: list[str],
) -> Survey:
    """Decide on every column, adding to the notes."""
    column = table.columns[-1] if target is None else table.column(str(target))
    if target is None:
        notes.append(_default_target(table))
    grouping = None if group is None or group is False else table.column(str(group))
    timing = None if time is None else table.column(str(time))
    if timing is not None and grouping is not None:
        raise ValueError(
            f"Rows are scored either by {Option('group')} or by {Option('time')}. Give one of them."
        )
    if clash := drop & (keep | categorical):
        raise ValueError(f"Column {quoted(min(clash))} is both dropped and to be used. Choose one.")
    if column.name in drop or column in (grouping, timing):
        raise ValueError(
            f"Column {quoted(column.name)} is the target, so it can't be dropped, or be the group "
            "or the time. "
            f"Name the column to predict with {Option('target')}."
        )
    if column.name in categorical:
        task = task or "classification"
    try:
        feature, y = read_target(column, task, notes)
    except ValueError as error:
        if target is not None:
            raise
        raise ValueError(f"No target was named, so it is the last column. {error}") from None

    what = count(len(feature.levels), "class", "classes") if feature.levels else "an amount"
    fixed = {name: Role(name, "dropped", "as asked") for name in drop}
    if grouping is not None and grouping.name not in keep | drop:
        fixed[grouping.name] = Role(grouping.name, "group", "the rows of each share a fold")
    fixed[column.name] = Role(column.name, "target", what)
    others = [other for other in table.columns if other.name not in fixed]
    timed = set() if timing is None else {timing.name}
    by_name = assign_roles(others, keep | timed, categorical, learned) | fixed
    if group is None and timing is None:
        grouping = _repeating_id(table, by_name, notes)
    roles = [by_name[name] for name in table.names]
    is_numeric = not feature.levels or typed_labels(feature.levels).dtype.kind in "if"
    notes += column_notes(
        table, roles, {column.name: column.numbers().values} if is_numeric else {}
    )
    roles = [replace(r, feature=_settled(r.feature, table)) if r.feature else r for r in roles]
    groups = None if grouping is None else _group_codes(grouping)
    times = None if timing is None else _times(timing, notes)
    name = None if grouping is None else grouping.name
    return Survey(_settled(feature, table), y, roles, name, groups, times)


def _repeating_id(table: Table, roles: dict[str, Role], notes: list[str]) -> Column | None:
    """Return the id whose values repeat the most, even if it is dropped, and say so."""
    dropped = [table.column(n) for n, r in roles.items() if r.kind == "dropped" and is_named_id(n)]
    candidates = [*roles.values(), *assign_roles(dropped, set(), set(), False).values()]
    role = min((r for r in candidates if r.n_parties), key=lambda r: r.n_parties, default=None)
    if role is None:
        return None
    notes.append(
        f"The id {quoted(role.name)} repeats, so the rows of each of its {role.n_parties:,} values "
        "share a fold, and the score is for new ones. If you will predict further rows of the "
        "same ones, give --no-group, or --time if the rows have dates."
    )
    return table.column(role.name)


def _times(column: Column, notes: list[str]) -> Array:
    kind = "text" if column.missing.all() else cell_kind(column)
    if kind == "text":
        raise ValueError(
            f"Column {quoted(column.name)} holds neither dates nor numbers, so it can't be "
            f"{Option('time')}."
        )
    times = read_quantity(column, kind)[1].values
    if n_missing := int(np.isnan(times).sum()):
        notes.append(
            Caution(f"Left out {count(n_missing, 'row')} with no time in {quoted(column.name)}.")
        )
    return times


def _default_target(table: Table) -> str:
    """Name the last column as the target, and loudly if it looks like something else."""
    column, remedy = table.columns[-1], Option("target")
    doubts = []
    if table.has_header and is_placeholder(column.name):
        doubts.append("has no name")
    if column.missing.mean() > 0.5:
        doubts.append(f"is blank in {column.missing.mean():.0%} of the rows")
    if table.ends_empty:
        doubts.append(f"is last only because {quoted(table.empty[-1])} is empty")
    which = f", which {' and '.join(doubts)}" if doubts else ""
    note = f"The target is the last column, {quoted(column.name)}{which}; --target names another."
    return Caution(note, remedy) if doubts else note


def _settled(feature: Feature, table: Table) -> Feature:
    """Give a column of whole numbers the decimal mark of its table, for the rows to come."""
    if isinstance(feature.form, NumberFormat) and feature.form.decimal is None:
        return replace(feature, form=feature.form.following(table.dialect.decimal))
    return feature


def column_notes(table: Table, roles: list[Role], numbers: dict[str, Array]) -> list[str]:
    """Return the notes on these columns, with hints that also look at some further ``numbers``."""
    own = {r.name: r.values for r in roles if r.kind == "number" and r.values is not None}
    numbers = numbers | own
    notes = [note for role in roles for note in role.notes]
    return notes + number_hints(table, numbers)


def _group_codes(column: Column) -> Array:
    """Number the groups. A row with no group is a group of its own."""
    labels, codes = column.categories()
    keys = np.unique(np.array([*map(name_key, labels), ""], "T"), return_inverse=True)[1]
    return np.where(codes >= 0, keys[codes], len(keys) + np.arange(len(codes)))
