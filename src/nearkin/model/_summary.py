"""What training decided and measured, as JSON, with advice on the result."""

from typing import Any

import numpy as np

from nearkin.base._messages import Caution, Routine, count, listed
from nearkin.columns import Category, Role
from nearkin.model._rows import TrainingSet
from nearkin.model._state import spell_power
from nearkin.model._survey._survey import Survey
from nearkin.model._tuning._plain import MAX_SELECTED_COLUMNS
from nearkin.model._tuning._scoring import measure, roc_curves
from nearkin.model._tuning._splits import DEFAULT_FOLDS, Plan
from nearkin.model._tuning._trials import MAX_SCORED, sample_size
from nearkin.model._tuning._validation import Outcome
from nearkin.model._voting import join_answers

_POOR_RECALL = 0.6
_FEW_ROWS = 50


def summarize(found: Survey, outcome: Outcome, notes: list[str]) -> dict[str, Any]:
    """Return `Model.summary`."""
    rows, labels, groups = found.rows, found.schema.classes, found.facts["groups"]
    scorer = outcome.scorer
    parts = [(rows.y[each.rows], each.answers) for each in outcome.tested]
    y = np.concatenate([truth for truth, _ in parts])
    answers = join_answers([answers for _, answers in parts])
    if len(parts) == 1:
        fifths = np.array_split(np.arange(len(y)), DEFAULT_FOLDS)
        parts = [(y[fifth], answers.take(fifth)) for fifth in fifths]
    by = f", by {' and '.join(groups)}" if groups else ""
    decisions = _decisions(rows, found.roles, outcome)
    summary = found.facts | {
        "task": "classification" if labels else "regression",
        "training_rows": len(rows),
        "dropped": [d["name"] for d in decisions if not d["used"] and d["kind"] != "target"],
        "params": _params(rows, labels, outcome),
        "scoring": scorer.name,
        "score": scorer(y, answers),
        "spread": float(np.std([scorer(*part) for part in parts], ddof=1)),
        "baseline": scorer.baseline(y),
        "validation": _validation(rows, outcome.plan, len(y)) + by,
        "metrics": measure(y, answers, labels),
        "decisions": decisions,
        "curve": outcome.curve,
        "roc": roc_curves(y, answers.uncertainty, labels) if labels else [],
    }
    notes = notes + _limits(rows, labels, outcome) + _advice(summary, outcome)
    summary["notes"] = [str(note) for note in notes if not isinstance(note, Routine)]
    summary["warnings"] = [str(note) for note in notes if isinstance(note, Caution)]
    return {**summary, "reading": [str(note) for note in notes if isinstance(note, Routine)]}


def describe(role: Role) -> dict[str, Any]:
    """Return one column's entry in the decisions."""
    used = role.feature is not None
    return {"name": role.name, "kind": role.kind, "used": used, "reason": role.reason}


def _decisions(rows: TrainingSet, roles: list[Role], outcome: Outcome) -> list[dict[str, Any]]:
    decisions = {role.name: describe(role) for role in roles}
    for j, feature in enumerate(rows.features):
        decision = decisions[feature.name]
        decision["weight"] = outcome.settings.column_weights[j]
        if isinstance(feature, Category) and (n_rare := len(feature.levels) - feature.n_encoded):
            decision["reason"] += f"; the rarest {n_rare:,} pooled"
        if not decision["weight"]:
            why = "it adds too little" if feature.in_plain else "a plain distance can't use it"
            decision.update(used=False, reason=f"not selected: {why}")
        if outcome.importance is not None:
            decision["importance"] = round(float(outcome.importance[j]), 4)
    return list(decisions.values())


def _params(rows: TrainingSet, labels: list[str], outcome: Outcome) -> dict[str, Any]:
    settings = outcome.settings
    params: dict[str, Any] = {
        "distance": settings.distance,
        "k": settings.k,
        "p": spell_power(settings.p),
        "weights": settings.weights,
        "scaler": settings.scaler,
    }
    if outcome.space is not None:
        params["axes"] = outcome.space.n_axes
        params |= {n: getattr(settings, n) for n in ("temperature", "adjustment", "log_target")}
    if labels:
        params["class_weight"] = "balanced" if settings.balance else None
        if 0 < settings.balance < 1:
            sizes = np.bincount(rows.y)
            weights = (sizes.max() / sizes) ** settings.balance
            params["class_weight"] = dict(zip(labels, weights.round(3).tolist(), strict=True))
    return params


def _validation(rows: TrainingSet, plan: Plan, n_tested: int) -> str:
    if rows.times is not None:
        return f"{count(len(plan.splits), 'later period')}, each from the rows before it"
    if not plan.folds:
        return f"a hold-out of {n_tested:,} rows"
    return f"{plan.folds} nested folds" + (f", {plan.repeats} times" if plan.repeats > 1 else "")


def _limits(rows: TrainingSet, labels: list[str], outcome: Outcome) -> list[str]:
    """Say where the table was too large or too small for the usual treatment."""
    notes = []
    sample = sample_size(rows, outcome.space is not None)
    if outcome.space is None and not outcome.plan.folds:
        sample = min(sample, len(outcome.plan.splits[0][0]))
    if sample < len(rows):
        notes.append(
            f"Tuned on a sample: {min(MAX_SCORED, sample):,} rows, with neighbours from "
            f"{sample:,}. The model holds all {len(rows):,}."
        )
    selects = outcome.pins.select and outcome.pins.distance == "plain"
    if selects and len(rows.features) > MAX_SELECTED_COLUMNS:
        notes.append(f"Columns are not selected when there are over {MAX_SELECTED_COLUMNS:,}.")
    if len(rows) < _FEW_ROWS:
        notes.append(f"With only {count(len(rows), 'row')}, the score is a rough guide at best.")
    if labels and (rare := np.flatnonzero(np.bincount(rows.y) < DEFAULT_FOLDS)).size:
        names = listed([labels[code] for code in rare])
        notes.append(f"Too few rows (under {DEFAULT_FOLDS}) to learn or to score: class {names}.")
    return notes


def _advice(summary: dict[str, Any], outcome: Outcome) -> list[str]:
    notes = []
    error = summary["spread"] / np.sqrt(outcome.plan.folds or DEFAULT_FOLDS)
    if summary["score"] <= summary["baseline"] + 2 * error:
        notes.append("The model does not clearly beat the baseline, which ignores every column.")
    classes = summary["metrics"].get("classes", [])
    largest = max((each["rows"] for each in classes), default=0)
    poor = [c for c in classes if c["recall"] < _POOR_RECALL and 0 < c["rows"] < largest * 0.8]
    if poor and not outcome.scorer.weighs_classes:
        worst = min(poor, key=lambda each: each["recall"])
        notes.append(
            f"Recall is poor for {listed([each['label'] for each in poor], 5)} "
            f"({'down to ' * (len(poor) > 1)}{worst['recall']:.2f}). If rarer classes matter, "
            "--scoring balanced_accuracy (or f1) gives their votes more weight."
        )
    return notes
