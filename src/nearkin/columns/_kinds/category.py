"""Labels, each of which is its place in a list."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from nearkin.base._validation import Array
from nearkin.columns._feature import Feature, Part, Reading
from nearkin.columns._levels import MAX_LEVELS, Levels, find_levels, gist
from nearkin.tables import MISSING, Column, folded, spelling

_FORGOTTEN = "(forgotten) "


@dataclass(frozen=True)
class Category(Feature):
    """A category. The ``levels`` after the first ``n_encoded`` are too rare to tell apart.

    A label that is none of them reads as one past the last. If the category is ``lenient``, it
    first tries those with its gist. If it is ``ordered``, the levels go from least to greatest.
    """

    kind, plural = "category", "categories"

    levels: list[str] = field(default_factory=list)
    n_encoded: int = 0
    lenient: bool = False
    ordered: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.n_encoded <= min(len(self.levels), MAX_LEVELS):
            raise ValueError("n_encoded")

    @classmethod
    def fit(cls, column: Column, levels: Levels | None = None) -> tuple[Self, Array, list[str]]:
        levels = levels or find_levels(column)
        feature = cls(column.name, column.markers, levels=levels.names, n_encoded=levels.n_common)
        return feature, levels.values, levels.notes(column.name)

    def read(self, column: Column) -> Reading:
        labels, codes = self.marked(column).categories()
        gaps, unseen = MISSING.difference(column.not_missing), len(self.levels)
        spelt, forgiving = self._codes

        def code(label: str) -> float:
            if (key := spelling(label)) in spelt:
                return spelt[key]
            if label in MISSING:
                return np.nan if label in gaps else unseen
            if (key := folded(label)) in forgiving:
                return forgiving[key]
            return self._by_gist.get(gist(label), unseen) if self.lenient else unseen

        values = np.array([*map(code, labels), np.nan])[codes]
        return Reading(values, np.flatnonzero(values == unseen))

    def read_plain(self, cell: str | float) -> float | None:
        return self._common.get(str(cell)) if isinstance(cell, (str, int)) else None

    @cached_property
    def _common(self) -> dict[str, float]:
        levels = self.levels[:MAX_LEVELS]
        codes = self.read(Column(self.name, levels)).values.tolist() if levels else []
        return {level: code for code, level in enumerate(levels) if codes[code] == code}

    @cached_property
    def _codes(self) -> tuple[dict[str, int], dict[str, int]]:
        """Each level's place by its spelling, and by its folded one where that is its alone."""
        keys, counts = map(folded, self.levels), self.folded_levels
        return (
            {spelling(level): code for code, level in enumerate(self.levels)},
            {key: code for code, key in enumerate(keys) if counts[key] == 1},
        )

    @cached_property
    def _by_gist(self) -> dict[str, int]:
        return {gist(level): code for code, level in reversed(list(enumerate(self.levels)))}

    @cached_property
    def heads(self) -> list[int]:
        """For each level, the first that is nearly the same, which is most often itself."""
        return [self._by_gist[gist(s)] if self.lenient else c for c, s in enumerate(self.levels)]

    @cached_property
    def folded_levels(self) -> Counter[str]:
        return Counter(map(folded, self.levels))

    @property
    def parts(self) -> list[Part]:
        return [Part("value", "level", 0, self.levels, self.n_encoded)]

    def marked(self, column: Column) -> Column:
        return column.with_missing(self.markers, MISSING.intersection(self.levels))

    def extended(self, column: Column) -> Self:
        """Return the feature with the unseen labels of another column, as rare levels."""
        unseen = self.marked(column).take(self.read(column).strange)
        return (
            replace(self, levels=self.levels + find_levels(unseen).names) if len(unseen) else self
        )

    def forgetting(self, codes: Iterable[int]) -> Self:
        """Return the feature without the names of some levels. The others keep their codes."""
        gone = set(codes)
        levels = [f"{_FORGOTTEN}{c}" if c in gone else name for c, name in enumerate(self.levels)]
        return replace(self, levels=levels)

    def without_cells(self) -> Self:
        return replace(self, levels=[], n_encoded=0)
