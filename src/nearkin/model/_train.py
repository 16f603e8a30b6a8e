"""From a table to a model whose score comes from rows that tuning never saw."""

import inspect
import math
import numbers
from dataclasses import replace
from typing import Any

import numpy as np

from nearkin.base._messages import Caution, Option, printable, quoted, warn_of
from nearkin.base._validation import Array, bad_parameter, check_choice, check_count
from nearkin.model._columns._features import blank_values, place
from nearkin.model._columns._hints import leak_hints
from nearkin.model._columns._survey import Key, Keys, Survey, find_columns, survey
from nearkin.model._columns._target import TASKS
from nearkin.model._columns._training_set import TrainingSet
from nearkin.model._model import Model
from nearkin.model._space._plain import SCALERS
from nearkin.model._space._voter import join_answers
from nearkin.model._state import State
from nearkin.model._summary import summarize
from nearkin.model._tuning._plain import WEIGHTS
from nearkin.model._tuning._progress import stages
from nearkin.model._tuning._scoring import SCORINGS, Scorer
from nearkin.model._tuning._splits import (
    DEFAULT_FOLDS,
    Plan,
    find_groups,
    plan_periods,
    plan_splits,
)
from nearkin.model._tuning._stages import DISTANCES, LEAST_LEARNED_ROWS
from nearkin.model._tuning._sweep import Pins
from nearkin.model._tuning._validation import validate
from nearkin.tables import ReadOptions, Table, last_word, read_table

MAX_FITS = 10_000


def train(
    table: Any,
    target: Key | None = None,
    *,
    task: str | None = None,
    drop: Keys = (),
    keep: Keys = (),
    categorical: Keys = (),
    group: Key | bool | None = None,
    time: Key | None = None,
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
    table : path or data frame
        Delimited text, a workbook, Parquet or ARFF; or a pandas, Polars or Arrow frame.
    target : column, optional
        The default is the last.
    task : {"classification", "regression"}, optional
        By default the target's values decide.
    drop : column or list of columns
        Leave these out, of the saved model too.
    keep : column or list of columns
        Use these, whatever they look like.
    categorical : column or list of columns
        Treat these as categories.
    group : column or False, optional
        Rows with one value here (a patient, say) are never split between training and scoring. The
        default is an id that repeats, and False is none.
    time : column, optional
        Dates or numbers. Tuning, the score and the intervals then predict each period from the
        rows before it.
    distance : {"plain", "learned"}, optional
        By default validation chooses. Giving ``scaler``, ``p`` or ``select=False`` means plain.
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
    with stages(progress) as stage:
        stage("Reading the table", 0)
        source = read_table(table, options)
        if distance is None and len(source) < LEAST_LEARNED_ROWS:
            distance = "plain"
        notes = list(source.notes)
        dropped, kept = find_columns(source, drop), find_columns(source, keep)
        stage("Typing the columns", 0.05)
        found = survey(
            source,
            target,
            task,
            drop=dropped,
            keep=kept,
            categorical=find_columns(source, categorical),
            group=group,
            time=time,
            learned=distance != "plain",
            notes=notes,
        )
        known = ~np.isnan(found.y if found.times is None else found.y + found.times)
        # Equal distances go to the earlier row, which in a sorted table would favour one class.
        order = np.random.default_rng(seed).permutation(np.flatnonzero(known))
        rows = _training_rows(source, found, order)
        notes += leak_hints(rows)
        caveat = None if time is not None else _time_caveat(found)
        warned = warn_of(
            [*notes, *filter(None, [caveat])]
        )  # Now, so that a long run can be stopped.
        scorer = _scorer(scoring, rows)
        _check_power(p, rows)
        groups, plan = _plan(rows, found, order, folds, repeats, seed, notes)
        cells = {c.name: c.take(order).pack() for c in source.columns if c.name not in dropped}
        # The table and the columns' first copies are freed before searching needs the memory.
        header, has_header, dialect = source.names, source.has_header, source.dialect
        feature, grouping = found.target, found.group
        read = {"file": source.name, "rows": len(source), "columns": len(header)}
        roles = [replace(role, values=None) for role in found.roles]
        del source, found

        positions = tuple(j for j, each in enumerate(rows.features) if each.name in kept)
        power = None if p is None else float(p)
        pins = Pins(scaler, power, k and int(k), weights, select, positions, distance)
        outcome = validate(rows, groups, plan, scorer, pins, int(seed), stage)
    results = summarize(rows, feature.levels, roles, outcome, grouping, notes)
    summary = {**read, "target": feature.name, **results, "seed": int(seed), "warnings": warned}
    tested = outcome.tested[: len(plan.first_round)]
    state = State(
        {**summary, "caveat": caveat and str(caveat)},
        header,
        has_header,
        feature,
        rows,
        outcome.settings,
        outcome.calibration,
        order + 1,
        cells,
        dialect,
        {name: reading[name] for name in ("decimal", "date_order") if reading.get(name)},
        outcome.space,
        np.concatenate([each.rows for each in tested]),
        join_answers([each.answers for each in tested]),
    )
    return Model(state)


def _distance(
    distance: str | None, scaler: str | None, p: float | None, select: bool
) -> str | None:
    """Return the distance that the arguments ask for, or None if it is to be chosen."""
    if distance is not None:
        check_choice("distance", distance, DISTANCES)
    given = [Option("scaler")] * (scaler is not None) + [Option("p")] * (p is not None)
    given += [Option("select", False)] * (not select)
    if given and distance == "learned":
        raise ValueError(
            f"A learned distance can't be combined with {given[0]}, which describes a plain one."
        )
    return "plain" if given else distance


def _time_caveat(found: Survey) -> Caution | None:
    dating = [role for role in found.roles if role.dates_the_rows]
    if not dating:
        return None
    # Of a year and a full date, the date is the finer.
    name = max(dating, key=lambda role: (role.kind == "date", last_word(role.name) == "date")).name
    remedy = Option("time", name)
    return Caution(
        f"The rows are in the order of {quoted(name)}, but were scored in random folds, which "
        f"flatters a forecast. To predict later rows, give {printable(remedy.flag)}.",
        remedy,
    )


def _plan(
    rows: TrainingSet,
    found: Survey,
    order: Array,
    folds: int | None,
    repeats: int,
    seed: int,
    notes: list[str],
) -> tuple[Array, Plan]:
    """Return each row's group, or its time, and the splits that give the score."""
    if found.times is not None:
        return found.times[order], plan_periods(found.times[order], folds, repeats)
    named = None if found.groups is None else np.unique(found.groups[order], return_inverse=True)[1]
    groups = find_groups(rows.values[:, : len(rows.features)], named, seed, notes)
    return groups, plan_splits(rows, groups, folds, repeats, seed)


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
    features = [feature for feature, _ in usable]
    values = blank_values(features, len(order))
    for j, (_, column) in enumerate(usable):
        place(values, features, j, column[order])
    n_classes = len(found.target.levels)
    y = found.y[order].astype(np.int64 if n_classes else np.float64)
    return TrainingSet(features, values, y, n_classes)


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
