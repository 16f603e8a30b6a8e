"""Score a trained model on a table that has the target."""

from typing import Any

import numpy as np

from nearkin.base._messages import warn
from nearkin.base._validation import Array
from nearkin.model._columns._features import Feature
from nearkin.model._predict._matching import Matcher
from nearkin.model._predict._predictor import Predictor
from nearkin.model._space._voter import join_answers
from nearkin.model._tuning._scoring import Scorer, measure
from nearkin.tables._text import count, listed, quoted

_UNKNOWN = "(unknown)"


def evaluate(predictor: Predictor, table: Any, reading: dict[str, Any]) -> dict[str, Any]:
    """Return the result of `Model.evaluate`. Unknown labels become one more class."""
    state = predictor.state
    matcher, labels = Matcher(state, reading), state.target.levels
    parts, truths, n_far, n_seen = [], [], 0, 0
    strangers: dict[str, None] = {}
    for batch in matcher.batches(table):
        column = matcher.columns(batch, with_target=True)[state.target.name]
        values, (y, strange) = matcher.labelled(batch)
        strangers |= dict.fromkeys(column.take(strange[:1000]).text.tolist())
        if labels:
            y[strange] = len(labels)
        answers, far, seen = predictor.answer(values)
        known = ~np.isnan(y)
        parts.append(answers.take(known))
        truths.append(y)
        n_far += int(far[known].sum())
        n_seen += int(seen[known].sum())
    y = _scorable(state.target, np.concatenate(truths), list(strangers))
    if n_seen > 0.9 * len(y):
        warn(
            f"{n_seen:,} of the {len(y):,} rows coincide with training rows. If this is the table "
            "that the model was trained on, the score flatters it; the one from training doesn't."
        )
    answers = join_answers(parts)
    scorer = Scorer(state.summary["scoring"], state.rows)
    return {
        "rows": len(y),
        "target": state.target.name,
        "task": state.summary["task"],
        "scoring": scorer.name,
        "score": scorer(y, answers),
        "baseline": scorer.baseline(y),
        "far": n_far,
        "metrics": measure(y, answers, [*labels, _UNKNOWN] if labels and strangers else labels),
    }


def _scorable(target: Feature, y: Array, strangers: list[str]) -> Array:
    """Return the targets that are present, after saying what is wrong with the others."""
    name, labels = quoted(target.name), target.levels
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
