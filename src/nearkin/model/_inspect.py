"""Describe a table, a model or a saved index, without training anything."""

import os
from typing import Any

from nearkin.base._archive import archive_kind
from nearkin.base._messages import warn_of
from nearkin.columns import assign_roles, column_notes
from nearkin.model._model import load
from nearkin.model._results import Inspection
from nearkin.model._summary import describe
from nearkin.model._survey._people import usual_role
from nearkin.model._tuning._learning import LEAST_LEARNED_ROWS
from nearkin.search import Index
from nearkin.tables import ReadOptions, Result, read_table


def inspect(source: Any, **reading: Any) -> Result:
    """Say how a table reads and how `train` would treat its columns, or what a saved file holds.

    Parameters
    ----------
    source : path or data frame
        A table as `train` takes it, or the file of a model or an index.
    **reading
        As for `train`.

    Returns
    -------
    Result
        ``kind`` is "table", "model" or "index", and each has ``rows`` and ``columns``. A table also
        has ``file``, ``decisions``, ``notes`` and ``warnings``; a model has all of `Model.summary`.
    """
    kind = archive_kind(source) if isinstance(source, str | os.PathLike) else None
    if kind == "model":
        return Inspection(kind=kind, **load(source).summary)
    if kind is not None:
        index = Index.load(source)
        return Inspection(
            kind=kind, rows=len(index), columns=index.n_columns, metric=str(index.metric)
        )
    table = read_table(source, ReadOptions.from_keywords(reading))
    notes, learned = list(table.notes), len(table) >= LEAST_LEARNED_ROWS
    table, roles = assign_roles(table, lambda column: usual_role(column, learned), notes)
    notes += column_notes(table, list(roles.values()), {})
    return Inspection(
        kind="table",
        file=table.name,
        rows=len(table),
        columns=len(table.columns),
        decisions=list(map(describe, roles.values())),
        notes=list(map(str, notes)),
        warnings=warn_of(notes),
    )
