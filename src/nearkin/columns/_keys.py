"""Columns as the user names them."""

from collections.abc import Iterable

from nearkin.tables import Table

Key = str | int
Keys = Key | Iterable[Key]


def find_columns(table: Table, keys: Keys) -> list[str]:
    """Return the names of columns given by name or position, singly or joined by commas."""
    names = []
    if isinstance(keys, str) or not isinstance(keys, Iterable):
        keys = [keys]
    for key in map(str, keys):
        parts = key.split(",") if table.find(key) is None else [key]
        names += [table.column(part).name for part in parts if not table.left_out(part)]
    return list(dict.fromkeys(names))
