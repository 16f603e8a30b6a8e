"""What the report shows beyond the summary, all from rows that didn't vote for themselves."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._predict._explanation import explain
from nearkin.model._predict._reasons import Explainer
from nearkin.model._predict._subject import training_subject

_MISSES = 10
_EXAMPLES = 3
_COLUMNS = 15
_RARE = 0.01  # A category with a smaller share of the rows doesn't speak for its column.


class Influence(NamedTuple):
    """How a column moves one output: the ``effects`` of some ``cells``, which ascend if ordered."""

    name: str
    kind: str
    strength: float
    output: int
    cells: list[str]
    effects: Array
    is_ordered: bool


class Findings(NamedTuple):
    """The answers that gave the score, and what stands out in them.

    ``truth`` and ``predicted`` hold class codes or amounts, and ``probabilities`` is None for
    amounts. ``focus`` is the rarer of two classes. A miss is a place in them, and a name.
    """

    target: str
    labels: list[str]
    focus: int | None
    truth: Array
    predicted: Array
    probabilities: Array | None
    id_column: str | None
    misses: list[tuple[int, str]]
    influences: list[Influence]
    n_used: int
    examples: list[dict[str, Any]]


def gather_findings(explainer: Explainer) -> Findings:
    state = explainer.predictor.state
    labels, answers = state.schema.classes, state.scored.answers
    tested = state.rows.places(state.scored.ids)
    if not len(tested):  # Files of format version 1 don't hold the answers that gave the score.
        answers, tested = explainer.predictor.out_of_fold()[0], np.arange(len(state.rows))
    y = state.rows.y[tested]
    focus = int(np.sum(state.rows.y) <= len(state.rows) / 2) if len(labels) == 2 else None
    if labels:
        shares = answers.uncertainty
        errors = shares.max(axis=1) - shares[np.arange(len(y)), y]
        scale = shares[:, 0 if focus is None else focus]
    else:
        errors, scale = np.abs(y - answers.predicted), answers.predicted
    if len(labels) > 2:  # The surest row of each of the commonest classes.
        commonest = np.argsort(-np.bincount(y), kind="stable")[:_EXAMPLES]
        examples = answers.uncertainty[:, commonest].argmax(axis=0)
    else:
        quantiles = np.array([1, 0.8, 0.1] if labels else [0.95, 0.5, 0.05])
        examples = np.argsort(scale, kind="stable")[(quantiles * (len(y) - 1)).astype(int)]
    names = state.names if state.shows_ids else state.rows.ids
    hidden = {} if state.shows_ids else dict.fromkeys(("id", "id_column"))
    worst = np.argsort(-errors, kind="stable")[:_MISSES]
    return Findings(
        state.target.name,
        labels,
        focus,
        y,
        answers.predicted,
        answers.uncertainty if labels else None,
        state.id_column if state.shows_ids else None,
        [(place, str(names[tested[place]])) for place in worst.tolist() if errors[place] > 0],
        _influences(explainer, focus),
        len(explainer.dependence),
        [
            explain(explainer, training_subject(state, place)) | hidden
            for place in dict.fromkeys(tested[examples].tolist())
        ],
    )


def _influences(explainer: Explainer, focus: int | None) -> list[Influence]:
    state, found = explainer.predictor.state, []
    for each in sorted(explainer.dependence.values(), key=lambda each: -each.strength)[:_COLUMNS]:
        feature, grid = state.rows.features[each.feature], each.grid
        is_ordered = feature.kind in ("number", "date")
        usual = grid.shares >= _RARE
        if is_ordered and np.count_nonzero(present := usual & ~np.isnan(grid.values)) > 1:
            usual = present
        effects = each.effects[usual]
        output = int(np.ptp(effects, axis=0).argmax()) if focus is None else focus
        cells = [row[feature.name] for row in state.rows.originals(grid.donors[usual])]
        is_ordered &= not np.isnan(grid.values[usual]).any()
        found.append(
            Influence(
                feature.name,
                feature.kind,
                each.strength,
                output,
                cells,
                effects[:, output],
                is_ordered,
            )
        )
    return found
