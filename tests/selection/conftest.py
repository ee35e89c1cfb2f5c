import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="session")
def client():
    """A worker in a process of its own, which has imported nothing of ours."""
    local = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client
