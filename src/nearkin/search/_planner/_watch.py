"""Watching whether queries are still like the sample that their walks were calibrated on."""

from typing import Any

from nearkin.search._input import Doubles
from nearkin.search._planner._calibration import Calibration, Setting

# The latest k-th distances are tested as their number doubles from the first of these, and then
# after each so many. The last is how many are kept.
_FIRST_TEST, _TEST_INTERVAL, _MOST_KEPT = 8, 256, 2048

_MOST_SAMPLES = 8


class Watch:
    """What is known of one kind of request. Threads that share it can at worst lose an update."""

    def __init__(self, k: int) -> None:
        self.k, self.sample = k, Calibration(k)
        self.earlier: list[Calibration] = []  # samples that the queries may come back to
        self.reaches: list[float] = []  # the latest queries' k-th distances
        self.next_test = _FIRST_TEST  # at this number of those
        self.credit = 0.0  # what checks may cost, in nanoseconds
        self.unchecked = 0  # queries that have yet to add to that

    def has_drifted(self, setting: Setting, recall: float, latest: Doubles) -> bool:
        """Say whether the queries are unlike the sample, and if so put another in its place."""
        reaches = self.reaches = self.reaches[-_MOST_KEPT:] + latest[-_MOST_KEPT:].tolist()
        windows: list[Any] = [latest if len(latest) > _FIRST_TEST else reaches[-_FIRST_TEST:]]
        if len(reaches) >= self.next_test:
            windows += [reaches[-_TEST_INTERVAL:], reaches] if len(reaches) > len(latest) else []
            del reaches[: -_MOST_KEPT + _TEST_INTERVAL]
            self.next_test = len(reaches) + min(len(reaches), _TEST_INTERVAL)
        unlike = next((each for each in windows if not setting.suits(each)), None)
        if unlike is None:
            return False
        suiting = (s for s in self.earlier if (other := s.setting(recall)) and other.suits(unlike))
        samples, self.sample = [self.sample, *self.earlier], next(suiting, Calibration(self.k))
        self.earlier = [each for each in samples if each is not self.sample][:_MOST_SAMPLES]
        self.reaches, self.next_test = [], _FIRST_TEST
        return True
