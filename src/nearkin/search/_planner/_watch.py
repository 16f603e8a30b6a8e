"""Watching whether queries are still like the sample that their walks were calibrated on."""

import numpy as np

from nearkin.search._input import Doubles
from nearkin.search._planner._calibration import Calibration, Setting
from nearkin.search._planner._likeness import ends_of

# Each batch is tested, or the latest few queries if it is smaller. So are the latest many, as their
# number doubles and then at intervals. The last of these is how many are kept.
_FEW, _INTERVAL, _MOST_KEPT = 8, 256, 2048

_MOST_SAMPLES = 8


class Watch:
    """What is known of one kind of request. Threads that share it can at worst lose an update."""

    def __init__(self, k: int) -> None:
        self.k, self.sample = k, Calibration(k)
        self.earlier: list[Calibration] = []  # samples that the queries may come back to
        self.credit = 0.0  # what checks may cost, in nanoseconds
        self.untested: list[tuple[float, float]] = []  # the ends of single queries since a test
        self._kept = np.empty((0, 2))  # and of those before
        self.patience = _FEW  # how many more may come before the many are tested

    def gather_untested(self) -> int:
        """Keep the ends of the single queries for the next test, and return how many were new."""
        untested, self.untested = self.untested, []
        if untested:
            self._keep(np.array(untested))
        return len(untested)

    def _keep(self, ends: Doubles) -> Doubles:
        self.patience -= len(ends)
        kept = self._kept = np.concatenate([self._kept, ends[-_MOST_KEPT:]])[-_MOST_KEPT:]
        return kept

    def has_drifted(self, setting: Setting, recall: float, distances: Doubles) -> bool:
        """Say whether the queries are unlike the sample, and if so put another in its place."""
        kept = self._keep(latest := ends_of(distances))
        windows = [latest if len(latest) > _FEW else kept[-_FEW:]]
        if self.patience <= 0:
            windows += [kept[-size:] for size in (_INTERVAL, _MOST_KEPT) if size > len(latest)]
            self.patience = min(len(kept), _INTERVAL)
        unlike = next((each for each in windows if not setting.spread.suits(each)), None)
        if unlike is None:
            return False
        suiting = (
            s for s in self.earlier if (own := s.setting(recall)) and own.spread.suits(unlike)
        )
        samples, self.sample = [self.sample, *self.earlier], next(suiting, Calibration(self.k))
        self.earlier = [each for each in samples if each is not self.sample][:_MOST_SAMPLES]
        self._kept, self.patience = kept[:0], _FEW
        return True
