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

_MOST_PLAIN_ROWS, _MOST_LEARNED_ROWS = 50_000, 200_000
MAX_SCORED = 4000
_MAX_CELLS = 8_000_000
_PERIODS = 6


def sample_size(rows: TrainingSet, is_learned: bool) -> int:
    """Return how many of the rows tuning looks at."""
    # A learned distance has one term for a category, but a score for each class.
    width = rows.features.width + rows.n_classes if is_learned else rows.n_axes
    most = _MOST_LEARNED_ROWS if is_learned else _MOST_PLAIN_ROWS
    return min(len(rows), most, max(MAX_SCORED, _MAX_CELLS // width))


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

    def __init__(self, rows: TrainingSet, scorer: Scorer, is_learned: bool = False) -> None:
        sample: Array | slice = slice(sample_size(rows, is_learned))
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
            # The early rows get periods too, so that columns' weights can be learned among them.
            early = np.searchsorted(np.sort(times), times) * 2 * _PERIODS // len(rows)
            self.groups = np.where(periods > 0, 2 * _PERIODS + periods, early)
        own = np.isin(voters, np.unique(rows.groups, return_inverse=True)[1][self._scored])
        self.most = len(voters) - int(np.bincount(voters[own], minlength=1).max())
        self.truth = rows.y[self._scored]
        self._spaces: dict[str, tuple[Array, Array]] = {}

    def space(self, scaler: str) -> tuple[Array, Array]:
        """Return the rows as plain points with no weights, and the column of each axis."""
        if scaler not in self._spaces:
            space = PlainSpace.fit(self.rows.features, self.rows.values, scaler)
            self._spaces[scaler] = space.points(self.rows.values), space.owners
        return self._spaces[scaler]

    def search(self, settings: Settings, k: int) -> Neighbors:
        """Find the neighbours that any vote of up to k needs, under a plain distance."""
        points = weigh(*self.space(settings.scaler), settings.column_weights)
        return self.search_among(points, k, p=settings.p)

    def search_among(
        self, points: Array, k: int, expected: Array | None = None, p: float = 2.0
    ) -> Neighbors:
        """Return the scored rows' neighbours among all the points."""
        held, groups, periods = self._scored, self.rows.groups, self._periods
        earlier = None if periods is None else (periods, periods[held])
        distances, indices = Index(points, p=p, copy=False).query(
            points[held],
            min(k + 1, self.most),
            filter=Filter(other=(groups, groups[held]), before=earlier),
        )
        shifts = None if expected is None else expected[held, None] - expected[indices]
        return Neighbors(distances, self.rows.y[indices], shifts)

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
