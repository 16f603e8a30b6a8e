"""A row's terms: the few numbers for each column from which a learned distance is made.

A number gives its z-score, and ramps between its quantiles, so that the map can bend it.
A level gives a term of its own, as does each token and a blank. Most terms of any one row are zero.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

import nearkin._core as core
from nearkin.base._validation import Array
from nearkin.columns import FIRST_TRIGRAM, N_TOKENS, Features, Part
from nearkin.search._machine import simd_level

_RAMPS = 24  # Half as many for a small table, and fewer for a wide one.
_MANY_ROWS = 500
_ALL_RAMPS = 1500
# The heights of the terms. A step of the map moves a point in proportion to them.
_RAMP, _TWO_VALUES, _WORD, _TRIGRAM = 0.4, 1.4, 0.7, 0.25
_SOFT_LIMIT = 4.0  # No z-score passes this.
_LEAST_ROWS = 3
_MOST_TOKENS = 1500
_BLANK = -1
_PANEL = 16


class Sparse(NamedTuple):
    """The terms of some rows that are not zero: those of row r are from starts[r] on."""

    starts: Array
    indices: Array
    values: Array

    @property
    def rows(self) -> Array:
        """The row of each term."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def first(self, n_rows: int) -> "Sparse":
        starts = self.starts[: n_rows + 1]
        return Sparse(starts, self.indices[: starts[-1]], self.values[: starts[-1]])

    def only(self, kept: Array) -> "Sparse":
        """Return the terms for which ``kept`` is true."""
        present = kept[self.indices]
        starts = np.r_[0, present.cumsum()][self.starts]
        return Sparse(starts, self.indices[present], self.values[present])

    def dense(self, chosen: Array, n_terms: int) -> Array:
        """Return a matrix of some of the terms."""
        places = np.full(n_terms, len(chosen))
        places[chosen] = np.arange(len(chosen))
        matrix = np.zeros((len(self.starts) - 1, len(chosen) + 1))
        matrix[self.rows, places[self.indices]] = self.values
        return matrix[:, :-1]


def project(terms: Sparse, matrix: Array) -> Array:
    """Return terms times a matrix, with each row's sums in a fixed order, which BLAS lacks."""
    n_terms, width = matrix.shape
    padded = np.zeros((n_terms, width + -width % _PANEL), np.float32)
    padded[:, :width] = matrix
    points = np.empty((len(terms.starts) - 1, padded.shape[1]), np.float32)
    core.project(simd_level(), terms, padded, points)
    return np.ascontiguousarray(points[:, :width])


