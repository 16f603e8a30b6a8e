"""Which cells of a whole table are gaps: what the user says, and whether NA is a label."""

import re
from collections.abc import Iterable

from nearkin.base._messages import Option, listed
from nearkin.tables._column import Column
from nearkin.tables._layout import is_value, is_word
from nearkin.tables._options import ReadOptions
from nearkin.tables._table import Table

_CODE = re.compile(r"[A-Z]{2,}")
_SAMPLE = 100


def with_markers(table: Table, options: ReadOptions) -> Table:
    """Apply the values that the user says are missing, or are not."""
    if not (options.missing or options.not_missing):
        return table
    markers, labels = (_by_column(table, given) for given in (options.missing, options.not_missing))
    return table.with_columns(
        c.with_missing(markers[c.name], labels[c.name]) for c in table.columns
    )


def _by_column(table: Table, settings: Iterable[str]) -> dict[str, list[str]]:
    """Sort out values that are each given as VALUE or COLUMN=VALUE."""
    values: dict[str, list[str]] = {name: [] for name in table.names}
    for setting in settings:
        key, _, value = setting.rpartition("=")
        if not table.left_out(key):
            for name in [table.column(key).name] if key else table.names:
                values[name].append(value.strip())
    return values


def with_na_labels(table: Table) -> Table:
    """Take NA for a label if it stands only among labels, and the table marks gaps otherwise.

    In a table with no other gaps, it is one among codes, such as EU and APAC.
    """
    others = {}
    for column in filter(_holds_na, table.columns):
        cells = column.sample(_SAMPLE).text.tolist()
        if sum(map(is_word, cells)) <= sum(map(is_value, cells)):
            return table
        others[column.name] = cells
    kept = {c.name: c.with_missing((), ["NA"]) if c.name in others else c for c in table.columns}
    if others and not any(c.missing.any() and not c.is_empty for c in kept.values()):
        others = {name: cells for name, cells in others.items() if any(map(_CODE.fullmatch, cells))}
    if not others:
        return table
    table = table.with_columns(kept[c.name] if c.name in others else c for c in table.columns)
    table.notes.append(
        f"NA is read as a label in {listed(list(others))}. If it marks a gap, give "
        f"{Option('missing', 'NA').flag}."
    )
    return table


def _holds_na(column: Column) -> bool:
    if column.declared.nulls or "NA" in column.markers or not column.missing.any():
        return False
    return "NA" in column.take(column.missing).text
