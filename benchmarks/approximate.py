"""Search with a stated recall beside SymphonyQG and PyNNDescent, in CPU time on one thread.

nearkin is told only the recall, and its time includes its checks. Each peer gets the narrowest
search that reaches the recall, which is found with the true answers. The two then take turns.
A peer's index is kept in ``benchmarks/data``, with the time that it took to build.
"""

import argparse
import bisect
import ctypes
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from benchmarks import datasets, glosses
from benchmarks.timing import cpu_timed
from nearkin import Index

K, QUERIES, ROUNDS, GRAPH_K = 10, 5000, 5, 15
RECALLS, CHARTED = (0.95, 0.99), (0.8, 0.9, 0.95, 0.98, 0.99, 0.995)

Search = Callable[[np.ndarray], np.ndarray]  # queries to ids


def _embeddings(make: Callable[[], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    rows = make()
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows[QUERIES:], rows[:QUERIES]


def _fashion() -> tuple[np.ndarray, np.ndarray]:
    rows, _, queries, _ = datasets.fashion()
    return rows.astype(np.float32), queries[:QUERIES].astype(np.float32)


SETS = {
    "fashion": _fashion,
    "glosses": functools.partial(_embeddings, glosses.embeddings),
    "dictionaries": functools.partial(_embeddings, glosses.dictionaries),
}


PEERS = {"symphonyqg-32": 32, "symphonyqg-64": 64}  # and their degrees


class Built(NamedTuple):
    at: Callable[[float], Search]  # the search for a recall
    seconds: float
    megabytes: float


def resident() -> float:
    ctypes.CDLL(None).malloc_trim(0)  # Memory that was freed would be reused unseen.
    return psutil.Process().memory_info().rss / 1e6


def scorer(rows: np.ndarray, queries: np.ndarray, last: np.ndarray) -> Callable[[Any], float]:
    """A row counts as found if it is no farther than the true last."""

    def recall_of(ids: np.ndarray) -> float:
        distances = np.array([np.linalg.norm(rows[each] - queries, axis=1) for each in ids.T])
        return float(np.mean(distances <= last * (1 + 1e-6)))

    return recall_of


def build_nearkin(rows: np.ndarray) -> Built:
    before = resident()
    index, seconds = cpu_timed(lambda: Index(rows, n_jobs=1).build(recall=RECALLS[0]))
    megabytes = resident() - before
    return Built(lambda r: lambda queries: index.query(queries, K, recall=r)[1], seconds, megabytes)


def build_peer(peer: str, name: str, rows: np.ndarray, score: Callable[[Search], float]) -> Built:
    from rabitqlib import SymqgIndex

    path = datasets.CACHE / f"{peer}-{name}.index"
    clock = path.with_suffix(".seconds")
    if not clock.exists():
        index = SymqgIndex(rows.shape[1], max_degree=PEERS[peer], seed=0)
        _, seconds = cpu_timed(functools.partial(index.add, num_threads=1), rows)
        index.save(path)
        clock.write_text(str(seconds))
        del index
    before = resident()
    index = SymqgIndex.load(path)
    megabytes = resident() - before

    def of_width(width: int) -> Search:
        return lambda queries: index.search(queries, K, width, num_threads=1)[0]

    widths = sorted({round(K * 1.03**step) for step in range(200)})
    recall_at = functools.cache(lambda width: score(of_width(width)))

    def at(recall: float) -> Search:
        end = next((i for i in range(0, len(widths), 16) if recall_at(widths[i]) >= recall), -1)
        return of_width(widths[bisect.bisect_left(widths[:end], recall, key=recall_at)])

    return Built(at, float(clock.read_text()), megabytes)


def one_by_one(search: Search, queries: np.ndarray) -> np.ndarray:
    return np.vstack([search(query) for query in queries[:, None]])


def race(name: str, peers: list[str], recalls: tuple[float, ...]) -> dict[str, list[Any]]:
    """Print a table, and return each library's recalls with its queries a second."""
    rows, queries = SETS[name]()
    (distances, _), exact = cpu_timed(Index(rows, n_jobs=1, copy=False).query, queries, K)
    recall_of = scorer(rows, queries, distances[:, -1])
    built = {"nearkin": build_nearkin(rows)}
    for peer in peers:
        built[peer] = build_peer(peer, name, rows, lambda search: recall_of(search(queries)))
    print(
        f"\n{name}: {rows.shape}; the exact search answers {len(queries) / exact:,.0f} a second\n"
    )
    print("| Library | Build (s) | Memory (MB) | Asked | Recall | Queries a second ", end="")
    print("| Recall, one to a call | Queries a second |\n" + "|---" * 8 + "|")
    curves: dict[str, list[Any]] = {library: [] for library in built}
    for recall in recalls:
        searches = {library: each.at(recall) for library, each in built.items()}
        ways = [lambda search, Q: search(Q), one_by_one][: 1 + (recall in RECALLS)]
        results = np.zeros((len(built), len(ways), 2))
        for _ in range(ROUNDS):
            for w, way in enumerate(ways):
                for s, search in enumerate(searches.values()):
                    ids, seconds = cpu_timed(way, search, queries)
                    results[s, w] += np.array([recall_of(ids), seconds / len(queries)]) / ROUNDS
        for (library, each), lines in zip(built.items(), results, strict=True):
            curves[library].append((lines[0, 0], 1 / lines[0, 1]))
            cells = " | ".join(f"{found:.4f} | {1 / seconds:,.0f}" for found, seconds in lines)
            print(
                f"| {library} | {each.seconds:.1f} | {each.megabytes:,.0f} | {recall} | {cells} |"
            )
    return curves | {"nearkin, exact": [(1, len(queries) / exact)]}


def race_graphs(name: str) -> None:
    """Time each row's neighbours. PyNNDescent looks for more until its first few are right."""
    from pynndescent import NNDescent

    rows, recall = SETS[name]()[0], RECALLS[0]
    few = np.arange(0, len(rows), len(rows) // QUERIES)
    last = Index(rows, copy=False).query(rows[few], GRAPH_K + 1)[0][:, -1]
    recall_of = scorer(rows, rows[few], last)
    print(f"\n{name}: the graph of all rows\n\n| Library | Recall | Seconds |\n|---|---|---|")
    (_, ids), seconds = cpu_timed(lambda: Index(rows, n_jobs=1).query(k=GRAPH_K, recall=recall))
    print(f"| nearkin | {recall_of(ids[few]):.4f} | {seconds:.1f} |")

    def descend(points: np.ndarray, width: int) -> np.ndarray:
        return NNDescent(points, n_neighbors=width, n_jobs=1, random_state=0).neighbor_graph[0]

    descend(rows[:2000], GRAPH_K)  # compiles it
    for width in (GRAPH_K + 1, 20, 25, 30, 40, 50, 60, 80, 100):
        ids, seconds = cpu_timed(descend, rows, width)
        found = recall_of(ids[few, 1 : GRAPH_K + 1])
        print(f"| PyNNDescent, n_neighbors={width} | {found:.4f} | {seconds:.1f} |", flush=True)
        if found >= recall:
            break


def draw_chart(races: dict[str, dict[str, list[Any]]], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3.2 * len(races), 3.3), layout="constrained")
    panels = figure.subplots(1, len(races), sharey=True, squeeze=False)[0]
    for axes, (name, curves) in zip(panels, races.items(), strict=True):
        ((_, exact),) = curves.pop("nearkin, exact")
        for library, points in curves.items():
            recalls, speeds = np.transpose(points)
            colour = f"C{['nearkin', *PEERS].index(library)}"
            axes.loglog(1 - recalls, speeds, "o-", color=colour, markersize=3, label=library)
        axes.axhline(exact, color="C0", linestyle=":", label="nearkin, exact")
        axes.set_xticks([1 - recall for recall in CHARTED], map(str, CHARTED))
        axes.set_xticks([], minor=True)
        axes.set(title=name, xlabel="recall", xlim=(0.22, 0.0022))
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("queries a second, on one thread")
    panels[0].legend(frameon=False)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--graphs", action="store_true", help="time the graph of all rows instead")
    parser.add_argument("--chart", metavar="FILE", help="draw speed against recall")
    arguments = parser.parse_args()
    recalls = CHARTED if arguments.chart else RECALLS
    with threadpool_limits(1):
        if arguments.graphs:
            for name in arguments.sets:
                race_graphs(name)
            return
        races = {name: race(name, arguments.peers, recalls) for name in arguments.sets}
    if arguments.chart:
        draw_chart(races, arguments.chart)


if __name__ == "__main__":
    main()
