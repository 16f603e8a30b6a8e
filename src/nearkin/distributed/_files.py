"""Run one job on each of many files, over a cluster."""

import glob
import logging
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import dask
from dask.system import CPU_COUNT
from distributed import Client, KilledWorker, LocalCluster
from distributed.client import FutureCancelledError
from distributed.comm import resolve_address

from nearkin.tables import NoRowsError

_LOOPBACK = "127.0.0.1"
_CONNECT_SECONDS = 10
_WORKER_WAIT_SECONDS = 60


class Done(NamedTuple):
    """A file that is finished, with what the job returned for it."""

    source: Path
    target: Path
    result: Any


def map_files(
    job: Callable[[Path, Path], Any],
    pattern: str | os.PathLike[str],
    folder: str | os.PathLike[str],
    scheduler: str,
) -> Iterator[Done]:
    """Call ``job(source, target)`` on a worker for each file, and yield the results in order.

    Parameters
    ----------
    job : callable
        Sent to each worker once.
    pattern : path
        A file, a folder or a glob. Workers must see the same files under the same names.
    folder : path
        Where the targets go, each named as its source: Parquet for Parquet, and CSV otherwise.
    scheduler : str
        A Dask scheduler's address, or "local" to start a cluster on this machine.
    """
    pairs = _targets(_sources(os.fspath(pattern)), Path(folder))
    with _connected(scheduler, len(pairs)) as client:
        # A task rather than scattered data, so that it outlives the worker that got it first.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            shared = client.submit(_Job, job, os.getpid(), pure=False)
        futures = [
            client.submit(_Job.run, shared, source.absolute(), target.absolute(), pure=False)
            for source, target in pairs
        ]
        n_empty = 0
        for (source, target), future in zip(pairs, futures, strict=True):
            try:
                result = future.result()
            except KilledWorker:
                raise OSError(f"Workers keep dying on {source}: they may lack memory.") from None
            except FutureCancelledError:
                raise OSError(f'Lost the scheduler at "{scheduler}" during {source}.') from None
            # Spark and Dask write a file even for a part that has no rows.
            if isinstance(result, NoRowsError) and (n_empty := n_empty + 1) < len(pairs):
                warnings.warn(f"Skipped {source}, which has no rows.", stacklevel=2)
            elif isinstance(result, Exception):
                raise result
            else:
                yield Done(source, target, result)


@dataclass
class _Job:
    job: Callable[[Path, Path], Any]
    client_pid: int

    def run(self, source: Path, target: Path) -> Any:
        # A worker runs as many tasks as it has threads, so each search takes just one. A worker
        # inside the user's own process leaves that process's settings alone.
        if os.getpid() != self.client_pid:
            os.environ.setdefault("OMP_NUM_THREADS", "1")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            return self.job(source, target)
        except (ValueError, OSError) as error:
            return error  # Bad input, which Dask would log with a traceback.


def _sources(pattern: str) -> list[Path]:
    if os.path.isfile(pattern):
        return [Path(pattern)]
    if os.path.isdir(pattern):
        # Spark and Dask leave _SUCCESS and _metadata beside the parts.
        names = glob.glob(os.path.join(glob.escape(pattern), "[!_]*"))
    else:
        names = glob.glob(pattern, recursive=True)
    if sources := sorted(Path(name) for name in names if os.path.isfile(name)):
        return sources
    raise FileNotFoundError(f'No file matches "{pattern}".')


def _targets(sources: list[Path], folder: Path) -> list[tuple[Path, Path]]:
    """Pair each source with its place in the folder, keeping any subfolders that differ."""
    if folder.is_file():
        raise NotADirectoryError(f"{folder} is a file. Give a folder for the results.")
    root = os.path.commonpath([os.path.abspath(source.parent) for source in sources])
    claimed = {source.resolve(): f"the input {source}" for source in sources}
    pairs = []
    for source in sources:
        target = folder / os.path.relpath(source, root)
        if target.suffix.lower() not in (".parquet", ".pq"):
            target = target.with_name(target.name.removesuffix(".gz")).with_suffix(".csv")
        if (other := claimed.get(target.resolve())) is not None:
            raise ValueError(f"The result for {source}, {target}, would overwrite {other}.")
        claimed[target.resolve()] = f"the result for {source}"
        pairs.append((source, target))
    return pairs


@contextmanager
def local_cluster(n_workers: int, **options: Any) -> Iterator[Any]:
    """Start single-threaded worker processes that listen on loopback only, with no dashboard."""
    # On a busy machine a dead worker takes longer to restart than Dask would wait for it.
    with (
        _environment_restored(),
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            processes=True,
            host=_LOOPBACK,
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
            silence_logs=logging.CRITICAL,
            **options,
        ) as cluster,
    ):
        yield cluster


@contextmanager
def _environment_restored() -> Iterator[None]:
    """Take back the variables that Dask sets in this process for its workers to inherit."""
    names = [*dask.config.get("distributed.nanny.pre-spawn-environ"), "PYTHONHASHSEED"]
    before = {name: os.environ[name] for name in names if name in os.environ}
    try:
        yield
    finally:
        for name in names:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextmanager
def _connected(scheduler: str, n_files: int) -> Iterator[Any]:
    with ExitStack() as stack:
        address = scheduler
        if scheduler == "local":  # Cores that have no file of their own go to the searches.
            n_workers = min(CPU_COUNT, n_files)
            threads = {"OMP_NUM_THREADS": str(CPU_COUNT // n_workers)}
            address = stack.enter_context(local_cluster(n_workers, env=threads, memory_limit=0))
        try:
            if scheduler != "local":
                resolve_address(scheduler)  # Given a malformed one, a Client hangs as it closes.
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise OSError(
                f'No Dask scheduler answers at "{scheduler}". Give an address such as '
                'tcp://host:8786, or "local".'
            ) from error
        stack.callback(client.close)
        try:
            client.wait_for_workers(1, timeout=_WORKER_WAIT_SECONDS)
        except TimeoutError:
            raise OSError(f'The Dask scheduler at "{scheduler}" has no workers.') from None
        yield client
