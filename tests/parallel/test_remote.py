"""Searches on real worker processes. Node budgets make a small problem last many batches."""

import logging
import os
import shutil
import signal
import threading
from functools import partial

import dask
import pandas as pd
import pytest
from distributed import Client, Worker
from threadpoolctl import threadpool_info

from parsubset import ClusterError, InputError, Interrupted, __version__, best_subsets, load
from parsubset.parallel.cluster import monitor, remote
from parsubset.parallel.cluster.serialize import PACKAGE, source_digest
from parsubset.parallel.workers import map_tasks
from tests.parallel.commands import SCHEDULER, WORKER
from tests.parallel.searches import (
    PATIENCE,
    ROOT,
    assert_brackets,
    assert_same,
    header,
    noise,
    undisturbed,
    wait_until,
)

K, TOP, BUDGET = 44, 5, 12


@pytest.fixture
def wanted():
    return undisturbed(K, TOP)


def search(client, **options):
    return best_subsets(*noise(K), top=TOP, client=client, **options)


@pytest.mark.parametrize(("depth", "node_budget"), [(None, 10**9), (0, 100), (3, BUDGET)])
def test_two_processes_give_the_same_table(client, wanted, steer, depth, node_budget):
    batches = []
    steer(node_budget, lambda number, _: batches.append(number))
    assert_same(search(client, depth=depth), wanted)
    assert batches
    wait_until(lambda: not client.cluster.scheduler.tasks)


def test_the_active_client_is_used_unless_threads_are_asked_for(client):
    with Client(client.cluster):
        assert os.getpid() not in map_tasks(lambda _: os.getpid(), [1, 2], name="pid")
        assert map_tasks(lambda _: os.getpid(), [1], name="pid", n_jobs=2) == [os.getpid()]


def test_tasks_return_values_in_order_and_raise_their_own_errors(client):
    def threads(item):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    items = [None, 0, ("sweep", 1), [len, "ab"]]
    assert map_tasks(lambda item: item, items, name="same", client=client) == items
    assert map_tasks(threads, [0], name="blas", client=client) == [{1}]
    with pytest.raises(InputError, match="top must be"):
        map_tasks(lambda top: best_subsets(0, top=top), [0], name="bad", client=client)


def test_ctrl_c_stops_the_searches_on_the_workers(client):
    x, y = noise(200)

    def running():
        return sum(client.run(lambda dask_worker: len(dask_worker.active_keys)).values())

    def interrupt():
        wait_until(running)
        os.kill(os.getpid(), signal.SIGINT)

    workers = set(client.nthreads())
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        map_tasks(lambda _: best_subsets(x, y, n_jobs=1), range(4), name="fold", client=client)
    wait_until(lambda: not running())
    assert set(client.nthreads()) == workers


def test_time_limits_and_resumes_end_in_the_same_table(client, wanted, steer, tmp_path):
    steer(BUDGET)
    stops, time_limit = 0, 0.001
    resume = partial(search, client, checkpoint=tmp_path / "c")
    while not (result := resume(time_limit=time_limit)).stats.finished:
        assert_brackets(result.table, wanted)
        stops, time_limit = stops + 1, 2 * time_limit
    assert stops >= 3
    assert_same(result, wanted)


def test_a_killed_client_resumes_on_other_workers(client, wanted, start, tmp_path):
    path = tmp_path / "c"
    code = f"""if True:
        import os, sys
        from parsubset import cluster
        from parsubset.api import subsets as search
        from tests.parallel.searches import best_subsets, header, noise

        class Doomed(search.Planner):
            def __init__(self, *arguments):
                super().__init__(*arguments, node_budget=1)

            def absorb(self, batch, outcome):
                if header(sys.argv[2])["tasks"] > self.first:
                    os.kill(os.getpid(), 9)
                super().absorb(batch, outcome)

            def split(self, *arguments):
                self.first = self.tasks
                super().split(*arguments)

        search.Planner = Doomed
        with cluster(address=sys.argv[1]) as client:
            best_subsets(*noise({K}), top={TOP}, client=client, checkpoint=sys.argv[2])
    """
    process = start("-c", code, client.scheduler.address, path)
    messages = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == -signal.SIGKILL, messages
    nodes = header(path)["nodes"]
    stopped = search(None, n_jobs=1, time_limit=0, checkpoint=path)
    assert stopped.stats.nodes > nodes > 0
    assert not stopped.stats.finished
    assert_brackets(stopped.table, wanted)
    assert_same(search(client, checkpoint=path), wanted)


def test_the_scheduler_keeps_no_group_for_each_batch(client, steer):
    scheduler, records = client.cluster.scheduler, []

    def count(number, planner):
        spans = list(scheduler.extensions["spans"].spans.values())
        groups = sum(len(span.groups) for span in spans)
        records.append((len(spans), groups, len(scheduler.task_prefixes)))

    steer(BUDGET, count)
    search(client)
    assert len(records) > 15
    assert records[-1] == records[2]


