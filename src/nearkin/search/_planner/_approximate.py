"""Keeping a stated recall: when to build the graph, how wide to walk it, and when not to.

Each kind of request is calibrated against the exact search, on a sample of its own queries or, if
they are few, on rows that are held out. From then on two things watch the queries. Their k-th
distances must be spread as the sample's were, or else they get a sample of their own. And a few are
searched exactly, and join the sample. All of this follows counted work, and never a clock.
"""

import math
import threading
from typing import Any, Protocol

import numpy as np

from nearkin.search._collectors import Answer
from nearkin.search._filter import Conditions
from nearkin.search._input import Doubles, Ids, Mask, Matrix
from nearkin.search._machine import thread_count
from nearkin.search._planner._calibration import Calibration, Setting, fewest
from nearkin.search._planner._graph import Edges, Graph
from nearkin.search._request import ALONE, NO_LIMIT, Recall, Request

# No sample of a useful size can vouch for more than this.
_HIGHEST_RECALL = 0.999

# A graph is built only if the exact search costs this many times the least that a walk could.
_WORTH_BUILDING = 3

# Checking queries exactly may cost this share of the walks. A check costs so many nanoseconds
# besides its searches, and waits until it can take so many queries, or a whole batch.
_CHECKED_SHARE, _CHECK_COST, _FEWEST_CHECKED = 0.04, 2e6, 24

# Building at once calibrates on up to so many rows, for up to this share of the graph's cost.
_BUILT_ROWS, _BUILT_SHARE = 2500, 0.15

# The latest k-th distances are tested each time that their number doubles, between these.
_FEWEST_WATCHED, _MOST_WATCHED = 8, 2048

# So many kinds of request are remembered, and so many samples of each.
_MOST_KINDS, _MOST_SAMPLES = 64, 8


class Exact(Protocol):
    def search(self, queries: Matrix, request: Request) -> Answer: ...
    def price(self, k: int, batch: int, allowed: int) -> float: ...
    def expect(self, queries: Matrix, request: Request) -> None: ...


class _Kind:
    """What is known of the requests that have one k and one sort of filter."""

    def __init__(self, k: int) -> None:
        self.k, self.sample = k, Calibration(k)
        self.earlier: list[Calibration] = []
        self.reaches: list[float] = []  # the latest queries' k-th distances
        self.credit = 0.0  # for checks, in nanoseconds
        self.alone = self.check_alone = 0.0  # what one query costs exactly, and to check

    def has_drifted(self, setting: Setting, recall: float, latest: Doubles) -> bool:
        """Say whether the queries are unlike the sample, and if so put another in its place."""
        before = len(self.reaches)
        self.reaches += latest[-_MOST_WATCHED:].tolist()
        windows: list[Any] = [
            latest if len(latest) > _FEWEST_WATCHED else self.reaches[-_FEWEST_WATCHED:]
        ]
        if before and len(self.reaches).bit_length() > before.bit_length():
            windows.append(self.reaches)
        unlike = next((each for each in windows if not setting.suits(each)), None)
        if unlike is not None or len(self.reaches) >= _MOST_WATCHED:
            self.reaches = []
        if unlike is None:
            return False
        suiting = (s for s in self.earlier if (other := s.setting(recall)) and other.suits(unlike))
        samples, self.sample = [self.sample, *self.earlier], next(suiting, Calibration(self.k))
        self.earlier = [each for each in samples if each is not self.sample][:_MOST_SAMPLES]
        return True


