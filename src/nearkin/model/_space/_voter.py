"""The settings that tuning chooses, and the kNN predictor that they describe."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.estimators._voting import ClassWeights, Vote
from nearkin.estimators._weights import neighbor_weights
from nearkin.model._columns._training_set import TrainingSet
from nearkin.model._space._learned import LearnedSpace
from nearkin.model._space._plain import PlainSpace
from nearkin.search import Index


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


Space = PlainSpace | LearnedSpace


class Answers(NamedTuple):
    """Predictions, with each class's probability or the spread of the neighbours' amounts."""

    predicted: Array
    uncertainty: Array

    def take(self, rows: Array | slice) -> "Answers":
        return Answers(self.predicted[rows], self.uncertainty[rows])


def join_answers(parts: list[Answers]) -> Answers:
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
    return PlainSpace.fit(rows.features, rows.values, settings.scaler, settings.column_weights)


class Voter:
    """A kNN predictor over training rows. With no ``space``, it fits a plain one."""

    def __init__(self, rows: TrainingSet, settings: Settings, space: Space | None = None) -> None:
        self.rows, self.settings = rows, settings
        self.class_weights = rows.class_weights(settings.balance)
        self.space = space or fit_plain(rows, settings)
        self.index = Index(self.space.points(rows.values), p=settings.p, copy=False)
        self._expected = self._expectation(rows.values)

    def _expectation(self, values: Array) -> Array | None:
        if isinstance(self.space, LearnedSpace) and self.settings.adjustment:
            return self.space.expected(values)
        return None

    def search(self, values: Array, without: Array | None = None) -> tuple[Array, Array]:
        """Return k + 1 neighbours, if there are so many: the last is the reach of a kernel.

        ``without`` gives, for each row, a training row that must not be among them.
        """
        spare = int(without is not None)
        n = min(self.settings.k + 1, len(self.rows) - spare)
        distances, indices = self.index.query(self.space.points(values), n + spare)
        if without is None:
            return distances, indices
        wanted = indices != without[:, None]
        wanted &= wanted.cumsum(axis=1) <= n
        return distances[wanted].reshape(-1, n), indices[wanted].reshape(-1, n)

    def vote(self, values: Array, distances: Array, indices: Array) -> Vote:
        """Return the vote of the neighbours that `search` found for these rows."""
        shifts = None
        if (own := self._expectation(values)) is not None and self._expected is not None:
            shifts = own[:, None] - self._expected[indices]
        return vote(self.rows, self.settings, distances, self.rows.y[indices], shifts)

    def count(self, vote: Vote) -> Answers:
        return count(vote, self.class_weights)

    def column_shares(self, values: Array, neighbors: Array) -> Array:
        """Return each column's share of one row's distance from each of some training rows."""
        gaps = self.space.gaps(values, self.rows.values[neighbors], self.settings.p)
        totals = gaps.sum(axis=1, keepdims=True)
        shares: Array = gaps / np.where(totals > 0, totals, 1)
        return shares

    def answers(self, values: Array) -> tuple[Answers, Array]:
        """Return the answers for some rows, and the distance to each one's nearest neighbour."""
        distances, indices = self.search(values)
        return self.count(self.vote(values, distances, indices)), distances[:, 0]
