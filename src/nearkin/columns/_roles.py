"""Decide what each column is and whether it is used, and say why."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from nearkin.base._messages import Caution, Option, count, listed
from nearkin.base._validation import Array
from nearkin.columns import _evidence as evidence
from nearkin.columns._feature import Feature, kind_of
from nearkin.columns._hints import number_hints, recurring_outliers
from nearkin.columns._kinds.category import Category
from nearkin.columns._kinds.date import DAY, Date
from nearkin.columns._kinds.number import Number
from nearkin.columns._kinds.text import Text
from nearkin.columns._kinds.vector import Vector
from nearkin.columns._levels import FEW_LEVELS, Levels, find_levels
from nearkin.tables import Column, Table

_MOST_MISSING = 0.8
_SHORT_TEXT = 300
_SHARING_COLUMNS = 3


@dataclass(frozen=True)
class Role:
    """The decision on one column. ``feature`` and ``values`` are None if it is left out.

    ``repeats`` marks an id of which many values are shared by several rows.
    """

    name: str
    kind: str
    reason: str
    feature: Feature | None = None
    values: Array | None = None
    notes: Iterable[str] = ()
    repeats: bool = False

    @property
    def firsts(self) -> Array:
        """Each cell's first float, which tells the cells apart."""
        assert self.values is not None
        return self.values if self.values.ndim == 1 else self.values[:, 0]


def assign_roles(
    table: Table, decide: Callable[[Column], Role], notes: list[str]
) -> tuple[Table, dict[str, Role]]:
    """Decide on each column. Also return the table with any code for "missing" that they share."""
    roles = {column.name: decide(column) for column in table.columns}
    for code, names in recurring_outliers(_numbers(roles.values())).items():
        marked = [c if code in c.not_missing else c.with_missing([code]) for c in table.columns]
        names = [name for name in names if code not in table.column(name).not_missing]
        if code.startswith("-") and len(names) >= _SHARING_COLUMNS:
            table, remedy = table.with_columns(marked), Option("not_missing", code)
            roles = {column.name: decide(column) for column in table.columns}
            note = f"{code} recurs far below the other values of {listed(names, 5)}, so it counts"
            notes.append(Caution(f"{note} as missing. If it is real, give {remedy.flag}.", remedy))
    return table, roles


def column_notes(table: Table, roles: list[Role], numbers: dict[str, Array]) -> list[str]:
    """Return the notes on these columns, with hints that also look at some further ``numbers``."""
    notes = [note for role in roles for note in role.notes]
    return notes + number_hints(table, numbers | _numbers(roles))


def _numbers(roles: Iterable[Role]) -> dict[str, Array]:
    return {r.name: r.values for r in roles if r.kind == "number" and r.values is not None}


def role_of(
    column: Column, keep: bool = False, categorical: bool = False, learned: bool = True
) -> Role:
    """Decide on a column. With ``keep`` or ``categorical``, it is used whatever it holds.

    A ``learned`` distance can use text, dates in order and sparse numbers, which a plain one can't.
    """
    if column.missing.all():
        return Role(column.name, "empty", "every cell is missing")
    kind = None if categorical else kind_of(column)
    role = _measured_role(column, kind, keep, learned) if kind else None
    return role or _label_role(column, keep, categorical, learned)


