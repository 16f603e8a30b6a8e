"""The rules ``same`` and ``before``, by which only some training rows may vote for a row."""

from dataclasses import replace
from typing import Any

import numpy as np

from nearkin.base._messages import quoted
from nearkin.base._validation import Array
from nearkin.columns import Batch, Category, Features, Key, Keys, Quantity, Reader, Restrictions
from nearkin.model._state import State
from nearkin.search import Filter
from nearkin.tables import Column, Table

_ENOUGH = 5


class Comparables:
    """The training rows' side of the rules.

    Attributes
    ----------
    same : list of str
    before : str or None
    enough : int
        A row with fewer comparables than this has too few.
    """

    def __init__(self, state: State, same: Keys, before: Key | None) -> None:
        self.same = state.held(same, "compare rows by")
        self.before = None if before is None else state.held([before], "compare rows by")[0]
        self.enough = min(_ENOUGH, state.settings.k)
        schema, rows = state.schema, state.rows
        if state.target.name in (names := [*self.same, *filter(None, [self.before])]):
            raise ValueError("The target is what is predicted, so it can't choose the comparables.")
        if vectors := [f.name for f in rows.features if f.kind == "vector" and f.name in names]:
            raise ValueError(
                f"Column {quoted(vectors[0])} holds vectors, which can't choose the comparables."
            )
        conventions = schema.dialect.decimal or ".", schema.given.get("date_order")
        table = Table(Column.unpack(n, rows.cells[n]).with_conventions(*conventions) for n in names)
        known = {
            feature.name: (feature, values)
            for feature, values in zip(rows.features, rows.values.T, strict=False)
            if feature.name in schema.needed and isinstance(feature, Category | Quantity)
        }
        self._restrictions = Restrictions(table, self.same, self.before, known)
        self._schema = replace(schema, features=Features(self._restrictions.features), needed=names)
        self._groups, self._times = self._restrictions.of(self._restrictions.values)

    def reader(self, reading: dict[str, Any]) -> Reader:
        """Return a reader for `of`. It keeps quiet, as a row with an odd cell has no comparable."""
        return Reader(self._schema, reading, lambda notes: None)

    def of(self, reader: Reader, batch: Batch, rows: slice = slice(None)) -> Filter:
        """Return who may vote for the rows of a batch."""
        return self._filter(reader.read(batch.table, batch.first_row, rows).values)

    def of_training(self, places: Array, usual: Filter) -> Filter:
        """Return who may vote for training rows. The rule's time takes the place of the model's."""
        own = self._filter(self._restrictions.values[places])
        return Filter(own.same, usual.other, own.before or usual.before)

    def _filter(self, values: Array) -> Filter:
        groups, times = self._restrictions.of(values)
        groups = np.where(groups < 0, -2, groups)  # One blank is not the same as another.
        return Filter(
            same=(self._groups, groups) if self.same else None,
            before=None if times is None or self._times is None else (self._times, times),
        )
