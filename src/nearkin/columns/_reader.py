"""Read a further table as the first was read, and warn of what differs."""

import difflib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nearkin.base._messages import Caution, Option, announce, count, listed, quoted
from nearkin.base._validation import Array
from nearkin.columns._conventions import read_by_row
from nearkin.columns._feature import Feature, Reading, cite_cells
from nearkin.columns._kinds.category import Category
from nearkin.columns._quantity import Format, Quantity
from nearkin.columns._schema import Schema
from nearkin.tables import (
    Column,
    DateFormat,
    NumberFormat,
    ReadOptions,
    Table,
    last_word,
    loose_key,
    match_names,
    name_key,
    read_batches,
    unit_of,
)

_OPTIONS = {"number": "decimal", "date": "date_order"}


class Batch(NamedTuple):
    """Some rows of a table, from number ``first_row`` on, with the schema's names for its columns.

    ``values`` has the features' floats, and ``target`` is read only on request. ``strange`` lists,
    for each column that has any, the rows whose cell doesn't parse or is an unseen category.
    """

    table: Table
    first_row: int
    columns: dict[str, Column]
    values: Array
    target: Reading | None = None
    strange: Mapping[str, Array] = {}


class Reader:
    """Reads one table by a schema. Each kind of warning is given once."""

    def __init__(
        self,
        schema: Schema,
        reading: dict[str, Any],
        on_notes: Callable[[Iterable[str]], None] = announce,
        with_target: bool = False,
    ) -> None:
        self._schema, self._on_notes = schema, on_notes
        self._user = "the model" if schema.target else "the comparison"
        targets = [schema.target] if schema.target else []
        self._features = [*schema.features, *targets * with_target]
        self._needed = {*schema.needed, *(target.name for target in targets * with_target)}
        self._expected = schema.expected
        if reading:
            ReadOptions.from_keywords(
                reading, ("coverage", "row", "same", "before", "by", "report")
            )
        self._options = ReadOptions(**reading, expected=self._expected)
        self._warned: set[tuple[str, str]] = set()
        self._shown: dict[str, str] = {}

    def tables(self, source: Any) -> Iterator[tuple[Table, int]]:
        """Yield a table in batches that are not read yet, each with the number of its first row."""
        first_row = 1
        for table in read_batches(source, self._options):
            self._on_notes(table.notes)
            yield table, first_row
            first_row += len(table)

    def batches(self, source: Any) -> Iterator[Batch]:
        return (self.read(table, first_row) for table, first_row in self.tables(source))

    def columns(self, batch: Table) -> dict[str, Column]:
        """Find the first table's columns: by name or, failing headers, by position."""
        schema = self._schema
        pairs = match_names(schema.header, batch.with_ids().names)
        found = {name: batch.column(pairs[name]) for name in schema.header if name in pairs}
        if not (batch.has_header and (schema.has_header or found.keys() >= {*schema.needed})):
            found = self._by_position(batch)
        if absent := [name for name in schema.header if name in self._needed and name not in found]:
            first, *others = absent
            raise ValueError(
                f"{batch.name} has no column {quoted(first)}, which {self._user} needs. "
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
                f"them by. It needs {schema.name}'s {len(schema.header)} "
                f"({listed(schema.header)}), in that order"
                f"{', with or without the target' * bool(schema.target)}."
            )
        if schema.has_header or batch.has_header:
            message = (
                f"Only one of the two tables has a header, so the columns of {batch.name} are "
                f"matched to {self._user}'s by position."
            )
            self._warn("", "header", Caution(message))
        return dict(zip(names, columns, strict=True))

    def read(self, table: Table, first_row: int, rows: slice = slice(None)) -> Batch:
        """Read some rows of a batch, of which the first has this number."""
        schema, whole = self._schema, self.columns(table)
        columns = whole if rows == slice(None) else {n: c.take(rows) for n, c in whole.items()}
        features = [feature for feature in self._features if feature.name in columns]
        plain = self._plain_cells(features, columns) if len(table) == 1 else {}
        features = [feature for feature in features if feature.name not in plain]
        readings = {f.name: f.read(columns[f.name]) for f in features if f.kind not in _OPTIONS}
        for kind in _OPTIONS:
            if alike := [f for f in features if f.kind == kind and isinstance(f, Quantity)]:
                forms = [self._format(f, f.marked(whole[f.name]), table) for f in alike]
                marked = [f.marked(columns[f.name]) for f in alike]
                parsed = self._parse(kind, marked, forms, table, first_row)
                for each, column, reading in zip(alike, marked, parsed, strict=True):
                    readings[each.name] = each.finish(column, reading)
        for feature in schema.features:
            if feature.name in readings:
                self._check(feature, columns[feature.name], readings[feature.name], first_row)
        floats = {name: reading.values for name, reading in readings.items()}
        values = schema.features.stack(floats, len(range(len(table))[rows]))
        if plain:
            cells = [plain.get(feature.name) for feature in schema.features]
            places = [j for j, cell in enumerate(cells) if cell is not None]
            values[0, places] = [cells[j] for j in places]
        strange = {name: each.strange for name, each in readings.items() if len(each.strange)}
        target = readings.get(self._expected.target)
        return Batch(table, first_row, columns, values, target, strange)

    def _plain_cells(self, features: list[Feature], columns: dict[str, Column]) -> dict[str, float]:
        """Read what needs no arrays in a single row, which a service asks for again and again."""
        cells, unsettled = {}, set(filter(self._given, _OPTIONS))
        for feature in features:
            cell = None if feature is self._schema.target else columns[feature.name].only
            if cell is not None and (value := feature.read_plain(cell)) is not None:
                cells[feature.name] = value
            elif feature.kind in _OPTIONS:  # How it is written may show in the others of its kind.
                unsettled.add(feature.kind)
        for feature in features if unsettled else ():
            if feature.kind in unsettled and isinstance(columns[feature.name].only, str):
                cells.pop(feature.name, None)
        return cells

    def _given(self, kind: str) -> str | None:
        """Return the convention that the user gives, unless the first table was given the same."""
        given = getattr(self._options, _OPTIONS[kind])
        return None if given == self._schema.given.get(_OPTIONS[kind]) else given

    def _format(self, feature: Quantity, column: Column, batch: Table) -> Format:
        """Return the schema's format, with what the user gives or the source declares."""
        form = feature.form
        if isinstance(form, DateFormat) and column.declared.date_pattern:
            form = replace(form, pattern=column.declared.date_pattern)
        elif isinstance(form, NumberFormat) and not form.unit:
            word = last_word(feature.name)  # 39.1 mm is at home in a column called length_mm.
            if word.isalpha() and word not in (feature.name.casefold(), "k"):
                form = replace(form, unit=word)
        if convention := self._given(feature.kind) or form.convention:
            return form.following(convention)
        # The first table showed nothing, so only this can. What it once shows holds throughout.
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

    def _parse(
        self, kind: str, columns: list[Column], forms: list[Format], batch: Table, first_row: int
    ) -> list[Reading]:
        if self._given(kind):
            return [Reading(each.values, each.bad) for each in map(Column.parse, columns, forms)]
        readings, departs, undecided = read_by_row(columns, forms)
        for column, form, rows in zip(columns, forms, undecided, strict=True):
            if len(rows) and form.convention is None:
                cell = column.take(rows[:1]).text[0]
                raise ValueError(f"In column {quoted(column.name)}, {form.ambiguity(cell)}.")
            # Earlier batches may have had such cells too.
            if departs and (len(rows) or first_row > len(batch)):
                other = form.reversed()
                remedy = Option(_OPTIONS[kind], other.convention)
                cells = f", such as {cite_cells(column, rows, first_row)}," * bool(len(rows))
                message = (
                    f"Some rows of {batch.name} have {other.describe()}. Cells with two "
                    f"readings{cells} are still read with {form.describe()}, unless their own row "
                    f"shows otherwise. If that is wrong, give {remedy.flag}."
                )
                self._warn("", kind, Caution(message, remedy))
        return readings

    def _check(self, feature: Feature, column: Column, reading: Reading, first_row: int) -> None:
        name, schema = quoted(column.name), self._schema
        if schema.target and feature.name not in self._needed:
            return
        if len(reading.strange):
            cells = cite_cells(column, reading.strange, first_row)
            if isinstance(feature, Category):
                message = (
                    f"Column {name} has categories unseen in "
                    f"{'training' if schema.target else schema.name}, which match no row: {cells}. "
                    f"{'The model knows' if schema.target else 'It has'} {listed(feature.levels)}."
                )
            else:
                what = _unit_clash(feature, column.take(reading.strange[:1000]))
                message = f"Column {name} holds {what}, so these count as missing: {cells}."
            self._warn(feature.name, "strange", Caution(message))
        elif feature.in_plain and feature.name in self._needed and np.isnan(reading.values).all():
            rows = f"{count(len(column), 'row')} from row {first_row:,}"
            self._warn(feature.name, "blank", Caution(f"Column {name} is missing in {rows}."))

    def _warn(self, column: str, problem: str, note: Caution) -> None:
        if (column, problem) not in self._warned:
            self._warned.add((column, problem))
            self._on_notes([note])


def _unit_clash(feature: Feature, strange: Column) -> str:
    """Say what a column holds, and that it is not the unit of some cells, if they have one."""
    if isinstance(feature, Quantity) and isinstance(form := feature.form, NumberFormat):
        own = form.unit or form.currency
        if units := sorted(set(map(unit_of, strange.text.tolist())) - {own, ""}):
            held = f"numbers in {quoted(own)}" if own else "numbers with no unit"
            return f"{held}, and {listed(units, 3)} can't be converted"
    return feature.content


def _hint(batch: Table, name: str, taken: set[str]) -> str:
    others = [other for other in batch.names if other not in taken]
    if len(alike := [other for other in others if loose_key(other) == loose_key(name)]) > 1:
        return f"It could be any of {listed(alike)}"
    keys = {name_key(other): other for other in others}
    close = difflib.get_close_matches(name_key(name), keys, n=1, cutoff=0.5)
    return f"Closest: {quoted(keys[close[0]])}" if close else f"It has {listed(batch.names)}"
