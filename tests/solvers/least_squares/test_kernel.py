from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import hadamard

import parsubset
from parsubset.search.incumbents import sizes_of
from parsubset.search.solver import Budget
from parsubset.solvers.least_squares import solver as module
from tests import awkward, exhaustive, kernel, naive

seeded = settings(max_examples=100, deadline=None, derandomize=True, database=None)


def assert_matches_oracle(x, y, top, **options):
    table = parsubset.best_subsets(x, y, top=top, n_jobs=1, **options).table
    model = {name: options[name] for name in options.keys() & {"intercept", "weights"}}
    expected = naive.best_subsets(x, y, top, **model)
    close = {"rel": 1e-6, "abs": 1e-17 * expected[0][0][0]}
    assert table["proven"].all() and table["predictors"].is_unique
    assert set(table["size"]) == set(expected)
    for size, rows in table.groupby("size"):
        best = [rss for rss, _ in expected[size]]
        refits = [naive.fit(x[:, [int(n[1:]) for n in p]], y, **model) for p in rows["predictors"]]
        assert list(rows["rss"]) == pytest.approx(best, **close)
        assert refits == pytest.approx(best, **close)


@seeded
@given(awkward.problems(), st.integers(1, 4), st.booleans(), st.booleans())
def test_table_is_the_naive_oracles(problem, top, intercept, weighted):
    x, y = problem
    weights = np.random.default_rng(0).lognormal(size=len(y)) if weighted else None
    assert_matches_oracle(x, y, top, intercept=intercept, weights=weights)


@pytest.mark.parametrize("fault", awkward.FAULTS)
def test_table_is_the_oracles_where_the_bounds_prune(fault):
    assert_matches_oracle(*awkward.make(1, 40, 13, [fault]), top=2)


@pytest.mark.parametrize(("seed", "k"), [(0, 18), (1, 20), (2, 22), (3, 24), (4, 24)])
@pytest.mark.parametrize("nodes", [3, 10**9])
def test_table_is_the_compiled_oracles(seed, k, nodes):
    x, y = awkward.make(seed, 50, k)
    found = kernel.solve(kernel.solver_for(x, y, top=3, min_size=1), nodes)
    assert kernel.subsets_of(found) == exhaustive.best_subsets(x, y, 3)


def places(rows):
    return zip(sizes_of(rows.models), rows.rank, strict=True)


@seeded
@given(awkward.problems(12, 22), st.integers(1, 3), st.sampled_from([1, 7, 60]))
def test_node_budget_changes_nothing_and_every_stop_has_true_bounds(problem, top, nodes):
    x, y = problem
    problem = kernel.solver_for(x, y, top=top, max_size=5 if len(y) < 25 else None)
    final = kernel.solve(problem)
    optimum = dict(zip(places(final), final.objective, strict=True))
    for outcome in kernel.outcomes(problem, nodes):
        found = kernel.rows_of(problem, outcome)
        best = np.array([optimum[place] for place in places(found)])
        assert (found.lower_bound <= best * (1 + 1e-9) + problem.goal.exact_level).all()
        assert (best <= found.objective * (1 + 1e-9) + problem.goal.exact_level).all()
    inexact = final.objective > problem.goal.exact_level
    assert found.proven.all()
    assert np.array_equal(found.models[inexact], final.models[inexact])
    assert np.array_equal(found.objective[inexact], final.objective[inexact])


def test_more_than_64_predictors_in_any_position():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((300, 130))
    y = x[:, [0, 47, 48, 64, 96, 129]].sum(axis=1) + 0.1 * rng.standard_normal(300)
    result = parsubset.best_subsets(x, y, max_size=6, top=3, n_jobs=1)
    assert result.model(6).predictors == ("x0", "x47", "x48", "x64", "x96", "x129")
    pairs = sorted(naive.fit(x[:, pair], y) for pair in combinations(range(130), 2))
    assert [result.model(2, rank).rss for rank in (1, 2, 3)] == pytest.approx(pairs[:3])


def test_ties_go_to_the_earlier_columns():
    design = hadamard(16).astype(float)
    x, y = design[:, 1:11], design[:, 1:12].sum(axis=1)
    found = kernel.solve(kernel.solver_for(x, y, top=4))
    earliest = [[*combinations(range(10), size)][:4] for size in range(11)]
    assert kernel.subsets_of(found) == [subset for size in earliest for subset in size]


def test_inert_factors_of_an_orthogonal_design_are_not_enumerated():
    design = hadamard(64).astype(float)
    x, y = design[:, 1:41], design[:, 36:42].sum(axis=1)
    result = parsubset.best_subsets(x, y, top=2, n_jobs=1)
    assert result.table["proven"].all() and result.stats.nodes < 5_000
    assert result.model(20, 2).predictors == tuple(
        f"x{i}" for i in [*range(14), 15, *range(35, 40)]
    )


def test_many_repeated_columns_cost_no_more_nodes_and_rank_after_their_originals():
    x, y = awkward.make(3, 100, 25)
    once = parsubset.best_subsets(x, y, top=2, n_jobs=1)
    thrice = parsubset.best_subsets(np.hstack([x, 1 - x, 3 * x]), y, top=2, n_jobs=1)
    assert thrice.stats.nodes <= 2 * once.stats.nodes
    for size in range(1, 26):
        *others, last = once.model(size).predictors
        assert thrice.model(size).predictors == (*others, last)
        assert thrice.model(size, 2).predictors == (*others, f"x{int(last[1:]) + 25}")


def test_an_exact_fit_does_not_enumerate_its_supersets():
    x = np.random.default_rng(0).standard_normal((100, 50))
    result = parsubset.best_subsets(x, x[:, :5].sum(axis=1), top=3, n_jobs=1)
    assert result.table["proven"].all() and result.stats.nodes < 2_000
    assert (result.table.query("size > 5")["rss"] == 0).all()


@pytest.mark.parametrize("gap", [0.01, 0.2])
def test_a_gap_saves_nodes_and_bounds_the_optimum(gap):
    x, y = awkward.make(5, 60, 36)
    solvers = [kernel.solver_for(x, y, top=3, gap=allowed) for allowed in (0, gap)]
    (exact,), (near,) = (kernel.outcomes(solver, 10**9) for solver in solvers)
    optimum = kernel.rows_of(kernel.solver_for(x, y, top=3), exact)
    found = kernel.rows_of(kernel.solver_for(x, y, top=3, gap=gap), near)
    assert near.nodes < exact.nodes
    assert (found.lower_bound <= optimum.objective).all() and (
        optimum.objective <= found.objective
    ).all()
    assert (found.objective <= found.lower_bound * (1 + gap) * (1 + 1e-8)).all()
    assert np.array_equal(found.models[found.proven], optimum.models[found.proven])


def test_a_full_stack_hands_nodes_back_and_loses_nothing(monkeypatch):
    problem = kernel.solver_for(*awkward.make(2, 60, 24), top=2)
    roomy = kernel.solve(problem)
    monkeypatch.setattr(module, "STACK_DOUBLES", 0)
    assert np.array_equal(kernel.solve(problem).models, roomy.models)


def test_sweeping_a_subtree_again_changes_nothing():
    problem = kernel.solver_for(*awkward.make(2, 60, 24), top=5)
    first = next(kernel.outcomes(problem, 20))
    once = problem.sweep(first.incumbents, first.unfinished, Budget())
    twice = problem.sweep(once.incumbents, first.unfinished, Budget())
    assert np.array_equal(once.incumbents, twice.incumbents)
