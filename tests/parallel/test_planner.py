from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest

from parsubset import InputError, best_subsets
from parsubset.parallel import run
from parsubset.parallel.graph import FAN_IN, MERGE, batch_graph
from parsubset.parallel.planner import Planner, TaskSizing
from parsubset.parallel.shared import Shared
from parsubset.parallel.stop import Stop
from parsubset.parallel.tasks import merge, work
from parsubset.search.incumbents import SCORE, sizes_of
from parsubset.search.solver import Budget
from tests import kernel, naive
from tests.parallel.searches import assert_brackets, assert_same, noise, undisturbed


@pytest.mark.parametrize("node_budget", [5, 40, 10**9])
@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("depth", [None, 0, 1, 4, 64])
def test_the_table_is_the_same_for_any_depth_threads_and_budget(steer, depth, n_jobs, node_budget):
    wanted = undisturbed(34, 5)
    steer(node_budget)
    assert_same(best_subsets(*noise(34), top=5, depth=depth, n_jobs=n_jobs), wanted)


def test_many_small_tasks_find_what_the_oracle_finds(steer):
    x, y = noise(12)
    steer(1)
    result = best_subsets(x, y, top=20, depth=1, n_jobs=2)
    wanted = [columns for rows in naive.best_subsets(x, y, 20).values() for _, columns in rows]
    assert result.table["predictors"].tolist() == [tuple(f"x{c}" for c in s) for s in wanted]
    assert result.stats.tasks > 10


@pytest.mark.parametrize("seed", range(4))
def test_batches_may_be_lost_or_overtaken_while_workers_come_and_go(seed):
    rng = np.random.default_rng(seed)
    problem = kernel.solver_for(*noise(36), top=4)
    alone, planner = Planner(problem), Planner(problem, depth=2, node_budget=10)
    alone.sweep_here(Budget())
    truth = alone.ranked()
    best = truth.objective[truth.rank == 1]
    while not planner.finished:
        while planner.next_batch(TaskSizing.of_cluster(int(rng.integers(1, 100)))):
            pass
        batch = planner.running[rng.integers(len(planner.running))]
        if rng.random() < 0.3:
            planner.put_back(batch)
        else:
            planner.absorb(batch, merge(*(work(batch.settings, chunk) for chunk in batch.chunks)))
        now = planner.ranked()
        first = now.rank == 1
        assert (now.lower_bound[first] <= best[sizes_of(now.models[first])] * (1 + 1e-12)).all()
    assert (planner.ranked().models == truth.models).all()


def test_heaps_merge_in_a_tree_of_tasks():
    planner = Planner(kernel.solver_for(*noise(60), top=5), depth=8)
    planner.split(Budget(), slots=20)
    batch = planner.next_batch(TaskSizing(20, 20, shortest=0.1, longest=1))
    graph, last = batch_graph(batch)
    merges = [task for key, task in graph.items() if key[0] == MERGE]
    assert len(batch.chunks) == 20
    assert [len(task.dependencies) for task in merges] == [FAN_IN, FAN_IN, 4, 3]
    assert last == merges[-1].key


def test_a_task_splits_its_chunk_for_idle_slots_within_its_budget():
    planner = Planner(kernel.solver_for(*noise(110)))
    batch = planner.next_batch(TaskSizing.of_cluster(256))
    settings = batch.settings._replace(budget=Budget(nodes=200))
    outcomes = [work(settings, chunk) for chunk in batch.chunks]
    assert max(outcome.unfinished.number for outcome in outcomes) > 20
    assert max(outcome.nodes for outcome in outcomes) == 200


def test_open_subtrees_do_not_pile_up(steer):
    counts = []

    def count(number, planner):
        counts.append(planner.open_subtrees().number)
        if number == 300:
            raise TimeoutError

    steer(30, count)
    with pytest.raises(TimeoutError):
        best_subsets(*noise(120), n_jobs=2)
    assert max(counts) < 4 * 120


@pytest.mark.parametrize("gap", [0.01, 0.2])
def test_a_gap_gives_true_bounds(steer, gap):
    wanted = undisturbed(44, 3)
    steer(20)
    table = best_subsets(*noise(44), top=3, gap=gap, n_jobs=2).table
    assert_brackets(table, wanted)
    assert (table["rss"] <= table["lower_bound"] * (1 + gap) * (1 + 1e-9)).all()


