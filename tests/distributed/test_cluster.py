"""Where the work happens, and what happens when a worker dies."""

import copy
import os
import pickle
import subprocess
import sys
from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from nearkin import NotFittedError, distributed, estimators
from nearkin.distributed import _files
from nearkin.distributed._files import map_files
from nearkin.model import train

X = np.random.default_rng(0).normal(size=(2000, 3))


def watch_searches(client, watcher):
    """Have each worker call watcher(queries) before an index of several rows is searched."""

    def patch():
        from nearkin.search import Index

        def query(index, Q, *args, original=Index.query, **kwargs):
            if len(index) > 1:
                watcher(Q)
            return original(index, Q, *args, **kwargs)

        query.original = Index.query
        Index.query = query

    client.run(patch)


@pytest.fixture
def watch(client):
    def restore():
        from nearkin.search import Index

        Index.query = getattr(Index.query, "original", Index.query)

    yield partial(watch_searches, client)
    client.wait_for_workers(2, timeout=120)
    client.run(restore)


def test_shards_that_cannot_hold_a_neighbour_are_skipped(watch, tmp_path):
    def log(queries):
        with open(tmp_path / "searched", "a") as file:
            print(len(queries), file=file)

    rows = X[np.argsort(X[:, 0])] * [100, 1, 1]
    model = distributed.NearestNeighbors().fit(da.from_array(rows, chunks=(250, 3)))
    watch(log)
    found = model.kneighbors(rows[::10])
    assert_array_equal(found, estimators.NearestNeighbors().fit(rows).kneighbors(rows[::10]))
    assert 200 <= np.loadtxt(tmp_path / "searched").sum() < 260  # Of 8 x 200.


def test_a_shard_stays_on_its_worker_while_another_is_idle(client, watch, tmp_path):
    def log_slowly(queries):
        import time

        time.sleep(0.03)
        (tmp_path / str(os.getpid())).touch()

    model = distributed.NearestNeighbors().fit(da.from_array(X, chunks=X.shape))
    watch(log_slowly)
    model.kneighbors(da.from_array(X, chunks=(50, 3)))[1].compute()
    assert len(list(tmp_path.iterdir())) == 1


def test_a_worker_killed_in_mid_query_changes_nothing(client, watch, tmp_path):
    def die_once(queries):
        try:
            (tmp_path / "died").touch(exist_ok=False)
        except FileExistsError:
            return
        os._exit(1)

    y = X[:, 0] > X[:, 1]
    model = distributed.KNeighborsClassifier().fit(da.from_array(X, chunks=(250, 3)), y)
    watch(die_once)
    shares = model.predict_proba(X + 0.1)
    assert (tmp_path / "died").exists()
    assert_array_equal(shares, estimators.KNeighborsClassifier().fit(X, y).predict_proba(X + 0.1))


def test_files_are_spread_and_their_results_come_in_order(cluster, client, tmp_path):
    client.run(lambda: os.environ.pop("OMP_NUM_THREADS"))  # As on a worker without a nanny.

    def job(source, target):
        if source.read_text() == "bad":
            raise ValueError(f"{source.name} is bad")
        target.write_text(source.read_text().upper())
        return os.getpid(), os.environ["OMP_NUM_THREADS"]

    for name in "a/1.parquet", "a/2.tsv.gz", "b/1.parquet":
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_text(name)
    run = partial(map_files, job, tmp_path / "in/*/*", tmp_path / "out", cluster.scheduler_address)
    done = list(run())
    names = [file.target.relative_to(tmp_path / "out").as_posix() for file in done]
    assert names == ["a/1.parquet", "a/2.csv", "b/1.parquet"]
    assert done[2].target.read_text() == "B/1.PARQUET"
    assert all(file.result[0] != os.getpid() and file.result[1] == "1" for file in done)
    (tmp_path / "in/b/1.parquet").write_text("bad")
    with pytest.raises(ValueError, match=r"1\.parquet is bad"):
        list(run())


def test_a_local_cluster_shares_out_the_cores_and_leaves_no_variable_behind(tmp_path, monkeypatch):
    for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PYTHONHASHSEED":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("MKL_NUM_THREADS", "3")
    monkeypatch.setattr(_files, "CPU_COUNT", 6)
    before = dict(os.environ)
    (done,) = map_files(lambda *_: os.environ["OMP_NUM_THREADS"], __file__, tmp_path, "local")
    assert done.result == "6"
    assert dict(os.environ) == before


def test_a_model_says_that_it_cannot_be_pickled_or_outlive_its_client(client):
    model = distributed.KNeighborsRegressor().fit(da.from_array(X), X[:, 0])
    for save in pickle.dumps, copy.deepcopy:
        with pytest.raises(TypeError, match="can't be pickled or copied"):
            save(model)
    assert model.predict(X[:2]).shape == (2,)
    client.close()
    for queries in X, da.from_array(X), None:
        with pytest.raises(NotFittedError, match="closed or restarted"):
            model.predict(queries)


def test_results_never_overwrite_inputs_or_each_other(tmp_path):
    (tmp_path / "a.csv").touch()
    (tmp_path / "a.tsv").touch()
    with pytest.raises(ValueError, match="would overwrite the input"):
        next(map_files(print, tmp_path / "*.csv", tmp_path, "local"))
    with pytest.raises(ValueError, match="would overwrite the result"):
        next(map_files(print, tmp_path, tmp_path / "out", "local"))
    with pytest.raises(FileNotFoundError, match="No file matches"):
        next(map_files(print, tmp_path / "*.parquet", tmp_path / "out", "local"))


def test_fitting_without_a_client_says_so():
    with pytest.raises(ValueError, match="needs a Dask client"):
        distributed.NearestNeighbors().fit(da.from_array(X))


def test_without_dask_the_error_says_what_to_install():
    script = "import sys; sys.modules['dask'] = None; import nearkin.distributed"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'pip install "dask[distributed' in result.stderr.splitlines()[-1]


def test_the_command_predicts_parts_as_it_would_each_file(tmp_path):
    frame = pd.DataFrame(X[:300], columns=list("abc")).assign(kind=["u", "v", "w"] * 100)
    model = train(frame, "kind", k=3, p=2, weights="distance", scaler="standard", select=False)
    model.save(tmp_path / "model.kin")
    (tmp_path / "parts").mkdir()
    for number, part in enumerate([frame[:100], frame[:0], frame[100:]]):
        part.to_parquet(tmp_path / "parts" / f"{number}.parquet")
    command = ["-m", "nearkin", "predict", "model.kin", "parts/*.parquet"]
    command += ["-o", "out", "--scheduler", "local"]
    result = subprocess.run(
        [sys.executable, *command], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert "1.parquet, which has no rows" in result.stderr
    model.write_predictions(frame, tmp_path / "whole.parquet")
    assert pd.read_parquet(tmp_path / "out").equals(pd.read_parquet(tmp_path / "whole.parquet"))


def test_a_malformed_address_is_refused():
    with pytest.raises(OSError, match="No Dask scheduler answers at"):
        next(map_files(print, __file__, "out", "127.0.0.1:port"))
