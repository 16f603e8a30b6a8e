"""A row's terms: the few numbers for each column from which a learned distance is made.

A number gives its z-score, and ramps between its quantiles, so that its effect can bend.
A level gives a term of its own, as does each token and a blank. Most terms of any one row are zero.
A vector gives a term for each of its numbers, all on one scale and with no ramps.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

import nearkin._core as core
from nearkin.base._validation import Array
from nearkin.columns import FIRST_TRIGRAM, N_TOKENS, TOKENS_PER_CELL, Features, Part
from nearkin.search._machine import simd_level

_RAMPS = 12  # Fewer for a wide table.
_ALL_RAMPS = 1500
# The heights of the terms. A step of descent moves a score in proportion to them.
_RAMP, _TWO_VALUES, _WORD, _TRIGRAM = 0.4, 1.4, 0.7, 0.25
_SOFT_LIMIT = 4.0  # No z-score passes this.
_LEAST_ROWS = 3
_MOST_TOKENS = 1500
_BLANK = -1
PANEL = 16
_CACHED_CELLS = 50_000


class Sparse(NamedTuple):
    """The terms of some rows that are not zero: those of row r are from starts[r] on."""

    starts: Array
    indices: Array
    values: Array

    @property
    def rows(self) -> Array:
        """The row of each term."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @classmethod
    def of(cls, matrix: Array, indices: Array | None = None) -> "Sparse":
        """Return the numbers of a matrix that are not zero, as its columns or as ``indices``."""
        present = (matrix != 0).ravel().nonzero()[0]
        starts = present.searchsorted(np.arange(0, matrix.size + 1, matrix.shape[1]))
        own = present % matrix.shape[1] if indices is None else indices.take(present)
        return cls(starts, np.asarray(own, np.int32), np.asarray(matrix.take(present), np.float32))

    def take(self, rows: Array) -> "Sparse":
        sizes = self.starts[rows + 1] - self.starts[rows]
        starts = np.r_[0, sizes.cumsum()]
        places = np.repeat(self.starts[rows] - starts[:-1], sizes) + np.arange(starts[-1])
        return Sparse(starts, self.indices[places], self.values[places])

    def only(self, kept: Array) -> "Sparse":
        """Return the terms for which ``kept`` is true."""
        present = kept[self.indices]
        starts = np.r_[0, present.cumsum()][self.starts]
        return Sparse(starts, self.indices[present], self.values[present])

    def head(self, most_rows: int, n_terms: int) -> Array:
        """Return a matrix of float32 with all the terms of the first few rows."""
        rows = np.arange(min(len(self.starts) - 1, most_rows))
        return self.take(rows).dense(np.arange(n_terms), n_terms).astype(np.float32)

    def dense(self, chosen: Array, n_terms: int) -> Array:
        """Return a matrix of some of the terms."""
        places = np.full(n_terms, len(chosen))
        places[chosen] = np.arange(len(chosen))
        matrix = np.zeros((len(self.starts) - 1, len(chosen) + 1))
        matrix[self.rows, places[self.indices]] = self.values
        return matrix[:, :-1]


def padded(matrix: Array) -> Array:
    """Return a matrix of float32 with columns of zeros up to a width that the core takes."""
    if extra := -matrix.shape[1] % PANEL:
        matrix = np.hstack([matrix, np.zeros((len(matrix), extra), np.float32)])
    return np.ascontiguousarray(matrix, np.float32)


def project(terms: Sparse, matrix: Array) -> Array:
    """Return terms times a matrix, with each row's sums in a fixed order, which BLAS lacks."""
    wide = padded(matrix)
    points = np.empty((len(terms.starts) - 1, wide.shape[1]), np.float32)
    core.project(simd_level(), terms, wide, points)
    return np.ascontiguousarray(points[:, : matrix.shape[1]])


@dataclass(frozen=True)
class Ramps:
    """The terms of a number: a z-score about the median, and ramps that are 0 at the median.

    The fields are a quarter of the numbers that they stand for, so that no difference overflows.
    """

    feature: int
    part: str
    median: float
    scale: float
    knots: list[float]

    @property
    def size(self) -> int:
        return max(1, len(self.knots))

    @property
    def middle(self) -> float:
        return 4 * self.median

    @property
    def limits(self) -> tuple[float, float]:
        return 4 * self.knots[0], 4 * self.knots[-1]

    @property
    def ranks(self) -> Array:
        """The weights by which the ramps add up to about the number's rank, from 0 to 1."""
        return np.ones(self.size - 1) / (_RAMP * max(1, self.size - 1))

    @property
    def spans(self) -> Array:
        """The weights by which they add up to the number itself, within its limits."""
        return np.diff(self.knots) * 4 / _RAMP

    @classmethod
    def fit(cls, feature: int, part: str, values: Array, n_ramps: int) -> Self | None:
        values = np.sort(values[~np.isnan(values)]) / 4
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


