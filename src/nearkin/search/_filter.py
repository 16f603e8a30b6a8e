"""Which rows each query may have: as the caller says it, and as a request carries it."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearkin.search._input import Ids

Sides: TypeAlias = tuple[NDArray[Any], NDArray[Any]]  # the rows' values, and the queries'


class Filter(NamedTuple):
    """Conditions that a row must all meet to be a neighbour of a query.

    Each is a pair ``(rows, queries)``: one value for each id up to the highest so far, as a mask
    has, and one for each query.

    Attributes
    ----------
    same : pair of array-like of int, optional
        The row's label equals the query's.
    other : pair of array-like of int, optional
        The row's label differs from the query's.
    before : pair of array-like of float, optional
        The row's value is lower than the query's. NaN on either side never passes.

    Examples
    --------
    >>> from nearkin import Index
    >>> shops = [7, 9, 7]
    >>> Index([[0], [1], [5]]).query([[1]], 3, filter=Filter(same=(shops, [7])))
    (array([[ 1.,  4., inf]]), array([[ 0,  2, -1]]))
    """

    same: tuple[ArrayLike, ArrayLike] | None = None
    other: tuple[ArrayLike, ArrayLike] | None = None
    before: tuple[ArrayLike, ArrayLike] | None = None


class Conditions(NamedTuple):
    """A checked filter. ``own`` is ``other`` with each row as its own label, which is quicker."""

    same: Sides | None = None
    other: Sides | None = None
    before: Sides | None = None
    own: Ids | None = None  # for each query a row, or -1

    def of(self, queries: slice | Ids) -> "Conditions":
        """Return the conditions for some of the queries."""
        same, other, before = (sides and (sides[0], sides[1][queries]) for sides in self[:3])
        return Conditions(same, other, before, None if self.own is None else self.own[queries])

    def of_rows(self, take: Callable[[Any], Any], locate: Callable[[Ids], Ids]) -> "Conditions":
        """Return them for some rows: ``take`` picks their values, and ``locate`` renumbers rows."""
        same, other, before = (sides and (take(sides[0]), sides[1]) for sides in self[:3])
        return Conditions(same, other, before, None if self.own is None else locate(self.own))

    def allow(self, rows: Ids) -> NDArray[np.bool_]:
        """Return a line for each query, which says whether it may have each of these rows."""
        tests = zip((np.equal, np.not_equal, np.less), self[:3], strict=True)
        met = [test(sides[0][rows], sides[1][:, None]) for test, sides in tests if sides]
        if self.own is not None:
            met.append(rows != self.own[:, None])
        return np.asarray(np.logical_and.reduce(met))
