"""The classic KD-tree, with a point at each node."""

from __future__ import annotations

import math
from bisect import bisect_left, insort
from dataclasses import dataclass, field
from statistics import pvariance
from typing import Any, NamedTuple

from nearkin.textbook._points import Point, as_points, check_k, distance


@dataclass(eq=False)
class Node:
    """A point, its row, and two subtrees. Along ``axis``, left < ``point`` <= right."""

    point: Point
    row: int
    axis: int
    left: Node | None = field(default=None, repr=False)
    right: Node | None = field(default=None, repr=False)


class Step(NamedTuple):
    """One step of a search: it did "visit" a node, or "prune" the subtree under it.

    The distance is from the query to the node's point, or to the plane in front of the subtree.
    """

    action: str
    node: Node
    distance: float


class KDTree:
    """A binary tree that halves the points along one axis at each level.

    Parameters
    ----------
    points : sequence of points
    split : {"cycle", "variance"}, default="cycle"
        Take the axes in turn, or at each node the one along which its points vary most.

    Attributes
    ----------
    root : Node
    points : list of tuple

    Examples
    --------
    >>> tree = KDTree([(2, 3), (5, 4), (9, 6), (4, 7), (8, 1), (7, 2)])
    >>> tree.root.point, tree.nearest((3, 5))
    ((7, 2), (5, 4))
    """

    def __init__(self, points: Any, split: str = "cycle") -> None:
        if split not in ("cycle", "variance"):
            raise ValueError(f"split must be 'cycle' or 'variance', not {split!r}.")
        self.points, self.split = as_points(points), split
        if not self.points:
            raise ValueError("A tree needs at least one point.")

        # The rows are sorted once along each axis. Dividing them keeps those orders.
        rows, axes = range(len(self.points)), range(len(self.points[0]))
        orders = [sorted(rows, key=lambda row: self.points[row][axis]) for axis in axes]
        self.root, left, right = self._divide(orders, depth=0)

        # A list of work, not recursion, as repeated points make a tree as deep as they are many.
        unfinished = [(self.root, "left", left, 1), (self.root, "right", right, 1)]
        while unfinished:
            parent, side, orders, depth = unfinished.pop()
            if orders[0]:
                node, left, right = self._divide(orders, depth)
                setattr(parent, side, node)
                unfinished += [(node, "left", left, depth + 1), (node, "right", right, depth + 1)]

    def _divide(self, orders: list[list[int]], depth: int) -> tuple[Node, Any, Any]:
        """Make a node of the median point, and return it with the orders of its two sides."""
        axis = depth % len(orders)
        if self.split == "variance":
            columns = zip(*(self.points[row] for row in orders[0]), strict=True)
            variances = [pvariance(column) for column in columns]
            axis = variances.index(max(variances))

        values = [self.points[row][axis] for row in orders[axis]]
        median = values[len(values) // 2]
        chosen = orders[axis][bisect_left(values, median)]  # The first point with that value.
        left = [[r for r in order if self.points[r][axis] < median] for order in orders]
        right = [[r for r in o if self.points[r][axis] >= median and r != chosen] for o in orders]
        return Node(self.points[chosen], chosen, axis), left, right

    def nearest(self, query: Any, trace: list[Step] | None = None) -> Point:
        """Return the point nearest to the query; of equally near ones, the first found.

        In every search, a list given as ``trace`` gets a `Step` for each visit and each pruning.
        """
        return self.k_nearest(query, 1, trace)[0]

    def k_nearest(self, query: Any, k: int, trace: list[Step] | None = None) -> list[Point]:
        """Return the k nearest points, nearest first."""
        check_k(k, len(self.points))
        return self._search(query, k, math.inf, trace)

    def within(self, query: Any, radius: float, trace: list[Step] | None = None) -> list[Point]:
        """Return the points at most ``radius`` from the query, nearest first."""
        if not radius >= 0:
            raise ValueError(f"radius must be at least 0, not {radius}.")
        return self._search(query, len(self.points), radius, trace)

    def _search(self, query: Any, k: int, reach: float, trace: list[Step] | None) -> list[Point]:
        [query] = as_points([query], len(self.root.point))
        trace = [] if trace is None else trace
        found: list[tuple[float, Point]] = []
        # Subtrees to look at, last first, each with the gap to the plane that it lies beyond.
        waiting: list[tuple[Node | None, float]] = [(self.root, 0)]
        while waiting:
            node, gap = waiting.pop()
            if node is None:
                continue
            if gap > reach:  # Everything beyond the plane is too far.
                trace.append(Step("prune", node, gap))
                continue

            length = distance(query, node.point)
            trace.append(Step("visit", node, length))
            if length <= reach:
                insort(found, (length, node.point), key=lambda pair: pair[0])
                del found[k:]
                if len(found) == k:
                    reach = found[-1][0]

            # The query's own side comes first: what is found there may rule out the other.
            offset = query[node.axis] - node.point[node.axis]
            near, far = (node.left, node.right) if offset < 0 else (node.right, node.left)
            waiting += [(far, abs(offset)), (near, 0)]
        return [point for _, point in found]
