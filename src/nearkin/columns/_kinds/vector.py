"""Lists of numbers that all have one length, such as embeddings."""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nearkin.base._messages import Caution, count, quoted
from nearkin.base._validation import Array
from nearkin.columns._feature import Feature, Part, Reading, cite_cells
from nearkin.columns._levels import FEW_LEVELS
from nearkin.tables import Column

_SAMPLE = 200
_LEAST_SHARE = 0.8
_BLOCK_ROWS = 1000
_SHOWN = 60
_LARGEST = 1e100  # Its square is finite.
_FARTHEST = 1e15  # Far beyond any fitted row, and its square is finite in float32.


@dataclass(frozen=True, kw_only=True)
class Vector(Feature):
    """A hash of a list, and its numbers less the ``centre`` and divided by the ``spread``.

    All axes share that one scale, so distances keep their order, and the whole varies as much as
    one z-score.
    """

    kind, plural, can_be_filled = "vector", "vectors", False

    centre: Sequence[float]
    spread: float = 1.0

    @property
    def width(self) -> int:  # type: ignore[override]
        return 1 + len(self.centre)

    @property
    def content(self) -> str:
        return f"lists of {len(self.centre):,} numbers"

    @classmethod
    def holds(cls, column: Column) -> bool:
        return not column.kind and _usual_length(column) > 0

    @classmethod
    def fit(cls, column: Column) -> tuple[Self, Array, list[str]]:
        feature = cls(column.name, column.markers, centre=[0.0] * _usual_length(column))
        values, strange = feature._parse(column)
        present = values[~np.isnan(values[:, 0]), 1:]
        centre = present.mean(axis=0)
        present -= centre
        spread = float(np.sqrt(np.square(present, out=present).sum() / len(present)))
        feature = replace(feature, centre=centre.tolist(), spread=spread or 1.0)
        notes: list[str] = []
        if len(strange):
            note = (
                f"Column {quoted(column.name)} holds {feature.content}, so "
                f"{count(len(strange), 'other cell counts', 'other cells count')} as missing: "
                f"{cite_cells(column, strange)}."
            )
            notes.append(Caution(note))
        return feature, feature._scaled(values), notes

    def read(self, column: Column) -> Reading:
        values, strange = self._parse(column)
        return Reading(self._scaled(values), strange)

    @property
    def parts(self) -> list[Part]:
        return [Part("axis", "vector", 1, n_encoded=len(self.centre))]

    def shown(self, column: Column) -> Column:
        blocks = (column.take(slice(at, at + _BLOCK_ROWS)) for at in _starts(column))
        return Column(column.name, [_brief(cell) for each in blocks for cell in each.text.tolist()])

    def _parse(self, column: Column) -> Reading:
        column, strange = self.marked(column), []
        values = np.full((len(column), self.width), np.nan)
        for start in _starts(column):
            block = column.take(slice(start, start + _BLOCK_ROWS))
            cells = _cells(block)
            for at in np.flatnonzero(~block.missing).tolist():
                numbers, row = _numbers(cells[at]), start + at
                if numbers is not None and len(numbers) == len(self.centre):
                    values[row, 0], values[row, 1:] = _hash(numbers), numbers
                elif numbers is None or len(numbers):
                    strange.append(row)
        return Reading(values, np.array(strange, np.intp))

    def _scaled(self, values: Array) -> Array:
        axes = values[:, 1:]
        axes -= self.centre
        with np.errstate(over="ignore"):
            axes /= self.spread
        np.clip(axes, -_FARTHEST, _FARTHEST, out=axes)
        return values

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        feature = super().from_json(fields)
        if not (feature.spread > 0 and np.isfinite([feature.spread, *feature.centre]).all()):
            raise ValueError("centre")
        return feature


def _starts(column: Column) -> range:
    return range(0, len(column), _BLOCK_ROWS)


def _cells(column: Column) -> list[str | Array]:
    """Return the cells as text or, where a frame has arrays, as those, which need no parsing."""
    cells: list[str | Array] = column.text.tolist()
    for at, cell in enumerate([] if column.original is None else np.asarray(column.original.array)):
        if isinstance(cell, np.ndarray) and cell.ndim == 1 and cell.dtype.kind in "iuf":
            cells[at] = cell
    return cells


def _numbers(cell: str | Array) -> Array | None:
    """Read an array, or a list as Python, JSON or NumPy spells it, if all of it is finite."""
    if not isinstance(cell, str):
        numbers = cell.astype(np.float64)
    elif cell.startswith("[") and cell.endswith("]"):
        items = cell[1:-1].split("," if "," in cell else None)
        try:
            numbers = np.fromiter(map(float, items), np.float64, len(items))
        except ValueError:
            return None
    else:
        return None
    return numbers if (np.abs(numbers) < _LARGEST).all() else None


def _hash(numbers: Array) -> int:
    data = (numbers + 0.0).astype("<f8").tobytes()
    return zlib.crc32(data) << 20 ^ zlib.adler32(data)


def _usual_length(column: Column) -> int:
    """Return the length of nearly all of a column's lists, or 0 if they are no vectors."""
    cells = [cell for cell in column.sample(_SAMPLE).text.tolist() if cell != "[]"]
    lengths = Counter(len(each) for each in map(_numbers, cells) if each is not None)
    length, n = lengths.most_common(1)[0] if lengths else (0, 0)
    are_bands = length == 2 and len(set(cells)) <= min(FEW_LEVELS, len(cells) / 2)  # As [18, 25].
    return length if length > 1 and n >= _LEAST_SHARE * len(cells) and not are_bands else 0


def _brief(cell: str) -> str:
    if len(cell) <= _SHOWN:
        return cell
    return f"{', '.join(cell[:_SHOWN].replace(',', ' ').split()[:-1])}, ...]"
