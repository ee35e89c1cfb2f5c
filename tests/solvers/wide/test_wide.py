"""What only many columns bring out. tests/solvers/test_families.py holds it against enumeration."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from parsubset import InputError, best_subsets
from parsubset.design.preparing import prepare
from parsubset.fitting.columns import Columns
from parsubset.solvers import choice
from parsubset.solvers.wide import solver as module
from tests import kernel, naive_likelihood


def genotypes(n, k):
    rng = np.random.default_rng(0)
    x = (rng.random((n, k)) < 0.1).astype(np.int8)
    return x, x[:, [7, 3000, k - 1]].sum(axis=1) + 0.2 * rng.standard_normal(n)


@pytest.mark.parametrize("family", ["gaussian", *naive_likelihood.FAMILIES])
@pytest.mark.parametrize("slots", [2, 400])
def test_the_dense_and_the_wide_solver_agree_however_small_the_working_set(
    family, slots, monkeypatch
):
    monkeypatch.setattr(module, "SPARE_SLOTS", slots)
    monkeypatch.setattr(module, "SLOTS_PER_COLUMN", 2)
    data = naive_likelihood.make(5, family, 50, 45, [naive_likelihood.repeated], ridge=15.0)
    options = data.options | {"top": 3, "max_size": 4, "groups": [[1, 2]] if slots > 2 else None}
    dense, wide = (
        kernel.solve(kernel.solver_for(data.x, data.y, w, **options), 50) for w in (0, 1)
    )
    assert np.array_equal(dense.models, wide.models)
    np.testing.assert_allclose(dense.objective, wide.objective, rtol=1e-9)


@pytest.mark.parametrize("family", ["gaussian", *naive_likelihood.FAMILIES])
@pytest.mark.parametrize("ridge", [0.0, 4.0])
def test_both_give_the_same_coefficients_and_errors(family, ridge, monkeypatch):
    data = naive_likelihood.make(7, family, 60, 8, ridge=ridge)
    data.weights = np.random.default_rng(0).uniform(1, 3, 60)
    dense = best_subsets(data.x + 5, data.y, max_size=3, **data.options)
    monkeypatch.setattr(choice, "_suits_the_wide_solver", lambda *_: True)
    wide = best_subsets(data.x + 5, data.y, max_size=3, **data.options)
    np.testing.assert_allclose(wide.table["bic"], dense.table["bic"], rtol=1e-8)
    np.testing.assert_allclose(wide.model(3).coef, dense.model(3).coef, rtol=1e-6)
    np.testing.assert_allclose(wide.model(3).stderr, dense.model(3).stderr, rtol=1e-6)


@pytest.mark.parametrize("form", [np.float32, np.int8, np.bool_, sparse.csr_array])
def test_compact_and_sparse_data_give_the_same_table_and_are_never_made_doubles(form):
    x, y = genotypes(300, 20_000)
    wanted = best_subsets(x.astype(float), y, ridge=30, max_size=3).table
    given = form(x)
    tracemalloc.start()
    table = best_subsets(given, y, ridge=30, max_size=3).table
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert table["predictors"].tolist() == wanted["predictors"].tolist()
    assert table["predictors"][3] == ("x7", "x3000", "x19999") and table["proven"].all()
    np.testing.assert_allclose(table["objective"], wanted["objective"], rtol=1e-10)
    assert peak < 7 * x.size


def test_the_best_single_column_and_pair_need_no_penalty():
    x, y = (part.astype(float) for part in genotypes(40, 5_200))
    table = best_subsets(x, y, max_size=2).table
    x, y = x[:, x.std(axis=0) > 0], y - y.mean()
    x = (x - x.mean(axis=0)) / x.std(axis=0) / 40**0.5
    single, best = x.T @ y, 0
    for i in range(x.shape[1]):
        rho = x[:, i] @ x[:, i + 1 :]
        gains = (single[i + 1 :] - rho * single[i]) ** 2 / np.maximum(1 - rho**2, 1e-9)
        best = max(best, single[i] ** 2 + gains.max(initial=0))
    assert table["proven"].all()
    np.testing.assert_allclose(table["rss"], y @ y - [0, (single**2).max(), best])


def test_the_codes_are_within_their_stated_error():
    x = np.random.default_rng(0).standard_cauchy((90, 50)) * np.logspace(-150, 150, 50) + 1e-150
    arrays = Columns.measured(prepare(x, np.arange(90.0)), coded=True).arrays
    exact = x / abs(x).max(axis=0)
    exact = (exact - exact.mean(axis=0)) / exact.std(axis=0) / 90**0.5
    errors = np.linalg.norm(arrays["codes"][:, :90].T * arrays["step"] - exact, axis=0)
    assert (errors <= arrays["error"]).all() and (arrays["error"] < 0.03).all()


def test_copies_cost_few_nodes_and_the_earliest_wins():
    data = naive_likelihood.make(1, "gaussian", 40, 100, plain=True)
    result = best_subsets(np.tile(data.x, 12), data.y, ridge=4, min_size=3, max_size=3)
    columns = [int(name[1:]) for name in result.best().predictors]
    assert all(column < 100 or column - 100 in columns for column in columns)
    assert result.table["proven"].all() and result.stats.nodes < 2_000


@pytest.mark.parametrize("ridge", [0, 1e-3])
def test_a_stopped_search_has_a_model_of_every_size(ridge):
    x, y = genotypes(100, 6_000)
    table = best_subsets(x, y, ridge=ridge, max_size=30, time_limit=0).table
    assert table["size"].tolist() == list(range(31)) and not table["proven"].all()


def test_too_large_a_size_among_many_columns_is_refused():
    with pytest.raises(InputError, match="max_size of at most 100"):
        best_subsets(*genotypes(20, 6_000))
