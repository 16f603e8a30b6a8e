"""The settings that tuning chooses, and the kNN predictor that they describe."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.estimators._voting import ClassWeights, Vote
from nearkin.estimators._weights import neighbor_weights
from nearkin.model._rows import TrainingSet
from nearkin.spaces import LearnedSpace, PlainSpace

_BLOCK_CELLS = 2_000_000


@dataclass(frozen=True)
class Settings:
    """How distances are taken and votes are counted.

    Each column's axes are multiplied by its entry in ``column_weights``, and 0 leaves it out.
    Each class's vote is divided by its number of rows to the power of ``balance``.

    The others apply to a learned ``distance``. "Exponential" weights are exp(-distance /
    ``temperature``). A neighbour's amount is moved by ``adjustment`` times the difference that a
    regression expects between it and the row: a ratio if ``log_target``.
    """

    scaler: str
    p: float
    column_weights: tuple[float, ...]
    k: int = 1
    weights: str = "uniform"
    balance: float = 0.0
    distance: str = "plain"
    temperature: float = 1.0
    adjustment: float = 0.0
    log_target: bool = False


ModelSpace = PlainSpace | LearnedSpace


class Answers(NamedTuple):
    """Predictions, with each class's probability or the spread of the neighbours' amounts."""

    predicted: Array
    uncertainty: Array

    def take(self, rows: Array | slice) -> "Answers":
        return Answers(self.predicted[rows], self.uncertainty[rows])


def join_answers(parts: Iterable[Answers]) -> Answers:
    """Return the answers for several sets of rows, one after the other."""
    return Answers(*map(np.concatenate, zip(*parts, strict=True)))


def vote(
    rows: TrainingSet, settings: Settings, distances: Array, targets: Array, shifts: Array | None
) -> Vote:
    """Return the vote of k of these neighbours among ``rows``. It serves every ``balance``.

    ``shifts`` has the regression's value for the row less that for each neighbour.
    """
    k = min(settings.k, targets.shape[1])
    targets = targets[:, :k]
    if shifts is not None and settings.adjustment:
        shifts = settings.adjustment * shifts[:, :k]
        targets = targets * np.exp(shifts) if settings.log_target else targets + shifts
    if settings.weights == "exponential":
        weights: Array | None = np.exp((distances[:, :1] - distances[:, :k]) / settings.temperature)
    else:
        weights = neighbor_weights(distances, settings.weights, k)
    return Vote(targets, weights, rows.n_classes)


def count(vote: Vote, class_weights: ClassWeights | None, *, in_full: bool = True) -> Answers:
    """Return a vote's answers; unless ``in_full``, without probabilities or spreads."""
    if not vote.n_classes:
        return Answers(vote.means(), vote.spreads() if in_full else vote.targets)
    winners = vote.winners(class_weights, "nearest")
    return Answers(winners, vote.shares(class_weights) if in_full else vote.targets)


def fit_plain(rows: TrainingSet, settings: Settings) -> PlainSpace:
    """Return the plain space that these settings describe."""
    return PlainSpace.fit(
        rows.features, rows.values, settings.scaler, settings.p, settings.column_weights
    )


class Response(NamedTuple):
    """The answers for a ``block`` of rows, and all that they rest on.

    ``distances`` and ``neighbors`` (places among the training rows) have a column for each voter,
    the nearest first. The vote's targets are the neighbours' classes, or their adjusted amounts.
    """

    block: slice
    answers: Answers
    distances: Array
    neighbors: Array
    vote: Vote


class Voter:
    """A kNN predictor over training rows. With no ``space``, it fits a plain one."""

    def __init__(
        self, rows: TrainingSet, settings: Settings, space: ModelSpace | None = None
    ) -> None:
        self.rows, self.settings = rows, settings
        self.class_weights = rows.class_weights(settings.balance)
        self.space = space or fit_plain(rows, settings)
        self.index = self.space.index(self.space.points(rows.values))
        self._expected = self._expectation(rows.values)

    def _expectation(self, values: Array) -> Array | None:
        if isinstance(self.space, LearnedSpace) and self.settings.adjustment:
            return self.space.expected(values)
        return None

    def responses(self, values: Array, own: Array | None = None) -> Iterator[Response]:
        """Answer rows a block at a time. Those that stand for training rows have ``own`` places."""
        rows, k = self.rows, self.settings.k
        step = max(1, _BLOCK_CELLS // (k + self.index.n_columns))
        for start in range(0, len(values), step):
            block = slice(start, start + step)
            allowed = None if own is None else rows.voters_for(own[block])
            # The neighbour after the last is the reach of a kernel.
            distances, places = self.index.query(
                self.space.points(values[block]), min(k + 1, len(rows)), filter=allowed
            )
            shifts = self._expectation(values[block])
            if shifts is not None and self._expected is not None:
                shifts = shifts[:, None] - self._expected[places]
            cast = vote(rows, self.settings, distances, rows.y[places], shifts)
            answers = count(cast, self.class_weights)
            yield Response(block, answers, distances[:, :k], places[:, :k], cast)

    def answer(
        self, values: Array, own: Array | None = None, n: int = 1
    ) -> tuple[Answers, Array, Array]:
        """Return the answers, the distance to the nearest row, and the places of the n nearest."""
        parts = [
            (each.answers, each.distances[:, 0].copy(), each.neighbors[:, :n].copy())
            for each in self.responses(values, own)
        ]
        answers, distances, neighbors = zip(*parts, strict=True)
        return join_answers(answers), np.concatenate(distances), np.concatenate(neighbors)

    def column_shares(self, values: Array, neighbors: Array) -> Array:
        """Return each column's share of one row's distance from each of some training rows."""
        gaps = self.space.gaps(values, self.rows.values[neighbors])
        totals = gaps.sum(axis=1, keepdims=True)
        return np.asarray(gaps / np.where(totals > 0, totals, 1))
