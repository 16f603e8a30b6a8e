"""Score settings on training rows, each answered by the rows outside its own group.

Where the rows have times, each is answered by those of earlier periods. One search serves every k
up to its width and every way of counting the votes.
"""

from typing import NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._rows import TrainingSet
from nearkin.model._tuning._scoring import Scorer
from nearkin.model._tuning._splits import late_periods
from nearkin.model._voting import Answers, Settings, count, vote
from nearkin.search import Filter, Index
from nearkin.spaces import PlainSpace, weigh

MAX_ROWS = 50_000
MAX_SCORED = 4000
_MAX_CELLS = 8_000_000
_PERIODS = 6


def sample_size(rows: TrainingSet) -> int:
    """Return how many of the rows tuning looks at."""
    return min(len(rows), MAX_ROWS, max(MAX_SCORED, _MAX_CELLS // rows.n_axes))


class Neighbors(NamedTuple):
    """The distances and the targets of each scored row's neighbours, and any shifts for `vote`."""

    distances: Array
    targets: Array
    shifts: Array | None = None


class Trials:
    """A sample of shuffled training rows, of which a few thousand are scored.

    Attributes
    ----------
    groups : ndarray of int
        Each row's group or, if the rows have times, its period.
    most : int
        The number of neighbours that every scored row has.
    """

    def __init__(self, rows: TrainingSet, scorer: Scorer) -> None:
        sample: Array | slice = slice(sample_size(rows))
        if rows.times is not None:  # The latest rows are the most like those to come.
            latest = np.sort(np.argsort(-rows.times, kind="stable")[sample])
            sample = latest if np.ptp(rows.times[latest]) else sample
        self.rows, self.scorer = (rows := rows.take(sample)), scorer
        self.groups = np.unique(rows.groups, return_inverse=True)[1]
        self._scored, self._periods = np.arange(min(len(rows), MAX_SCORED)), None
        voters = self.groups
        if (times := rows.times) is not None:
            self._periods = periods = late_periods(times, _PERIODS, 1)
            self._scored, voters = np.flatnonzero(periods)[:MAX_SCORED], voters[periods == 0]
            # The early rows get periods too, so that a distance can be learned among them.
            early = np.searchsorted(np.sort(times), times) * 2 * _PERIODS // len(rows)
            self.groups = np.where(periods > 0, 2 * _PERIODS + periods, early)
        own = np.isin(voters, np.unique(rows.groups, return_inverse=True)[1][self._scored])
        self.most = len(voters) - int(np.bincount(voters[own], minlength=1).max())
        self.truth = rows.y[self._scored]
        self._spaces: dict[str, tuple[Array, Array]] = {}

    def splits(self, n: int) -> list[tuple[Array, Array]]:
        """Return n pairs, or one for each period: rows to learn from, and rows to answer."""
        folds = self.groups % n if self._periods is None else self._periods
        return [
            (
                np.flatnonzero(folds != fold if self._periods is None else folds < fold),
                np.flatnonzero(folds == fold),
            )
            for fold in np.unique(folds[self._scored])
        ]

    def space(self, scaler: str) -> tuple[Array, Array]:
        """Return the rows as plain points with no weights, and the column of each axis."""
        if scaler not in self._spaces:
            space = PlainSpace.fit(self.rows.features, self.rows.values, scaler)
            self._spaces[scaler] = space.points(self.rows.values), space.owners
        return self._spaces[scaler]

    def search(self, settings: Settings, k: int) -> Neighbors:
        """Find the neighbours that any vote of up to k needs, under a plain distance."""
        points = weigh(*self.space(settings.scaler), settings.column_weights)
        return self.search_among(points, k, self._scored, p=settings.p)[1]

    def search_among(
        self, points: Array, k: int, held: Array, expected: Array | None = None, p: float = 2.0
    ) -> tuple[Array, Neighbors]:
        """Return those of some rows that are scored, and their neighbours among all the points."""
        held, groups, periods = np.intersect1d(held, self._scored), self.rows.groups, self._periods
        earlier = None if periods is None else (periods, periods[held])
        distances, indices = Index(points, p=p, copy=False).query(
            points[held],
            min(k + 1, self.most),
            filter=Filter(other=(groups, groups[held]), before=earlier),
        )
        shifts = None if expected is None else expected[held, None] - expected[indices]
        return held, Neighbors(distances, self.rows.y[indices], shifts)

    def in_order(self, parts: list[tuple[Array, Neighbors]]) -> Neighbors:
        """Join the splits' neighbours, in the order of `truth`."""
        order = np.argsort(np.concatenate([held for held, _ in parts]))
        fields = zip(*(neighbors for _, neighbors in parts), strict=True)
        return Neighbors(*(np.concatenate(f)[order] for f in fields if f[0] is not None))

    def answers(self, settings: Settings, neighbors: Neighbors, in_full: bool = False) -> Answers:
        one = vote(self.rows, settings, *neighbors)
        in_full |= self.scorer.needs_probabilities
        return count(one, self.rows.class_weights(settings.balance), in_full=in_full)

    def rebalanced(
        self, settings: Settings, neighbors: Neighbors, balances: tuple[float, ...]
    ) -> list[Answers]:
        """Return the answers under each of the balances, from one tally."""
        one = vote(self.rows, settings, *neighbors)
        in_full = self.scorer.needs_probabilities
        return [count(one, self.rows.class_weights(each), in_full=in_full) for each in balances]
