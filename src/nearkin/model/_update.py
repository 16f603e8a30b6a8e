"""A model with more rows or fewer. The distance and the settings stay as they were trained."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from nearkin.base._messages import Option, announce, count, listed, quoted
from nearkin.base._validation import Array
from nearkin.columns import Batch, Category, Features, Reader, cite_cells
from nearkin.model._predict._drift import Sample, drift_notes
from nearkin.model._predict._overlap import Overlap
from nearkin.model._predict._prepared import Prepared
from nearkin.model._predict._scores import Scores
from nearkin.model._rows import TrainingSet
from nearkin.model._state import Scored, State
from nearkin.model._survey._target import LARGEST_AMOUNT
from nearkin.model._tuning._conformal import RECENT_ROWS, limits_of
from nearkin.model._tuning._scoring import Scorer
from nearkin.model._voting import join_answers
from nearkin.search import Filter
from nearkin.spaces import LearnedSpace, Placed
from nearkin.tables import Column, cell_text, name_key

_MOST_RECENT = 20_000
_LEAST_COPIES = 5  # Without ids, fewer rows that equal training rows may be chance.


def with_rows(
    model: Prepared, table: Any, coverage: float | None, reading: dict[str, Any]
) -> tuple[Prepared, dict[str, Any]]:
    """Return the model with a table's rows too, and how it did on them before."""
    state, predictor, overlap = model.state, model.predictor, Overlap(model.fingerprints)
    batches, notes, sample = [], list[str](), Sample()
    for batch in Reader(state.schema, reading, notes.extend, with_target=True).batches(table):
        overlap.add(batch, _checked_target(state, batch))
        sample.add(batch.values)
        batches.append(batch)
    new = _new_rows(state, batches)
    names = new.names(state.id_column)
    _refuse_known(state, names.tolist(), overlap)
    if isinstance(state.space, LearnedSpace) and state.rows.scores is not None:
        folds = state.rows.folds_of(new.groups)
        new = replace(new, folds=folds, scores=state.space.scores(new.values, folds))

    # As in training's score, a row of a known person is predicted from other people's rows.
    is_known = new.groups.min() <= state.rows.groups.max()
    allowed = Filter(other=(state.rows.groups, new.groups)) if is_known else None
    answers, nearest, *_ = predictor.voter.answer(new.values, allowed)
    scores = Scores(predictor, new.y, answers, coverage)
    result = scores.overall(predictor.far(new.values, nearest))
    result |= {"training_rows": 0, "drift": model.reference.drift(sample.values)}
    recent = state.recent
    if state.group_column is None or state.group_column in batch.columns.keys() & new.cells:
        recent = _followed(recent, Scored(new.ids, answers))
    else:
        notes.append(
            f"Without {quoted(state.group_column)}, new people can't be told from known ones, so "
            "the sets and intervals stay as they were calibrated."
        )

    # Equal distances go to the earlier row, so the new ones come first, and in no class's order.
    new = new.take(np.random.default_rng(state.next_id).permutation(len(new)))
    pairs = zip(
        predictor.voter.place(new.values, scores=new.scores), predictor.voter.placed, strict=True
    )
    points, expected = (
        None if a is None or b is None else np.concatenate([a, b]) for a, b in pairs
    )
    assert points is not None
    mode, next_id = state.mode & batch.table.mode, state.next_id + len(new)
    state = replace(state, recent=recent, next_id=next_id, mode=mode)
    state = _holding(state, new.followed_by(state.rows), state.summary)
    announce(notes + drift_notes(result["drift"]))  # A warning that is an error changes nothing.
    result |= {"ids": names.tolist(), "updates": dict(state.summary["updates"])}
    return Prepared(state, Placed(points, expected)), result


