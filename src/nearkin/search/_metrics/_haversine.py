"""The angle between points on a sphere, which are searched as unit vectors."""

import math
from typing import Any

import numpy as np

from nearkin.base._messages import warn
from nearkin.search._input import Doubles, Matrix, room_for
from nearkin.search._metrics._transformed import ULPS, Transformed
from nearkin.search._planner import Formula


class Haversine(Transformed):
    def prepare(self, X: Any) -> None:
        self.formula, self.cost = Formula(self.name), 80
        if X.shape[1] != 2:
            raise ValueError(
                "Haversine distance only valid in 2 dimensions, latitude and longitude in radians, "
                f"but X has {X.shape[1]} columns."
            )

    def check(self, X: Any, name: str, copy: bool, n_jobs: int | None) -> Matrix:
        """A latitude of over a whole turn is in degrees. One just past the pole may be meant."""
        rows = super().check(X, name, copy, n_jobs)
        if name in ("X", "rows") and len(rows):
            row = np.abs(rows[:, 0], dtype=np.float64).argmax()
            problem = (
                f"{name} has the latitude {rows[row, 0]} at row {row}, which is past the pole. "
                "Haversine takes the latitude first, and radians: see numpy.radians."
            )
            if (turns := abs(float(rows[row, 0])) / (2 * math.pi)) > 1.0001:
                raise ValueError(problem)
            if turns > 1.0001 / 4:
                warn(problem)
        return rows

    def transform(self, rows: Matrix, origin: Doubles) -> tuple[Doubles, Doubles]:
        latitude, longitude = rows.T.astype(np.float64, order="C")
        points = room_for(len(rows), 3)
        ring = np.cos(latitude)
        points[:, 0], points[:, 1] = ring * np.cos(longitude), ring * np.sin(longitude)
        points[:, 2] = np.sin(latitude)
        # Each function is within a few units in the last place of a value of about 1, and the
        # canonical formula rounds sums of the angles.
        return points, 16 * ULPS + ULPS * np.abs(latitude) + ULPS * np.abs(longitude)

    def chord(self, distances: Doubles) -> Doubles:
        chords: Doubles = 2 * np.sin(np.minimum(distances, math.pi) / 2)
        return chords
