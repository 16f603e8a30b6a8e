"""What the report shows beyond the summary, all from rows that didn't vote for themselves."""

from collections.abc import Callable

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._predict._explanation import explain
from nearkin.model._predict._reasons import Explainer
from nearkin.model._predict._subject import training_subject
from nearkin.model._state import State
from nearkin.model._voting import Answers
from nearkin.report import Findings, Influence

_MISSES = 10
_EXAMPLES = 3
_COLUMNS = 15
_RARE = 0.01  # A category with a smaller share of the rows doesn't speak for its column.


def errors_found(
    state: State, y: Array, answers: Answers, name_of: Callable[[int], object], mode: int
) -> Findings:
    """Return the findings on any rows' answers. ``name_of`` says what a row may be called."""
    labels, shares = state.schema.classes, answers.uncertainty
    if labels:
        errors = shares.max(axis=1) - shares[np.arange(len(y)), y]
    else:
        errors = np.abs(y - answers.predicted)
    worst = np.argsort(-errors, kind="stable")[:_MISSES]
    return Findings(
        state.target.name,
        labels,
        int(np.sum(state.rows.y) <= len(state.rows) / 2) if len(labels) == 2 else None,
        y,
        answers.predicted,
        shares if labels else None,
        state.id_column if state.shows_ids else None,
        [(place, str(name_of(place))) for place in worst.tolist() if errors[place] > 0],
        mode,
    )


def gather_findings(explainer: Explainer) -> Findings:
    """Return the findings on the answers that gave training's score."""
    state = explainer.predictor.state
    labels, answers = state.schema.classes, state.scored.answers
    tested = state.rows.places(state.scored.ids)
    if not len(tested):  # Files of format version 1 don't hold the answers that gave the score.
        answers, tested = explainer.predictor.out_of_fold()[0], np.arange(len(state.rows))
    y, names = state.rows.y[tested], state.names if state.shows_ids else state.rows.ids
    found = errors_found(state, y, answers, names[tested].item, state.mode)
    if len(labels) > 2:  # The surest row of each of the commonest classes.
        commonest = np.argsort(-np.bincount(y), kind="stable")[:_EXAMPLES]
        examples = answers.uncertainty[:, commonest].argmax(axis=0)
    else:
        scale = answers.uncertainty[:, found.focus] if labels else answers.predicted
        quantiles = np.array([1, 0.8, 0.1] if labels else [0.95, 0.5, 0.05])
        examples = np.argsort(scale, kind="stable")[(quantiles * (len(y) - 1)).astype(int)]
    hidden = {} if state.shows_ids else dict.fromkeys(("id", "id_column"))
    return found._replace(
        influences=_influences(explainer, found.focus),
        n_used=len(explainer.dependence),
        examples=[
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
