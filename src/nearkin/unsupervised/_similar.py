"""Each row's most similar rows, in its own table or in another."""

import inspect
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from nearkin.base._messages import Option, announce, count, listed, warn
from nearkin.base._validation import Array, check_count
from nearkin.model._columns._survey import Key, Keys, find_columns
from nearkin.model._predict._matching import Matcher
from nearkin.tables import Column, ReadOptions, Table, as_columns, join_batches
from nearkin.unsupervised._candidates import NO_ROW, Candidates, Found, Rows
from nearkin.unsupervised._columns import Choice, id_columns, schema_of
from nearkin.unsupervised._restrictions import Restrictions
from nearkin.unsupervised._results import cite_rows, counting, result_table
from nearkin.unsupervised._spaces import ColumnSpace, Earth, ModelSpace, Space, warn_of_unshared

Batch = tuple[Table, Rows]


def similar(
    table: Any,
    other: Any = None,
    k: int | None = None,
    *,
    columns: Keys | None = None,
    drop: Keys = (),
    weight: Mapping[Key, float] | None = None,
    categorical: Keys = (),
    model: Any = None,
    location: Sequence[Key] | None = None,
    same: Keys = (),
    before: Key | None = None,
    within: float | None = None,
    one_to_one: bool = False,
    show: Keys = (),
    progress: bool = False,
    **reading: Any,
) -> dict[str, Array]:
    """Find each row's most similar rows, in the same table or in another.

    A column is given by name or, if none has that name, by position from 1 in the searched table.

    Parameters
    ----------
    table : path, data frame or dict
    other : path or data frame, optional
        The table to search, which also settles what each column is and its scale. Without it,
        ``table`` is searched, and no row is its own neighbour.
    k : int, optional
        The default is 5, or 1 with ``one_to_one``.
    columns : column or list of columns, optional
        Compare only these, whatever they look like.
    drop : column or list of columns, optional
        Leave these out.
    categorical : column or list of columns, optional
        Treat these as categories.
    weight : dict, optional
        Multiply the differences in some columns, as in ``{"price": 3}``.
    model : Model or path, optional
        Use a trained model's distance.
    location : pair of columns, optional
        Latitude and longitude in degrees. The distance is then in kilometres.
    same : column or list of columns, optional
        Search only the rows that agree with the row in these.
    before : column, optional
        Search only the rows whose date or number here is strictly lower than the row's.
    within : float, optional
        The largest distance.
    one_to_one : bool, default False
        Pair as many rows of the two tables as possible, none twice, at the least total distance.
    show : column or list of columns, optional
        Add these columns' cells, from both sides.
    progress : bool, default False
        Show a progress bar on standard error.
    **reading
        The reading options of `train`, for both tables.

    Returns
    -------
    dict of ndarray
        ``row``, ``rank``, ``neighbor_row`` and ``distance``; then the id columns and those of
        ``show``, the neighbour's with ``neighbor_`` in front. Rows count from 1. A row with no
        candidate is left out, with a warning.
    """
    ReadOptions.from_keywords(reading, list(inspect.signature(similar).parameters))
    choice = Choice(columns, drop, weight, categorical)
    request = Request(k, choice, model, location, same, before, within, one_to_one)
    return as_columns(similar_tables(table, other, request, show, progress, reading))


@dataclass(frozen=True)
class Request:
    """The arguments of `similar` that decide which rows are found."""

    k: int | None
    choice: Choice
    model: Any
    location: Sequence[Key] | None
    same: Keys
    before: Key | None
    within: float | None
    one_to_one: bool

    def check(self, alone: bool) -> None:
        if self.k is not None and check_count("k", self.k) > 1 and self.one_to_one:
            raise ValueError(
                f"With {Option('one_to_one', True)} each row gets one neighbour. Leave out "
                f"{Option('k')}."
            )
        if self.one_to_one and alone:
            raise ValueError(
                f"{Option('one_to_one', True)} pairs the rows of two tables. Give both."
            )
        if not (
            self.within is None or (isinstance(self.within, numbers.Real) and self.within >= 0)
        ):
            raise ValueError(f"The distance in {Option('within', self.within)} must be 0 or more.")
        whole = [name for name in ("model", "location") if getattr(self, name) is not None]
        if whole and len(given := whole + self.choice.given()) > 1:
            raise ValueError(
                f"The distance comes from {Option(given[0])} alone. Leave out {Option(given[1])}."
            )

    def space(self, source: Any, reading: dict[str, Any], alone: bool) -> Space:
        if self.model is not None:
            return ModelSpace(source, reading, self.model)
        if self.location is not None:
            return Earth(source, reading, self.location)
        return ColumnSpace(source, reading, self.choice, alone)


