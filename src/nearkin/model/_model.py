"""The trained model, as its user meets it."""

import copy
import os
from collections import Counter
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from nearkin.base._messages import Caution, Option, on_command_line, spelled, warn
from nearkin.base._validation import Array
from nearkin.model._predict._evaluation import evaluate
from nearkin.model._predict._explanation import explain
from nearkin.model._predict._matching import Matcher
from nearkin.model._predict._predictor import Predictor
from nearkin.model._state import State, from_content, load_state, save_state, to_content
from nearkin.model._version1 import from_pickle
from nearkin.tables import Column, Table, name_key, write_table
from nearkin.tables._cells import cell_text
from nearkin.tables._text import count, quoted


class Model:
    """A kNN model of one column of a table. Get one from `train` or `load`.

    Wherever a method takes a ``table``, that is a path or a pandas, Polars or Arrow frame, and
    ``**reading`` are the reading options of `train`. Columns are matched by name, whatever their
    order and case. Cells that don't parse and unseen categories give a warning.
    """

    def __init__(self, state: State) -> None:
        self._state = state

    def __getstate__(self) -> dict[str, Any]:
        return {"content": to_content(self._state)}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        manifest, arrays = pickled.get("content") or from_pickle(pickled["_state"])
        self._state = from_content(manifest, arrays, "The pickle")

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self._state)

    def __repr__(self) -> str:
        summary = self._state.summary
        return (
            f"<Model of {quoted(summary['target'])} from {len(self._state.rows):,} rows: "
            f"{summary['scoring']} {summary['score']:.3f}, baseline {summary['baseline']:.3f}>"
        )

    @property
    def summary(self) -> dict[str, Any]:
        """What training decided and measured, as ``nearkin train --json`` prints it."""
        return copy.deepcopy(self._state.summary)

    def predict(
        self, table: Any, *, coverage: float | None = None, **reading: Any
    ) -> dict[str, Array]:
        """Predict the target of each row.

        Parameters
        ----------
        table : path or data frame
        coverage : float, optional
            Also give sets or intervals that hold the truth for this share of new rows.

        Returns
        -------
        dict of ndarray
            Columns, which any data frame's constructor takes: ``prediction``; for classes, a
            ``probability_<class>`` each; with ``coverage``, ``prediction_set`` (lists of labels)
            or ``lower`` and ``upper``; and ``far``, true for rows unlike all training rows.
        """
        matcher = Matcher(self._state, reading)
        parts = [self._columns(matcher.values(batch), coverage) for batch in matcher.batches(table)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _columns(self, values: Array, coverage: float | None) -> dict[str, Array]:
        answers, far, _ = self._predictor.answer(values)
        return self._predictor.columns(answers, far, coverage)

    def write_predictions(
        self,
        table: Any,
        path: str | os.PathLike[str] | None = None,
        *,
        coverage: float | None = None,
        scheduler: str | None = None,
        **reading: Any,
    ) -> dict[str, int]:
        """Write the table's columns followed by those of `predict`, in memory that stays flat.

        Parameters
        ----------
        table : path or data frame
        path : path, optional
            A CSV, TSV or Parquet file, replaced only if all goes well. The default is CSV on
            standard output.
        coverage : float, optional
            As for `predict`. The labels of a set are joined by ``|``.
        scheduler : str, optional
            The address of a Dask scheduler, or "local" to start one. ``table`` is then a pattern
            such as ``"parts/*.parquet"``, and ``path`` the folder that gets a file for each.

        Returns
        -------
        dict
            The number of ``rows`` written, and how many of them are ``far``.
        """
        if scheduler is None:
            return self._write(Matcher(self._state, reading), table, path, coverage)
        if path is None:
            raise ValueError(
                "With a scheduler, predictions go to a folder. Name it with "
                f"{'-o' if on_command_line.get() else Option('path')}."
            )
        from nearkin.distributed._files import map_files

        total = Counter(rows=0, far=0)
        job = partial(self._write_part, coverage, reading, on_command_line.get())
        for done in map_files(job, table, path, scheduler):
            counts, messages = done.result
            total.update(counts)
            for message in messages:
                warn(f"{done.source}: {message}")
        return dict(total)

    def _write(
        self,
        matcher: Matcher,
        table: Any,
        path: str | os.PathLike[str] | None,
        coverage: float | None,
    ) -> dict[str, int]:
        counts = Counter(rows=0, far=0)

        def predicted(batch: Table) -> Table:
            columns = self._columns(matcher.values(batch), coverage)
            counts.update(rows=len(batch), far=int(columns["far"].sum()))
            return _joined(batch, columns)

        write_table(path, map(predicted, matcher.batches(table)))
        return dict(counts)

    def _write_part(
        self,
        coverage: float | None,
        reading: dict[str, Any],
        as_flags: bool,
        source: Path,
        target: Path,
    ) -> tuple[dict[str, int], list[str]]:
        """Write one file on a worker, and hand back the warnings, which no one reads there."""
        notes: list[str] = []
        on_command_line.set(as_flags)
        counts = self._write(Matcher(self._state, reading, notes.extend), source, target, coverage)
        return counts, [spelled(note) for note in notes if isinstance(note, Caution)]

    def evaluate(self, table: Any, **reading: Any) -> dict[str, Any]:
        """Score the model on a table that has the target.

        Returns
        -------
        dict
            ``rows`` (those with a target), ``target``, ``task``, ``scoring``, ``score``,
            ``baseline``, ``far`` (a count) and ``metrics``, as in `summary`.
        """
        return evaluate(self._predictor, table, reading)

    def explain(self, table: Any, row: int = 1, **reading: Any) -> dict[str, Any]:
        """Show the neighbours behind one row's prediction.

        Parameters
        ----------
        table : path or data frame
        row : int
            Counted from 1, without the header.

        Returns
        -------
        dict
            ``row``, its ``cells``, ``target``, ``prediction``, ``probabilities`` (for classes),
            ``far`` and ``neighbors``. Each neighbour has its ``row`` in the training table,
            ``distance``, share of the ``vote``, ``target``, ``cells`` as typed, and ``shares``:
            each column's share of the distance.
        """
        if row < 1:
            raise ValueError(f"Rows count from 1, so there is no row {row}.")
        seen, matcher = 0, Matcher(self._state, reading)
        for batch in matcher.batches(table):
            if row <= seen + len(batch):
                one, matcher.first_row = slice(row - seen - 1, row - seen), row
                cells = {name: c.take(one).text[0] for name, c in matcher.columns(batch).items()}
                return {
                    "row": row,
                    "cells": cells,
                    **explain(self._predictor, matcher.values(batch, one)[0]),
                }
            seen += len(batch)
        raise ValueError(f"{batch.name} has {count(seen, 'row')}, so there is no row {row:,}.")

    def _examples(self, n: int) -> list[dict[str, Any]]:
        """Explain a few training rows with different targets, each from the other rows."""
        state = self._state
        rows = np.sort(np.unique(state.rows.y, return_index=True)[1])[:n]
        return [
            {
                "row": int(state.row_numbers[row]),
                "cells": cells,
                **explain(self._predictor, state.rows.values[row], without=row),
            }
            for row, cells in zip(rows, state.originals(rows), strict=True)
        ]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the model, training rows included. A failed save leaves the old file whole."""
        save_state(self._state, path)


def load(path: str | os.PathLike[str]) -> Model:
    """Load a model that `Model.save` or ``nearkin train -o`` wrote. No code in the file is run.

    Raises
    ------
    ValueError
        If the file is no model, is damaged, or has a newer format.
    """
    return Model(load_state(path))


def _joined(batch: Table, columns: dict[str, Array]) -> Table:
    """Return the batch followed by the new columns, renaming any of its own that clash."""
    if "prediction_set" in columns:
        sets = ["|".join(map(cell_text, labels)) for labels in columns["prediction_set"]]
        columns = {**columns, "prediction_set": np.array(sets, object)}
    taken = {*map(name_key, columns), *map(name_key, batch.names)}
    inputs = list(map(copy.copy, batch.columns))
    for column in inputs:
        if name_key(column.name) in map(name_key, columns):
            while name_key(column.name) in taken:
                column.name += "_input"
    return batch.with_columns([*inputs, *(Column(*pair) for pair in columns.items())])
