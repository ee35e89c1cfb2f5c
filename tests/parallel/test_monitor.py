"""No wait on a cluster is endless. Ticks are shortened, so that patience runs out soon."""

import asyncio
import itertools
import os
import signal
import socket
import threading
import time
from types import SimpleNamespace
from unittest import mock

import dask
import pytest
from distributed import Client, Status, Worker

from parsubset import ClusterError, InputError, cluster
from parsubset.parallel.cluster import clusters, monitor, remote
from parsubset.parallel.cluster.plugin import SearchPlugin
from parsubset.parallel.workers import map_tasks
from tests.parallel.commands import WORKER
from tests.parallel.searches import PATIENCE


@pytest.fixture
def patience(monkeypatch):
    """Set the number of ticks, which last about as long as one wait for results."""
    monkeypatch.setattr(monitor, "TICK_SECONDS", 0.01)
    monkeypatch.setattr("parsubset.parallel.workers.POLL_SECONDS", 0.02)
    return lambda ticks: monkeypatch.setattr(monitor, "PATIENCE_TICKS", ticks)


@pytest.fixture
def one_worker(make_cluster):
    with (
        make_cluster(n_workers=1, processes=False, worker_class=Worker) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


def pause(dask_worker):
    dask_worker.memory_manager.memory_pause_fraction = False
    dask_worker.status = Status.paused


def test_the_work_of_a_frozen_worker_goes_to_the_others(no_workers, start, patience, tmp_path):
    def freeze_once(item):
        if item == 0 and not (tmp_path / "frozen").exists():
            (tmp_path / "frozen").touch()
            os.kill(os.getpid(), signal.SIGSTOP)
            time.sleep(PATIENCE)  # the signal may reach another thread first
        return item

    for _ in range(2):
        start(*WORKER, no_workers.scheduler.address)
    no_workers.wait_for_workers(2)
    patience(150)  # several times the half second between heartbeats
    assert map_tasks(freeze_once, range(6), name="freeze", client=no_workers) == list(range(6))
    assert len(no_workers.nthreads()) == 2  # it is for the cluster's owner to remove it


@pytest.mark.parametrize(
    ("activity", "stalls"),
    [
        (lambda poll: (1, poll, False, set()), False),
        (lambda poll: (1, poll // 2, False, {poll}), False),
        (lambda poll: (1, 1.0, False, set()), True),
        (lambda poll: (1, poll, True, set()), True),
        (lambda poll: (1, poll, False, {"the same task"}), True),
    ],
    ids=["idle", "between short tasks", "silent", "paused", "unable to start a task"],
)
def test_which_workers_count_as_stalled(activity, stalls):
    polls = itertools.count(1)
    fakes = {"worker_activity": lambda _: {"worker": activity(next(polls))}}
    watcher = SearchPlugin("name", "client", patience=3)
    asyncio.run(watcher.start(SimpleNamespace(handlers={})))
    # A scheduler in this process may have given the class a copy of its module's names.
    with mock.patch.dict(SearchPlugin.poll.__globals__, fakes):
        stalled = [bool(watcher.poll([])["stalled"]) for _ in range(5)]
    assert (any(stalled[:2]), stalled[-1]) == (False, stalls)


def test_workers_that_have_all_stalled_are_named(one_worker, patience):
    patience(10)
    one_worker.run(pause)
    (address,) = one_worker.nthreads()
    with pytest.raises(ClusterError, match=f"{address} may be .* paused for lack of memory"):
        map_tasks(abs, [1], name="abs", client=one_worker)


def test_a_fetch_that_never_returns_is_a_loss(one_worker, patience, monkeypatch):
    fetch, fetches = remote._fetch, []

    async def hang_once(future):
        fetches.append(future.key)
        await asyncio.sleep(999 if len(fetches) == 1 else 0)
        return await fetch(future)

    patience(100)
    monkeypatch.setattr(remote, "_fetch", hang_once)
    assert map_tasks(abs, [-1], name="abs", client=one_worker) == [1]
    assert len(fetches) == 2


def test_a_frozen_scheduler_is_an_error(no_workers, patience):
    thaw = threading.Event()
    patience(10)
    no_workers.loop.add_callback(thaw.wait)
    try:
        with pytest.raises(ClusterError, match="scheduler has not answered"):
            map_tasks(abs, [1], name="abs", client=no_workers)
    finally:
        thaw.set()


def test_workers_that_never_come_are_given_up(no_workers, patience):
    with (
        dask.config.set({monitor.NO_WORKERS_SETTING: "50ms"}),
        pytest.raises(ClusterError, match="no worker for 50ms"),
    ):
        map_tasks(abs, [1], name="abs", client=no_workers)


def test_a_port_that_is_no_schedulers_is_named(one_worker, monkeypatch):
    (worker,) = one_worker.nthreads()
    with pytest.raises(InputError, match="that of a worker"), cluster(address=worker):
        pass
    monkeypatch.setattr(clusters, "CONNECT_SECONDS", 0.1)
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(ClusterError, match="does not answer"),
        cluster(address="{}:{}".format(*silent.getsockname())),
    ):
        pass
