"""Find the rows that are nearest to a row in all columns but one, and that have a cell in that one.

Only the cells that the row has count, and a donor must have one of those too.

A search for each column takes time that grows as the square of the columns. So in a wide table each
row is searched for once, and a column's own part is taken out of the distances. That answer stands
where no row beyond those that were found could be nearer, and only the others are searched again.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearkin.base._validation import Array
from nearkin.spaces import MixedSpace
from nearkin.unsupervised._candidates import NO_ROW, Found, KnownCells, Rows

_WIDE = 150
_SHORTLIST = 512
_BLOCK_ROWS = 4000
_MOST_AXES = 64


def find_donors(
    space: MixedSpace,
    values: Array,
    asked: dict[int, Array],
    k: int,
    advance: Callable[[int], object],
) -> dict[int, Found]:
    """Return up to k donors for each row that is asked about in each feature, itself apart."""
    points, known = space.points(values), ~np.isnan(values)
    telling = known[:, : len(space.features)] | (space.blank_axes < 0)
    found = {
        j: Found(np.full((len(rows), k), np.nan), np.full((len(rows), k), NO_ROW))
        for j, rows in asked.items()
    }
    if len(asked) >= _WIDE and k <= _SHORTLIST // 4:
        _from_one_search(space, points, known, asked, found)
    for j, (distances, donors) in found.items():
        if len(rows := asked[j][left := np.isnan(distances[:, 0])]):
            others = points * (space.owners != j)
            others = others if isinstance(others, np.ndarray) else others.tocsr()
            candidates = KnownCells(space, Rows(others, known[:, j] * 1), charged=False)
            distances[left], donors[left] = candidates.nearest(
                Rows(others[rows], np.ones_like(rows)), k, rows
            )
        _drop_unrelated(found[j], asked[j], j, telling)
        advance(1)
    return found


def _drop_unrelated(found: Found, rows: Array, j: int, telling: Array) -> None:
    """Take away the donors that have no cell in any column where their row has, but for j."""
    own = telling[rows]
    own[:, j] = False
    for distances, donors in zip(found.distances.T, found.rows.T, strict=True):
        unrelated = ~(own & telling[donors]).any(axis=1)
        distances[unrelated], donors[unrelated] = np.inf, NO_ROW
    order = np.argsort(found.distances, axis=1, kind="stable")
    for array in found:
        array[:] = np.take_along_axis(array, order, 1)


def _from_one_search(
    space: MixedSpace, points: Any, known: Array, asked: dict[int, Array], found: dict[int, Found]
) -> None:
    candidates = KnownCells(space, Rows(points), charged=False)
    by_column = points.T.copy() if isinstance(points, np.ndarray) else points.T.tocsr()
    every = np.unique(np.concatenate(list(asked.values())))
    for block in np.split(every, range(_BLOCK_ROWS, len(every), _BLOCK_ROWS)):
        distances, listed = candidates.nearest(Rows(points[block]), _SHORTLIST, block)
        beyond = distances[:, -1] ** 2  # Infinite if every row is listed.
        order = np.argsort(listed, axis=1)  # So that equal distances go to the earlier row.
        squares, listed = (np.take_along_axis(a, order, 1) for a in (distances**2, listed))
        for j, rows in asked.items():
            axes = by_column[slice(*np.searchsorted(space.owners, [j, j + 1]))]
            if axes.shape[0] > _MOST_AXES:
                continue
            axes = np.asarray(axes if isinstance(axes, np.ndarray) else axes.toarray(), np.float64)
            here = np.flatnonzero((rows >= block[0]) & (rows <= block[-1]))
            lines = np.searchsorted(block, rows[here])
            others = listed[lines]
            own = sum((axis[rows[here], None] - axis[others]) ** 2 for axis in axes)
            counted = known[rows[here], j]  # A blank has no part in the distances.
            own *= counted[:, None]
            rest = np.where(known[others, j], np.maximum(squares[lines] - own, 0).round(9), np.inf)
            best = np.argsort(rest, axis=1, kind="stable")[:, : found[j].rows.shape[1]]
            rest, others = np.take_along_axis(rest, best, 1), np.take_along_axis(others, best, 1)
            lengths = np.sqrt((axes**2).sum(axis=0))
            sure = (
                rest[:, -1] < beyond[lines] - counted * (lengths[rows[here]] + lengths.max()) ** 2
            )
            found[j].distances[here[sure]], found[j].rows[here[sure]] = (
                np.sqrt(rest[sure]),
                others[sure],
            )
