"""scikit-learn's DBSCAN and HDBSCAN, alone and on nearkin's graphs as docs/tasks/clustering.md has.

The rows are ten normal blobs. Each time is the CPU seconds of one run on one thread, and includes
making the graph. Agreement is the adjusted Rand index of the two runs' labels.
"""

import argparse
import time

import numpy as np
from sklearn.cluster import DBSCAN, HDBSCAN
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from nearkin import RadiusNeighborsTransformer, kneighbors_graph

COLUMNS, EPS, SIZE, K = 8, 1.8, 10, 30


def dbscan_on_graph(X):
    graph = RadiusNeighborsTransformer(radius=EPS, n_jobs=1).fit_transform(X)
    return DBSCAN(EPS, metric="precomputed").fit_predict(graph)


def hdbscan_on_graph(X):
    graph = kneighbors_graph(X, K, mode="distance", n_jobs=1).tolil()
    graph[0] = np.linalg.norm(X - X[0], axis=1)
    hdbscan = HDBSCAN(SIZE, min_samples=SIZE - 1, metric="precomputed", copy=False)
    return hdbscan.fit_predict(graph.maximum(graph.T))


def timed(cluster, X):
    start = time.process_time()
    with threadpool_limits(1):
        labels = cluster(X)
    return labels, time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000)
    X, _ = make_blobs(parser.parse_args().rows, COLUMNS, centers=10, random_state=0)
    print("| Method | Alone (s) | On nearkin's graph (s) | Clusters | Agreement |")
    print("|---|---|---|---|---|")
    for alone, on_graph in (
        (DBSCAN(EPS), dbscan_on_graph),
        (HDBSCAN(SIZE, copy=False), hdbscan_on_graph),
    ):
        (theirs, before), (ours, after) = timed(alone.fit_predict, X), timed(on_graph, X)
        figures = f"{before:.2g} | {after:.2g} | {ours.max() + 1}"
        agreement = adjusted_rand_score(theirs, ours)
        print(f"| {type(alone).__name__} | {figures} | {agreement:.4f} |", flush=True)


if __name__ == "__main__":
    main()
