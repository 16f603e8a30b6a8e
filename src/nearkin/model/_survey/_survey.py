"""A table as training sees it: the target, a decision on every other column, and the rows."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nearkin.base._messages import Caution, Option, count, printable, quoted
from nearkin.base._validation import Array
from nearkin.columns import (
    Category,
    Date,
    Feature,
    Features,
    Key,
    Keys,
    Number,
    Role,
    assign_roles,
    column_notes,
    find_columns,
    is_named_id,
    kind_of,
    role_of,
)
from nearkin.model._rows import TrainingSet
from nearkin.model._survey import _drift, _leaks, _people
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


def usual_role(column: Column, learned: bool, new_people: bool = True) -> Role:
    """Decide on a column about which the user has said nothing."""
    return _people.as_id(column, role_of(column, learned=learned), new_people)


class Survey:
    """Decides on a table's columns and rows, adding to the ``notes``.

    Attributes
    ----------
    table : Table
    rows : TrainingSet
        Without their cells.
    keep, show : set of str
        The columns that must be used, and those that the model holds though it may not use them.
    id_column, time : str or None
    people : list of str
        The columns that group the rows.
    caveats : list of str
        The notes on whom the score is for.
    """

    target: Feature
    roles: dict[str, Role]

    def __init__(
        self, table: Table, asked: Asked, learned: bool, seed: int, notes: list[str]
    ) -> None:
        self.table, self._asked, self._learned, self._notes = table, asked, learned, notes
        self.caveats: list[str] = []
        y = self._read_columns()
        times = None if self.time is None else _times(self.table.column(self.time), notes)
        known = ~np.isnan(y if times is None else y + times)
        # Equal distances go to the earlier row, which in a sorted table would favour one class.
        self._order = order = np.random.default_rng(seed).permutation(np.flatnonzero(known))
        self._n_classes = len(self.target.levels) if isinstance(self.target, Category) else 0
        self._y = y[order].astype(np.int64 if self._n_classes else np.float64)
        people = self._find_people()
        self._leave_out_leaks()
        rows, said = self._stack(), list[str]()
        if times is None:
            firsts = rows.values[:, : len(rows.features)]
            rows = replace(rows, groups=_people.find_groups(firsts, people, seed, said))
            times = self._find_drift(rows) if asked.time is None else None
        if times is None:
            notes += said
        else:  # A row with no time counts as the earliest, so that it votes but isn't scored.
            ranks = np.unique(np.nan_to_num(times[order], nan=-np.inf), return_inverse=True)[1]
            rows = self._stack()
            rows = replace(
                rows, times=ranks * 1.0, groups=rows.groups if people is None else people
            )
        self.rows = rows
        self.id_column = self._id_column()
        amounts = {} if self._n_classes else {self.target.name: y}
        notes += column_notes(self.table, list(self.roles.values()), amounts)
        notes += [" ".join(self.caveats)] * bool(self.caveats)

    def _name(self, key: Key | bool | None) -> str | None:
        return None if key is None or key is False else self.table.column(str(key)).name

    def _read_columns(self) -> Array:
        """Give each column its first role, and return the target's values."""
        table, asked = self.table, self._asked
        drop, self.keep, categorical, self.show = (
            set(find_columns(table, keys))
            for keys in (asked.drop, asked.keep, asked.categorical, asked.show)
        )
        group, self.time, self.id_column = map(self._name, (asked.group, asked.time, asked.id))
        name = self._name(asked.target) or table.names[-1]
        if asked.target is None:
            self._notes.append(default_target(table))
        if clash := drop & {*self.keep, *categorical, *self.show, self.id_column}:
            raise ValueError(
                f"Column {quoted(min(clash))} is both dropped and to be used. Choose one."
            )
        if name in (*drop, group, self.time, self.id_column):
            raise ValueError(
                f"Column {quoted(name)} is the target, so it can't be dropped, or be the group, "
                f"the time or the id. Name the column to predict with {Option('target')}."
            )
        self._chosen = {*self.keep, *categorical, self.time}
        fixed = {name: ("target", "")} | dict.fromkeys(drop, ("dropped", "as asked"))
        if group and group not in self.keep:
            fixed.setdefault(group, ("group", "the rows of each share a fold"))
        self.people = [group] if group else []

        def decide(column: Column) -> Role:
            own = column.name
            if own in fixed:
                return Role(own, *fixed[own])
            if own in self._chosen:
                return role_of(column, True, own in categorical, self._learned)
            if own == self.id_column:
                return Role(
                    own, "id", "as asked", repeats=len(column.categories()[0]) < len(column)
                )
            return usual_role(column, self._learned, asked.group is not False)

        self.table, self.roles = assign_roles(table, decide, self._notes)
        task = asked.task or ("classification" if name in categorical else None)
        try:
            self.target, y = read_target(self.table.column(name), task, self._notes)
        except ValueError as error:
            if asked.target is not None:
                raise
            raise ValueError(f"No target was named, so it is the last column. {error}") from None
        what = "an amount"
        if isinstance(self.target, Category):
            what = count(len(self.target.levels), "class", "classes")
        self.roles[name] = Role(name, "target", what)
        return y

    def _open(self) -> list[Role]:
        """Return the roles of the columns that are used without having been asked for."""
        return [r for r in self.roles.values() if r.feature and r.name not in self._chosen]

    def _find_people(self) -> Array | None:
        """Return each row's group, if some column names people who recur."""
        asked, order, classify = self._asked, self._order, bool(self._n_classes)
        if self.people:
            return np.unique(
                _people.group_codes(self.table.column(self.people[0]))[order], return_inverse=True
            )[1]
        names = [name for name, role in self.roles.items() if role.repeats]
        for role in self._open():
            if role.kind in ("category", "free text") and role.values is not None:
                cells = role.values.reshape(len(role.values), -1)[order, 0]
                if _people.acts_as_people(role.name, cells, self._y, classify):
                    names.append(role.name)
        if asked.group is False or self.time:  # The rows to come are then those of the same people.
            self._chosen.update(names)
            return None
        for name in names:
            if self.roles[name].feature:
                reason = "each of its many values has a target of its own, as a person would"
                self.roles[name] = Role(name, "id", reason)
        for name, role in self.roles.items():
            with suppress(ValueError):  # Dates or numbers with two readings are no ids.
                if role.kind == "dropped" and usual_role(self.table.column(name), False).repeats:
                    names.append(name)
        ids = {name: _people.group_codes(self.table.column(name))[order] for name in names}
        if not (ids := {name: codes for name, codes in ids.items() if len(np.unique(codes)) >= 4}):
            return None
        self.people, groups = _people.choose_people(ids, self._y, classify)
        self.caveats.append(
            f"The id {' and the id '.join(map(quoted, self.people))} repeats, so the rows of each "
            f"of its {groups.max() + 1:,} values share a fold, and the score is for new ones. If "
            "you will predict further rows of the same ones, give --no-group."
        )
        return groups

    def _leave_out_leaks(self) -> None:
        rows, y = self._order[: _leaks.LOOKED_AT], self._y[: _leaks.LOOKED_AT]
        if sum(bool(role.feature) for role in self.roles.values()) < 2:
            return  # The only column is what the user means to learn from.
        for name, how in _leaks.find_leaks(self._open(), rows, y, bool(self._n_classes)).items():
            self.roles[name] = Role(name, "leak", f"it gives the target away: {how}")
            remedy = Option("keep", name)
            note = (
                f"Column {quoted(name)} gives the target away, so it is left out: {how}. If it is "
                f"known when you predict, give {printable(remedy.flag)}."
            )
            self._notes.append(Caution(note, remedy))

    def _find_drift(self, rows: TrainingSet) -> Array | None:
        """Return the times along which the rows drift most, if they do, and use their column."""
        found = []
        for name, role in self.roles.items():
            column = self.table.column(name)
            if role.kind in ("target", "leak") or (times := _drift.times_of(column, role)) is None:
                continue
            is_date = kind_of(column) is Date
            if share := _drift.drift(rows, name, times[self._order], is_date):
                found.append(((is_date, round(share, 1), len(np.unique(times))), name, times))
        if not found:
            return None
        _, self.time, times = max(found, key=lambda each: each[0])
        if self.roles[self.time].kind != "dropped":
            self.roles[self.time] = role_of(
                self.table.column(self.time), True, False, self._learned
            )
        self.caveats.append(
            f"The rows drift along {quoted(self.time)}, so each period is predicted from the rows "
            "before it, and the score is for later rows. If you will predict rows from the same "
            "period, give --no-time."
        )
        return times

    def _stack(self) -> TrainingSet:
        """Return the rows, each in a group of its own."""
        roles, order = self.roles, self._order
        n_categories = sum(isinstance(role.feature, Category) for role in roles.values())
        room = max(2, _MAX_ONE_HOT_CELLS // (len(self.table) * max(n_categories, 1)))
        features: list[Feature] = []
        readings = {}
        for name, role in roles.items():
            if role.feature is not None and role.values is not None:
                feature, readings[name] = role.feature, role.values
                if isinstance(feature, Category):
                    feature = replace(feature, n_encoded=min(feature.n_encoded, room))
                features.append(feature)
        if not features:
            raise _nothing_to_learn_from(self.table, list(roles.values()))
        stacked = Features(features)
        return TrainingSet(
            features=stacked,
            n_classes=self._n_classes,
            ids=order + 1,
            values=stacked.stack(readings, len(order), order),
            y=self._y,
            groups=np.arange(len(order)),
        )

    def _id_column(self) -> str | None:
        """Return the id that was asked for, or else the named one that tells most rows apart."""
        ids = [r.name for r in self.roles.values() if r.kind in ("id", "group")]
        named = [
            c
            for c in map(self.table.column, filter(is_named_id, ids))
            if not _people.is_personal(c)
        ]
        if len(named) > 1:
            named.sort(key=lambda column: -len(column.categories()[0]))
        return self.id_column or next((column.name for column in named), None)


def _times(column: Column, notes: list[str]) -> Array:
    if (kind := kind_of(column)) not in (Date, Number) or kind is None:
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
