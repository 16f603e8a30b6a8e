"""`nearkin.spatial.KDTree` beside SciPy's cKDTree, on uniform points in the unit cube.

The trees are built before the clock starts. SciPy gets every core where it can use them, and the
faster of its two layouts.
"""

import argparse
import math
from functools import partial

import numpy as np
from scipy.spatial import cKDTree

from benchmarks.timing import best_of
from nearkin.spatial import KDTree

SINGLES = 2000


def calls(points, boxsize):
    """Return each method's bar, and its call on a tree."""
    rng = np.random.default_rng(1)
    queries, weights = rng.random(points.shape), rng.random(len(points))
    few = queries[:SINGLES]

    def holding(count):
        return (count / len(points) * 3 / (4 * math.pi)) ** (1 / 3)

    r, radii = holding(20), np.linspace(0.05, 1, 20) * holding(200)
    return {
        "build": (1, lambda t: type(t)(points, balanced_tree=False, boxsize=boxsize)),
        "query, k = 1": (3, lambda t: t.query(queries, workers=-1)),
        "query, k = 10": (3, lambda t: t.query(queries, 10, workers=-1)),
        "query_pairs, array": (3, lambda t: t.query_pairs(r, output_type="ndarray")),
        "count_neighbors": (3, lambda t: t.count_neighbors(t, radii)),
        "count_neighbors, weights": (1, lambda t: t.count_neighbors(t, radii, weights=weights)),
        "query_pairs, set": (1, lambda t: t.query_pairs(holding(5))),
        "query_ball_point": (1, lambda t: t.query_ball_point(queries, r, workers=-1)),
        "query_ball_point, lengths": (
            1,
            lambda t: t.query_ball_point(queries, r, workers=-1, return_length=True),
        ),
        "query_ball_tree": (1, lambda t: t.query_ball_tree(t, r)),
        "sparse_distance_matrix, coo": (
            1,
            lambda t: t.sparse_distance_matrix(t, r, output_type="coo_matrix"),
        ),
        "sparse_distance_matrix, dok": (1, lambda t: t.sparse_distance_matrix(t, holding(2))),
        "query, one point": (1, lambda t: [t.query(x, 10) for x in few]),
        "query_ball_point, one point": (1, lambda t: [t.query_ball_point(x, r) for x in few]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="time only the calls that have one of these")
    parser.add_argument("--points", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    points = np.random.default_rng(0).random((arguments.points, 3))
    print("| Call | Box | nearkin (s) | SciPy (s) | Speed-up | Bar |\n|---|---|---|---|---|---|")
    for boxsize in None, 1:
        tree = KDTree(points, boxsize=boxsize)
        peers = [cKDTree(points, balanced_tree=each, boxsize=boxsize) for each in (False, True)]
        for name, (bar, call) in calls(points, boxsize).items():
            if arguments.words and not any(word in name for word in arguments.words):
                continue
            ours = best_of(partial(call, tree), arguments.repeats)
            theirs = min(best_of(partial(call, peer), arguments.repeats) for peer in peers)
            figures = f"{ours:.3g} | {theirs:.3g} | {theirs / ours:.1f}x | {bar}x"
            print(f"| {name} | {'yes' if boxsize else 'no'} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
