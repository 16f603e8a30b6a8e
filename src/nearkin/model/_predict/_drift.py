"""Which columns of a batch no longer look like the model's rows.

Each column is cut into events: a blank, a category, or a number up to a quantile. A column has
drifted if the share of some event differs from training's by more than chance explains, by the G
test, and by enough to matter. Rows of one group or one period are alike, which widens chance.
"""

from functools import cached_property
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from nearkin.base._messages import Caution, quoted
from nearkin.base._validation import Array
from nearkin.columns import Category, Feature, Number
from nearkin.model._state import State
from nearkin.model._survey._groups import explained

_LEAST_ROWS, _BATCH_ROWS, _TRAINING_ROWS = 8, 4000, 20_000
_FALSE_ALARMS = 0.02  # For all the events of a batch together.
_LEAST_CHANGE = 0.05
_QUANTILES = np.r_[0, np.arange(0.05, 1, 0.075), 1]
_LEVELS = 20
_PERIOD_MARGIN = 1.25
_NAMED = 5


class _Events(NamedTuple):
    """A column's training ``cells``, and the values at which its events are cut."""

    feature: Feature
    place: int
    cells: Array
    cuts: Array

    def of(self, cells: Array) -> Array:
        """Return a line for each cell, with a blank as its first event."""
        cells = cells[:, None]
        if isinstance(self.feature, Category):
            return np.hstack(
                [np.isnan(cells), cells == self.cuts, cells > self.cuts.max(initial=0)]
            )
        return np.hstack([np.isnan(cells), cells < self.cuts[:1], cells > self.cuts])


