"""From a table to a model whose score comes from rows that tuning never saw."""

import inspect
import math
import numbers
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nearkin.base._messages import Option, Routine, warn_of
from nearkin.base._validation import Array, bad_parameter, check_choice, check_count
from nearkin.model._columns._hints import leak_hints
from nearkin.model._columns._survey import Key, Keys, Survey, find_columns, survey
from nearkin.model._columns._target import TASKS
from nearkin.model._columns._training_set import TrainingSet
from nearkin.model._model import Model
from nearkin.model._space._plain import SCALERS
from nearkin.model._space._voter import Voter
from nearkin.model._state import State
from nearkin.model._summary import Outcome, summarize
from nearkin.model._tuning._conformal import calibrate
from nearkin.model._tuning._scoring import SCORINGS, Scorer
from nearkin.model._tuning._splits import DEFAULT_FOLDS, Plan, find_groups, plan_splits
from nearkin.model._tuning._stages import WEIGHTS, Pins, score_curves, tune
from nearkin.model._tuning._trials import Trials
from nearkin.model_selection._evaluation import _with_progress
from nearkin.tables import ReadOptions, Table
from nearkin.tables._read import whole_table
from nearkin.tables._text import quoted

MAX_FITS = 10_000


def train(
    table: Any,
    target: Key | None = None,
    *,
    task: str | None = None,
    drop: Keys = (),
    keep: Keys = (),
    categorical: Keys = (),
    group: Key | None = None,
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
    table : path or data frame
        Delimited text, a workbook, Parquet or ARFF; or a pandas, Polars or Arrow frame.
    target : column, optional
        The default is the last.
    task : {"classification", "regression"}, optional
    drop, keep, categorical : column or list of columns
        Leave these out; use these whatever they look like; treat these as categories.
    group : column, optional
        Rows with one value here (a patient, say) are never split between training and scoring.
    select : bool, default True
        Weigh and drop columns, where that clearly beats using all of them alike.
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
        ``encoding``, ``delimiter``, ``header``, ``skip_lines``, ``sheet``, ``missing``,
        ``not_missing``, ``decimal`` and ``date_order``, as for `nearkin.tables.ReadOptions`.

    Returns
    -------
    Model
        Its `Model.summary` holds the decisions, the scores and the notes.
    """
    _check_arguments(task, k, p, weights, scaler, folds, repeats, seed)
    options = ReadOptions.from_keywords(reading, list(inspect.signature(train).parameters))
    source = whole_table(table, options)
    notes = list(source.notes)
    dropped, kept = find_columns(source, drop), find_columns(source, keep)
    found = survey(
        source,
        target,
        task,
        drop=dropped,
        keep=kept,
        categorical=find_columns(source, categorical),
        group=group,
        notes=notes,
    )
    warned = warn_of(notes)  # Now, so that a long run can be stopped.
    # Equal distances go to the earlier row, which in a sorted table would favour one class.
    order = np.random.default_rng(seed).permutation(np.flatnonzero(~np.isnan(found.y)))
    rows = _training_rows(source, found, order)
    scorer = _scorer(scoring, rows)
    _check_power(p, rows)
    notes += leak_hints(rows.features, rows.values, rows.y)
    named = None if found.groups is None else np.unique(found.groups[order], return_inverse=True)[1]
    groups = find_groups(rows.values, named, seed, notes)
    plan = plan_splits(rows, groups, folds, repeats, seed)
    cells = {c.name: c.take(order).pack() for c in source.columns if c.name not in dropped}
    # The table and the columns' first copies are freed before the searches need the memory.
    header, has_header, feature = source.names, source.has_header, found.target
    dialect = source.dialect
    read = {"file": source.name, "rows": len(source), "columns": len(header)}
    roles = [replace(role, values=None) for role in found.roles]
    del source, found

    positions = tuple(j for j, each in enumerate(rows.features) if each.name in kept)
    pins = Pins(scaler, None if p is None else float(p), k and int(k), weights, select, positions)
    outcome = _validate(rows, groups, plan, scorer, pins, int(seed), progress)
    settings = outcome.settings
    results = summarize(rows, feature.levels, roles, outcome, notes)
    summary = {**read, "target": feature.name, **results, "seed": int(seed)}
    summary["reading"] = [str(note) for note in results["notes"] if isinstance(note, Routine)]
    summary["notes"] = [str(note) for note in results["notes"] if not isinstance(note, Routine)]
    summary["warnings"] = warned
    given = {name: reading[name] for name in ("decimal", "date_order") if reading.get(name)}
    calibration = calibrate(rows, settings, plan.first_round)
    return Model(
        State(
            summary,
            header,
            has_header,
            feature,
            rows,
            settings,
            calibration,
            order + 1,
            cells,
            dialect,
            given,
        )
    )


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


def _training_rows(table: Table, found: Survey, order: Array) -> TrainingSet:
    usable = [(r.feature, r.values) for r in found.roles if r.feature and r.values is not None]
    if not usable:
        left_out = [
            f"{quoted(role.name)} ({role.kind}: {role.reason})"
            for role in found.roles
            if role.kind != "target"
        ]
        raise ValueError(
            f"{table.name} has no column to learn from. "
            + (
                f"Left out: {', '.join(left_out[:5])}. To use one all the same, give it as "
                f"{Option('keep')}."
                if left_out
                else f"It was read as a single column; if it has more, give {Option('delimiter')}."
            )
        )
    values = np.empty((len(order), len(usable)))
    for j, (_, column) in enumerate(usable):
        values[:, j] = column[order]
    n_classes = len(found.target.levels)
    y = found.y[order].astype(np.int64 if n_classes else np.float64)
    return TrainingSet([feature for feature, _ in usable], values, y, n_classes)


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


def _validate(
    rows: TrainingSet,
    groups: Array,
    plan: Plan,
    scorer: Scorer,
    pins: Pins,
    seed: int,
    progress: bool,
) -> Outcome:
    """Tune within each split's training rows and answer its test rows; then tune for good."""
    steps: Sequence[tuple[Array, Array | None]] = plan.splits
    if plan.folds:  # After a hold-out, more rows wouldn't change the settings.
        steps = [*steps, (np.arange(len(rows)), None)]
    tested = []
    for training, test in _with_progress(steps, len(steps), progress):
        part = rows.take(training)
        trials = Trials(part, groups[training], scorer)
        choice, importance = tune(trials, pins, seed)
        if test is not None:
            voter = Voter(part, choice.settings)
            values = rows.values[test]
            tested.append((rows.y[test], voter.count(voter.vote(values, *voter.search(values)))))
    curve = score_curves(trials, choice)
    return Outcome(plan, scorer, tested, choice.settings, curve, importance, pins.select)
