"""Answers as columns: with their reasons and neighbours, and beside a table's own columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.base._messages import Option
from nearkin.base._validation import Array, check_count
from nearkin.model._predict._ids import Ids
from nearkin.model._predict._predictor import Predictor
from nearkin.model._predict._reasons import MAX_REASONS, Explainer
from nearkin.tables import Column, Table, cell_text, with_answers
from nearkin.tables._results import _clear_of

_LONGEST_CELL = 60


@dataclass(frozen=True)
class Request:
    """The columns that a caller wants besides the usual ones."""

    coverage: float | None
    reasons: int
    neighbors: int

    def check(self, k: int) -> None:
        for name, n, most, why in (
            ("reasons", self.reasons, MAX_REASONS, f"A row has at most {MAX_REASONS} reasons"),
            ("neighbors", self.neighbors, k, f"The model uses the nearest {k:,} only"),
        ):
            if check_count(name, n, 0) > most:
                raise ValueError(f"{why}, so {Option(name, n)} is too many.")


def reason_columns(
    explainer: Explainer, columns: dict[str, Column], values: Array, n: int
) -> dict[str, Array]:
    """Spell each row's n largest reasons, such as ``tenure = 1 (+0.21)``."""
    rows = explainer.predictor.state.rows
    features, effects = explainer.reasons(values)
    spelt = np.full((n, len(values)), "", object)
    for j in np.unique(features[:, :n]):
        name = rows.features[j].name
        which, places = np.nonzero((features[:, :n] == j) & (effects[:, :n] != 0))
        for row, place, cell in zip(which, places, columns[name].take(which).text, strict=True):
            effect = effects[row, place]
            size = f"{effect:+.2f}" if rows.n_classes else _three_digits(effect)
            cell = cell if len(cell) <= _LONGEST_CELL else cell[: _LONGEST_CELL - 3] + "..."
            spelt[place, row] = f"{name} = {cell or 'blank'} ({size})"
    return {f"reason_{place}": column for place, column in enumerate(spelt, 1)}


def _three_digits(value: float) -> str:
    return np.format_float_positional(value, 3, fractional=False, trim="-", sign=True)


def neighbor_columns(predictor: Predictor, ids: Ids, values: Array, n: int) -> dict[str, Array]:
    """Name each row's n nearest training rows."""
    nearest = np.concatenate([each.neighbors[:, :n].copy() for each in predictor.responses(values)])
    return {f"neighbor_{place}": ids.cells[rows] for place, rows in enumerate(nearest.T, 1)}


def out_of_fold_columns(predictor: Predictor, ids: Ids) -> dict[str, Array]:
    """Return the result of `Model.out_of_fold`."""
    state = predictor.state
    truth = state.rows.y if predictor.labels is None else predictor.labels[state.rows.y]
    given = {ids.column: ids.cells} if ids.column else {}
    given[state.target.name] = truth
    answers = predictor.columns(*predictor.out_of_fold(), None)
    names = _clear_of(list(given), ["row", *answers])
    columns = {"row": state.row_numbers, **dict(zip(names, given.values(), strict=True)), **answers}
    order = np.argsort(state.row_numbers)
    return {name: column[order] for name, column in columns.items()}


def joined(batch: Table, columns: dict[str, Any]) -> Table:
    """Return the batch followed by the new columns, renaming any of its own that clash."""
    if "prediction_set" in columns:
        sets = ["|".join(map(cell_text, labels)) for labels in columns["prediction_set"]]
        columns = {**columns, "prediction_set": np.array(sets, object)}
    return with_answers(batch, columns)