class Reference:
    """The model's rows, as batches are compared with them."""

    def __init__(self, state: State) -> None:
        self._state = state

    @cached_property
    def _places(self) -> Array:
        """An even sample of the rows, in the order of time if there is one."""
        rows = self._state.rows
        order = np.arange(len(rows)) if rows.times is None else np.argsort(rows.times, stable=True)
        return order[:: 1 + len(rows) // _TRAINING_ROWS]

    @cached_property
    def _columns(self) -> list[tuple[_Events, Array]]:
        state, found = self._state, []
        for j in np.flatnonzero(state.settings.column_weights).tolist():
            feature, cells = state.rows.features[j], state.rows.values[self._places, j]
            present, cuts = np.sort(cells[~np.isnan(cells)]), np.empty(0)
            if isinstance(feature, Category):
                cuts = np.arange(min(len(feature.levels), _LEVELS), dtype=np.float64)
            # New rows have new dates by nature.
            elif isinstance(feature, Number) and feature.name != state.time_column and len(present):
                cuts = np.unique(present[(_QUANTILES * (len(present) - 1)).astype(np.intp)])
            events = _Events(feature, j, cells, cuts)
            found.append((events, events.of(cells).mean(axis=0)))
        return found

    def drift(self, values: Array) -> list[dict[str, Any]]:
        """Describe the columns of some rows that have drifted, the farthest first."""
        if (n := len(values)) < _LEAST_ROWS:
            return []
        n_events = sum(len(usual) for _, usual in self._columns)
        critical, found = NormalDist().inv_cdf(_FALSE_ALARMS / 2 / n_events) ** 2, []
        for events, usual in self._columns:
            cells = values[:, events.place]
            shares = events.of(cells).mean(axis=0)
            changes, g = np.abs(shares - usual), _g_statistic(shares, n, usual, len(events.cells))
            # The reader has spoken of a column that is wholly blank.
            if not np.any((g > critical) & (changes >= _LEAST_CHANGE)) or shares[0] == 1:
                continue
            least = np.maximum(_LEAST_CHANGE, self._between_periods(events, usual, n))
            changes *= (g > critical * self._design_effect(events, n)) & (changes >= least)
            if changes.any():
                found.append((-changes.max(), _described(events, cells, changes, shares, usual)))
        return [each for _, each in sorted(found, key=lambda pair: pair[0])]

    def _design_effect(self, events: _Events, n: int) -> float:
        """Return how many rows say as much as one independent row, where they come in groups."""
        groups = self._state.rows.groups
        sizes = np.unique(groups, return_counts=True)[1]
        if len(sizes) == len(groups):
            return 1.0
        alike = explained(groups[self._places], np.nan_to_num(events.cells, nan=np.inf))
        return float(1 + (min(n, np.sum(sizes**2) / len(groups)) - 1) * max(alike, 0))

    def _between_periods(self, events: _Events, usual: Array, n: int) -> Array | float:
        """Return how far each event strays in runs of n training rows, as it does with seasons."""
        rows = self._state.rows
        if rows.times is None:
            return 0.0
        size = max(1, min(n * len(events.cells) // len(rows), len(events.cells) // 4))
        sums = np.vstack([np.zeros_like(usual), events.of(events.cells)]).cumsum(axis=0)
        return np.asarray(
            _PERIOD_MARGIN * np.abs((sums[size:] - sums[:-size]) / size - usual).max(0)
        )


def _g_statistic(first: Array, n_first: int, second: Array, n_second: int) -> Array:
    pooled, total = (first * n_first + second * n_second) / (n_first + n_second), 0.0 * first
    for shares, n in (first, n_first), (second, n_second):
        for own, expected in (shares, pooled), (1 - shares, 1 - pooled):
            total += n * own * np.log(np.maximum(own, 1e-300) / np.maximum(expected, 1e-300))
    return np.asarray(2 * total)


def _described(
    events: _Events, cells: Array, changes: Array, shares: Array, usual: Array
) -> dict[str, Any]:
    """Give the two typical values, and an event's shares where those don't show the change."""
    feature, at, said = events.feature, int(changes.argmax()), []
    now, then = (_typical(feature, each[~np.isnan(each)]) for each in (cells, events.cells))
    if changes[0]:  # It changes the shares of all other events.
        at, what = 0, "blank"
    elif isinstance(feature, Category):
        what = quoted(feature.levels[at - 1]) if at <= len(events.cuts) else "rare or unseen"
        said += [f"typically {quoted(str(now))}, against {quoted(str(then))}"] * (now != then)
    else:
        assert isinstance(now, float)
        assert isinstance(then, float)
        said.append(f"typically {_spelled(now)}, against {_spelled(then)}")
        at = next((end for end in (len(changes) - 1, 1) if changes[end]), at)
        what = f"above {events.cuts[at - 2]:.6g}" if at > 1 else f"below {events.cuts[0]:.6g}"
        if usual[at] and abs(now - then) > _LEAST_CHANGE * abs(then):
            what = ""
    said += [f"{what} in {shares[at]:.0%} of the rows, against {usual[at]:.0%}"] * bool(what)
    note = f"{quoted(feature.name)} is {', and '.join(said)}"
    return {"column": feature.name, "typical": now, "typical_in_training": then, "note": note}


def _typical(feature: Feature, present: Array) -> float | str | None:
    if isinstance(feature, Category) and len(present):
        return [*feature.levels, "(unseen)"][np.bincount(present.astype(np.intp)).argmax()]
    return float(np.median(present)) if isinstance(feature, Number) and len(present) else None


def _spelled(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


class Sample:
    """A bounded, even sample of the rows of a table that comes in batches."""

    def __init__(self) -> None:
        self._parts: list[Array] = []
        self._numbers, self._n_rows = np.empty(0), 0

    def add(self, values: Array) -> None:
        self._parts.append(values)
        self._n_rows += len(values)
        if self._n_rows > _BATCH_ROWS:
            rows = np.vstack(self._parts)
            # Multiples of the golden ratio spread evenly, and keep step with no cycle in the rows.
            new = np.arange(self._n_rows - len(rows) + len(self._numbers), self._n_rows)
            numbers = np.r_[self._numbers, new * 0.6180339887498949 % 1]
            kept = np.argsort(numbers)[:_BATCH_ROWS]
            self._parts, self._numbers = [rows[kept]], numbers[kept]

    @property
    def values(self) -> Array:
        return self._parts[0] if len(self._parts) == 1 else np.vstack(self._parts)


def drift_notes(drift: list[dict[str, Any]]) -> list[str]:
    """Return the warning on drifted columns, if there are any."""
    if not drift:
        return []
    said = "; ".join(each["note"] for each in drift[:_NAMED])
    more = f", and {len(drift) - _NAMED:,} more columns differ" * (len(drift) > _NAMED)
    return [
        Caution(
            f"These rows have drifted from the training rows: {said}{more}. Check their units and "
            "their source. If the change is real, add recent rows to the model or train it again."
        )
    ]
