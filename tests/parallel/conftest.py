from functools import partial

import pytest
from distributed import Client, LocalCluster

from parsubset.api import subsets as search
from parsubset.parallel.planner import Planner
from tests.parallel.searches import python


@pytest.fixture
def steer(monkeypatch):
    """Give later searches a node budget, and a function to call with each batch's number."""

    def install(node_budget, after_batch=lambda number, planner: None):
        class Steered(Planner):
            batches = 0

            def absorb(self, batch, outcome):
                super().absorb(batch, outcome)
                self.batches += 1
                after_batch(self.batches, self)

        monkeypatch.setattr(search, "Planner", partial(Steered, node_budget=node_budget))

    return install


@pytest.fixture
def start():
    """Start Python processes, which end with the test."""
    processes = []

    def run(*arguments, **environment):
        processes.append(python(*arguments, **environment))
        return processes[-1]

    yield run
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture(scope="session")
def make_cluster():
    where = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    return partial(
        LocalCluster, threads_per_worker=1, scheduler_kwargs={"dashboard": False}, **where
    )


@pytest.fixture(scope="module")
def client(make_cluster):
    """Of two worker processes."""
    with make_cluster(n_workers=2) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def no_workers(make_cluster):
    with make_cluster(n_workers=0) as cluster, Client(cluster, set_as_default=False) as client:
        yield client
