"""What this process may use: cores, memory and instruction sets."""

import contextlib
import ctypes
import functools
import itertools
import os
import sys
from collections.abc import Iterator

import nearkin._core as core
from nearkin.base._validation import bad_parameter, is_whole

# Results below this are never checked against the free memory, which takes a while to look up.
SMALL_BYTES = 64 << 20

# Less work than this, in nanoseconds, doesn't repay starting a thread.
_WORK_PER_THREAD = 120_000

_MOST_THREADS = 1024

_ROOT = ""
_NO_LIMIT = 2**62  # cgroup v1 writes about 2**63 for none.

if sys.platform == "win32":
    _KERNEL = ctypes.WinDLL("kernel32")


def check_n_jobs(n_jobs: int | None, name: str = "n_jobs") -> None:
    if n_jobs is not None and (not is_whole(n_jobs) or n_jobs == 0):
        raise bad_parameter(name, n_jobs, "None or an int other than 0")


def thread_count(n_jobs: int | None, work: float = float("inf")) -> int:
    """Return the threads to use for a job of about ``work`` nanoseconds on one core."""
    if work < 2 * _WORK_PER_THREAD:
        return 1
    if n_jobs is None:
        cap = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
        n_jobs = min(_cores(), int(cap)) if cap.isdecimal() else _cores()
    elif n_jobs < 0:
        n_jobs += _cores() + 1
    return max(1, int(min(n_jobs, work / _WORK_PER_THREAD, _MOST_THREADS)))


def _cores() -> int:
    if sys.platform == "win32":
        # The mask covers one group of 64 cores, so it counts only if some have been taken away.
        own, whole = ctypes.c_size_t(), ctypes.c_size_t()
        this_process = ctypes.c_void_p(-1)
        _KERNEL.GetProcessAffinityMask(this_process, ctypes.byref(own), ctypes.byref(whole))
        if own.value != whole.value:
            return own.value.bit_count() or 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _core_quota())


@functools.cache
def _core_quota() -> int:
    quotas = [_MOST_THREADS]
    for group in _control_groups("cpu"):
        for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # versions 2 and 1
            with contextlib.suppress(OSError, ValueError):  # The other version, or no quota.
                quota, period = map(int, b" ".join(_read(f"{group}/{f}") for f in files).split())
                quotas += [-(-quota // period)] * (quota > 0)
    return min(quotas)


def free_bytes() -> int:
    """Return how much more memory the process can touch without being killed."""
    if sys.platform == "win32":
        status = (ctypes.c_uint64 * 8)(64)  # A MEMORYSTATUSEX, which starts with its own size.
        _KERNEL.GlobalMemoryStatusEx(status)
        _, _, physical, _, uncommitted, *_ = status
        return int(min(physical, uncommitted))
    try:
        free = _read_table("proc/meminfo")[b"MemAvailable:"] * 1024
    except OSError:  # macOS compresses and swaps other programs' memory to make room.
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for group in _control_groups("memory"):
        for file, used in (("memory.max", b"anon"), ("memory.limit_in_bytes", b"total_rss")):
            with contextlib.suppress(OSError, ValueError, KeyError):
                if (limit := int(_read(f"{group}/{file}"))) < _NO_LIMIT:
                    free = min(free, limit - _read_table(f"{group}/memory.stat")[used])
    return max(free, 0)


def _control_groups(controller: str) -> Iterator[str]:
    """Yield the folders of this process's cgroup and those above it, whose limits all apply.

    A container may see its own group as the top one, and then the deeper folders don't exist.
    """
    with contextlib.suppress(OSError):
        for line in os.fsdecode(_read("proc/self/cgroup")).splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                top = f"sys/fs/cgroup/{controllers and controller}"
                yield from itertools.accumulate(
                    [top, *filter(None, path.split("/"))], "{}/{}".format
                )


def _read(path: str) -> bytes:
    """A first search reads several files, and pathlib and text files would triple the time."""
    with open(f"{_ROOT}/{path}", "rb", buffering=0) as file:
        return file.read()


def _read_table(path: str) -> dict[bytes, int]:
    return {line[0]: int(line[1]) for line in map(bytes.split, _read(path).splitlines())}


def require_memory(n_bytes: int, what: str, remedy: str) -> None:
    """Refuse a result that can't fit, before the system has to kill the process for it."""
    if n_bytes > SMALL_BYTES and n_bytes > (free := free_bytes()):
        raise MemoryError(
            f"{what} need {n_bytes / 2**30:.1f} GiB of memory, and {free / 2**30:.1f} GiB are "
            f"free. {remedy}"
        )


def simd_level() -> str:
    """Return the instruction set for new engines: NEARKIN_SIMD, or else the fastest."""
    level = os.environ.get("NEARKIN_SIMD") or core.SIMD_LEVELS[0]
    if level not in core.SIMD_LEVELS:
        raise ValueError(
            f"NEARKIN_SIMD is {level!r}, but this machine runs only "
            f"{' and '.join(core.SIMD_LEVELS)}. Set it to one of those, or unset it."
        )
    return level
