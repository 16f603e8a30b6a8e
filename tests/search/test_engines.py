"""Every engine, metric, type, SIMD level and thread count, against the plain scan.

Each seed draws one case. NEARKIN_SEEDS=begin:end runs other seeds than the usual ones.
"""

import math
import os

import numpy as np
import pytest

import nearkin._core as core
from nearkin.search._filter import Conditions
from nearkin.search._planner import Formula, Settings
from nearkin.search._planner._planner import ENGINES
from nearkin.search._request import Parameters, Request

SEEDS = range(*map(int, os.environ.get("NEARKIN_SEEDS", "0:360").split(":")))

# Sizes lie one below, at and above the vectors, tiles, panels, runs and batches.
ROWS = (1, 2, 7, 8, 9, 15, 16, 17, 33, 127, 128, 129, 255, 256, 257, 700, 1500, 4097)
COLUMNS = (1, 2, 3, 3, 4, 5, 7, 8, 9, 12, 13, 15, 16, 17, 31, 32, 33, 64, 127, 128, 129, 257)
QUERIES = (1, 2, 3, 4, 5, 6, 7, 11, 12, 13, 49, 241, 600)
KS = (1, 2, 5, 10, 15, 16, 17, 31, 32, 33, 100, 300)
POWERS = (2, 2, 2, 2, 1, 1, 1, math.inf, 3, 1.5, 0.5, 4, 2.7, 0.3, 12, 13, 100, 0.05)


def scaled(rng, n, d, exponents):
    return rng.normal(size=(n, d)) * 10.0**exponents


def low_rank(rng, n, d):
    return rng.normal(size=(n, 3)) @ rng.normal(size=(3, d)) + 1e-3 * rng.normal(size=(n, d))


def clustered(rng, n, d):
    centres = rng.normal(size=(3, d)) * 10.0 ** rng.integers(0, 12)
    return centres[rng.integers(3, size=n)] + rng.normal(size=(n, d))


def dominated(rng, n, d):
    exponents = rng.uniform(1, rng.choice([2, 9]), d) * (rng.random(d) < rng.choice([0.03, 0.08]))
    return np.round(scaled(rng, n, d, exponents), rng.choice([0, 9]))


def with_sentinels(rng, n, d):
    huge = rng.choice([-1.7e308, 1.7e308, 1e30, 1e155])
    return np.where(rng.random((n, d)) < 0.02 / d, huge, rng.normal(size=(n, d)))


