"""Read the columns that say which rows are a query's candidates, and where on Earth rows lie."""

from collections.abc import Mapping, Sequence

import numpy as np

from nearkin.base._messages import Option, announce, quoted
from nearkin.base._validation import Array
from nearkin.columns._feature import Feature, Features, cite_cells, kind_of
from nearkin.columns._keys import Key, Keys, find_columns
from nearkin.columns._kinds.category import Category
from nearkin.columns._kinds.date import Date
from nearkin.columns._kinds.number import Number
from nearkin.columns._quantity import Quantity
from nearkin.columns._reader import Batch
from nearkin.tables import Column, Table


class Restrictions:
    """The columns of ``same`` and ``before``, as the searched table has them.

    Those that are ``known`` have been read already, each as a feature and its floats.

    Attributes
    ----------
    features : list of Feature
    values : ndarray
        That table's cells in them, as floats.
    """

    def __init__(
        self,
        table: Table,
        same: Keys,
        before: Key | None,
        known: Mapping[str, tuple[Feature, Array]] = {},
    ) -> None:
        for key in same if isinstance(same, list | tuple) else [same]:
            if table.left_out(str(key)):
                table.column(str(key))  # It says that the column is empty.
        names = sorted(find_columns(table, same))
        read = [known.get(name) or _labels(table.column(name)) for name in names]
        self._n_same = len(read)
        if before is not None:
            column = table.column(before)
            if column.name in (feature.name for feature, _ in read):
                raise ValueError(f"No row is both the same and earlier in {quoted(column.name)}.")
            if column.name in known and isinstance(known[column.name][0], Quantity):
                read.append(known[column.name])
            else:
                read.append(_quantity(column, (Number, Date), Option("before")))
        self.features = [feature for feature, _ in read]
        self.values = np.column_stack([np.empty((len(table), 0)), *(cells for _, cells in read)])
        self._groups = np.unique(self._keys(self.values))

    def _keys(self, values: Array) -> Array:
        """Return each row's values of ``same`` as one item, which sorts."""
        keys = np.ascontiguousarray(np.c_[values[:, : self._n_same] + 0.0, np.zeros(len(values))])
        return keys.view(f"V{8 * keys.shape[1]}")[:, 0]

    def of(self, values: Array) -> tuple[Array, Array | None]:
        """Return each row's group, which is -1 if it has a blank or a new value, and its time."""
        groups = np.minimum(
            self._groups.searchsorted(keys := self._keys(values)), len(self._groups) - 1
        )
        groups[(self._groups[groups] != keys) | np.isnan(values).any(axis=1)] = -1
        return groups, values[:, -1] if len(self.features) > self._n_same else None


def coordinates(table: Table, location: Sequence[Key]) -> tuple[Features, Array]:
    """Read the columns of latitude and longitude."""
    columns = [] if isinstance(location, str) else [table.column(key) for key in location]
    if len(columns) != 2 or columns[0] is columns[1]:
        raise ValueError(f"Give {Option('location')} two columns: latitude, then longitude.")
    features, values = zip(
        *(_quantity(c, (Number,), Option("location")) for c in columns), strict=True
    )
    return Features(features), np.column_stack(values)


def check_degrees(batch: Batch, features: Features) -> None:
    """Refuse latitudes and longitudes that can't be degrees."""
    limits = ("latitudes", 90), ("longitudes", 360)
    for cells, feature, (what, limit) in zip(batch.values.T, features, limits, strict=True):
        if len(beyond := np.flatnonzero(abs(cells) > limit)):
            column = batch.columns[feature.name]
            raise ValueError(
                f"In {batch.table.name}, column {quoted(column.name)} should hold {what} from "
                f"-{limit} to {limit} degrees, but has "
                f"{cite_cells(column, beyond, batch.first_row)}. The latitude comes first in "
                f"{Option('location')}."
            )


def _labels(column: Column) -> tuple[Feature, Array]:
    """Dates are equal however they are written. All else is a label, so long ids keep apart."""
    if column.missing.all() or kind_of(column) is Date:
        return _quantity(column, (Date,), Option("same"))
    feature, values, notes = Category.fit(column)
    announce(notes)
    return feature, values


def _quantity(
    column: Column, kinds: tuple[type[Feature], ...], option: Option
) -> tuple[Feature, Array]:
    if (kind := kind_of(column)) is None or kind not in kinds:
        what = "nothing" if column.missing.all() else f"no {' or '.join(k.plural for k in kinds)}"
        raise ValueError(f"Column {quoted(column.name)} holds {what}, so it can't serve {option}.")
    feature, values, notes = kind.fit(column)
    announce(notes)
    return feature, values
