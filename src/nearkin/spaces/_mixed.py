"""A distance to which every column makes about the same difference, whatever its kind.

Two categories that differ, two texts with nothing in common, and a blank and anything else are each
1 apart. Numbers and dates are scaled so that this is the root mean square of their differences.
"""

from collections import Counter
from functools import cached_property
from typing import Any, Self

import numpy as np

from nearkin.base._validation import Array
from nearkin.columns import FIRST_TRIGRAM, N_TOKENS, Category, Features, Part
from nearkin.spaces._plain import fit_scaling, scaled
from nearkin.spaces._space import Space

_HEIGHT = 0.5**0.5
_SLIP = 0.05  # The squared difference of two labels that are nearly the same.
_BLOCK_TERMS = 1_000_000
# Beyond so many axes for each column, sparse points are quicker to search. No distance changes.
_MOST_DENSE_AXES = 30


class MixedSpace(Space):
    """The axes of each feature, fitted on some rows. A weight of 0 leaves a feature without any.

    A number or an ordered category has one axis, any other category one for each level, and a text
    one for each token that was seen. Categories and texts then have an axis for whatever was not
    seen, so that the distance to a fitted row is as if that had an axis of its own. Each part's
    last axis is for blanks.

    Attributes
    ----------
    owners : ndarray of int
        The feature that each axis belongs to.
    fitted : dict of ndarray
        The features' ``weights``, the numbers' scaling, the ordered categories' scores, and the
        tokens that were seen, with their rarity. Format version 2 has no rarity.
    """

    def __init__(self, features: Features, fitted: dict[str, Array]) -> None:
        self.features, self.fitted = features, fitted
        self._parts = _used_parts(features, fitted["weights"])
        self._n_parts = Counter(j for j, _ in self._parts)
        self._sizes = [len(self._axes(*each)) for each in self._parts]
        self.owners = np.repeat([j for j, _ in self._parts], self._sizes)

    @classmethod
    def fit(cls, features: Features, values: Array, weights: Array) -> Self:
        parts = _used_parts(features, weights)
        fitted = {"weights": weights, **fit_scaling(_numbers(features, values, parts), "standard")}
        for j, part in parts:
            if part.scale == "tokens":
                counts = np.zeros(N_TOKENS, np.int64)
                for block in _blocks(values, parts):
                    counts += np.bincount(_tokens(features, block, j, part).ravel(), None, N_TOKENS)
                fitted[f"seen{j}"] = seen = 1 + np.flatnonzero(counts[1:])
                n_texts = np.count_nonzero(~np.isnan(values[:, j]))
                # The last is for unseen tokens, which count as much as those that were seen once.
                fitted[f"rarity{j}"] = 1 + np.log(max(n_texts, 1) / np.r_[counts[seen], 1])
            elif isinstance(feature := features[j], Category) and feature.ordered:
                ranks = values[~np.isnan(values[:, j]), j]
                places = np.arange(len(part.levels)) - np.median(ranks)
                fitted[f"scores{j}"] = places / (ranks.std() or 1)
        return cls(features, fitted)

    @cached_property
    def blank_axes(self) -> Array:
        """Each feature's last axis, or -1 if it has none, or is a tick box, whose blank is "no"."""
        axes = np.full(len(self.features), -1)
        for (j, part), end in zip(self._parts, np.cumsum(self._sizes), strict=True):
            if part.scale != "level" or len(part.levels) > 1:
                axes[j] = end - 1
        return axes

    def membership(self) -> Any:
        """Return the sparse matrix that adds up each feature's axes."""
        from scipy import sparse

        stored = np.ones(len(self.owners)), (np.arange(len(self.owners)), self.owners)
        return sparse.csr_array(stored, shape=(len(self.owners), len(self.features)))

    def names(self) -> list[str]:
        """Return the name of each axis."""
        return [
            self.features[j].name + f" {part.name}" * (self._n_parts[j] > 1) + end
            for j, part in self._parts
            for end in self._axes(j, part)
        ]

    def points(self, values: Array, as_sparse: bool | None = None) -> Any:
        from scipy import sparse

        blocks = [
            sparse.csr_array(self._block(block), shape=(len(block), len(self.owners)))
            for block in _blocks(values, self._parts)
        ]
        points = sparse.vstack(blocks, "csr")
        if as_sparse is None:
            n_vector_axes = sum(p.n_encoded for _, p in self._parts if p.scale == "vector")
            as_sparse = len(self.owners) > _MOST_DENSE_AXES * len(self._parts) + 8 * n_vector_axes
        return points if as_sparse else points.toarray()

    def _axes(self, j: int, part: Part) -> list[str]:
        if part.scale == "number":
            return ["", " is blank"]
        if f"scores{j}" in self.fitted:
            return ["", " is unseen", " is blank"]
        if part.scale == "vector":
            return [*(f"[{at}]" for at in range(part.n_encoded)), " is blank"]
        seen = self.fitted[f"seen{j}"].tolist() if part.scale == "tokens" else []
        known = [*(f"#{token}" for token in seen), *(f"={level}" for level in part.levels)]
        return [*known, " is unseen", " is blank"]

    def _text_terms(self, values: Array, j: int, part: Part) -> tuple[Array, Array]:
        """Return a vector of length 1, in which each token is as long as it is rare."""
        tokens = np.sort(_tokens(self.features, values, j, part), axis=1)
        axes, seen = np.full(N_TOKENS, -1), self.fitted[f"seen{j}"]
        axes[seen] = np.arange(len(seen))
        places = axes[tokens]
        rarity = self.fitted.get(f"rarity{j}", np.ones(len(seen) + 1))
        known = places >= 0
        n_unseen = np.count_nonzero(tokens, axis=1) - known.sum(axis=1)
        squares = np.column_stack([known * rarity[places] ** 2, n_unseen * rarity[-1] ** 2])
        totals = squares.cumsum(axis=1)[:, -1:]  # Unlike a sum's, its rounding ignores padding.
        heights = np.sqrt(squares / np.maximum(totals, 1))
        return np.column_stack([places, np.full(len(values), len(seen))]), heights

    def _level_terms(self, values: Array, j: int, part: Part) -> tuple[Array, Array]:
        """Return a level's own axis, or mostly that of one that is nearly the same, or its rank."""
        present, unseen = ~np.isnan(values[:, j]), len(part.levels)
        codes = np.nan_to_num(self.features.measure(values, j, part)).astype(np.intp)
        if (scores := self.fitted.get(f"scores{j}")) is not None:
            return codes == unseen, np.r_[scores, 1][codes] * present
        if not isinstance(feature := self.features[j], Category):
            return codes, present
        heads = np.r_[feature.heads, unseen].astype(np.intp)[codes]
        shared = np.where(heads == codes, 1, 1 - _SLIP)
        return np.c_[heads, codes], np.c_[shared, np.sqrt(1 - shared**2)] * present[:, None]

    def _block(self, values: Array) -> tuple[Array, Array, Array]:
        """Return the three arrays of the rows' points in CSR form."""
        n, first, places, heights = len(values), 0, [], []
        numbers = _numbers(self.features, values, self._parts)
        scores = iter(scaled(numbers, "standard", self.fitted).T)
        for (j, part), size in zip(self._parts, self._sizes, strict=True):
            blank = np.isnan(values[:, j])
            if part.scale == "number":
                local, terms = np.zeros(n), next(scores).astype(np.float64)
            elif part.scale == "vector":
                terms = self.features.measure(values, j, part)
                local = np.broadcast_to(np.arange(part.n_encoded), terms.shape)
            elif part.scale == "tokens":
                local, terms = self._text_terms(values, j, part)
            else:
                local, terms = self._level_terms(values, j, part)
            height = _HEIGHT * self.fitted["weights"][j] / self._n_parts[j] ** 0.5
            places += [(first + local).astype(np.int32), np.full(n, first + size - 1, np.int32)]
            heights += [terms * height, blank * height]
            first += size
        dense = np.column_stack(heights).astype(np.float32)
        present = dense != 0
        starts = np.r_[0, np.count_nonzero(present, axis=1).cumsum()].astype(np.int32)
        return dense[present], np.column_stack(places)[present], starts


def _used_parts(features: Features, weights: Array) -> list[tuple[int, Part]]:
    return [(j, part) for j, part in features.parts if weights[j]]


def _numbers(features: Features, values: Array, parts: list[tuple[int, Part]]) -> Array:
    return values[:, [features.slots[j][part.slot] for j, part in parts if part.scale == "number"]]


def _blocks(values: Array, parts: list[tuple[int, Part]]) -> list[Array]:
    sizes = ({"tokens": 102, "vector": part.n_encoded}.get(part.scale, 2) for _, part in parts)
    step = 1 + _BLOCK_TERMS // sum(sizes)
    return np.split(values, range(step, len(values), step))


def _tokens(features: Features, values: Array, j: int, part: Part) -> Array:
    """Return each row's tokens, padded with 0. A text with no word has one for its hash."""
    tokens = features.measure(values, j, part)
    wordless = (tokens[:, 0] == 0) & ~np.isnan(values[:, j])
    tokens[wordless, 0] = 1 + values[wordless, j] % (FIRST_TRIGRAM - 1)
    return tokens[:, : max(1, np.count_nonzero(tokens.any(axis=0)))]
