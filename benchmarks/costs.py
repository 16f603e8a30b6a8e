"""Measure what the engines' steps cost, beside the prices that the planner goes by.

Each engine is timed on one thread over many shapes of data, and the times are fitted to the work
that it counted: each step costs so many nanoseconds, and so many more per column. The prices are in
``nearkin/search/_planner/_costs.py``.
"""

import argparse
import itertools
import math
from functools import partial

import numpy as np
from scipy.optimize import nnls

from benchmarks.timing import best_of
from nearkin.search._planner._costs import Costs, Work
from nearkin.search._planner._engines import Formula, Settings, build_engine, screens_for
from nearkin.search._planner._trials import Trial
from nearkin.search._request import Request

STEPS = ("nodes", "screened", "listed", "refined", "verified")
SHAPES = [(d, n) for d in (3, 8, 16, 48, 128, 256) for n in (4_000, 30_000)]
N_QUERIES = 240


def cases(kind: str, formula: Formula):
    """Yield the columns, the work per query, and the measured and priced nanoseconds of a query
    and of the build."""
    rng = np.random.default_rng(0)
    for (d, n), rank in itertools.product(SHAPES, (3, 24)):
        if kind not in ("direct", "kd_tree", *screens_for(formula, d)):
            continue
        points = rng.normal(size=(n + N_QUERIES, rank)) @ rng.normal(size=(rank, d))
        rows, queries = points[:n], points[n:]
        build = partial(build_engine, kind, rows, formula, Settings(), 1, 0)
        engine, costs = build(), Costs(n, d, formula)
        built = best_of(build) * 1e9, costs.build(kind, engine.components)
        for k in (1, 10, 100):
            trial = Trial(queries[:24] if kind == "direct" else queries, Request("nearest", k))
            work = trial.work_on(engine)
            measured = best_of(partial(trial.work_on, engine)) * 1e9 / len(trial.queries)
            priced = costs.search(kind, work, engine.components)
            yield d, work[:5], (measured, costs.direct(k) if kind == "direct" else priced), built


def ratios(pairs) -> str:
    low, middle, high = np.quantile(
        [measured / priced for measured, priced in pairs], [0.1, 0.5, 0.9]
    )
    return f"{middle:.2f} ({low:.2f} to {high:.2f})"


def line(kind: str, formula: Formula) -> str:
    columns, work, queries, builds = map(np.array, zip(*cases(kind, formula), strict=True))
    terms = np.hstack([work, work * columns[:, None]])
    fixed, per_column = nnls(terms / queries[:, :1], np.ones(len(terms)))[0].reshape(2, -1)
    cells = [ratios(queries), "" if kind == "direct" else ratios(builds)]
    for i, step in enumerate(STEPS):
        one, two = (Costs(1, d, formula).search(kind, Work(**{step: 1})) for d in (1, 2))
        price = "" if kind == "direct" else f" ({2 * one - two:.3g} + {two - one:.2g} d)"
        cells.append(f"{fixed[i]:.3g} + {per_column[i]:.2g} d{price}" if work[:, i].any() else "")
    return f"| {formula.p} | {kind} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("powers", nargs="*", type=float, default=[2, 1, math.inf, 3], metavar="P")
    powers = parser.parse_args().powers
    print("Measured over priced: the median (and deciles). Steps: fitted (and priced), in ns.\n")
    print(f"| p | Engine | Query | Build | {' | '.join(STEPS)} |\n{'|---' * 9}|")
    for p in powers:
        formula = Formula("minkowski", p)
        for kind in ("direct", "kd_tree", *screens_for(formula, 256)):
            print(line(kind, formula), flush=True)


if __name__ == "__main__":
    main()
