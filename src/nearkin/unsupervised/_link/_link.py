"""Which rows are the same thing, in one table or across two."""

import inspect
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from nearkin.base._messages import announce, count
from nearkin.base._progress import progress_bar
from nearkin.columns import Key, Keys
from nearkin.tables import (
    Column,
    ReadOptions,
    Result,
    Table,
    as_columns,
    labelled,
    with_answers,
)
from nearkin.unsupervised._columns import read
from nearkin.unsupervised._link._choice import Across, LinkChoice, choose
from nearkin.unsupervised._output import Output, check_output, written


def link(
    table: Any,
    other: Any = None,
    *,
    columns: Keys | None = None,
    drop: Keys = (),
    pair: Mapping[Key, Key] | None = None,
    many: bool = False,
    confirmed: Any = None,
    explain: bool = False,
    report: str | os.PathLike[str] | None = None,
    show: Keys = (),
    output: Output = None,
    progress: bool = False,
    **reading: Any,
) -> Result:
    """Say which rows are the same thing, in one table or across two. It needs no labels.

    Parameters
    ----------
    table : path, data frame or dict
    other : path, data frame or dict, optional
        With it, only rows of different tables are compared.
    columns, drop : column or list of columns, optional
        Compare only these, or leave these out. Either table's name for a column will do.
    pair : dict, optional
        Columns of ``table`` with those of ``other`` that hold the same, as in
        ``{"name": "title"}``. The others are paired by their names, or else by their cells.
    many : bool, default False
        With two tables, let a row have more than one partner.
    confirmed : path, data frame or dict, optional
        Pairs to obey, with the columns ``row`` and ``neighbor_row`` as in the result, and ``same``,
        which is yes, no or blank.
    explain : bool, default False
        Add a column ``reason``, with what each column counts for in bits.
    report : path, optional
        Write an HTML page with the entities' sizes, the weights and the most doubtful pairs.
    show, output, progress, **reading
        As for `similar`.

    Returns
    -------
    Result
        A line for each row, those of ``table`` first: ``table``, 1 or 2, if there are two; ``row``,
        from 1; ``entity``, which is equal for rows that are the same thing; ``probability``, that
        the row is the same thing as ``neighbor_row``, its likeliest partner, if it has any; and
        then the id columns and those of ``show``.
    """
    ReadOptions.from_keywords(reading, list(inspect.signature(link).parameters))
    check_output([table, other, confirmed], output, report)
    sources = [table] if other is None else [table, other]
    choice = LinkChoice(columns, drop, pair, show)
    tables = [_link_table(sources, choice, many, confirmed, explain, report, progress, reading)]
    if output is not None:
        return written(tables, output)
    return labelled(as_columns(tables), table) if other is None else as_columns(tables)


def _link_table(
    sources: list[Any],
    choice: LinkChoice,
    many: bool,
    confirmed: Any,
    explain: bool,
    report: str | os.PathLike[str] | None,
    progress: bool,
    reading: dict[str, Any],
) -> Table:
    """Return the result of `link`, and write its report."""
    from nearkin.report import write_linkage
    from nearkin.unsupervised._link._confirmed import read_confirmed
    from nearkin.unsupervised._link._linkage import find_entities
    from nearkin.unsupervised._link._review import reasons, review

    tables = [read(source, reading) for source in sources]
    known = read_confirmed(confirmed, tables, many)
    fields, typed, shown = choose(tables, choice)
    n_first, mode = len(tables[0]), tables[0].mode & tables[-1].mode
    with progress_bar("Searching", 2, progress) as advance:
        linkage = find_entities(fields, n_first, many, *known, advance)

    n, sizes = len(linkage.entities), np.bincount(linkage.entities)
    notes = [
        f"The {count(n, 'row')} make {count(len(sizes) - 1, 'entity', 'entities')}, "
        f"{np.sum(sizes > 1):,} of them with more than one row."
    ]
    notes += filter(None, [linkage.scores.note])
    announce(notes)
    if report is not None:
        write_linkage(review(linkage, tables, typed) | {"notes": notes}, mode, report)

    rows, neighbors = np.arange(n), linkage.neighbors
    answers = {"table": 1 + (rows >= n_first)} if len(tables) > 1 else {}
    answers |= {
        "row": 1 + rows - n_first * (rows >= n_first),
        "entity": linkage.entities,
        "probability": linkage.probabilities.round(4),
        "neighbor_row": np.ma.masked_equal(1 + neighbors - n_first * (neighbors >= n_first), 0),
    }
    answers |= {"reason": reasons(linkage)} if explain else {}
    result = Table(_stacked(each, tables) for each in shown)
    result.mode = mode
    return with_answers(result, answers, answers_first=True)


def _stacked(columns: Across, tables: list[Table]) -> Column:
    """Return one table's column above the other's, as text unless they have one type."""
    present = [column for column in columns if column is not None]
    if len(tables) == 1:
        return present[0]
    cells = [column.typed for column in present]
    if cells[0].dtype != cells[-1].dtype:
        cells = [np.ma.MaskedArray(column.verbatim) for column in present]
    parts = [
        np.ma.MaskedArray(np.zeros(len(table), own.dtype), True) if column is None else own
        for column, table, own in zip(columns, tables, (cells[0], cells[-1]), strict=True)
    ]
    return Column(present[0].name, np.ma.concatenate(parts))  # type: ignore[no-untyped-call]
