"""Each row's most similar rows, in its own table or in another."""

import inspect
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from nearkin.base._messages import Option, announce, count, listed, warn
from nearkin.base._progress import progress_bar
from nearkin.base._validation import Array, check_count
from nearkin.columns import (
    Batch,
    Key,
    Keys,
    Reader,
    Restrictions,
    Schema,
    check_degrees,
    coordinates,
    find_columns,
)
from nearkin.model import Model, load, space_of
from nearkin.spaces import Earth, MixedSpace, Space
from nearkin.tables import (
    Column,
    ReadOptions,
    Result,
    Table,
    as_columns,
    clear_of,
    join_batches,
    labelled,
    with_answers,
)
from nearkin.unsupervised._candidates import NO_ROW, Candidates, Found, KnownCells, Rows
from nearkin.unsupervised._columns import Choice, Compared, choose, describe, id_columns, read
from nearkin.unsupervised._output import Output, check_output, written

_SEARCHED = "the searched table"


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
    output: Output = None,
    progress: bool = False,
    **reading: Any,
) -> Result:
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
    output : path, optional
        Write the result to this CSV, TSV or Parquet file, or for ``"-"`` to standard output, and
        return only the number of its ``rows``.
    progress : bool, default False
        Show a progress bar on standard error.
    **reading
        The reading options of `train`, for both tables.

    Returns
    -------
    Result
        ``row``, ``rank``, ``neighbor_row`` and ``distance``; then the id columns and those of
        ``show``, the neighbour's with ``neighbor_`` in front. Rows count from 1. A row with no
        candidate is left out, with a warning.
    """
    ReadOptions.from_keywords(reading, list(inspect.signature(similar).parameters))
    choice = Choice(columns, drop, weight, categorical)
    question = Question(k, choice, model, location, same, before, within, one_to_one)
    check_output([table, other, model], output)
    tables = _similar_tables(table, other, question, show, progress, reading)
    if output is not None:
        return written(tables, output)
    found = as_columns(tables)
    return labelled(found, table, found["row"] - 1)


@dataclass(frozen=True)
class Question:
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


def _similar_tables(
    table: Any, other: Any, question: Question, show: Keys, progress: bool, reading: dict[str, Any]
) -> Iterator[Table]:
    """Yield the result of `similar` a batch at a time. Only the searched table is held whole."""
    alone = other is None
    question.check(alone)
    searched, schema, basis = _searched(table if alone else other, question, reading, alone)
    restrictions = Restrictions(searched.table, question.same, question.before)
    batches = iter([(searched, restrictions.values)])
    if not alone:
        batches = _queries(
            table, reading, schema, Schema.of(searched.table, _SEARCHED, restrictions.features)
        )
    first = next(batches)
    space, roles = (
        (_shared_space(basis, first[0]), basis.roles)
        if isinstance(basis, Compared)
        else (basis, {})
    )
    shown = _Shown(first[0], searched.table, id_columns(searched.table, roles), show)
    if roles and question.choice.columns is None and shown.ignored:
        warn(f"The searched table lacks these, so they don't count: {listed(shown.ignored)}.")

    def rows_of(batch: Batch, keys: Array) -> Rows:
        groups, times = restrictions.of(keys)
        groups[~_placed(space, schema, batch)] = -1
        return Rows(space.points(batch.values), groups, times)

    rows = rows_of(searched, restrictions.values)
    if unusable := (1 + np.flatnonzero(rows.groups == -1)).tolist():
        required = [*schema.features] * isinstance(space, Earth) + restrictions.features
        where = f"in {listed([each.name for each in required])}, or " * bool(required)
        warn(
            f"In {searched.table.name}, {count(len(unusable), 'row')} can be no neighbour, for a "
            f"blank {where}in every compared column: {_cite_rows(unusable, len(unusable))}."
        )
    within = np.inf if question.within is None else question.within
    candidates = (
        KnownCells(space, rows, within)
        if isinstance(space, MixedSpace)
        else Candidates(space, rows, within)
    )
    queries = (
        (b.table, rows if alone else rows_of(b, keys)) for b, keys in chain([first], batches)
    )
    first_row, n_alone, lonely = 1, 0, list[int]()
    with progress_bar("Searching", len(candidates) if alone else None, progress) as advance:
        for batch, answer in _answers(candidates, queries, question, alone, advance):
            without = first_row + np.flatnonzero(answer.rows[:, 0] == NO_ROW)
            n_alone, lonely = n_alone + len(without), [*lonely, *without[:5].tolist()][:5]
            yield shown.table(batch, answer, first_row)
            first_row += len(batch)
    if n_alone:
        warn(
            f"Found no {'partner' if question.one_to_one else 'candidate'} for {n_alone:,} of the "
            f"{count(first_row - 1, 'row')} of {batch.name}, so the result leaves out "
            f"{_cite_rows(lonely, n_alone)}."
        )


def _searched(
    source: Any, question: Question, reading: dict[str, Any], alone: bool
) -> tuple[Batch, Schema, Space | Compared]:
    """Read the searched table. Its space is left open if that depends on the other's columns."""
    basis: Space | Compared
    if (model := question.model) is not None:
        schema, basis = space_of(model if isinstance(model, Model) else load(model))
        batches = list(Reader(schema, reading).batches(source))
        table = join_batches(batch.table for batch in batches)
        values = np.concatenate([batch.values for batch in batches])
    elif question.location is not None:
        features, values = coordinates(table := read(source, reading), question.location)
        schema, basis = Schema.of(table, _SEARCHED, features), Earth()
    else:
        basis = choose(table := read(source, reading), question.choice, with_constants=not alone)
        schema = replace(Schema.of(table, _SEARCHED, basis.features), needed=list(basis.named))
        values = basis.values
    return Batch(table, 1, {column.name: column for column in table.columns}, values), schema, basis


