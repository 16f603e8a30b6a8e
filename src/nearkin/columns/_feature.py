"""How a column's cells become floats, the same way in the first table and ever after."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from nearkin.base._messages import quoted
from nearkin.base._validation import Array
from nearkin.columns._tokens import unpack_tokens
from nearkin.tables import Column

KINDS: dict[str, type["Feature"]] = {}


class Reading(NamedTuple):
    """A column as floats: one for each row, or a line of its feature's ``width``.

    The first is NaN for a missing cell, and is equal for equal cells. ``strange`` lists the rows
    whose cell doesn't parse, or is a category that the first table never had.
    """

    values: Array
    strange: Array = np.empty(0, np.intp)


class Part(NamedTuple):
    """Something that a space can measure in a cell: the float at ``slot`` of its reading.

    A "level" is a place in ``levels``, of which the first ``n_encoded`` are common enough to tell
    apart. "Tokens" are packed into all the floats from ``slot`` on. A "vector" is
    those floats themselves, ``n_encoded`` of them, centred and with variances that add up to 1.

    Only a learned distance uses a part that is made from that float by ``derive``, and only if
    the floats range over more than ``least_range``.
    """

    name: str
    scale: Literal["number", "level", "tokens", "vector"]
    slot: int = 0
    levels: Sequence[str] = ()
    n_encoded: int = 0
    derive: Callable[[Array], Array] | None = None
    least_range: float = -1

    @property
    def axes(self) -> list["Part"]:
        """Each number of a vector, as a part of its own."""
        n = self.n_encoded if self.scale == "vector" else 0
        return [Part(f"{self.name} {at}", "number", self.slot + at) for at in range(n)]


@dataclass(frozen=True)
class Feature:
    """A column that can be compared. Each kind is a subclass, whose fields are saved as JSON.

    ``markers`` are further cells that mean "missing". Only a learned distance can use a feature
    that is not ``in_plain``.
    """

    kind: ClassVar[str]
    plural: ClassVar[str]
    precedence: ClassVar[int] = 0  # Of the kinds that hold a column's cells, the lowest gets it.
    width: ClassVar[int] = 1
    can_be_filled: ClassVar[bool] = True

    name: str
    markers: Sequence[str] = ()
    in_plain: bool = True

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    @classmethod
    def holds(cls, column: Column) -> bool:
        """Say whether the cells of a column, which are not all missing, are of this kind."""
        return False

    @classmethod
    def fit(cls, column: Column) -> tuple[Self, Array, list[str]]:
        """Settle how a column is read. Also return its floats, and notes on what is odd in it."""
        feature = cls(column.name, column.markers)
        return feature, feature.read(column).values, []

    def read(self, column: Column) -> Reading:
        """Read any table's column, each cell by itself."""
        raise NotImplementedError

    def read_plain(self, cell: str | float) -> float | None:
        """Return at once what `read` gives for a cell that needs no thought, or else None."""
        return None

    @property
    def parts(self) -> list[Part]:
        """What can be measured in those floats."""
        raise NotImplementedError

    @property
    def content(self) -> str:
        """What messages say that the column holds."""
        return self.plural

    def shown(self, column: Column) -> Column:
        """Return the cells that a model keeps, to show its rows by."""
        return column

    def marked(self, column: Column) -> Column:
        """Return any table's column with the cells missing that would be in the first."""
        return column.with_missing(self.markers)

    def without_cells(self) -> Self:
        """Return the feature of a column that goes unused, with none of that column's cells."""
        return self

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, **asdict(self)}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(**{name: value for name, value in fields.items() if name != "kind"})


def kind_of(column: Column) -> type[Feature] | None:
    """Return the kind that a column's cells show. Labels and free text show none."""
    kinds = [] if column.missing.all() else sorted(KINDS.values(), key=lambda k: k.precedence)
    return next((kind for kind in kinds if kind.holds(column)), None)


class Features(tuple[Feature, ...]):
    """Features whose floats share a matrix: the first float of each, and then all further ones."""

    @cached_property
    def slots(self) -> list[list[int]]:
        """The matrix's columns that hold each feature."""
        ends = np.cumsum([len(self), *(feature.width - 1 for feature in self)]).tolist()
        return [[j, *range(ends[j], ends[j + 1])] for j in range(len(self))]

    @cached_property
    def width(self) -> int:
        return sum(feature.width for feature in self)

    @cached_property
    def parts(self) -> list[tuple[int, Part]]:
        """The parts that are not derived, each after the position of its feature."""
        return [(j, p) for j, feature in enumerate(self) for p in feature.parts if not p.derive]

    @cached_property
    def named_parts(self) -> list[dict[str, Part]]:
        """All the parts of each feature, and their axes."""
        return [{p.name: p for part in each.parts for p in (part, *part.axes)} for each in self]

    def stack(
        self, readings: Mapping[str, Array], n_rows: int, rows: Array | slice = slice(None)
    ) -> Array:
        """Return the matrix of some ``rows`` of some readings. The other features are missing."""
        values = np.full((n_rows, self.width), np.nan)
        for feature, slots in zip(self, self.slots, strict=True):
            if (read := readings.get(feature.name)) is not None:
                values[:, slots[0] if read.ndim == 1 else slots] = read[rows]
        return values

    def measure(self, values: Array, position: int, part: Part) -> Array:
        """Return a part of one feature: each row's number, code, vector or padded tokens.

        A missing vector is the mean one.
        """
        slots = self.slots[position][part.slot :]
        if part.scale == "tokens":
            return unpack_tokens(values[:, slots])
        if part.scale == "vector":
            return np.nan_to_num(values[:, slots[0] : slots[-1] + 1].astype(np.float32), copy=False)
        column: Array = values[:, slots[0]]
        if part.derive is None:
            return column
        is_blank = np.isnan(column)
        return np.where(is_blank, np.nan, part.derive(np.where(is_blank, 0, column)))


def cite_cells(column: Column, rows: Array, first_row: int = 1) -> str:
    """Quote the first few distinct cells at these rows, each with its row number."""
    cited: dict[str, int] = {}
    for row, text in zip(rows[:1000].tolist(), column.take(rows[:1000]).text, strict=True):
        cited.setdefault(text, row + first_row)
    shown = [f"{quoted(text)} (row {row})" for text, row in list(cited.items())[:5]]
    return ", ".join(shown) + (" and others" if len(cited) > len(shown) else "")