def _checked_target(state: State, batch: Batch) -> Array:
    """Return a batch's targets, unless any of its rows is unfit to vote."""
    assert batch.target is not None
    y, target, first = batch.target.values, state.target, batch.first_row
    for feature in target, *state.rows.features:
        strange = batch.strange.get(feature.name)
        if strange is None or not (feature is target or feature.name in state.schema.needed):
            continue
        cells = cite_cells(batch.columns[feature.name], strange, first)
        if not isinstance(feature, Category):
            raise _refusal(
                f"column {quoted(feature.name)} holds {feature.content}, but has {cells}. Correct "
                f"that or, if it marks a gap, give it as {Option('missing')}"
            )
        if feature is target:
            raise _refusal(
                f"{quoted(target.name)} has {cells}, and the model knows {listed(feature.levels)}. "
                "For a new class, train again"
            )
    if len(bad := np.flatnonzero(~(np.abs(y) <= LARGEST_AMOUNT))):
        what = "no value" if np.isnan(y[bad[0]]) else f"a value beyond {LARGEST_AMOUNT:g}"
        raise _refusal(
            f"row {first + bad[0]:,} of {batch.table.name} has {what} for {quoted(target.name)}"
        )
    return y


def _refusal(why: str) -> ValueError:
    return ValueError(f"Nothing was added: {why}.")


def _new_rows(state: State, batches: list[Batch]) -> TrainingSet:
    """Return a table's rows in its order, with only what the model holds of its own."""
    old, values = state.rows, np.vstack([batch.values for batch in batches])
    ids, features = state.next_id + np.arange(len(values)), list(old.features)
    columns = {
        name: Column.concatenate([batch.columns[name] for batch in batches])
        if name in batches[0].columns
        else Column(name, [""] * len(ids))
        for name in old.cells
    }
    for j, feature in enumerate(features):
        if feature.name not in state.schema.needed:
            values[:, old.features.slots[j]] = np.nan
        elif isinstance(feature, Category) and any(feature.name in b.strange for b in batches):
            features[j] = feature = feature.extended(columns[feature.name])
            values[:, j] = feature.read(columns[feature.name]).values
            values[values[:, j] == len(feature.levels), j] = np.nan
    columns |= {f.name: f.shown(columns[f.name]) for f in features if f.name in columns}
    groups = old.groups.max() + 1 + np.arange(len(ids))
    if (name := state.group_column) in columns:
        known = dict(zip(map(name_key, old.text(name).tolist()), old.groups.tolist(), strict=True))
        for row, cell in enumerate(columns[name].text.tolist()):
            if cell:
                groups[row] = known.setdefault(name_key(cell), groups[row])
    if name := state.id_column:  # A row needs a name to be removed by.
        cells = zip(columns[name].text.tolist(), ids, strict=True)
        columns[name] = Column(name, [cell or f"row {number}" for cell, number in cells])
    y = np.concatenate([batch.target.values for batch in batches if batch.target])
    return TrainingSet(
        features=Features(features),
        n_classes=old.n_classes,
        ids=ids,
        values=values,
        y=y.astype(old.y.dtype),
        groups=groups,
        times=None if old.times is None else np.full(len(ids), old.times.max() + 1),
        cells={name: column.pack() for name, column in columns.items()},
    )


def _refuse_known(state: State, names: list[Any], overlap: Overlap) -> None:
    """Refuse rows that would vote twice, as when a file is added again."""
    if state.id_column not in (None, state.group_column):
        named = list(filter(None, state.names.tolist()))
        if len(known := set(named)) == len(named):  # Each id is one row, and must stay so.
            if again := [name for name in names if name in known]:
                raise _refusal(
                    f"the model has rows with the id {listed(again, 3)} already. To replace a row, "
                    "remove it first"
                )
            if twice := [name for name, n in Counter(names).items() if n > 1]:
                raise _refusal(f"several rows have the id {listed(twice, 3)}")
    if (n := overlap.n_training_rows) >= _LEAST_COPIES:
        raise _refusal(f"the model has {n:,} of these {overlap.n_rows:,} rows already")


def _followed(recent: Scored, new: Scored) -> Scored:
    """Keep the latest answers, and all of a large batch."""
    size = min(max(RECENT_ROWS, len(new.ids)), _MOST_RECENT)
    if len(recent.ids):
        new = Scored(np.r_[recent.ids, new.ids], join_answers([recent.answers, new.answers]))
    return new.take(slice(-size, None))


