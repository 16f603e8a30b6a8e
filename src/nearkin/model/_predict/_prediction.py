"""Predict a table a batch at a time, and then say what was odd about it."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from nearkin.base._messages import Caution, Option, count, on_command_line
from nearkin.base._validation import Array, check_count
from nearkin.columns import Batch, Key, Keys, Reader
from nearkin.model._predict._drift import Sample, drift_notes
from nearkin.model._predict._output import reason_columns
from nearkin.model._predict._overlap import Overlap
from nearkin.model._predict._prepared import Prepared
from nearkin.model._predict._reasons import MAX_REASONS
from nearkin.search import Filter
from nearkin.tables import Table


class Wanted(NamedTuple):
    """The arguments of `Model.predict`."""

    coverage: float | None
    reasons: int
    neighbors: int
    same: Keys
    before: Key | None
    reading: dict[str, Any]


def predictions(
    model: Prepared, table: Any, wanted: Wanted, on_notes: Callable[[Iterable[str]], None]
) -> Iterator[tuple[Table, dict[str, Array]]]:
    """Yield each batch with its columns. Under rules, these are masked where no row could vote."""
    state, k = model.state, model.state.settings.k
    for name, n, most, why in (
        ("reasons", wanted.reasons, MAX_REASONS, f"A row has at most {MAX_REASONS} reasons"),
        ("neighbors", wanted.neighbors, k, f"The model uses the nearest {k:,} only"),
    ):
        if check_count(name, n, 0) > most:
            raise ValueError(f"{why}, so {Option(name, n)} is too many.")
    rules = model.comparables(wanted.same, wanted.before)
    keys = rules and rules.reader(wanted.reading)
    overlap, sample, n_few, n_alone = Overlap(model.fingerprints), Sample(), 0, 0
    for batch in Reader(state.schema, wanted.reading, on_notes).batches(table):
        overlap.add(batch)
        sample.add(batch.values)
        columns = _columns(model, batch, wanted, rules.of(keys, batch) if rules and keys else None)
        if rules:
            n_few += int(np.sum(columns["comparables"] < rules.enough))
            n_alone += int(np.sum(columns["comparables"] == 0))
        if wanted.neighbors:
            batch.table.mode &= state.mode
        yield batch.table, columns
    if not overlap.n_training_rows:
        on_notes(drift_notes(model.reference.drift(sample.values)))
    elif wanted.before is None:
        on_notes([_self_votes(overlap)])
    if rules and n_few:
        note = (
            f"{count(n_few, 'row has', 'rows have')} fewer than {count(rules.enough, 'comparable')}"
        )
        alone = f"; {n_alone:,} with none got no prediction" * bool(n_alone)
        on_notes([Caution(f'{note}, as the column "comparables" shows{alone}.')])


def _columns(
    model: Prepared, batch: Batch, wanted: Wanted, allowed: Filter | None
) -> dict[str, Any]:
    predictor, values, coverage = model.predictor, batch.values, wanted.coverage
    answers, nearest, neighbors, n_voters = predictor.voter.answer(
        values, allowed, wanted.neighbors
    )
    # The coverage was measured without rules, and a few comparables may agree by chance.
    unruled = (
        None if allowed is None or coverage is None else predictor.voter.answer(values).answers
    )
    columns = predictor.columns(answers, predictor.far(values, nearest), coverage, unruled)
    more = {}
    if wanted.reasons:
        more = reason_columns(model.explainer, batch, answers, allowed, wanted.reasons)
    if allowed is not None:
        columns, more = (
            {n: _masked(c, n_voters == 0) for n, c in d.items()} for d in (columns, more)
        )
        columns |= {"far": np.asarray(columns["far"]), "comparables": n_voters}
    for rank, places in enumerate(neighbors.T, 1):
        names = model.state.names[places]
        more[f"neighbor_{rank}"] = names if allowed is None else _masked(names, places < 0)
    return columns | more


def _masked(column: Array, absent: Array) -> Array:
    cells = np.where(absent, np.array(None), column) if column.dtype == object else column
    return np.ma.MaskedArray(cells, absent)


def unmasked(parts: list[Array]) -> Array:
    """Join a column's batches. A masked cell becomes NaN among floats, and otherwise None."""
    if not isinstance(parts[0], np.ma.MaskedArray):
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
    cells, absent = (np.concatenate([*map(get, parts)]) for get in (np.asarray, np.ma.getmaskarray))
    if absent.any():
        cells = cells if cells.dtype.kind == "f" else cells.astype(object)
        cells[absent] = None
    return cells


def _self_votes(overlap: Overlap) -> Caution:
    n = overlap.n_training_rows
    which = f"All {n:,}" if n == overlap.n_rows else f"{n:,} of the {overlap.n_rows:,}"
    fact = f"{which} rows {'is a training row' if n == 1 else 'are training rows'}"
    remedy = "train --predictions FILE" if on_command_line.get() else "Model.out_of_fold()"
    return Caution(
        f"{fact if overlap.n_rows > 1 else 'This row is a training row'}. A training row votes for "
        f"itself, so its prediction looks better than it is; {remedy} predicts each from the other "
        "rows."
    )
