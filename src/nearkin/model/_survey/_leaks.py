"""Columns that give the target away, as a reason for cancelling tells who has cancelled.

A measurement that predicts well is no leak, however well. A leak has the shape of a record of the
outcome: it is filled in for one class only, or is the target in other words or units.
"""

import numpy as np

from nearkin.base._messages import Caution, Option, printable, quoted
from nearkin.base._validation import Array
from nearkin.columns import Role
from nearkin.model._survey._groups import explained
from nearkin.model._survey._people import is_named_place

_LEAST_ROWS, _MOST_ROWS = 20, 50_000
_MOST_LEAKS = 10


def find_leaks(roles: list[Role], order: Array, y: Array) -> list[Role]:
    """Return new roles for the columns that give the target away. ``y`` is in this ``order``."""
    if len(y) < _LEAST_ROWS:
        return []
    y, leaks = y[:_MOST_ROWS], []
    ranks = _ranks(y)
    # Of amounts, only the commonest can be told from the rest: no claim, say.
    classes = y if y.dtype.kind == "i" else (ranks == np.bincount(ranks).argmax()).astype(np.intp)
    for role in roles:
        cells, remedy = role.firsts[order[:_MOST_ROWS]], Option("keep", role.name)
        how = _marks_a_class(cells, classes)
        if how is None and _restates(role, cells, y, ranks):
            how = "it is the target in other words or units"
        if how:
            note = (
                f"Column {quoted(role.name)} gives the target away, so it is left out: {how}. If "
                f"it is known when you predict, give {printable(remedy.flag)}."
            )
            leaks.append(Role(role.name, "leak", how, notes=[Caution(note, remedy)]))
    return leaks if len(leaks) <= _MOST_LEAKS else []  # So many are the signs of an easy problem.


def _marks_a_class(cells: Array, classes: Array) -> str | None:
    sizes, blank = np.bincount(classes), np.isnan(cells)

    def are_one_class(side: Array, purity: float) -> bool:
        counts = np.bincount(classes[side], minlength=len(sizes))
        best = counts.argmax()
        is_theirs = counts[best] >= max(10, purity * side.sum(), 0.8 * sizes[best])
        return bool(is_theirs and sizes[best] <= 0.65 * len(cells))

    if blank.sum() >= 10 and (are_one_class(~blank, 0.95) or are_one_class(blank, 0.95)):
        return "it is blank, or filled in, for just one outcome"
    # One value, such as "none" or 0, may stand for a blank.
    values, counts = np.unique(cells[~blank], return_counts=True)
    if len(values) > 2 and counts.max() >= 10:
        others = ~blank & (cells != values[counts.argmax()])
        if are_one_class(others, 0.97):
            return "all but one of its values go with one outcome"
    return None


def _restates(role: Role, cells: Array, y: Array, ranks: Array) -> bool:
    n_values = len(np.unique(cells))
    is_place = is_named_place(role.name) and n_values > 3  # A "state" may be open or closed.
    is_label = role.kind == "category" and not is_place
    if y.dtype.kind == "i":
        is_code = is_label or (role.kind == "number" and n_values <= y.max() + 2)
        return is_code and n_values <= len(y) / 4 and explained(cells, y) >= 0.97
    known = ~np.isnan(cells)
    if is_label and 2 < n_values <= len(y) / 4:  # Bands of the amount, which touch each other.
        ends = np.flatnonzero(np.diff(cells[known][order := np.argsort(y[known], kind="stable")]))
        gaps = np.diff(y[known][order])[ends]
        return bool(0 < len(ends) < n_values and gaps.sum() < 0.1 * np.ptp(y))
    if role.kind != "number" or known.mean() < 0.8 or n_values < 3 or not np.ptp(ranks[known]):
        return False
    return bool(abs(np.corrcoef(_ranks(cells[known]), ranks[known])[0, 1]) >= 0.9999)


def _ranks(values: Array) -> Array:
    """Return twice the mid-ranks, which are whole."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((2 * counts.cumsum() - counts)[codes])
