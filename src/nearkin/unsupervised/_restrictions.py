"""Read the columns that say which rows are a query's candidates, and where on Earth rows lie."""

from collections.abc import Sequence

import numpy as np

from nearkin.base._messages import Option, announce, quoted
from nearkin.base._validation import Array
from nearkin.columns import (
    Batch,
    Category,
    Date,
    Feature,
    Features,
    Key,
    Keys,
    Number,
    cite_cells,
    find_columns,
    kind_of,
)
from nearkin.tables import Column, Table


class Restrictions:
    """The columns of ``same`` and ``before``, as the searched table has them.

    Attributes
    ----------
    features : list of Feature
    values : ndarray
        That table's cells in them, as floats.
    """

    def __init__(self, table: Table, same: Keys, before: Key | None) -> None:
        for key in same if isinstance(same, list | tuple) else [same]:
            if table.left_out(str(key)):
                table.column(str(key))  # It says that the column is empty.
        read = [_labels(table.column(name)) for name in sorted(find_columns(table, same))]
        self._n_same = len(read)
        if before is not None:
            column = table.column(before)
            if column.name in (feature.name for feature, _ in read):
                raise ValueError(f"No row is both the same and earlier in {quoted(column.name)}.")
            read.append(_quantity(column, (Number, Date), Option("before")))
        self.features = [feature for feature, _ in read]
        self.values = np.column_stack([np.empty((len(table), 0)), *(cells for _, cells in read)])
        keys = dict.fromkeys(map(tuple, self._complete(self.values)[1].tolist()))
        self._groups = {key: group for group, key in enumerate(keys)}

    def _complete(self, values: Array) -> tuple[Array, Array]:
        rows = np.flatnonzero(~np.isnan(values).any(axis=1))
        return rows, values[rows, : self._n_same]

    def of(self, values: Array) -> tuple[Array, Array | None]:
        """Return each row's group, which is -1 if it has a blank or a new value, and its time."""
        groups = np.full(len(values), -1)
        rows, keys = self._complete(values)
        groups[rows] = [self._groups.get(tuple(key), -1) for key in keys.tolist()]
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
