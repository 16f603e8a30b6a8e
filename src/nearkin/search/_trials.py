"""Trying an engine on a few of the queries, to learn what all of them would cost."""

import math
from typing import NamedTuple, Self

import numpy as np

from nearkin import _core
from nearkin.search._costs import Work
from nearkin.search._searcher import Doubles, Mask, Rows

_TRIAL_QUERIES = 12

# The neighbours from whose distances the rows' intrinsic dimension is judged.
_DIMENSION_K = 12


class Question(NamedTuple):
    """The nearest k, or with k = 0 all within the radii."""

    queries: Rows
    k: int
    radii: Doubles | None
    mask: Mask

    def sample(self) -> Self:
        step = max(1, len(self.queries) // _TRIAL_QUERIES)
        picked = slice(step // 2, step * _TRIAL_QUERIES, step)
        radii = None if self.radii is None else self.radii[picked].copy()
        return self._replace(queries=self.queries[picked].copy(), radii=radii)

    def work_on(self, engine: _core.Engine, most_verified: float | None = None) -> Work:
        """Return the work for one query; infinite if it has to verify more rows than that."""
        count = len(self.queries)
        most = None if most_verified is None else int(most_verified * count)
        if self.radii is None:
            results = np.empty((count, self.k)), np.empty((count, self.k), np.int64)
            work = engine.nearest(self.queries, *results, self.mask, 1, most)
        else:
            counts = np.empty(count, np.int64)
            work = engine.count(self.queries, self.radii, counts, self.mask, 1, most)
        if most is not None and work[-1] > most:
            return Work(verified=math.inf)
        found = self.k if self.radii is None else float(counts.mean())
        return Work(*(part / count for part in work))._replace(found=found)


def forecast_tree(sample: Question, tree: _core.Engine, size: int, step: int) -> tuple[Work, Work]:
    """From a tree of ``size`` rows, one in ``step``, return the likely and the least work on all.

    A tree's work grows as a power of its rows: near 0 where they fill few dimensions, and 1 where
    they fill so many that every leaf is visited.
    """
    work = sample._replace(k=min(sample.k, size), mask=None).work_on(tree)
    share = min(1.0, work.screened / tree.distinct)
    likely = min(max((_dimension(sample.queries, tree) - 4) / 9.5, 0.1, share**6), share**0.3)

    def grown(power: float) -> Work:
        more = step if sample.radii is not None else 1  # A radius holds more of more rows.
        listed = work.listed * more
        screened = max(work.screened * step**power, listed)
        return Work(
            work.nodes * step ** min(1, power + 0.1), screened, listed, 0, work.verified * more
        )

    return grown(likely), grown(likely if share > 0.98 else 0.1)


def _dimension(queries: Rows, engine: _core.Engine) -> float:
    """Estimate the intrinsic dimension by maximum likelihood from the neighbours' distances."""
    shape = len(queries), _DIMENSION_K
    distances = np.empty(shape)
    engine.nearest(queries, distances, np.empty(shape, np.int64), None, 1, None)
    logs = np.log(np.clip(distances[:, 1:], 1e-300, 1e300))  # The first may be the query itself.
    spread = float((logs[:, -1:] - logs).mean())
    return 1 / max(spread, 1e-3)
