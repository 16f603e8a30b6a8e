"""What out-of-fold answers say about new ones: how wide a set must be, and what is far."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from nearkin.base._validation import Array
from nearkin.columns import Features, Quantity
from nearkin.model._rows import TrainingSet
from nearkin.model._voting import Answers, Voter, join_answers

_KNOTS = np.linspace(0, 1, 21)
_PRIOR_ROWS = 10
RECENT_ROWS = 500  # So many added rows take the calibration over from training's.
EVEN_WIDTHS = np.array([[0.0], [1.0]])


@dataclass(frozen=True)
class Calibration:
    """The sorted nonconformity scores of rows that were answered without being in training.

    A class's score is 1 less its probability. An amount's is its error, divided by the spread of
    the neighbours plus ``floor``, so that intervals widen where the neighbours disagree; and by a
    factor that depends on the prediction, which ``widths`` gives at some ascending predictions.

    A row is far if its nearest neighbour is beyond ``far_distance``, or a feature is outside the
    two ``limits``.
    """

    nonconformity: Array
    floor: float
    widths: Array
    far_distance: float
    limits: Array

    def allowance(self, coverage: float) -> float:
        """Return the score that a new row exceeds with a chance of at most 1 - coverage."""
        if not 0 < coverage < 1:
            raise ValueError(f"The coverage must lie between 0 and 1, such as 0.9; got {coverage}.")
        n = len(self.nonconformity)
        rank = math.ceil(round((n + 1) * coverage, 9))
        if rank > n:
            raise ValueError(
                f"The model was calibrated on {n:,} rows, which support a coverage of at most "
                f"{math.floor(1e5 * n / (n + 1)) / 1e5:g}; got {coverage}."
            )
        return float(self.nonconformity[max(rank, 1) - 1])

    def following(self, y: Array, answers: Answers) -> Self:
        """Return the calibration by recent answers. Training's scores make up for too few."""
        scores = _nonconformity(y, answers, self.floor)
        if answers.uncertainty.ndim == 1:
            scores /= np.interp(answers.predicted, *self.widths)
        old = self.nonconformity
        n_old = min(len(old), max(RECENT_ROWS - len(scores), 0))
        kept = old[((np.arange(n_old) + 0.5) * len(old) / max(n_old, 1)).astype(np.intp)]
        scores = np.sort(np.concatenate([kept, scores]))
        n = max(len(old), len(scores))  # Repeated, they serve every coverage that the old ones did.
        ranks = -(-np.arange(1, n + 1) * (len(scores) + 1) // (n + 1))
        return replace(self, nonconformity=scores.take(ranks - 1, mode="clip"))

    def label_sets(self, answers: Answers, coverage: float) -> Array:
        """Return which classes are in each row's set. The predicted one always is."""
        members: Array = 1 - answers.uncertainty <= self.allowance(coverage)
        members[np.arange(len(members)), answers.predicted] = True
        return members

    def intervals(self, answers: Answers, coverage: float) -> tuple[Array, Array]:
        """Return each row's lower and upper bound."""
        reach = self.allowance(coverage) * (answers.uncertainty + self.floor)
        reach *= np.interp(answers.predicted, *self.widths)
        return answers.predicted - reach, answers.predicted + reach


class Tested(NamedTuple):
    """Some rows, their answers from other rows, and the distance to the nearest of those.

    ``usual`` is the distance between two training rows taken at random.
    """

    rows: Array
    answers: Answers
    nearest: Array
    usual: float


def answer_rows(voter: Voter, rows: TrainingSet, test: Array) -> Tested:
    """Answer some of the rows, which the voter must not hold."""
    answers, nearest, *_ = voter.answer(rows.values[test])
    steps = np.diff(voter.index.rows[:1000].astype(np.float64), axis=0)
    usual = float(np.sqrt((steps**2).sum(axis=1)).mean())
    return Tested(test, answers, nearest, usual)


def calibrate(rows: TrainingSet, tested: list[Tested], nearest: Array, usual: float) -> Calibration:
    """Calibrate on answers that were given as the final model gives them.

    ``nearest`` and ``usual`` are as in `Tested`, under the final distance.
    """
    answers = join_answers(each.answers for each in tested)
    places = np.concatenate([each.rows for each in tested])
    y, floor, widths = rows.y[places], 0.0, EVEN_WIDTHS
    if rows.n_classes:
        scores = _nonconformity(y, answers, floor)
    else:
        floor = float(np.abs(y - answers.predicted).mean()) or 1.0
        own_level = scores = _nonconformity(y, answers, floor)
        if rows.times is not None and scores.any():
            periods = np.repeat(np.arange(len(tested)), [len(each.rows) for each in tested])
            scores, own_level = _for_next_period(scores, rows.times[places], periods)
        knots = np.unique(np.quantile(answers.predicted, _KNOTS))
        at_rows, at_knots = (
            np.polynomial.legendre.legvander(_ranks(each, answers.predicted), 3)
            for each in (answers.predicted, knots)
        )
        curve = _log_mean(own_level, at_rows, _PRIOR_ROWS)
        scores = scores / np.exp(at_rows @ curve)
        widths = np.array([knots, np.exp(at_knots @ curve)])
    # Where rows crowd onto a few values, the usual nearest distance is 0 and sets no scale.
    far = max(1.5 * np.quantile(nearest, 0.99), usual / 4)
    return Calibration(
        np.sort(scores), floor, widths, float(far), limits_of(rows.features, rows.values)
    )


def _nonconformity(y: Array, answers: Answers, floor: float) -> Array:
    """Return the scores of classes, or those of amounts before the factor of their prediction."""
    if answers.uncertainty.ndim == 2:
        return np.asarray(1 - answers.uncertainty[np.arange(len(y)), y])
    return np.asarray(np.abs(y - answers.predicted) / (answers.uncertainty + floor))


def limits_of(features: Features, values: Array) -> Array:
    """Return each quantity's range, widened on both sides by its own width."""
    firsts = values[:, : len(features)]
    low, high = np.fmin.reduce(firsts), np.fmax.reduce(firsts)
    has_range = [isinstance(f, Quantity) and not f.parts[0].derive for f in features]
    with np.errstate(over="ignore"):
        span = np.where(has_range, high - low, np.inf)
        return np.array([low - span, high + span])


def _for_next_period(scores: Array, times: Array, periods: Array) -> tuple[Array, Array]:
    """Return the scores as the next period may have them, and relative to their own periods'.

    Scores that have been growing will go on. And where periods differ by more than chance, the few
    that there are say little of the next, so it gets a margin.
    """
    when, sizes = _ranks(times, times), np.bincount(periods)
    rate = max(_log_mean(scores, np.vander(when, 2, increasing=True), 1)[1], 0)
    scores = scores * np.exp(rate * (1 + 1 / len(sizes) - when))
    levels = np.bincount(periods, scores) / sizes
    excess = levels.var(ddof=len(sizes) > 1) - 3 * np.mean(scores.var() / sizes)
    margin = 1 + 0.75 * np.sqrt(max(excess, 0)) / scores.mean()
    return scores * margin, scores / np.where(levels > 0, levels, 1)[periods]


def _ranks(values: Array, among: Array) -> Array:
    """Return mid-ranks, from -1 to 1."""
    ordered = np.sort(among)
    return (
        np.asarray(ordered.searchsorted(values) + ordered.searchsorted(values, "right"))
        / len(among)
        - 1
    )


def _log_mean(scores: Array, design: Array, prior_rows: float) -> Array:
    """Regress the log of the scores' mean on a design whose first column is 1: a gamma GLM."""
    scores = np.minimum(scores, 2 * np.quantile(scores, 0.98))  # One wild miss must not steer it.
    slopes = np.zeros(design.shape[1])
    if np.count_nonzero(scores) < len(scores) / 2:  # A mean of 0 has no log.
        return slopes
    prior = prior_rows * np.diag(np.arange(len(slopes)) > 0)
    information = np.einsum("ij,ik", design, design) + prior
    for _ in range(30):
        ratios = np.minimum(scores / scores.mean() / np.exp(design @ slopes), 20)
        pull = np.einsum("ij,i", design, ratios - 1) - prior @ slopes
        slopes += np.linalg.solve(information, pull) / 2
    return slopes
