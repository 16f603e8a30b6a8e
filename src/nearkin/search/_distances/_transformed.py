"""The metrics that the planner's engines search on transformed rows."""

import math
from typing import Any

import numpy as np

from nearkin import _core
from nearkin.base._validation import as_numbers
from nearkin.search._distances._question import Converting, even_edges
from nearkin.search._distances._stand_ins import StandInMetric
from nearkin.search._distances._whitening import whitener_of_covariance, whitener_of_inverse
from nearkin.search._engines import Formula
from nearkin.search._input import warn
from nearkin.search._machine import require_memory, thread_count
from nearkin.search._planner import Planner
from nearkin.search._searcher import Doubles, Ids, Metric, Rows, Searcher, Settings

_ULPS = 2.0**-50  # eight roundings


def _room_for(n_rows: int, n_columns: int) -> Doubles:
    require_memory(8 * n_rows * n_columns, "The transformed rows", "Index fewer rows at a time.")
    return np.empty((n_rows, n_columns))


def _centred(rows: Rows, threads: int = 1) -> Doubles:
    centred = _room_for(*rows.shape)
    _core.centre_rows(rows, centred, threads)
    return centred


class Correlation(Metric):
    """By definition the cosine distance between centred rows, so it needs no second look."""

    def searcher(self, rows: Rows, ids: Ids | int, settings: Settings) -> Searcher:
        centred = _centred(rows, thread_count(settings.n_jobs, 2 * rows.size))
        return Converting(Planner(centred, Formula("cosine", 2.0), settings), _centred)


class Haversine(StandInMetric):
    """The angle between points on a sphere. Their stand-ins are unit vectors."""

    def __init__(self, X: Rows) -> None:
        super().__init__()
        if X.shape[1] != 2:
            raise ValueError(
                "Haversine distance only valid in 2 dimensions, latitude and longitude in radians, "
                f"but X has {X.shape[1]} columns."
            )
        if len(beyond := np.flatnonzero(np.abs(X[:, 0]) > 1.0001 * math.pi / 2)):
            warn(
                f"X has the latitude {X[beyond[0], 0]} at row {beyond[0]}, which is past the pole. "
                "Haversine takes the latitude first, and radians: see numpy.radians."
            )

    def stand_ins(self, rows: Rows, origin: Doubles) -> tuple[Doubles, Doubles]:
        latitude, longitude = rows.T.astype(np.float64, order="C")
        points = _room_for(len(rows), 3)
        ring = np.cos(latitude)
        points[:, 0], points[:, 1] = ring * np.cos(longitude), ring * np.sin(longitude)
        points[:, 2] = np.sin(latitude)
        # Each function is within a few units in the last place of a value of about 1, and the
        # canonical formula rounds sums of the angles.
        return points, 16 * _ULPS + _ULPS * np.abs(latitude) + _ULPS * np.abs(longitude)

    def chord(self, distances: Doubles) -> Doubles:
        chords: Doubles = 2 * np.sin(np.minimum(distances, math.pi) / 2)
        return chords


class Mahalanobis(StandInMetric):
    """The length of the whitened difference. The stand-ins are the whitened rows."""

    whitener: Doubles

    def __init__(self, params: dict[str, Any], n_columns: int) -> None:
        if {"V", "VI"} <= params.keys():
            raise ValueError("mahalanobis takes the covariance V or its inverse VI, but not both.")
        name = "VI" if "VI" in params else "V"
        matrix = as_numbers(params[name], name).copy()
        if matrix.shape != (n_columns, n_columns):
            raise ValueError(
                f"{name} has shape {matrix.shape}, but must be square, with a line for each of "
                f"{n_columns} columns."
            )
        matrix.flags.writeable = False
        super().__init__({name: matrix})
        self.whitener = (whitener_of_inverse if name == "VI" else whitener_of_covariance)(matrix)
        self._gains = np.abs(self.whitener).sum(axis=1)

    def stand_ins(self, rows: Rows, origin: Doubles) -> tuple[Doubles, Doubles]:
        """Whiten the rows' offsets from the origin.

        Call the sum of all the products' magnitudes a point's size. Whitening a point, whitening a
        difference, and taking either length each cost under columns + 4 roundings of the sizes, in
        any order of summation.
        """
        n_rows, n_columns = rows.shape
        points, sizes = _room_for(n_rows, self.whitener.shape[1]), np.empty(n_rows)
        edges = even_edges(n_rows, n_columns)
        with np.errstate(all="ignore"):
            for block in map(slice, edges, edges[1:]):
                offsets = rows[block] - origin
                np.matmul(offsets, self.whitener, out=points[block])
                # An offset this large might overflow in a difference, whatever its gain.
                sizes[block] = np.abs(4 * offsets) @ self._gains / 4
            wild = ~(sizes < 1e300)
            points[wild], sizes[wild] = 0, np.inf
            return points, sizes * ((n_columns + 8) * _ULPS) + 2.0**-1000
