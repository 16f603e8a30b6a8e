"""Rows of floats as points, between which every column makes about the same difference.

Two categories that differ, two texts with nothing in common, and a blank and anything else are each
1 apart. Numbers and dates are scaled so that this is the root mean square of their differences.
"""

from typing import Any

import numpy as np
from scipy import sparse

from nearkin.base._validation import Array
from nearkin.model._columns._features import Feature, token_slots
from nearkin.model._columns._tokens import FIRST_TRIGRAM, N_TOKENS, unpack_tokens
from nearkin.model._space._plain import PlainSpace

_HEIGHT = 0.5**0.5
_BLOCK_TERMS = 1_000_000
# Beyond so many axes for each column, sparse points are quicker to search. No distance changes.
_MOST_DENSE_AXES = 30


class Encoding:
    """The axes of each feature, fitted on some rows. A weight of 0 leaves a feature without any.

    A number has one axis, a category one for each level, and a text one for each token that was
    seen. Categories and texts then have an axis for whatever was not seen, so that the distance to
    a fitted row is as if that had an axis of its own. Each feature's last axis is for blanks.

    Attributes
    ----------
    owners : ndarray of int
        The feature that each axis belongs to.
    """

    def __init__(self, features: list[Feature], weights: Array, values: Array) -> None:
        self.features, self._weights = features, weights
        self._used: list[int] = np.flatnonzero(weights).tolist()
        self._numbers = [j for j in self._used if features[j].form]
        quantities, ones = [features[j] for j in self._numbers], (1.0,) * len(self._numbers)
        self._plain = PlainSpace.fit(quantities, values[:, self._numbers], "standard", ones)
        texts = [j for j in self._used if features[j].kind == "text"]
        self._step = 1 + _BLOCK_TERMS // (2 * len(self._used) + 100 * len(texts))
        self._seen = {j: self._seen_tokens(values, j) for j in texts}
        self.owners = np.repeat(self._used, [len(self._axes(j)) for j in self._used])

    @property
    def is_sparse(self) -> bool:
        """Whether so few of a point's coordinates are other than 0 that it is best kept sparse."""
        return len(self.owners) > _MOST_DENSE_AXES * len(self._used)

    def names(self) -> list[str]:
        """Return the name of each axis."""
        return [self.features[j].name + end for j in self._used for end in self._axes(j)]

    def points(self, values: Array, as_sparse: bool | None = None) -> Any:
        """Return the rows' points. That of one row doesn't depend on the others."""
        starts = range(0, len(values), self._step)
        points = sparse.vstack([self._block(values[at : at + self._step]) for at in starts], "csr")
        return points if (self.is_sparse if as_sparse is None else as_sparse) else points.toarray()

    def _axes(self, j: int) -> list[str]:
        if self.features[j].form:
            return ["", " is blank"]
        if j in self._seen:
            return [*(f"#{token}" for token in self._seen[j].tolist()), " is unseen", " is blank"]
        return [*(f"={level}" for level in self.features[j].levels), " is unseen", " is blank"]

    def _tokens(self, values: Array, j: int) -> Array:
        """Return each row's tokens, padded with 0. A text with no word has one for its hash."""
        tokens = unpack_tokens(values[:, token_slots(self.features, j)])
        wordless = (tokens[:, 0] == 0) & ~np.isnan(values[:, j])
        tokens[wordless, 0] = 1 + values[wordless, j] % (FIRST_TRIGRAM - 1)
        return tokens[:, : max(1, np.count_nonzero(tokens.any(axis=0)))]

    def _seen_tokens(self, values: Array, j: int) -> Array:
        seen = np.zeros(N_TOKENS, bool)
        for start in range(0, len(values), self._step):
            seen[self._tokens(values[start : start + self._step], j)] = True
        return 1 + np.flatnonzero(seen[1:])

    def _text_terms(self, values: Array, j: int) -> tuple[Array, Array]:
        """Return a vector of length 1, which is spread evenly over the tokens."""
        tokens, seen = np.sort(self._tokens(values, j), axis=1), self._seen[j]
        axes = np.full(N_TOKENS, -1)
        axes[seen] = np.arange(len(seen))
        places = axes[tokens]
        known, sizes = places >= 0, np.count_nonzero(tokens, axis=1)
        counts = np.column_stack([known, sizes - known.sum(axis=1)])
        heights = np.sqrt(counts / np.maximum(sizes, 1)[:, None])
        return np.column_stack([places, np.full(len(values), len(seen))]), heights

    def _block(self, values: Array) -> Any:
        n = len(values)
        scaled = self._plain.points(values[:, self._numbers]).T if self._numbers else ()
        scores = dict(zip(self._numbers, scaled, strict=True))
        firsts = np.searchsorted(self.owners, [*self._used, len(self.features)])
        places, heights = [], []
        for j, first, end in zip(self._used, firsts, firsts[1:], strict=False):
            blank = np.isnan(values[:, j])
            if j in scores:
                local, terms = np.zeros(n), scores[j].astype(np.float64)
            elif j in self._seen:
                local, terms = self._text_terms(values, j)
            else:
                local, terms = np.nan_to_num(values[:, j]), ~blank
            places += [(first + local).astype(np.int32), np.full(n, end - 1, np.int32)]
            heights += [part * (_HEIGHT * self._weights[j]) for part in (terms, blank)]
        dense = np.column_stack(heights).astype(np.float32)
        present = dense != 0
        starts = np.r_[0, np.count_nonzero(present, axis=1).cumsum()].astype(np.int32)
        stored = dense[present], np.column_stack(places)[present], starts
        return sparse.csr_array(stored, shape=(n, len(self.owners)))
