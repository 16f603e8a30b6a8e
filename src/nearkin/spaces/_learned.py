"""A learned distance: rows are near if their cells are alike, and for classes their scores too."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.base._validation import Array
from nearkin.columns import Features
from nearkin.search._machine import thread_count
from nearkin.spaces._ensemble import Ensemble, probabilities
from nearkin.spaces._space import Content, Space
from nearkin.spaces._terms import Sparse, Terms, padded, project

_BLOCK_TERMS = 500_000
_NANOSECONDS_A_ROW = 10_000


class Placed(NamedTuple):
    """Rows' points and, where amounts are adjusted, each row's expected amount or log amount."""

    points: Array
    expected: Array | None


@dataclass(eq=False)
class LearnedSpace(Space):
    """A row's point is its terms times ``matrix``, and for classes then its ``scores``.

    Those are the roots of the ensemble's probabilities, times ``class_axes``. An amount has one
    score, which is no part of the point: it says how far to adjust a neighbour.
    """

    terms: Terms
    matrix: Array
    ensemble: Ensemble | None
    class_axes: Array | None = None

    @property
    def n_scores(self) -> int:
        return (
            int(self.ensemble is not None) if self.class_axes is None else self.class_axes.shape[1]
        )

    @property
    def n_axes(self) -> int:
        return int(self.matrix.shape[1] + self.n_scores * (self.class_axes is not None))

    @cached_property
    def _map(self) -> Array:
        return padded(self.matrix)

    def points(self, values: Array) -> Array:
        return self.place(values).points

    def place(
        self, values: Array, folds: Array | None = None, scores: Array | None = None
    ) -> Placed:
        """Place new rows; or rows that members of the ensemble have seen, given their ``folds``.

        Rows whose ``scores`` are known need no ensemble.
        """
        table = self._table(values, folds, self.matrix.shape[1], scores)
        if self.class_axes is not None or self.ensemble is None:
            return Placed(table, None)
        expected = table[:, -1].astype(np.float64) * self.ensemble.scale
        return Placed(np.ascontiguousarray(table[:, :-1]), expected)

    def scores(self, values: Array, folds: Array | None = None) -> Array:
        return self._table(values, folds, 0, None)

    def _table(
        self, values: Array, folds: Array | None, n_axes: int, scores: Array | None
    ) -> Array:
        """Return a line for each row: the first ``n_axes`` of its terms' map, and its scores."""
        table = np.empty((len(values), n_axes + self.n_scores), np.float32)

        def fill(block: slice) -> None:
            terms = self.terms.of(values[block])
            if n_axes:
                table[block, :n_axes] = project(terms, self._map)[:, :n_axes]
            if scores is not None:
                table[block, n_axes:] = scores[block]
            elif folds is None:
                table[block, n_axes:] = self._scores(terms, -1)
            else:
                for fold in np.unique(folds[block]).tolist():
                    rows = np.flatnonzero(folds[block] == fold)
                    table[block.start + rows, n_axes:] = self._scores(terms.take(rows), fold)

        step = 1 + _BLOCK_TERMS // (10 * len(self.terms.groups) + self.n_scores + 100)
        blocks = [slice(start, start + step) for start in range(0, len(values), step)]
        if len(blocks) > 1 and (n := thread_count(None, len(values) * _NANOSECONDS_A_ROW)) > 1:
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(n) as pool:
                list(pool.map(fill, blocks))
        else:
            list(map(fill, blocks))
        return table

    def _scores(self, terms: Sparse, fold: int) -> Array:
        if self.ensemble is None:
            return np.empty(0, np.float32)
        scores = self.ensemble.scores(terms, len(self.matrix), fold)
        if self.class_axes is None:
            return scores
        return project(Sparse.of(np.sqrt(probabilities(scores))), self.class_axes)

    def gaps(self, values: Array, others: Array) -> Array:
        """Return the square of how far each column moves one row from each of some others."""
        moves = self.terms.by_feature(np.vstack([values, others]), self.matrix)
        gaps = [(np.abs(each[1:] - each[0], dtype=np.float64) ** 2).sum(axis=1) for each in moves]
        return np.column_stack(gaps)

    def to_content(self) -> Content:
        manifest, arrays = self.ensemble.to_content() if self.ensemble else ({}, {})
        if self.class_axes is not None:
            arrays["class_axes"] = self.class_axes
        manifest["terms"] = list(map(asdict, self.terms.groups))
        return manifest, arrays | {"matrix": self.matrix}

    @classmethod
    def from_content(
        cls, features: Features, manifest: dict[str, Any], arrays: dict[str, Array]
    ) -> Self:
        terms = Terms.from_json(features, manifest["terms"])
        for name, array in arrays.items():
            is_map = name in ("matrix", "columns", "slopes")
            if (is_map and len(array) != len(terms.owners)) or not np.isfinite(array).all():
                raise ValueError(name)
        ensemble = Ensemble.from_content(manifest, arrays) if "members" in manifest else None
        return cls(terms, arrays["matrix"], ensemble, arrays.get("class_axes"))
