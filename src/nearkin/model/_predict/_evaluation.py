"""Score a trained model on a table that has the target."""

import os
from typing import Any

import numpy as np

from nearkin.base._messages import announce, count, listed, quoted, warn
from nearkin.base._validation import Array
from nearkin.columns import Keys, Reader
from nearkin.model._predict._drift import Sample, drift_notes
from nearkin.model._predict._findings import errors_found
from nearkin.model._predict._overlap import Overlap
from nearkin.model._predict._predictor import Predictor
from nearkin.model._predict._prepared import Prepared
from nearkin.model._predict._scores import Scores
from nearkin.model._predict._segments import Context
from nearkin.model._voting import Answers, join_answers
from nearkin.report import write_evaluation
from nearkin.tables import check_outputs


def evaluate(
    model: Prepared,
    table: Any,
    reading: dict[str, Any],
    coverage: float | None,
    by: Keys,
    report: str | os.PathLike[str] | None,
) -> dict[str, Any]:
    """Return the result of `Model.evaluate`. Unknown labels become one more class."""
    check_outputs([table], report=report)
    state, predictor, overlap = model.state, model.predictor, Overlap(model.fingerprints)
    labels, name, parts = state.schema.classes, state.target.name, []
    sample, context = Sample(), Context(state, by, report is not None)
    strangers: dict[str, None] = {}
    for batch in Reader(state.schema, reading, with_target=True).batches(table):
        assert batch.target is not None
        y, strange = batch.target
        strangers |= dict.fromkeys(batch.columns[name].take(strange[:1000]).text.tolist())
        context.add(batch)
        sample.add(batch.values)
        answers, nearest, *_ = predictor.voter.answer(batch.values)
        far, known = predictor.far(batch.values, nearest), ~np.isnan(y)
        parts.append((answers.take(known), y, far[known], overlap.add(batch, y)))
    answers = join_answers(part[0] for part in parts)
    y, far, keys = (np.concatenate([part[i] for part in parts]) for i in (1, 2, 3))
    rows = np.flatnonzero(~np.isnan(y))
    y, places = _scorable(name, labels, y, list(strangers)), overlap.places(keys)
    kept = _without_own_votes(predictor, answers, places)
    rows, scores = rows[kept], Scores(predictor, y[kept], answers.take(kept), coverage)
    result = scores.overall(far[kept])
    result["training_rows"] = int(np.sum(places[kept] >= 0))
    if context.by:
        result["segments"] = [
            each for by in context.by for each in scores.of(by, context.segments(by, rows))
        ]
    drift = [] if overlap.n_training_rows else model.reference.drift(sample.values)
    result["drift"], warnings = drift, drift_notes(drift) + scores.shortfall()
    announce(warnings)
    if report is not None:
        known = np.flatnonzero(scores.y < len(labels) if labels else np.isfinite(scores.y))
        names, answers = context.names(rows[known]), scores.answers.take(known)
        findings = errors_found(state, scores.y[known], answers, names.item, batch.table.mode)
        if not context.has_ids:
            findings = findings._replace(id_column=None)
        periods = context.periods(rows)
        page = result | {"file": batch.table.name, "spread": scores.spread(), "warnings": warnings}
        page["periods"] = scores.of(*periods) if periods else []
        write_evaluation(page, findings, context.degrees(rows[known]), report)
    return result


def _without_own_votes(predictor: Predictor, answers: Answers, places: Array) -> Array:
    """Give the training rows answers in which they had no part, and return the rows to score."""
    state, is_old = predictor.state, places >= 0
    if not is_old.any():
        return ~is_old
    for own, other in zip(answers, predictor.out_of_fold()[0], strict=True):
        own[is_old] = other[places[is_old]]
    # A learned distance has seen every row but those that were set aside for the score.
    ids = state.rows.ids[places]
    kept = ~is_old | np.isin(ids, state.scored.ids) | (ids >= state.first_added)
    if (state.settings.distance == "plain" and state.rows.times is None) or not kept.any():
        return np.ones(len(places), bool)
    if n := int(np.sum(~kept)):
        warn(f"Left out {count(n, 'training row')}, which training never set aside for scoring.")
    return kept


def _scorable(target: str, labels: list[str], y: Array, strangers: list[str]) -> Array:
    """Return the targets that are present, after saying what is wrong with the others."""
    name = quoted(target)
    present = y[~np.isnan(y)]
    if labels and strangers:
        n_unknown = int((present == len(labels)).sum())
        message = (
            f"In {count(n_unknown, 'row')}, the label in {name} is unknown to the model. The "
            f"table has {listed(strangers)}; the model has {listed(labels)}."
        )
        if n_unknown == len(present):
            raise ValueError(message)
        warn(f"{message} Those rows count as wrong.")
    if len(present) < len(y):
        examples = f", such as {listed(strangers, 3)}" if strangers and not labels else ""
        message = f"{count(len(y) - len(present), 'row')} with no value for {name}{examples}"
        if not len(present):
            raise ValueError(f"There is nothing to score: the table has only {message}.")
        warn(f"Left out {message}.")
    return present.astype(np.intp) if labels else present
