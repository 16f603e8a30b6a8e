"""Decide what each column is and whether the model uses it, and say why."""

from dataclasses import dataclass, replace

import numpy as np

from nearkin.base._messages import Caution, count, listed, quoted
from nearkin.base._validation import Array
from nearkin.model._columns._features import MAX_LEVELS, Feature, read_quantity
from nearkin.model._columns._kinds import (
    are_codes,
    cell_kind,
    is_named_id,
    is_named_party,
    is_named_postal,
    is_named_time,
    runs_in_order,
    serial_evidence,
)
from nearkin.model._columns._levels import Levels, find_levels, look_alikes
from nearkin.tables import Column

_MOST_MISSING = 0.8
_FEW_LEVELS = 20
_SHORT_TEXT = 300
_DAY = 86_400
# One-hot axes are cells of a float32 matrix, so this holds them to 480 MB.
_MAX_ONE_HOT_CELLS = 120_000_000


@dataclass(frozen=True)
class Role:
    """The decision on one column. ``feature`` and ``values`` are None if it is left out.

    ``n_parties`` is the number of distinct values of an id that repeats. ``dates_the_rows`` says
    that the column is a time, and that the rows are in its order.
    """

    name: str
    kind: str
    reason: str
    feature: Feature | None = None
    values: Array | None = None
    notes: tuple[str, ...] = ()
    n_parties: int = 0
    dates_the_rows: bool = False


