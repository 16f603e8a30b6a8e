"""What this process may use: cores, memory and instruction sets."""

import contextlib
import functools
import os
from pathlib import Path

from nearkin import _core
from nearkin.base._validation import bad_parameter, is_whole

# Results below this are never checked against the free memory, which takes a while to look up.
SMALL_BYTES = 64 << 20

# Less work than this, in nanoseconds, doesn't repay starting a thread.
_WORK_A_THREAD = 120_000

_MOST_THREADS = 1024


def check_n_jobs(n_jobs: int | None) -> None:
    if n_jobs is not None and (not is_whole(n_jobs) or n_jobs == 0):
        raise bad_parameter("n_jobs", n_jobs, "None or an int other than 0")


def thread_count(n_jobs: int | None, work: float = float("inf")) -> int:
    """Return the threads to use for a job of about ``work`` nanoseconds on one core."""
    if work < 2 * _WORK_A_THREAD:
        return 1
    if n_jobs is None:
        cap = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
        n_jobs = min(_cores(), int(cap)) if cap.isdecimal() else _cores()
    elif n_jobs < 0:
        n_jobs += _cores() + 1
    return max(1, int(min(n_jobs, work / _WORK_A_THREAD, _MOST_THREADS)))


def _cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _core_quota())


@functools.cache
def _core_quota() -> int:
    with contextlib.suppress(OSError, ValueError):  # No container, or one without a quota.
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return -(-quota // period)
    return _MOST_THREADS


def free_bytes() -> int:
    """Return how much more memory the process can touch without being killed."""
    try:
        free = _read_table("/proc/meminfo")["MemAvailable:"] * 1024
    except OSError:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with contextlib.suppress(OSError, ValueError):  # No container, or one without a limit.
        limit = int(Path("/sys/fs/cgroup/memory.max").read_text())
        free = min(free, limit - _read_table("/sys/fs/cgroup/memory.stat")["anon"])
    return free


def _read_table(path: str) -> dict[str, int]:
    lines = map(str.split, Path(path).read_text().splitlines())
    return {line[0]: int(line[1]) for line in lines}


def require_memory(n_bytes: int, what: str, remedy: str) -> None:
    """Refuse a result that can't fit, before the system has to kill the process for it."""
    if n_bytes > SMALL_BYTES and n_bytes > (free := free_bytes()):
        raise MemoryError(
            f"{what} need {n_bytes / 2**30:.1f} GiB of memory, and {free / 2**30:.1f} GiB are "
            f"free. {remedy}"
        )


def simd_level() -> str:
    """Return the instruction set for new engines: NEARKIN_SIMD, or else the fastest."""
    level = os.environ.get("NEARKIN_SIMD") or _core.SIMD_LEVELS[0]
    if level not in _core.SIMD_LEVELS:
        raise ValueError(
            f"NEARKIN_SIMD is {level!r}, but this machine runs only "
            f"{' and '.join(_core.SIMD_LEVELS)}. Set it to one of those, or unset it."
        )
    return level
