"""Scaling on Dask: throughput, an index beyond one worker's memory, and the client's memory.

Every cluster is made of separate processes on loopback, and makes its own rows.
"""

import threading
from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np
import psutil
from distributed import Client

from benchmarks.timing import best_of
from nearkin.distributed import KNeighborsClassifier, NearestNeighbors
from nearkin.distributed._files import local_cluster
from nearkin.search import Index

COLUMNS, K = 32, 10
MEGABYTE = 10**6
WORKER_LIMIT = 1000 * MEGABYTE

Row = tuple[str, str, str, bool]  # What was measured, the figure, the bar, and whether it is met.


def normal_rows(n_rows: int, per_partition: int) -> Any:
    return da.random.default_rng(0).normal(size=(n_rows, COLUMNS), chunks=(per_partition, COLUMNS))


def normal_queries(n_queries: int) -> Any:
    return np.random.default_rng(1).normal(size=(n_queries, COLUMNS))


def throughput() -> Row:
    """Time building and querying, from rows that are in memory on both sides."""
    rows, queries = normal_rows(1_000_000, 500_000), normal_queries(10_000)
    whole = rows.compute(scheduler="sync")
    alone = best_of(lambda: Index(whole, n_jobs=2).query(queries, K))
    with local_cluster(2) as cluster, Client(cluster) as client:
        rows = rows.persist()
        rows.sum().compute()
        client.rebalance()
        spread = best_of(lambda: NearestNeighbors().fit(rows).kneighbors(queries, K))
    figure = f"{alone / spread:.0%} ({spread:.2f} s against {alone:.2f} s)"
    what = "Throughput of 2 workers against 2 threads, 1M x 32 rows, 10,000 queries"
    return what, figure, "75%", alone / spread >= 0.75


def beyond_one_worker() -> Row:
    """Check the answer against one index of all the rows, built once the cluster has gone."""
    rows, queries = normal_rows(5_000_000, 100_000), normal_queries(200)
    with local_cluster(4, memory_limit=WORKER_LIMIT) as cluster, Client(cluster):
        found = NearestNeighbors().fit(rows).kneighbors(queries, K)
    expected = Index(rows.compute(scheduler="sync"), copy=False).query(queries, K)
    same = all(map(np.array_equal, found, expected))
    what = f"{rows.nbytes // MEGABYTE:,} MB of rows on 4 workers of {WORKER_LIMIT // MEGABYTE:,} MB"
    return what, "the same bits" if same else "a different answer", "the same bits", same


def client_memory() -> Row:
    """Compare the peaks of this process, which holds the client and the scheduler."""
    peaks = []
    with local_cluster(2) as cluster, Client(cluster):
        for n_rows in 300_000, 3_000_000:
            rows = normal_rows(n_rows, 100_000)
            model = KNeighborsClassifier(K)
            labels, queries = rows[:, 0] > 0, normal_queries(1000)
            peaks.append(peak_memory(lambda: model.fit(rows, labels).predict(queries)))  # noqa: B023
    figure = f"{peaks[1] / peaks[0]:.2f}x ({peaks[0] // MEGABYTE} to {peaks[1] // MEGABYTE} MB)"
    what = "The client's peak memory, from 300,000 to 3M rows"
    return what, figure, "flat (1.1x)", peaks[1] <= 1.1 * peaks[0]


def peak_memory(work: Callable[[], object]) -> int:
    process, done = psutil.Process(), threading.Event()
    samples = [process.memory_info().rss]

    def sample() -> None:
        while not done.wait(0.005):
            samples.append(process.memory_info().rss)

    threading.Thread(target=sample, daemon=True).start()
    work()
    done.set()
    return int(max(samples))


def main() -> None:
    print("| Measure | Result | Bar | Met |\n|---|---|---|---|")
    for measure in client_memory, throughput, beyond_one_worker:  # Memory first, while it is fresh.
        what, figure, bar, met = measure()
        print(f"| {what} | {figure} | {bar} | {'yes' if met else 'no'} |", flush=True)


if __name__ == "__main__":
    main()
