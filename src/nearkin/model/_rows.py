"""The training rows, as one table."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from nearkin.base._validation import Array
from nearkin.columns import Features
from nearkin.estimators._voting import ClassWeights
from nearkin.search import Filter
from nearkin.tables import Column


@dataclass(frozen=True, kw_only=True)
class TrainingSet:
    """Training rows, in a shuffled order that settles equal distances.

    Attributes
    ----------
    ids : ndarray of int
        What the other parts of a model call each row, wherever it stands: its number in the
        training table, from 1. Added rows count on from there.
    values, y : ndarray
        The features' floats; and class codes from 0, or amounts if ``n_classes`` is 0.
    groups : ndarray of int
        Equal for rows that must not predict each other, such as one person's.
    times : ndarray or None
        The rank of each row's time, if rows are predicted from earlier ones. Added rows are later
        than all that were there before them.
    folds, scores : ndarray or None
        Under a learned distance, the member of its ensemble that never saw each row, or -1 if none
        did; and the row's `LearnedSpace.scores` by that member, or by all.
    cells : dict
        Some columns as they were typed, each packed by `Column.pack`.
    """

    features: Features
    n_classes: int
    ids: Array
    values: Array
    y: Array
    groups: Array
    times: Array | None = None
    folds: Array | None = None
    scores: Array | None = None
    cells: dict[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def n_axes(self) -> int:
        return max(len(self.features), sum(part.n_encoded or 1 for _, part in self.features.parts))

    @property
    def arrays(self) -> dict[str, Array]:
        """The attributes that have an entry for each row."""
        names = "ids", "values", "y", "groups", "times", "folds", "scores"
        named = {name: getattr(self, name) for name in names}
        return {name: array for name, array in named.items() if array is not None}

    @cached_property
    def by_id(self) -> Array:
        """The rows' places, in the order of their ids."""
        return np.argsort(self.ids)

    def places(self, ids: Array) -> Array:
        """Return where the rows with these ids stand."""
        return np.asarray(self.by_id[np.searchsorted(self.ids, ids, sorter=self.by_id)])

    def y_of(self, ids: Array) -> Array:
        return np.asarray(self.y[self.places(ids)])

    @cached_property
    def _starts(self) -> dict[str, Array]:
        """Where each cell starts among its column's bytes, and where the last ends."""
        return {name: np.r_[0, np.flatnonzero(c == 0) + 1] for name, c in self.cells.items()}

    def take(self, places: Array | slice) -> Self:
        cells = {}
        for name, starts in self._starts.items():
            firsts, lengths = starts[:-1][places], starts[1:][places] - starts[:-1][places]
            shifts = np.repeat(firsts - (lengths.cumsum() - lengths), lengths)
            cells[name] = self.cells[name][shifts + np.arange(len(shifts))]
        taken = {name: array[places] for name, array in self.arrays.items()}
        return replace(self, cells=cells, **taken)  # type: ignore[arg-type]

    def followed_by(self, other: Self) -> Self:
        """Return these rows and then some others, which have the same columns."""
        cells = {name: np.concatenate([c, other.cells[name]]) for name, c in self.cells.items()}
        arrays = {name: np.concatenate([a, other.arrays[name]]) for name, a in self.arrays.items()}
        return replace(self, cells=cells, **arrays)  # type: ignore[arg-type]

    def text(self, name: str) -> Array:
        """Return one column as it was typed."""
        return Column.unpack(name, self.cells[name]).text

    def names(self, id_column: str | None) -> Array:
        """Return what each row is called: its cell in the id column, or else its number."""
        return self.text(id_column).astype(object) if id_column else self.ids

    def originals(self, places: Array) -> list[dict[str, str]]:
        """Return some rows as they were typed."""
        columns = [
            [self.cells[name][starts[at] : starts[at + 1] - 1].tobytes().decode() for at in places]
            for name, starts in self._starts.items()
        ]
        return [dict(zip(self.cells, cells, strict=True)) for cells in zip(*columns, strict=True)]

    def voters_for(self, places: Array) -> Filter:
        """Return who may predict some of these rows: other groups' rows, and any earlier ones."""
        other = self.groups, self.groups[places]
        if self.times is None:
            return Filter(other=other)
        return Filter(other=other, before=(self.times, self.horizons[places]))

    def folds_of(self, groups: Array) -> Array:
        """Return the fold of each of some groups, which is -1 for one that no member has seen."""
        return np.asarray(self._folds_by_group.take(groups, mode="clip"))

    @cached_property
    def _folds_by_group(self) -> Array:
        folds = np.full(self.groups.max() + 2, -1, np.int8)
        if self.folds is not None:
            np.maximum.at(folds, self.groups, self.folds)
        return folds

    @cached_property
    def horizons(self) -> Array:
        """Each row's time; or infinity, if it has no time or no other group has an earlier row."""
        if self.times is None:
            return np.full(len(self), np.inf)
        is_first = self.groups == self.groups[self.times.argmin()]
        earliest = np.where(is_first, self.times[~is_first].min(initial=np.inf), self.times.min())
        return np.where(self.times > earliest, self.times, np.inf)

    def class_weights(self, balance: float) -> ClassWeights | None:
        if not balance:
            return None
        sizes = np.maximum(np.bincount(self.y, minlength=self.n_classes), 1)
        return ClassWeights(np.ones(self.n_classes), sizes**balance)
