"""Keeping a stated recall: when to build the graph, how wide to walk it, and when not to.

Each kind of request is calibrated against the exact search, on a sample of its own queries or, if
they are few, on rows that are held out. From then on the neighbours' distances must be spread as
the sample's were, or else they get a sample of their own. And a few are checked: they are searched
exactly too, and join the sample. All of this follows counted work, and never a clock.
"""

import math
import threading
from collections import Counter
from typing import Any, NamedTuple, Protocol

import numpy as np

from nearkin.search._collectors import Answer
from nearkin.search._filter import Conditions
from nearkin.search._input import Ids, Mask, Matrix
from nearkin.search._machine import thread_count
from nearkin.search._planner._calibration import Calibration, Setting, fewest
from nearkin.search._planner._graph import Edges, Graph
from nearkin.search._planner._watch import Watch
from nearkin.search._request import ALONE, NO_LIMIT, Recall, Request

# No sample of a useful size can vouch for more than this.
_HIGHEST_RECALL = 0.999

# A graph is built only if the exact search costs this many times the least that a walk could.
_WORTH_BUILDING = 3

# Building at once calibrates on up to so many rows, for up to this share of the graph's cost.
_BUILT_ROWS, _BUILT_SHARE = 2500, 0.15

# Checks may cost this share of the walks. They get the second while the sample is small, when its
# margin costs as much, and where filters vary.
_USUAL_SHARE, _WARY_SHARE, _SMALL_SAMPLE = 0.03, 0.25, 800

# A check costs so many nanoseconds besides its searches. It waits until it can take so many
# queries, or a whole batch.
_CHECK_COST, _FEWEST_CHECKED = 4e6, 24

# Masks are told apart by about so many of their entries, unless they allow this share of the rows.
_MASK_ENTRIES, _NEARLY_ALL = 128, 0.98

_MOST_KINDS = 64


class Exact(Protocol):
    def search(self, queries: Matrix, request: Request) -> Answer: ...
    def price(self, k: int, batch: int, allowed: int) -> float: ...
    def expect(self, queries: Matrix, request: Request) -> None: ...


class _Call(NamedTuple):
    exact: Exact
    queries: Matrix
    request: Request  # for the exact answer
    recall: Recall
    allowed: int  # rows, by the mask

    def price(self, batch: int) -> float:
        return self.exact.price(self.request.k, batch, self.allowed)


class _Shortcut(NamedTuple):
    """How to answer one query, if its request is the last one again. No watch means exactly."""

    request: Request
    exactly: Request
    fields: tuple[Any, ...] = ()  # of the request, since the core reads a plain tuple more quickly
    watch: Watch | None = None
    setting: Setting | None = None

    def is_repeated_by(self, request: Request) -> bool:
        """Each segment of an index gets a request of its own, with the same parts."""
        last = self.request
        return request is last or (
            request.recall is last.recall
            and request.mask is last.mask
            and request.k == last.k
            and request.filter is None
            and request.radii is None
        )


