"""How unlike its neighbours each row is, and in which columns."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from nearkin.base._messages import announce, quoted, shortened
from nearkin.base._progress import progress_bar
from nearkin.base._validation import Array, check_count
from nearkin.columns import Key, Keys, find_columns
from nearkin.spaces import MixedSpace
from nearkin.tables import ReadOptions, Result, Table, as_columns, labelled, with_answers
from nearkin.unsupervised._candidates import Candidates, Rows
from nearkin.unsupervised._columns import Choice, choose, describe, id_columns, read
from nearkin.unsupervised._contradictions import Contradiction, find_contradictions
from nearkin.unsupervised._output import Output, check_output, written

_REASONS = 3
_LEAST_SHARE = 0.1
_LONGEST_CELL = 60
_BLOCK_ROWS = 10_000


def outliers(
    table: Any,
    k: int = 10,
    *,
    columns: Keys | None = None,
    drop: Keys = (),
    weight: Mapping[Key, float] | None = None,
    categorical: Keys = (),
    show: Keys = (),
    output: Output = None,
    progress: bool = False,
    **reading: Any,
) -> Result:
    """Score how unlike the others each row is, and name the cells that make it so.

    Parameters
    ----------
    table : path or data frame
    k : int, default 10
        Up to so many odd rows can be alike and still be found.
    columns, drop, weight, categorical, show, output, progress, **reading
        As for `similar`.

    Returns
    -------
    Result
        In the table's order: ``row``, from 1; ``score``, the row's mean distance from its k nearest
        rows as a multiple of the average row's; ``reason_1`` to ``reason_3``, such as
        ``age = 212``, or None; and then the id columns and those of ``show``. A row whose numbers
        contradict each other scores by that, if it is more, with a reason such as
        ``total = 7000 (expected about 140)``.
    """
    ReadOptions.from_keywords(reading, list(inspect.signature(outliers).parameters))
    choice = Choice(columns, drop, weight, categorical)
    check_output([table], output)
    tables = [_outlier_table(table, k, choice, show, progress, reading)]
    return labelled(as_columns(tables), table) if output is None else written(tables, output)


def _outlier_table(
    source: Any, k: int, choice: Choice, show: Keys, progress: bool, reading: dict[str, Any]
) -> Table:
    """Return the result of `outliers`."""
    k = check_count("k", k)
    table = read(source, reading)
    n = len(table)
    if n < 3:
        raise ValueError(f"A row can only stand out among three or more, and {table.name} has {n}.")
    asked = sorted(find_columns(table, show), key=table.with_ids().names.index)
    features, weights, values, _, roles = choose(table, choice)
    shown = dict.fromkeys(id_columns(table, roles) + asked)
    announce([describe(features)])
    space = MixedSpace.fit(features, values, weights)
    rows = Rows(space.points(values))
    with progress_bar("Searching", n, progress) as advance:
        found = Candidates(space, rows).nearest(rows, min(k, n - 1), np.arange(n), advance)
    distances = found.distances.mean(axis=1)
    scores = distances / (distances.mean() or 1)
    gaps = _gaps(rows.points, found.rows, space)
    reasons = _reasons(table, [feature.name for feature in features], gaps, scores > 1)
    contradictions = find_contradictions(features, values, min(k, n - 1))
    for row, found_in_row in contradictions.items():
        scores[row] = max(scores[row], found_in_row[0].score)
        reasons[:, row] = _with_expected(table, row, found_in_row, reasons[:, row].tolist())
    oddest = np.argsort(-scores, kind="stable")[:3]
    cited = (
        f"row {row + 1} (score {scores[row]:.1f}, {quoted(reasons[0][row])})"
        for row in oddest
        if reasons[0][row]
    )
    announce([f"The oddest: {text}." for text in [", ".join(cited)] if text])
    answers = {"row": np.arange(1, n + 1), "score": scores}
    answers |= {f"reason_{place}": cells for place, cells in enumerate(reasons, 1)}
    return with_answers(table.with_columns(map(table.column, shown)), answers, answers_first=True)


def _gaps(points: Any, neighbors: Array, space: MixedSpace) -> Array:
    """Return each column's part of each row's squared distances from its neighbours."""
    membership, gaps = space.membership(), np.zeros((len(neighbors), len(space.features)))
    for start in range(0, len(neighbors), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        for rows in neighbors[block].T:
            part = (points[block].astype(np.float64) - points[rows]) ** 2 @ membership
            gaps[block] += part.toarray() if sparse.issparse(part) else part
    return gaps


def _with_expected(
    table: Table, row: int, contradictions: list[Contradiction], reasons: list[str]
) -> list[str]:
    """Return a row's reasons, of which the first say what its contradicted cells might be."""
    if reasons[0] and any(each.is_extreme for each in contradictions):
        return reasons  # A cell beyond all others needs no further column to be odd.
    spelt = {}
    for each in contradictions:
        cells = table.column(each.name).take([row, each.like]).text.tolist()
        own, expected = (shortened(cell, _LONGEST_CELL) for cell in cells)
        spelt[f"{each.name} = {own}"] = f"{each.name} = {own} (expected about {expected})"
    others = [cell for cell in reasons if cell not in spelt]
    return [*spelt.values(), *others][:_REASONS]


def _reasons(table: Table, names: list[str], gaps: Array, is_odd: Array) -> Array:
    """Spell the cells in which each odd row is farther from its neighbours than is usual there."""
    excess = np.maximum(gaps - gaps.mean(axis=0), 0)
    largest = np.argsort(-excess, axis=1, kind="stable")[:, :_REASONS]
    counts = np.take_along_axis(excess, largest, 1) > _LEAST_SHARE * excess.max(1, keepdims=True)
    spelt = np.full((_REASONS, len(gaps)), "", object)
    for j, name in enumerate(names):
        rows, places = np.nonzero((largest == j) & counts & is_odd[:, None])
        spelt[places, rows] = [
            f"{name} = {shortened(cell, _LONGEST_CELL) or 'blank'}"
            for cell in table.column(name).take(rows).text.tolist()
        ]
    return spelt
