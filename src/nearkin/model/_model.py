"""The trained model, as its user meets it."""

import copy
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from nearkin.base._archive import read_archive, write_archive
from nearkin.base._messages import Caution, Option, announce, on_command_line, quoted, spelled, warn
from nearkin.columns import Key, Keys, Schema
from nearkin.model._migration import from_pickle
from nearkin.model._predict import _explanation, _output, _subject
from nearkin.model._predict._evaluation import evaluate
from nearkin.model._predict._findings import gather_findings
from nearkin.model._predict._prediction import Wanted, predictions, unmasked
from nearkin.model._predict._prepared import Prepared
from nearkin.model._results import Evaluation, Explanation, Summary
from nearkin.model._state import State
from nearkin.model._update import with_rows, without_rows
from nearkin.report import Findings, result_html
from nearkin.spaces import Space
from nearkin.tables import Result, Table, cell_text, check_outputs, labelled, write_table


class Model:
    """A kNN model of one column of a table. Get one from `train` or `load`.

    Wherever a method takes a ``table``, that is a path; a pandas, Polars or Arrow frame; a list of
    dicts or a dict of lists; or one row, as a dict or a pandas Series. ``**reading`` are the
    reading options of `train`. Columns are matched by name, whatever their order and case. Cells
    that don't parse, unseen categories, columns that have drifted and rows that the model was
    trained on give a warning.

    Threads may share a model. Each call sees it wholly before, or wholly after, an `add` or a
    `remove`.
    """

    def __init__(self, state: State) -> None:
        self._prepared, self._changing = Prepared(state), threading.Lock()

    @property
    def _state(self) -> State:
        return self._prepared.state

    def __getstate__(self) -> dict[str, Any]:
        state = self._state
        return {"content": state.to_content(), "mode": state.mode}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        content = pickled.get("content") or from_pickle(pickled["_state"])
        Model.__init__(self, State.from_content(content, "The pickle", pickled.get("mode", 0o666)))

    def _findings(self) -> Findings:
        return gather_findings(self._prepared.explainer)

    def _repr_html_(self) -> str:
        return result_html("model", self._state.summary)

    def __repr__(self) -> str:
        summary = self._state.summary
        return (
            f"<Model of {quoted(summary['target'])} from {summary['training_rows']:,} rows: "
            f"{summary['scoring']} {summary['score']:.3f}, baseline {summary['baseline']:.3f}>"
        )

    @property
    def summary(self) -> Result:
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
        - ``updates``, after `add` or `remove`: how many rows were ``added`` and ``removed``, and
          the ``score`` and ``baseline`` of the ``recent_rows``, each predicted before it was added.
        """
        return Summary(copy.deepcopy(self._state.summary))

    def predict(
        self,
        table: Any,
        *,
        coverage: float | None = None,
        reasons: int = 0,
        neighbors: int = 0,
        same: Keys = (),
        before: Key | None = None,
        **reading: Any,
    ) -> Result:
        """Predict the target of each row.

        Parameters
        ----------
        table : table
        coverage : float, optional
            Also give sets or intervals that hold the truth for this share of new rows.
        reasons : int, default 0
            Also give so many of the cells that move each prediction most, up to 10.
        neighbors : int, default 0
            Also give the ids, or else the row numbers, of so many nearest training rows, up to k.
        same : column or list of columns, optional
            Let only the training rows vote that agree with the row in these.
        before : column, optional
            Let only those vote whose date or number here is strictly lower than the row's.

        Returns
        -------
        Result
            Columns, which any data frame's constructor takes: ``prediction``; for classes, a
            ``probability_<class>`` each; with ``coverage``, ``prediction_set`` (lists of labels)
            or ``lower`` and ``upper``; ``far``, true for rows unlike all training rows; and, if
            asked for, ``reason_1``, ``neighbor_1`` and so on. With ``same`` or ``before``,
            ``comparables`` counts the rows that voted. Where it is 0, the answers are NaN or None.
        """
        wanted = Wanted(coverage, reasons, neighbors, same, before, reading)
        parts = [columns for _, columns in predictions(self._prepared, table, wanted, announce)]
        return labelled(
            {name: unmasked([part[name] for part in parts]) for name in parts[0]}, table
        )

    def write_predictions(
        self,
        table: Any,
        path: str | os.PathLike[str] | None = None,
        *,
        coverage: float | None = None,
        reasons: int = 0,
        neighbors: int = 0,
        same: Keys = (),
        before: Key | None = None,
        scheduler: str | None = None,
        **reading: Any,
    ) -> Result:
        """Write the table's columns followed by those of `predict`, in memory that stays flat.

        Parameters
        ----------
        table : table
        path : path, optional
            A CSV, TSV or Parquet file other than ``table``, replaced only if all goes well. The
            default is CSV on standard output.
        coverage, reasons, neighbors, same, before : optional
            As for `predict`. The labels of a set are joined by ``|``.
        scheduler : str, optional
            The address of a Dask scheduler, or "local" to start one. ``table`` is then a pattern
            such as ``"parts/*.parquet"``, and ``path`` the folder that gets a file for each.

        Returns
        -------
        Result
            The number of ``rows`` written, and how many of them are ``far``.
        """
        wanted = Wanted(coverage, reasons, neighbors, same, before, reading)
        if scheduler is None:
            check_outputs([table], table=path)
            return Result(self._write(table, path, wanted, announce))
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
        return Result(total)

    def _write(
        self,
        table: Any,
        path: str | os.PathLike[str] | None,
        wanted: Wanted,
        on_notes: Callable[[Iterable[str]], None],
    ) -> dict[str, int]:
        counts = Counter(rows=0, far=0)

        def batches() -> Iterator[Table]:
            for batch, columns in predictions(self._prepared, table, wanted, on_notes):
                counts.update(rows=len(batch), far=int(columns["far"].sum()))
                yield _output.joined(batch, columns)

        write_table(path, batches())
        return dict(counts)

    def _write_part(
        self, wanted: Wanted, as_flags: bool, source: Path, target: Path
    ) -> tuple[dict[str, int], list[str]]:
        """Write one file on a worker, and hand back the warnings, which no one reads there."""
        notes: list[str] = []
        on_command_line.set(as_flags)
        counts = self._write(source, target, wanted, notes.extend)
        return counts, [spelled(note) for note in notes if isinstance(note, Caution)]

    def out_of_fold(self) -> Result:
        """Predict each training row from other rows, to find wrong labels and odd amounts.

        Returns
        -------
        Result
            In the training table's order: ``row``, the id column if there is one, the true target
            under its own name, and the columns of `predict`.
        """
        return Result(_output.out_of_fold_columns(self._prepared.predictor))

    def evaluate(
        self,
        table: Any,
        *,
        coverage: float | None = None,
        by: Keys = (),
        report: str | os.PathLike[str] | None = None,
        **reading: Any,
    ) -> Result:
        """Score the model on a table that has the target.

        Labels that the model doesn't know count as wrong, with a warning. If all are unknown, that
        is an error. A training row is scored by an answer in which it had no part.

        Parameters
        ----------
        table : table
        coverage : float, optional
            Also check the sets or intervals that `predict` gives for this coverage, and warn if
            they hold the truth clearly too seldom.
        by : column or list of columns, optional
            Also score each segment of the rows: a label, a fifth of a number, or a period.
        report : path, optional
            Write one self-contained HTML page, which shows the ids of the worst misses.

        Returns
        -------
        Result
            ``rows`` (those that are scored), the counts of ``training_rows`` and ``far`` rows among
            them, and ``target``, ``task``, ``scoring``, ``score``, ``baseline`` and ``metrics``, as
            in `summary`. With ``coverage``, also that key: the share ``asked``, the share
            ``covered``, and the ``mean_size`` of the sets or intervals.

            Amounts have their ``bias``, the mean of predicted less actual. If nine in ten are above
            0, ``percent_errors`` has their ``median`` and ``mean`` size and the median ``bias``.

            ``drift`` lists each ``column`` that no longer looks like training's, with its
            ``typical`` value, that ``typical_in_training``, and a ``note``. With ``by``,
            ``segments`` lists each one's ``column`` and ``value`` with the measures above.
        """
        return Evaluation(evaluate(self._prepared, table, reading, coverage, by, report))

    def add(self, table: Any, *, coverage: float | None = None, **reading: Any) -> Result:
        """Predict rows that have the target, and then let them vote.

        Their errors recalibrate the sets and intervals. The distance and k stay as they are. A row
        with no id is called by its number, which counts on from the training table's.

        Parameters
        ----------
        table : table
        coverage : float, optional
            As for `evaluate`.

        Returns
        -------
        Result
            What `evaluate` gives for the rows before they are added, with their ``ids`` and the
            ``updates`` of `summary`.

        Raises
        ------
        ValueError
            If any row lacks its target, has an unknown class or a cell that doesn't parse, or is in
            the model already. Nothing is added then.
        """
        with self._changing:
            self._prepared, result = with_rows(self._prepared, table, coverage, reading)
        return Evaluation(result)

    def remove(self, ids: Any) -> int:
        """Forget the rows with an id, or with any of several, and return how many they were.

        A model with no id column takes the rows' numbers. Their cells are gone from the model and
        from any file that it is then saved to, but the distance was learned with them, and stays so
        until you train again.

        Raises
        ------
        ValueError
            If an id is no row's, or too few rows would be left. Nothing is removed then.
        """
        with self._changing:
            n_rows = len(self._state.rows)
            self._prepared = without_rows(self._prepared, ids)
            return n_rows - len(self._state.rows)

    def explain(
        self,
        table: Any = None,
        row: int | None = None,
        *,
        id: object = None,
        columns: Keys | None = None,
        same: Keys = (),
        before: Key | None = None,
        **reading: Any,
    ) -> Result:
        """Give the reasons for one row's prediction, and the neighbours behind it.

        Parameters
        ----------
        table : table, optional
            Without it, a training row is explained from those of other groups and, if the model
            was scored by time, of earlier times.
        row : int, optional
            Counted from 1, without the header. The default is the first.
        id : str or int, optional
            Choose the row by its cell in the id column instead.
        columns : column or list of columns, optional
            Keep only these in the ``cells``.
        same, before : optional
            As for `predict`. A row with no comparable is an error.

        Returns
        -------
        Result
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
            - ``same``, ``before``, ``too_few``: the rules, if any were given, and whether they
              leave fewer than five comparables.
        """
        model = self._prepared
        if row is not None and id is not None:
            raise ValueError(f"Give {Option('row')} or {Option('id')}, not both.")
        if row is not None and row < 1:
            raise ValueError(f"Rows count from 1, so there is no row {row}.")
        names = None if columns is None else model.state.held(columns, "show")
        wanted, rules = (
            None if id is None else cell_text(id).strip(),
            model.comparables(same, before),
        )
        if table is None:
            subject = _subject.find_training_row(model.state, row, wanted, rules)
        else:
            subject = _subject.find_row(model, table, row or 1, wanted, rules, reading)
        return Explanation(_explanation.explain(model.explainer, subject, names, rules))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the model, with the cells that it uses. A failed save leaves the old file whole."""
        check_outputs((), model=path)
        state = self._state
        write_archive(path, "model", *state.to_content(), state.mode)


def space_of(model: Model) -> tuple[Schema, Space]:
    """Return how a model reads rows, and where it places them."""
    return model._state.schema, model._state.space


def load(path: str | os.PathLike[str]) -> Model:
    """Load a model that `Model.save` or ``nearkin train -o`` wrote. No code in the file is run.

    Raises
    ------
    ValueError
        If the file is no model, is damaged, or has a newer format.
    """
    content = read_archive(path, "model")
    return Model(State.from_content(content, str(path), os.stat(path).st_mode & 0o666))
