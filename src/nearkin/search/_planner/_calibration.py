"""What walks of each width found for a sample of queries, and so which width gives a recall."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.search._collectors import Answer
from nearkin.search._input import Doubles, Matrix
from nearkin.search._machine import thread_count
from nearkin.search._planner._graph import Graph
from nearkin.search._planner._trials import Work
from nearkin.search._request import NO_LIMIT, Request

# The widths tried, for each neighbour wanted. Each step makes about a third more visits. One more
# step, after these, stands for the exact search.
_WIDTHS = 2.0 ** np.arange(-1, 17)
_COST_GROWTH = 1.35

# The sample's recall must be above that asked for by this many standard errors.
_MARGIN = 2

# Queries are compared with the sample by how their k-th distances fall between these quantiles.
# Like queries pass this value of the G statistic about once in a million times.
_QUANTILES, _UNLIKE = (0, 0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98, 1), 45


class Setting(NamedTuple):
    width: float  # infinite for the exact search
    recall: float  # of the sample
    cost: float  # of a query
    bounds: Doubles  # the quantiles of the sample's k-th distances
    counts: list[int]  # of the sample: below those, between them, and above
    lowest: float
    highest: float

    def suits(self, reaches: Sequence[float] | Doubles) -> bool:
        """Say whether queries with these k-th distances could be drawn as the sample was."""
        n_ours, n_theirs, statistic = sum(self.counts), len(reaches), 0.0
        for ours, theirs in zip(self.counts, _histogram(self.bounds, reaches), strict=True):
            share = (ours + theirs) / (n_ours + n_theirs)
            statistic += ours and ours * math.log(ours / (share * n_ours))
            statistic += theirs and theirs * math.log(theirs / (share * n_theirs))
        return 2 * statistic < _UNLIKE


class Calibration:
    """It has a line for each query of the sample, the latest last, and never changes."""

    def __init__(self, k: int, table: Any = None, spent: float = 0) -> None:
        self._k, self.spent = k, spent  # on the walks of one line
        # Each query's recall, k-th distance and cost, at each step.
        self._table = np.empty((0, 3, len(_WIDTHS) + 1)) if table is None else table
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
        """Walk ever wider for each query, until it finds all or costs more than ``most_cost``."""
        table = np.empty((len(queries), 3, len(_WIDTHS) + 1))
        recalls, reaches, costs = table.transpose(1, 0, 2)
        wanted = (truth[1] >= 0).sum(axis=1)
        last = truth[0][np.arange(len(queries)), wanted - 1]
        left, cost, spent = np.arange(len(queries)), graph.least_cost(request.k, graph.n), 0.0
        for step, width in enumerate(_WIDTHS * request.k):
            cost *= _COST_GROWTH
            if len(left) and cost < most_cost * _COST_GROWTH:
                limits = thread_count(request.n_jobs, len(left) * cost), NO_LIMIT, None
                found, work = graph.search(request.of(left), limits, queries[left], width, held_out)
                # A row that ties with the true last is as good as it.
                hits = ((found[0] <= last[left, None]) & (found[1] >= 0)).sum(axis=1)
                misses = (wanted[left] - hits) / np.maximum(wanted[left], 1)
                recalls[left, step:], reaches[left, step:] = 1 - misses[:, None], found[0][:, -1:]
                cost = graph.cost(Work(*(part / len(left) for part in work[:5])))
                spent, left = spent + cost * len(left), left[misses > 0]
            costs[:, step] = cost
        recalls[:, -1], reaches[:, -1], costs[:, -1] = 1, truth[0][:, -1], math.inf
        return cls(request.k, table, spent / len(queries))

    def __len__(self) -> int:
        return len(self._table)

    def joined(self, later: "Calibration", recall: float) -> "Calibration":
        """Return the latest lines of both, and only those since the queries became harder."""
        table = np.concatenate([self._table, later._table])[-max(4000, 2 * fewest(recall)) :]
        if len(self) >= fewest(recall):
            recalls = table[:, 0, math.ceil(self._step(recall))]
            shortfalls = np.cumsum(recall - recalls[::-1])
            chance = 1 + 4 * self._table[:, 0, int(self._step(recall))].std() * np.sqrt(
                np.arange(1, len(table) + 1)
            )
            if (shortfalls > chance).any():
                table = table[-1 - (shortfalls / chance).argmax() :]
        return Calibration(self._k, table, later.spent)

    def setting(self, recall: float) -> Setting | None:
        """Return the least width that gives this recall, or None if the sample is too small."""
        if (known := self._settings.get(recall)) or len(self) < fewest(recall):
            return known
        step, (recalls, reaches, costs) = self._step(recall), self._table.transpose(1, 0, 2)
        above = math.ceil(step)
        width = math.inf if above == len(_WIDTHS) else self._k * _WIDTHS[0] * 2**step
        mean = np.interp(step, np.arange(recalls.shape[1]), recalls.mean(axis=0))
        bounds = np.quantile(reaches[:, above], _QUANTILES, method="lower")
        bounds[0] = np.nextafter(bounds[0], -np.inf)
        counts = _histogram(bounds, reaches[:, above])
        figures = map(float, (width, mean, costs[:, above].mean()))
        setting = Setting(*figures, bounds, counts, float(bounds[0]), float(bounds[-1]))
        if len(self._settings) < 64:
            self._settings[recall] = setting
        return setting

    def _step(self, recall: float) -> float:
        """Recall is concave in the step, so a straight line between two understates it."""
        recalls = self._table[:, 0, :-1]
        # The variance allows for one more query, which finds nothing.
        sure = recalls.mean(axis=0) - _MARGIN * np.sqrt(recalls.var(axis=0) * len(self) + 1) / len(
            self
        )
        if not len(enough := np.flatnonzero(sure >= recall)):
            return len(_WIDTHS)
        step = int(enough[0])
        return step and step - float((sure[step] - recall) / (sure[step] - sure[step - 1]))


def fewest(recall: float) -> int:
    """Return the size of a sample that can vouch for this recall."""
    return max(128, round(5 / (1 - recall)))


def _histogram(bounds: Doubles, values: Sequence[float] | Doubles) -> list[int]:
    counts: list[int] = np.bincount(bounds.searchsorted(values), None, len(bounds) + 1).tolist()
    return counts
