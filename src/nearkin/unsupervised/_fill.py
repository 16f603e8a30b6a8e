"""Fill each missing number or category with a cell of the nearest rows that have one."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from nearkin.base._messages import Caution, Option, announce, count, listed, on_command_line, quoted
from nearkin.base._progress import progress_bar
from nearkin.base._validation import Array, check_count
from nearkin.columns import Category, Feature, Key, Keys, Number, find_columns
from nearkin.estimators._voting import Vote
from nearkin.estimators._weights import neighbor_weights
from nearkin.spaces import MixedSpace
from nearkin.tables import (
    Column,
    ReadOptions,
    Result,
    Table,
    as_columns,
    join_batches,
    labelled,
    read_batches,
    with_answers,
)
from nearkin.unsupervised._candidates import NO_ROW, Found
from nearkin.unsupervised._columns import Choice, choose
from nearkin.unsupervised._donors import find_donors
from nearkin.unsupervised._output import Output, check_output, written

_HIDDEN, _LEAST_HIDDEN, _ALL_HIDDEN = 1000, 100, 20_000


def fill(
    table: Any,
    k: int = 10,
    *,
    columns: Keys | None = None,
    drop: Keys = (),
    weight: Mapping[Key, float] | None = None,
    categorical: Keys = (),
    mark: bool = False,
    output: Output = None,
    progress: bool = False,
    **reading: Any,
) -> Result:
    """Fill missing numbers and categories from the nearest rows, and leave all else as it is.

    A number becomes the median of the neighbours' and a category their commonest, with nearer rows
    counting for more. Rows are near by the cells that both have, and a row that has none gets the
    column's median or commonest. For each column, a warning says how many cells were filled, and
    how well that works on cells that are known.

    Parameters
    ----------
    table : path or data frame
    k : int, default 10
    columns, drop, weight, categorical, output, progress, **reading
        As for `similar`. A column that is not compared is not filled either.
    mark : bool, default False
        Add the column ``filled``, which has the names of each row's filled cells, joined by ``|``.

    Returns
    -------
    Result
        The table's columns, in the types that it gave them. Those of a text file are text.
    """
    ReadOptions.from_keywords(reading, list(inspect.signature(fill).parameters))
    choice = Choice(columns, drop, weight, categorical)
    check_output([table], output)
    tables = [_filled_table(table, k, choice, mark, progress, reading)]
    return labelled(as_columns(tables), table) if output is None else written(tables, output)


def _filled_table(
    source: Any, k: int, choice: Choice, mark: bool, progress: bool, reading: dict[str, Any]
) -> Table:
    """Return the result of `fill`."""
    k = check_count("k", k)
    table = join_batches(read_batches(source, ReadOptions(**reading)))  # Empty columns stay.
    announce(table.notes)
    features, weights, values, *_ = compared = choose(table, choice)
    columns = {column.name: column for column in table.columns}
    gaps = {j: _gaps(f, columns[f.name], values[:, j]) for j, f in enumerate(features)}
    gaps = {j: rows for j, rows in gaps.items() if len(rows)}
    if gaps and len(features) == 1:
        raise ValueError(
            f"Cells are filled from the rows that are alike in other columns, but only "
            f"{quoted(features[0].name)} is compared. Name more with {Option('columns')}."
        )
    # Known cells are guessed too, to see how well that works.
    shuffled = np.random.default_rng(0).permutation(len(table))
    n_hidden = int(np.clip(_ALL_HIDDEN // max(len(gaps), 1), _LEAST_HIDDEN, _HIDDEN))
    known = {j: shuffled[~np.isnan(values[shuffled, j])] for j in gaps}
    asked = {j: np.r_[gaps[j], rows[: n_hidden * (len(rows) > 1)]] for j, rows in known.items()}
    with progress_bar("Filling columns", len(gaps), progress) as advance:
        space = MixedSpace.fit(features, values, weights)
        donors = find_donors(space, values, asked, min(k, len(table)), advance)
    marks, notes = np.full(len(table), "", object), []
    for j, rows in gaps.items():
        feature, cells, sources = features[j], values[:, j], np.arange(len(table))
        sources[rows], guessed = np.split(_chosen(feature, cells, donors[j]), [len(rows)])
        columns[feature.name] = columns[feature.name].take(sources)
        marks[rows] += f"|{feature.name}"
        notes.append(_report(feature, len(rows), cells[known[j]], cells[guessed]))
    done = {features[j].name for j in gaps} | {*find_columns(table, choice.drop)}
    wanted = table.names if choice.columns is None else list(compared.roles)
    if left := [name for name in wanted if name not in done and columns[name].missing.any()]:
        notes.append(
            Caution(
                f"Blanks remain in {listed(left)}: only numbers, and categories with two or more "
                f"values, are filled. To fill text, name it in {Option('categorical')}."
            )
        )
    announce(notes or ["No cell is missing, so none was filled."])
    table = table.with_columns(columns.values())
    return (
        with_answers(table, {"filled": np.array([m[1:] for m in marks], object)}) if mark else table
    )


def _gaps(feature: Feature, column: Column, values: Array) -> Array:
    """Return the rows to fill. A cell that doesn't parse stays, and so does an unticked box."""
    is_fillable = feature.can_be_filled and not (
        isinstance(feature, Category) and len(feature.levels) < 2
    )
    if len(blank := np.flatnonzero(np.isnan(values) & is_fillable)):
        return np.delete(blank, feature.read(column.take(blank)).strange)
    return blank