class Approximate:
    """It is handed the exact searcher in each call, since that holds it."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.is_built = graph, False
        self._building = threading.Lock()
        self._spent_exactly = 0.0
        self._watches: dict[Any, Watch] = {}
        self._mask_uses: Counter[bytes] = Counter()
        self._counted: tuple[Mask, int] = None, graph.n
        self._last: _Shortcut | None = None

    def build(self, n_jobs: int | None, edges: Edges | None = None) -> None:
        with self._building:
            if not self.is_built:
                self.graph.build(thread_count(n_jobs, self.graph.build_cost()), edges)
                self.is_built = True

    def prepare(self, exact: Exact, request: Request, recall: float) -> None:
        """Build the graph if single queries would gain by it, and calibrate it on held-out rows."""
        graph = self.graph
        call = _Call(exact, graph.rows[:0], request, Recall(recall), graph.n)
        if not (self._is_worth_building(call, 1) or (self.is_built and recall <= _HIGHEST_RECALL)):
            return
        self.build(request.n_jobs)
        watch, self._last = self._watch(call)[0], None
        if not watch.sample.setting(recall):
            watch.sample = self._of_rows(call, fewest(recall))
        setting, each = watch.sample.setting(recall), call.price(_BUILT_ROWS) + watch.sample.spent
        size = min(_BUILT_ROWS, graph.n, int(_BUILT_SHARE * graph.build_cost() / each))
        if setting and setting.cost < call.price(1) and size > 2 * len(watch.sample):
            watch.sample = self._of_rows(call, size)

    def search(self, exact: Exact, queries: Matrix, request: Request, recall: Recall) -> Answer:
        last = self._last
        if len(queries) == 1 and last and last.is_repeated_by(request):
            # As below, but sooner.
            _, exactly, fields, watch, setting = last
            if watch is None or setting is None:
                return exact.search(queries, exactly)
            if len(watch.untested) < watch.patience:
                found: Answer = self.graph.search(fields, ALONE, queries, setting.width, False)[0]
                first, kth = found[0].item(0), found[0].item(-1)
                if setting.spread.lowest < kth <= setting.spread.highest and kth < math.inf:
                    watch.untested.append((first, kth))
                    if setting.recall < recall.measured:
                        recall.measured = setting.recall
                    return found
        self._last, allowed = None, self._count_allowed(request.mask)
        call = _Call(exact, queries, request._replace(recall=None), recall, allowed)
        is_plain = request.filter is None and request.radii is None
        if not self._may_pay(call):
            if is_plain and len(queries) == 1 and not self._is_worth_building(call, 1):
                self._last = _Shortcut(request, call.request)
            return exact.search(queries, call.request)
        watch, varies = self._watch(call)
        is_plain = is_plain and not varies
        if is_plain and not (watch.sample or watch.earlier) and len(queries) < fewest(recall.asked):
            watch.sample = self._of_rows(call, fewest(recall.asked))
        found = self._answer(call, watch, varies)
        setting = watch.sample.setting(recall.asked)
        if is_plain and setting and setting.cost < call.price(1):
            self._last = _Shortcut(request, call.request, request[:], watch, setting)
        return found

    def _is_worth_building(self, call: _Call, batch: int) -> bool:
        if not self.graph.serves() or call.recall.asked > _HIGHEST_RECALL:
            return False
        least = self.graph.least_cost(call.request.k, call.allowed)
        return call.price(batch) > _WORTH_BUILDING * least

    def _may_pay(self, call: _Call) -> bool:
        """Say whether walks could be the cheaper, and build the graph once they would repay it."""
        count = len(call.queries)
        if not (count and self.graph.serves() and call.recall.asked <= _HIGHEST_RECALL):
            return False
        call.exact.expect(call.queries, call.request)
        price, least = call.price(count), self.graph.least_cost(call.request.k, call.allowed)
        if not self.is_built and self._is_worth_building(call, count):
            self._spent_exactly += count * (price - least)
            if self._spent_exactly > self.graph.build_cost():
                self.build(call.request.n_jobs)
        return self.is_built and price > least

    def _answer(self, call: _Call, watch: Watch, varies: bool, may_retry: bool = True) -> Answer:
        exact, queries, request, recall, _ = call
        count, asked, price = len(queries), recall.asked, call.price(len(queries))
        # The sample is filled up, and then added to, which may show that it must start afresh.
        for is_filling in True, False, True:
            lacking = fewest(asked) - len(watch.sample)
            if (due := lacking if is_filling else self._checks_due(call, watch, varies)) <= 0:
                continue
            picked = _drawn(count, due, len(watch.sample))
            few, of_few = queries[picked], request.of(picked)
            truth = exact.search(few, of_few)
            checked = Calibration.measured(self.graph, few, of_few, truth, call.price(1))
            watch.sample, watch.credit = watch.sample.joined(checked, asked), 0
            if len(picked) == count:
                return truth
        setting = watch.sample.setting(asked)
        if setting is None or setting.cost >= price:
            found = exact.search(queries, request)
            if setting:
                watch.has_drifted(setting, asked, found[0])
            return found
        found = self._walk(call, setting)
        if may_retry and watch.has_drifted(setting, asked, found[0]):
            return self._answer(call, watch, varies, False)
        recall.measured = min(recall.measured, setting.recall)
        return found

    def _checks_due(self, call: _Call, watch: Watch, varies: bool) -> int:
        count, setting = len(call.queries), watch.sample.setting(call.recall.asked)
        walks = count + watch.gather_untested()
        if setting is None or setting.cost >= call.price(count):
            return 0
        least, walking = min(count, _FEWEST_CHECKED), walks * setting.cost
        each = call.price(least) + watch.sample.spent
        wanted = math.inf if varies else (_SMALL_SAMPLE - len(watch.sample)) * each
        watch.credit += max(_USUAL_SHARE * walking, min(_WARY_SHARE * walking, wanted))
        due = int((watch.credit - _CHECK_COST) / each)
        return due if due >= least else 0

    def _walk(self, call: _Call, setting: Setting) -> Answer:
        """Where a walk finds fewer than k rows, only the exact search knows if there are more."""
        exact, queries, request, _, _ = call
        limits = thread_count(request.n_jobs, len(queries) * setting.cost), NO_LIMIT, None
        distances, rows = self.graph.search(request, limits, queries, setting.width, False)[0]
        if request.radii is None and len(short := np.flatnonzero(rows[:, -1] < 0)):
            distances[short], rows[short] = exact.search(queries[short], request.of(short))
        return distances, rows

    def _of_rows(self, call: _Call, size: int) -> Calibration:
        picked = _drawn(self.graph.n, size, 0)
        rows = self.graph.rows[picked]
        request = call.request._replace(filter=Conditions(own=picked))
        truth = call.exact.search(rows, request)
        return Calibration.measured(self.graph, rows, request, truth, call.price(1), held_out=True)

    def _watch(self, call: _Call) -> tuple[Watch, bool]:
        """Return that of the call's kind, and whether it is shared by filters that vary.

        One filter's recall says little of another's. So each has its own sample, once it has enough
        queries. Until then it shares with others that allow about as many rows.
        """
        request, count, enough = call.request, len(call.queries), fewest(call.recall.asked)
        varies, entries = request.is_selective(), b""
        if varies and count >= enough:
            return Watch(request.k), False
        if request.mask is not None and call.allowed < _NEARLY_ALL * self.graph.n:
            entries = request.mask[:: 1 + self.graph.n // _MASK_ENTRIES].tobytes()
            if len(self._mask_uses) >= _MOST_KINDS:
                self._mask_uses = Counter()
            self._mask_uses[entries] += count
            varies = varies or self._mask_uses[entries] < enough
        parts = (part is not None for part in (request.radii, *(request.filter or Conditions())))
        share = round(4 * math.log2(self.graph.n / call.allowed))
        kind = request.k, share, None if varies else entries, *parts
        if kind not in self._watches and len(self._watches) >= _MOST_KINDS:
            self._watches = dict(list(self._watches.items())[: _MOST_KINDS // 2])
        watches = self._watches
        watches[kind] = watches.get(kind) or Watch(request.k)
        return watches[kind], varies

    def _count_allowed(self, mask: Mask) -> int:
        """The mask of removed rows comes again and again."""
        if mask is None:
            return self.graph.n
        if (counted := self._counted)[0] is not mask:
            counted = self._counted = mask, int(np.count_nonzero(mask))
        return counted[1]


def _drawn(count: int, most: int, seed: int) -> Ids:
    return np.sort(np.random.default_rng(seed).choice(count, min(most, count), replace=False))
