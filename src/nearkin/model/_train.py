"""From a table to a model whose score comes from rows that tuning never saw."""

import inspect
import math
import numbers
import os
from dataclasses import replace
from typing import Any

import numpy as np

from nearkin.base._messages import Option, warn_of
from nearkin.base._progress import progress_bar
from nearkin.base._validation import bad_parameter, check_choice, check_count
from nearkin.columns import Features, Key, Keys
from nearkin.model._model import Model
from nearkin.model._rows import TrainingSet
from nearkin.model._state import Scored, State
from nearkin.model._summary import summarize
from nearkin.model._survey._survey import Asked, Survey, survey
from nearkin.model._survey._target import TASKS
from nearkin.model._tuning._learning import LEAST_LEARNED_ROWS
from nearkin.model._tuning._plain import WEIGHTS
from nearkin.model._tuning._scoring import SCORINGS, Scorer
from nearkin.model._tuning._splits import DEFAULT_FOLDS, plan_splits
from nearkin.model._tuning._sweep import Pins
from nearkin.model._tuning._validation import Outcome, validate
from nearkin.model._voting import fit_plain, join_answers
from nearkin.report import write_report
from nearkin.spaces import SCALERS
from nearkin.tables import Column, ReadOptions, Table, check_outputs, read_table, write_table

DISTANCES = ("plain", "learned")
MAX_FITS = 10_000


def train(
    table: Any,
    target: Key | None = None,
    *,
    output: str | os.PathLike[str] | None = None,
    report: str | os.PathLike[str] | None = None,
    predictions: str | os.PathLike[str] | None = None,
    task: str | None = None,
    drop: Keys = (),
    keep: Keys = (),
    categorical: Keys = (),
    group: Key | bool | None = None,
    time: Key | bool | None = None,
    id: Key | None = None,
    show: Keys = (),
    distance: str | None = None,
    select: bool = True,
    k: int | None = None,
    p: float | None = None,
    weights: str | None = None,
    scaler: str | None = None,
    scoring: str | None = None,
    folds: int | None = None,
    repeats: int = 1,
    seed: int = 0,
    progress: bool = False,
    **reading: Any,
) -> Model:
    """Type a table's columns, tune a kNN model of one of them, and score it on unseen rows.

    A column is given by name or, if none has that name, by position from 1.
    Settings left at None are tuned.

    Parameters
    ----------
    table : path, data frame, list of dicts or dict of lists
        Delimited text, a workbook, Parquet or ARFF; or a pandas, Polars or Arrow frame.
    target : column, optional
        The default is the last.
    output : path, optional
        Save the model here, as `Model.save` does.
    report : path, optional
        Write one self-contained HTML page on how good the model is, and what it rests on.
    predictions : path, optional
        Write `Model.out_of_fold` to this CSV, TSV or Parquet file.
    task : {"classification", "regression"}, optional
        By default the target's values decide.
    drop : column or list of columns
        Leave these out.
    keep : column or list of columns
        Use these, whatever they look like, and even if they seem to give the target away.
    categorical : column or list of columns
        Treat these as categories.
    group : column or False, optional
        Rows with one value here (a patient, say) are never split between training and scoring. The
        default is any column that names people who recur, and False is none.
    time : column or False, optional
        Dates or numbers. Tuning, the score and the intervals then predict each period from the
        rows before it. The default is a column of times along which the rows drift, and False is
        none.
    id : column, optional
        Call the rows by this column, in the model and its report. The default is a frame's named
        index or a column that is named as an id, if it holds nothing personal; or else numbers.
    show : column or list of columns
        Have the model hold these for `Model.explain`, though it doesn't use them.
    distance : {"plain", "learned"}, optional
        The default is learned, from 40 rows up. Giving ``scaler``, ``p`` or ``select=False`` means
        plain.
    select : bool, default True
        Weight and drop the columns of a plain distance, where that clearly beats equal weights.
    k : int, optional
    p : float, optional
        The power of the Minkowski distance.
    weights : {"uniform", "distance", "triangular", "epanechnikov", "gaussian"}, optional
    scaler : {"standard", "minmax", "maxabs", "robust", "quantile", "power", "none"}, optional
    scoring : str, optional
        "accuracy" (the default), "balanced_accuracy", "f1", "f1_macro" or "roc_auc"; or "r2" (the
        default), "neg_mean_absolute_error" or "neg_root_mean_squared_error". Balanced accuracy
        and F1 also tune the classes' weights.
    folds : int, optional
        The default is 5, or a hold-out on large tables.
    repeats : int, default 1
        Score over this many different sets of folds.
    seed : int, default 0
    progress : bool, default False
        Show a progress bar on standard error.
    **reading
        Whatever is not given here is worked out from the file.

        - ``encoding``: any name that Python knows.
        - ``delimiter``: one character, or "tab", "space", "comma", "semicolon" or "pipe".
        - ``header``: whether the table starts with a row of column names.
        - ``skip_lines``: how many lines to leave out at the top, or which ones, as in ``"2-3"``.
        - ``sheet``: a workbook's sheet, by name or by position from 1.
        - ``missing``, ``not_missing``: values that do or don't mean "missing", everywhere
          (``"-200"``) or in one column (``"Glucose=0"``).
        - ``decimal``: "." or ",", for numbers such as ``1,234``.
        - ``date_order``: "dmy" or "mdy", for dates such as ``01/02/2024``.

    Returns
    -------
    Model
        Its `Model.summary` holds the decisions, the scores and the notes.
    """
    _check_arguments(task, k, p, weights, scaler, folds, repeats, seed)
    distance = _distance(distance, scaler, p, select)
    options = ReadOptions.from_keywords(reading, list(inspect.signature(train).parameters))
    asked = Asked(target, task, drop, keep, categorical, group, time, id, show)
    if time is not None and time is not False and repeats > 1:
        raise ValueError(f"Periods have one order, so {Option('repeats')} doesn't apply to them.")
    check_outputs([table], model=output, report=report, table=predictions)
    with progress_bar("Reading the table", 1, progress) as advance:
        source = read_table(table, options)
        distance = distance or ("plain" if len(source) < LEAST_LEARNED_ROWS else "learned")
        advance(0, "Typing the columns")
        found, mode = survey(source, asked, distance != "plain", int(seed), reading), source.mode
        del source  # Before searching needs the memory.
        warn_of(found.notes)  # Now, so that a long run can be stopped.
        rows = replace(found.rows, cells={})
        scorer = _scorer(scoring, rows)
        _check_power(p, rows)
        kept = tuple(j for j, feature in enumerate(rows.features) if feature.name in found.keep)
        pins = Pins(
            scaler,
            p and float(p),
            k and int(k),
            weights,
            select,
            kept,
            distance,
            found.facts["time"],
        )
        plan = plan_splits(rows, folds, repeats, seed)
        outcome = validate(rows, plan, scorer, pins, int(seed), advance)
        advance(1, "Trained")
    model = Model(_state(found, outcome, mode))
    if predictions is not None:
        predicted = Table(Column(*pair) for pair in model.out_of_fold().items())
        predicted.mode = mode
        write_table(predictions, [predicted])
    if report is not None:
        write_report(model, report)
    if output is not None:
        model.save(output)
    return model


