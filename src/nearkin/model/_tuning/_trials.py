"""Score settings on training rows, each answered by the rows outside its own group.

Where the rows have times, each is answered by those of earlier periods. One search serves every k
up to its width and every way of counting the votes.
"""

from typing import NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._columns._training_set import TrainingSet
from nearkin.model._space._plain import PlainSpace, weigh
from nearkin.model._space._voter import Answers, Settings, count, vote
from nearkin.model._tuning._scoring import Scorer
from nearkin.model._tuning._splits import late_periods
from nearkin.search import Index

MAX_ROWS = 50_000
MAX_SCORED = 4000
_MAX_CELLS = 8_000_000
_SMALL_GROUP = 32
_FOLDS = 5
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
        Each row's group or, if ``is_timed``, its period. Those from 1 on are scored.
    most : int
        The number of neighbours that every scored row has.
    """

    def __init__(self, rows: TrainingSet, groups: Array, scorer: Scorer, is_timed: bool) -> None:
        sample: Array | slice = slice(sample_size(rows))
        if is_timed:  # The latest rows are the most like those to come.
            sample = np.sort(np.argsort(-groups, kind="stable")[sample])
            if np.ptp(groups[sample]) == 0:
                sample = slice(sample_size(rows))
        self.rows, self.scorer, self.is_timed = rows.take(sample), scorer, is_timed
        self.groups = np.unique(groups[sample], return_inverse=True)[1]
        self._scored = np.arange(min(len(self.rows), MAX_SCORED))
        self._largest = int(np.bincount(self.groups).max())
        self._folds = self.groups % _FOLDS
        if is_timed:
            times = self.groups
            self._folds = late_periods(times, _PERIODS, 1)
            # The early rows get periods too, so that a distance can be learned among them.
            early = np.searchsorted(np.sort(times), times) * 2 * _PERIODS // len(self.rows)
            self.groups = np.where(self._folds > 0, 2 * _PERIODS + self._folds, early)
            self._scored = np.flatnonzero(self._folds)[:MAX_SCORED]
            self.most = int(np.count_nonzero(self._folds == 0))
        elif self._largest <= _SMALL_GROUP:
            self.most = len(self.rows) - self._largest
        else:
            self.most = len(self.rows) - int(np.bincount(self._folds).max())
        self.truth = self.rows.y[self._scored]
        self._spaces: dict[str, tuple[Array, Array]] = {}

    def splits(self, n: int) -> list[tuple[Array, Array]]:
        """Return up to n pairs: rows to learn from, and rows that those may answer."""
        folds = self._folds
        if not self.is_timed and self._largest <= _SMALL_GROUP:
            folds = self.groups % n
        return [
            (
                np.flatnonzero(folds < fold if self.is_timed else folds != fold),
                np.flatnonzero(folds == fold),
            )
            for fold in np.unique(folds[self._scored])
        ]

    def space(self, scaler: str) -> tuple[Array, Array]:
        """Return the rows as plain points with no weights, and the column of each axis."""
        if scaler not in self._spaces:
            features, values = self.rows.features, self.rows.values
            space = PlainSpace.fit(features, values, scaler, (1.0,) * len(features))
            self._spaces[scaler] = space.points(values), space.owners
        return self._spaces[scaler]

    def search(self, settings: Settings, k: int) -> Neighbors:
        """Find the neighbours that any vote of up to k needs, under a plain distance."""
        points = weigh(*self.space(settings.scaler), settings.column_weights)
        splits = self.splits(1)
        return self.in_order([self.search_among(points, k, s, p=settings.p) for s in splits])

    def search_among(
        self,
        points: Array,
        k: int,
        split: tuple[Array, Array],
        expected: Array | None = None,
        p: float = 2.0,
    ) -> tuple[Array, Neighbors]:
        """Return the scored rows of one split, and their neighbours.

        Where groups are small, those are all the rows outside a row's own, held out or not.
        """
        training, held = split[0], np.intersect1d(split[1], self._scored)
        k = min(k + 1, self.most)
        if self.is_timed or self._largest > _SMALL_GROUP:
            distances, found = Index(points[training], p=p, copy=False).query(points[held], k)
            indices = training[found]
        else:
            distances, indices = Index(points, p=p, copy=False).query(
                points[held], k + self._largest
            )
            wanted = self.groups[indices] != self.groups[held, None]
            wanted &= wanted.cumsum(axis=1) <= k
            distances, indices = distances[wanted].reshape(-1, k), indices[wanted].reshape(-1, k)
        shifts = None if expected is None else expected[held, None] - expected[indices]
        return held, Neighbors(distances, self.rows.y[indices], shifts)

    def in_order(self, parts: list[tuple[Array, Neighbors]]) -> Neighbors:
        """Join the splits' neighbours, in the order of `truth`."""
        if len(parts) == 1:
            return parts[0][1]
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
