"""Tune within each split's training rows and answer its test rows; then tune for good."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._columns._training_set import TrainingSet
from nearkin.model._space._voter import Settings, Space, Voter, fit_plain
from nearkin.model._tuning._conformal import Calibration, Tested, answer_rows, calibrate
from nearkin.model._tuning._progress import Stage
from nearkin.model._tuning._scoring import Scorer
from nearkin.model._tuning._splits import Plan
from nearkin.model._tuning._stages import tune
from nearkin.model._tuning._sweep import Pins, score_curves
from nearkin.model._tuning._trials import Trials


class Outcome(NamedTuple):
    """The answers for each split's test rows, and the final tuning."""

    plan: Plan
    scorer: Scorer
    pins: Pins
    tested: list[Tested]
    settings: Settings
    space: Space
    calibration: Calibration
    curve: dict[str, Any]
    importance: Array | None


def validate(
    rows: TrainingSet,
    groups: Array,
    plan: Plan,
    scorer: Scorer,
    pins: Pins,
    seed: int,
    stage: Stage,
) -> Outcome:
    """Score the whole of tuning on rows that it never saw. ``groups`` may be the rows' times."""
    steps: Sequence[tuple[Array, Array | None]] = plan.splits
    if plan.folds:  # After a hold-out, more rows wouldn't change the settings.
        steps = [*steps, (np.arange(len(rows)), None)]
    tested, by_learned = [], []
    for done, (training, test) in enumerate(steps):
        which = "on all rows" if test is None else f"for split {done + 1} of {len(plan.splits)}"
        stage(f"Tuning {which}", (done + 1) / (len(steps) + 2))
        part = rows.take(training)
        trials = Trials(part, groups[training], scorer, plan.is_timed)
        tuned = tune(trials, pins, seed, len(rows))
        if test is not None:
            stage(f"Predicting {which}", (done + 1.8) / (len(steps) + 2))
            tested.append(answer_rows(Voter(part, tuned.choice.settings, tuned.space), rows, test))
            if tuned.space is not None:
                by_learned.append(tested[-1])
            elif tuned.learned is not None and plan.folds:
                by_learned.append(answer_rows(Voter(part, *tuned.learned), rows, test))
        del part
    stage("Calibrating", (len(steps) + 1) / (len(steps) + 2))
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
        tuned.space or fit_plain(rows, settings),
        calibrate(rows, calibrating),
        score_curves(trials, tuned.choice),
        tuned.importance,
    )