class Approximate:
    """It is handed the exact searcher in each call, since that holds it."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.is_built = graph, False
        self._serves = graph.serves()
        self._building = threading.Lock()
        self._spent_exactly = 0.0
        self._kinds: dict[Any, _Kind] = {}
        self._counted: tuple[Mask, int] = None, graph.n

    def build(self, n_jobs: int | None, edges: Edges | None = None) -> None:
        if not self._serves:
            raise ValueError("it has a graph that its metric can't use.")
        with self._building:
            if not self.is_built:
                self.graph.build(thread_count(n_jobs, self.graph.build_cost()), edges)
                self.is_built = True

    def prepare(self, exact: Exact, request: Request) -> None:
        """Build the graph if single queries would gain by it, and calibrate it on held-out rows."""
        assert request.recall is not None
        k, n, recall = request.k, self.graph.n, request.recall.asked
        if not self._serves or recall > _HIGHEST_RECALL:
            return
        if not self.is_built and exact.price(k, 1, n) < _WORTH_BUILDING * self.graph.least_cost(
            k, n
        ):
            return
        self.build(request.n_jobs)
        kind = self._kind(request, n)
        if not kind.sample.setting(recall):
            kind.sample = self._of_rows(exact, request, n, fewest(recall))
        setting, each = kind.sample.setting(recall), exact.price(k, 1000, n) + kind.sample.spent
        size = min(_BUILT_ROWS, n, int(_BUILT_SHARE * self.graph.build_cost() / each))
        if setting and setting.cost < exact.price(k, 1, n) and size > 2 * len(kind.sample):
            kind.sample = self._of_rows(exact, request, n, size)

    def search(self, exact: Exact, queries: Matrix, request: Request) -> Answer:
        recall, count = request.recall, len(queries)
        assert recall is not None
        is_plain = request.mask is None and request.filter is None and request.radii is None
        if count == 1 and is_plain and (kind := self._kinds.get(request.k)):
            # As below, but sooner.
            setting = kind.sample.setting(recall.asked)
            if setting and setting.cost < kind.alone and kind.credit < kind.check_alone:
                found: Answer = self.graph.search(request[:], ALONE, queries, setting.width, False)[
                    0
                ]
                reach, seen = found[0].item(-1), len(kind.reaches)
                is_due = seen >= _FEWEST_WATCHED - 1 and not seen & (seen + 1)
                if setting.lowest < reach <= setting.highest and not is_due and reach < math.inf:
                    kind.reaches.append(reach)
                    kind.credit += _CHECKED_SHARE * setting.cost
                    recall.measured = min(recall.measured, setting.recall)
                    return found
        allowed = self._count_allowed(request.mask)
        if not (count and self._serves and self._may_pay(exact, queries, request, allowed)):
            return exact.search(queries, request._replace(recall=None))
        kind = self._kind(request, allowed)
        is_new = not len(kind.sample) and not kind.earlier
        if (
            is_new
            and count < fewest(recall.asked)
            and request.filter is None
            and request.radii is None
        ):
            kind.sample = self._of_rows(exact, request, allowed, fewest(recall.asked))
        return self._answer(exact, queries, request._replace(recall=None), recall, kind, allowed)

    def _may_pay(self, exact: Exact, queries: Matrix, request: Request, allowed: int) -> bool:
        """Say whether walks could be the cheaper, and build the graph once they would repay it."""
        assert request.recall is not None
        if request.recall.asked > _HIGHEST_RECALL:
            return False
        count, least = len(queries), self.graph.least_cost(request.k, allowed)
        if not self.is_built:
            exact.expect(queries, request._replace(recall=None))
        price = exact.price(request.k, count, allowed)
        if not self.is_built and price > _WORTH_BUILDING * least:
            self._spent_exactly += count * (price - least)
            if self._spent_exactly > self.graph.build_cost():
                self.build(request.n_jobs)
        return self.is_built and price > least

    def _answer(
        self,
        exact: Exact,
        queries: Matrix,
        request: Request,
        recall: Recall,
        kind: _Kind,
        allowed: int,
        may_retry: bool = True,
    ) -> Answer:
        count, k, asked = len(queries), request.k, recall.asked
        price, kind.alone = exact.price(k, count, allowed), exact.price(k, 1, allowed)
        kind.check_alone = _CHECK_COST + kind.alone + kind.sample.spent
        setting, due = kind.sample.setting(asked), 0
        if setting and setting.cost < price:
            kind.credit += _CHECKED_SHARE * count * setting.cost
            each = exact.price(k, min(count, _FEWEST_CHECKED), allowed) + kind.sample.spent
            due = min(count, int((kind.credit - _CHECK_COST) / each))
            due *= due >= min(count, _FEWEST_CHECKED)
        while (due := max(due, fewest(asked) - len(kind.sample))) > 0:
            picked = _drawn(count, min(due, count), len(kind.sample))
            few, of_few = queries[picked], request.of(picked)
            truth = exact.search(few, of_few)
            checked = Calibration.measured(self.graph, few, of_few, truth, kind.alone)
            kind.sample, kind.credit, due = kind.sample.joined(checked, asked), 0, 0
            if len(picked) == count:
                return truth

        setting = kind.sample.setting(asked)
        walks = setting is not None and setting.cost < price
        found = (
            self._walk(exact, queries, request, setting)
            if setting and walks
            else exact.search(queries, request)
        )
        if setting and may_retry and kind.has_drifted(setting, asked, found[0][:, -1]) and walks:
            return self._answer(exact, queries, request, recall, kind, allowed, False)
        if setting and walks:
            recall.measured = min(recall.measured, setting.recall)
        return found

    def _walk(self, exact: Exact, queries: Matrix, request: Request, setting: Setting) -> Answer:
        """Where a walk finds fewer than k rows, only the exact search can tell if there are more."""
        limits = thread_count(request.n_jobs, len(queries) * setting.cost), NO_LIMIT, None
        distances, rows = self.graph.search(request, limits, queries, setting.width, False)[0]
        if request.radii is None and len(short := np.flatnonzero(rows[:, -1] < 0)):
            distances[short], rows[short] = exact.search(queries[short], request.of(short))
        return distances, rows

    def _of_rows(self, exact: Exact, request: Request, allowed: int, size: int) -> Calibration:
        n = self.graph.n
        picked = _drawn(n, min(size, n), 0)
        rows = self.graph.rows[picked]
        request = request._replace(filter=Conditions(own=picked), recall=None)
        most_cost = exact.price(request.k, 1, allowed)
        truth = exact.search(rows, request)
        return Calibration.measured(self.graph, rows, request, truth, most_cost, held_out=True)

    def _kind(self, request: Request, allowed: int) -> _Kind:
        """Masks that allow about as many rows are of one kind, if the distances bear that out."""
        parts = request.radii, *(request.filter or [None] * 4)
        sort = round(4 * math.log2(self.graph.n / allowed)), *(part is not None for part in parts)
        key = (request.k, *sort) if any(sort) else request.k
        if key not in self._kinds and len(self._kinds) >= _MOST_KINDS:
            self._kinds = {}
        return self._kinds.get(key) or self._kinds.setdefault(key, _Kind(request.k))

    def _count_allowed(self, mask: Mask) -> int:
        """The mask of removed rows comes again and again."""
        if mask is None:
            return self.graph.n
        if (counted := self._counted)[0] is not mask:
            counted = self._counted = mask, int(np.count_nonzero(mask))
        return counted[1]


def _drawn(count: int, size: int, seed: int) -> Ids:
    return np.sort(np.random.default_rng(seed).choice(count, size, replace=False))
