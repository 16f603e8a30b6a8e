"""One prediction: the row that is asked for, its reasons, and the rows behind it."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.base._messages import Option, count, quoted
from nearkin.base._validation import Array
from nearkin.model._columns._survey import Keys, find_columns
from nearkin.model._predict._ids import Ids, IdSearch
from nearkin.model._predict._matching import Matcher
from nearkin.model._predict._overlap import Overlap
from nearkin.model._predict._predictor import Predictor
from nearkin.model._predict._reasons import Explainer
from nearkin.model._state import State
from nearkin.tables import Column, Table


class Subject(NamedTuple):
    """A row to explain. ``place`` is its place among the training rows, if it must not vote."""

    row: int
    cells: dict[str, str]
    values: Array
    place: int | None = None


def training_subject(state: State, place: int) -> Subject:
    (cells,) = state.originals(np.array([place]))
    return Subject(int(state.row_numbers[place]), cells, state.rows.values[place], place)


def find_training_row(state: State, row: int, search: IdSearch | None, ids: Ids) -> Subject:
    """Return the training row with an id, or else with a number."""
    if search is not None:
        search.look(ids.cells, state.row_numbers)
        row = search.row("the training table")
    places = np.flatnonzero(state.row_numbers == row)
    if len(places):
        return training_subject(state, int(places[0]))
    if row <= state.summary["rows"]:
        raise ValueError(
            f"Row {row:,} of the training table has no target, so the model doesn't hold it. "
            "Give the table to explain it."
        )
    raise _no_row("The training table", state.summary["rows"], row)


def find_row(
    matcher: Matcher, table: Any, row: int, search: IdSearch | None, ids: Ids, overlap: Overlap
) -> Subject:
    """Read the row of a table that has an id, or else a number."""
    seen = 0
    held: dict[bool, tuple[Table, int]] = {}  # The first exact match, and the first other one.
    for batch in matcher.batches(table):
        if search is not None:
            column = matcher.columns(batch).get(ids.required())
            if column is None:
                raise ValueError(
                    f"{batch.name} has no column {quoted(ids.required())}, which holds the ids. "
                    f"Choose the row with {Option('row')}."
                )
            for place in search.look(column.text, seen + 1 + np.arange(len(batch))).tolist():
                held.setdefault(column.take([place]).text[0] == search.wanted, (batch, place))
        elif row <= seen + len(batch):
            return _read(matcher, batch, row - seen - 1, row, overlap)
        seen += len(batch)
    if search is None:
        raise _no_row(batch.name, seen, row)
    row = search.row(batch.name)
    return _read(matcher, *held[max(held)], row, overlap)


def _read(matcher: Matcher, batch: Table, place: int, row: int, overlap: Overlap) -> Subject:
    one, matcher.first_row = slice(place, place + 1), row
    columns = {name: column.take(one) for name, column in matcher.columns(batch).items()}
    values = matcher.values(batch, one)
    overlap.add(columns, values, row)
    return Subject(row, {name: column.text[0] for name, column in columns.items()}, values[0])


def _no_row(table: str, n_rows: int, row: int) -> ValueError:
    return ValueError(f"{table} has {count(n_rows, 'row')}, so there is no row {row:,}.")


def chosen_columns(state: State, keys: Keys) -> list[str]:
    """Return the names of some of the training table's columns, in the order given."""
    header = Table([Column(name, [""]) for name in state.header], "The training table")
    names: dict[str, None] = {}
    for key in map(str, [keys] if isinstance(keys, str | int) else keys):
        for part in [key] if header.find(key) is not None else key.split(","):
            names |= dict.fromkeys(find_columns(header, part))
    if dropped := [name for name in names if name not in state.cells]:
        raise ValueError(f"Column {quoted(dropped[0])} was dropped, so the model doesn't hold it.")
    return list(names)


def explain(
    explainer: Explainer, ids: Ids, subject: Subject, columns: list[str] | None = None
) -> dict[str, Any]:
    """Return the result of `Model.explain`."""
    predictor = explainer.predictor
    state, voter = predictor.state, predictor.voter
    without = None if subject.place is None else np.array([subject.place])
    (response,) = predictor.responses(subject.values[None], without)
    answers, nearest, y = response.answers, response.neighbors[0], state.rows.y
    names = [feature.name for feature in state.rows.features]

    def shown(cells: dict[str, str]) -> dict[str, str]:
        return cells if columns is None else {name: cells.get(name, "") for name in columns}

    neighbors = [
        {
            "row": int(state.row_numbers[row]),
            "id": cells.get(ids.column or ""),
            "distance": float(distance),
            "vote": float(share),
            "target": cells[state.target.name],
            **(
                {"agrees": bool(y[row] == answers.predicted[0])}
                if state.rows.n_classes
                else {"adjustment": float(voted - y[row]), "adjusted": float(voted)}
            ),
            "cells": shown(cells),
            "shares": {names[j]: float(shares[j]) for j in np.flatnonzero(predictor.used)},
        }
        for row, distance, share, voted, cells, shares in zip(
            nearest,
            response.distances[0],
            response.vote.neighbor_shares(voter.class_weights)[0],
            response.vote.targets[0],
            state.originals(nearest),
            voter.column_shares(subject.values, nearest),
            strict=True,
        )
    ]
    result = {"prediction": predictor.columns(answers, response.far, None)["prediction"].item(0)}
    if predictor.labels is not None:
        shares = answers.uncertainty[0].tolist()
        result["probabilities"] = dict(zip(state.target.levels, shares, strict=True))
        result["label"] = state.target.levels[answers.predicted[0]]
        result["class_weighted"] = voter.class_weights is not None
    return {
        "row": subject.row,
        "id": subject.cells.get(ids.column or ""),
        "id_column": ids.column,
        "cells": shown(subject.cells),
        "columns": columns,
        "target": state.target.name,
        "actual": subject.cells.get(state.target.name) or None,
        **result,
        "overall": float(np.mean(y == answers.predicted[0] if state.rows.n_classes else y)),
        "far": bool(response.far[0]),
        "left_out": subject.place is not None,
        "out_of_fold": _out_of_fold(predictor, subject.place),
        "reasons": _reasons(explainer, subject, without),
        "neighbors": neighbors,
    }


def _out_of_fold(predictor: Predictor, place: int | None) -> Any:
    """Return what a distance that was learned without a training row predicted for it."""
    state = predictor.state
    found = state.answers.predicted[state.tested == place]
    if state.settings.distance != "learned" or not len(found):
        return None
    return (found if predictor.labels is None else predictor.labels[found]).item(0)


def _reasons(explainer: Explainer, subject: Subject, without: Array | None) -> list[dict[str, Any]]:
    state = explainer.predictor.state
    (places,), (effects,) = explainer.reasons(subject.values[None], without)
    middles = state.originals(np.array([explainer.dependence[j].grid.middle for j in places]))
    features = (state.rows.features[j] for j in places)
    return [
        {
            "column": feature.name,
            "kind": feature.kind,
            "value": subject.cells[feature.name],
            "typical": None if feature.kind == "text" else middle[feature.name],
            "effect": float(effect),
        }
        for feature, effect, middle in zip(features, effects, middles, strict=True)
        if effect
    ]
