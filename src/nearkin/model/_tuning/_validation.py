"""Tune within each split's training rows and answer its test rows; and tune for good."""

from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._rows import TrainingSet
from nearkin.model._tuning._conformal import Calibration, Tested, answer_rows, calibrate
from nearkin.model._tuning._learning import Learned, learn
from nearkin.model._tuning._plain import tune_plain
from nearkin.model._tuning._scoring import Scorer
from nearkin.model._tuning._splits import Plan
from nearkin.model._tuning._sweep import Pins, score_curves
from nearkin.model._tuning._trials import Trials, sample_size
from nearkin.model._voting import Settings, Voter
from nearkin.search._machine import thread_count
from nearkin.spaces import LearnedSpace

_CELLS_AT_ONCE = 8_000_000  # Splits are tuned side by side as far as this allows.
_USUAL_LEARNED = 2**0.5  # A learned distance's columns have a variance of 1 together.


class Outcome(NamedTuple):
    """The answers for each split's test rows, and the final tuning with its ``rows``."""

    plan: Plan
    scorer: Scorer
    pins: Pins
    tested: list[Tested]
    rows: TrainingSet
    settings: Settings
    space: LearnedSpace | None
    calibration: Calibration
    curve: dict[str, Any]
    importance: Array | None


class _Tuned(NamedTuple):
    """One tuning. ``nearest`` has the distances from its scored rows to their first neighbours."""

    settings: Settings
    learned: Learned | None
    importance: Array | None
    curve: dict[str, Any]
    nearest: Array


def validate(
    rows: TrainingSet,
    plan: Plan,
    scorer: Scorer,
    pins: Pins,
    seed: int,
    advance: Callable[[float, str], object],
) -> Outcome:
    """Score the whole of tuning on rows that it never saw."""
    from threadpoolctl import threadpool_limits

    # After a hold-out, more rows wouldn't change a plain distance, nor a sample that is full.
    has_room = pins.distance == "learned" and sample_size(rows, True) > len(plan.splits[0][0])
    n_steps, n_threads = len(plan.splits) + bool(plan.folds or has_room), thread_count(None)

    def run(step: int) -> tuple[Tested | None, _Tuned | None]:
        is_last = step == n_steps - 1
        if step == len(plan.splits):
            return None, _tune(rows, scorer, pins, seed, len(rows), members, is_last)
        training, test = plan.splits[step]
        part = rows.take(training)
        tuned = _tune(part, scorer, pins, seed, len(rows), members, is_last)
        space = None
        if tuned.learned is not None:
            part, space = tuned.learned.scored(part), tuned.learned.space
        voter = Voter(part, tuned.settings, space)
        return answer_rows(voter, rows, test), tuned if is_last else None

    at_once = max(1, min(1 + n_threads // 2, _CELLS_AT_ONCE // (len(rows) * rows.n_axes)))
    members, steps, results = ThreadPoolExecutor(n_threads), ThreadPoolExecutor(at_once), []
    with threadpool_limits(1, "blas"):  # With one thread, BLAS adds in one order.
        try:
            advance(0, "Tuning" if pins.distance == "plain" else "Learning the distance")
            for result in (steps.map if at_once > 1 else map)(run, range(n_steps)):
                results.append(result)
                advance(1 / (n_steps + 1), f"Tuned {len(results)} of {n_steps} times")
        finally:  # After Ctrl-C, the steps under way stop when they next call on a member.
            for pool in members, steps:
                pool.shutdown(cancel_futures=True)
    advance(0, "Calibrating")
    tested, tuned = [each for each, _ in results if each], results[-1][1]
    assert tuned is not None
    settings, calibrating, space = tuned.settings, tested[: len(plan.first_round)], None
    if tuned.learned is not None:  # Any other ensemble would have seen the rows that it answers.
        rows, space = tuned.learned.scored(rows), tuned.learned.space
    elif plan.folds:  # A fold may have chosen another k, whose probabilities say little of this.
        calibrating = [
            answer_rows(
                Voter(rows.take(train), replace(settings, k=min(settings.k, len(train)))),
                rows,
                test,
            )
            for train, test in plan.first_round
        ]
    # Each learned distance has a scale of its own.
    nearest, usual = tuned.nearest, _USUAL_LEARNED
    if space is None:
        nearest, usual = np.concatenate([e.nearest for e in calibrating]), calibrating[-1].usual
    calibration = calibrate(rows, calibrating, nearest, usual)
    return Outcome(
        plan,
        scorer,
        pins,
        tested,
        rows,
        settings,
        space,
        calibration,
        tuned.curve,
        tuned.importance,
    )


def _tune(
    rows: TrainingSet,
    scorer: Scorer,
    pins: Pins,
    seed: int,
    n_rows: int,
    pool: Executor,
    is_last: bool,
) -> _Tuned:
    """Tune on some of a table's ``n_rows``. Only the last tuning's curve is wanted."""
    trials, learned = Trials(rows, scorer, pins.distance == "learned"), None
    if (pins.k or 1) > trials.most:
        raise ValueError(
            f"k = {pins.k or 1} is more than the {trials.most} neighbours that a row has once its "
            "fold and its own group are set aside. Use a smaller k, or more rows."
        )
    if pins.distance == "plain":
        choice, importance = tune_plain(trials, pins, seed)
    else:
        learned = learn(trials, pins, seed, n_rows, pool)
        choice, importance = learned.choice, learned.importance
    curve = score_curves(trials, choice) if is_last else {}
    return _Tuned(choice.settings, learned, importance, curve, choice.neighbors.distances[:, 0])
