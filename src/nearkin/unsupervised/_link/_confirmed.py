"""The pairs that the user has confirmed or rejected."""

from typing import Any

import numpy as np

from nearkin.base._messages import Option, quoted
from nearkin.base._validation import Array
from nearkin.tables import Column, NoRowsError, Table, match_names, name_key
from nearkin.unsupervised._columns import read
from nearkin.unsupervised._link._entities import components
from nearkin.unsupervised._link._pairs import Pairs

_NEEDED = ["row", "neighbor_row", "same"]
_VERDICTS = dict.fromkeys(["yes", "y", "true", "1", "1.0"], 1)
_VERDICTS |= dict.fromkeys(["no", "n", "false", "0", "0.0"], -1)


def read_confirmed(source: Any, tables: list[Table], many: bool) -> tuple[Pairs, Array]:
    """Return the pairs, with the rows of both tables numbered together, and 1 or -1 for each."""
    nothing = Pairs(*np.empty((2, 0), np.intp)), np.empty(0, np.int8)
    try:
        file = None if source is None else read(source, {})
    except NoRowsError:
        return nothing
    if file is None or file.left_out("same"):
        return nothing
    names = match_names([*_NEEDED, "table"], file.names)
    if absent := [name for name in _NEEDED if name not in names]:
        raise ValueError(
            f"{file.name} has no column {quoted(absent[0])}. Confirmed pairs need the columns row, "
            "neighbor_row and same."
        )
    file = file.take(~file.column(names["same"]).missing)
    answers = file.column(names["same"]).text.tolist()
    if strange := [cell for cell in answers if name_key(cell) not in _VERDICTS]:
        raise ValueError(f'In {file.name}, "same" must be yes or no, and not {quoted(strange[0])}.')
    verdicts = np.array([_VERDICTS[name_key(cell)] for cell in answers], np.int8)

    sizes, is_across = np.array(list(map(len, tables))), len(tables) > 1
    own = np.zeros(len(file), np.intp)
    if is_across and "table" in names:  # As in the result, whose later lines are the other's.
        own = _positions(file, file.column(names["table"]), own + 2)
    one, other = (
        _positions(file, file.column(names[name]), sizes[side]) + side * sizes[0]
        for name, side in (("row", own), ("neighbor_row", is_across - own))
    )
    if len(twice := one[one == other]):
        raise ValueError(f"{file.name} pairs row {twice[0] + 1} with itself.")
    pairs = Pairs(np.minimum(one, other), np.maximum(one, other))
    entities = components(sizes.sum(), pairs.take(verdicts > 0))
    clashes = (verdicts < 0) & (entities[one] == entities[other])
    problem = "is rejected, but confirmed pairs join its rows. Change one of them"
    if is_across and not many and not clashes.any():
        clashes = (verdicts > 0) & (np.bincount(entities)[entities[one]] > 2)
        problem = (
            f"shares a row with another confirmed pair. To allow that, give {Option('many', True)}"
        )
    if clashes.any():
        first, second = (file.column(names[n]).text[clashes.argmax()] for n in _NEEDED[:2])
        raise ValueError(f"In {file.name}, the pair of rows {first} and {second} {problem}.")
    return pairs, verdicts


def _positions(file: Table, column: Column, limits: Array) -> Array:
    """Return a column of numbers from 1 as positions from 0."""
    values = column.numbers().values
    is_bad = ~((values >= 1) & (values <= limits) & (values == values.round()))
    if is_bad.any():
        at = is_bad.argmax()
        raise ValueError(
            f"In {file.name}, {quoted(column.name)} must be a number from 1 to {limits[at]:,}, and "
            f"not {quoted(column.text[at])}."
        )
    return values.astype(np.intp) - 1
