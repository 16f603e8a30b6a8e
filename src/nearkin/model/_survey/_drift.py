"""Whether rows drift along a column of times, so that random folds would flatter a forecast.

Rows drift if those that are close in time share more than chance gives: in their target, in what
the other columns leave unexplained of it, in the size of that, or in how it depends on a column.
What the weekday, the hour and the season explain comes round again, and is no drift.
"""

import re
from contextlib import suppress

import numpy as np

from nearkin.base._messages import quoted
from nearkin.base._validation import Array
from nearkin.columns import Date, Number, Role, is_named_time, kind_of, runs_in_order
from nearkin.model._fitting._ridge import Ridge
from nearkin.model._rows import TrainingSet
from nearkin.spaces import PlainSpace
from nearkin.tables import Column, Table, name_words

_LEAST_ROWS, _MOST_ROWS = 40, 10_000
_MOST_AXES, _PROBED_AXES = 100, 10
_FALSE_ALARMS = 1e-4
_LEAST_SHARE = 0.05
_DAY, _YEAR = 86_400, 365 * 86_400
_ATTRIBUTE = re.compile(
    r"birth|\bdob\b|\bborn\b|bday|built|founded|geburt|naissance|nacimiento|nasc"
)


def find_drift(
    table: Table, roles: dict[str, Role], rows: TrainingSet
) -> tuple[str, Array, str] | None:
    """Return the column along which the rows drift most, its times, and a sentence on that."""
    found = []
    for column in table.columns:
        if (times := _times_of(column, roles[column.name])) is not None:
            is_date = kind_of(column) is Date
            if share := _drift(rows, column.name, times[rows.ids - 1], is_date):
                found.append(
                    ((is_date, round(share, 1), len(np.unique(times))), column.name, times)
                )
    if not found:
        return None
    _, name, times = max(found, key=lambda each: each[0])
    caveat = (
        f"The rows drift along {quoted(name)}, so each period is predicted from the rows before "
        "it, and the score is for later rows. If you will predict rows from the same period, give "
        "--no-time."
    )
    return name, times, caveat


def is_named_birth(name: str) -> bool:
    """Say whether the name marks the date on which someone was born or something was built."""
    return _ATTRIBUTE.search(" ".join(name_words(name))) is not None


def _times_of(column: Column, role: Role) -> Array | None:
    """Return a column's values if they may say when each row came about, unlike a birth date."""
    is_named = is_named_time(column.name) and role.kind not in ("target", "leak")
    if role.kind not in ("date", "dropped", "id") and not is_named:
        return None
    times, kind = role.values, role.kind
    if times is None:
        with suppress(ValueError):  # Dates with two readings may have been dropped for that.
            if (found := kind_of(column)) is Date or (found is Number and is_named):
                times, kind = found.fit(column)[1], found.kind
    if times is None or kind not in ("date", "number"):
        return None
    present = times[~np.isnan(times)]
    distinct, sizes = np.unique(present, return_counts=True)
    words = " ".join(name_words(column.name))
    if len(present) < 0.8 * len(times) or len(distinct) < 4 or is_named_birth(column.name):
        return None
    short, long = np.quantile(np.diff(distinct), [0.1, 0.9])
    is_even = np.mean(sizes == np.median(sizes)) >= 0.9 and long <= 3 * short
    if kind == "date":  # Dates that are scattered over a lifetime are those of births.
        is_recent = np.ptp(distinct) < 35 * _YEAR
        is_time = abs(distinct).max() > _DAY and (is_recent or is_even or runs_in_order(present))
    else:  # Out of order, a number may be a duration, a day of the month or a car's year.
        is_year = distinct[0] >= 1900 and distinct[-1] <= 2100
        is_stamp = (distinct[0] >= 190_001 and "date" in words) or distinct[0] >= 5e8
        is_time = (
            runs_in_order(present) or is_stamp or (is_even and (is_year or len(distinct) > 53))
        )
    return times if is_time else None


def _drift(rows: TrainingSet, name: str, times: Array, is_date: bool) -> float:
    """Return the share of variance that rows close in time have in common, or 0 if it is slight."""
    # Rows of one person and one date would agree for another reason.
    known = np.flatnonzero(~np.isnan(times))[: 5 * _MOST_ROWS]
    pairs = np.column_stack([rows.groups[known], times[known]])
    known = known[np.sort(np.unique(pairs, axis=0, return_index=True)[1])[:_MOST_ROWS]]
    if len(known) < _LEAST_ROWS:
        return 0.0
    known = known[np.argsort(times[known], kind="stable")]
    rows, times = rows.take(known), times[known]
    targets = _targets(rows)
    for cycle in _cycles(times) if is_date else ():
        codes = np.unique(cycle, return_inverse=True)[1]
        for target in targets:
            target -= (np.bincount(codes, target) / np.bincount(codes))[codes]
    weights = [float(each.name != name and not isinstance(each, Date)) for each in rows.features]
    axes = PlainSpace.fit(rows.features, rows.values, "quantile", 2, weights).points(rows.values)
    axes = axes[:, np.argsort(-axes.std(axis=0), kind="stable")[:_MOST_AXES]].astype(np.float64)
    probes = []
    for target in targets:
        rest = target
        if axes.shape[1]:
            rest = target - Ridge(axes, [np.arange(axes.shape[1])]).choose(target).left_out
        slopes = rest * (axes - axes.mean(axis=0)).T[:_PROBED_AXES]
        probes += [rest, *slopes, *[abs(rest)] * (not rows.n_classes)]
    return max(_shared(targets, _LEAST_SHARE), _shared(probes, 2 * _LEAST_SHARE))


def _targets(rows: TrainingSet) -> list[Array]:
    """Return the amounts' ranks, or whether rows are of each of the commonest classes."""
    if not rows.n_classes:
        return [np.searchsorted(np.sort(rows.y), rows.y) / len(rows)]
    sizes = np.bincount(rows.y)
    codes = np.argsort(-sizes, kind="stable")[rows.n_classes == 2 : 5]
    return [(rows.y == code) * 1.0 for code in codes if sizes[code] >= 15]


def _cycles(seconds: Array) -> list[Array]:
    days = seconds // _DAY
    cycles = {7 * _DAY: days % 7, _DAY: seconds % _DAY // 3600, _YEAR: days % 365.25 // 15.3}
    return [codes for length, codes in cycles.items() if np.ptp(seconds) >= 3 * length]


def _shared(series: list[Array], least: float) -> float:
    """Return the largest intraclass correlation within runs of rows that is beyond chance."""
    from scipy.special import chdtrc

    scores = np.array([(each - each.mean()) / each.std() for each in series if each.std() > 1e-9])
    largest, size = 0.0, 4
    while len(scores) and (n_runs := scores.shape[1] // size) >= 4:
        means = scores[:, : n_runs * size].reshape(len(scores), n_runs, size).mean(axis=2)
        ratio = size * means.var(axis=1, ddof=1).max()
        if chdtrc(n_runs - 1, (n_runs - 1) * ratio) < _FALSE_ALARMS / len(scores):
            largest = max(largest, (ratio - 1) / (size - 1))
        size *= 2
    return float(largest) if largest >= least else 0.0
