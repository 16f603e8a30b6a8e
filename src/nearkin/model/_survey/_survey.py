"""A table as training sees it: the target, a decision on every other column, and the rows."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nearkin import columns
from nearkin.base._messages import Caution, Option, count, quoted
from nearkin.base._validation import Array
from nearkin.columns import Category, Feature, Features, Key, Keys, Role, Schema, role_of
from nearkin.model._rows import TrainingSet
from nearkin.model._survey import _people
from nearkin.model._survey._drift import find_drift
from nearkin.model._survey._groups import find_groups
from nearkin.model._survey._leaks import find_leaks
from nearkin.model._survey._target import default_target, read_target
from nearkin.tables import Column, Table

# One-hot axes are cells of a float32 matrix, so this holds them to 480 MB.
_MAX_ONE_HOT_CELLS = 120_000_000


class Asked(NamedTuple):
    """The arguments of `train` that are about columns."""

    target: Key | None
    task: str | None
    drop: Keys
    keep: Keys
    categorical: Keys
    group: Key | bool | None
    time: Key | bool | None
    id: Key | None
    show: Keys


class Survey(NamedTuple):
    """The rows, with the cells of the columns that may be used and of those that are ``held``.

    ``keep`` names the columns that must be used, and ``facts`` begins `Model.summary`.
    """

    schema: Schema
    rows: TrainingSet
    roles: list[Role]
    keep: set[str]
    held: set[str]
    id_column: str | None
    facts: dict[str, Any]
    notes: list[str]


def survey(table: Table, asked: Asked, learned: bool, seed: int, reading: dict[str, Any]) -> Survey:
    """Decide on a table's columns, and on which of its rows may predict which."""
    notes, caveats = list(table.notes), []
    drop, keep, categorical, show = (
        set(columns.find_columns(table, keys))
        for keys in (asked.drop, asked.keep, asked.categorical, asked.show)
    )
    name, group, time, id_column = (
        None if key is None or key is False else table.column(str(key)).name
        for key in (asked.target, asked.group, asked.time, asked.id)
    )
    if name is None:
        name, notes = table.names[-1], [*notes, default_target(table)]
    index, table = {column.name for column in table.ids}, table.with_ids()
    if clash := drop & {*keep, *categorical, *show, id_column}:
        raise ValueError(f"Column {quoted(min(clash))} is both dropped and to be used. Choose one.")
    if name in (*drop, group, time, id_column):
        raise ValueError(
            f"Column {quoted(name)} is the target, so it can't be dropped, or be the group, the "
            f"time or the id. Name the column to predict with {Option('target')}."
        )
    chosen = {*keep, *categorical, time}

    def decide(column: Column) -> Role:
        own = column.name
        if own == name or own in drop:
            return Role(own, "target" if own == name else "dropped", "as asked")
        if own == group and own not in keep:
            return Role(own, "group", "the rows of each share a fold")
        if own in chosen:
            return role_of(column, True, own in categorical, learned)
        if own == id_column:
            return Role(own, "id", "as asked", repeats=len(column.categories()[0]) < len(column))
        role = _people.usual_role(column, learned, asked.group is not False)
        return Role(own, "id", "the frame's index") if own in index and role.kind != "id" else role

    def open_roles() -> list[Role]:
        return [role for role in roles.values() if role.feature and role.name not in chosen]

    table, roles = columns.assign_roles(table, decide, notes)
    task = asked.task or ("classification" if name in categorical else None)
    target, amounts = _target(table.column(name), task, asked.target is None, notes)
    n_classes = len(target.levels) if isinstance(target, Category) else 0
    what = count(n_classes, "class", "classes") if n_classes else "an amount"
    roles[name] = Role(name, "target", what)
    times = None if time is None else _times(table.column(time), notes)
    known = ~np.isnan(amounts if times is None else amounts + times)
    # Equal distances go to the earlier row, which in a sorted table would favour one class.
    order = np.random.default_rng(seed).permutation(np.flatnonzero(known))
    y = amounts[order].astype(np.int64 if n_classes else np.float64)

    people, groups = [group] if group else [], None
    recurring = [] if group else _people.recurring(table, roles, open_roles(), order, y)
    if group:
        groups = _people.group_codes(table.column(group), order)
    elif asked.group is False or time:  # The rows to come are then those of the same people.
        chosen.update(recurring)
    else:
        ids = {own: _people.group_codes(table.column(own), order) for own in recurring}
        if ids := {own: codes for own, codes in ids.items() if codes.max() >= 3}:
            people, groups, caveat = _people.group_by_people(ids, y)
            caveats.append(caveat)
        reason = "each of its many values has a target of its own, as a person would"
        roles |= {own: Role(own, "id", reason) for own in ids if roles[own].feature}
    if sum(bool(role.feature) for role in roles.values()) > 1:  # A lone column is the one meant.
        roles |= {role.name: role for role in find_leaks(open_roles(), order, y)}

    rows, on_copies = _stack(table, roles, order, y, n_classes), list[str]()
    if time is None:
        firsts = rows.values[:, : len(rows.features)]
        rows = replace(rows, groups=find_groups(firsts, groups, seed, on_copies))
    if asked.time is None and (drifting := find_drift(table, roles, rows)):
        time, times, caveat = drifting
        caveats.append(caveat)
        if time not in drop:
            roles[time] = role_of(table.column(time), keep=True, learned=learned)
        rows, on_copies = _stack(table, roles, order, y, n_classes), []
    if times is not None:  # A row with no time counts as the earliest: it votes, but isn't scored.
        ranks = np.unique(np.nan_to_num(times[order], nan=-np.inf), return_inverse=True)[1]
        rows = replace(rows, times=ranks * 1.0, groups=rows.groups if groups is None else groups)

    id_column = id_column or _id_column(table, roles, index)
    held = {name, *show, *filter(None, [id_column, time])} - drop
    shown = {f.name: f.shown(table.column(f.name)) for f in rows.features}
    packed = (shown.get(c.name, c) for c in table.columns if c.name in held or c.name in shown)
    rows = replace(rows, cells={column.name: column.take(order).pack() for column in packed})
    notes += columns.column_notes(table, list(roles.values()), {} if n_classes else {name: amounts})
    caveat = " ".join(caveats)
    facts = {"file": table.name, "rows": len(table), "columns": len(table.columns), "target": name}
    facts |= {"time": time, "groups": people, "seed": seed, "caveat": caveat or None}
    return Survey(
        Schema.of(table, "the training table", rows.features, target, reading),
        rows,
        [replace(role, values=None) for role in roles.values()],
        keep,
        held,
        id_column,
        facts,
        notes + on_copies + [caveat] * bool(caveat),
    )


