"""Large values on a cluster: once to each worker, and gone afterwards."""

import gc
import os
import pickle
import signal
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
from distributed import Client

from parsubset.dask_internals import set_handler
from parsubset.parallel.cluster import transfer
from parsubset.parallel.workers import choose_workers, map_tasks
from tests.parallel.searches import PATIENCE, on_loop, wait_until


class Rows:
    """Several pieces' worth of numbers. It notes each process that unpickles it."""

    def __init__(self, log):
        self.log, self.numbers = log, np.arange(transfer.PIECE_BYTES // 3, dtype=float)

    def __setstate__(self, state):
        vars(self).update(state)
        with self.log.open("a") as file:
            print(os.getpid(), file=file)

    def unpickled_by(self):
        return Counter(map(int, self.log.read_text().split()))

    def read(self, index):
        return os.getpid(), self.numbers[-index]


@pytest.fixture
def rows(tmp_path):
    return Rows(tmp_path / "unpickled")


def plugins(client):
    return [name for name in client.cluster.scheduler.plugins if name.startswith("parsubset")]


def copies_on_workers(client):
    def count():
        gc.collect()
        return sum(type(found).__name__ == "Rows" for found in gc.get_objects())

    return sum(client.run(count).values())


def run_items(workers, function, items):
    values = {}
    workers.submit_items("read", function, items)
    wait_until(lambda: values.update(workers.collect_items(0.1)) or len(values) == len(items))
    return [values[index] for index in range(len(items))]


def test_threads_share_the_object_itself(rows):
    assert choose_workers(None, 2).share(rows).value is rows


def test_a_small_value_travels_in_its_handle(client):
    with closing(choose_workers(client, None)) as workers:
        assert pickle.loads(pickle.dumps(workers.share([1, 2]))).value == [1, 2]
        assert not plugins(client)


def test_each_worker_gets_a_value_once_and_drops_it_on_close(client, rows):
    handlers, sent = client.cluster.scheduler.handlers, Counter()
    with closing(choose_workers(client, None)) as workers:
        handle = workers.share(rows)
        assert handle.value is rows and len(pickle.dumps(handle)) < 200
        wait_until(lambda: plugins(client))
        (name,) = plugins(client)
        answer = handlers[name]

        def count(request, **arguments):
            if request == "get":
                sent[arguments["worker"], arguments["piece"]] += 1
            return answer(request, **arguments)

        on_loop(client, set_handler, client.cluster.scheduler, name, count)
        for _ in range(2):
            found = run_items(workers, lambda index: handle.value.read(index), range(1, 21))
            assert [value for _, value in found] == list(rows.numbers[:-21:-1])
        assert copies_on_workers(client) == 2
    assert sent == {(worker, piece): 1 for worker in client.nthreads() for piece in range(3)}
    assert list(rows.unpickled_by().values()) == [1, 1]
    wait_until(lambda: not plugins(client) and not copies_on_workers(client))
    assert name not in handlers


def test_tasks_do_not_gather_on_the_worker_that_has_the_value(client, rows, tmp_path):
    def meet(item):
        handle.value.read(1)
        (tmp_path / f"{item}.here").touch()
        wait_until(lambda: len(list(tmp_path.glob("*.here"))) == 2)
        return os.getpid()

    with closing(choose_workers(client, None)) as workers:
        handle = workers.share(rows)
        run_items(workers, lambda index: handle.value.read(index), [1])
        assert len(set(run_items(workers, meet, [0, 1]))) == 2


def test_a_killed_client_leaves_no_rows_behind(client, start, tmp_path):
    code = """if True:
        import sys, time, numpy
        from parsubset import cluster
        from parsubset.parallel.workers import map_tasks

        class Rows:
            def __init__(self):
                self.numbers = numpy.ones(10**5)

            def __call__(self, item):
                return len(self.numbers)

        with cluster(address=sys.argv[1]) as client:
            def hang(finished):
                finished and (print("sent", flush=True), time.sleep(999))

            map_tasks(Rows(), range(4), name="rows", client=client, on_wait=hang)
    """
    process = start("-c", code, client.scheduler.address)
    assert process.stdout.readline() == "sent\n"
    assert plugins(client) and copies_on_workers(client)
    process.kill()
    process.wait(PATIENCE)
    wait_until(lambda: not plugins(client) and not copies_on_workers(client))


def test_a_function_reaches_the_worker_that_replaces_a_killed_one(make_cluster, rows, tmp_path):
    def read_or_die(index):
        if index == 3 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return rows.read(index)

    with (
        make_cluster(n_workers=1, threads_per_worker=3) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        found = map_tasks(read_or_die, range(1, 13), name="read", client=client)
    assert [value for _, value in found] == list(rows.numbers[:-13:-1])
    assert list(rows.unpickled_by().values()) == [1, 1]
