"""A learned distance: each column moves a row's point by itself, and the moves add up."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.base._validation import Array
from nearkin.columns import Features
from nearkin.spaces._space import Content, Space
from nearkin.spaces._terms import Sparse, Terms, project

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

    def points(self, values: Array) -> Array:
        points = np.empty((len(values), self.matrix.shape[1]), np.float32)
        return self._by_blocks(values, lambda terms: project(terms, self.matrix), points)

    def expected(self, values: Array) -> Array | None:
        """Return the regression's value for each row, if there is one."""
        if self.regression is None:
            return None
        return self._by_blocks(values, self.regression.of, np.empty(len(values)))

    def _by_blocks(self, values: Array, function: Callable[[Sparse], Array], out: Array) -> Array:
        step = 1 + _BLOCK_TERMS // (10 * len(self.terms.groups) + 100)
        for start in range(0, len(values), step):
            out[start : start + step] = function(self.terms.of(values[start : start + step]))
        return out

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