def _state(found: Survey, outcome: Outcome, mode: int) -> State:
    """Return the model, with all that it had of the columns that tuning left out erased."""
    schema, settings = found.schema, outcome.settings
    rows = replace(outcome.rows, cells=found.rows.cells)
    features, weights = schema.features, settings.column_weights
    unused = {f.name for f, weight in zip(features, weights, strict=True) if not weight}
    quoting = {note for role in found.roles if role.name in unused for note in role.notes}
    summary = summarize(found, outcome, [note for note in found.notes if note not in quoting])
    for j in np.flatnonzero(np.equal(weights, 0)):
        rows.values[:, features.slots[j]] = np.nan
    features = Features(f.without_cells() if f.name in unused else f for f in features)
    cells = {
        name: cells
        for name, cells in rows.cells.items()
        if name in found.held or name not in unused
    }
    rows, needed = replace(rows, features=features, cells=cells), set(schema.needed) - unused
    tested = outcome.tested[: len(outcome.plan.first_round)]
    ids = rows.ids[np.concatenate([each.rows for each in tested])]
    scored = Scored(ids, join_answers(each.answers for each in tested))
    return State(
        schema=replace(schema, features=features, needed=sorted(needed)),
        rows=rows,
        settings=settings,
        space=outcome.space or fit_plain(rows, settings),
        calibration=outcome.calibration,
        scoring=outcome.scorer.name,
        scored=scored,
        recent=scored.take(slice(0)),
        first_added=found.facts["rows"] + 1,
        next_id=found.facts["rows"] + 1,
        time_column=found.facts["time"],
        group_column=next(iter(found.facts["groups"]), None),
        id_column=found.id_column,
        shows_ids=True,
        summary=summary,
        mode=mode,
    )


def _distance(
    distance: str | None, scaler: str | None, p: float | None, select: bool
) -> str | None:
    """Return the distance that the arguments ask for, or None if they leave it open."""
    if distance is not None:
        check_choice("distance", distance, DISTANCES)
    given = [Option("scaler")] * (scaler is not None) + [Option("p")] * (p is not None)
    given += [Option("select", False)] * (not select)
    if given and distance == "learned":
        raise ValueError(
            f"A learned distance can't be combined with {given[0]}, which describes a plain one."
        )
    return "plain" if given else distance


def _check_arguments(
    task: str | None,
    k: int | None,
    p: float | None,
    weights: str | None,
    scaler: str | None,
    folds: int | None,
    repeats: int,
    seed: int,
) -> None:
    for name, value, choices in (
        ("task", task, TASKS),
        ("weights", weights, WEIGHTS),
        ("scaler", scaler, SCALERS),
    ):
        if value is not None:
            check_choice(name, value, choices)
    for name, number, least in (("k", k, 1), ("folds", folds, 2), ("repeats", repeats, 1)):
        if number is not None:
            check_count(name, number, least)
    if check_count("seed", seed, 0) >= 2**32:
        raise bad_parameter("seed", seed, "less than 2**32")
    if p is not None and not (isinstance(p, numbers.Real) and p > 0):
        raise bad_parameter("p", p, "a number above 0")
    if (folds or DEFAULT_FOLDS) * repeats > MAX_FITS:
        raise ValueError(f"Folds times repeats may be at most {MAX_FITS:,}. Use fewer.")


def _check_power(p: float | None, rows: TrainingSet) -> None:
    """Refuse a p for which the root, about (number of axes) ** (1 / p), is beyond float64."""
    least = math.ceil(math.log10(max(rows.n_axes + len(rows.features), 2)) / 0.25) / 1000
    if p is not None and p < least:
        raise ValueError(
            f"{Option('p', p)} is too small: with this table's columns, distances would be too "
            f"large to compute. Use at least {least:g}."
        )


def _scorer(scoring: str | None, rows: TrainingSet) -> Scorer:
    task = "classification" if rows.n_classes else "regression"
    if scoring is not None and scoring not in SCORINGS[task]:
        raise ValueError(
            f"The task is {task}, so the scoring must be one of {', '.join(SCORINGS[task])}; "
            f"got {scoring!r}."
        )
    return Scorer(scoring or SCORINGS[task][0], rows)
