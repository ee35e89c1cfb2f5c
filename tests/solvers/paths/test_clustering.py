import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score

import parsubset
from benchmarks import simulations


def test_stability_is_the_mean_adjusted_rand_index_of_every_cut():
    x = np.random.default_rng(1).normal(size=(25, 8))

    def cuts(rows):
        distances = 1 - abs(np.corrcoef(x[rows].T))[np.triu_indices(8, 1)]
        return hierarchy.cut_tree(hierarchy.linkage(distances, "average"), range(2, 8)).T

    random, whole = np.random.default_rng(7), cuts(np.arange(25))
    samples = [cuts(random.integers(25, size=25)) for _ in range(5)]
    expected = np.mean([list(map(adjusted_rand_score, whole, sample)) for sample in samples], 0)
    found = parsubset.cluster_variables(x, bootstraps=5, seed=7)
    assert_allclose(found.stability, expected)
    assert list(found.stability.index) == list(range(2, 8))
    assert adjusted_rand_score(found.labels, whole[expected.argmax()]) == 1


def test_the_first_simulations_groups_are_recovered():
    random = np.random.default_rng(0)
    samples = [simulations.draw(simulations.SIMULATIONS[1], 100, random) for _ in range(20)]
    indices = [adjusted_rand_score(g, parsubset.cluster_variables(x).labels) for x, _, g in samples]
    assert np.mean(indices) >= 0.95


@pytest.mark.parametrize(("number", "p", "active"), [(1, 100, 63), (2, 100, 28), (3, 103, 62)])
def test_simulations_have_the_published_shapes(number, p, active):
    simulation = simulations.SIMULATIONS[number]
    assert simulations.draw(simulation, 5, np.random.default_rng(0))[0].shape == (5, p)
    assert np.count_nonzero(np.concatenate(simulation.coef)) == active


def test_repeated_negated_and_constant_columns():
    a, b = np.random.default_rng(0).normal(size=(2, 30))
    found = parsubset.cluster_variables({"a": a, "b": b, "c": -a, "d": np.full(30, 0.1), "e": b})
    assert found.groups == [["a", "c"], ["b", "e"], ["d"]]


def test_two_columns_stay_apart():
    assert parsubset.cluster_variables([[1, 1], [2, 2], [3, 4]]).groups == [["x0"], ["x1"]]


def test_vp_lasso_is_the_cross_validated_pc_lasso_of_its_clusters():
    random = np.random.default_rng(0)
    x = random.normal(size=(60, 3)).repeat(3, axis=1) + random.normal(size=(60, 9)) / 3
    y = x[:, :3].sum(axis=1) + 2 * random.normal(size=60)
    path, groups = parsubset.vp_lasso(x, y, ratio=[1, 0.25], folds=4), np.arange(9) // 3
    checked = {
        ratio: parsubset.cross_validate("pc_lasso", x, y, 4, groups=groups, ratio=ratio)
        for ratio in (1, 0.25)
    }
    ratio = min(checked, key=lambda ratio: checked[ratio].table["error"].min())
    assert path.settings["ratio"] == ratio
    assert_allclose(path.table["cv_error"], checked[ratio].table["error"], rtol=1e-5)
    assert_allclose(path.best().coef, checked[ratio].best().coef)
    sparser = parsubset.vp_lasso(x, y, ratio=1, folds=4, threshold=0.05)
    sizes = abs(sparser.coef.to_numpy()) * x.std(axis=0) / y.std()
    assert sizes[sizes > 0].min() >= 0.05
