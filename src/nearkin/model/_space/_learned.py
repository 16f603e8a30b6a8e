"""A learned distance: each column moves a row's point by itself, and the moves add up."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

import nearkin._core as core
from nearkin.base._validation import Array
from nearkin.model._columns._features import Feature
from nearkin.model._space._terms import Sparse, Terms

_BLOCK_TERMS = 2_000_000
_PANEL = 16


def project(terms: Sparse, matrix: Array) -> Array:
    """Return terms times a matrix, with each row's sums in a fixed order, which BLAS lacks."""
    width = matrix.shape[1]
    padded = np.pad(matrix.astype(np.float32, order="C"), ((0, 0), (0, -width % _PANEL)))
    points = np.empty((len(terms.starts) - 1, padded.shape[1]), np.float32)
    core.project(core.SIMD_LEVELS[0], terms, padded, points)
    return np.ascontiguousarray(points[:, :width])


@dataclass(frozen=True, eq=False)
class LearnedSpace:
    """The map from a row's terms to its point.

    Attributes
    ----------
    matrix : ndarray of float32, of shape (terms, axes)
    slopes : ndarray of float32, of shape (terms,)
        The regression by which a neighbour's amount is adjusted. All zero for classes.
    scale : float
        The deviation of the amounts, or of their logs, which is the unit of the slopes.
    """

    terms: Terms
    matrix: Array
    slopes: Array
    scale: float

    @property
    def _step(self) -> int:
        return 1 + _BLOCK_TERMS // (10 * len(self.terms.groups) + 100)

    def points(self, values: Array) -> Array:
        """Return the rows as float32 points."""
        return self._projected(values, self.matrix)

    def fitted(self, values: Array) -> Array:
        """Return the regression's value for each row."""
        return self.scale * self._projected(values, self.slopes[:, None])[:, 0].astype(np.float64)

    def _projected(self, values: Array, matrix: Array) -> Array:
        points = np.empty((len(values), matrix.shape[1]), np.float32)
        for start in range(0, len(values), self._step):
            block = slice(start, start + self._step)
            points[block] = project(self.terms.of(values[block]), matrix)
        return points

    def gaps(self, values: Array, others: Array, p: float) -> Array:
        """Return the power of how far each column moves one row from each of some others."""
        starts, indices, heights = self.terms.of(np.vstack([values, others]))
        rows = np.repeat(np.arange(len(others) + 1), np.diff(starts))
        moves = np.zeros((len(others) + 1, len(self.terms.features), self.matrix.shape[1]))
        np.add.at(
            moves, (rows, self.terms.owners[indices]), heights[:, None] * self.matrix[indices]
        )
        powers: Array = (np.abs(moves[1:] - moves[0]) ** p).sum(axis=2)
        return powers

    def to_content(self) -> tuple[dict[str, Any], dict[str, Array]]:
        manifest = {"terms": self.terms.to_json(), "scale": self.scale}
        return manifest, {"matrix": self.matrix, "slopes": self.slopes}

    @classmethod
    def from_content(
        cls, features: list[Feature], manifest: dict[str, Any], arrays: dict[str, Array]
    ) -> Self:
        terms = Terms.from_json(features, manifest["terms"])
        joined = np.column_stack([arrays["matrix"], arrays["slopes"]])
        if len(joined) != len(terms.owners) or not np.isfinite(joined).all():
            raise ValueError("matrix")
        return cls(terms, arrays["matrix"], arrays["slopes"], float(manifest["scale"]))
