"""Points, and the distance between two of them."""

import math
from numbers import Integral, Real
from typing import Any

Point = tuple[float, ...]


def distance(a: Point, b: Point, p: float = 2) -> float:
    """The Minkowski distance. p = 1 adds up the gaps, and p = 2 is the straight line."""
    gaps = [abs(x - y) for x, y in zip(a, b, strict=True)]
    largest = max(gaps)
    if p == math.inf or largest == 0:
        return largest
    # Where the powers would be too large or too small for a float, count in the largest gap.
    unit = largest if abs(p * math.log10(largest)) > 250 else 1
    return float(unit * sum((gap / unit) ** p for gap in gaps) ** (1 / p))


def as_points(rows: Any, width: int | None = None) -> list[Point]:
    """Return a list, array or data frame as tuples of finite numbers, all of one length."""
    rows = rows.to_numpy() if hasattr(rows, "to_numpy") else rows
    points = []
    for i, row in enumerate(rows.tolist() if hasattr(rows, "tolist") else rows):
        if isinstance(row, Real):
            raise ValueError(f"Row {i} is {row}, not a point. Write one point as [[x, y]].")
        point = tuple(x.item() if hasattr(x, "item") else x for x in row)
        width = width or len(point) or 1
        if len(point) != width:
            raise ValueError(f"Row {i} has {len(point)} coordinates, not {width}.")
        for j, x in enumerate(point):
            if not (isinstance(x, Real) and math.isfinite(x)):
                raise ValueError(f"Row {i}, column {j} is {x!r}, not a finite number.")
        points.append(point)
    return points


def check_k(k: int, n_points: int) -> None:
    if not (isinstance(k, Integral) and 1 <= int(k) <= n_points):
        raise ValueError(f"k must be a whole number from 1 to the {n_points} points, not {k!r}.")