def _queries(
    source: Any, reading: dict[str, Any], schema: Schema, keys: Schema
) -> Iterator[tuple[Batch, Array]]:
    """Yield the first table as the searched one was read, with the values that restrict it."""
    said: set[str] = set()

    def once(notes: Iterable[str]) -> None:  # A column may be both compared and a restriction.
        announce(new := [note for note in notes if note not in said])
        said.update(new)

    reader = Reader(keys, reading, once)
    for batch in Reader(schema, reading, once).batches(source):
        values = np.empty((len(batch.table), 0))
        yield batch, reader.read(batch.table, batch.first_row).values if keys.features else values


def _shared_space(compared: Compared, first: Batch) -> MixedSpace:
    """Return the space of the columns that both tables have."""
    features, weights, values, *_ = compared
    shared = np.array([feature.name in first.columns for feature in features])
    absent = [feature.name for feature in features if feature.name not in first.columns]
    if not shared.any():
        raise ValueError(
            f"{first.table.name} has none of the columns to compare, which are {listed(absent)}. "
            "Give columns the same names in both tables."
        )
    if absent:
        warn(f"Only the searched table has these, so they don't count: {listed(absent)}.")
    announce([describe(feature for feature in features if feature.name in first.columns)])
    return MixedSpace.fit(features, values, weights * shared)


def _placed(space: Space, schema: Schema, batch: Batch) -> Array:
    """Return which rows have a point that means anything."""
    filled = ~np.isnan(batch.values[:, : len(schema.features)])
    if isinstance(space, Earth):
        check_degrees(batch, schema.features)
        return np.asarray(filled.all(axis=1))
    if isinstance(space, MixedSpace):
        filled = filled[:, np.unique(space.owners)]
    return np.asarray(filled.any(axis=1))


def _answers(
    candidates: Candidates,
    batches: Iterable[tuple[Table, Rows]],
    question: Question,
    alone: bool,
    advance: Callable[[int], object],
) -> Iterator[tuple[Table, Found]]:
    if not question.one_to_one:
        for batch, rows in batches:
            own = np.arange(len(batch)) if alone else None
            yield batch, candidates.nearest(rows, int(question.k or 5), own, advance)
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


class _Shown:
    """The columns of the two tables that go into the result: ids, and those that are asked for.

    Attributes
    ----------
    ignored : list of str
        The columns that only the first table has, unless they are shown, ids or empty.
    """

    def __init__(self, first: Batch, searched: Table, ids: list[str], show: Keys) -> None:
        self._searched = searched
        names = {name: column.name for name, column in first.columns.items()}
        unshared = [column for column in first.table.columns if column.name not in names.values()]
        extra = [column.take(np.zeros(len(searched), np.intp)) for column in unshared]
        asked = {*find_columns(searched.with_columns([*searched.columns, *extra]), show)}
        self._theirs = ids + [name for name in searched.names if name in asked.difference(ids)]
        own = [names[name] for name in self._theirs if name in names]
        own += [column.name for column in unshared if column.name in asked]
        self._own = list(
            dict.fromkeys(
                [
                    *id_columns(first.table.with_columns(unshared)),
                    *(c.name for c in first.table.ids),
                    *own,
                ]
            )
        )
        self.ignored = [c.name for c in unshared if not (c.name in self._own or c.is_empty)]

    def table(self, batch: Table, found: Found, first_row: int) -> Table:
        rows, ranks = np.nonzero(found.rows != NO_ROW)
        neighbors = found.rows[rows, ranks]
        answers = {
            "row": first_row + rows,
            "rank": 1 + ranks,
            "neighbor_row": 1 + neighbors,
            "distance": found.distances[rows, ranks],
        }
        own = Table(batch.column(name).take(rows) for name in self._own)
        theirs = [
            self._searched.column(n).take(neighbors).renamed(f"neighbor_{n}") for n in self._theirs
        ]
        names = clear_of([column.name for column in theirs], own.names)
        shown = own.with_columns([*own.columns, *map(Column.renamed, theirs, names)])
        shown.mode = batch.mode & self._searched.mode
        return with_answers(shown, answers, answers_first=True)


def _cite_rows(rows: Sequence[int], n: int) -> str:
    """Spell the first few of n row numbers."""
    return f"row{'s' * (n > 1)} {', '.join(map(str, rows[:5]))}{' and others' * (n > 5)}"
