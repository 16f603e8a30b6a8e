"""Search beyond the headline: single rows, importing, threads, memory, growth and changing data."""

import argparse
import os
import platform
import signal
import subprocess
import sys
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.timing import best_of
from benchmarks.workloads import WORKLOADS
from nearkin import Index

RNG = np.random.default_rng(0)


def python(script: str) -> str:
    return subprocess.run(
        [sys.executable, "-c", script], check=True, capture_output=True, text=True
    ).stdout


def one_row() -> None:
    from pykdtree.kdtree import KDTree

    rows, queries = RNG.random((1000, 3)), list(RNG.random((2000, 1, 3)))
    ours, theirs = (
        best_of(lambda tree=tree: [tree.query(query, 5) for query in queries], 9) / len(queries)
        for tree in (Index(rows), KDTree(rows))
    )
    print(f"One row on 1,000 x 3: {ours * 1e6:.1f} µs; pykdtree {theirs * 1e6:.1f} µs")


def importing() -> None:
    scripts = ("import numpy", "import nearkin", "from nearkin import KNeighborsClassifier")
    base, *ours = (best_of(partial(python, script), 15) for script in scripts)
    for script, seconds in zip(scripts[1:], ours, strict=True):
        print(f"`{script}`, as a whole process: {seconds / base:.2f}x `import numpy`")


def search(rows: np.ndarray, queries: np.ndarray, k: int, p: float, n_jobs: int | None) -> object:
    return Index(rows, p=p, n_jobs=n_jobs).query(queries, k)


def threads() -> None:
    """The serial share is the time for which the second thread had nothing to do."""
    print("| Workload | One thread (s) | Two (s) | Gain | Serial share |\n|---|---|---|---|---|")
    for name in ("uniform3", "gauss8", "gauss32", "gauss256", "fashion", "fashion-l1"):
        make, k, p, _ = WORKLOADS[name]
        run = partial(search, *make(), k, p)
        singles, doubles = [], []
        for _ in range(5):
            singles.append(best_of(partial(run, 1), 1))
            before = time.process_time()
            doubles.append((best_of(partial(run, 2), 1), time.process_time() - before))
        one, (two, busy) = min(singles), min(doubles)
        print(f"| {name} | {one:.2f} | {two:.2f} | {one / two:.2f}x | {2 * two / busy - 1:.1%} |")


def limit() -> None:
    if platform.machine() != "x86_64":
        print("The machine's limit is measured only on x86.")
        return
    with tempfile.TemporaryDirectory() as folder:
        program, source = Path(folder, "limit"), Path(__file__).with_name("limit.cpp")
        subprocess.run(
            ["c++", "-O2", "-march=native", "-pthread", source, "-o", program], check=True
        )
        one, two = (float(subprocess.check_output([program, count])) for count in "12")
    print(
        f"Limit: {one / 1e9:.0f} and {two / 1e9:.0f} x 10^9 pairs a second on one and two threads"
    )
    for name in ("gauss32", "gauss256"):
        make, k, p, _ = WORKLOADS[name]
        rows, queries = make()
        rate = rows.size * len(queries) / best_of(partial(search, rows, queries, k, p, 2))
        print(f"{name}, build included: {rate / 1e9:.0f} x 10^9, {rate / two:.0%} of the limit")


_MEMORY_SCRIPT = """
import ctypes, re, time, numpy as np
from nearkin import Index
def status(field):
    return 1024 * int(re.search(field + r":\\s+(\\d+)", open("/proc/self/status").read())[1])
rng = np.random.default_rng(0)
rows, queries = rng.normal(size=({rows}, {columns})), rng.normal(size=({queries}, {columns}))
before, start = status("VmRSS"), time.perf_counter()
index = Index(rows, algorithm="{algorithm}")
index.query(queries, 10)
seconds, peak = time.perf_counter() - start, status("VmHWM")
ctypes.CDLL(None).malloc_trim(0)
print(seconds, status("VmRSS") - before - rows.nbytes, peak - before - rows.nbytes)
"""


def memory() -> None:
    """Resident memory beyond the one copy of the rows, each case in a new process."""
    print("| Rows x columns, queries, algorithm | Seconds | Bytes per row | Allowed | Peak (MB) |")
    print("|---|---|---|---|---|")
    cases = [(1_000_000, 3, 100_000, "auto"), (100_000, 16, 200, "kd_tree")]
    cases += [(100_000, 64, 100, "kd_tree"), (100_000, 64, 5000, "auto")]
    for n_rows, columns, queries, algorithm in cases:
        for rows in (n_rows, 10 * n_rows):
            script = _MEMORY_SCRIPT.format(
                rows=rows, columns=columns, queries=queries, algorithm=algorithm
            )
            seconds, kept, peak = map(float, python(script).split())
            print(
                f"| {rows:,} x {columns}, {queries:,}, {algorithm} | {seconds:.2f} "
                f"| {kept / rows:.0f} | {3 * columns + 24} | {peak / 1e6:.0f} |"
            )


def interrupting() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    rows, delays = RNG.normal(size=(2_000_000, 32)), []
    for algorithm, p in [("brute", 2), ("brute", 2.7), ("kd_tree", 2), ("ball_tree", 2.7)]:
        for wait in (0.2, 2):
            threading.Timer(wait, os.kill, [os.getpid(), signal.SIGINT]).start()
            start = time.perf_counter()
            try:
                Index(rows, p=p, algorithm=algorithm).query(rows)
            except KeyboardInterrupt:
                delays.append(time.perf_counter() - start - wait)
    print(f"Ctrl-C, the slowest of {len(delays)} searches and builds: {max(delays):.2f} s")


def changing() -> None:
    from scipy.spatial import cKDTree

    rows, rounds = RNG.random((1_000_000, 3)), RNG.random((1000, 2, 100, 3))

    def grow() -> None:
        index = Index(rows)
        for added, queries in rounds:
            index.add(added)
            index.query(queries, 10)

    def rebuild() -> None:
        added, queries = rounds[0]
        cKDTree(np.vstack([rows, added]), balanced_tree=False).query(queries, 10, workers=-1)

    ours, theirs = best_of(grow) / len(rounds), best_of(rebuild, 5)
    print(
        f"A round of adding and asking: {ours * 1e3:.2f} ms; "
        f"SciPy {theirs * 1e3:.0f} ms; {theirs / ours:.0f}x"
    )


PARTS = {
    part.__name__: part
    for part in (one_row, importing, threads, limit, memory, interrupting, changing)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS, help="run this part alone")
    chosen = parser.parse_args().part
    for name in [chosen] if chosen else PARTS:
        PARTS[name]()
        print(flush=True)
