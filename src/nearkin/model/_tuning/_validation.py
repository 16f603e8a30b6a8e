"""Tune within each split's training rows and answer its test rows; then tune for good."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._rows import TrainingSet
from nearkin.model._tuning._conformal import Calibration, Tested, answer_rows, calibrate
from nearkin.model._tuning._scoring import Scorer
from nearkin.model._tuning._splits import Plan
from nearkin.model._tuning._stages import tune
from nearkin.model._tuning._sweep import Pins, score_curves
from nearkin.model._tuning._trials import Trials
from nearkin.model._voting import Settings, Voter
from nearkin.spaces import LearnedSpace


class Outcome(NamedTuple):
    """The answers for each split's test rows, and the final tuning."""

    plan: Plan
    scorer: Scorer
    pins: Pins
    tested: list[Tested]
    settings: Settings
    space: LearnedSpace | None
    calibration: Calibration
    curve: dict[str, Any]
    importance: Array | None


def validate(
    rows: TrainingSet,
    plan: Plan,
    scorer: Scorer,
    pins: Pins,
    seed: int,
    advance: Callable[[float, str], object],
) -> Outcome:
    """Score the whole of tuning on rows that it never saw."""
    steps: Sequence[tuple[Array, Array | None]] = plan.splits
    if plan.folds:  # After a hold-out, more rows wouldn't change the settings.
        steps = [*steps, (np.arange(len(rows)), None)]
    tested, by_learned = [], []
    for done, (training, test) in enumerate(steps):
        which = "on all rows" if test is None else f"for split {done + 1} of {len(plan.splits)}"
        advance(1 / (len(steps) + 2), f"Tuning {which}")
        part = rows.take(training)
        trials = Trials(part, scorer)
        tuned = tune(trials, pins, seed, len(rows))
        if test is not None:
            tested.append(answer_rows(Voter(part, tuned.choice.settings, tuned.space), rows, test))
            if tuned.space is not None:
                by_learned.append(tested[-1])
            elif tuned.learned is not None and plan.folds:
                by_learned.append(answer_rows(Voter(part, *tuned.learned), rows, test))
        del part
    advance(1 / (len(steps) + 2), "Calibrating")
    settings, n_splits = tuned.choice.settings, len(plan.first_round)
    if tuned.space is not None:  # Any other map would have seen the rows that it answers.
        calibrating = by_learned[:n_splits]
    elif not plan.folds:
        calibrating = tested
    else:  # A fold may have chosen another k, whose probabilities say little about those of this.
        calibrating = [
            answer_rows(
                Voter(rows.take(train), replace(settings, k=min(settings.k, len(train)))),
                rows,
                test,
            )
            for train, test in plan.first_round
        ]
    return Outcome(
        plan,
        scorer,
        pins,
        tested,
        settings,
        tuned.space,
        calibrate(rows, calibrating),
        score_curves(trials, tuned.choice),
        tuned.importance,
    )
