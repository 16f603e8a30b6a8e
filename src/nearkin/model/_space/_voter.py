"""The settings that tuning chooses, and the kNN predictor that they describe."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.estimators._voting import ClassWeights, Vote
from nearkin.estimators._weights import neighbor_weights
from nearkin.model._columns._training_set import TrainingSet
from nearkin.model._space._plain import Space
from nearkin.search import Index


@dataclass(frozen=True)
class Settings:
    """How distances are taken and votes are counted.

    Each column's axes are multiplied by its entry in ``column_weights``, and 0 leaves it out.
    Each class's vote is divided by its number of rows to the power of ``balance``.
    """

    scaler: str
    p: float
    column_weights: tuple[float, ...]
    k: int = 1
    weights: str = "uniform"
    balance: float = 0.0


class Answers(NamedTuple):
    """Predictions, with each class's probability or the spread of the neighbours' amounts."""

    predicted: Array
    uncertainty: Array

    def take(self, rows: Array | slice) -> "Answers":
        return Answers(self.predicted[rows], self.uncertainty[rows])


def join_answers(parts: list[Answers]) -> Answers:
    """Return the answers for several sets of rows, one after the other."""
    return Answers(*map(np.concatenate, zip(*parts, strict=True)))


def vote(rows: TrainingSet, settings: Settings, distances: Array, targets: Array) -> Vote:
    """Return the vote of k of these neighbours among ``rows``. It serves every ``balance``."""
    weights = neighbor_weights(distances, settings.weights, settings.k)
    return Vote(targets[:, : settings.k], weights, rows.n_classes)


def count(vote: Vote, class_weights: ClassWeights | None, *, in_full: bool = True) -> Answers:
    """Return a vote's answers; unless ``in_full``, without probabilities or spreads."""
    if not vote.n_classes:
        return Answers(vote.means(), vote.spreads() if in_full else vote.targets)
    winners = vote.winners(class_weights, "nearest")
    return Answers(winners, vote.shares(class_weights) if in_full else vote.targets)


def weigh(points: Array, owners: Array, column_weights: tuple[float, ...]) -> Array:
    """Return the points with each column's axes stretched by its weight, or left out at 0."""
    weights = np.array(column_weights, np.float32)[owners]
    if (weights == 1).all():
        return points
    weighed: Array = points.compress(weights > 0, axis=1)
    weighed *= weights[weights > 0]
    return weighed


class Voter:
    """A kNN predictor over training rows."""

    def __init__(self, rows: TrainingSet, settings: Settings) -> None:
        self.rows, self.settings = rows, settings
        self.class_weights = rows.class_weights(settings.balance)
        self._space = Space(rows.features, rows.values, settings.scaler)
        owners = self._space.owners
        self.owners = owners[np.array(settings.column_weights)[owners] > 0]
        self.index = Index(self.points(rows.values), p=settings.p, copy=False)

    def points(self, values: Array) -> Array:
        return weigh(self._space.points(values), self._space.owners, self.settings.column_weights)

    def search(self, values: Array, without: Array | None = None) -> tuple[Array, Array]:
        """Return k + 1 neighbours, if there are so many: the last is the reach of a kernel.

        ``without`` gives, for each row, a training row that must not be among them.
        """
        spare = int(without is not None)
        n = min(self.settings.k + 1, len(self.rows) - spare)
        distances, indices = self.index.query(self.points(values), n + spare)
        if without is None:
            return distances, indices
        wanted = indices != without[:, None]
        wanted &= wanted.cumsum(axis=1) <= n
        return distances[wanted].reshape(-1, n), indices[wanted].reshape(-1, n)

    def vote(self, values: Array, distances: Array, indices: Array) -> Vote:
        """Return the vote of the neighbours that `search` found for these rows."""
        return vote(self.rows, self.settings, distances, self.rows.y[indices])

    def count(self, vote: Vote) -> Answers:
        return count(vote, self.class_weights)

    def column_shares(self, values: Array, neighbors: Array) -> Array:
        """Return each column's share of one row's distance from each of some training rows."""
        gaps = np.abs(self.index.rows[neighbors].astype(np.float64) - self.points(values[None]))
        widest = gaps.max(axis=1, keepdims=True)
        terms = (gaps / np.where(widest > 0, widest, 1)) ** self.settings.p
        n_columns = len(self.rows.features)
        sums = np.array([np.bincount(self.owners, row, n_columns) for row in terms])
        shares: Array = sums / np.maximum(sums.sum(axis=1, keepdims=True), 1)
        return shares
