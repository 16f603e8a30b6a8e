import gc

import pytest

pytest.importorskip("distributed")


@pytest.fixture(scope="module", autouse=True)
def little_overhead():
    import dask

    gc.freeze()  # Dask makes much garbage, and each collection would visit all that is imported.
    with dask.config.set({"distributed.worker.profile.enabled": False}):
        yield
    gc.unfreeze()


@pytest.fixture(scope="session")
def cluster():
    from nearkin.distributed._files import local_cluster

    with local_cluster(2) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def threads():
    """A cluster in this process, which is quick to start. Data still travels serialised."""
    from distributed import Client

    options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with Client(
        processes=False,
        protocol="tcp://",
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_kwargs=options,
    ) as client:
        yield client


@pytest.fixture
def client(cluster):
    with cluster.get_client() as client:
        client.wait_for_workers(2, timeout=120)
        yield client
