"""`KernelDensity.score_samples` beside scikit-learn's, on 50,000 normal rows. Both are exact."""

import argparse
from functools import partial

import numpy as np
from sklearn import neighbors

import nearkin
from benchmarks.timing import best_of

ROWS, BAR = 50_000, 10

# The columns, the kernel and the bandwidth.
CASES = [
    (2, "gaussian", "scott"),
    (2, "gaussian", 1.0),
    (2, "exponential", "scott"),
    (2, "epanechnikov", 0.3),
    (2, "cosine", 0.3),
    (2, "tophat", 0.3),
    (8, "gaussian", "scott"),
    (8, "gaussian", 1.0),
    (8, "exponential", "scott"),
    (8, "epanechnikov", 1.5),
    (8, "tophat", 1.5),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=1000)
    n_queries = parser.parse_args().queries
    print("| Columns | Kernel | Bandwidth | nearkin (s) | scikit-learn (s) | Speed-up | Bar |")
    print("|---|---|---|---|---|---|---|")
    for columns, kernel, bandwidth in CASES:
        points = np.random.default_rng(0).normal(size=(ROWS + n_queries, columns))
        seconds = []
        for home, repeats in (nearkin, 3), (neighbors, 1):
            model = home.KernelDensity(kernel=kernel, bandwidth=bandwidth).fit(points[:ROWS])
            seconds.append(best_of(partial(model.score_samples, points[ROWS:]), repeats))
        ours, theirs = seconds
        figures = f"{ours:.3g} | {theirs:.3g} | {theirs / ours:.1f}x | {BAR}x"
        print(f"| {columns} | {kernel} | {bandwidth} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