@pytest.mark.parametrize("time_limit", [0, 0.5])
def test_a_time_limit_gives_a_model_of_every_size(time_limit, monkeypatch):
    monkeypatch.setattr(run, "DIVE_SECONDS", np.inf)
    result = best_subsets(*noise(200), time_limit=time_limit)
    assert not result.stats.finished
    assert result.table["size"].tolist() == list(range(201))
    assert not result.table["proven"].all()


def test_each_band_of_a_likelihood_search_gets_its_models_from_one_node(monkeypatch):
    monkeypatch.setattr(run, "DIVE_SECONDS", np.inf)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 60))
    y = rng.logistic(size=2000) < 0.4 * x[:, :40].sum(axis=1)
    result = best_subsets(x, y, family="binomial", time_limit=0)
    assert result.table["size"].tolist() == list(range(61)) and result.stats.nodes < 60
    truth = best_subsets(x[:, :40], y, family="binomial", min_size=40).table["deviance"].item()
    assert result.table["deviance"][40] <= truth + 1e-6


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2", True])
def test_bad_n_jobs_is_refused(n_jobs):
    with pytest.raises(InputError, match="n_jobs"):
        best_subsets(*noise(3), n_jobs=n_jobs)


def test_the_easy_sizes_of_a_hopeless_search_are_proven():
    x, y = noise(200)
    table = best_subsets(x, y, time_limit=4, n_jobs=1).table.set_index("size")
    small = best_subsets(x, y, max_size=3, n_jobs=1).table
    assert table["proven"][[0, 1, 2, 3, 198, 199, 200]].all() and not table["proven"][100]
    assert table["predictors"][:4].tolist() == small["predictors"].tolist()


def test_taking_the_easiest_sizes_first_proves_them_first_and_changes_nothing():
    solver = kernel.solver_for(*noise(50), top=2)
    planner, order = Planner(solver, node_budget=20), []
    planner.easiest_first = True
    while not planner.finished:
        batch = planner.next_batch(TaskSizing.of_threads(1))
        planner.absorb(batch, work(batch.settings, batch.chunks[0]))
        order += [
            size for size in np.flatnonzero(planner.unexplored() == np.inf) if size not in order
        ]
    assert max(order.index(3), order.index(47)) < order.index(25)
    assert np.array_equal(planner.ranked().models, kernel.solve(solver).models)


@pytest.mark.parametrize(("needed", "turn"), [(55, 90), (85, 90), (140, 75), (170, 50), (900, 10)])
def test_a_time_limit_keeps_the_quickest_order_while_the_search_may_end(needed, turn):
    now = 0
    forecast = SimpleNamespace(dive=float, rough_nodes=lambda: needed - now, seconds=float)
    hurry = run._Hurry(Planner(kernel.solver_for(*noise(12))), Stop(100, lambda: now), forecast)
    for now in range(100):
        assert hurry.is_needed(slots=100) == (now >= turn)


def logistic_planner(columns):
    rng = np.random.default_rng(1)
    x = rng.standard_normal((200, columns))
    y = x[:, ::2].sum(axis=1) / 2 + rng.logistic(size=200) > 0
    return Planner(kernel.solver_for(x, y, family="binomial", criterion="aic"))


def first_models_of_many_workers(planner):
    """The incumbents that the first task would get, or None if there is none."""
    given = []

    def submit(batch):
        given.append(batch.settings.incumbents)
        raise InterruptedError

    sizing = TaskSizing.of_cluster(run.FEW_SLOTS + 1)
    workers = SimpleNamespace(share=Shared, sizing=lambda: sizing, submit=submit)
    with suppress(InterruptedError):
        run.drive(planner, workers, Stop())
    return given[0] if given else None


def test_many_workers_start_from_models_as_good_as_a_short_sweep_finds(monkeypatch):
    monkeypatch.setattr(run, "IMPROVE_SECONDS", np.inf)
    monkeypatch.setattr(run, "SPLIT_SECONDS", 0)
    alone = logistic_planner(50)
    alone.sweep_here(Budget(nodes=run.SCOUTING_NODES))
    given = first_models_of_many_workers(logistic_planner(50))
    assert given[:, 0, SCORE].min() <= alone.incumbents[:, 0, SCORE].min() * (1 + 1e-9)


def test_a_search_may_end_before_many_workers_get_any_of_it(monkeypatch):
    monkeypatch.setattr(run, "IMPROVE_SECONDS", np.inf)
    planner = logistic_planner(8)
    assert first_models_of_many_workers(planner) is None
    assert planner.ranked().proven.all()
    assert (planner.ranked().models == kernel.solve(planner.solver).models).all()
