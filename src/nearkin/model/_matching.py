"""Read a new table as the training table was read, and warn of what differs."""

import difflib
import logging
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._features import Feature, cite_cells, count
from nearkin.model._state import State
from nearkin.tables import Column, ReadOptions, Table, name_key, read_batches
from nearkin.tables._text import listed, quoted

logger = logging.getLogger("nearkin")


class Matcher:
    """The model's columns in the batches of one table. Each kind of warning is given once."""

    def __init__(
        self, state: State, warn: Callable[[str], None] = warnings.warn, first_row: int = 1
    ) -> None:
        self._state = state
        self._first_row = first_row
        self._on_warning = warn
        self._warned: set[tuple[str, str]] = set()
        weighted = zip(state.rows.features, state.settings.column_weights, strict=True)
        self._needed = {feature.name for feature, weight in weighted if weight}

    def batches(self, source: Any, reading: dict[str, Any]) -> Iterator[Table]:
        """Yield the batches of a table, keeping count of its rows for messages."""
        for batch in read_batches(source, ReadOptions(**reading, known_names=self._state.header)):
            for note in batch.notes:
                logger.info(note)
            yield batch
            self._first_row += len(batch)

    def columns(self, batch: Table, with_target: bool = False) -> dict[str, Column]:
        """Find the training table's columns: by name or, failing headers, by position."""
        state = self._state
        found = {name: column for name in state.header if (column := batch.find(name)) is not None}
        if not (batch.has_header and (state.has_header or self._needed <= found.keys())):
            found = self._by_position(batch)
        for name in state.header:
            needed = name in self._needed or (with_target and name == state.target.name)
            if needed and name not in found:
                raise ValueError(
                    f"{batch.name} has no column {quoted(name)}, which the model needs. "
                    f"{self._hint(batch, name)}."
                )
        return found

    def _by_position(self, batch: Table) -> dict[str, Column]:
        state = self._state
        names = state.header
        if len(batch.columns) < len(names):
            names = [name for name in names if name != state.target.name]
        if len(batch.columns) != len(names):
            raise ValueError(
                f"{batch.name} has {len(batch.columns)} columns, and no names to match them by. It "
                f"needs the training table's {len(state.header)} ({listed(state.header)}), in that "
                "order, with or without the target."
            )
        if state.has_header or batch.has_header:
            message = (
                f"Only one of the two tables has a header, so the columns of {batch.name} are "
                "matched to the model's by position."
            )
            self._warn("", "header", message)
        return dict(zip(names, batch.columns, strict=True))

    def _hint(self, batch: Table, name: str) -> str:
        known = set(map(name_key, self._state.header))
        others = {key: other for other in batch.names if (key := name_key(other)) not in known}
        close = difflib.get_close_matches(name_key(name), others, n=1, cutoff=0.5)
        return f"Closest: {quoted(others[close[0]])}" if close else f"It has {listed(batch.names)}"

    def values(self, batch: Table) -> Array:
        """Return a column of floats for each feature. Those of no weight may be absent."""
        features, columns = self._state.rows.features, self.columns(batch)
        values = np.full((len(batch), len(features)), np.nan)
        for j, feature in enumerate(features):
            if feature.name in columns:
                values[:, j] = self._read(feature, columns[feature.name])
        return values

    def _read(self, feature: Feature, column: Column) -> Array:
        values, strange, _ = feature.read(column)
        if len(strange):
            name, cells = quoted(column.name), cite_cells(column, strange, self._first_row)
            if feature.is_category:
                message = (
                    f"Column {name} has categories unseen in training, which match no row: "
                    f"{cells}. The model knows {listed(feature.levels)}."
                )
            else:
                message = (
                    f"Column {name} holds {feature.kind}s, so these count as missing: {cells}."
                )
            self._warn(feature.name, "strange", message)
            if feature.is_category:
                values[strange] = len(feature.levels)
        elif feature.name in self._needed and np.isnan(values).all():
            rows = f"{count(len(values), 'row')} from row {self._first_row:,}"
            self._warn(feature.name, "blank", f"Column {quoted(column.name)} is missing in {rows}.")
        return values

    def _warn(self, column: str, problem: str, message: str) -> None:
        if (column, problem) not in self._warned:
            self._warned.add((column, problem))
            self._on_warning(message)
