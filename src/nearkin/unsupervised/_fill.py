"""Fill each missing number or category with a cell of the nearest rows that have one."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from nearkin.base._messages import Caution, Option, announce, count, listed, on_command_line, quoted
from nearkin.base._validation import Array, check_count
from nearkin.estimators._voting import Vote
from nearkin.estimators._weights import neighbor_weights
from nearkin.model._columns._features import Feature
from nearkin.model._columns._survey import Key, Keys, find_columns
from nearkin.model._predict._output import joined
from nearkin.tables import Column, ReadOptions, Table, as_columns, join_batches, read_batches
from nearkin.unsupervised._candidates import Candidates, Found, Rows
from nearkin.unsupervised._columns import Choice, choose
from nearkin.unsupervised._encoding import Encoding
from nearkin.unsupervised._results import counting

_HIDDEN = 1000


def fill(
    table: Any,
    k: int = 10,
    *,
    columns: Keys | None = None,
    drop: Keys = (),
    weight: Mapping[Key, float] | None = None,
    categorical: Keys = (),
    mark: bool = False,
    progress: bool = False,
    **reading: Any,
) -> dict[str, Array]:
    """Fill missing numbers and categories from the nearest rows, and leave all else as it is.

    A number becomes the median of the neighbours' and a category their commonest, with nearer rows
    counting for more. For each column, a warning says how many cells were filled, and how well
    that works on cells that are known.

    Parameters
    ----------
    table : path or data frame
    k : int, default 10
    columns, drop, weight, categorical, progress, **reading
        As for `similar`. A column that is not compared is not filled either.
    mark : bool, default False
        Add the column ``filled``, which has the names of each row's filled cells, joined by ``|``.

    Returns
    -------
    dict of ndarray
        The table's columns, in the types that it gave them. Those of a text file are text.
    """
    ReadOptions.from_keywords(reading, list(inspect.signature(fill).parameters))
    choice = Choice(columns, drop, weight, categorical)
    return as_columns([filled_table(table, k, choice, mark, progress, reading)])


def filled_table(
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
    encoding = Encoding(features, weights, values)
    points, marks, notes = encoding.points(values), np.full(len(table), "", object), []
    with counting("Filling columns", len(gaps), progress) as advance:
        for j, rows in gaps.items():
            feature = features[j]
            filler = _Filler(feature, values[:, j], points[:, encoding.owners != j], k)
            sources = np.arange(len(table))
            sources[rows] = filler.sources(rows)
            columns[feature.name] = columns[feature.name].take(sources)
            marks[rows] += f"|{feature.name}"
            notes.append(filler.report(len(rows)))
            advance(1)
    done = {features[j].name for j in gaps} | find_columns(table, choice.drop)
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
    return joined(table, {"filled": np.array([m[1:] for m in marks], object)}) if mark else table


def _gaps(feature: Feature, column: Column, values: Array) -> Array:
    """Return the rows to fill. A cell that doesn't parse stays, and so does an unticked box."""
    blank = np.isnan(values)
    if feature.kind == "number" and feature.form is not None and blank.any():
        blank[column.parse(feature.form).bad] = False
    return np.flatnonzero(blank & (feature.kind == "number" or len(feature.levels) > 1))


class _Filler:
    """The rows that have a cell in one column, placed by all the other columns."""

    def __init__(self, feature: Feature, values: Array, points: Any, k: int) -> None:
        self._feature, self._values, self._points = feature, values, points
        self._known = np.flatnonzero(~np.isnan(values))
        self._k = min(k, len(self._known))
        self._candidates = Candidates(Rows.unrestricted(points[self._known]))

    def sources(self, rows: Array) -> Array:
        """Return, for each of these rows, the row whose cell it takes."""
        return self._chosen(
            self._candidates.nearest(Rows.unrestricted(self._points[rows]), self._k)
        )

    def _chosen(self, found: Found) -> Array:
        rows = self._known[found.rows]
        cells = self._values[rows]
        weights = neighbor_weights(found.distances, "distance", rows.shape[1])
        assert weights is not None
        if self._feature.is_category:
            vote = Vote(cells.astype(np.intp), weights, len(self._feature.levels))
            chosen = vote.winners(None, "nearest")[:, None]
        else:
            order = np.argsort(cells, axis=1, kind="stable")
            running = np.take_along_axis(weights, order, 1).cumsum(axis=1)
            middle = (running >= running[:, -1:] / 2).argmax(axis=1, keepdims=True)
            chosen = np.take_along_axis(cells, np.take_along_axis(order, middle, 1), 1)
        sources: Array = rows[np.arange(len(rows)), (cells == chosen).argmax(axis=1)]
        return sources

    def report(self, n_filled: int) -> str:
        """Say what was filled, and how well known cells are guessed when each is hidden in turn."""
        known = self._values[self._known]
        said = f"Filled {count(n_filled, 'cell')} of {quoted(self._feature.name)}."
        if len(known) < 2:
            return Caution(f"{said} It has only one other, so that can't be checked.")
        hidden = np.random.default_rng(0).permutation(len(known))[:_HIDDEN]
        queries, k = self._candidates.rows.take(hidden), min(self._k, len(known) - 1)
        guessed = self._values[self._chosen(self._candidates.nearest(queries, k, hidden))]
        truth = known[hidden]
        if self._feature.is_category:
            commonest = np.bincount(known.astype(np.intp)).argmax()
            error, plain = np.mean(guessed != truth), np.mean(commonest != truth)
            result = f"{1 - error:.0%} were right, against {1 - plain:.0%} for the commonest value"
        else:
            error, plain = np.mean(abs(guessed - truth)), np.mean(abs(np.median(known) - truth))
            result = (
                f"the mean error was {_rounded(error)}, against {_rounded(plain)} for the median"
            )
        said += f" On {count(len(hidden), 'hidden cell')}, {result}."
        if error >= plain > 0:
            return Caution(f"{said} So the other columns say little about it.")
        # Python has no other way to show it, whereas a command prints its notes.
        return said if on_command_line.get() else Caution(said)


def _rounded(value: Any) -> str:
    return np.format_float_positional(value, 3, fractional=False, trim="-")
