"""What walks of each width found for a sample of queries, and so which width gives a recall."""

import math
from typing import NamedTuple, Self

import numpy as np

from nearkin.search._collectors import Answer
from nearkin.search._input import Matrix
from nearkin.search._machine import thread_count
from nearkin.search._planner._graph import Graph
from nearkin.search._planner._likeness import Spread, ends_of
from nearkin.search._planner._trials import Work
from nearkin.search._request import NO_LIMIT, Request

# The widths tried, for each neighbour wanted, and about how the cost grows with each step. One more
# step, after these, stands for the exact search.
_WIDTHS, _COST_GROWTH = 2.0 ** np.arange(-1, 17), 1.35
_EXACT = len(_WIDTHS)

# What is known of one query at each step.
_LINE = np.dtype(
    [
        ("held_out", bool),
        ("recall", float, _EXACT + 1),
        ("cost", float, _EXACT + 1),
        ("ends", float, (_EXACT + 1, 2)),
    ]
)

# In standard errors: how far the sample's recall must be above that asked for, and how far that of
# its latest queries may be below.
_MARGIN, _MOST_SHORTFALL = 2, 4

_USUAL_MOST_LINES, _MOST_SETTINGS = 4000, 64


class Setting(NamedTuple):
    width: float
    recall: float  # of the sample
    cost: float  # of a query; infinite if no width will do
    spread: Spread


class Calibration:
    """It has a line for each query of the sample, the latest last, and never changes."""

    def __init__(self, k: int, lines: np.ndarray | None = None, spent: float = 0) -> None:
        self._k, self._lines = k, np.empty(0, _LINE) if lines is None else lines
        self.spent = spent  # on the walks of one line
        self._settings: dict[float, Setting] = {}

    @classmethod
    def measured(
        cls,
        graph: Graph,
        queries: Matrix,
        request: Request,
        truth: Answer,
        most_cost: float,
        held_out: bool = False,
    ) -> Self:
        """Walk ever wider for each query, until it finds all or walks cost over ``most_cost``.

        A step's cost is that of the queries that are left, and so errs on the high side.
        """
        lines = np.empty(len(queries), _LINE)
        recalls, costs, ends = lines["recall"], lines["cost"], lines["ends"]
        lines["held_out"] = held_out
        wanted = (truth[1] >= 0).sum(axis=1)
        last = truth[0][np.arange(len(queries)), wanted - 1]
        left, cost, spent = np.arange(len(queries)), 0.0, 0.0
        for step, width in enumerate(_WIDTHS * request.k):
            if len(left) and cost <= most_cost:
                limits = thread_count(request.n_jobs, len(left) * cost), NO_LIMIT, None
                found, work = graph.search(request.of(left), limits, queries[left], width, held_out)
                # A row that ties with the true last is as good as it.
                hits = ((found[0] <= last[left, None]) & (found[1] >= 0)).sum(axis=1)
                missed = (wanted[left] - hits) / np.maximum(wanted[left], 1)
                recalls[left, step:] = 1 - missed[:, None]
                ends[left, step:] = ends_of(found[0])[:, None]
                cost = graph.cost(Work(*(part / len(left) for part in work[:5])))
                spent, left = spent + cost * len(left), left[missed > 0]
            else:
                cost *= _COST_GROWTH
            costs[:, step] = cost
        recalls[:, _EXACT], costs[:, _EXACT], ends[:, _EXACT] = 1, math.inf, ends_of(truth[0])
        return cls(request.k, lines, spent / len(queries))

    def __len__(self) -> int:
        return len(self._lines)

    def joined(self, later: "Calibration", recall: float) -> "Calibration":
        """Return the latest lines of both. If the queries have become harder, only those since."""
        most = max(_USUAL_MOST_LINES, 2 * fewest(recall))
        lines = np.concatenate([self._lines, later._lines])[-most:]
        if len(self) >= fewest(recall):
            step = math.ceil(self._step(recall))
            shortfalls = np.cumsum(recall - lines["recall"][::-1, step])
            errors = np.sqrt(np.arange(1, len(lines) + 1) * self._lines["recall"][:, step].var())
            excesses = shortfalls / (1 + _MOST_SHORTFALL * errors)
            if excesses.max() > 1:
                lines = lines[-1 - excesses.argmax() :]
        # Rows only stand in for queries, until there are enough of those.
        own = lines[~lines["held_out"]]
        if len(own) >= max(fewest(recall), len(lines) // 4):
            lines = own
        return Calibration(self._k, lines, later.spent)

    def setting(self, recall: float) -> Setting | None:
        """Return the least width that gives this recall, or None if the sample is too small."""
        if (known := self._settings.get(recall)) or len(self) < fewest(recall):
            return known
        step, lines = self._step(recall), self._lines
        setting = Setting(
            float(self._k * _WIDTHS[0] * 2**step),
            float(np.interp(step, np.arange(_EXACT + 1), lines["recall"].mean(axis=0))),
            float(lines["cost"][:, math.ceil(step)].mean()),
            Spread(lines["ends"][:, math.ceil(step)]),
        )
        if len(self._settings) < _MOST_SETTINGS:
            self._settings[recall] = setting
        return setting

    def _step(self, recall: float) -> float:
        """Recall levels off as walks widen, so a straight line between two steps understates it."""
        recalls, size = self._lines["recall"][:, :_EXACT], len(self)
        errors = np.sqrt(size * recalls.var(axis=0) + 1) / size  # as if one more had found nothing
        sure = recalls.mean(axis=0) - _MARGIN * errors
        if not len(enough := np.flatnonzero(sure >= recall)):
            return _EXACT
        step = int(enough[0])
        return step and step - float((sure[step] - recall) / (sure[step] - sure[step - 1]))


def fewest(recall: float) -> int:
    """Return the size of a sample that can vouch for this recall."""
    return max(128, round(5 / (1 - recall)))
