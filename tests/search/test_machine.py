"""The cores, memory and instruction sets that the process may use."""

import subprocess
import sys

import numpy as np
import pytest

from nearkin import Index
from nearkin.search import _machine

GIB = 2**30


def test_an_unknown_simd_level_is_refused(monkeypatch):
    monkeypatch.setenv("NEARKIN_SIMD", "mmx")
    with pytest.raises(ValueError, match=r"NEARKIN_SIMD is 'mmx'.*portable"):
        Index(np.eye(2))


def test_omp_num_threads_caps_only_the_default(monkeypatch):
    monkeypatch.setattr(_machine, "_cores", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert [_machine.thread_count(n_jobs) for n_jobs in (None, 5, -1, -2, -99)] == [3, 5, 8, 7, 1]


def test_free_memory_is_what_the_system_has():
    memory = pytest.importorskip("psutil").virtual_memory()
    assert GIB // 8 < _machine.free_bytes() <= memory.total


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS pins no process to a core")
def test_a_process_that_is_pinned_to_one_core_takes_one_thread():
    pytest.importorskip("psutil")
    script = (
        "import psutil; from nearkin.search._machine import thread_count;"
        "own = psutil.Process(); own.cpu_affinity(own.cpu_affinity()[:1]); print(thread_count(-1))"
    )
    assert int(subprocess.check_output([sys.executable, "-c", script])) == 1


def version_1(folder, cores, memory):
    return {
        f"cpu/{folder}/cpu.cfs_quota_us": int(cores * 100_000) if cores else -1,
        f"cpu/{folder}/cpu.cfs_period_us": 100_000,
        f"memory/{folder}/memory.limit_in_bytes": memory * GIB if memory else 2**63 - 4096,
        f"memory/{folder}/memory.stat": f"rss 0\ntotal_rss {GIB}",
    }


def version_2(folder, cores, memory):
    return {
        f"./{folder}/cpu.max": f"{int(cores * 100_000) or 'max'} 100000",
        f"./{folder}/memory.max": memory * GIB or "max",
        f"./{folder}/memory.stat": f"anon {GIB}\nfile {GIB}",
    }


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no control groups")
@pytest.mark.parametrize(
    ("files_of", "groups"),
    [(version_1, "5:memory:/{0}\n3:cpu,cpuacct:/{0}\n2:cpuset:/x\n0::/"), (version_2, "0::/{0}")],
)
@pytest.mark.parametrize(
    ("own", "limits", "cores", "free"),
    [
        ("", {"": (2.5, 4)}, 3, 3),
        ("docker/seen-from-the-host", {"": (2, 4)}, 2, 3),
        ("job/step", {"job": (0, 0), "job/step": (0.5, 3), "other": (1, 2)}, 1, 2),
        ("job/step/task", {"job": (4, 6), "job/step": (8, 5), "job/step/task": (0, 0)}, 4, 4),
        ("job", {"job": (0, 0)}, 1024, 64),
    ],
)
def test_the_tightest_limit_of_a_group_and_those_above_it_holds(
    files_of, groups, own, limits, cores, free, tmp_path, monkeypatch
):
    files = {"proc/self/cgroup": groups.format(own), "proc/meminfo": f"MemAvailable: {2**26} kB"}
    for folder, limit in limits.items():
        files |= {f"sys/fs/cgroup/{name}": text for name, text in files_of(folder, *limit).items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(_machine, "_ROOT", tmp_path)
    assert (_machine._core_quota.__wrapped__(), _machine.free_bytes()) == (cores, free * GIB)
