"""A picture of how a KD-tree divides the plane, or space."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from mpl_toolkits.mplot3d.art3d import Poly3DCollection  # type: ignore[import-untyped]

from nearkin.base._validation import Array
from nearkin.plots._canvas import axes, legend
from nearkin.textbook import KDTree

_AXIS_COLORS = ("tab:red", "tab:blue", "tab:green")
_MOST_LABELLED = 12


def plot_kd_tree(tree: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the cut through each node's point: lines in 2-D, and planes in 3-D.

    Parameters
    ----------
    tree : `nearkin.textbook.KDTree`, or points to build one from
    ax : Axes, optional
        For 3-D points, made with ``projection="3d"``.
    """
    tree = tree if isinstance(tree, KDTree) else KDTree(tree)
    points = np.array(tree.points, dtype=np.float64)
    width = points.shape[1]
    if width not in (2, 3):
        raise ValueError(f"The points have {width} coordinates, but only 2 or 3 can be drawn.")
    ax = axes(ax, "3d" if width == 3 else None)
    canvas: Any = ax  # 3-D axes take one more coordinate than the type of Axes says.
    if (canvas.name == "3d") != (width == 3):
        raise ValueError("3-D points need axes with projection='3d', and 2-D points flat axes.")

    margin = 0.12 * np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    whole = np.array([points.min(axis=0) - margin, points.max(axis=0) + margin])
    cells = [(tree.root, whole, 0)]
    while cells:
        node, cell, depth = cells.pop()
        cut, left, right = cell.copy(), cell.copy(), cell.copy()
        cut[:, node.axis] = left[1, node.axis] = right[0, node.axis] = node.point[node.axis]
        _draw_cut(canvas, cut, node.axis, thickness=max(2.6 - 0.5 * depth, 0.5))
        children = [(node.left, left, depth + 1), (node.right, right, depth + 1)]
        cells += [child for child in children if child[0] is not None]

    canvas.plot(*points.T, "o", color="black", markersize=4, zorder=1000)
    if len(points) <= _MOST_LABELLED:
        for point in points:
            label = " (" + ", ".join(f"{x:.3g}" for x in point) + ")"
            canvas.text(*point, label, fontsize="small", va="bottom", zorder=1000)
    names = "xyz"[:width]
    for name, limits in zip(names, whole.T, strict=True):
        canvas.set(**{f"{name}lim": limits, f"{name}label": name})
    handles = [Line2D([], [], color=color) for color in _AXIS_COLORS[:width]]
    options = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": width, "frameon": False}
    legend(canvas, handles, [f"split on {name}" for name in names], **options)
    return ax


def _draw_cut(canvas: Any, cut: Array, axis: int, thickness: float) -> None:
    """Draw a box, given as its lowest and highest corner, that is flat along the axis."""
    color = _AXIS_COLORS[axis]
    if cut.shape[1] == 2:
        canvas.plot(*cut.T, color=color, linewidth=thickness)
        return
    corners = cut[[0, 0, 1, 1]]
    other = (axis + 1) % 3
    corners[:, other] = cut[[0, 1, 1, 0], other]
    face = Poly3DCollection([corners], facecolor=(color, 0.13), edgecolor=color, lw=thickness / 2)
    canvas.add_collection3d(face)
