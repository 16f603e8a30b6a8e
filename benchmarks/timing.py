"""The clock that every benchmark uses."""

import time
from collections.abc import Callable


def best_of(function: Callable[[], object], repeats: int = 3) -> float:
    """Return the seconds of the fastest of several calls: noise only ever adds time."""
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        best = min(best, time.perf_counter() - start)
        del result
    return best


def cpu_timed(function, *arguments, **options):
    """Return a call's result, and its CPU seconds."""
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start
