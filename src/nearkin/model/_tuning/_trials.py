"""Score settings on training rows, each answered by the rows outside its own group.

One search serves every k up to its width and every way of counting the votes.
"""

from typing import NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._columns._training_set import TrainingSet
from nearkin.model._space._plain import Space
from nearkin.model._space._voter import Answers, Settings, count, vote, weigh
from nearkin.model._tuning._scoring import Scorer
from nearkin.search import Index

MAX_ROWS = 50_000
MAX_SCORED = 4000
_MAX_CELLS = 8_000_000
_SMALL_GROUP = 32
_FOLDS = 5


def sample_size(rows: TrainingSet) -> int:
    """Return how many of the rows tuning looks at."""
    return min(len(rows), MAX_ROWS, max(MAX_SCORED, _MAX_CELLS // rows.n_axes))


class Neighbors(NamedTuple):
    """The distances and the targets of each scored row's neighbours."""

    distances: Array
    targets: Array


class Trials:
    """A sample of shuffled training rows, of which the first few thousand are scored.

    Attributes
    ----------
    most : int
        The number of neighbours that every scored row has.
    """

    def __init__(self, rows: TrainingSet, groups: Array, scorer: Scorer) -> None:
        sample = slice(sample_size(rows))
        self.rows, self.scorer = rows.take(sample), scorer
        self.groups = np.unique(groups[sample], return_inverse=True)[1]
        self.truth = self.rows.y[:MAX_SCORED]
        self._largest = int(np.bincount(self.groups).max())
        self._folds = self.groups % _FOLDS
        if self._largest <= _SMALL_GROUP:
            self.most = len(self.rows) - self._largest
        else:
            self.most = len(self.rows) - int(np.bincount(self._folds).max())
        self._spaces: dict[str, tuple[Array, Array]] = {}

    def space(self, scaler: str) -> tuple[Array, Array]:
        """Return the rows as points, and the column of each axis."""
        if scaler not in self._spaces:
            space = Space(self.rows.features, self.rows.values, scaler)
            self._spaces[scaler] = space.points(self.rows.values), space.owners
        return self._spaces[scaler]

    def search(self, settings: Settings, k: int) -> Neighbors:
        """Find the neighbours that any vote of up to k needs, under these settings' distance."""
        points = weigh(*self.space(settings.scaler), settings.column_weights)
        find = self._outside_group if self._largest <= _SMALL_GROUP else self._outside_fold
        distances, indices = find(points, settings.p, min(k + 1, self.most))
        return Neighbors(distances, self.rows.y[indices])

    def _outside_group(self, points: Array, p: float, k: int) -> tuple[Array, Array]:
        n = len(self.truth)
        distances, indices = Index(points, p=p, copy=False).query(points[:n], k + self._largest)
        wanted = self.groups[indices] != self.groups[:n, None]
        wanted &= wanted.cumsum(axis=1) <= k
        return distances[wanted].reshape(n, k), indices[wanted].reshape(n, k)

    def _outside_fold(self, points: Array, p: float, k: int) -> tuple[Array, Array]:
        n = len(self.truth)
        distances, indices = np.empty((n, k)), np.empty((n, k), np.intp)
        for fold in np.unique(self._folds[:n]):
            scored, others = (
                np.flatnonzero(m) for m in (self._folds[:n] == fold, self._folds != fold)
            )
            distances[scored], found = Index(points[others], p=p).query(points[scored], k)
            indices[scored] = others[found]
        return distances, indices

    def answers(self, settings: Settings, neighbors: Neighbors) -> Answers:
        return self.rebalanced(settings, neighbors, (settings.balance,))[0]

    def rebalanced(
        self, settings: Settings, neighbors: Neighbors, balances: tuple[float, ...]
    ) -> list[Answers]:
        """Return the answers under each of the balances, from one tally."""
        one = vote(self.rows, settings, *neighbors)
        in_full = self.scorer.needs_probabilities
        return [count(one, self.rows.class_weights(each), in_full=in_full) for each in balances]