@dataclass(frozen=True)
class Ramps:
    """The terms of a number: a z-score about the median, and ramps that are 0 at the median."""

    feature: int
    part: str
    median: float
    scale: float
    knots: list[float]

    @property
    def size(self) -> int:
        return max(1, len(self.knots))

    @classmethod
    def fit(cls, feature: int, part: str, values: Array, n_ramps: int) -> Self | None:
        values = np.sort(values[~np.isnan(values)]) / 4  # So that no difference overflows.
        if not len(values) or values[0] == values[-1]:
            return None
        median, span = values[len(values) // 2], values[-1] - values[0]
        if ((values == values[0]) | (values == values[-1])).all():
            return cls(feature, part, float(median), float(span / _TWO_VALUES), [])
        knots = np.unique(values)
        if len(knots) > n_ramps + 1:
            quantiles = np.unique(_evenly(values, n_ramps + 1))
            # Where quantiles fall together, the rest are spread among the distinct values.
            knots = np.union1d(quantiles, _evenly(knots, n_ramps + 3 - len(quantiles)))
        # A column that is nearly constant has a tiny deviation, and would otherwise stand out.
        offsets = (values - median) / span
        scale = max(offsets.std(), np.median(np.abs(offsets[offsets != 0])) / 2) * span
        return cls(
            feature, part, float(median), float(scale), knots.tolist() if n_ramps > 1 else []
        )

    def terms(self, values: Array) -> tuple[Array, Array]:
        values = np.where(np.isnan(values), self.median, values / 4)
        terms = np.empty((len(values), self.size), np.float32)
        with np.errstate(over="ignore"):
            z = np.clip((values - self.median) / self.scale, -1e6, 1e6)
        terms[:, 0] = z / np.sqrt(1 + (z / _SOFT_LIMIT) ** 2)
        if self.knots:
            low, high = np.array(self.knots[:-1]), np.array(self.knots[1:])
            rises = np.clip(values[:, None], low, high) - np.clip(self.median, low, high)
            terms[:, 1:] = _RAMP * (rises / (high - low))
        return np.arange(self.size), terms


@dataclass(frozen=True)
class Indicators:
    """The terms of a category or a text: one for each of the ``codes`` that several rows have."""

    feature: int
    part: str
    codes: list[int]

    @property
    def size(self) -> int:
        return len(self.codes)

    @classmethod
    def fit(cls, feature: int, part: str, values: Array, end: int) -> Self | None:
        codes, counts = np.unique(_codes(values), return_counts=True)
        usable = (counts >= _LEAST_ROWS) & (counts < len(values)) & (codes < end)
        if part in ("tokens", "blank"):
            usable &= codes != 0
        commonest = np.argsort(-counts[usable], kind="stable")[:_MOST_TOKENS]
        return (
            cls(feature, part, sorted(codes[usable][commonest].tolist())) if usable.any() else None
        )

    def terms(self, values: Array) -> tuple[Array, Array]:
        codes, known = _codes(values).reshape(len(values), -1), np.array(self.codes)
        places = np.minimum(np.searchsorted(known, codes), self.size - 1)
        heights = np.where(known < FIRST_TRIGRAM, _WORD, _TRIGRAM)[places]
        return places, (known[places] == codes) * (heights if self.part == "tokens" else 1.0)


def _evenly(ordered: Array, n: int) -> Array:
    return np.take(ordered, np.linspace(0, len(ordered) - 1, n).round().astype(np.intp))


def _codes(values: Array) -> Array:
    return np.nan_to_num(values, nan=_BLANK).astype(np.int64)


def _measure(features: Features, values: Array, j: int, name: str) -> Array:
    """Return what one group of terms is made from: a part of a feature, or its blanks."""
    if name == "blank":
        return np.isnan(values[:, j]).astype(np.float64)
    return features.measure(values, j, {part.name: part for part in features[j].parts}[name])


@dataclass(frozen=True)
class Terms:
    """The groups of terms, fitted on training rows."""

    features: Features
    groups: list[Ramps | Indicators]

    @classmethod
    def fit(cls, features: Features, values: Array) -> Self:
        n_ramps = _RAMPS if len(values) >= _MANY_ROWS else _RAMPS // 2
        n_numbers = sum(any(p.scale == "number" for p in each.parts) for each in features)
        n_ramps = min(n_ramps, _ALL_RAMPS // max(1, n_numbers))
        groups = (
            g for j in range(len(features)) for g in _fit_groups(features, values, j, n_ramps)
        )
        # With nothing that varies, all rows share a point.
        return cls(features, list(filter(None, groups)) or [Indicators(0, "blank", [1])])

    @cached_property
    def owners(self) -> Array:
        """The feature that each term belongs to."""
        return np.repeat([g.feature for g in self.groups], [g.size for g in self.groups])

    @cached_property
    def is_linear(self) -> Array:
        """Which terms are a column itself or one of its levels, and neither ramps nor tokens."""
        return np.concatenate(
            [
                np.arange(g.size) == 0
                if isinstance(g, Ramps)
                else np.full(g.size, g.part != "tokens")
                for g in self.groups
            ]
        )

    def of(self, values: Array) -> Sparse:
        """Return the terms of some rows. Those of one row don't depend on the others."""
        places, heights, first = [], [], 0
        for group in self.groups:
            local, terms = group.terms(_measure(self.features, values, group.feature, group.part))
            places.append(np.broadcast_to((first + local).astype(np.int32), terms.shape))
            heights.append(terms.astype(np.float32, copy=False))
            first += group.size
        dense = np.hstack(heights)
        present = dense != 0
        starts = np.r_[0, np.count_nonzero(present, axis=1).cumsum()]
        return Sparse(starts, np.hstack(places)[present], dense[present])

    def by_feature(self, values: Array, matrix: Array) -> Iterator[Array]:
        """Yield each feature's part of the rows' terms times a matrix."""
        groups: list[list[Ramps | Indicators]] = [[] for _ in self.features]
        for group in self.groups:
            groups[group.feature].append(group)
        for j, own in enumerate(groups):
            if own:
                yield project(Terms(self.features, own).of(values), matrix[self.owners == j])
            else:
                yield np.zeros((len(values), matrix.shape[1]), np.float32)

    @classmethod
    def from_json(cls, features: Features, groups: list[dict[str, Any]]) -> Self:
        return cls(features, [(Ramps if "knots" in g else Indicators)(**g) for g in groups])


def _fit_groups(
    features: Features, values: Array, j: int, n_ramps: int
) -> Iterator[Ramps | Indicators | None]:
    parts = features[j].parts
    if not any(part.scale == "level" and not part.derive for part in parts):  # Or it is a level.
        parts = [Part("blank", "level", n_encoded=2), *parts]
    for part in parts:
        column = values[:, j]
        if (
            part.least_range < 0
            or np.fmax.reduce(column) - np.fmin.reduce(column) > part.least_range
        ):
            measured = _measure(features, values, j, part.name)
            if part.scale == "number":
                yield Ramps.fit(j, part.name, measured, n_ramps)
            else:
                end = part.n_encoded if part.scale == "level" else N_TOKENS
                yield Indicators.fit(j, part.name, measured, end)