def _evenly(ordered: Array, n: int) -> Array:
    return np.take(ordered, np.linspace(0, len(ordered) - 1, n).round().astype(np.intp))


def _codes(values: Array) -> Array:
    return np.where(np.isnan(values), _BLANK, values).astype(np.int64)


def _measure(features: Features, values: Array, j: int, name: str) -> Array:
    """Return what one group of terms is made from: a part of a feature, or its blanks."""
    if name == "blank":
        return np.isnan(values[:, j]).astype(np.float64)
    return features.measure(values, j, features.named_parts[j][name])


@dataclass(frozen=True)
class Terms:
    """The groups of terms, fitted on training rows."""

    features: Features
    groups: list[Ramps | Indicators]

    @classmethod
    def fit(cls, features: Features, values: Array) -> Self:
        n_numbers = sum(any(p.scale == "number" for p in each.parts) for each in features)
        n_ramps = min(_RAMPS, _ALL_RAMPS // max(1, n_numbers))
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
    def firsts(self) -> Array:
        """Where each group's terms start, and where the last one's end."""
        return np.cumsum([0, *(group.size for group in self.groups)])

    @cached_property
    def is_ramp(self) -> Array:
        numbers = [isinstance(group, Ramps) for group in self.groups]
        return np.asarray(np.repeat(numbers, np.diff(self.firsts)) & ~self.is_linear)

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

    @cached_property
    def is_vector(self) -> Array:
        """Which terms belong to a vector."""
        return np.isin(self.owners, [j for j, p in self.features.parts if p.scale == "vector"])

    def of(self, values: Array) -> Sparse:
        """Return the terms of some rows. Those of one row don't depend on the others."""
        return self._layout.terms(values)

    @cached_property
    def _layout(self) -> "_Layout":
        return _Layout(self.features, self.groups)

    @cached_property
    def _by_feature(self) -> list["Terms"]:
        groups: list[list[Ramps | Indicators]] = [[] for _ in self.features]
        for group in self.groups:
            groups[group.feature].append(group)
        return [Terms(self.features, own) for own in groups]

    def by_feature(self, values: Array, matrix: Array) -> Iterator[Array]:
        """Yield each feature's part of the rows' terms times a matrix."""
        for j, own in enumerate(self._by_feature):
            if own.groups:
                yield project(own.of(values), matrix[self.owners == j])
            else:
                yield np.zeros((len(values), matrix.shape[1]), np.float32)

    @classmethod
    def from_json(cls, features: Features, groups: list[dict[str, Any]]) -> Self:
        return cls(features, [(Ramps if "knots" in g else Indicators)(**g) for g in groups])


class _Sources(NamedTuple):
    """The floats that some groups read, and the places of the groups that must derive theirs."""

    slots: Array
    derived: list[tuple[slice, Ramps | Indicators]]

    @classmethod
    def of(cls, features: Features, groups: Iterable[Ramps | Indicators]) -> Self:
        slots, derived = list[int](), []
        for group in groups:
            part = features.named_parts[group.feature].get(group.part)
            width = TOKENS_PER_CELL if group.part == "tokens" else 1
            if part is None or part.derive or width > 1:
                derived.append((slice(len(slots), len(slots) + width), group))
            slots += [features.slots[group.feature][part.slot if part else 0]] * width
        return cls(np.array(slots, np.intp), derived)


class _Layout:
    """All groups side by side, so that a row takes a few steps however many columns it has.

    A line has a place for every term of a number, for one of a level, and for each of a text's
    tokens. It is first filled as if all were ramps.
    """

    def __init__(self, features: Features, groups: list[Ramps | Indicators]) -> None:
        self._features, self._n_groups = features, len(groups)
        widths = [
            g.size if isinstance(g, Ramps) else TOKENS_PER_CELL if g.part == "tokens" else 1
            for g in groups
        ]
        starts, firsts = np.cumsum([0, *widths]), np.cumsum([0, *(g.size for g in groups)])
        owners = np.repeat(np.arange(len(groups)), widths)
        self._indices = (np.arange(starts[-1]) + (firsts - starts)[owners]).astype(np.int32)
        is_number = np.array([isinstance(group, Ramps) for group in groups])
        self._numbers = _Sources.of(features, (g for g in groups if isinstance(g, Ramps)))
        self._others = _Sources.of(features, (g for g in groups if isinstance(g, Indicators)))
        self._z_places, self._code_places = (
            starts[:-1][is_number],
            np.flatnonzero(~is_number[owners]),
        )
        self._sources = np.maximum(is_number.cumsum() - 1, 0)[owners]
        self._code_owners = owners[self._code_places]
        self._low, self._high = np.zeros(starts[-1]), np.ones(starts[-1])
        numbers, keys, indices, heights = [], [], list[int](), []
        for at, group in enumerate(groups):
            if isinstance(group, Ramps):
                numbers.append((group.median, group.scale))
                ramps = slice(starts[at] + 1, starts[at + 1])
                self._low[ramps], self._high[ramps] = group.knots[:-1], group.knots[1:]
            else:
                keys += [code * len(groups) + at for code in group.codes]
                indices += range(firsts[at], firsts[at + 1])
                own = (_WORD, _TRIGRAM) if group.part == "tokens" else (1.0, 1.0)
                heights += [own[code >= FIRST_TRIGRAM] for code in group.codes]
        self._medians, self._scales = np.array(numbers or [(0.0, 1.0)]).T
        self._bases = np.clip(self._medians[self._sources], self._low, self._high)
        self._spans = self._high - self._low
        order = np.argsort(keys)
        self._keys, self._coded, self._heights = (
            np.take(a, order) for a in (keys, indices, heights)
        )

    def _measured(self, values: Array, which: _Sources) -> Array:
        """Return what some groups are made from. Most of it stands among the floats as it is."""
        measured = values.take(which.slots, axis=1)
        for at, group in which.derived:
            part = _measure(self._features, values, group.feature, group.part)
            measured[:, at] = part if part.ndim == 2 else part[:, None]
        return measured

    def terms(self, values: Array) -> Sparse:
        dense = np.empty((len(values), len(self._indices)), np.float32)
        indices = np.repeat(self._indices[None], len(values), axis=0)
        if len(self._numbers.slots):
            numbers = self._measured(values, self._numbers)
            numbers = np.where(np.isnan(numbers), self._medians, numbers / 4)
            step = 1 + _CACHED_CELLS // len(self._indices)
            for start in range(0, len(values), step):
                rises = numbers[start : start + step].take(self._sources, axis=1)
                np.minimum(np.maximum(rises, self._low, out=rises), self._high, out=rises)
                rises -= self._bases
                rises /= self._spans
                np.multiply(rises, _RAMP, out=dense[start : start + step])
            with np.errstate(over="ignore"):
                z = np.minimum(np.maximum((numbers - self._medians) / self._scales, -1e6), 1e6)
            dense[:, self._z_places] = z / np.sqrt(1 + (z / _SOFT_LIMIT) ** 2)
        if len(self._others.slots):
            keys = _codes(self._measured(values, self._others)) * self._n_groups
            keys += self._code_owners
            found = np.minimum(self._keys.searchsorted(keys), len(self._keys) - 1)
            dense[:, self._code_places] = (self._keys[found] == keys) * self._heights[found]
            indices[:, self._code_places] = self._coded[found]
        return Sparse.of(dense, indices)


def _fit_groups(
    features: Features, values: Array, j: int, n_ramps: int
) -> Iterator[Ramps | Indicators | None]:
    parts = features[j].parts
    if not any(part.scale == "level" and not part.derive for part in parts):  # Or it is a level.
        parts = [Part("blank", "level", n_encoded=2), *parts]
    for part in parts:
        column = values[:, j]
        if part.scale == "vector":
            # With the variance of so many columns, a long vector would be learned by heart.
            height = min(part.n_encoded, 2 * part.n_encoded**0.5) ** 0.5
            yield from (Ramps(j, axis.name, 0.0, 1 / 4 / height, []) for axis in part.axes)
        elif (
            part.least_range < 0
            or np.fmax.reduce(column) - np.fmin.reduce(column) > part.least_range
        ):
            measured = _measure(features, values, j, part.name)
            if part.scale == "number":
                yield Ramps.fit(j, part.name, measured, n_ramps)
            else:
                end = part.n_encoded if part.scale == "level" else N_TOKENS
                yield Indicators.fit(j, part.name, measured, end)
