"""Answers as columns: with their reasons and neighbours, and beside a table's own columns."""

from typing import Any

import numpy as np

from nearkin.base._messages import shortened
from nearkin.base._validation import Array
from nearkin.columns import Batch
from nearkin.model._predict._predictor import Predictor
from nearkin.model._predict._reasons import Explainer
from nearkin.model._voting import Answers
from nearkin.search import Filter
from nearkin.tables import Table, cell_text, clear_of, with_answers


def reason_columns(
    explainer: Explainer, batch: Batch, answers: Answers, allowed: Filter | None, n: int
) -> dict[str, Array]:
    """Spell each row's n largest reasons, such as ``tenure = 1 (+0.21)``."""
    rows = explainer.predictor.state.rows
    features, effects = explainer.reasons(batch.values, answers, allowed)
    spelt = np.full((n, len(features)), "", object)
    for j in np.unique(features[:, :n]):
        name = rows.features[j].name
        which, places = np.nonzero((features[:, :n] == j) & (effects[:, :n] != 0))
        for row, place, cell in zip(
            which, places, batch.columns[name].take(which).text, strict=True
        ):
            size = (
                f"{effects[row, place]:+.2f}"
                if rows.n_classes
                else _three_digits(effects[row, place])
            )
            spelt[place, row] = f"{name} = {shortened(cell, 60) or 'blank'} ({size})"
    return {f"reason_{place}": column for place, column in enumerate(spelt, 1)}


def _three_digits(value: float) -> str:
    return np.format_float_positional(value, 3, fractional=False, trim="-", sign=True)


def out_of_fold_columns(predictor: Predictor) -> dict[str, Array]:
    """Return the result of `Model.out_of_fold`."""
    state, rows = predictor.state, predictor.state.rows
    given = {state.id_column: state.names} if state.id_column else {}
    given[state.target.name] = predictor.spelled(rows.y)
    answers = predictor.columns(*predictor.out_of_fold(), None)
    names = clear_of(list(given), ["row", *answers])
    columns = {"row": rows.ids, **dict(zip(names, given.values(), strict=True)), **answers}
    return {name: column[rows.by_id] for name, column in columns.items()}


def joined(batch: Table, columns: dict[str, Any]) -> Table:
    """Return the batch followed by the new columns, with the labels of each set in one cell."""
    if "prediction_set" in columns:
        sets = [
            "|".join(map(cell_text, labels or ())) for labels in columns["prediction_set"].tolist()
        ]
        columns = {**columns, "prediction_set": np.array(sets, object)}
    return with_answers(batch, columns)
