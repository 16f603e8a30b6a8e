"""How each library builds and searches, with its best settings.

A library's function is given a task and returns the call to time, or None if it can't do the task.
For the nearest k, that call returns the neighbours' indices last.
"""

import math
import os
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

Call = Callable[[], Any] | None

CORES = len(os.sched_getaffinity(0))


class Task(NamedTuple):
    rows: np.ndarray
    queries: np.ndarray | None  # None asks for each row's neighbours
    k: int
    p: float | str  # Minkowski's power, or "cosine"
    radius: float | None = None  # in place of k
    count_only: bool = False
    mask: np.ndarray | None = None  # nearkin's index is built beforehand; peers build on these rows


def nearkin_call(task: Task, algorithm: str = "auto") -> Call:
    from nearkin import Index

    rows, queries, k, p, radius, count_only, mask = task
    metric = {"metric": p} if isinstance(p, str) else {"p": p}
    if mask is not None:
        built = Index(rows, algorithm=algorithm, **metric).build()
        return lambda: built.query(queries, k, mask=mask)

    def call():
        index = Index(rows, algorithm=algorithm, **metric)
        if radius is None:
            return index.query(queries, k)
        return index.query_radius(queries, radius, count_only=count_only)

    return call


def _allowed(task: Task) -> np.ndarray:
    return task.rows if task.mask is None else task.rows[task.mask]


def _scikit_learn_call(task: Task, module: str) -> Call:
    neighbors = __import__(f"{module}.neighbors").neighbors
    _, queries, k, p, radius, *_ = task
    metric = {"cosine": {"metric": "cosine"}, math.inf: {"metric": "chebyshev"}}.get(p, {"p": p})

    def call():
        model = neighbors.NearestNeighbors(n_neighbors=k, n_jobs=-1, **metric).fit(_allowed(task))
        return (
            model.kneighbors(queries) if radius is None else model.radius_neighbors(queries, radius)
        )

    return call


def _plain(task: Task, dtype: Any = None) -> Task:
    """Put the task as libraries without cosine, self-queries or bytes need it, off the clock."""
    rows, queries, k, *_ = task
    if queries is None:
        queries, k = rows, k + 1
    dtype = dtype or (np.float32 if rows.dtype == np.uint8 else rows.dtype)
    return task._replace(
        rows=rows.astype(dtype, copy=False), queries=queries.astype(dtype, copy=False), k=k
    )


def _points(task: Task) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and queries, as unit vectors for cosine. This is on the clock."""
    both = _allowed(task), task.queries
    if task.p != "cosine":
        return both
    return tuple(x / np.sqrt(np.einsum("ij,ij->i", x, x)).clip(1e-30)[:, None] for x in both)


def scipy_call(task: Task) -> Call:
    from scipy.spatial import cKDTree

    task = _plain(task, np.float64)
    p = 2 if task.p == "cosine" else task.p

    def call():
        rows, queries = _points(task)
        tree = cKDTree(rows, balanced_tree=False)
        if task.radius is None:
            return tree.query(queries, task.k, p=p, workers=-1)
        return tree.query_ball_point(
            queries, task.radius, p=p, workers=-1, return_length=task.count_only
        )

    return call


def pykdtree_call(task: Task) -> Call:
    from pykdtree.kdtree import KDTree

    task = _plain(task)

    def call():
        rows, queries = _points(task)
        return KDTree(rows).query(queries, task.k)

    return (
        call
        if task.p in (2, "cosine") and task.radius is None and task.rows.shape[1] < 128
        else None
    )


def napf_call(task: Task) -> Call:
    from napf import KDT

    task = _plain(task)
    p = 2 if task.p == "cosine" else task.p

    def call():
        rows, queries = _points(task)
        tree = KDT(rows, metric=int(p), nthread=CORES)
        if task.radius is None:
            return tree.knn_search(queries, task.k, CORES)
        return tree.radius_search(queries, task.radius**p, True, CORES)

    return call if p in (1, 2) else None


def faiss_call(task: Task) -> Call:
    import faiss

    task = _plain(task, np.float32)
    p = 2 if task.p == "cosine" else task.p
    metrics = {1: faiss.METRIC_L1, 2: faiss.METRIC_L2, math.inf: faiss.METRIC_Linf}

    def call():
        rows, queries = _points(task)
        index = faiss.IndexFlat(rows.shape[1], metrics.get(p, faiss.METRIC_Lp))
        index.metric_arg = p
        index.add(rows)
        if task.radius is None:
            return index.search(queries, task.k)
        return index.range_search(queries, task.radius ** (1 if p == math.inf else p))

    return call


class Library(NamedTuple):
    module: str  # imported before any timing
    distribution: str
    prepare: Callable[[Task], Call]


PEERS = {
    "pykdtree": Library("pykdtree.kdtree", "pykdtree", pykdtree_call),
    "napf": Library("napf", "napf", napf_call),
    "SciPy": Library("scipy.spatial", "scipy", scipy_call),
    "faiss": Library("faiss", "faiss-cpu", faiss_call),
    "intelex": Library(
        "sklearnex.neighbors",
        "scikit-learn-intelex",
        partial(_scikit_learn_call, module="sklearnex"),
    ),
    "scikit-learn": Library(
        "sklearn.neighbors", "scikit-learn", partial(_scikit_learn_call, module="sklearn")
    ),
}

ENGINES = {
    name: Library("nearkin.search", "nearkin", partial(nearkin_call, algorithm=name))
    for name in ("auto", "kd_tree", "ball_tree", "brute")
}
