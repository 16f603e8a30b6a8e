"""The settings that tuning chooses, and the kNN predictor that they describe."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.estimators._voting import ClassWeights, Vote
from nearkin.estimators._weights import neighbor_weights
from nearkin.model._rows import TrainingSet
from nearkin.search import Filter
from nearkin.spaces import LearnedSpace, Placed, PlainSpace

_BLOCK_CELLS = 2_000_000


@dataclass(frozen=True)
class Settings:
    """How distances are taken and votes are counted.

    Each column's axes are multiplied by its entry in ``column_weights``, and 0 leaves it out.
    Each class's vote is divided by its number of rows to the power of ``balance``.

    The others apply to a learned ``distance``. "Exponential" weights are exp(-distance /
    ``temperature``). A neighbour's amount is moved by ``adjustment`` times the difference that the
    ensemble expects between it and the row: a ratio if ``log_target``.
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

    ``shifts`` has the expected value of the row less that of each neighbour.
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
    the nearest first, and the place is -1 where a row has too few. The vote's targets
    are the neighbours' classes, or their adjusted amounts.
    """

    block: slice
    answers: Answers
    distances: Array
    neighbors: Array
    vote: Vote


class Answered(NamedTuple):
    """Answers; the distance to the ``nearest`` voter, the places of a few, and their number."""

    answers: Answers
    nearest: Array
    neighbors: Array
    n_voters: Array


def for_rows(allowed: Filter | None, rows: Array | slice) -> Filter | None:
    """Return a filter for some of its queries."""
    if allowed is None:
        return None
    return Filter(*(pair and (pair[0], np.asarray(pair[1])[rows]) for pair in allowed))


class Voter:
    """A kNN predictor over training rows, which may be ``placed`` already.

    With no ``space``, it fits a plain one.
    """

    def __init__(
        self,
        rows: TrainingSet,
        settings: Settings,
        space: ModelSpace | None = None,
        placed: Placed | None = None,
    ) -> None:
        self.rows, self.settings = rows, settings
        self.class_weights = rows.class_weights(settings.balance)
        self.space = space or fit_plain(rows, settings)
        self.placed = placed or self.place(rows.values, scores=rows.scores)
        self.index = self.space.index(self.placed.points)

    def place(
        self, values: Array, folds: Array | None = None, scores: Array | None = None
    ) -> Placed:
        if isinstance(self.space, LearnedSpace):
            return self.space.place(values, folds, scores)
        return Placed(self.space.points(values), None)

    def responses(self, values: Array, allowed: Filter | None = None) -> Iterator[Response]:
        """Answer rows a block at a time. The answer of a row with no voter means nothing."""
        rows, k = self.rows, self.settings.k
        step = max(1, _BLOCK_CELLS // (k + self.index.n_columns))
        groups = np.asarray(allowed.other[1]) if allowed and allowed.other else None
        for start in range(0, len(values), step):
            block = slice(start, start + step)
            # A row that its own group may not vote for is scored by a member that never saw it.
            own = None if groups is None else rows.folds_of(groups[block])
            points, shifts = self.place(values[block], own)
            # The neighbour after the last is the reach of a kernel.
            distances, places = self.index.query(
                points, min(k + 1, len(rows)), filter=for_rows(allowed, block)
            )
            if shifts is not None and self.placed.expected is not None:
                shifts = np.where(places < 0, 0, shifts[:, None] - self.placed.expected[places])
            voting = distances if allowed is None else np.where(places[:, :1] < 0, 0, distances)
            cast = vote(rows, self.settings, voting, rows.y[places], shifts)
            answers = count(cast, self.class_weights)
            yield Response(block, answers, distances[:, :k], places[:, :k], cast)

    def answer(self, values: Array, allowed: Filter | None = None, n: int = 1) -> Answered:
        """Answer rows, and keep the places of their n nearest voters."""
        parts = [
            (
                each.answers,
                each.distances[:, 0].copy(),
                each.neighbors[:, :n].copy(),
                (each.neighbors >= 0).sum(axis=1),
            )
            for each in self.responses(values, allowed)
        ]
        if len(parts) == 1:
            return Answered(*parts[0])
        answers, *others = zip(*parts, strict=True)
        return Answered(join_answers(answers), *map(np.concatenate, others))

    def column_shares(self, values: Array, neighbors: Array) -> Array:
        """Return each column's share of one row's distance from each of some training rows."""
        gaps = self.space.gaps(values, self.rows.values[neighbors])
        totals = gaps.sum(axis=1, keepdims=True)
        return np.asarray(gaps / np.where(totals > 0, totals, 1))