def _target(
    column: Column, task: str | None, is_default: bool, notes: list[str]
) -> tuple[Feature, Array]:
    try:
        return read_target(column, task, notes)
    except ValueError as error:
        if not is_default:
            raise
        raise ValueError(f"No target was named, so it is the last column. {error}") from None


def _stack(
    table: Table, roles: dict[str, Role], order: Array, y: Array, n_classes: int
) -> TrainingSet:
    """Return the rows in some order, each in a group of its own."""
    used = [role.feature for role in roles.values() if role.feature]
    if not used:
        raise _nothing_to_learn_from(table, list(roles.values()))
    n_categories = sum(isinstance(feature, Category) for feature in used)
    room = max(2, _MAX_ONE_HOT_CELLS // (len(table) * max(n_categories, 1)))
    features = Features(
        replace(f, n_encoded=min(f.n_encoded, room)) if isinstance(f, Category) else f for f in used
    )
    readings = {name: role.values for name, role in roles.items() if role.values is not None}
    values, groups = features.stack(readings, len(order), order), np.arange(len(order))
    return TrainingSet(
        features=features, n_classes=n_classes, ids=order + 1, values=values, y=y, groups=groups
    )


def _id_column(table: Table, roles: dict[str, Role], index: set[str]) -> str | None:
    """Return the index or the named id that tells most rows apart, and holds nothing personal."""
    ids = (c for c in table.columns if roles[c.name].kind in ("id", "group"))
    named = [c for c in ids if columns.is_named_id(c.name)]
    named += [c for c in table.columns if c.name in index and roles[c.name].kind != "dropped"]
    named = [column for column in named if not _people.is_personal(column)]
    if len(named) > 1:
        named.sort(key=lambda column: (-len(column.categories()[0]), column.name not in index))
    return named[0].name if named else None


def _times(column: Column, notes: list[str]) -> Array:
    if (kind := columns.kind_of(column)) is None or not issubclass(kind, columns.Quantity):
        raise ValueError(
            f"Column {quoted(column.name)} holds neither dates nor numbers, so it can't be "
            f"{Option('time')}."
        )
    times = kind.fit(column)[1]
    if n_missing := int(np.isnan(times).sum()):
        notes.append(
            Caution(f"Left out {count(n_missing, 'row')} with no time in {quoted(column.name)}.")
        )
    return times


def _nothing_to_learn_from(table: Table, roles: list[Role]) -> ValueError:
    left_out = [f"{quoted(r.name)} ({r.kind}: {r.reason})" for r in roles if r.kind != "target"]
    return ValueError(
        f"{table.name} has no column to learn from. "
        + (
            f"Left out: {', '.join(left_out[:5])}. To use one all the same, give it as "
            f"{Option('keep')}."
            if left_out
            else f"It was read as a single column; if it has more, give {Option('delimiter')}."
        )
    )
