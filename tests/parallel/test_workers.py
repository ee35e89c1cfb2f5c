"""Choosing workers, and `map_tasks` on threads and on a cluster."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import dask
import pytest
from distributed import Client, get_client, worker_client
from threadpoolctl import threadpool_info, threadpool_limits

from parsubset import InputError, Interrupted, best_subsets
from parsubset.parallel.blas import one_blas_thread
from parsubset.parallel.stop import Stop
from parsubset.parallel.workers import choose_workers, map_tasks
from tests.parallel.searches import PATIENCE, assert_same, noise, undisturbed, wait_until

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture(autouse=True)
def as_on_a_terminal():
    """Under nohup, the tests would inherit an ignored SIGHUP."""
    usual = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, usual)


@pytest.fixture(params=["one thread", "two threads", "client"])
def where(request):
    if request.param == "client":
        return {"client": request.getfixturevalue("client")}
    return {"n_jobs": 1 if request.param == "one thread" else 2}


def in_a_forked_child(function):
    child = multiprocessing.get_context("fork").Process(target=function, daemon=True)
    child.start()
    child.join(PATIENCE)
    return child.exitcode


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize(("n_jobs", "threads"), [(None, 6), (-1, 6), (-2, 5), (-9, 1), (8, 8)])
def test_n_jobs_counts_as_in_scikit_learn(monkeypatch, n_jobs, threads):
    monkeypatch.setattr("dask.system.cpu_count", lambda: 6)
    assert choose_workers(None, n_jobs).sizing().slots == threads


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_keeps_the_finished_items(where, name):
    number = getattr(signal, name)
    x, y = noise(200)
    handler = signal.getsignal(number)

    def endless_from_the_third(item):
        try:
            return item if item < 2 else best_subsets(x, y, n_jobs=1)
        except Interrupted:
            return "a part of a result"

    def interrupt(finished):
        if finished == 2 and signal.getsignal(number) is not handler:
            os.kill(os.getpid(), number)

    with pytest.raises(Interrupted) as caught:
        map_tasks(endless_from_the_third, range(3), name="fold", on_wait=interrupt, **where)
    assert caught.value.result == [0, 1, None]
    assert signal.getsignal(number) is handler


def test_a_signal_does_not_wait_for_an_item_that_cannot_be_stopped():
    started, release = [], threading.Event()

    def block(item):
        started.append(item)
        os.kill(os.getpid(), signal.SIGTERM)
        release.wait(PATIENCE)

    with pytest.raises(Interrupted) as caught:
        map_tasks(block, range(3), name="block", n_jobs=1)
    release.set()
    wait_until(lambda: "parsubset-task" not in [t.name for t in threading.enumerate()])
    assert (caught.value.result, started) == ([None] * 3, [0])


def test_an_ignored_hangup_stays_ignored():
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    assert map_tasks(lambda _: os.kill(os.getpid(), signal.SIGHUP) or 1, [0], name="hup") == [1]


def test_on_wait_is_called_while_nothing_ends_and_at_the_end(where, tmp_path):
    counts, go = [], tmp_path / "go"

    def report(finished):
        counts.append(finished)
        if len(counts) == 2:
            go.touch()

    map_tasks(lambda _: wait_until(go.exists), range(3), name="wait", on_wait=report, **where)
    assert counts[:2] == [0, 0] and counts[-1] == 3 and counts == sorted(counts)


def test_blas_is_restored_by_the_last_of_overlapping_tasks():
    wait_until(lambda: "parsubset-task" not in [t.name for t in threading.enumerate()])
    with threadpool_limits(2):
        before = blas_threads()
        first, second = one_blas_thread(), one_blas_thread()
        first.close()
        assert blas_threads() == {1}
        second.close()
        assert blas_threads() == before


def test_a_forked_child_has_threads_of_its_own(steer):
    def work():
        assert_same(best_subsets(*noise(34), top=3, depth=1, n_jobs=2), undisturbed(34, 3))
        assert map_tasks(abs, [-1, -2, -3], name="abs", n_jobs=2) == [1, 2, 3]

    steer(50)
    work()
    assert in_a_forked_child(work) == 0


def test_a_forked_child_does_not_use_its_parents_client(client):
    def work():
        assert map_tasks(lambda _: os.getpid(), [0], name="pid") == [os.getpid()]
        assert_same(best_subsets(*noise(34), top=3, depth=1), wanted)
        with pytest.raises(InputError, match="forked"):
            map_tasks(abs, [0], name="abs", client=active)

    wanted = undisturbed(34, 3)
    with Client(client.cluster) as active:
        assert in_a_forked_child(work) == 0


def test_a_child_forked_during_a_search_can_be_terminated():
    with Stop().on_signals():
        assert in_a_forked_child(lambda: os.kill(os.getpid(), signal.SIGTERM)) == -signal.SIGTERM


def test_a_task_that_fills_its_cluster_can_search_and_map(client):
    x, y = noise(34)

    def task(kind):
        dask.delayed(len)("this gives the worker a default client").compute()

        def work(**where):
            assert map_tasks(abs, [-1, -2], name="abs", **where) == [1, 2]
            return best_subsets(x, y, top=3, depth=1, **where)

        if kind == "default":
            assert choose_workers(None, None).sizing().slots == 1
            return work()
        if kind == "thread":
            return ThreadPoolExecutor(1).submit(work).result()
        if kind == "client":
            return work(client=get_client())
        with worker_client() as seceded:
            return work(client=seceded)

    for kind in ("default", "thread", "client", "seceded"):
        tasks = [client.submit(task, kind, workers=[w], pure=False) for w in client.nthreads()]
        for future in tasks:
            assert_same(future.result(PATIENCE), undisturbed(34, 3))
