"""The trained model, as its user meets it."""

import copy
import os
import warnings
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._features import count
from nearkin.model._matching import Matcher, logger
from nearkin.model._predictor import Predictor
from nearkin.model._scoring import Scorer, measure
from nearkin.model._state import State, load_state, save_state
from nearkin.model._voter import join_answers
from nearkin.tables import Column, Table, name_key, write_table
from nearkin.tables._column import cell_text
from nearkin.tables._text import listed, quoted

_UNKNOWN = "(unknown)"


class Model:
    """A kNN model of one column of a table. Get one from `train` or `load`.

    Wherever a method takes a ``table``, that is a path or a pandas, Polars or Arrow frame, and
    ``**reading`` are the reading options of `train`. Columns are matched by name, whatever their
    order and case. Cells that don't parse and unseen categories give a warning.
    """

    def __init__(self, state: State) -> None:
        self._state = state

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
        parts = [columns for _, columns in self._predictions(table, coverage, reading)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def write_predictions(
        self,
        table: Any,
        path: str | os.PathLike[str] | None = None,
        *,
        coverage: float | None = None,
        scheduler: str | None = None,
        **reading: Any,
    ) -> None:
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
        """
        if scheduler is None:
            predictions = self._predictions(table, coverage, reading)
            write_table(path, (_joined(*pair) for pair in predictions))
            return
        if path is None:
            raise ValueError("With a scheduler, predictions go to a folder. Name it with -o.")
        from nearkin.distributed._files import map_files

        job = partial(_write_on_worker, self, {"coverage": coverage, **reading})
        for done in map_files(job, table, path, scheduler):
            for message in done.result:
                warnings.warn(f"{done.source}: {message}", stacklevel=2)
            logger.info(f"Wrote {done.target}.")

    def _predictions(
        self, table: Any, coverage: float | None, reading: dict[str, Any]
    ) -> Iterator[tuple[Table, dict[str, Array]]]:
        matcher = Matcher(self._state)
        n_far = 0
        for batch in matcher.batches(table, reading):
            columns = self._predictor.columns(matcher.values(batch), coverage)
            n_far += int(columns["far"].sum())
            yield batch, columns
        if n_far:
            logger.info(f'Flagged {count(n_far, "row")} as far from all training rows, in "far".')

    def evaluate(self, table: Any, **reading: Any) -> dict[str, Any]:
        """Score the model on a table that has the target.

        Returns
        -------
        dict
            ``rows`` (those with a target), ``target``, ``task``, ``scoring``, ``score``,
            ``baseline``, ``far`` (a count) and ``metrics``, as in `summary`.
        """
        state = self._state
        matcher, labels = Matcher(state), state.target.levels
        parts, truths, n_far = [], [], 0
        strangers: dict[str, None] = {}
        for batch in matcher.batches(table, reading):
            column = matcher.column(batch, state.target.name)
            y, strange, _ = state.target.read(column)
            strangers |= dict.fromkeys(column.take(strange[:1000]).text.tolist())
            if labels:
                y[strange] = len(labels)
            answers, far = self._predictor.answer(matcher.values(batch))
            known = ~np.isnan(y)
            parts.append(answers.take(known))
            truths.append(y)
            n_far += int(far[known].sum())
        y = self._scorable(np.concatenate(truths), list(strangers))
        answers = join_answers(parts)
        scorer = Scorer(state.summary["scoring"], state.rows)
        return {
            "rows": len(y),
            "target": state.target.name,
            "task": state.summary["task"],
            "scoring": scorer.name,
            "score": scorer(y, answers),
            "baseline": scorer.baseline(y),
            "far": n_far,
            "metrics": measure(y, answers, [*labels, _UNKNOWN] if labels and strangers else labels),
        }

    def _scorable(self, y: Array, strangers: list[str]) -> Array:
        """Return the targets that are present, after saying what is wrong with the others."""
        name, labels = quoted(self._state.target.name), self._state.target.levels
        present = y[~np.isnan(y)]
        if labels and strangers:
            n_unknown = int((present == len(labels)).sum())
            message = (
                f"In {count(n_unknown, 'row')}, the label in {name} is unknown to the model. The "
                f"table has {listed(strangers)}; the model has {listed(labels)}."
            )
            if n_unknown == len(present):
                raise ValueError(message)
            warnings.warn(f"{message} Those rows count as wrong.", stacklevel=3)
        if len(present) < len(y):
            examples = f", such as {listed(strangers, 3)}" if strangers and not labels else ""
            message = f"{count(len(y) - len(present), 'row')} with no value for {name}{examples}"
            if not len(present):
                raise ValueError(f"There is nothing to score: the table has only {message}.")
            warnings.warn(f"Left out {message}.", stacklevel=3)
        return present.astype(np.intp) if labels else present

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
        seen = 0
        for batch in Matcher(self._state).batches(table, reading):
            if row <= seen + len(batch):
                one, matcher = batch.take([row - seen - 1]), Matcher(self._state, row)
                found = {name: matcher.find(one, name) for name in self._state.header}
                cells = {name: cell.text[0] for name, cell in found.items() if cell is not None}
                return {
                    "row": row,
                    "cells": cells,
                    **self._predictor.explain(matcher.values(one)[0]),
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
                **self._predictor.explain(state.rows.values[row], without=row),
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


def _write_on_worker(
    model: Model, options: dict[str, Any], source: Path, target: Path
) -> list[str]:
    """Write one file's predictions, and return the warnings, which no one reads on a worker."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        model.write_predictions(source, target, **options)
    return [str(warning.message) for warning in caught]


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