SHAPES = {
    "smooth": lambda rng, n, d: rng.normal(size=(n, d)),
    "tied": lambda rng, n, d: np.round(rng.normal(size=(n, d)), 1),
    "binary": lambda rng, n, d: (rng.random((n, d)) < rng.choice([0.05, 0.5])).astype(float),
    "duplicated": lambda rng, n, d: rng.choice(rng.normal(size=(n // 40 + 1, d)), n),
    "heavy-tailed": lambda rng, n, d: rng.standard_cauchy((n, d)) ** rng.choice([1, 3]),
    "badly scaled": lambda rng, n, d: scaled(rng, n, d, rng.integers(-9, 10, d)),
    "extreme": lambda rng, n, d: scaled(rng, n, d, rng.choice([-320, -300, -160, 150, 300])),
    "every scale": lambda rng, n, d: scaled(rng, n, d, rng.integers(-300, 300, (n, 1))),
    "offset": lambda rng, n, d: 1.7e9 + rng.normal(size=(n, d)) * rng.choice([1e-6, 1]),
    "low-rank": low_rank,
    "clustered": clustered,
    "dominated": dominated,
    "sentinels": with_sentinels,
    "some empty": lambda rng, n, d: rng.normal(size=(n, d)) * (rng.random((n, 1)) < 0.9),
}


def draw_rows(rng, shape):
    while True:
        n, d, m = (int(rng.choice(sizes)) for sizes in (ROWS, COLUMNS, QUERIES))
        if n * d * m < 3e6:
            break
    points = SHAPES[shape](rng, n + m, d)
    rows, queries = points[:n], points[n:]
    dtype = rng.choice(["float64"] * 4 + ["float32", "float32", "uint8", "float16", "int8"])
    if dtype != "float64" and np.abs(points).max() < 1e30:
        if "int" in dtype:
            least = np.iinfo(dtype).min
            rows, queries = (np.clip(part * 40 + 100, 0, 255) + least for part in (rows, queries))
        if dtype == "float16":
            rows, queries = (part.clip(-65504, 65504) for part in (rows, queries))
        rows = rows.astype(dtype)
        queries = queries.astype(rng.choice([dtype, "float64"]))
    queries[::3] = rows[rng.integers(n, size=len(queries[::3]))]
    if queries.dtype == np.float64 and np.abs(queries).max() < 1e290:
        queries[4::5] *= rng.choice([3, 100, 1e9])
        queries[1::7, : rng.choice([1, d])] += 10 ** rng.uniform(0, 17)
    return rows, queries


def draw_formula(rng, d, inner_share=0.2):
    if rng.random() < inner_share:
        return Formula("inner_product")
    family = rng.choice(["minkowski", "cosine", "sqeuclidean"], p=[0.8, 0.14, 0.06])
    weights = None
    if family != "cosine" and rng.random() < 0.25:
        weights = rng.random(d) * (rng.random(d) < 0.8) * 10.0 ** rng.choice([0, 0, -90, 90], d)
    return Formula(str(family), float(rng.choice(POWERS)) if family == "minkowski" else 2, weights)


def in_a_box(rng, rows, p):
    """Return the rows moved to start at 0, and a periodic formula whose box holds them."""
    if rows.dtype == np.float64 and rng.random() < 0.4:  # They straddle the walls.
        rows = rows.clip(-1e280, 1e280)
        side = (np.abs(rows).max() + 1e-300) * 10.0 ** rng.choice([0.3, 3, 7, 12, 16])
        sides = np.full(rows.shape[1], side)
        return np.minimum(rows % side, np.nextafter(side, 0)), Formula("periodic", p, sides)
    rows = rows if rows.dtype.kind == "u" else np.abs(rows.astype(np.float64)).clip(0, 1e290)
    sides = rows.max(axis=0).astype(np.float64) * rng.choice([1, 1, 1.5, 1e9], rows.shape[1])
    sides = np.where(rng.random(len(sides)) < 0.2, np.inf, np.nextafter(sides, np.inf))
    return rows, Formula("periodic", p, sides)


def plain_scan(rows, queries, formula):
    ids = np.tile(np.arange(len(rows)), len(queries))
    offsets = np.arange(0, len(ids) + 1, len(rows))
    return core.measure_lists(formula, rows, queries, ids, offsets, 1).reshape(len(queries), -1)


def engines(rng, rows, formula):
    for name, kind in ENGINES.items():
        settings = Settings(
            leaf_size=rng.choice([None, 1, 5, 200]),
            split=rng.choice(["spread", "variance", "cycle"]),
            pivot=rng.choice(["sample", "median", "midpoint", "mean"]),
        )
        engine = kind(rows, formula, settings)
        engine.may_give_way = False
        if engine.serves():
            yield name, engine.build(int(rng.integers(1, 4)))


def draw_filter(rng, distances):
    """Return conditions or None, and a table of the pairs that meet them."""
    (m, n), allowed, drawn = distances.shape, np.ones(distances.shape, bool), {}
    if rng.random() < 0.4:
        return None, allowed
    nearest, is_sorted = distances.argmin(axis=1), rng.random() < 0.5
    for name in "same", "other", "before":
        if rng.random() < 0.7:
            continue
        pool = rng.integers(-(2**63), 2**63, rng.choice([1, 2, 5, 1 + n // 3]))
        if name == "before":
            pool = np.r_[pool % 1000, np.nan, np.inf, -np.inf]
        rows = rng.choice(pool, n)
        if m and rng.random() < 0.5:  # Rows that lie together get one value.
            rows = np.sort(rows)[distances[0].argsort().argsort()]
        queries = np.where(rng.random(m) < 0.7, rows[nearest], rng.choice(pool, m))
        if name == "same" and is_sorted:
            rows, queries = np.sort(rows), np.sort(queries)
        drawn[name], column = (rows, queries), queries[:, None]
        allowed &= {"same": rows == column, "other": rows != column, "before": rows < column}[name]
    if not drawn or rng.random() < 0.3:
        drawn["own"] = np.where(rng.random(m) < 0.7, nearest, rng.integers(-1, n, m))
        allowed &= np.arange(n) != drawn["own"][:, None]
    return Conditions(**drawn), allowed


def ranking(distances, allowed):
    """Return each query's allowed rows in order and their distances, then -1 and infinity."""
    order = np.lexsort((distances, ~allowed))
    is_allowed, ranked = (np.take_along_axis(table, order, 1) for table in (allowed, distances))
    return np.where(is_allowed, ranked, np.inf), np.where(is_allowed, order, -1)


def assert_same_bits(found, expected, kind):
    assert found.tobytes() == expected.tobytes(), kind


@pytest.mark.parametrize("seed", SEEDS)
def test_every_engine_gives_the_plain_scans_answer(seed, monkeypatch, ask):
    rng = np.random.default_rng(seed)
    rows, queries = draw_rows(rng, list(SHAPES)[seed % len(SHAPES)])
    formula = draw_formula(rng, rows.shape[1])
    if seed % len(SHAPES) == len(SHAPES) - 1 and rng.random() < 0.6:
        formula = Formula("cosine")
    searches = queries.any() or formula.name not in ("cosine", "inner_product")
    mask = None
    if rng.random() < 0.25:
        mask = rng.random(len(rows)) < rng.choice([0.05, 0.7])
        mask[rng.integers(len(rows))] = True
    n_unmasked = len(rows) if mask is None else int(mask.sum())
    k = min(int(rng.choice(KS)), n_unmasked)

    all_distances = plain_scan(rows, queries, formula)
    conditions, allowed = draw_filter(rng, all_distances)
    allowed &= True if mask is None else mask
    ranked, ranked_ids = ranking(all_distances, allowed)
    radii = ranked[:, k - 1].copy()  # Exactly on a row, where a bound is most likely to be wrong.
    by_rank = bool(rng.integers(2))
    in_place = all_distances, np.where(allowed, np.arange(len(rows)), -1)
    listed, listed_ids = (ranked, ranked_ids) if by_rank else in_place
    inside = (listed <= radii[:, None]) & (listed_ids >= 0)
    bounds = ranked[
        np.arange(len(queries)), rng.integers(min(2 * k, n_unmasked), size=len(queries))
    ]
    bounds[::2] = np.nextafter(bounds[::2], -np.inf if formula.name == "inner_product" else 0)
    near = ranked[:, :k] <= bounds[:, None]

    for level in core.SIMD_LEVELS:
        monkeypatch.setenv("NEARKIN_SIMD", level)
        for kind, engine in engines(rng, rows, formula):
            threads = int(rng.choice([1, 2, 5]))
            request = Request("nearest", k, None, mask, conditions)
            (distances, ids), work = ask(engine, queries, request, threads)
            if searches and allowed.any():
                assert (work["nodes"] > 0, work["screened"] > 0) == (
                    "tree" in kind,
                    kind != "direct",
                )
            assert engine.name == kind
            assert_same_bits(ids, ranked_ids[:, :k], kind)
            assert_same_bits(distances, ranked[:, :k], kind)

            if seed % 7 < 3:
                (distances, ids), _ = ask(engine, queries, request._replace(radii=bounds), threads)
                assert_same_bits(ids, np.where(near, ranked_ids[:, :k], -1), kind)
                assert_same_bits(distances, np.where(near, ranked[:, :k], np.inf), kind)

            request = Request("count", 0, radii, mask, conditions)
            (counts,), _ = ask(engine, queries, request, threads)
            assert_same_bits(counts, inside.sum(axis=1), kind)
            request = request._replace(collector="within" if by_rank else "within_by_row")
            (distances, ids, offsets), _ = ask(engine, queries, request, threads)
            assert_same_bits(np.diff(offsets), counts, kind)
            assert_same_bits(ids, listed_ids[inside], kind)
            assert_same_bits(distances, listed[inside], kind)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
def test_every_engine_lists_and_totals_what_the_plain_scan_does(seed, monkeypatch, ask):
    """These collectors let a tree take rows, and whole nodes, without verifying them."""
    rng = np.random.default_rng([seed, 2])
    rows, queries = draw_rows(rng, list(SHAPES)[seed % len(SHAPES)])
    formula = draw_formula(rng, rows.shape[1], inner_share=0)
    if rng.random() < 0.4:
        rows, formula = in_a_box(rng, rows, formula.p)
    if is_own := rng.random() < 0.4:
        queries = rows = rows[: min(700, int(1500 / math.sqrt(rows.shape[1])))]
    mask = rng.random(len(rows)) < 0.7 if rng.random() < 0.2 else None
    distances = plain_scan(rows, queries, formula)
    edges = rng.choice(distances.ravel(), rng.choice([1, 3, 20, 100]))  # exactly on rows
    edges = np.unique(np.r_[edges, np.nextafter(edges[1::3], -1)])
    radii, widest = rng.choice(edges, len(queries)), np.full(len(queries), edges[-1])
    weights = rng.integers(-9, 99, len(rows)) / 8
    conditions, allowed = draw_filter(rng, distances)
    allowed &= True if mask is None else mask
    inside, bins = allowed & (distances <= radii[:, None]), edges.searchsorted(distances)
    lines = np.zeros((len(queries), len(edges) + 1))
    np.add.at(lines, (np.arange(len(queries))[:, None], bins), allowed * weights)
    pair_counts = np.bincount(bins[allowed], minlength=len(edges))[: len(edges)]
    order = np.argsort(distances, axis=1, kind="stable")[:, :10]

    for level in core.SIMD_LEVELS:
        monkeypatch.setenv("NEARKIN_SIMD", level)
        for kind, engine in engines(rng, rows, formula):

            def answer(*request, parameters=None, engine=engine):
                threads = int(rng.choice([1, 2, 5]))
                return ask(engine, queries, Request(*request, parameters=parameters), threads)[0]

            assert_same_bits(answer("nearest", order.shape[1])[1], order, kind)
            assert_same_bits(
                answer("count", 0, radii, mask, conditions)[0], inside.sum(axis=1), kind
            )
            offsets, ids = answer("members", 0, radii, mask, conditions)
            assert_same_bits(np.diff(offsets), inside.sum(axis=1), kind)
            assert_same_bits(ids, inside.nonzero()[1], kind)
            (counts,) = answer(
                "pair_counts", 0, widest, mask, conditions, parameters=Parameters(edges)
            )
            assert_same_bits(counts, pair_counts, kind)
            (sums,) = answer(
                "histogram",
                0,
                widest,
                mask,
                conditions,
                parameters=Parameters(edges, None, weights),
            )
            assert_same_bits(sums, lines[:, :-1], kind)
            if is_own:
                (pairs,) = answer("pairs", 0, radii, mask, Conditions(own=np.arange(len(rows))))
                near = (distances <= radii[:, None]) & (True if mask is None else mask)
                assert_same_bits(pairs, np.argwhere(np.triu(near, 1)), kind)


def assert_finds_the_nearest(rows, queries, formula, k, settings, monkeypatch, ask):
    """Check a KD-tree at every level, and return its counts of work."""
    all_distances = plain_scan(rows, queries, formula)
    ranked, order = (table[:, :k] for table in ranking(all_distances, all_distances >= 0))
    own = order[np.arange(len(order)), np.arange(len(order)) % k]
    own[::7] = -1
    others = ranking(all_distances, np.arange(len(rows)) != own[:, None])
    for threads, level in enumerate(core.SIMD_LEVELS, 1):
        monkeypatch.setenv("NEARKIN_SIMD", level)
        engine = ENGINES["kd_tree"](rows, formula, settings).build()
        (distances, ids), work = ask(engine, queries, Request("nearest", k), threads)
        assert_same_bits(ids, order, level)
        assert_same_bits(distances, ranked, level)
        found, _ = ask(engine, queries, Request("nearest", k, filter=Conditions(own=own)), threads)
        for ours, expected in zip(found, others, strict=True):
            assert_same_bits(ours, expected[:, :k], level)
    return work


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 4])
def test_packets_of_close_queries_give_the_plain_scans_answer(seed, monkeypatch, ask):
    rng = np.random.default_rng([seed, 3])
    n, m, d = (int(rng.choice(each)) for each in ((2, 34, 300, 1100), (71, 601), (1, 2, 3, 4)))
    shape = list(SHAPES)[seed % len(SHAPES)]
    points, formula = SHAPES[shape](rng, n + m, d), Formula("minkowski")
    if np.abs(points).max() < 1e30:
        points = points.astype(rng.choice(["float64", "float32"]))
    rows, queries = points[:n], points[n:]
    queries[::5] = rows[rng.integers(n, size=len(queries[::5]))]
    if rng.random() < 0.4:
        rows, formula = in_a_box(rng, rows, 2.0)
        queries[::2] = np.abs(queries[::2])
    k = min(int(rng.choice([1, 1, 2, 5, 8, 11, 12, 24, 32])), n - 1)
    settings = Settings(leaf_size=rng.choice([None, None, 1, 600]))
    assert_finds_the_nearest(rows, queries, formula, k, settings, monkeypatch, ask)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 3])
def test_a_scan_in_packets_gives_the_plain_scans_answer(seed, monkeypatch, ask):
    rng = np.random.default_rng([seed, 11])
    sizes = (1, 2, 6, 7, 9, 64, 65, 300, 1100), (32, 33, 63, 290), (1, 3, 5, 8, 9, 16, 33, 130)
    n, m, d = (int(rng.choice(each)) for each in sizes)
    points = SHAPES[list(SHAPES)[seed % len(SHAPES)]](rng, n + m, d)
    if np.abs(points).max() < 1e30:
        points = points.astype(rng.choice(["float64", "float32"]))
    rows, queries = points[:n], points[n:].astype(rng.choice([points.dtype.name, "float64"]))
    queries[::5] = rows[rng.integers(n, size=len(queries[::5]))]
    # These are as far from two rows, but for roundings.
    queries[1::5] = (rows[rng.integers(n, size=(2, len(queries[1::5])))] / 2).sum(axis=0)
    formulas = [Formula("minkowski")] * 4 + [Formula("cosine"), Formula("sqeuclidean")]
    formula = [*formulas, Formula("minkowski", 2, rng.random(d))][rng.integers(7)]
    k = min(int(rng.choice([1, 1, 2, 3, 5, 10, 31])), n)
    distances = plain_scan(rows, queries, formula)
    mask, own = rng.random(n) < 0.6, distances.argmin(axis=1)
    requests = [
        (Request("nearest", k), True),
        (Request("nearest", k, mask=mask), mask),
        (Request("nearest", k, filter=Conditions(own=own)), np.arange(n) != own[:, None]),
    ]
    for threads, level in enumerate(core.SIMD_LEVELS, 1):
        monkeypatch.setenv("NEARKIN_SIMD", level)
        engine = ENGINES["floats"](rows, formula, Settings()).build()
        for request, allowed in requests:
            found, work = ask(engine, queries, request, threads)
            expected = ranking(distances, np.broadcast_to(allowed, distances.shape))
            for ours, theirs in zip(found, expected, strict=True):
                assert_same_bits(ours, theirs[:, :k], level)
            assert work["batched"] == work["screened"]


@pytest.mark.parametrize("k", [1, 10])
def test_a_scan_in_packets_verifies_little_more_than_it_finds(k, ask):
    points = np.random.default_rng(0).normal(size=(1500, 20))
    engine = ENGINES["floats"](points[:500], Formula("minkowski"), Settings()).build()
    _, work = ask(engine, points[500:], Request("nearest", k))
    assert work["batched"] == 500 * 1000
    assert work["verified"] < 1.05 * k * 1000


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 6])
def test_voxels_give_the_plain_scans_nearest_row(seed, monkeypatch, ask):
    rng = np.random.default_rng([seed, 7])
    d, shape = int(rng.integers(1, 4)), list(SHAPES)[seed % len(SHAPES)]
    n = int(rng.choice([1, 2, 9, 600 // 3**d]))
    points = SHAPES[shape](rng, n + 1024 + 6 * 4**d * n, d)
    rows, queries = points[:n], points[n:]
    if np.abs(points).max() < 1e4:
        rows = rows.astype(rng.choice(["float64", "float32", "float16"]))
        queries = queries.astype(rng.choice(["float64", "float32"]))
    # Some lie on a row, and some midway between two.
    first, second = (rows[rng.integers(n, size=len(queries[::4]))] for _ in range(2))
    queries[::4] = first / 2 + second / 2
    formula = Formula("minkowski")
    all_distances = plain_scan(rows, queries, formula)
    for threads, level in enumerate(core.SIMD_LEVELS, 1):
        monkeypatch.setenv("NEARKIN_SIMD", level)
        engine = ENGINES["kd_tree"](rows, formula, Settings()).build()
        (distances, ids), work = ask(engine, queries, Request("nearest", 1), threads)
        assert_same_bits(ids, all_distances.argmin(axis=1), level)
        assert_same_bits(distances, all_distances.min(axis=1), level)
        if shape == "smooth" and rows.dtype != np.float16:
            assert work["nodes"] < len(queries) / 5


# Rows that a grid of bytes can tell apart, though some lie outside it or make its sums wrap.
GRID_SHAPES = {
    **{name: SHAPES[name] for name in ("smooth", "tied", "binary", "offset", "extreme")},
    "uniform": lambda rng, n, d: rng.random((n, d)),
    "corners": lambda rng, n, d: rng.choice([-1, 1], (n, d)) + 0.05 * rng.normal(size=(n, d)),
    "elongated": lambda rng, n, d: rng.normal(size=(n, d)) + 3 * rng.normal(size=(n, 1)),
    "outliers": lambda rng, n, d: rng.normal(size=(n, d)) * rng.choice([1] * 30 + [9], (n, 1)),
    "dense spot": lambda rng, n, d: rng.normal(size=(n, d)) * rng.choice([1, 1, 1, 1e-7], (n, 1)),
    "copies": lambda rng, n, d: rng.choice(rng.normal(size=(n // 8, d)), n),
}


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 4])
def test_a_trees_bytes_give_the_plain_scans_answer(seed, monkeypatch, ask):
    rng = np.random.default_rng([seed, 5])
    n, d = int(rng.choice([140, 500, 2000])), int(rng.choice([7, 8, 12, 13, 16, 17, 36, 63, 64]))
    shape = list(GRID_SHAPES)[seed % len(GRID_SHAPES)]
    points = GRID_SHAPES[shape](rng, n + 80, d)
    if shape not in ("offset", "extreme"):
        points = points.astype(rng.choice(["float64", "float32", "float16"]))
    rows, queries = points[:n], points[n:]
    queries[::5] = rows[rng.integers(n, size=len(queries[::5]))]
    weights = rng.uniform(0.5, 2, d) if rng.random() < 0.2 else None
    formulas = [Formula("minkowski", p, weights) for p in (1.0, 1.0, 2.0, 2.0)]
    formula = [*formulas, Formula("sqeuclidean"), Formula("cosine")][rng.integers(6)]
    k = int(rng.choice([1, 5, 9, 10, 11, 30, 64]))
    settings = Settings(leaf_size=rng.choice([None, None, None, 9, 33]))
    work = assert_finds_the_nearest(rows, queries, formula, k, settings, monkeypatch, ask)
    assert work["batched"] > 0 or shape != "uniform" or d < 12 or k < 5 or settings.leaf_size


@pytest.mark.parametrize("p", [1.0, 2.0])
@pytest.mark.parametrize("n_columns", [11, 13, 16])
def test_a_large_batch_is_answered_from_a_trees_bytes(p, n_columns, ask):
    points = np.random.default_rng(0).normal(size=(5300, n_columns))
    engine = ENGINES["kd_tree"](points[300:], Formula("minkowski", p), Settings()).build()
    (distances, ids), work = ask(engine, points[:300], Request("nearest", 5))
    assert work["batched"] > 0.95 * work["screened"]
    assert work["verified"] < 300 * 25

    # Some radii lie on the third row, and some just short of it.
    radii = np.where(np.arange(300) % 2, distances[:, 2], np.nextafter(distances[:, 2], 0))
    (_, near), work = ask(engine, points[:300], Request("nearest", 5, radii))
    assert work["batched"] > 0.95 * work["screened"]
    assert_same_bits(near, np.where(distances <= radii[:, None], ids, -1), "ids")

    (_, few), work = ask(engine, points[:20], Request("nearest", 5))
    assert work["batched"] == 0
    assert_same_bits(few, ids[:20], "ids")


@pytest.mark.parametrize("shape", ["too close for bytes", "quick to walk"])
def test_no_bytes_are_made_where_they_would_lose(shape, ask):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(5300, 24)) / 200 + rng.normal(size=(3, 24))[np.arange(5300) % 3]
    if shape == "quick to walk":
        points = rng.random((5300, 4)) @ rng.normal(size=(4, 8))
    engine = ENGINES["kd_tree"](points[300:], Formula("minkowski"), Settings()).build()
    assert ask(engine, points[:300], Request("nearest", 5))[1]["batched"] == 0


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 18])
def test_a_projection_in_clusters_gives_the_plain_scans_answer(seed, monkeypatch, ask):
    rng = np.random.default_rng([seed, 6])
    n, m = int(rng.choice([1024, 1025, 2200, 3200])), int(rng.choice([1, 7, 60]))
    d, rank = int(rng.choice([64, 70, 130])), int(rng.choice([1, 3, 6]))
    sizes = np.exp(rng.normal(size=(n + m, 1)) * rng.choice([0, 0.5]))
    points = rng.normal(size=(n + m, rank)) @ rng.normal(size=(rank, d)) * sizes
    points += rng.choice([0, 1e-6, 0.02]) * rng.normal(size=points.shape)
    rows, queries = points[:n], points[n:]
    queries[1::4] = rows[rng.integers(n, size=len(queries[1::4]))]
    formula = Formula(str(rng.choice(["minkowski", "cosine"] if rank > 1 else ["minkowski"])))
    k, all_distances = int(rng.choice([1, 10, 200])), plain_scan(rows, queries, formula)
    conditions, allowed = draw_filter(rng, all_distances)
    ranked, ranked_ids = ranking(all_distances, allowed)
    radii = np.sort(all_distances)[:, k - 1].copy()

    for level in core.SIMD_LEVELS:
        monkeypatch.setenv("NEARKIN_SIMD", level)
        engine = ENGINES["projected"](rows, formula, Settings())
        engine.may_give_way = False
        engine, threads = engine.build(2), int(rng.choice([1, 3]))
        request = Request("nearest", k, filter=conditions)
        (distances, ids), _ = ask(engine, queries, request, threads)
        assert_same_bits(ids, ranked_ids[:, :k], level)
        assert_same_bits(distances, ranked[:, :k], level)
        (counts,), work = ask(engine, queries, Request("count", 0, radii), threads)
        assert_same_bits(counts, (all_distances <= radii[:, None]).sum(axis=1), level)
        assert rank > 1 or m > 1 or work["screened"] < n / 2


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 6])
def test_distant_queries_give_the_plain_scans_answer(seed, monkeypatch, ask):
    rng = np.random.default_rng([seed, 4])
    d = int(rng.choice([1, 2, 3, 6, 14]))
    rows = SHAPES[list(SHAPES)[seed % len(SHAPES)]](rng, 3000, d).clip(-1e280, 1e280)
    steps = rng.choice([-1, 0, 1, 0.3], (12, d)) * 10.0 ** rng.uniform(4, 17, (12, 1))
    queries = rows[:12] + steps * np.median(np.abs(rows - rows[0]))
    formula, k = draw_formula(rng, d, inner_share=0), int(rng.choice([1, 10, 40]))
    assert_finds_the_nearest(rows, queries, formula, k, Settings(), monkeypatch, ask)


