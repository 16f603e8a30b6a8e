"""A table's rows in segments: by the labels of a column, by fifths of a number, or by period."""

import re
from collections import defaultdict
from contextlib import suppress

import numpy as np

from nearkin.base._messages import Option, quoted
from nearkin.base._validation import Array
from nearkin.columns import (
    Batch,
    Category,
    Date,
    Feature,
    Keys,
    Number,
    Quantity,
    find_columns,
    kind_of,
)
from nearkin.model._state import State
from nearkin.model._survey._drift import is_named_birth
from nearkin.model._survey._people import is_named_place
from nearkin.tables import Column, name_words

MAX_SEGMENTS = 1000
_FEW_VALUES, _MOST_PERIODS = 12, 16
_BLANK = "(blank)"
_DEGREES = {
    90: re.compile(r"(.* )?lat(itude)?( deg\w*)?"),
    360: re.compile(r"(.* )?(lon|lng|longitude)( deg\w*)?|(\w+ )?long"),
}

Segments = dict[str, Array]  # The rows of each, by its name.


class Context:
    """Gathers the columns that say which segment a row is in, and for a report when and where."""

    def __init__(self, state: State, by: Keys, for_report: bool) -> None:
        self._state, self._keys, self._for_report = state, by, for_report
        self._parts: dict[str, list[Column]] = defaultdict(list)
        self._read: dict[str, tuple[Feature, list[Array]]] = {}
        self._time: str | None = None
        self._place: list[str] = []
        self._id: str | None = None
        self.by: list[str] = []

    def add(self, batch: Batch) -> None:
        state, table = self._state, batch.table.with_ids()
        own = {name: column.name for name, column in batch.columns.items()}
        if batch.first_row == 1:
            keys = [self._keys] if isinstance(self._keys, str | int) else self._keys
            self.by = find_columns(table, [own.get(str(key), key) for key in keys])
            if self._for_report:
                self._time = own.get(state.time_column or "") or _first_date(table.columns)
                self._place = _place(table.names)
                self._id = own.get(state.id_column or "") if state.shows_ids else None
        for name in {*self.by, *self._place, *filter(None, (self._time, self._id))}:
            self._parts[name].append(table.column(name))
        for j, feature in enumerate(state.rows.features):
            if own.get(feature.name) in self._parts and feature.name in state.schema.needed:
                self._read.setdefault(own[feature.name], (feature, []))[1].append(
                    batch.values[:, j]
                )

    def _values(self, name: str) -> tuple[Feature, Array]:
        """Read numbers and dates as the model does, if it does, and else as their cells show."""
        feature, parts = self._read.get(name, (None, []))
        if isinstance(feature, Quantity):
            return feature, np.concatenate(parts)
        column = Column.concatenate(self._parts[name])
        if column.missing.all():
            return Category(name), np.full(len(column), np.nan)
        kind = None if isinstance(feature, Category) else kind_of(column)
        return (kind if kind in (Number, Date) else Category).fit(column)[:2]

    def segments(self, name: str, rows: Array) -> Segments:
        """Return the segments of some rows, as places among those."""
        feature, values = self._values(name)
        values = values[rows]
        is_blank = np.isnan(values)
        distinct, codes = np.unique(values[~is_blank], return_inverse=True)
        if isinstance(feature, Category):
            names = [feature.levels[int(code)] for code in distinct]
        elif isinstance(feature, Date) and len(distinct):
            names, merged = _periods(distinct)
            codes = merged[codes]
        elif len(distinct) <= _FEW_VALUES or (is_named_place(name) and not (distinct % 1).any()):
            names = [f"{value:.15g}" for value in distinct]
        else:
            names, codes = _fifths(values[~is_blank])
        if len(names) > MAX_SEGMENTS:
            raise ValueError(
                f"Column {quoted(name)} has {len(names):,} values, and {Option('by')} takes at "
                f"most {MAX_SEGMENTS:,}. Choose a column whose values repeat."
            )
        order = np.flatnonzero(~is_blank)[np.argsort(codes, kind="stable")]
        found = dict(zip(names, np.split(order, np.bincount(codes).cumsum()), strict=False))
        return found | ({_BLANK: np.flatnonzero(is_blank)} if is_blank.any() else {})

    def periods(self, rows: Array) -> tuple[str, Segments] | None:
        """Return the column of times and the periods of some rows, if there are several."""
        with suppress(ValueError):  # Dates with two readings, in a column that nobody asked for.
            if self._time and len(periods := self.segments(self._time, rows)) > 1:
                return self._time, periods
        return None

    def degrees(self, rows: Array) -> Array | None:
        """Return a line of latitudes and one of longitudes, if the table has a place."""
        with suppress(ValueError):
            read = list(map(self._values, self._place))
            if read and all(isinstance(feature, Number) for feature, _ in read):
                degrees = np.array([values[rows] for _, values in read])
                beyond = list(_DEGREES) < np.abs(degrees).T
                return None if beyond.any() or np.isnan(degrees.sum(0)).all() else degrees
        return None

    @property
    def has_ids(self) -> bool:
        return self._id is not None

    def names(self, rows: Array) -> Array:
        """Return the ids of some rows, or else their numbers."""
        return Column.concatenate(self._parts[self._id]).text[rows] if self._id else rows + 1


def _first_date(columns: list[Column]) -> str | None:
    dates = [column.name for column in columns if kind_of(column) is Date]
    return next((name for name in dates if not is_named_birth(name)), None)


def _place(names: list[str]) -> list[str]:
    found = [[n for n in names if p.fullmatch(" ".join(name_words(n)))] for p in _DEGREES.values()]
    return [each[0] for each in found] if all(found) else []


def _periods(seconds: Array) -> tuple[list[str], Array]:
    """Put ascending times into the shortest periods of the calendar of which there are few."""
    if seconds[0] >= 0 and seconds[-1] < 86_400:  # Times of day.
        hours, codes = np.unique(seconds // 3600, return_inverse=True)
        return [f"{hour:02.0f}:00" for hour in hours], codes
    moments = seconds.astype(np.int64).astype("M8[s]")
    hours, days, months, years = (moments.astype(f"M8[{unit}]") for unit in "hDMY")
    calendars = [("", hours.astype("M8[m]")), ("", days)]
    calendars += [("week of ", days - (days.astype(np.int64) + 3) % 7), ("", months)]
    calendars += [("quarter from ", months - months.astype(np.int64) % 3), ("", years)]
    # Times that each start a month, say, stand for months.
    finest = max(at for at in (0, 1, 3, 5) if not at or (calendars[at][1] == moments).all())
    for word, each in calendars[finest:]:  # noqa: B007
        starts, codes = np.unique(each, return_inverse=True)
        if len(starts) <= _MOST_PERIODS:
            break
    return [word + str(start).replace("T", " ") for start in starts], codes


def _fifths(values: Array) -> tuple[list[str], Array]:
    edges = np.quantile(values, [0.2, 0.4, 0.6, 0.8], method="lower")
    codes = np.unique(edges.searchsorted(values), return_inverse=True)[1]
    parts = (values[codes == code] for code in range(codes.max() + 1))
    ends = ((f"{part.min():.10g}", f"{part.max():.10g}") for part in parts)
    return [low if low == high else f"{low} to {high}" for low, high in ends], codes
