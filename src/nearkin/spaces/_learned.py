"""A learned distance: each column moves a row's point by itself, and the moves add up."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.base._validation import Array
from nearkin.columns import Features
from nearkin.spaces._space import Content, Space
from nearkin.spaces._terms import Sparse, Terms, padded, project

_BLOCK_TERMS = 1_000_000


class Regression(NamedTuple):
    """A slope for each term, in units of ``scale``: the deviation of the amounts or their logs."""

    slopes: Array
    scale: float

    def of(self, terms: Sparse) -> Array:
        """Return each row's expected amount or log amount, up to a constant."""
        return np.asarray(project(terms, self.slopes[:, None])[:, 0], np.float64) * self.scale


@dataclass(eq=False)
class LearnedSpace(Space):
    """The map from a row's terms to its point, and for amounts the regression that adjusts them.

    ``matrix`` is of float32, with a line for each term and a column for each axis.
    """

    terms: Terms
    matrix: Array
    regression: Regression | None

    @cached_property
    def _map(self) -> Array:
        """The matrix and then the slopes, as `project` takes them without a copy."""
        slopes = [] if self.regression is None else [self.regression.slopes]
        return padded(np.column_stack([self.matrix, *slopes]))

    def points(self, values: Array) -> Array:
        return self.with_expected(values)[0]

    def with_expected(self, values: Array) -> tuple[Array, Array | None]:
        """Return the rows' points, and the regression's value for each if there is one."""
        n_axes, step = self.matrix.shape[1], 1 + _BLOCK_TERMS // (10 * len(self.terms.groups) + 100)
        points, last = np.empty((len(values), n_axes), np.float32), np.empty(len(values))
        for start in range(0, len(values), step):
            block = slice(start, start + step)
            projected = project(self.terms.of(values[block]), self._map)
            points[block] = projected[:, :n_axes]
            if self.regression is not None:
                last[block] = projected[:, n_axes]
        return points, None if self.regression is None else last * self.regression.scale

    def gaps(self, values: Array, others: Array) -> Array:
        """Return the square of how far each column moves one row from each of some others."""
        moves = self.terms.by_feature(np.vstack([values, others]), self.matrix)
        gaps = [(np.abs(each[1:] - each[0], dtype=np.float64) ** 2).sum(axis=1) for each in moves]
        return np.column_stack(gaps)

    def to_content(self) -> Content:
        manifest: dict[str, Any] = {"terms": list(map(asdict, self.terms.groups))}
        arrays = {"matrix": self.matrix}
        if self.regression is not None:
            manifest["scale"] = self.regression.scale
            arrays["slopes"] = self.regression.slopes
        return manifest, arrays

    @classmethod
    def from_content(
        cls, features: Features, manifest: dict[str, Any], arrays: dict[str, Array]
    ) -> Self:
        terms, regression = Terms.from_json(features, manifest["terms"]), None
        maps = [arrays["matrix"]]
        if "scale" in manifest:
            regression = Regression(arrays["slopes"], float(manifest["scale"]))
            maps.append(regression.slopes)
        if any(len(each) != len(terms.owners) or not np.isfinite(each).all() for each in maps):
            raise ValueError("matrix")
        return cls(terms, arrays["matrix"], regression)
