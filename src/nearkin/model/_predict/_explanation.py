"""One prediction: its reasons, and the rows behind it."""

from typing import Any

import numpy as np

from nearkin.base._messages import listed, quoted
from nearkin.model._predict._comparables import Comparables
from nearkin.model._predict._reasons import Explainer
from nearkin.model._predict._subject import Subject
from nearkin.model._voting import Answers


def explain(
    explainer: Explainer,
    subject: Subject,
    columns: list[str] | None = None,
    rules: Comparables | None = None,
) -> dict[str, Any]:
    """Return the result of `Model.explain`."""
    predictor = explainer.predictor
    state, voter, rows = predictor.state, predictor.voter, predictor.state.rows
    (response,) = voter.responses(subject.values[None], subject.allowed)
    answers, y, target = response.answers, rows.y, state.target.name
    nearest = response.neighbors[response.neighbors >= 0]
    if not len(nearest):
        same = [f"the same {listed(rules.same)}"] if rules and rules.same else []
        same += [f"an earlier {quoted(rules.before)}"] if rules and rules.before else []
        raise ValueError(
            f"Row {subject.row:,} has no comparable, and so no prediction: no other training row "
            f"has {' and '.join(same) or 'another group'}."
        )

    def shown(cells: dict[str, str]) -> dict[str, str]:
        return cells if columns is None else {name: cells.get(name, "") for name in columns}

    neighbors = [
        {
            "row": int(rows.ids[row]),
            "id": cells.get(state.id_column or ""),
            "distance": float(distance),
            "vote": float(share),
            "target": cells[target],
            **(
                {"agrees": bool(y[row] == answers.predicted[0])}
                if rows.n_classes
                else {"adjustment": float(voted - y[row]), "adjusted": float(voted)}
            ),
            "cells": shown(cells),
            "shares": {
                rows.features[j].name: float(shares[j]) for j in np.flatnonzero(predictor.used)
            },
        }
        for row, distance, share, voted, cells, shares in zip(
            nearest,
            response.distances[0],
            response.vote.neighbor_shares(voter.class_weights)[0],
            response.vote.targets[0],
            rows.originals(nearest),
            voter.column_shares(subject.values, nearest),
            strict=False,
        )
    ]
    # What a distance that was learned without a training row predicted for it.
    unseen = state.scored.answers.predicted[state.scored.ids == subject.row]
    is_scored = (
        subject.is_training and not rules and state.settings.distance == "learned" and len(unseen)
    )
    result = {"prediction": predictor.spelled(answers.predicted).item(0)}
    if labels := state.schema.classes:
        result["probabilities"] = dict(zip(labels, answers.uncertainty[0].tolist(), strict=True))
        result["label"] = labels[answers.predicted[0]]
        result["class_weighted"] = voter.class_weights is not None
    if rules:
        result |= {
            "same": rules.same,
            "before": rules.before,
            "too_few": len(nearest) < rules.enough,
        }
    return {
        "row": subject.row,
        "id": subject.cells.get(state.id_column or ""),
        "id_column": state.id_column,
        "cells": shown(subject.cells),
        "columns": columns,
        "target": target,
        "actual": subject.cells.get(target) or None,
        **result,
        "overall": float(np.mean(y == answers.predicted[0] if labels else y)),
        "far": bool(predictor.far(subject.values[None], response.distances[:, 0])[0]),
        "left_out": subject.is_training,
        "out_of_fold": predictor.spelled(unseen).item(0) if is_scored else None,
        "reasons": _reasons(explainer, subject, answers),
        "neighbors": neighbors,
    }


def _reasons(explainer: Explainer, subject: Subject, answers: Answers) -> list[dict[str, Any]]:
    rows = explainer.predictor.state.rows
    (places,), (effects,) = explainer.reasons(subject.values[None], answers, subject.allowed)
    middles = rows.originals(np.array([explainer.dependence[j].grid.middle for j in places]))
    features = (rows.features[j] for j in places)
    return [
        {
            "column": feature.name,
            "kind": feature.kind,
            "value": subject.cells[feature.name],
            "typical": None if feature.kind in ("text", "vector") else middle[feature.name],
            "effect": float(effect),
        }
        for feature, effect, middle in zip(features, effects, middles, strict=True)
        if effect
    ]