def without_rows(model: Prepared, ids: object) -> Prepared:
    """Return the model without the rows that have some ids, or any trace of their cells."""
    state, rows = model.state, model.state.rows
    is_gone = _with_ids(state, ids)
    kept, gone = np.flatnonzero(~is_gone), np.flatnonzero(is_gone)
    if not len(gone):
        return model
    if len(np.unique(rows.groups[kept])) < 2:
        raise ValueError(
            f"Nothing was removed: {count(len(kept), 'row')} would be left, too few for a model."
        )
    features, left = list(rows.features), rows.take(kept)
    for j, feature in enumerate(features):
        if isinstance(feature, Category):
            codes = np.setdiff1d(rows.values[gone, j], left.values[:, j])
            features[j] = feature.forgetting(map(int, codes[~np.isnan(codes)]))
    scored, recent = (s.take(~np.isin(s.ids, rows.ids[gone])) for s in (state.scored, state.recent))
    summary = _without_quotes(state.summary, rows.take(gone), left)
    settings = replace(state.settings, k=min(state.settings.k, len(left)))
    summary["params"] = summary["params"] | {"k": settings.k}
    state = replace(state, scored=scored, recent=recent, settings=settings)
    state = _holding(state, replace(left, features=Features(features)), summary, len(gone))
    if (placed := model.placed) is not None:
        placed = Placed(
            placed.points[kept], None if placed.expected is None else placed.expected[kept]
        )
    return Prepared(state, placed)


def _with_ids(state: State, ids: object) -> Array:
    """Return which rows have any of some ids, each of which must be some row's."""
    given = ids if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]
    names = list(map(str, state.names.tolist()))
    known, wanted = set(names) - {""}, dict[str, None]()
    for text in (cell_text(each).strip() for each in given):
        wanted |= dict.fromkeys([text] if text in known else map(str.strip, text.split(",")))
    if unknown := [each for each in wanted if each not in known]:
        what = f"in column {quoted(state.id_column)}" if state.id_column else "as its number"
        raise ValueError(
            f"Nothing was removed: no row of the model has {listed(unknown, 5)} {what}."
        )
    return np.array([name in wanted for name in names])


def _without_quotes(
    summary: dict[str, Any], gone: TrainingSet, left: TrainingSet
) -> dict[str, Any]:
    """Return the summary without the notes that cite some rows, or quote cells of theirs alone."""
    lists = [key for key in ("notes", "warnings", "reading") if key in summary]
    reasons = [each["reason"] for each in summary["decisions"]]
    text, quotes = "\n".join([*reasons, *(n for key in lists for n in summary[key])]), set[str]()
    for name in gone.cells:
        if cited := {cell for cell in set(gone.text(name).tolist()) if quoted(cell) in text}:
            quotes.update(map(quoted, cited.difference(left.text(name).tolist())))
    numbers = set(re.findall(r"\(row (\d+)\)", text)) & set(map(str, gone.ids.tolist()))
    marks = [*quotes, *(f"(row {number})" for number in numbers)]
    for quote in quotes:
        reasons = [reason.replace(quote, "a removed one") for reason in reasons]
    decisions = [d | {"reason": r} for d, r in zip(summary["decisions"], reasons, strict=True)]
    notes = {key: [n for n in summary[key] if not any(m in n for m in marks)] for key in lists}
    return summary | notes | {"decisions": decisions}


def _holding(state: State, rows: TrainingSet, summary: dict[str, Any], n_removed: int = 0) -> State:
    """Return the state with other rows, and all that follows from them."""
    limits = limits_of(rows.features, rows.values)
    is_held = np.array([feature.name in state.schema.needed for feature in rows.features])
    limits = np.where(is_held | np.isfinite(limits), limits, state.calibration.limits)
    updates = {
        "added": state.next_id - state.first_added,
        "removed": summary.get("updates", {}).get("removed", 0) + n_removed,
        "recent_rows": len(state.recent.ids),
        **dict.fromkeys(("score", "baseline")),
    }
    if len(state.recent.ids) > 1:
        scorer, y = Scorer(state.scoring, rows), rows.y_of(state.recent.ids)
        updates |= {"score": scorer(y, state.recent.answers), "baseline": scorer.baseline(y)}
    return replace(
        state,
        schema=replace(state.schema, features=rows.features),
        rows=rows,
        calibration=replace(state.calibration, limits=limits),
        summary=summary | {"training_rows": len(rows), "updates": updates},
    )
