"""Read a new table as the training table was read, and warn of what differs."""

import difflib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.base._messages import Caution, Option, announce, count, listed, quoted
from nearkin.base._validation import Array
from nearkin.model._columns._features import (
    Feature,
    Format,
    Reading,
    blank_values,
    cite_cells,
    place,
)
from nearkin.model._predict._conventions import read_by_row
from nearkin.model._state import State
from nearkin.tables import (
    Column,
    DateFormat,
    Dialect,
    Expected,
    NumberFormat,
    ReadOptions,
    Table,
    folded,
    last_word,
    loose_key,
    match_names,
    name_key,
    read_batches,
    unit_of,
)

_OPTIONS = {"number": "decimal", "date": "date_order"}


class Wording(NamedTuple):
    """What messages call the user of the columns, the first table, and the reading of it."""

    user: str = "the model"
    table: str = "the training table"
    seen_in: str = "training"
    knows: str = "The model knows"


@dataclass(frozen=True)
class Schema:
    """How a first table was read. A second must have the columns that are ``needed``.

    ``given`` has the options ``decimal`` and ``date_order``, if the first was read with them.
    """

    header: list[str]
    has_header: bool
    dialect: Dialect
    given: dict[str, str]
    features: list[Feature]
    needed: set[str]
    target: Feature | None = None
    wording: Wording = Wording()  # noqa: RUF009

    @classmethod
    def of(cls, state: State) -> Self:
        """Return the schema of a model's training table."""
        features = state.rows.features
        weighted = zip(features, state.settings.column_weights, strict=True)
        needed = {feature.name for feature, weight in weighted if weight}
        read = state.header, state.has_header, state.dialect, state.given
        return cls(*read, features, needed, state.target)


