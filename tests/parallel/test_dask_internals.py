"""Each test names something undocumented that `dask_internals.py` needs of Dask.

If one fails after an upgrade, that module is the place to mend.
"""

import io
import logging
import os
from unittest import mock

import pytest
from distributed import Client, Status, Worker, get_worker

from parsubset import dask_internals as internals
from tests.parallel.searches import PATIENCE, on_loop, wait_until


@pytest.fixture(scope="module")
def client(make_cluster):
    """Its scheduler and its worker are in this process."""
    with (
        make_cluster(n_workers=1, processes=False, worker_class=Worker) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def scheduler(client):
    return client.cluster.scheduler


@pytest.fixture
def worker(client):
    return client.cluster.workers[0]


def test_a_clients_id_shows_the_process_that_made_it(client, monkeypatch):
    assert not internals.is_inherited(client)
    child = os.getpid() + 1
    with monkeypatch.context() as patch:
        patch.setattr(os, "getpid", lambda: child)
        assert internals.is_inherited(client)


def test_a_task_knows_that_it_is_on_a_worker(client):
    assert client.submit(lambda: internals.on_worker()).result(PATIENCE)
    assert not internals.on_worker()


def test_a_task_can_leave_its_slot_twice_and_others_need_not(client):
    def wait_for_a_task():
        with internals.leave_task_slot(), internals.leave_task_slot():
            return get_worker().executor.submit(abs, -1).result(PATIENCE)

    internals.leave_task_slot().close()
    assert client.submit(wait_for_a_task).result(PATIENCE) == 1


def test_a_running_task_can_see_that_it_was_cancelled(client, tmp_path):
    def task():
        cancelled = internals.cancellation_check()
        (tmp_path / f"at first {cancelled()}").touch()
        wait_until(cancelled)
        (tmp_path / "then").touch()

    future = client.submit(task)
    wait_until((tmp_path / "at first False").exists)
    future.release()
    wait_until((tmp_path / "then").exists)
    assert len(list(tmp_path.iterdir())) == 2


def test_clients_and_workers_reach_a_handler_on_the_scheduler(client, scheduler, worker):
    def ask(owner):
        request = internals.ask_scheduler(owner, "echo", word=b"a")
        return internals.run_on_loop(owner, request).result(PATIENCE)

    internals.set_handler(scheduler, "echo", lambda word: word)
    assert [ask(client), ask(worker)] == [b"a", b"a"]
    internals.set_handler(scheduler, "echo", None)
    assert ask(worker) is None


def test_the_scheduler_can_send_a_worker_a_message(client, scheduler, worker):
    words = []
    internals.on_message(worker, "say", lambda word: words.append(word))
    for address in ("tcp://127.0.0.1:1", worker.address):
        on_loop(client, internals.tell_worker, scheduler, address, "say", word="a")
    wait_until(lambda: words)
    assert words == ["a"]


def test_the_scheduler_knows_each_workers_activity(client, scheduler, worker):
    def activity():
        return on_loop(client, internals.worker_activity, scheduler)[worker.address]

    wait_until(lambda: not scheduler.tasks)
    threads, seen, paused, unstarted = activity()
    assert (threads, paused, unstarted) == (1, False, set())
    wait_until(lambda: activity()[1] > seen)
    with mock.patch.dict(worker.stream_handlers, {"compute-task": lambda **_: None}):
        ignored = client.submit(abs, -4)
        wait_until(lambda: activity()[3] == {ignored.key})
        ignored.release()
        wait_until(lambda: not activity()[3])
    worker.memory_manager.memory_pause_fraction = False
    for status in (Status.paused, Status.running):
        on_loop(client, setattr, worker, "status", status)
        wait_until(lambda status=status: activity()[2] == (status == Status.paused))


def test_the_scheduler_knows_what_a_result_waits_for(client, scheduler, worker):
    def waits(future, addresses):
        return on_loop(client, internals.waits_for, scheduler, future.key, addresses)

    done = client.submit(abs, -2)
    done.result(PATIENCE)
    assert waits(done, [worker.address]) and not waits(done, [])
    nowhere = client.submit(abs, -3, workers=["tcp://127.0.0.1:1"])
    after = client.submit(abs, nowhere)
    wait_until(lambda: waits(after, []))


def test_a_clients_copies_of_its_messages_can_be_dropped(client):
    def trim():
        internals.trim_client_log(client)
        return len(log)

    log = client.scheduler_comm.recent_message_log
    client.submit(abs, -5).result(PATIENCE)
    assert log and not on_loop(client, trim)


def test_a_server_says_what_it_is(client, worker):
    def kind(address):
        return internals.run_on_loop(client, internals.server_type(address)).result(PATIENCE)

    assert [kind(client.scheduler.address), kind(worker.address)] == ["Scheduler", "Worker"]


def test_logs_can_be_silenced(monkeypatch):
    log, logger = io.StringIO(), logging.getLogger("distributed")
    monkeypatch.setattr(logger, "handlers", [logging.StreamHandler(log)])
    with internals.quiet_logs():
        logger.error("hidden")
    logger.error("shown")
    assert log.getvalue() == "shown\n"


def test_a_cluster_shows_its_workers_and_how_far_it_adapts(make_cluster):
    with (
        make_cluster(n_workers=0, processes=False, worker_class=Worker) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        cluster.sync(internals.submit_jobs, cluster, 2)
        assert internals.registered_names(cluster) == {"0", "1"}
        assert internals.submitted_jobs(cluster) == {}
        assert internals.adaptive_range(client) == (0, 0)
        cluster.adapt(minimum=2, maximum=3)
        assert internals.adaptive_range(client) == (2, 3)
