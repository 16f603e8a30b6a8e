"""Work in few columns on which a tree easily goes slow, beside the fastest peer, build included."""

import argparse
from functools import partial

import numpy as np
from scipy.spatial import cKDTree

from benchmarks.arena import Arena
from benchmarks.libraries import Task
from benchmarks.timing import best_of
from nearkin import Index

BAR = 1.5


def nearest(draw, n_rows, n_columns, n_queries, k, p=2, shift=0.0):
    sample = getattr(np.random.default_rng(0), draw)
    return Task(sample((n_rows, n_columns)), sample((n_queries, n_columns)) + shift, k, p)


NEAREST = {
    "far: 1e7 in every column": partial(nearest, "random", 200_000, 3, 1000, 10, shift=1e7),
    "far: 1e7 in one column": partial(nearest, "random", 200_000, 3, 1000, 10, shift=[1e7, 0, 0]),
    "far: 1e4, many queries": partial(nearest, "random", 200_000, 3, 50_000, 10, shift=1e4),
    "far: 1e9, p = 1": partial(nearest, "standard_normal", 200_000, 2, 5000, 10, 1, 1e9),
    "few rows: 1,000 x 2, k = 1": partial(nearest, "random", 1000, 2, 1_000_000, 1),
    "few rows: 256 x 3, k = 1": partial(nearest, "random", 256, 3, 1_000_000, 1),
    "few rows: 1,000 x 4, k = 1": partial(nearest, "standard_normal", 1000, 4, 1_000_000, 1),
    "few rows: 1,000 x 2, k = 5": partial(nearest, "random", 1000, 2, 1_000_000, 5),
    "heavy tails: 2 columns": partial(nearest, "standard_cauchy", 200_000, 2, 100_000, 10),
    "heavy tails: 4 columns": partial(nearest, "standard_cauchy", 200_000, 4, 50_000, 10),
    "heavy tails: 8 columns": partial(nearest, "standard_cauchy", 100_000, 8, 10_000, 10),
}


def counts(n_columns):
    rows, queries, *_ = nearest("random", 200_000, n_columns, 1000, 0)

    def theirs():
        tree = cKDTree(rows, balanced_tree=False)
        return tree.query_ball_point(queries, 0.5, workers=-1, return_length=True)

    return lambda: Index(rows).query_radius(queries, 0.5, count_only=True), theirs


def single_radii():
    """Here the indexes are built before the clock starts."""
    rows, queries, *_ = nearest("random", 200_000, 3, 5000, 0)
    index, tree = Index(rows).build(), cKDTree(rows, balanced_tree=False)
    return (
        lambda: [index.query_radius(query, 0.03) for query in queries[:, None]],
        lambda: [tree.query_ball_point(query, 0.03) for query in queries],
    )


# SciPy is the only peer that has these calls, or the fastest at them.
RADII = {
    "count: radius 0.5, 2 columns": partial(counts, 2),
    "count: radius 0.5, 3 columns": partial(counts, 3),
    "radius: one point at a time": single_radii,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="time only the cases that have one of these")
    words = parser.parse_args().words
    print("| Case | nearkin (s) | Fastest peer (s) | Speed-up | Bar |\n|---|---|---|---|---|")
    with Arena() as arena:
        for name, make in (RADII | NEAREST).items():
            if words and not any(word in name for word in words):
                continue
            if name in RADII:
                peer, (ours, theirs) = "SciPy", (best_of(call, 5) for call in make())
            else:
                arena.pose(make())
                ours = arena.time("auto").seconds
                peers = arena.race(20 * ours + 1, 1.5)
                theirs, peer = min((timing.seconds, peer) for peer, timing in peers.items())
            figures = f"{ours:.3g} | {peer} {theirs:.3g} | {theirs / ours:.1f}x | {BAR}x"
            print(f"| {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
