import pytest

pytest.importorskip("distributed")


@pytest.fixture(scope="session")
def cluster():
    from nearkin.distributed._files import local_cluster

    with local_cluster(2) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with cluster.get_client() as client:
        client.wait_for_workers(2, timeout=120)
        yield client
