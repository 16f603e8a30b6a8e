"""The trained model, as its user meets it."""

import copy
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nearkin.base._archive import read_archive, write_archive
from nearkin.base._messages import Caution, Option, announce, on_command_line, quoted, spelled, warn
from nearkin.base._validation import Array, check_count
from nearkin.columns import Keys, Reader, Schema
from nearkin.model._migration import from_pickle
from nearkin.model._predict import _explanation, _output, _subject
from nearkin.model._predict._evaluation import evaluate
from nearkin.model._predict._findings import Findings, gather_findings
from nearkin.model._predict._overlap import Fingerprints, Overlap
from nearkin.model._predict._predictor import Predictor
from nearkin.model._predict._reasons import MAX_REASONS, Explainer
from nearkin.model._state import State
from nearkin.spaces import Space
from nearkin.tables import Table, cell_text, check_output, write_table


class _Wanted(NamedTuple):
    """The columns that a caller wants besides the usual ones, and how its table is read."""

    coverage: float | None
    reasons: int
    neighbors: int
    reading: dict[str, Any]


class Model:
    """A kNN model of one column of a table. Get one from `train` or `load`.

    Wherever a method takes a ``table``, that is a path, a pandas, Polars or Arrow frame, or a
    dict of one row's cells, and ``**reading`` are the reading options of `train`. Columns are
    matched by name, whatever their order and case. Cells that don't parse, unseen categories and
    rows that the model was trained on give a warning.
    """

    def __init__(self, state: State) -> None:
        self._state = state

    def __getstate__(self) -> dict[str, Any]:
        return {"content": self._state.to_content(), "mode": self._state.mode}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        content = pickled.get("content") or from_pickle(pickled["_state"])
        self._state = State.from_content(content, "The pickle", pickled.get("mode", 0o666))

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self._state)

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._predictor)

    @cached_property
    def _fingerprints(self) -> Fingerprints:
        return Fingerprints(self._state)

    def __repr__(self) -> str:
        summary = self._state.summary
        return (
            f"<Model of {quoted(summary['target'])} from {len(self._state.rows):,} rows: "
            f"{summary['scoring']} {summary['score']:.3f}, baseline {summary['baseline']:.3f}>"
        )

    @property
    def summary(self) -> dict[str, Any]:
        """What training decided and measured, as ``nearkin train --json`` prints it.

        - ``file``, ``rows``, ``columns``: the table as it was read.
        - ``target``, ``task``, ``training_rows`` and ``seed``.
        - ``time``, ``groups``: the column along which the score looks forward, or None; and the
          columns whose rows were kept together.
        - ``decisions``: each column's ``name``, ``kind``, ``used`` and ``reason``, with its
          ``weight`` and ``importance`` where they apply.
        - ``dropped``: the names of the columns that the model doesn't use, for any reason.
        - ``params``: ``distance``, ``k``, ``p``, ``weights``, ``scaler`` and, for classes,
          ``class_weight``. A learned distance adds ``axes``, ``temperature``, ``adjustment`` and
          ``log_target``.
        - ``scoring``, ``score``, ``spread``, ``baseline``, ``validation``: the score, and how it
          was measured.
        - ``metrics``: ``accuracy``, ``balanced_accuracy``, ``auc`` (each class against the rest,
          averaged), ``classes`` and ``confusion``; or ``r2``, ``mae`` and ``rmse``. Counts add up
          over the repeats.
        - ``curve``, ``roc``: tuning's scores over k, and the ROC curves.
        - ``notes``, ``warnings``, ``reading``: what the command shows on standard error, the
          warnings among that, and the routine notes on reading.
        - ``caveat``: what `train` did by itself about drift or people who recur, or None.
        """
        return copy.deepcopy(self._state.summary)

    def predict(
        self,
        table: Any,
        *,
        coverage: float | None = None,
        reasons: int = 0,
        neighbors: int = 0,
        **reading: Any,
    ) -> dict[str, Array]:
        """Predict the target of each row.

        Parameters
        ----------
        table : path, data frame or dict
        coverage : float, optional
            Also give sets or intervals that hold the truth for this share of new rows.
        reasons : int, default 0
            Also give so many of the cells that move each prediction most, up to 10.
        neighbors : int, default 0
            Also give the ids, or else the row numbers, of so many nearest training rows, up to k.

        Returns
        -------
        dict of ndarray
            Columns, which any data frame's constructor takes: ``prediction``; for classes, a
            ``probability_<class>`` each; with ``coverage``, ``prediction_set`` (lists of labels)
            or ``lower`` and ``upper``; ``far``, true for rows unlike all training rows; and, if
            asked for, ``reason_1``, ``neighbor_1`` and so on.
        """
        wanted = _Wanted(coverage, reasons, neighbors, reading)
        parts = [columns for _, columns in self._predictions(table, wanted)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _predictions(
        self, table: Any, wanted: _Wanted, on_notes: Callable[[Iterable[str]], None] = announce
    ) -> Iterator[tuple[Table, dict[str, Array]]]:
        state, k = self._state, self._state.settings.k
        for name, n, most, why in (
            ("reasons", wanted.reasons, MAX_REASONS, f"A row has at most {MAX_REASONS} reasons"),
            ("neighbors", wanted.neighbors, k, f"The model uses the nearest {k:,} only"),
        ):
            if check_count(name, n, 0) > most:
                raise ValueError(f"{why}, so {Option(name, n)} is too many.")
        predictor, overlap = self._predictor, Overlap(self._fingerprints)
        for batch in Reader(state.schema, wanted.reading, on_notes).batches(table):
            overlap.add(batch)
            answers, nearest, neighbors = predictor.voter.answer(batch.values, n=wanted.neighbors)
            columns = predictor.columns(
                answers, predictor.far(batch.values, nearest), wanted.coverage
            )
            if wanted.reasons:
                columns |= _output.reason_columns(self._explainer, batch, answers, wanted.reasons)
            for rank, places in enumerate(neighbors.T, 1):
                columns[f"neighbor_{rank}"] = state.names[places]
                batch.table.mode &= state.mode
            yield batch.table, columns
        if n := overlap.n_training_rows:
            which = f"All {n:,}" if n == overlap.n_rows else f"{n:,} of the {overlap.n_rows:,}"
            fact = f"{which} rows {'is a training row' if n == 1 else 'are training rows'}"
            remedy = "train --predictions FILE" if on_command_line.get() else "Model.out_of_fold()"
            note = (
                f"{fact if overlap.n_rows > 1 else 'This row is a training row'}. A training row "
                f"votes for itself, so its prediction looks better than it is; {remedy} predicts "
                "each from the other rows."
            )
            on_notes([Caution(note)])

    def write_predictions(
        self,
        table: Any,
        path: str | os.PathLike[str] | None = None,
        *,
        coverage: float | None = None,
        reasons: int = 0,
        neighbors: int = 0,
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
        coverage, reasons, neighbors : optional
            As for `predict`. The labels of a set are joined by ``|``.
        scheduler : str, optional
            The address of a Dask scheduler, or "local" to start one. ``table`` is then a pattern
            such as ``"parts/*.parquet"``, and ``path`` the folder that gets a file for each.

        Returns
        -------
        dict
            The number of ``rows`` written, and how many of them are ``far``.
        """
        wanted = _Wanted(coverage, reasons, neighbors, reading)
        if scheduler is None:
            return self._write(table, path, wanted, announce)
        if path is None:
            raise ValueError(
                "With a scheduler, predictions go to a folder. Name it with "
                f"{'-o' if on_command_line.get() else Option('path')}."
            )
        from nearkin.distributed._files import map_files

        total = Counter(rows=0, far=0)
        job = partial(self._write_part, wanted, on_command_line.get())
        for done in map_files(job, table, path, scheduler):
            counts, messages = done.result
            total.update(counts)
            for message in messages:
                warn(f"{done.source}: {message}")
        return dict(total)

    def _write(
        self,
        table: Any,
        path: str | os.PathLike[str] | None,
        wanted: _Wanted,
        on_notes: Callable[[Iterable[str]], None],
    ) -> dict[str, int]:
        counts = Counter(rows=0, far=0)

        def batches() -> Iterator[Table]:
            for batch, columns in self._predictions(table, wanted, on_notes):
                counts.update(rows=len(batch), far=int(columns["far"].sum()))
                yield _output.joined(batch, columns)

        write_table(path, batches())
        return dict(counts)

    def _write_part(
        self, wanted: _Wanted, as_flags: bool, source: Path, target: Path
    ) -> tuple[dict[str, int], list[str]]:
        """Write one file on a worker, and hand back the warnings, which no one reads there."""
        notes: list[str] = []
        on_command_line.set(as_flags)
        counts = self._write(source, target, wanted, notes.extend)
        return counts, [spelled(note) for note in notes if isinstance(note, Caution)]

    def out_of_fold(self) -> dict[str, Array]:
        """Predict each training row from other rows, to find wrong labels and odd amounts.

        Returns
        -------
        dict of ndarray
            In the training table's order: ``row``, the id column if there is one, the true target
            under its own name, and the columns of `predict`.
        """
        return _output.out_of_fold_columns(self._predictor)

    def evaluate(
        self, table: Any, *, coverage: float | None = None, **reading: Any
    ) -> dict[str, Any]:
        """Score the model on a table that has the target.

        Labels that the model doesn't know count as wrong, with a warning. If all are unknown, that
        is an error. A training row is scored by an answer in which it had no part.

        Parameters
        ----------
        table : path or data frame
        coverage : float, optional
            Also check the sets or intervals that `predict` gives for this coverage, and warn if
            they hold the truth clearly too seldom.

        Returns
        -------
        dict
            ``rows`` (those that are scored), the counts of ``training_rows`` and ``far`` rows among
            them, and ``target``, ``task``, ``scoring``, ``score``, ``baseline`` and ``metrics``, as
            in `summary`. With ``coverage``, also that key: the share ``asked``, the share
            ``covered``, and the ``mean_size`` of the sets or intervals.
        """
        return evaluate(self._predictor, table, reading, coverage, Overlap(self._fingerprints))

    def explain(
        self,
        table: Any = None,
        row: int | None = None,
        *,
        id: object = None,
        columns: Keys | None = None,
        **reading: Any,
    ) -> dict[str, Any]:
        """Give the reasons for one row's prediction, and the neighbours behind it.

        Parameters
        ----------
        table : path, data frame or dict, optional
            Without it, a training row is explained from those of other groups and, if the model
            was scored by time, of earlier times.
        row : int, optional
            Counted from 1, without the header. The default is the first.
        id : str or int, optional
            Choose the row by its cell in the id column instead.
        columns : column or list of columns, optional
            Keep only these in the ``cells``.

        Returns
        -------
        dict
            This is also what ``nearkin explain --json`` prints.

            - ``row``, ``id``, ``id_column``, ``cells``: the row, with its cells as they were typed.
              ``id`` and ``id_column`` may be None.
            - ``columns``: the columns that were asked for, to which ``cells`` are limited, or None.
            - ``target``, ``actual``: the target's name, and the row's own cell there or None.
            - ``prediction``, ``far``: as from `predict`.
            - ``probabilities``, ``label``, ``class_weighted``: for classes, each one's share of
              the vote, the prediction as it is spelt among them, and whether the votes of rarer
              classes count for more.
            - ``overall``: the predicted class's share of the training rows, or their mean amount.
            - ``left_out``, ``out_of_fold``: whether this is a training row that was kept from
              voting, and what a distance learned without it predicted, or None.
            - ``reasons``: up to 10, the largest first. Each has its ``column`` and ``kind``, the
              row's ``value``, the ``typical`` one (the median or the commonest) and the signed
              ``effect``.
            - ``neighbors``: all k, the nearest first. Each has its ``row``, ``id``, ``distance``,
              share of the ``vote``, ``target``, ``cells``, and each column's share of the distance
              in ``shares``. For classes it says whether it ``agrees`` with the prediction, and for
              amounts it has its ``adjustment`` and the ``adjusted`` amount.
        """
        state = self._state
        if row is not None and id is not None:
            raise ValueError(f"Give {Option('row')} or {Option('id')}, not both.")
        if row is not None and row < 1:
            raise ValueError(f"Rows count from 1, so there is no row {row}.")
        names = None if columns is None else _explanation.chosen_columns(state, columns)
        wanted = None if id is None else cell_text(id).strip()
        reader = Reader(state.schema, reading)
        if table is None:
            subject = _subject.find_training_row(state, row, wanted)
        else:
            overlap = Overlap(self._fingerprints)
            subject = _subject.find_row(state, reader, table, row or 1, wanted, overlap)
        return _explanation.explain(self._explainer, subject, names)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the model, with the cells that it uses. A failed save leaves the old file whole."""
        check_output(path, "model")
        write_archive(path, "model", *self._state.to_content(), self._state.mode)


def findings_of(model: Model) -> Findings:
    """Return what a report shows."""
    return gather_findings(model._explainer)


def space_of(model: Model) -> tuple[Schema, Space]:
    """Return how a model reads rows, and where it places them."""
    return model._state.schema, model._state.space


def mode_of(model: Model) -> int:
    """Return the permissions that bound those of any file that gets cells of a model's rows."""
    return model._state.mode


def load(path: str | os.PathLike[str]) -> Model:
    """Load a model that `Model.save` or ``nearkin train -o`` wrote. No code in the file is run.

    Raises
    ------
    ValueError
        If the file is no model, is damaged, or has a newer format.
    """
    content = read_archive(path, "model")
    return Model(State.from_content(content, str(path), os.stat(path).st_mode & 0o666))