def _chosen(feature: Feature, values: Array, found: Found) -> Array:
    """Return the donor whose cell is the weighted median of numbers, or else the commonest.

    A row without donors gets the column's median, or its commonest.
    """
    if (alone := found.rows[:, 0] == NO_ROW).any():
        every = np.flatnonzero(~np.isnan(values))[None]
        sources = np.repeat(
            _chosen(feature, values, Found(np.ones(every.shape), every)), len(alone)
        )
        if not alone.all():
            sources[~alone] = _chosen(feature, values, Found._make(a[~alone] for a in found))
        return sources
    cells = np.nan_to_num(values[found.rows])
    weights = neighbor_weights(found.distances, "distance", cells.shape[1])
    assert weights is not None
    if isinstance(feature, Number):
        order = np.argsort(cells, axis=1, kind="stable")
        running = np.take_along_axis(weights, order, 1).cumsum(axis=1)
        middle = (running >= running[:, -1:] / 2).argmax(axis=1, keepdims=True)
        chosen = np.take_along_axis(cells, np.take_along_axis(order, middle, 1), 1)
    else:
        levels, codes = np.unique(cells, return_inverse=True)
        chosen = levels[Vote(codes, weights, len(levels)).winners(None, "nearest")[:, None]]
    return np.asarray(found.rows[np.arange(len(cells)), (cells == chosen).argmax(axis=1)])


def _report(feature: Feature, n_filled: int, known: Array, guessed: Array) -> str:
    """Say what was filled, and how well the first known cells were guessed while hidden."""
    said, truth = (
        f"Filled {count(n_filled, 'cell')} of {quoted(feature.name)}.",
        known[: len(guessed)],
    )
    if not len(guessed):
        return Caution(f"{said} It has only one other, so that can't be checked.")
    if isinstance(feature, Number):
        error, plain = np.mean(abs(guessed - truth)), np.mean(abs(np.median(known) - truth))
        result = f"the mean error was {_rounded(error)}, against {_rounded(plain)} for the median"
    else:
        levels, sizes = np.unique(known, return_counts=True)
        error, plain = np.mean(guessed != truth), np.mean(levels[sizes.argmax()] != truth)
        result = f"{1 - error:.0%} were right, against {1 - plain:.0%} for the commonest value"
    said += f" On {count(len(guessed), 'hidden cell')}, {result}."
    if error >= plain > 0:
        return Caution(f"{said} So the other columns say little about it.")
    # Python has no other way to show it, whereas a command prints its notes.
    return said if on_command_line.get() else Caution(said)


def _rounded(value: Any) -> str:
    return np.format_float_positional(value, 3, fractional=False, trim="-")