def _measured_role(column: Column, kind: type[Feature], keep: bool, learned: bool) -> Role | None:
    """Return the role of numbers, dates or the like, or None if they are only labels."""
    name = column.name
    feature, values, notes = kind.fit(column)
    present = values if values.ndim == 1 else values[:, 0]
    present = present[~np.isnan(present)]
    if not len(present):
        return Role(name, "empty", f"no cell is a {kind.kind}", notes=notes)
    ordered = np.sort(present)
    n_distinct = 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
    n_missing = len(column) - len(present)
    reason = "scaled"
    if kind is Date:
        calendar = "weekday, month and hour" if (present % DAY).any() else "weekday and month"
        reason = f"as a point in time, {f'with its {calendar}' if learned else 'scaled'}"
    elif kind is Vector:
        reason = f"{feature.content}, all on one scale"
    if n_missing:
        middle = "mean" if kind is Vector else "median"
        reason += f"; {count(n_missing, 'gap')} filled with the {middle}" + ", and marked" * learned
    if not keep:
        if n_distinct == 1:  # With blanks, it is a tick box.
            return None if n_missing else Role(name, "constant", "the same in every row")
        if n_missing > _MOST_MISSING * len(column):
            if not learned:
                share = f"{n_missing / len(column):.0%}"
                return Role(name, kind.kind, f"{share} of its cells are missing")
            feature = replace(feature, in_plain=False)
        elif kind is Number and _are_labels(name, present, n_distinct, learned):
            return None
        elif kind is Number and (serial := evidence.serial_evidence(name, present, n_distinct)):
            return Role(name, "id", serial)
        elif isinstance(feature, Date) and ordered[-1] > DAY and evidence.runs_in_order(present):
            if not learned:
                reason = "the rows are in its order, and new rows would lie outside its range"
                return Role(name, kind.kind, reason)
            reason = f"only its {calendar}, as the rows are in its order"
            feature = replace(feature, in_plain=False, calendar_only=True)
    return Role(name, kind.kind, reason, feature, values, notes)


def _are_labels(name: str, present: Array, n_distinct: int, learned: bool) -> bool:
    """Say whether whole numbers are, by their column's name, ids or postal codes."""
    if present[0] % 1 or (present % 1).any():
        return False
    is_party = n_distinct < len(present) and evidence.is_named_party(name, n_distinct)
    return evidence.is_named_id(name) or is_party or (learned and evidence.is_named_postal(name))


def _label_role(column: Column, keep: bool, categorical: bool, learned: bool) -> Role:
    name, levels = column.name, find_levels(column)
    if not categorical and (refusal := _no_category(column, levels)):
        is_short = np.median(list(map(len, levels.names[:1000]))) <= _SHORT_TEXT
        if learned and refusal.kind == "free text" and (is_short or keep):
            text, values, _ = Text.fit(column)
            reason = f"{refusal.reason}, by their words and runs of three characters"
            return Role(name, "free text", reason, replace(text, in_plain=False), values)
        if not keep:
            return refusal
    names = levels.names
    reason = f"{count(len(names), 'category', 'categories')} ({listed(names, 3)}), one-hot"
    if n_missing := len(column) - int(levels.sizes.sum()):
        reason += f"; {count(n_missing, 'gap')} as one more"
    return Role(name, "category", reason, *Category.fit(column, levels))


def _no_category(column: Column, levels: Levels) -> Role | None:
    name = column.name
    n_levels, n_present = len(levels.names), int(levels.sizes.sum())
    if n_levels == 1 and n_present == len(column):
        return Role(name, "constant", "the same in every row")
    distinct = f"{count(n_levels, 'distinct value')} in {count(n_present, 'cell')}"
    unique = n_levels >= max(5, 0.8 * n_present)
    repeats, is_postal = FEW_LEVELS < n_levels < n_present, evidence.is_named_postal(name)
    if evidence.is_named_id(name) and (unique or n_levels > FEW_LEVELS):
        return Role(name, "id", f"by its name, with {distinct}", repeats=repeats)
    are_codes = evidence.are_codes(levels.names) and not is_postal
    if evidence.is_named_party(name, n_levels) or are_codes:
        return Role(name, "id", distinct, repeats=repeats)
    scattered = n_levels > n_present / 2 or levels.sizes[: levels.n_common].sum() < n_present / 5
    if unique or (n_levels > FEW_LEVELS and scattered):
        worded = np.mean([" " in level for level in levels.names[:1000]]) > 0.1
        return Role(name, "id" if unique and not (worded or is_postal) else "free text", distinct)
    return None
