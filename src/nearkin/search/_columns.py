"""Matching a data frame's columns, by name, to those that an index was built from."""

from typing import Any


def column_names(X: Any) -> list[str] | None:
    """Return a frame's names. Without any text, as in 0, 1, 2, they are only positions."""
    labels = list(X.column_names if hasattr(type(X), "column_names") else getattr(X, "columns", ()))
    return list(map(str, labels)) if any(isinstance(label, str) for label in labels) else None


def column_order(held: list[str], X: Any, name: str) -> list[int] | None:
    """Return which columns of X are the index's, or None if X is taken as it stands."""
    given = column_names(X)
    if given is None or given == held or set(given).isdisjoint(held):
        return None
    places = {label: place for place, label in enumerate(given)}
    if len(places) == len(given) == len(held) and places.keys() == set(held):
        return [places[label] for label in held]
    raise ValueError(
        f"The columns of {name} differ from the index's: it has {_listing(given, held)} "
        f"where the index has {_listing(held, given)}. Give it the same names, each once, or pass "
        "an array to match by position."
    )


def _listing(names: list[str], others: list[str]) -> str:
    """Return the first few names that the others lack in that place."""
    odd = [repr(label) for at, label in enumerate(names) if others[at : at + 1] != [label]]
    return ", ".join(odd[:5] + ["..."] * (len(odd) > 5)) or "nothing"
