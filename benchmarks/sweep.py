"""A sample of shapes, sizes, metrics and types: is nearkin ever slower, or `auto` ever mistaken?"""

import argparse
import math
import statistics
from typing import NamedTuple

import numpy as np

from benchmarks.arena import Arena
from benchmarks.libraries import Task
from nearkin import Index

# Where the fastest peer is quicker than this, fixed costs decide and the case is not judged.
JUDGED_SECONDS = 0.01


def _clustered(rng, n, d):
    return 10 * rng.normal(size=(100, d))[rng.integers(100, size=n)] + rng.normal(size=(n, d))


def _tight_clusters(rng, n, d):
    return 1e4 * rng.normal(size=(20, d))[rng.integers(20, size=n)] + rng.normal(size=(n, d))


def _one_hot(rng, n, d):
    return np.eye(8)[rng.integers(8, size=(n, d // 8))].reshape(n, -1)


def _low_rank(rng, n, d):
    return rng.normal(size=(n, 6)) @ rng.normal(size=(6, d)) + 0.01 * rng.normal(size=(n, d))


SHAPES = {
    "normal": lambda rng, n, d: rng.normal(size=(n, d)),
    "uniform": lambda rng, n, d: rng.random((n, d)),
    "sorted": lambda rng, n, d: np.cumsum(rng.normal(size=(n, d)), axis=0),
    "clustered": _clustered,
    "tight clusters": _tight_clusters,
    "low-rank": _low_rank,
    "decaying": lambda rng, n, d: rng.normal(size=(n, d)) / np.arange(1, d + 1) ** 0.7,
    "heavy-tailed": lambda rng, n, d: rng.standard_cauchy((n, d)),
    "binary": lambda rng, n, d: (rng.random((n, d)) < 0.3).astype(float),
    "one-hot": _one_hot,
    "duplicated": lambda rng, n, d: rng.normal(size=(500, d))[rng.integers(500, size=n)],
    "dominated": lambda rng, n, d: rng.normal(size=(n, d)) * np.r_[1e4, np.ones(d - 1)],
    "two dominant": lambda rng, n, d: rng.normal(size=(n, d)) * np.r_[30, 30, np.ones(d - 2)],
    "nearly empty": lambda rng, n, d: (rng.random((n, d)) < 3 / d).astype(float),
}

# Queries that are unlike the rows.
QUERIES = {
    "far": lambda queries: queries + 100,
    "very far": lambda queries: queries + 1e7,
    "far in one column": lambda queries: queries + 1e7 * np.eye(queries.shape[1])[0],
    "all-zero": np.zeros_like,
}


class Case(NamedTuple):
    shape: str
    rows: int
    columns: int
    queries: int | None  # None: every row asks for its own neighbours
    k: int = 10
    p: float | str = 2
    dtype: str = "float64"
    by_radius: bool = False  # the radius that holds k rows for the median query
    unlike: str = ""  # one of QUERIES
    count_only: bool = False
    allowed: float = 1  # the share of rows that a mask allows

    def __str__(self) -> str:
        queries = "itself" if self.queries is None else f"{self.queries:,} {self.unlike}".strip()
        words = [self.shape, f"{self.rows:,} x {self.columns}", queries]
        words.append(f"radius of {self.k}" if self.by_radius else f"k={self.k}")
        words += [self.p if self.p == "cosine" else f"p={self.p}"] * (self.p != 2)
        words += ["counts"] * self.count_only + [f"{self.allowed:.1%} allowed"] * (self.allowed < 1)
        return ", ".join(words + [self.dtype] * (self.dtype != "float64"))

    def task(self) -> Task:
        rng = np.random.default_rng(0)
        points = SHAPES[self.shape](rng, self.rows + (self.queries or 0), self.columns)
        if self.dtype == "uint8":
            points = np.clip(points * 40 + 128, 0, 255)
        picked = rng.choice(len(points), self.queries or 0, replace=False)
        rows, queries = (
            np.delete(points, picked, 0).astype(self.dtype),
            points[picked].astype(self.dtype),
        )
        if self.unlike:
            queries = QUERIES[self.unlike](queries)
        mask = rng.random(len(rows)) < self.allowed if self.allowed < 1 else None
        radius = None
        if self.by_radius:
            radius = float(np.median(Index(rows, p=self.p).query(queries[:50], self.k)[0][:, -1]))
        asked = None if self.queries is None else queries
        return Task(rows, asked, self.k, self.p, radius, self.count_only, mask)


_METRICS = (1, math.inf, 1.5, 3, "cosine")
_ODD_SHAPES = [shape for shape in SHAPES if shape not in ("normal", "uniform")]

CASES = [
    *(Case("normal", 100_000, d, 20_000) for d in (1, 2, 4, 6)),
    *(Case("normal", 100_000, d, 2000) for d in (10, 12, 16, 24, 64, 128)),
    *(Case("normal", 20_000, d, 1000) for d in (512, 1536)),
    *(Case("uniform", n, 3, 200_000) for n in (100, 10_000, 10_000_000)),
    *(Case("normal", n, 32, 50_000) for n in (100, 1000)),
    Case("normal", 1_000_000, 32, 500),
    *(Case("uniform", 200_000, 3, 10_000, k) for k in (1, 100, 1000)),
    *(Case("normal", 50_000, 64, 2000, k) for k in (1, 100, 1000)),
    *(Case("uniform", 1_000_000, 3, m) for m in (1, 30, 1000)),
    *(Case("normal", 200_000, 128, m) for m in (1, 10, 30, 100)),
    *(Case("uniform", n, d, 1_000_000, 1) for n, d in ((1000, 2), (256, 3))),
    Case("normal", 1000, 4, 1_000_000, 1),
    *(Case("normal", n, d, 300_000, 1, dtype="float32") for n in (32, 256) for d in (8, 32)),
    Case("uniform", 1000, 2, 1_000_000, 5),
    *(Case("heavy-tailed", 200_000, d, 50_000) for d in (2, 4)),
    *(Case("normal", 100_000, 4, 20_000, p=p) for p in _METRICS),
    *(Case("normal", 30_000, 64, 500, p=p) for p in _METRICS),
    *(
        Case("normal", 100_000, d, m, dtype=t)
        for t in ("float32", "uint8")
        for d, m in ((3, 50_000), (128, 1000), (128, 5))
    ),
    *(
        Case("normal", 100_000, d, m, k, by_radius=True)
        for k in (10, 1000)
        for d, m in ((3, 5000), (32, 1000))
    ),
    Case("uniform", 300_000, 3, None),
    Case("normal", 20_000, 50, None),
    *(Case(shape, 100_000, 8, 5000) for shape in _ODD_SHAPES),
    *(Case(shape, 50_000, 64, 2000) for shape in _ODD_SHAPES),
    *(Case(shape, 30_000, 64, 1000, p=1) for shape in ("heavy-tailed", "binary", "dominated")),
    *(Case(shape, 50_000, 512, 3000) for shape in ("low-rank", "decaying")),
    Case("binary", 20_000, 32, 1000, p=math.inf),
    Case("normal", 100_000, 8, 5000, unlike="far"),
    Case("normal", 50_000, 64, 2000, unlike="far"),
    Case("normal", 30_000, 64, 1000, p=1, unlike="far"),
    *(Case("uniform", n, d, 1000, unlike="very far") for n, d in ((200_000, 3), (50_000, 64))),
    Case("uniform", 200_000, 3, 1000, unlike="far in one column"),
    Case("uniform", 200_000, 3, 50_000, unlike="far"),
    Case("normal", 200_000, 2, 5000, p=1, unlike="very far"),
    Case("normal", 20_000, 384, 50, p="cosine", dtype="float32", unlike="all-zero"),
    Case("nearly empty", 10_000, 1000, 300, p="cosine", dtype="float32"),
    *(Case("two dominant", 100_000, 256, 1000, p=p, dtype="float32") for p in ("cosine", 2)),
    Case("decaying", 100_000, 256, 500, 1000, "cosine", "float32"),
    Case("normal", 100_000, 256, 500, 1000, "cosine", "float32"),
    *(Case("uniform", 200_000, d, 1000, 100_000, by_radius=True, count_only=True) for d in (2, 3)),
    Case("normal", 50_000, 32, 1000, 10_000, by_radius=True, count_only=True),
    *(Case("uniform", 1_000_000, 3, 2000, allowed=share) for share in (0.001, 0.05)),
    *(Case("normal", 200_000, 64, 1000, allowed=share) for share in (0.001, 0.05, 0.5)),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", nargs="*", help="run only the cases whose names hold one of these")
    wanted = parser.parse_args().text or [""]
    print("| Case | nearkin (ms) | Fastest peer (ms) | Speed-up | `auto` over its best engine |")
    print("|---|---|---|---|---|")
    speedups, regrets = {}, {}
    with Arena() as arena:
        for case in (case for case in CASES if any(text in str(case) for text in wanted)):
            arena.pose(case.task())
            ours = arena.time("auto").seconds
            engines = {
                name: arena.time(name, 1.2 * ours + 0.02).seconds
                for name in ("kd_tree", "ball_tree", "brute")
            }
            limit = 10 * ours + 0.3
            peers = {name: timing.seconds for name, timing in arena.race(limit, 1.2).items()}
            peer, engine = min(peers, key=peers.get), min(engines, key=engines.get)
            theirs = min(peers[peer], limit)
            regrets[case] = max(1, ours / engines[engine])
            if theirs > JUDGED_SECONDS:
                speedups[case] = theirs / ours
            print(
                f"| {case} | {ours * 1e3:.1f} | {peer if theirs < limit else 'all over'} "
                f"{theirs * 1e3:.1f} | {theirs / ours:.1f}x | {regrets[case]:.2f} ({engine}) |",
                flush=True,
            )
    print(f"\n{len(speedups)} of {len(regrets)} cases judged", end="")
    print(f"; geometric mean {statistics.geometric_mean(speedups.values() or [1]):.1f}x.")
    print("Lost:", "; ".join(str(case) for case in speedups if speedups[case] < 1) or "none")
    print(
        "auto over 1.3:", "; ".join(str(case) for case in regrets if regrets[case] > 1.3) or "none"
    )


if __name__ == "__main__":
    main()
