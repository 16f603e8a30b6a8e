"""Score a trained model on a table that has the target."""

from typing import Any

import numpy as np

from nearkin.base._messages import count, listed, quoted, warn
from nearkin.base._validation import Array
from nearkin.columns import Reader
from nearkin.model._predict._overlap import Overlap
from nearkin.model._predict._predictor import Predictor
from nearkin.model._tuning._scoring import Scorer, measure
from nearkin.model._voting import Answers, join_answers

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
    labels, name, parts = state.schema.classes, state.target.name, []
    strangers: dict[str, None] = {}
    for batch in Reader(state.schema, reading, with_target=True).batches(table):
        assert batch.target is not None
        y, strange = batch.target
        strangers |= dict.fromkeys(batch.columns[name].take(strange[:1000]).text.tolist())
        answers, nearest, _ = predictor.voter.answer(batch.values)
        far, known = predictor.far(batch.values, nearest), ~np.isnan(y)
        parts.append((answers.take(known), y, far[known], overlap.add(batch, y)))
    answers = join_answers(part[0] for part in parts)
    y, far, keys = (np.concatenate([part[i] for part in parts]) for i in (1, 2, 3))
    y, places = _scorable(name, labels, y, list(strangers)), overlap.places(keys)
    kept = _without_own_votes(predictor, answers, places)
    y, answers, scorer = y[kept], answers.take(kept), Scorer(state.scored.name, state.rows)
    return {
        "rows": len(y),
        "training_rows": int(np.sum(places[kept] >= 0)),
        "target": name,
        "task": "classification" if labels else "regression",
        "scoring": scorer.name,
        "score": scorer(y, answers),
        "baseline": scorer.baseline(y),
        "far": int(far[kept].sum()),
        "metrics": measure(y, answers, [*labels, _UNKNOWN] if labels and strangers else labels),
        **({} if coverage is None else {"coverage": _covered(predictor, y, answers, coverage)}),
    }


def _without_own_votes(predictor: Predictor, answers: Answers, places: Array) -> Array:
    """Give the training rows answers in which they had no part, and return the rows to score."""
    state, is_old = predictor.state, places >= 0
    if not is_old.any():
        return ~is_old
    for own, other in zip(answers, predictor.out_of_fold()[0], strict=True):
        own[is_old] = other[places[is_old]]
    # A learned distance has seen every row but those that were set aside for the score.
    kept = ~is_old | np.isin(state.rows.ids[places], state.scored.ids)
    if (state.settings.distance == "plain" and state.rows.times is None) or not kept.any():
        return np.ones(len(places), bool)
    if n := int(np.sum(~kept)):
        warn(f"Left out {count(n, 'training row')}, which training never set aside for scoring.")
    return kept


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
