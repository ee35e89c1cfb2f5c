"""y is a + 2b and the weight is c in every row, so one wrong pair shows."""

import multiprocessing
from contextlib import ExitStack

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_client, worker_client

from parsubset.design.arguments import parse_arguments
from parsubset.design.preparing import prepare
from parsubset.errors import InputError
from parsubset.families.gaussian import Gaussian

ROWS = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (400, 3)), columns=["a", "b", "c"])
ROWS = ROWS.assign(y=ROWS.a + 2 * ROWS.b, w=ROWS.c, key=range(400), group=np.arange(400) % 7)
X = ["a", "b", "c"]


def lazy(rows=ROWS):
    return dd.from_pandas(rows, npartitions=4)


def merged(**options):
    right = ROWS[["key", "y"]].sample(frac=1, random_state=1).reset_index(drop=True)
    return lazy(ROWS.drop(columns="y")).merge(lazy(right), **options)


SHUFFLED = {
    "merge": merged,
    "merge by tasks": lambda: merged(shuffle_method="tasks"),
    "broadcast merge": lambda: merged(broadcast=True),
    "shuffle": lambda: lazy().shuffle("group", ignore_index=True),
    "sort with ties": lambda: lazy().sort_values("group").reset_index(drop=True),
    "index with ties": lambda: lazy().set_index("group"),
    "filtered merge": lambda: (rows := merged())[rows.a > 3],
}
IN_ORDER = {
    "sample": lambda: lazy().sample(frac=1),
    "filter that empties a block": lambda: lazy().loc[lambda rows: rows.key > 150],
    "persisted merge": lambda: merged().persist(),
}
OWN = {"own shuffle": lambda: lazy().map_partitions(lambda rows: rows.sample(frac=1))}


def source(x, y, weights=None, client=None):
    return parse_arguments(x, y, None, weights, None, True, Gaussian(), client).source


def assert_paired(rows, count):
    def mismatches(block):
        a, b, c = block.x.numbers(block.x.names).T
        y, weights = (table.numbers(table.names)[:, 0] for table in (block.y, block.weights))
        return np.array([len(y), (y != a + 2 * b).sum(), (weights != c).sum()])

    for one in rows, rows.in_memory():
        assert one.fold(mismatches, np.add).tolist() == [count, 0, 0]


@pytest.fixture(scope="module")
def client():
    local = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **local) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize("name", SHUFFLED | IN_ORDER | OWN)
def test_columns_of_one_frame_stay_paired(name):
    rows = (SHUFFLED | IN_ORDER | OWN)[name]()
    assert_paired(source(rows[X], rows.y, 1 * rows.w), len(rows.compute()))


@pytest.mark.parametrize("name", IN_ORDER)
@pytest.mark.parametrize("lengths", [None, True])
def test_arrays_of_one_frame_stay_paired(name, lengths):
    rows = IN_ORDER[name]()
    x, y = rows[X].to_dask_array(lengths), rows.y.to_dask_array(lengths)
    assert_paired(source(x, y, rows.w), len(rows))


def test_columns_of_one_array_stay_paired_after_a_merge():
    table = merged()[[*X, "y", "w"]].to_dask_array(lengths=True)
    assert_paired(source(table[:, :3], table[:, 3].rechunk(70), table[:, 4]), 400)


@pytest.mark.parametrize("name", SHUFFLED)
def test_rows_that_are_shuffled_apart_are_refused(name):
    rows = SHUFFLED[name]()
    for x, y in [
        (rows[X].values, rows.y.values),
        (rows[X], rows.y.values),
        (rows[X], rows.y.compute()),
        (rows[X].compute(), rows.y),
    ]:
        with pytest.raises(InputError, match=r"rows of X and y go together.*persist"):
            prepare(x, y)
    with pytest.raises(InputError, match="X and weights"):
        prepare(rows[[*X, "y"]], "y", weights=ROWS.w.to_numpy())


def test_frames_that_are_sorted_apart_are_paired_by_a_unique_index():
    other = lazy(ROWS.sample(frac=1, random_state=0).reset_index(drop=True)).set_index("key")
    rows = lazy(ROWS.sample(frac=1, random_state=1).reset_index(drop=True)).set_index("key")
    assert_paired(source(rows[X], other.y.repartition(npartitions=3), ROWS.w), 400)


def test_columns_of_a_parquet_folder_stay_paired(tmp_path):
    dd.from_pandas(ROWS, npartitions=8).to_parquet(tmp_path)
    rows = dd.read_parquet(tmp_path)  # Dask joins more files into a block for fewer columns
    assert_paired(source(rows[X], rows.y, rows.w), 400)
    assert_paired(source(rows[X].values, rows.y.values, rows.w), 400)


def test_blocks_of_any_lengths_are_cut_again():
    x = da.from_array(ROWS[X].to_numpy(), chunks=((0, 150, 0, 250, 0), 3))
    y = da.from_array(ROWS.y.to_numpy(), chunks=((100, 0, 50, 1, 249, 0),))
    assert_paired(source(x, y, lazy().w), 400)
    assert_paired(source(ROWS[X], y, lazy().w), 400)


def test_factors_and_names_survive_in_memory():
    rows = lazy(ROWS.assign(group=ROWS.key // 100)).astype({"group": "category"})
    head = source(rows[["a", "group"]], rows.y).in_memory().head
    assert head.x.cells("group").cat.categories.tolist() == [0, 1, 2, 3]
    assert (head.x.names, head.y.names, head.weights) == (("a", "group"), ("y",), head.x)


def count_rows():
    rows = merged()
    design = prepare(rows[X], rows.y)
    assert design.encoding.transform(lazy()).shape == (400, 3)
    return design.reduction.n


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("parent_uses", ["nothing", "threads", "a client"])
def test_a_forked_child_can_reduce_and_predict(client, parent_uses):
    lazy().compute()  # starts Dask's own threads, which the child lacks
    with ExitStack() as stack:
        if parent_uses == "threads":
            stack.enter_context(dask.config.set(scheduler="threads"))
        elif parent_uses == "a client":
            stack.enter_context(Client(client.cluster))
        child = multiprocessing.get_context("fork").Process(target=count_rows)
        child.start()
        child.join(60)
        child.kill()
    assert child.exitcode == 0


@pytest.mark.parametrize("method", [None, "p2p"])
def test_a_given_client_does_the_work(client, method):
    rows = merged(shuffle_method=method)
    client.cluster.scheduler.transition_log.clear()
    assert_paired(source(rows[X], rows.y, rows.w, client), 400)
    keys = " ".join(str(step[0]) for step in list(client.cluster.scheduler.transition_log))
    assert "reduce-merge" in keys
    assert "diskshuffle" not in keys
    with pytest.raises(InputError, match="go together"):
        source(rows[X].values, rows.y.values, None, client)


def test_a_task_does_not_wait_for_its_own_worker(client):
    def task():
        with get_client().as_current():
            return count_rows()

    assert client.submit(task).result(timeout=60) == 400


def test_a_task_frees_its_slot_while_the_cluster_reduces_persisted_rows(client):
    def task():
        with worker_client() as own:
            rows = own.persist(lazy())
        return prepare(rows[X], rows.y).reduction.n

    assert client.submit(task).result(timeout=60) == 400
