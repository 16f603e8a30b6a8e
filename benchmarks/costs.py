"""Measure what the engines' steps cost, beside the prices that the planner goes by.

Each engine is timed on one thread over many shapes of data, and the times are fitted to the work
that it counted: each step costs so many nanoseconds, and so many more per column. Each engine in
``nearkin/search/_planner/`` has its own prices.
"""

import argparse
import itertools
import math
from functools import partial

import numpy as np
from scipy.optimize import nnls

from benchmarks.timing import best_of
from nearkin.search._planner import Formula, Settings
from nearkin.search._planner._planner import ENGINES
from nearkin.search._planner._trials import Trial, Work
from nearkin.search._request import Request

STEPS = ("nodes", "screened", "listed", "refined", "verified")
SHAPES = [(d, n) for d in (3, 8, 16, 48, 128, 256) for n in (4_000, 30_000)]
N_QUERIES = 240


def cases(kind: str, formula: Formula, in_bytes: bool):
    """Yield the columns, the work per query, and the measured and priced nanoseconds of a query
    and of the build."""
    rng = np.random.default_rng(0)
    for (d, n), rank in itertools.product(SHAPES, (3, 24)):
        points = rng.normal(size=(n + N_QUERIES, rank)) @ rng.normal(size=(rank, d))
        rows, queries = points[:n], points[n:]
        engine = ENGINES[kind](rows, formula, Settings())
        if not engine.serves():
            continue
        engine.may_give_way = False
        built = best_of(engine.build) * 1e9, engine.build_cost()
        for k in (1, 10, 100):
            trial = Trial(queries[:24] if kind == "direct" else queries, Request("nearest", k))
            trial = trial._replace(batch=n if in_bytes else 1)
            work = trial.work_on(engine.search)
            if in_bytes and work.batched < 0.8 * work.screened:
                continue
            measured = best_of(partial(trial.work_on, engine.search)) * 1e9 / len(trial.queries)
            yield d, work[:5], (measured, engine.cost(work)), built


def unbuilt(kind: str, n_columns: int, formula: Formula):
    return ENGINES[kind](np.zeros((1, n_columns)), formula, Settings())


def ratios(pairs) -> str:
    low, middle, high = np.quantile(
        [measured / priced for measured, priced in pairs], [0.1, 0.5, 0.9]
    )
    return f"{middle:.2f} ({low:.2f} to {high:.2f})"


def price(engine, step: str, in_bytes: bool) -> float:
    works = Work(screened=1), Work(screened=1)._replace(**{step: 1 + (step == "screened")})
    less, more = (engine.cost(work._replace(batched=work.screened * in_bytes)) for work in works)
    return round(more - less, 9)


def line(kind: str, formula: Formula, in_bytes: bool = False) -> str:
    columns, work, queries, builds = map(
        np.array, zip(*cases(kind, formula, in_bytes), strict=True)
    )
    terms = np.hstack([work, work * columns[:, None]])
    fixed, per_column = nnls(terms / queries[:, :1], np.ones(len(terms)))[0].reshape(2, -1)
    cells = [ratios(queries), "" if kind == "direct" else ratios(builds)]
    for i, step in enumerate(STEPS):
        one, two = (price(unbuilt(kind, d, formula), step, in_bytes) for d in (1, 2))
        priced = "" if kind == "direct" else f" ({2 * one - two:.3g} + {two - one:.2g} d)"
        cells.append(f"{fixed[i]:.3g} + {per_column[i]:.2g} d{priced}" if work[:, i].any() else "")
    return f"| {formula.p} | {kind}{', in bytes' * in_bytes} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("powers", nargs="*", type=float, default=[2, 1, math.inf, 3], metavar="P")
    powers = parser.parse_args().powers
    print("Measured over priced: the median (and deciles). Steps: fitted (and priced), in ns.\n")
    print(f"| p | Engine | Query | Build | {' | '.join(STEPS)} |\n{'|---' * 9}|")
    for p in powers:
        formula = Formula("minkowski", p)
        for kind in ("direct", "kd_tree", "bytes", "shorts", "floats", "products", "projected"):
            if unbuilt(kind, 256, formula).serves():
                print(line(kind, formula), flush=True)
            if unbuilt(kind, 16, formula).encodes_for_batch():
                print(line(kind, formula, in_bytes=True), flush=True)


if __name__ == "__main__":
    main()
