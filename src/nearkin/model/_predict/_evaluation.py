"""Score a trained model on a table that has the target."""

from typing import Any

import numpy as np

from nearkin.base._messages import count, listed, quoted, warn
from nearkin.base._validation import Array
from nearkin.model._columns._features import Feature
from nearkin.model._predict._matching import Matcher
from nearkin.model._predict._overlap import Overlap
from nearkin.model._predict._predictor import Predictor
from nearkin.model._space._voter import Answers, join_answers
from nearkin.model._tuning._scoring import Scorer, measure

_UNKNOWN = "(unknown)"


def evaluate(
    predictor: Predictor,
    table: Any,
    reading: dict[str, Any],
    coverage: float | None,
    overlap: Overlap,
) -> dict[str, Any]:
    """Return the result of `Model.evaluate`. Unknown labels become one more class."""
    state = predictor.state
    matcher, labels = Matcher(state, reading), state.target.levels
    parts, truths, n_far = [], [], 0
    strangers: dict[str, None] = {}
    for batch in matcher.batches(table):
        found = matcher.columns(batch, with_target=True)
        column = found[state.target.name]
        values, (y, strange) = matcher.labelled(batch)
        overlap.add(found, values, matcher.first_row)
        strangers |= dict.fromkeys(column.take(strange[:1000]).text.tolist())
        if labels:
            y[strange] = len(labels)
        answers, far = predictor.answer(values)
        known = ~np.isnan(y)
        parts.append(answers.take(known))
        truths.append(y)
        n_far += int(far[known].sum())
    y = _scorable(state.target, np.concatenate(truths), list(strangers))
    if overlap.n_training_rows:
        warn(
            f"{overlap.sentence()}. The model has seen them, so the score flatters it; the one "
            "from training doesn't."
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
        **({} if coverage is None else {"coverage": _covered(predictor, y, answers, coverage)}),
    }


def _covered(predictor: Predictor, y: Array, answers: Answers, asked: float) -> dict[str, float]:
    """Measure how often the sets or intervals hold the truth, and warn if clearly too seldom."""
    columns = predictor.columns(answers, np.zeros(len(y), bool), asked)
    if predictor.labels is None:
        held = (columns["lower"] <= y) & (y <= columns["upper"])
        sizes = columns["upper"] - columns["lower"]
    else:
        labels, sets = [*predictor.labels.tolist(), None], columns["prediction_set"]
        held = np.array([labels[code] in each for code, each in zip(y, sets, strict=True)])
        sizes = np.array(list(map(len, sets)))
    covered = float(held.mean())
    # Both the rows that set the widths and the rows that check them are samples.
    variance = asked * (1 - asked) * (1 / len(y) + 1 / len(predictor.state.rows))
    if covered < asked - 3 * np.sqrt(variance):
        what = "intervals" if predictor.labels is None else "label sets"
        warn(
            f"The {100 * asked:g}% {what} hold the truth for only {covered:.0%} of these rows, "
            "which therefore differ from the training rows. Don't rely on them for such rows."
        )
    return {"asked": asked, "covered": covered, "mean_size": float(sizes.mean())}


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