def similar_tables(
    table: Any, other: Any, request: Request, show: Keys, progress: bool, reading: dict[str, Any]
) -> Iterator[Table]:
    """Yield the result of `similar` a batch at a time. Only the searched table is held whole."""
    alone = other is None
    request.check(alone)
    space = request.space(table if alone else other, reading, alone)
    searched = space.table
    restrictions = Restrictions(searched, request.same, request.before)
    columns = {column.name: column for column in searched.columns}
    queries = None if alone else _Queries(table, reading, space, restrictions)
    first, found = (searched, columns) if queries is None else (queries.first, queries.found)
    space.meet(found, first.name)
    shown = _Shown(first, space, found, show)
    if isinstance(space, ColumnSpace) and request.choice.columns is None:
        warn_of_unshared(shown.unshared, shown.own)

    points = space.points(space.values, columns, searched.name, 1)
    rows = _rows(space, points, space.values, *restrictions.of(restrictions.values))
    if unusable := (1 + np.flatnonzero(rows.groups < 0)).tolist():
        warn(
            f"In {searched.name}, {count(len(unusable), 'row')} can be no neighbour, for a blank "
            f"in {listed(_required(space, restrictions))}: {cite_rows(unusable, len(unusable))}."
        )
    within = np.inf if request.within is None else request.within
    candidates = Candidates(rows, space.metric, space.p, within)
    batches = [(searched, rows)] if queries is None else queries.batches()
    first_row, n_alone, lonely = 1, 0, list[int]()
    with counting("Searching", len(searched) if alone else None, progress) as advance:
        for batch, answer in _answers(candidates, batches, request, alone, advance):
            without = first_row + np.flatnonzero(answer.rows[:, 0] == NO_ROW)
            n_alone, lonely = n_alone + len(without), [*lonely, *without[:5].tolist()][:5]
            yield shown.table(batch, answer, first_row)
            first_row += len(batch)
    if n_alone:
        warn(
            f"Found no {'partner' if request.one_to_one else 'candidate'} for {n_alone:,} of the "
            f"{count(first_row - 1, 'row')} of {first.name}, so the result leaves out "
            f"{cite_rows(lonely, n_alone)}."
        )


def _required(space: Space, restrictions: Restrictions) -> list[str]:
    located = space.schema.features if isinstance(space, Earth) else []
    return [feature.name for feature in located + restrictions.features]


def _rows(space: Space, points: Any, values: Array, groups: Array, times: Array | None) -> Rows:
    return Rows(points, np.where(space.is_placed(values), groups, -1), times)


def _answers(
    candidates: Candidates,
    batches: Iterable[Batch],
    request: Request,
    alone: bool,
    advance: Callable[[int], object],
) -> Iterator[tuple[Table, Found]]:
    if not request.one_to_one:
        for batch, rows in batches:
            own = np.arange(len(batch)) if alone else None
            yield batch, candidates.nearest(rows, int(request.k or 5), own, advance)
        return
    from nearkin.unsupervised._assignment import assign

    tables, parts = zip(*batches, strict=True)
    points, groups, times = zip(*parts, strict=True)
    rows = Rows(
        sparse.vstack(points, "csr") if sparse.issparse(points[0]) else np.vstack(points),
        np.concatenate(groups),
        None if times[0] is None else np.concatenate(times),
    )
    yield join_batches(tables), assign(candidates, rows, advance)


class _Queries:
    """The first table, read a batch at a time as the searched one was read."""

    def __init__(
        self, source: Any, reading: dict[str, Any], space: Space, restrictions: Restrictions
    ) -> None:
        self._space, self._restrictions = space, restrictions
        self._said: set[str] = set()
        keys, table = restrictions.features, space.table
        self._matcher = Matcher(space.schema, reading, self._announce)
        schema = schema_of(table, keys, {feature.name for feature in keys})
        self._keys = Matcher(schema, reading, self._announce)
        self._rest = self._matcher.batches(source)
        self.first = next(self._rest)
        self.found = self._matcher.columns(self.first)

    def _announce(self, notes: Iterable[str]) -> None:
        """Pass on each note once, though a column may be both compared and a restriction."""
        notes = [note for note in notes if note not in self._said]
        self._said.update(notes)
        announce(notes)

    def batches(self) -> Iterator[Batch]:
        space, matcher = self._space, self._matcher
        for batch in chain([self.first], self._rest):
            self._keys.first_row = matcher.first_row
            values, keys = matcher.values(batch), np.empty((len(batch), 0))
            if self._restrictions.features:
                keys = self._keys.values(batch)
            points = space.points(values, matcher.columns(batch), batch.name, matcher.first_row)
            yield batch, _rows(space, points, values, *self._restrictions.of(keys))


class _Shown:
    """The columns of the two tables that go into the result: ids, and those that are asked for."""

    def __init__(self, first: Table, space: Space, found: dict[str, Column], show: Keys) -> None:
        self._searched = searched = space.table
        names = {name: column.name for name, column in found.items()}
        self.unshared = [column for column in first.columns if column.name not in names.values()]
        ids = space.ids()
        extra = [column.take(np.zeros(len(searched), np.intp)) for column in self.unshared]
        asked = find_columns(searched.with_columns([*searched.columns, *extra]), show)
        self._theirs = ids + [name for name in searched.names if name in asked.difference(ids)]
        own = [names[name] for name in self._theirs if name in names]
        own += [column.name for column in self.unshared if column.name in asked]
        self.own = list(dict.fromkeys([*id_columns(self.unshared), *own]))

    def table(self, batch: Table, found: Found, first_row: int) -> Table:
        rows, ranks = np.nonzero(found.rows != NO_ROW)
        neighbors = found.rows[rows, ranks]
        answers = {
            "row": first_row + rows,
            "rank": 1 + ranks,
            "neighbor_row": 1 + neighbors,
            "distance": found.distances[rows, ranks],
        }
        own = [(name, batch.column(name).take(rows)) for name in self.own]
        theirs = [(f"neighbor_{n}", self._searched.column(n).take(neighbors)) for n in self._theirs]
        return result_table(answers, own + theirs)
