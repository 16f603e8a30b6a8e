"""Serving real text embeddings, against faiss's flat index.

python -m benchmarks.serving [batches] [single] [filters] [mapped]
"""

import multiprocessing
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.glosses import embeddings
from benchmarks.timing import best_of
from nearkin import Index

QUERIES, GRAPH_ROWS, MAPPED_ROWS, TURNS = 5000, 40_000, 1_000_000, 3


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def flat_index(rows, threads):
    import faiss

    faiss.omp_set_num_threads(threads)
    index = faiss.IndexFlatIP(rows.shape[1])
    index.add(rows)
    return index


def timed(function, *arguments):
    """Return the result, and the seconds that it took by the clock and of the CPUs."""
    start = time.perf_counter(), time.process_time()
    result = function(*arguments)
    return result, np.subtract((time.perf_counter(), time.process_time()), start)


def batches(rows):
    """Each library builds its index and answers one call on two threads, in turns.

    Scores are compared, since some glosses are repeated and faiss orders ties in its own way.
    """
    scales = 100 ** np.random.default_rng(0).random((len(rows), 1), np.float32)
    graph = unit(rows[:GRAPH_ROWS])
    cases = {
        "cosine": ("cosine", unit(rows[QUERIES:]), unit(rows[:QUERIES]), 10),
        "inner product": ("inner_product", rows[QUERIES:], rows[:QUERIES], 10),
        "norms x 1 to 100": ("inner_product", (unit(rows) * scales)[QUERIES:], rows[:QUERIES], 10),
        "graph": ("cosine", graph, None, 15),
    }

    def ours(metric, X, Q, k):
        return (metric == "cosine") - Index(X, metric, n_jobs=2).query(Q, k)[0]

    def theirs(_, X, Q, k):
        return flat_index(X, 2).search(X if Q is None else Q, k + (Q is None))[0][:, -k:]

    for name, case in cases.items():
        turns = [[timed(each, *case) for each in (ours, theirs)] for _ in range(TURNS)]
        mine, peer = np.min([[seconds for _, seconds in turn] for turn in turns], axis=0)
        np.testing.assert_allclose(turns[0][0][0], turns[0][1][0], rtol=1e-4)
        print(
            f"{name:17} {mine[0]:.2f} s, faiss {peer[0]:.2f} s: {peer[0] / mine[0]:.1f}x, and "
            f"{peer[1] / mine[1]:.1f}x in CPU time"
        )


def latencies(search, queries, clock=time.thread_time):
    """Return each query's milliseconds."""
    times = []
    for query in queries[:, None]:
        start = clock()
        search(query, 10)
        times.append(clock() - start)
    return 1e3 * np.array(times)


def while_changing(index, queries, spare):
    """Time queries, by the clock and the CPU, while another thread replaces 10 rows at a time."""
    done = threading.Event()

    def change():
        step = 0
        while not done.wait(0.001):
            index.remove(np.arange(10) + 10 * step)
            index.add(spare.take(np.arange(10) + 10 * step, axis=0, mode="wrap"))
            step += 1
        return step

    with ThreadPoolExecutor(1) as pool:
        steps = pool.submit(change)
        try:
            times = latencies(
                index.query, queries, lambda: np.array([time.perf_counter(), time.thread_time()])
            )
        finally:
            done.set()
    return times, steps.result()


def single(rows):
    """One query at a time on one thread: after build(), and then beside changes."""
    for metric, points in ("cosine", unit(rows)), ("inner_product", rows):
        queries, spare, X = np.split(points, [1000, 11_000])
        index, (seconds, _) = timed(Index(X, metric, n_jobs=1).build)
        searches, blocks = (index.query, flat_index(X, 1).search), np.split(queries[:300], 6)
        times = np.hstack([[latencies(each, block) for each in searches] for block in blocks])
        mine, peer = np.median(times, axis=1)
        print(
            f"{metric:14} build {seconds:.2f} s, first query {times[0, 0]:.2f} ms, median "
            f"{mine:.2f} ms, faiss {peer:.2f} ms: {peer / mine:.1f}x"
        )
        times, steps = while_changing(index, queries, spare)
        for clock, each in zip(("by the clock", "in CPU time"), times.T, strict=True):
            median, tail, worst = np.percentile(each, [50, 99, 100])
            print(
                f"{'':14} beside {steps} changes, {clock}: median {median:.2f} ms, 99th percentile "
                f"{tail:.2f} ms ({tail / median:.1f}x), worst {worst:.2f} ms"
            )


def filters(rows):
    """One query among a share of the rows."""
    index, rng = Index(rows, "inner_product", n_jobs=1).build(), np.random.default_rng(0)
    for size in (100, 1000, 10_000, 100_000):
        ids = rng.choice(len(rows), size, replace=False)
        seconds = best_of(lambda ids=ids: index.query(rows[:1], 10, among=ids), 20)
        print(f"among {size:7,} ids: {1e3 * seconds:.2f} ms")


def resident():
    """Return the megabytes that only this process can hold, and those that are pages of files."""
    lines = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return np.array([int(lines[name].split()[0]) * 1024 / 1e6 for name in ("RssAnon", "RssFile")])


def serve(path, queries, mmap):
    before = resident()
    index, (seconds, _) = timed(lambda: Index.load(path, mmap=mmap).build())
    loaded = resident() - before
    median = np.median(latencies(lambda query, k: index.query(query, k, n_jobs=1), queries))
    served = resident() - before
    print(
        f"mmap={mmap!s:5} ready in {seconds:.1f} s with {loaded.sum():.0f} MB resident. After "
        f"{len(queries)} queries of {median:.1f} ms: {served[0]:.0f} MB, and {served[1]:.0f} MB "
        "of the file's cached pages."
    )


def mapped(rows):
    """A million rows, each the sum of two glosses, loaded by a fresh process. Linux only."""
    first, second = np.random.default_rng(0).integers(len(rows), size=(2, MAPPED_ROWS))
    with tempfile.TemporaryDirectory() as folder:
        path, many = Path(folder, "index.kin"), rows[first]
        for part, others in zip(np.split(many, 50), np.split(second, 50), strict=True):
            part += rows[others]
        Index(many, "cosine", copy=False).save(path)
        del many, part
        print(f"The file has {path.stat().st_size / 1e6:.0f} MB.")
        for mmap in False, True:
            context = multiprocessing.get_context("spawn")
            process = context.Process(target=serve, args=(path, rows[:100], mmap))
            process.start()
            process.join()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (batches, single, filters, mapped)}
    for name in sys.argv[1:] or parts:
        parts[name](embeddings())
