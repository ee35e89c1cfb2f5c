import os
import signal
import threading
import time
from concurrent.futures import Future

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from parsubset import Interrupted, best_subsets
from parsubset.parallel import progress
from parsubset.parallel.planner import Planner
from parsubset.parallel.pool import Completions
from parsubset.parallel.stop import as_task
from parsubset.parallel.tasks import SweepSettings, work
from parsubset.parallel.workers import map_tasks
from parsubset.search.solver import Budget
from tests import kernel
from tests.parallel.searches import (
    PATIENCE,
    assert_brackets,
    assert_same,
    header,
    noise,
    undisturbed,
)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_the_work(tmp_path, steer, number):
    wanted, handler = undisturbed(44, 3), signal.getsignal(number)
    steer(5, lambda batch, _: batch == 3 and os.kill(os.getpid(), number))
    with pytest.raises(Interrupted) as caught:
        best_subsets(*noise(44), top=3, checkpoint=tmp_path / "c")
    result = caught.value.result
    assert not result.stats.finished
    assert_brackets(result.table, wanted)
    assert header(tmp_path / "c")["nodes"] == result.stats.nodes
    assert signal.getsignal(number) is handler
    steer(10**9)
    assert_same(best_subsets(*noise(44), top=3, checkpoint=tmp_path / "c"), wanted)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_the_searches_inside_tasks(steer, n_jobs):
    running, ended, once = threading.Barrier(n_jobs), threading.Semaphore(0), threading.Lock()

    def interrupt(batch, planner):
        if batch == 1 and running.wait(PATIENCE) == 0 and once.acquire(blocking=False):
            os.kill(os.getpid(), signal.SIGINT)

    def endless(item):
        try:
            best_subsets(*noise(200), n_jobs=1)
        finally:
            ended.release()

    steer(100, interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        map_tasks(endless, range(5), name="endless", n_jobs=n_jobs)
    assert caught.value.result == [None] * 5
    assert all(ended.acquire(timeout=PATIENCE) for _ in range(n_jobs))


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_a_wait_ends_though_a_signal_outlasts_it():
    completions, future = Completions(), Future()
    completions.add("late", future)
    rescue = threading.Timer(PATIENCE / 10, future.set_result, [None])
    usual = signal.signal(signal.SIGUSR1, lambda *_: time.sleep(0.6))
    sender = threading.Timer(0.1, signal.pthread_kill, [threading.get_ident(), signal.SIGUSR1])
    rescue.start()
    sender.start()
    ended = list(completions.wait(0.5))
    rescue.cancel()
    sender.join()
    signal.signal(signal.SIGUSR1, usual)
    assert not ended


def test_a_sweep_that_nobody_waits_for_ends_early():
    planner = Planner(kernel.solver_for(*noise(200)))
    endless = SweepSettings(planner.handle, planner.incumbents, Budget(), depth=1, pieces=0)
    assert as_task(lambda: True, work, endless, planner.waiting).unfinished.number


def test_ctrl_c_does_not_wait_for_the_compiler(tmp_path, start):
    code = "from tests.parallel.searches import *; best_subsets(*noise(200))"
    process = start("-c", code, NUMBA_CACHE_DIR=str(tmp_path))
    assert "compiling" in process.stderr.readline()
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=PATIENCE)[1].endswith("KeyboardInterrupt\n")
    # Python forgets to re-raise the signal if another thread runs `exec` as it exits.
    assert process.returncode in (-signal.SIGINT, 1)
    assert not list(tmp_path.rglob("*.nbc"))


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_tasks_keep_their_order_and_have_one_blas_thread(n_jobs):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    items = [None, ("task", 1), [len, "ab"], "name"]
    with threadpool_limits(2):
        before = threads()
        found = map_tasks(lambda item: (item, threads()), items, name="name", n_jobs=n_jobs)
        assert threads() == before
    assert found == [(item, {1}) for item in items]
    assert map_tasks(len, [], name="name", n_jobs=n_jobs) == []


def test_the_bar_shows_sizes_proven_and_the_gap(capsys):
    best_subsets(*noise(20), progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert "20/20 sizes proven" in err
    assert "gap 0.0%" in err
    best_subsets(*noise(20))
    assert capsys.readouterr() == ("", "")


def test_a_hopeless_search_gets_advice_once(capsys, steer, monkeypatch):
    monkeypatch.setattr(progress, "LONG_SECONDS", 0.0)
    monkeypatch.setattr(progress, "REFRESH_SECONDS", 0.0)
    steer(100, lambda batch, _: batch == 5 and os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(Interrupted):
        best_subsets(*noise(200), progress=True)
    assert capsys.readouterr().err.count("These would shorten it") == 1


@pytest.mark.parametrize(("k", "hint"), [(200, "a criterion"), (6000, "a ridge penalty")])
def test_a_long_search_says_in_the_log_how_far_it_is(caplog, steer, monkeypatch, k, hint):
    monkeypatch.setattr(progress, "LONG_SECONDS", 0.0)
    steer(3, lambda batch, _: batch == 5 and os.kill(os.getpid(), signal.SIGINT))
    table = np.random.default_rng(0).normal(size=(300, k + 1))
    with pytest.raises(Interrupted):
        best_subsets(table[:, 1:], table[:, 0], max_size=20)
    assert "sizes proven" in caplog.text and "max_size" not in caplog.text
    assert "inf" not in caplog.text and "gap 100" not in caplog.text
    assert f"These would shorten it: {hint}" in caplog.text