@pytest.mark.parametrize("p", [1, 2, 3])
def test_a_distant_query_verifies_few_rows(p, monkeypatch, ask):
    rows = np.random.default_rng(0).random((20_000, 3))
    formula, queries = Formula("minkowski", p), rows[:10] + 1e8
    work = assert_finds_the_nearest(rows, queries, formula, 5, Settings(), monkeypatch, ask)
    assert work["verified"] < len(rows) * len(queries) / 20


@pytest.mark.parametrize(
    ("formula", "stretch", "shift"),
    [
        (Formula("minkowski"), 1, 1e7),
        (Formula("minkowski", 1.0), 1, 1e7),
        (Formula("minkowski"), 50, 0),
        (Formula("cosine"), 50, 0),
    ],
)
def test_bytes_screen_far_queries_and_rows_with_dominant_columns(formula, stretch, shift, ask):
    points = np.random.default_rng(0).normal(size=(5012, 96))
    points[:, [5, 70]] *= stretch
    rows, queries = points[12:], points[:12] + shift
    engine = ENGINES["bytes"](rows, formula, Settings()).build()
    (_, ids), work = ask(engine, queries, Request("nearest", 5))
    order = np.argsort(plain_scan(rows, queries, formula), axis=1, kind="stable")
    assert_same_bits(ids, order[:, :5], "ids")
    assert work["verified"] < 25 * len(queries)


