"""Timing libraries on one task, each in a process of its own and one at a time."""

import importlib
import importlib.util
import math
import multiprocessing
import pickle
import signal
import statistics
import tempfile
import time
import warnings
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from benchmarks.libraries import ENGINES, PEERS, Task

LIBRARIES = PEERS | ENGINES
CHECKED_QUERIES = 2000

# A run this long is not repeated, in a full race and in a quick one.
_LONG_SECONDS, _QUICK_SECONDS = 8, 1

_TREES = ("pykdtree", "napf", "SciPy")


class Timing(NamedTuple):
    seconds: float  # infinite if it was stopped, or can't do the task
    indices: np.ndarray | None = None  # of the first queries


def _measure(name: str, path: Path, limit: float, long: float, reply: Connection) -> None:
    warnings.simplefilter("ignore")
    task = pickle.loads(path.read_bytes())
    task = Task(*(np.array(part) if isinstance(part, np.ndarray) else part for part in task))
    call = LIBRARIES[name].prepare(task)
    seconds: list[float] = []
    # The best of three, and of more where they are so short that one hiccup could spoil three.
    while call and sum(seconds[:1]) <= long and (len(seconds) < 3 or sum(seconds) < 0.3):
        signal.setitimer(signal.ITIMER_REAL, limit)  # Its default action ends the process.
        start = time.perf_counter()
        found = call()
        seconds.append(time.perf_counter() - start)
        signal.setitimer(signal.ITIMER_REAL, 0)
        plain = task.radius is None and task.queries is not None
        indices = np.reshape(found[-1], (-1, task.k))[:CHECKED_QUERIES].copy() if plain else None
        del found
        reply.send(Timing(min(seconds), indices))


def _serve(name: str, orders: Connection) -> None:
    """Import the library once, and fork for each task, so that a slow run can be stopped."""
    importlib.import_module(LIBRARIES[name].module)
    orders.send(None)
    while order := orders.recv():
        child = multiprocessing.get_context("fork").Process(
            target=_measure, args=(name, *order, orders)
        )
        child.start()
        child.join()
        orders.send(None)


class Arena:
    """A context in which to time tasks. Peers that aren't installed are left out."""

    def __init__(self, quick: bool = False) -> None:
        self._quick = quick

    def __enter__(self) -> Self:
        self._folder = tempfile.TemporaryDirectory()
        self._path = Path(self._folder.name, "task")
        self._servers = {}
        for name, library in LIBRARIES.items():
            if importlib.util.find_spec(library.module.split(".")[0]):
                ours, theirs = multiprocessing.Pipe()
                multiprocessing.get_context("spawn").Process(
                    target=_serve, args=(name, theirs)
                ).start()
                theirs.close()
                ours.recv()
                self._servers[name] = ours
        self.peers = [name for name in PEERS if name in self._servers]
        return self

    def __exit__(self, *_: object) -> None:
        for server in self._servers.values():
            server.send(None)
        self._folder.cleanup()

    def pose(self, task: Task) -> None:
        self._path.write_bytes(pickle.dumps(task, 5))
        self._wide = task.rows.shape[1] > 16

    def time(self, name: str, limit: float = 3600) -> Timing:
        """Time one library on the task posed, stopping any run that passes the limit."""
        server = self._servers[name]
        server.send((self._path, limit, _QUICK_SECONDS if self._quick else _LONG_SECONDS))
        timing = Timing(math.inf)
        while (message := server.recv()) is not None:
            timing = message
        return timing

    def first_call(self, name: str, repeats: int = 3) -> float:
        """Return the median seconds of the one call of a new process, after its imports.

        A forked process won't do: it would fault in every page of the interpreter that it touches.
        """
        seconds = []
        for _ in range(repeats):
            ours, theirs = multiprocessing.Pipe()
            child = multiprocessing.get_context("spawn").Process(
                target=_measure, args=(name, self._path, 3600, 0, theirs)
            )
            child.start()
            theirs.close()
            seconds.append(ours.recv().seconds)
            child.join()
        return statistics.median(seconds)

    def race(self, limit: float, patience: float) -> dict[str, Timing]:
        """Time the peers, the likeliest winner first, stopping those far behind the best so far."""
        timings = {}
        peers = self.peers
        if self._quick and self._wide:
            peers = [name for name in peers if name not in _TREES]
        for name in sorted(peers, key=lambda name: name != ("faiss" if self._wide else "napf")):
            timings[name] = self.time(name, limit)
            limit = min(limit, patience * timings[name].seconds + 0.3)
        return timings
