"""How a column's cells become floats, the same way in training and ever after."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nearkin.base._messages import Caution, count, listed, quoted
from nearkin.base._validation import Array
from nearkin.model._columns._levels import level_codes
from nearkin.model._columns._tokens import TOKEN_SLOTS, encode_texts
from nearkin.tables import (
    MISSING,
    Column,
    DateFormat,
    NumberFormat,
    Parsed,
    currencies,
    folded,
    spelling,
)

MAX_LEVELS = 256
Format = NumberFormat | DateFormat


class Reading(NamedTuple):
    """A column as floats.

    ``values`` is NaN where the cell is missing or strange. ``strange`` lists the rows whose cell
    doesn't parse, or is a category that training never saw.
    """

    values: Array
    strange: Array


@dataclass(frozen=True)
class Feature:
    """A column that the model can read.

    A number is itself and a date is its seconds, each read by ``form``. A category is its place in
    ``levels``. The first ``n_encoded`` levels get an axis each; the others are too rare to tell
    apart. A text is a hash of itself, and has its tokens in further columns: see `token_slots`.

    Only a learned distance can use a feature that is not ``in_plain``. A date that is
    ``calendar_only`` counts by its weekday, month and hour, and not by how late it is.
    """

    name: str
    kind: str
    levels: list[str] = field(default_factory=list)
    n_encoded: int = 0
    markers: tuple[str, ...] = ()
    form: Format | None = None
    in_plain: bool = True
    calendar_only: bool = False

    @property
    def is_category(self) -> bool:
        return self.kind == "category"

    @cached_property
    def _codes(self) -> tuple[dict[str, int], dict[str, int]]:
        return level_codes(self.levels)

    def code(self, label: str) -> int | None:
        """Return a label's place among the levels. Its case is forgiven where only one fits."""
        spelt, forgiving = self._codes
        code = spelt.get(spelling(label))
        return forgiving.get(folded(label)) if code is None and label not in MISSING else code

    def marked(self, column: Column) -> Column:
        """Return any table's column with the cells missing that would be in training."""
        return column.with_missing(self.markers, MISSING.intersection(self.levels))

    def read_categories(self, column: Column) -> Reading:
        """Read any table's column as this one was read in training."""
        labels, codes = self.marked(column).categories()
        known = np.array([*map(self.code, labels), None], float)
        gaps = MISSING.difference(column.not_missing)
        is_gap = np.array([*(label in gaps for label in labels), True])
        return Reading(known[codes], np.flatnonzero((np.isnan(known) & ~is_gap)[codes]))

    def read_text(self, column: Column) -> Reading:
        """Read a column as a hash and tokens for each row."""
        labels, codes = self.marked(column).categories()
        encoded = encode_texts([*labels, ""])
        encoded[[label in MISSING for label in [*labels, ""]]] = np.nan
        return Reading(encoded[codes], np.empty(0, np.intp))


def token_slots(features: list[Feature], position: int) -> range:
    """Return the columns for a feature's tokens, which follow those of all the features."""
    first = len(features) + TOKEN_SLOTS * sum(each.kind == "text" for each in features[:position])
    return range(first, first + TOKEN_SLOTS * (features[position].kind == "text"))


def blank_values(features: list[Feature], n_rows: int) -> Array:
    """Return rows of floats in which every feature is missing."""
    return np.full((n_rows, token_slots(features, len(features) - 1).stop), np.nan)


def place(values: Array, features: list[Feature], position: int, read: Array) -> None:
    """Write what one feature has read into rows of floats."""
    if read.ndim == 1:
        values[:, position] = read
    else:
        values[:, [position, *token_slots(features, position)]] = read


def read_quantity(column: Column, kind: str) -> tuple[Feature, Parsed, list[str]]:
    """Settle how a training column writes its numbers or dates, read it, and say what is odd."""
    form = column.number_format() if kind == "number" else column.date_format()
    parsed, name = column.parse(form), quoted(column.name)
    notes = [parsed.note] if parsed.note else []
    if len(parsed.bad):
        notes.append(
            Caution(
                f"Column {name} holds {kind}s, so {count(len(parsed.bad), 'other cell')} "
                f"counted as missing: {cite_cells(column, parsed.bad)}."
            )
        )
    if len(parsed.contrary) and form.convention:
        notes.append(
            Caution(
                f"Column {name} has {form.describe()}, but these can only be read with "
                f"{form.reversed().describe()}: {cite_cells(column, parsed.contrary)}."
            )
        )
    if isinstance(form, NumberFormat) and parsed.note and not form.currency:
        sample = column.take(slice(None, None, len(column) // 10_000 + 1)).text.tolist()
        if len(found := currencies(sample)) > 1:
            notes.append(Caution(f"Column {name} mixes {listed(found)}, which are not converted."))
    return Feature(column.name, kind, markers=column.markers, form=form), parsed, notes


def cite_cells(column: Column, rows: Array, first_row: int = 1) -> str:
    """Quote the first few distinct cells at these rows, each with its row number."""
    cited: dict[str, int] = {}
    for row, text in zip(rows[:1000].tolist(), column.take(rows[:1000]).text, strict=True):
        cited.setdefault(text, row + first_row)
    shown = [f"{quoted(text)} (row {row})" for text, row in list(cited.items())[:5]]
    return ", ".join(shown) + (" and others" if len(cited) > len(shown) else "")
