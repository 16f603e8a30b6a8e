"""Pictures of the rows: their scaling, a query's neighbours, and the regions of the classes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from nearkin.base._estimator import clone
from nearkin.base._features import feature_names
from nearkin.base._validation import Array, as_labels, as_rows, check_count, check_same_length
from nearkin.plots._canvas import axes, colors, legend
from nearkin.preprocessing import StandardScaler
from nearkin.search import Index


def plot_scaling(X: Any, scaler: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw each column as a box before scaling (lower axis) and after (upper axis).

    Parameters
    ----------
    X : array-like or data frame
    scaler : transformer, optional
        A copy of it is fitted to X. By default a `StandardScaler`.
    """
    scaler = StandardScaler() if scaler is None else scaler
    before = as_rows(X, "X", allow_nan=True)
    after = as_rows(clone(scaler).fit_transform(before.copy()), "the scaled X", allow_nan=True)
    if after.shape != before.shape:
        raise ValueError(f"The scaler turns {before.shape[1]} columns into {after.shape[1]}.")
    ax = axes(ax)
    places = np.arange(before.shape[1])
    sides = [
        (ax, before, 0.18, "dimgray", "before scaling"),
        (ax.twiny(), after, -0.18, "tab:blue", f"after {type(scaler).__name__}"),
    ]
    for side, rows, shift, color, label in sides:
        for place, column in zip(places + shift, rows.T, strict=True):
            if len(present := column[~np.isnan(column)]):
                low, first, median, third, high = np.percentile(present, [0, 25, 50, 75, 100])
                side.plot([low, high], [place] * 2, color=color, marker="|", linewidth=1)
                side.barh(place, third - first, 0.26, first, color=color, alpha=0.6)
                side.plot(median, place, "o", color=color, markersize=4)
        side.use_sticky_edges = False
        side.set_xlabel(label, color=color)
        side.tick_params(axis="x", colors=color)
    ax.set_yticks(places, _names(X, before), parse_math=False)
    ax.set_ylim(len(places) - 0.5, -0.5)
    return ax


def plot_neighbors(
    X: Any,
    query: Any,
    k: int = 5,
    *,
    y: Any = None,
    radius: float | None = None,
    p: float = 2,
    ax: Axes | None = None,
) -> Axes:
    """Draw a query among 2-D points, joined to its neighbours, in the circle that holds them.

    Parameters
    ----------
    X : array-like or data frame of shape (rows, 2)
    query : array-like of shape (2,)
    k : int, default=5
    y : array-like of shape (rows,), optional
        Classes to colour the points by.
    radius : float, optional
        Take the points within this distance, and not the nearest k.
    p : float, default=2
        The Minkowski power. The "circle" is a diamond at 1 and a square at infinity.
    """
    points, centre = _planar(X, "X"), _planar(np.reshape(query, (1, -1)), "query")
    index = Index(points, p=p)
    [distances], [near] = (
        index.query(centre, k) if radius is None else index.query_radius(centre, radius)
    )
    reach = distances[-1] if radius is None else radius

    ax = axes(ax)
    angles = np.linspace(0, 2 * np.pi, 361)
    directions = np.c_[np.cos(angles), np.sin(angles)]
    circle = centre + reach * directions / np.linalg.norm(directions, p, axis=1, keepdims=True)
    ax.plot(*circle.T, color="black", linestyle="--", linewidth=1)
    for neighbor in points[near]:
        ax.plot(*np.c_[centre[0], neighbor], color="gray", linewidth=0.8, zorder=1)
    handles, labels = _scatter(ax, X, points, y)
    rings = ax.scatter(points[near, 0], points[near, 1], 110, facecolors="none", edgecolors="black")
    star = ax.scatter(centre[:, 0], centre[:, 1], 170, marker="*", color="crimson", zorder=3)
    legend(ax, [*handles, star, rings], [*labels, "query", f"{len(near)} within {reach:.3g}"])
    ax.set_aspect("equal", adjustable="datalim")
    return ax


def plot_decision_regions(
    classifier: Any, X: Any, y: Any, *, resolution: int = 300, ax: Axes | None = None
) -> Axes:
    """Colour the plane by a fitted classifier's prediction, under the points of X.

    Parameters
    ----------
    classifier : estimator or pipeline, fitted on two columns
    X : array-like or data frame of shape (rows, 2)
    y : array-like of shape (rows,)
    resolution : int, default=300
        Predictions along each side.
    """
    points = _planar(X, "X")
    margin = 0.05 * np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
    sides = np.linspace(low, high, check_count("resolution", resolution, minimum=2)).T
    grid = np.stack(np.meshgrid(*sides), axis=-1).reshape(-1, 2)
    if feature_names(X) is not None:
        import narwhals

        library = narwhals.get_native_namespace(X)
        grid = narwhals.from_numpy(grid, _names(X, points), backend=library).to_native()
    predicted = as_labels(classifier.predict(grid), "the prediction")

    ax = axes(ax)
    classes = np.union1d(predicted, as_labels(y))
    ax.imshow(
        classes.searchsorted(predicted).reshape(resolution, resolution),
        cmap=ListedColormap(colors(len(classes))),
        vmin=-0.5,
        vmax=len(classes) - 0.5,
        alpha=0.25,
        origin="lower",
        extent=(low[0], high[0], low[1], high[1]),
        aspect="auto",
        interpolation="nearest",
    )
    legend(ax, *_scatter(ax, X, points, y, classes), loc="upper right", framealpha=1)
    return ax


def _planar(X: Any, name: str) -> Array:
    points = as_rows(X, name).astype(np.float64)
    if points.shape[1] != 2:
        raise ValueError(f"{name} has {points.shape[1]} columns. Choose 2 of them to draw.")
    return points


def _names(X: Any, rows: Array) -> list[str]:
    names = feature_names(X)
    return [f"x{j}" for j in range(rows.shape[1])] if names is None else list(names)


def _scatter(
    ax: Axes, X: Any, points: Array, y: Any, classes: Array | None = None
) -> tuple[list[Any], list[Any]]:
    """Draw the points by class, name the axes, and return the legend's handles and labels."""
    check_same_length(X=points, y=y)
    across, up = _names(X, points)
    ax.set_xlabel(across, parse_math=False)
    ax.set_ylabel(up, parse_math=False)
    labels = np.full(len(points), "points") if y is None else as_labels(y).ravel()
    classes = np.unique(labels) if classes is None else classes
    handles = [
        ax.scatter(points[rows, 0], points[rows, 1], 26, color=color, edgecolors="white", lw=0.4)
        for rows, color in zip(labels == classes[:, None], colors(len(classes)), strict=True)
    ]
    return handles, list(classes)
