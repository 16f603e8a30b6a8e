"""The column to predict: whether it holds classes or amounts, and its labels."""

import numpy as np

from nearkin.base._messages import Caution, Option, count, listed, quoted, spelled
from nearkin.base._validation import Array
from nearkin.columns import Category, Feature, Number, kind_of
from nearkin.tables import MISSING, Column, Table, is_placeholder, last_word

TASKS = ("classification", "regression")
MAX_CLASSES = 1000
_FEW_CLASSES = 10
LARGEST_AMOUNT = 1e150  # Errors are squared.
_CLASS_WORDS = {"class", "label", "type", "category", "species", "cluster", "code", "id"}


def default_target(table: Table) -> str:
    """Name the last column as the target, and loudly if it looks like something else."""
    column, remedy = table.columns[-1], Option("target")
    doubts = []
    if table.has_header and is_placeholder(column.name):
        doubts.append("has no name")
    if column.missing.mean() > 0.5:
        doubts.append(f"is blank in {column.missing.mean():.0%} of the rows")
    if table.ends_empty:
        doubts.append(f"is last only because {quoted(table.empty[-1])} is empty")
    which = f", which {' and '.join(doubts)}" if doubts else ""
    note = f"The target is the last column, {quoted(column.name)}{which}; --target names another."
    return Caution(note, remedy) if doubts else note


def read_target(column: Column, task: str | None, notes: list[str]) -> tuple[Feature, Array]:
    """Return how the target is read (as a category, to classify) and its values, NaN if missing."""
    name = quoted(column.name)
    if column.missing.all():
        raise ValueError(
            f"The target {name} is empty: every cell is missing. Choose another column with "
            f"{Option('target')}."
        )
    # Categories that are numbers can be amounts too, if the user says so.
    cells = Column(column.name, column.text) if task == "regression" and column.kind else column
    numeric = column.kind == "number" or kind_of(cells) is Number
    if task == "regression" and not numeric:
        raise ValueError(
            f"The target {name} doesn't hold numbers, which regression needs. Use "
            f"{Option('task', 'classification')}, or another column as {Option('target')}."
        )
    target: Feature
    if numeric and task != "classification":
        target, values, remarks = Number.fit(column)
        task = task or _task_of_numbers(column.name, values, notes)
        # Among classes, 99 may well stand for "other".
        codes = [f"{code:g}" for code in target.codes if code < 0]
        column = column.with_missing(codes)
    if task != "regression":
        target, values, remarks = _classes(column)
    notes += remarks
    missing = np.isnan(values)
    if missing.all() or np.nanmin(values) == np.nanmax(values):
        raise ValueError(
            f"The target {name} has fewer than two distinct values, so there is nothing to learn. "
            f"Choose another column with {Option('target')}."
            + (f" {spelled(_left_out(column, missing, True))}" if missing.any() else "")
        )
    if np.nanmax(np.abs(values)) > LARGEST_AMOUNT:
        raise ValueError(
            f"The target {name} has values beyond {LARGEST_AMOUNT:g}. Use larger units."
        )
    if missing.any():
        notes.append(_left_out(column, missing, task != "regression"))
    return target, values


def _left_out(column: Column, missing: Array, classify: bool) -> Caution:
    """Say how many rows have no target, and what they hold if that could be a class."""
    fact = f"Left out {count(int(missing.sum()), 'row')} with no value for {quoted(column.name)}"
    cells, sizes = np.unique(column.take(missing).text, return_counts=True)
    words = [cell for cell in cells[np.argsort(-sizes, kind="stable")].tolist() if cell]
    usual = [word for word in words if word in MISSING and word not in column.markers]
    if not (classify and usual) or column.declared.nulls:
        return Caution(f"{fact}.")
    remedy = Option("not_missing", usual[0])
    which = "they" if len(words) == len(cells) else "some"
    return Caution(
        f"{fact}: {which} read {listed(words, 3)}. If that is a class, {remedy.flag} keeps them.",
        remedy,
    )


def _task_of_numbers(name: str, values: Array, notes: list[str]) -> str:
    values = values[~np.isnan(values)]
    distinct = np.unique(values)
    most = min(_FEW_CLASSES, len(values) / 3)
    if last_word(name) in _CLASS_WORDS:
        most = max(most, min(100, len(values) / 10))
    coded = len(distinct) <= most and not (distinct % 1).any()
    task, other = TASKS if coded or len(distinct) <= 2 else TASKS[::-1]
    if 2 < len(distinct) <= 3 * _FEW_CLASSES or (coded and len(distinct) > 2):
        notes.append(
            f"The target {quoted(name)} has {len(distinct)} distinct numbers, so the task "
            f"is {task}; --task {other} overrides that."
        )
    return task


def _classes(column: Column) -> tuple[Category, Array, list[str]]:
    found, values, notes = Category.fit(column)
    n_classes, n_rows = len(found.levels), np.count_nonzero(~np.isnan(values))
    if n_classes > MAX_CLASSES or n_classes > max(2, 0.7 * n_rows):
        raise ValueError(
            f"The target {quoted(column.name)} has {n_classes:,} distinct values in {n_rows:,} "
            f"rows. Classes must repeat, and the limit is {MAX_CLASSES:,}. Choose another column "
            f"with {Option('target')} or, for amounts, use {Option('task', 'regression')}."
        )
    order = np.argsort(typed_labels(found.levels), kind="stable")
    target = Category(column.name, column.markers, levels=[found.levels[code] for code in order])
    return target, target.read(column).values, notes


def typed_labels(labels: list[str]) -> Array:
    """Return the labels as integers, floats or booleans if all are spelled so, or else as text."""
    if set(labels) == {"False", "True"}:
        return np.array([label == "True" for label in labels])
    for dtype in (np.int64, np.float64):
        try:
            numbers = np.array(labels).astype(dtype)
        except (ValueError, OverflowError):
            continue
        if Column("", numbers).text.tolist() == labels:
            return numbers
    return np.array(labels, dtype=object)
