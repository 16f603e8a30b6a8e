"""The three distances of `similar`: the columns' own, a model's, and kilometres."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nearkin.base._messages import Caution, announce, listed, warn
from nearkin.base._validation import Array
from nearkin.model import Model, load
from nearkin.model._columns._kinds import is_named_id
from nearkin.model._columns._survey import Key
from nearkin.model._predict._matching import Matcher, Schema
from nearkin.tables import Column, Table, join_batches
from nearkin.unsupervised._columns import Choice, choose, describe, id_columns, read, schema_of
from nearkin.unsupervised._encoding import Encoding
from nearkin.unsupervised._restrictions import coordinates, radians
from nearkin.unsupervised._results import cite_rows


class Space:
    """The searched ``table``, its rows as floats, and the way from any such rows to points."""

    metric, p = "minkowski", 2.0
    table: Table
    schema: Schema
    values: Array

    def ids(self) -> list[str]:
        """Return the names of the table's id columns."""
        return id_columns(self.table.columns)

    def meet(self, found: dict[str, Column], source: str) -> None:
        """Take note of which columns the table of queries has, before any point is made."""

    def points(self, values: Array, columns: dict[str, Column], source: str, first_row: int) -> Any:
        """Return the points of some rows of floats. The other arguments are for messages."""
        raise NotImplementedError

    def is_placed(self, values: Array) -> Array:
        """Return which rows have a point that means anything."""
        return np.ones(len(values), bool)


class ColumnSpace(Space):
    """The `Encoding` of the columns that both tables have."""

    def __init__(self, source: Any, reading: dict[str, Any], choice: Choice, alone: bool) -> None:
        self.table = table = read(source, reading)
        self._compared = compared = choose(table, choice, with_constants=not alone)
        self.schema = schema_of(table, compared.features, compared.named)
        self.values = compared.values

    def ids(self) -> list[str]:
        return id_columns(self.table.columns, self._compared.roles)

    def meet(self, found: dict[str, Column], source: str) -> None:
        features, weights, values, *_ = self._compared
        shared = np.array([feature.name in found for feature in features])
        absent = [feature.name for feature in features if feature.name not in found]
        if not shared.any():
            raise ValueError(
                f"{source} has none of the columns to compare, which are {listed(absent)}. Give "
                "columns the same names in both tables."
            )
        if absent:
            warn(
                Caution(
                    f"Only the searched table has these, so they don't count: {listed(absent)}."
                )
            )
        announce([describe(feature for feature in features if feature.name in found)])
        self._encoding = Encoding(features, weights * shared, values)

    def points(self, values: Array, columns: dict[str, Column], source: str, first_row: int) -> Any:
        blank = np.isnan(values[:, np.unique(self._encoding.owners)]).all(axis=1)
        if rows := (first_row + np.flatnonzero(blank)).tolist():
            warn(
                f"In {source}, every compared cell is blank in {cite_rows(rows, len(rows))}. Such "
                "a row's neighbours mean nothing."
            )
        return self._encoding.points(values)


class ModelSpace(Space):
    """The space in which a trained model finds its neighbours."""

    def __init__(self, source: Any, reading: dict[str, Any], model: Any) -> None:
        state = (model if isinstance(model, Model) else load(model))._state
        self._space, self.p, self.schema = state.space, state.settings.p, Schema.of(state)
        matcher = Matcher(self.schema, reading)
        batches = [(batch, matcher.values(batch)) for batch in matcher.batches(source)]
        self.table = join_batches(batch for batch, _ in batches)
        self.values = np.concatenate([values for _, values in batches])

    def points(self, values: Array, columns: dict[str, Column], source: str, first_row: int) -> Any:
        return self._space.points(values)


class Earth(Space):
    """Latitude and longitude on a sphere."""

    metric = "haversine"

    def __init__(self, source: Any, reading: dict[str, Any], location: Sequence[Key]) -> None:
        self.table = table = read(source, reading)
        features, self.values = coordinates(table, location)
        self._names = [feature.name for feature in features]
        self.schema = schema_of(table, features, set(self._names))

    def points(self, values: Array, columns: dict[str, Column], source: str, first_row: int) -> Any:
        own = [columns[name] for name in self._names]
        return radians(np.nan_to_num(values), own, source, first_row)

    def is_placed(self, values: Array) -> Array:
        return np.asarray(~np.isnan(values).any(axis=1))


def warn_of_unshared(columns: list[Column], ids: list[str]) -> None:
    """Warn that these columns of the queries don't count, unless they are ids or empty."""
    names = [c.name for c in columns if not (c.name in ids or c.is_empty or is_named_id(c.name))]
    if names:
        warn(Caution(f"The searched table lacks these, so they don't count: {listed(names)}."))
