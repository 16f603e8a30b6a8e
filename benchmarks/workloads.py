"""The headline workloads, and the speed-up over the fastest peer that each should reach."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks import datasets, glosses

Arrays = tuple[np.ndarray, np.ndarray]


class Workload(NamedTuple):
    make: Callable[[], Arrays]  # the rows and the queries
    k: int
    p: float
    bar: float


def _random(draw: str, n_rows: int, n_columns: int, n_queries: int) -> Arrays:
    sample = getattr(np.random.default_rng(0), draw)
    return sample(size=(n_rows, n_columns)), sample(size=(n_queries, n_columns))


def _standardised(rows: np.ndarray, queries: np.ndarray) -> Arrays:
    mean, deviation = rows.mean(axis=0), rows.std(axis=0)
    return (rows - mean) / deviation, (queries - mean) / deviation


def _mlbench(name: str, n_rows: int) -> Arrays:
    rows, _ = datasets.mlbench(name)
    return _standardised(rows[:n_rows], rows[n_rows:])


def _fashion(n_queries: int) -> Arrays:
    rows, _, queries, _ = datasets.fashion()
    return _standardised(rows, queries[:n_queries])


def _cities() -> Arrays:
    latitude, longitude = datasets.cities()
    ring = np.cos(latitude)
    points = np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])
    return points[:150_000], points[150_000:]


def _glosses() -> Arrays:
    rows = glosses.embeddings()
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows[5000:], rows[:5000]


_letter = partial(_mlbench, "LetterRecognition", 16_000)

WORKLOADS = {
    "uniform3": Workload(partial(_random, "uniform", 1_000_000, 3, 1_000_000), 10, 2, 8),
    "cities": Workload(_cities, 10, 2, 4),
    "shuttle": Workload(partial(_mlbench, "Shuttle", 43_500), 5, 2, 4),
    "gauss8": Workload(partial(_random, "normal", 200_000, 8, 20_000), 10, 2, 8),
    "letter": Workload(_letter, 5, 2, 6),
    "letter-l1": Workload(_letter, 5, 1, 10),
    "letter-p3": Workload(_letter, 5, 3, 35),
    "gauss32": Workload(partial(_random, "normal", 100_000, 32, 10_000), 10, 2, 8),
    "gauss256": Workload(partial(_random, "normal", 100_000, 256, 5_000), 10, 2, 4.5),
    "fashion": Workload(partial(_fashion, 10_000), 5, 2, 10),
    "fashion-l1": Workload(partial(_fashion, 500), 5, 1, 8),
    "glosses": Workload(_glosses, 10, 2, 4),
}
