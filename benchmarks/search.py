"""The headline workloads beside the peers: build and query, from arrays to neighbours.

The headline figure compares first calls, each in a new process. The best of several is beside it.
"""

import argparse
import importlib.metadata
import math
import os
import statistics

import numpy as np

from benchmarks.arena import Arena
from benchmarks.libraries import CORES, PEERS, Task
from benchmarks.workloads import WORKLOADS
from nearkin.search._machine import simd_level

# Each library's own switch for keeping to AVX2. The Intel extension has one only for its products.
_AVX2 = {
    "NEARKIN_SIMD": "avx2",
    "FAISS_SIMD_LEVEL": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def wrong_share(task: Task, found: np.ndarray, exact: np.ndarray) -> float:
    """Return the share of neighbours that lie beyond the true k-th. Ties count as right."""

    def distances(ids: np.ndarray) -> np.ndarray:
        gaps = task.rows[ids].astype(np.float64) - task.queries[: len(ids), None]
        return np.linalg.norm(gaps, task.p, axis=2)

    return float(np.mean(distances(found) > distances(exact[:, -1:]) * (1 + 1e-12)))


def draw_chart(speedups: dict[str, float], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.subplots()
    names = list(speedups)[::-1]
    bars = axes.barh(names, [speedups[name] for name in names], color="#3274a1")
    axes.bar_label(bars, fmt="%.1fx", padding=3)
    axes.set_xscale("log")
    axes.set_xlim(1, 1.5 * max(speedups.values()))
    axes.set_xticks([1, 2, 5, 10, 20], ["1", "2", "5", "10", "20"])
    axes.set_xlabel("times as fast as the fastest peer, build included")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--chart", metavar="FILE", help="draw the speed-ups")
    parser.add_argument(
        "--quick",
        action="store_true",
        help="stop a peer once it is behind, and run no trees on more than 16 columns",
    )
    parser.add_argument("--avx2", action="store_true", help="hold nearkin and its peers to AVX2")
    arguments = parser.parse_args()
    if arguments.avx2:
        os.environ.update(_AVX2)
    elif simd_level() == "avx512":  # faiss's OpenBLAS is too old to know the newer CPUs.
        os.environ["OPENBLAS_CORETYPE"] = "SkylakeX"
    if unknown := set(arguments.names) - set(WORKLOADS):
        parser.error(f"no workload is called {min(unknown)}")

    print("| Workload | Rows x columns, queries, k, p | nearkin (s) | Fastest peer (s) ", end="")
    print("| Speed-up | Bar | Best of several: nearkin (s) | Peer (s) | Speed-up |")
    print("|---" * 9 + "|")
    speedups, firsts, wrong = {}, {}, {}
    with Arena(arguments.quick) as arena:
        for name in arguments.names or WORKLOADS:
            make, k, p, bar = WORKLOADS[name]
            task = Task(*make(), k, p)
            arena.pose(task)
            peers = arena.race(3600, 1 if arguments.quick else 3)
            ours = arena.time("auto")
            best = min(peers, key=lambda peer: peers[peer].seconds)
            speedups[name] = peers[best].seconds / ours.seconds
            our_first, their_first = arena.first_call("auto"), peers[best].seconds
            if their_first < 1 or not arguments.quick:  # A long call hardly pays for being first.
                their_first = arena.first_call(best, 3 if their_first < 1 else 1)
            firsts[name] = their_first / our_first
            for peer, timing in peers.items():
                if math.isfinite(timing.seconds):
                    wrong.setdefault(peer, {})[name] = wrong_share(
                        task, timing.indices, ours.indices
                    )
            shape = f"{len(task.rows):,} x {task.rows.shape[1]}, {len(task.queries):,}, {k}, {p}"
            print(
                f"| {name} | {shape} | {our_first:.3g} | {best} {their_first:.3g} "
                f"| {firsts[name]:.1f}x | {bar}x "
                f"| {ours.seconds:.3g} | {peers[best].seconds:.3g} | {speedups[name]:.1f}x |",
                flush=True,
            )
    mean, first = (statistics.geometric_mean(each.values()) for each in (speedups, firsts))
    print(f"\nGeometric mean: {first:.1f}x, and {mean:.1f}x for the best of several, ", end="")
    print(f"on {CORES} cores at the level {simd_level()}.\n")
    print("| Peer | Version | Workloads finished | Wrong neighbours |\n|---|---|---|---|")
    for peer, shares in wrong.items():
        errors = ", ".join(f"{share:.3%} on {name}" for name, share in shares.items() if share)
        version = importlib.metadata.version(PEERS[peer].distribution)
        print(f"| {peer} | {version} | {len(shares)} | {errors or 'none'} |")
    if arguments.chart:
        draw_chart(firsts, arguments.chart)


if __name__ == "__main__":
    main()