def assign_roles(
    columns: list[Column], keep: set[str], categorical: set[str], learned: bool
) -> dict[str, Role]:
    """Decide on each column. Those in ``keep`` and ``categorical`` are used whatever they hold.

    A ``learned`` distance can use text, dates in order and sparse numbers, which a plain one can't.
    """
    roles = [_role(c, c.name in keep, c.name in categorical, learned) for c in columns]
    n_categories = sum(role.feature is not None and role.feature.is_category for role in roles)
    if n_categories:
        room = max(2, _MAX_ONE_HOT_CELLS // (len(columns[0]) * n_categories))
        roles = [_with_encoding(role, room) for role in roles]
    return {role.name: role for role in roles}


def _role(column: Column, keep: bool, categorical: bool, learned: bool) -> Role:
    if column.missing.all():
        return Role(column.name, "empty", "every cell is missing")
    kind = "text" if categorical else cell_kind(column)
    if kind == "text":
        return _text_role(column, keep, categorical, learned)
    return _quantity_role(column, kind, keep, learned)


def _quantity_role(column: Column, kind: str, keep: bool, learned: bool) -> Role:
    name = column.name
    feature, parsed, notes = read_quantity(column, kind)
    present = parsed.values[~np.isnan(parsed.values)]
    if not len(present):
        return Role(name, "empty", f"no cell is a {kind}", notes=tuple(notes))
    ordered = np.sort(present)
    n_distinct = 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
    n_missing = len(column) - len(present)
    is_time = present.max() > _DAY if kind == "date" else is_named_time(name)
    in_order = bool(is_time and runs_in_order(present))
    reason = "scaled" if kind == "number" else "as a point in time, scaled"
    if kind == "date" and learned:
        reason = f"as a point in time, with its {_calendar_parts(present)}"
    if n_missing:
        reason += f"; {count(n_missing, 'gap')} filled with the median" + ", and marked" * learned
    if not keep:
        if n_distinct == 1 and n_missing:  # A tick box: 1 or blank.
            return _text_role(column, keep, False, learned)
        if n_distinct == 1:
            return Role(name, "constant", "the same in every row")
        if n_missing > _MOST_MISSING * len(column):
            if not learned:
                return Role(name, kind, f"{n_missing / len(column):.0%} of its cells are missing")
            feature = replace(feature, in_plain=False)
        elif kind == "number" and _are_labels(name, present, n_distinct, learned):
            return _text_role(column, keep, False, learned)
        elif kind == "number" and (evidence := serial_evidence(name, present, n_distinct)):
            return Role(name, "id", evidence, dates_the_rows=in_order)
        elif kind == "date" and in_order:
            reason = "the rows are in its order, and new rows would lie outside its range"
            if not learned:
                return Role(name, kind, reason, dates_the_rows=True)
            reason = f"only its {_calendar_parts(present)}, as the rows are in its order"
            feature = replace(feature, in_plain=False, calendar_only=True)
    return Role(name, kind, reason, feature, parsed.values, tuple(notes), dates_the_rows=in_order)


def _calendar_parts(seconds: Array) -> str:
    return "weekday, month and hour" if (seconds % _DAY).any() else "weekday and month"


def _are_labels(name: str, present: Array, n_distinct: int, learned: bool) -> bool:
    """Say whether whole numbers are, by their column's name, ids or postal codes."""
    is_party = n_distinct < len(present) and is_named_party(name, n_distinct)
    named = is_named_id(name) or is_party or (learned and is_named_postal(name))
    return named and not (present % 1).any()


def _text_role(column: Column, keep: bool, categorical: bool, learned: bool) -> Role:
    name = column.name
    levels = find_levels(column)
    n_levels, n_present = len(levels.names), int(levels.sizes.sum())
    common = levels.sizes >= max(2, len(column) // 1000)
    n_encoded = min(MAX_LEVELS, max(_FEW_LEVELS, int(common.sum())), n_levels)
    if not categorical and (refusal := _unusable_text(column, levels, n_encoded)):
        is_short = np.median(list(map(len, levels.names[:1000]))) <= _SHORT_TEXT
        if learned and refusal.kind == "free text" and (is_short or keep):
            feature = Feature(name, "text", markers=column.markers, in_plain=False)
            reason = f"{refusal.reason}, by their words and runs of three characters"
            return Role(name, "free text", reason, feature, feature.read_text(column).values)
        if not keep:
            return refusal
    feature = Feature(name, "category", levels.names, n_encoded, column.markers)
    reason = f"{count(n_levels, 'category', 'categories')} ({listed(levels.names, 3)}), one-hot"
    if n_present < len(column):
        reason += f"; {count(len(column) - n_present, 'gap')} as one more"
    values = feature.read_categories(column).values
    return Role(name, "category", reason, feature, values, tuple(level_notes(name, levels)))


def level_notes(name: str, levels: Levels) -> list[str]:
    """Say which spellings of a column were merged, and which perhaps should be."""
    notes: list[str] = []
    if levels.respelled:
        notes.append(Caution(f"In column {quoted(name)}, {'; '.join(levels.respelled[:3])}."))
    if alike := look_alikes(levels):
        notes.append(f"In column {quoted(name)}, {'; '.join(alike)}.")
    return notes


def _unusable_text(column: Column, levels: Levels, n_encoded: int) -> Role | None:
    name = column.name
    n_levels, n_present = len(levels.names), int(levels.sizes.sum())
    if n_levels == 1 and n_present == len(column):
        return Role(name, "constant", "the same in every row")
    distinct = f"{count(n_levels, 'distinct value')} in {count(n_present, 'cell')}"
    unique = n_levels >= max(5, 0.8 * n_present)
    n_parties = n_levels if _FEW_LEVELS < n_levels < n_present else 0
    if is_named_id(name) and (unique or n_levels > _FEW_LEVELS):
        return Role(name, "id", f"by its name, with {distinct}", n_parties=n_parties)
    if is_named_party(name, n_levels) or (are_codes(levels.names) and not is_named_postal(name)):
        return Role(name, "id", distinct, n_parties=n_parties)
    scattered = n_levels > n_present / 2 or levels.sizes[:n_encoded].sum() < n_present / 5
    if unique or (n_levels > _FEW_LEVELS and scattered):
        worded = np.mean([" " in level for level in levels.names[:1000]]) > 0.1
        is_id = unique and not worded and not is_named_postal(name)
        return Role(name, "id" if is_id else "free text", distinct)
    return None


def _with_encoding(role: Role, room: int) -> Role:
    """Give a category at most ``room`` axes, and say how many of its levels go without."""
    feature = role.feature
    if feature is None or not feature.is_category:
        return role
    feature = replace(feature, n_encoded=min(feature.n_encoded, room))
    n_rare = len(feature.levels) - feature.n_encoded
    reason = f"{role.reason}; the rarest {n_rare:,} pooled" if n_rare else role.reason
    return replace(role, feature=feature, reason=reason)
