"""One task for all of a worker's threads."""

import os
import signal

import numpy as np
import pytest
from distributed import Client

from parsubset import best_subsets
from parsubset.parallel.cluster.remote import Remote
from parsubset.parallel.crew import work_on_threads
from parsubset.parallel.planner import Planner, TaskSizing
from parsubset.parallel.stop import as_task
from parsubset.parallel.tasks import SweepSettings
from parsubset.search.solver import Budget
from tests import kernel
from tests.parallel.searches import assert_same, noise, undisturbed, wait_until
from tests.parallel.toy import Census


@pytest.mark.parametrize("seed", range(2))
def test_each_node_counts_once_though_tasks_are_lost_or_cancelled(seed):
    rng, planner = np.random.default_rng(seed), Planner(Census.of(10, 1), node_budget=60)
    while not planner.finished:
        while planner.next_batch(TaskSizing.of_cluster(3, threads=4)):
            pass
        batch, patience = rng.choice(planner.running), iter(range(rng.integers(20)))
        cancelled = lambda: next(patience, None) is None  # noqa: B023, E731
        outcome = as_task(cancelled, work_on_threads, 4, batch.settings, *batch.chunks)
        if rng.random() < 0.3:
            planner.put_back(batch)
        else:
            planner.absorb(batch, outcome)
    assert planner.nodes == 2**11 - 1
    assert len(planner.solver.threads) > 1


@pytest.mark.parametrize(
    ("budget", "seconds_left"), [(Budget(0.1), np.inf), (Budget(nodes=50), np.inf), (Budget(), 0.1)]
)
def test_a_task_hands_back_what_is_left_of_an_endless_search(budget, seconds_left):
    planner = Planner(kernel.solver_for(*noise(200)))
    settings = SweepSettings(planner.handle, planner.incumbents, budget, 1, 0, seconds_left)
    outcome = work_on_threads(3, settings, planner.waiting)
    assert outcome.nodes and outcome.unfinished.number


def test_each_worker_has_one_task_and_may_die(make_cluster, steer, monkeypatch):
    hosts, send = [], Remote._send

    def watch(self, seconds):
        sent = send(self, seconds)
        hosts.append([pending.host for pending in self._pending.values()])
        return sent

    def kill(number, planner):
        if number == 4:
            os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)

    wanted = undisturbed(44, 5)
    monkeypatch.setattr(Remote, "_send", watch)
    with (
        make_cluster(n_workers=2, threads_per_worker=3) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        workers = set(client.nthreads())
        remote = Remote(client)
        wait_until(lambda: remote.sizing().cores == 6)
        assert remote.sizing().slots == 2
        remote.close()
        steer(12, kill)
        assert_same(best_subsets(*noise(44), top=5, client=client), wanted)
    assert workers in map(set, hosts)
    assert max(map(len, hosts)) == 2
