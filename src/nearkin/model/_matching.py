"""Read a new table as the training table was read, and warn of what differs."""

import difflib
import logging
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._features import Feature, cite_cells
from nearkin.model._state import State
from nearkin.tables import Column, ReadOptions, Table, name_key, read_batches
from nearkin.tables._text import listed, quoted

logger = logging.getLogger("nearkin")


class Matcher:
    """The model's columns in the batches of one table. Each kind of warning is given once."""

    def __init__(self, state: State, first_row: int = 1) -> None:
        self._state = state
        self._first_row = first_row
        self._warned: set[tuple[str, str]] = set()
        weighted = zip(state.rows.features, state.settings.column_weights, strict=True)
        self._needed = {feature.name for feature, weight in weighted if weight}

    def options(self, reading: dict[str, Any]) -> ReadOptions:
        """Return the user's reading options, with the names that tell a header from a row."""
        return ReadOptions(**reading, known_names=self._state.header)

    def batches(self, source: Any, reading: dict[str, Any]) -> Iterator[Table]:
        """Yield the batches of a table, keeping count of its rows for messages."""
        for batch in read_batches(source, self.options(reading)):
            for note in batch.notes:
                logger.info(note)
            yield batch
            self._first_row += len(batch)

    def values(self, batch: Table) -> Array:
        """Return a column of floats for each feature. Those of no weight may be absent."""
        features = self._state.rows.features
        values = np.full((len(batch), len(features)), np.nan)
        for j, feature in enumerate(features):
            lookup = self.column if feature.name in self._needed else self.find
            if (column := lookup(batch, feature.name)) is not None:
                values[:, j] = self._read(feature, column)
        return values

    def find(self, batch: Table, name: str) -> Column | None:
        """Find a column of the training table: by name or, failing headers, by position."""
        layout = self._layout(batch)
        if layout is None:
            return batch.find(name)
        return batch.columns[layout.index(name)] if name in layout else None

    def column(self, batch: Table, name: str) -> Column:
        """Find a column that the model needs, or say which of the table's is most like it."""
        if (found := self.find(batch, name)) is not None:
            return found
        known = set(map(name_key, self._state.header))
        others = {key: other for other in batch.names if (key := name_key(other)) not in known}
        close = difflib.get_close_matches(name_key(name), others, n=1, cutoff=0.5)
        hint = f"Closest: {quoted(others[close[0]])}" if close else f"It has {listed(batch.names)}"
        raise ValueError(
            f"{batch.name} has no column {quoted(name)}, which the model needs. {hint}."
        )

    def _layout(self, batch: Table) -> list[str] | None:
        """Return the training table's name for each column, or None if names can be trusted."""
        state = self._state
        if batch.has_header and (state.has_header or None not in map(batch.find, self._needed)):
            return None
        if state.has_header or batch.has_header:
            self._warn(
                "",
                "header",
                "Only one of the two tables has a header, so the columns "
                f"of {batch.name} are matched to the model's by position.",
            )
        without_target = [name for name in state.header if name != state.target.name]
        for layout in (state.header, without_target):
            if len(layout) == len(batch.columns):
                return layout
        raise ValueError(
            f"{batch.name} has {len(batch.columns)} columns, and no names to match them by. It "
            f"needs the training table's {len(state.header)} ({listed(state.header)}), in that "
            "order, with or without the target."
        )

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
            self._warn(feature.name, "blank", f"Column {quoted(column.name)} has no values.")
        return values

    def _warn(self, column: str, problem: str, message: str) -> None:
        if (column, problem) not in self._warned:
            self._warned.add((column, problem))
            warnings.warn(message, stacklevel=2)
