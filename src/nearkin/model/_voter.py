"""The settings that tuning chooses, and the kNN predictor that they describe."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.estimators._voting import ClassWeights, Vote
from nearkin.estimators._weights import neighbor_weights
from nearkin.model._features import Feature
from nearkin.model._space import Space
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


@dataclass(frozen=True)
class Rows:
    """Training rows: a column of ``values`` for each feature, and a target ``y``.

    ``y`` holds class codes from 0, or amounts if ``n_classes`` is 0.
    """

    features: list[Feature]
    values: Array
    y: Array
    n_classes: int

    def __len__(self) -> int:
        return len(self.y)

    @property
    def n_axes(self) -> int:
        return sum(feature.n_encoded or 1 for feature in self.features)

    def take(self, rows: Array | slice) -> "Rows":
        return Rows(self.features, self.values[rows], self.y[rows], self.n_classes)

    def class_weights(self, balance: float) -> ClassWeights | None:
        if not balance:
            return None
        sizes = np.maximum(np.bincount(self.y, minlength=self.n_classes), 1)
        return ClassWeights(np.ones(self.n_classes), sizes**balance)


class Answers(NamedTuple):
    """Predictions, with each class's probability or the spread of the neighbours' amounts."""

    predicted: Array
    doubt: Array

    def take(self, rows: Array | slice) -> "Answers":
        return Answers(self.predicted[rows], self.doubt[rows])


def join_answers(parts: list[Answers]) -> Answers:
    """Return the answers for several sets of rows, one after the other."""
    return Answers(*map(np.concatenate, zip(*parts, strict=True)))


def vote(rows: Rows, settings: Settings, distances: Array, targets: Array) -> Vote:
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

    def __init__(self, rows: Rows, settings: Settings) -> None:
        self.rows, self.settings = rows, settings
        self._space = Space(rows.features, rows.values, settings.scaler)
        owners = self._space.owners
        self.owners = owners[np.array(settings.column_weights)[owners] > 0]
        self.index = Index(self.points(rows.values), p=settings.p, copy=False)

    def points(self, values: Array) -> Array:
        return weigh(self._space.points(values), self._space.owners, self.settings.column_weights)

    def search(self, values: Array) -> tuple[Array, Array]:
        """Return k + 1 neighbours, if there are so many: the last is the reach of a kernel."""
        return self.index.query(self.points(values), min(self.settings.k + 1, len(self.rows)))

    def vote(self, distances: Array, indices: Array) -> Vote:
        return vote(self.rows, self.settings, distances, self.rows.y[indices])

    def answer(self, distances: Array, indices: Array) -> Answers:
        return count(self.vote(distances, indices), self.rows.class_weights(self.settings.balance))