@pytest.mark.parametrize("n_columns", [3, 5, 14])
@pytest.mark.parametrize(("side", "far"), [(1e7, None), (2e12, 1e12), (1e20, 9e19)])
def test_a_periodic_box_costs_the_same_at_its_walls_and_with_a_far_point(n_columns, side, far, ask):
    points = np.random.default_rng(0).normal(size=(4000, n_columns))
    hard = points % side if far is None else np.r_[points + 9, np.full((1, n_columns), far)]
    formula, works = Formula("periodic", 2, np.full(n_columns, side)), []
    for rows in hard, points + 9:
        engine = ENGINES["kd_tree"](rows, formula, Settings()).build()
        works.append(ask(engine, rows[:300], Request("nearest", 5))[1])
    assert all(works[0][step] < 3 * works[1][step] for step in ("screened", "verified"))


@pytest.mark.parametrize("kind", ["kd_tree", "ball_tree"])
def test_a_tree_counts_whole_nodes_without_entering_them(kind, ask):
    rows = np.random.default_rng(0).random((40_000, 2))
    engine = ENGINES[kind](rows, Formula("minkowski"), Settings()).build()
    (counts,), work = ask(engine, rows[:20], Request("count", 0, np.full(20, 0.5)))
    assert work["screened"] < counts.sum() / 5
    assert work["verified"] < 100


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 18])
def test_a_tree_that_sorts_its_queries_gives_the_plain_scans_answer(seed, monkeypatch, ask):
    """Only many queries on a tree that outgrows the cache are sorted."""
    rng = np.random.default_rng([seed, 1])
    d, m = int(rng.choice([2, 3, 5, 14])), int(rng.choice([512, 4097, 9000]))
    shape = ["smooth", "tied", "duplicated", "offset", "low-rank", "clustered"][seed % 6]
    points = SHAPES[shape](rng, 20_000 + m, d)
    # Copies are folded, so these keep the tree large.
    rows, queries = np.r_[points[m:], rng.normal(size=(90_000 // d, d)) + 50], points[:m]
    formula = draw_formula(rng, d, inner_share=0)._replace(p=2.0)
    picked = rng.choice(m, 12, replace=False)
    all_distances = plain_scan(rows, queries[picked], formula)
    order = np.argsort(all_distances, axis=1, kind="stable")[:, :3]

    monkeypatch.setenv("NEARKIN_SIMD", rng.choice(core.SIMD_LEVELS))
    engine = ENGINES[rng.choice(["kd_tree", "ball_tree"])](rows, formula, Settings()).build(2)
    request = Request("nearest", 3)
    (distances, ids), work = ask(engine, queries, request, int(rng.choice([1, 3])))
    assert work["sorted"] == m
    (_, unsorted), work = ask(engine, queries[-500:], request)
    assert work["sorted"] == 0
    assert_same_bits(ids[-500:], unsorted, "ids")
    assert_same_bits(ids[picked], order, "ids")
    assert_same_bits(distances[picked], np.take_along_axis(all_distances, order, 1), "distances")