def test_a_shared_scheduler_keeps_its_log_of_other_peoples_messages(make_cluster):
    with (
        make_cluster(n_workers=1, processes=False, worker_class=Worker) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        client.submit(abs, -1, key="theirs").result(PATIENCE)
        assert map_tasks(abs, [-1], name="abs", client=client) == [1]
        wait_until(lambda: "parsubset" not in str(list(cluster.scheduler.plugins)))
        (stream,) = cluster.scheduler.stream_comms.values()
        assert "theirs" in str(list(stream.recent_message_log))


def test_workers_may_die_retire_and_join_late(make_cluster, wanted, steer, monkeypatch):
    events, lost = [], []
    fetch = remote._fetch

    async def watch(future):
        lost.append((value := await fetch(future)) is None)
        return value

    def die_in_next_task(dask_worker):
        dask_worker.executor.submit = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)

    def disturb(number, planner):
        if number == 2:
            client.run(die_in_next_task)
        elif number == 5:
            client.wait_for_workers(2)
            client.retire_workers(list(client.nthreads())[:1])
        events.append(number)

    monkeypatch.setattr(remote, "_fetch", watch)
    steer(BUDGET, disturb)
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        make_cluster(n_workers=2) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        assert_same(search(client), wanted)
    assert any(lost)
    assert len(events) > 5


def test_work_that_is_always_lost_is_given_up(no_workers, monkeypatch, tmp_path):
    async def cancel(future):
        await future.cancel()
        return await fetch(future)

    fetch = remote._fetch
    monkeypatch.setattr(remote, "_fetch", cancel)
    with pytest.raises(ClusterError, match="lost 5 times"):
        search(no_workers, checkpoint=tmp_path / "c")
    assert header(tmp_path / "c")["nodes"] > 0


def on_waiting(monkeypatch, action):
    logger = logging.getLogger("parsubset")
    monkeypatch.setattr(logger, "filters", [lambda r: r.msg != monitor.WAITING or action() or True])


def test_waiting_for_workers_is_said_and_can_be_stopped(no_workers, wanted, caplog, monkeypatch):
    assert_brackets(search(no_workers, time_limit=0.3).table, wanted)
    caplog.clear()
    on_waiting(monkeypatch, lambda: os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(Interrupted):
        search(no_workers)
    assert caplog.text.count("waiting for workers") == 1


def test_a_lost_scheduler_is_an_error(no_workers, monkeypatch):
    on_waiting(monkeypatch, no_workers.cluster.close)
    with pytest.raises(ClusterError, match="connection to the scheduler"):
        search(no_workers)


def test_an_adaptive_cluster_starts_from_nothing(make_cluster, wanted):
    with (
        make_cluster(n_workers=0, processes=False, worker_class=Worker) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        cluster.adapt(minimum=0, maximum=2, interval="50ms")
        assert_same(search(client), wanted)


@pytest.mark.parametrize(
    ("line", "message"),
    [("raise ImportError('none here')", "cannot import"), ("# a change", "with other source")],
)
def test_a_late_worker_without_this_source_is_named(
    no_workers, start, monkeypatch, tmp_path, line, message
):
    shutil.copytree(PACKAGE, tmp_path / "parsubset")
    with (tmp_path / "parsubset" / "__init__.py").open("a") as file:
        print(line, file=file)
    monkeypatch.chdir(tmp_path)
    on_waiting(monkeypatch, lambda: start(*WORKER, no_workers.scheduler.address))
    with pytest.raises(ClusterError, match=f"a worker on .*{message}.*install .*{__version__}"):
        search(no_workers)


def test_the_digest_ignores_line_ends_and_hidden_files(tmp_path, monkeypatch):
    copy = shutil.copytree(PACKAGE, tmp_path / "parsubset")
    (copy / ".backup.py").write_text("1")
    (copy / "__init__.py").write_bytes(
        (PACKAGE / "__init__.py").read_bytes().replace(b"\n", b"\r\n")
    )
    digest = source_digest()
    monkeypatch.setattr("parsubset.parallel.cluster.serialize.PACKAGE", copy)
    assert source_digest.__wrapped__() == digest


def test_the_command_joins_a_scheduler_by_its_address(client, start, wanted, tmp_path):
    x, y = noise(K)
    pd.DataFrame(x).add_prefix("x").assign(y=y).to_csv(tmp_path / "data.csv", index=False)
    scheduler = client.cluster.scheduler
    before = scheduler.n_tasks
    command = ("-c", "from parsubset.cli import main; main()", "search", tmp_path / "data.csv")
    options = ("--target=y", f"--top={TOP}", "--depth=2", "--output", tmp_path / "found.json")
    process = start(*command, *options, "--address", scheduler.address.removeprefix("tcp://"))
    assert "Traceback" not in process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 0
    assert_same(load(tmp_path / "found.json"), wanted)
    assert scheduler.n_tasks > before


def test_the_scheduler_needs_no_parsubset(start, wanted, monkeypatch, tmp_path):
    (tmp_path / "parsubset.py").write_text("raise ImportError('none here')")
    file = tmp_path / "scheduler.json"
    monkeypatch.chdir(tmp_path)
    start(*SCHEDULER, "--scheduler-file", file)
    monkeypatch.chdir(ROOT)
    start(*WORKER, "--scheduler-file", file)
    with Client(scheduler_file=str(file), set_as_default=False) as client:
        assert_same(search(client), wanted)
        large = bytes(remote.LARGE_BYTES)
        assert map_tasks(large.count, [0], name="count", client=client) == [len(large)]


def test_a_bad_client_is_refused(no_workers):
    with pytest.raises(InputError, match="client is a LocalCluster"):
        search(no_workers.cluster)
    with pytest.raises(InputError, match="client is a str"):
        map_tasks(len, [], name="none", client="tcp://127.0.0.1:1")
    no_workers.close()
    with pytest.raises(InputError, match="client is closed"):
        search(no_workers)
