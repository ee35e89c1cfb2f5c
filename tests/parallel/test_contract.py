"""Threads, clusters, checkpoints and time limits serve any solver."""

import os
import signal
from itertools import combinations

import pytest
from distributed import Client

from parsubset import best_subsets
from parsubset.parallel.checkpoint import Checkpoint
from parsubset.parallel.planner import Planner
from parsubset.parallel.run import run_search
from parsubset.parallel.stop import Stop
from parsubset.parallel.workers import choose_workers
from tests import kernel, naive_likelihood
from tests.parallel.searches import assert_brackets, assert_same
from tests.parallel.toy import Anonymous, NearestSum

TOY = NearestSum.of(8, top=2)
SEARCHES = {
    "logistic": (("binomial", 150, 22), {"top": 2}),
    "cox": (("cox", 150, 20), {"criterion": "aic", "top": 5}),
    "wide": (("gaussian", 40, 400), {"ridge": 20, "max_size": 4, "top": 2}),
    "wide logistic": (("binomial", 60, 400), {"ridge": 10, "max_size": 3}),
}


def nearest_sums():
    def distance(subset):
        return abs(TOY.numbers[list(subset)].sum() - TOY.target)

    ordered = (sorted(combinations(range(8), size), key=distance) for size in range(9))
    return [subset for size in ordered for subset in size[:2]]


def search(name, **more):
    shape, options = SEARCHES[name]
    data = naive_likelihood.make(0, *shape, plain=True)
    return best_subsets(data.x, data.y, family=data.family, **options, **more)


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_toy_solver_runs_on_threads_and_on_a_cluster(client, on_cluster):
    planner = Planner(TOY, depth=2)
    stats = run_search(planner, choose_workers(client if on_cluster else None, 2), Stop())
    assert stats.finished and stats.tasks > 3
    assert kernel.subsets_of(planner.ranked()) == nearest_sums()


def test_a_toy_solver_keeps_a_time_limit_and_resumes(tmp_path):
    for runs in range(1000):  # noqa: B007
        planner = Planner(TOY)
        checkpoint = Checkpoint(tmp_path / "c", planner, Anonymous())
        if run_search(planner, choose_workers(None, 1), Stop(0), None, checkpoint).finished:
            break
        assert not planner.ranked().proven.all()
    assert runs > 3 and kernel.subsets_of(planner.ranked()) == nearest_sums()


@pytest.mark.parametrize("name", SEARCHES)
def test_stops_and_resumes_end_in_the_same_table(name, steer, tmp_path):
    wanted, runs = search(name, n_jobs=1), 0
    steer(max(wanted.stats.nodes // 30, 1))
    while not (result := search(name, time_limit=0, checkpoint=tmp_path / "c")).stats.finished:
        runs += 1
        if name != "cox":
            assert_brackets(result.table, wanted.table)
    assert runs > 2
    assert_same(result, wanted.table)


@pytest.mark.parametrize("name", ["logistic", "wide"])
def test_the_rows_survive_the_death_of_a_worker(name, make_cluster, steer):
    wanted, killed = search(name, n_jobs=1), []

    def kill(batch, planner):
        if batch == 2:
            killed.append(next(iter(cluster.workers.values())).pid)
            os.kill(killed[0], signal.SIGKILL)

    with make_cluster(n_workers=2) as cluster, Client(cluster, set_as_default=False) as client:
        steer(max(wanted.stats.nodes // 50, 1), kill)
        assert_same(search(name, client=client, depth=2), wanted.table)
    assert killed