class Matcher:
    """A schema's columns in the batches of one table. Each kind of warning is given once.

    ``first_row`` is the number that messages give to the first row of the current batch.
    """

    def __init__(
        self,
        schema: Schema | State,
        reading: dict[str, Any],
        on_notes: Callable[[Iterable[str]], None] = announce,
    ) -> None:
        self.first_row = 1
        self._schema = schema = Schema.of(schema) if isinstance(schema, State) else schema
        self._on_notes = on_notes
        self._warned: set[tuple[str, str]] = set()
        self._needed = schema.needed
        self._targets = [schema.target] if schema.target else []
        features = [*self._targets, *schema.features]
        self._expected = Expected(
            schema.header,
            schema.target.name if schema.target else "",
            schema.has_header,
            schema.dialect,
            {feature.name for feature in features if feature.form},
            {f.name: set(map(folded, f.levels)) for f in features if f.is_category},
        )
        options = ReadOptions.from_keywords(reading, ("coverage", "row"))
        self._options = replace(options, known_names=schema.header, expected=self._expected)
        self._shown: dict[str, str] = {}

    def batches(self, source: Any) -> Iterator[Table]:
        """Yield the batches of a table, keeping count of its rows for messages."""
        for batch in read_batches(source, self._options):
            self._on_notes(batch.notes)
            first_row = self.first_row
            yield batch
            self.first_row = first_row + len(batch)

    def columns(self, batch: Table, with_target: bool = False) -> dict[str, Column]:
        """Find the training table's columns: by name or, failing headers, by position."""
        schema = self._schema
        pairs = match_names(schema.header, batch.names)
        found = {name: batch.column(pairs[name]) for name in schema.header if name in pairs}
        if not (batch.has_header and (schema.has_header or self._needed <= found.keys())):
            found = self._by_position(batch)
        needed = {*self._needed, *[self._expected.target] * with_target}
        if absent := [name for name in schema.header if name in needed and name not in found]:
            first, *others = absent
            raise ValueError(
                f"{batch.name} has no column {quoted(first)}, which {schema.wording.user} needs. "
                f"{_hint(batch, first, set(pairs.values()))}."
                + (f" It also lacks {listed(others)}." if others else "")
            )
        return found

    def _by_position(self, batch: Table) -> dict[str, Column]:
        schema, columns = self._schema, batch.columns
        if len(columns) > len(schema.header):  # Stray separators, or columns that were empty then.
            if not (schema.has_header or batch.has_header) and {*schema.header} <= {*batch.names}:
                columns = [c for c in columns if c.name in schema.header or not c.is_empty]
            else:
                columns = [column for column in columns if not column.is_empty]
        names = self._expected.by_position(len(columns))
        if names is None:
            raise ValueError(
                f"{batch.name} has {count(len(batch.columns), 'column')}, and no names to match "
                f"them by. It needs {schema.wording.table}'s {len(schema.header)} "
                f"({listed(schema.header)}), in that order"
                f"{', with or without the target' * len(self._targets)}."
            )
        if schema.has_header or batch.has_header:
            message = (
                f"Only one of the two tables has a header, so the columns of {batch.name} are "
                f"matched to {schema.wording.user}'s by position."
            )
            self._warn("", "header", Caution(message))
        return dict(zip(names, columns, strict=True))

    def values(self, batch: Table, rows: slice = slice(None)) -> Array:
        """Return a column of floats for each feature. Those of no weight may be absent."""
        return self._read(batch, rows, with_target=False)[0]

    def labelled(self, batch: Table) -> tuple[Array, Reading]:
        """Return `values`, and the target."""
        values, readings = self._read(batch, slice(None), with_target=True)
        return values, readings[self._expected.target]

    def _read(
        self, batch: Table, rows: slice, with_target: bool
    ) -> tuple[Array, dict[str, Reading]]:
        schema, found = self._schema, self.columns(batch, with_target)
        features = [f for f in schema.features + self._targets * with_target if f.name in found]
        whole = {f.name: f.marked(found[f.name]) for f in features}
        columns = {name: column.take(rows) for name, column in whole.items()}
        readings = {f.name: f.read_categories(columns[f.name]) for f in features if f.is_category}
        readings |= {f.name: f.read_text(columns[f.name]) for f in features if f.kind == "text"}
        for kind in _OPTIONS:
            if alike := [feature for feature in features if feature.kind == kind]:
                forms = [self._format(feature, whole[feature.name], batch) for feature in alike]
                readings |= self._read_alike(alike, [columns[f.name] for f in alike], forms, batch)
        values = blank_values(schema.features, len(range(len(batch))[rows]))
        for j, feature in enumerate(schema.features):
            if feature.name in readings:
                reading = readings[feature.name]
                self._check(feature, columns[feature.name], reading)
                place(values, schema.features, j, reading.values)
                if feature.is_category:
                    values[reading.strange, j] = len(feature.levels)
        return values, readings

    def _given(self, kind: str) -> str | None:
        """Return the convention that the user gives, unless training was given the same."""
        given = getattr(self._options, _OPTIONS[kind])
        return None if given == self._schema.given.get(_OPTIONS[kind]) else given

    def _format(self, feature: Feature, column: Column, batch: Table) -> Format:
        """Return the training format, with what the user gives or the source declares."""
        form = feature.form
        assert form is not None
        if isinstance(form, DateFormat) and column.declared.date_pattern:
            form = replace(form, pattern=column.declared.date_pattern)
        elif isinstance(form, NumberFormat) and not form.unit:
            word = last_word(feature.name)  # 39.1 mm is at home in a column called length_mm.
            if word.isalpha() and word not in (feature.name.casefold(), "k"):
                form = replace(form, unit=word)
        if convention := self._given(feature.kind) or form.convention:
            return form.following(convention)
        # Training showed nothing, so only the new file can. What it once shows holds throughout.
        if feature.name not in self._shown:
            with suppress(ValueError):  # Its own row may still settle a cell.
                if isinstance(form, DateFormat):
                    shown = column.date_format().order
                elif batch.dialect.delimiter in (",", None) and not self._options.decimal:
                    shown = "."
                else:
                    shown = column.number_format().decimal
                self._shown |= {feature.name: shown} if shown else {}
        return form.following(self._shown.get(feature.name))

    def _read_alike(
        self, features: list[Feature], columns: list[Column], forms: list[Format], batch: Table
    ) -> dict[str, Reading]:
        names, kind = [feature.name for feature in features], features[0].kind
        if self._given(kind):
            parsed = (column.parse(form) for column, form in zip(columns, forms, strict=True))
            return {
                n: Reading(each.values, each.bad) for n, each in zip(names, parsed, strict=True)
            }
        readings, departs, undecided = read_by_row(columns, forms)
        for column, form, rows in zip(columns, forms, undecided, strict=True):
            if len(rows) and form.convention is None:
                cell = column.take(rows[:1]).text[0]
                raise ValueError(f"In column {quoted(column.name)}, {form.ambiguity(cell)}.")
            # Earlier batches may have had such cells too.
            if departs and (len(rows) or self.first_row > len(batch)):
                other = form.reversed()
                remedy = Option(_OPTIONS[kind], other.convention)
                cells = f", such as {cite_cells(column, rows, self.first_row)}," * bool(len(rows))
                message = (
                    f"Some rows of {batch.name} have {other.describe()}. Cells with two "
                    f"readings{cells} are still read with {form.describe()}, unless their own row "
                    f"shows otherwise. If that is wrong, give {remedy.flag}."
                )
                self._warn("", kind, Caution(message, remedy))
        return dict(zip(names, readings, strict=True))

    def _check(self, feature: Feature, column: Column, reading: Reading) -> None:
        name = quoted(column.name)
        if len(reading.strange):
            cells = cite_cells(column, reading.strange, self.first_row)
            if feature.is_category:
                wording = self._schema.wording
                message = (
                    f"Column {name} has categories unseen in {wording.seen_in}, which match no "
                    f"row: {cells}. {wording.knows} {listed(feature.levels)}."
                )
            else:
                what = _unit_clash(feature, column.take(reading.strange[:1000]))
                message = f"Column {name} holds {what}, so these count as missing: {cells}."
            self._warn(feature.name, "strange", Caution(message))
        elif feature.in_plain and feature.name in self._needed and np.isnan(reading.values).all():
            rows = f"{count(len(column), 'row')} from row {self.first_row:,}"
            self._warn(feature.name, "blank", Caution(f"Column {name} is missing in {rows}."))

    def _warn(self, column: str, problem: str, note: Caution) -> None:
        if (column, problem) not in self._warned:
            self._warned.add((column, problem))
            self._on_notes([note])


def _unit_clash(feature: Feature, strange: Column) -> str:
    """Say what a column holds, and that it is not the unit of some cells, if they have one."""
    if isinstance(form := feature.form, NumberFormat):
        own = form.unit or form.currency
        if units := sorted(set(map(unit_of, strange.text.tolist())) - {own, ""}):
            held = f"numbers in {quoted(own)}" if own else "numbers with no unit"
            return f"{held}, and {listed(units, 3)} can't be converted"
    return f"{feature.kind}s"


def _hint(batch: Table, name: str, taken: set[str]) -> str:
    others = [other for other in batch.names if other not in taken]
    if len(alike := [other for other in others if loose_key(other) == loose_key(name)]) > 1:
        return f"It could be any of {listed(alike)}"
    keys = {name_key(other): other for other in others}
    close = difflib.get_close_matches(name_key(name), keys, n=1, cutoff=0.5)
    return f"Closest: {quoted(keys[close[0]])}" if close else f"It has {listed(batch.names)}"
