"""Every solver meets its optimality conditions on awkward, seeded problems."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import parsubset
from parsubset.solvers.paths import glm, squares
from tests.solvers.paths.known import awkward, slopes, violation

SHAPES = [(0, 60, 12, 0.5), (1, 25, 60, 0.5), (2, 30, 30, 0.0), (3, 40, 20, 0.9999)]
shapes = pytest.mark.parametrize("shape", SHAPES)
pytestmark = pytest.mark.filterwarnings("error")


def gaussian(shape):
    x, signal, random = awkward(*shape)
    return x, signal + random.normal(size=len(x)), random


@shapes
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("alpha", [1, 0.5, 0])
def test_elastic_net(shape, standardize, alpha):
    x, y, _ = gaussian(shape)
    path = parsubset.lasso(x, y, l1_ratio=alpha, standardize=standardize)
    assert violation(path, x, y, alpha, 1 - alpha, standardize=standardize) < 1e-8
    assert not slopes(path)[:, -1].any()


@shapes
def test_lasso_down_to_zero_keeps_one_of_two_repeated_columns(shape):
    x, y, _ = gaussian(shape)
    path = parsubset.lasso(x, y, lambdas=[1e-6, 0.1, 0, 0.1])
    assert violation(path, x, y) < 1e-8
    assert not (slopes(path)[:, 0] * slopes(path)[:, -2]).any()


def test_elastic_net_with_far_more_active_columns_than_rows():
    x, y, _ = gaussian((4, 30, 500, 0.3))
    path = parsubset.lasso(x, y, l1_ratio=0.01)
    assert path.sizes.max() > squares.LARGE_FACTOR
    assert violation(path, x, y, 0.01, 0.99) < 1e-8


@shapes
@pytest.mark.parametrize("alpha", [0, 0.5, 0.95])
def test_sparse_group_lasso_with_scattered_groups(shape, alpha):
    x, y, random = gaussian(shape)
    labels = random.integers(x.shape[1] // 3, size=x.shape[1])
    groups = [(labels == g, (1 - alpha) * np.sqrt((labels == g).sum())) for g in set(labels)]
    path = parsubset.group_lasso(x, y, groups=labels, l1_ratio=alpha, standardize=False)
    assert violation(path, x, y, alpha, groups=groups, standardize=False) < 1e-6
    assert not slopes(path)[:, -1].any()


def test_group_lasso_on_columns_of_very_different_scale():
    x, y, _ = gaussian(SHAPES[0])
    x *= np.geomspace(1e-2, 1e4, 12)
    labels = np.arange(12) % 4
    lambdas = np.geomspace(1e4, 1e-3, 30)
    path = parsubset.group_lasso(x, y, groups=labels, lambdas=lambdas, standardize=False)
    groups = [(labels == g, np.sqrt(3)) for g in range(4)]
    assert violation(path, x, y, 0, groups=groups, standardize=False) < 1e-7 * x.std(axis=0).max()


@shapes
def test_pc_lasso_with_scattered_groups(shape):
    x, y, random = gaussian(shape)
    labels = random.integers(2, size=x.shape[1])
    centred, matrix = x - x.mean(axis=0), np.zeros((x.shape[1],) * 2)
    for members in (labels == 0, labels == 1):
        part = centred[:, members]
        block = np.linalg.norm(part, 2) ** 2 * np.eye(members.sum()) - part.T @ part
        matrix[np.ix_(members, members)] = block
    path = parsubset.pc_lasso(x, y, groups=labels, theta=0.3, standardize=False)
    assert violation(path, x, y, standardize=False, extra=0.3 * matrix / len(x)) < 1e-8


@shapes
def test_several_responses(shape):
    x, y, random = gaussian(shape)
    y = y[:, None] * [1, -2, 0] + random.normal(size=(len(x), 3))
    rows = [(np.arange(x.shape[1]) == j, 1) for j in range(x.shape[1])]
    assert violation(parsubset.lasso(x, y, family="mgaussian"), x, y, 0, groups=rows) < 1e-8


@shapes
@pytest.mark.parametrize("noise", [0, 1], ids=["separable", "overlapping"])
@pytest.mark.parametrize(("family", "classes"), [("binomial", 2), ("multinomial", 4)])
def test_classes(shape, noise, family, classes):
    x, signal, random = awkward(*shape)
    y = (signal + noise * random.normal(size=len(x))).argsort().argsort() * classes // len(x)
    assert violation(parsubset.lasso(x, y, family=family), x, y) < 1e-7


@shapes
def test_counts(shape):
    x, signal, random = awkward(*shape)
    y = random.poisson(np.exp(signal))
    path = parsubset.lasso(x, y, family="poisson", l1_ratio=0.9)
    assert violation(path, x, y, 0.9, 0.1) < 1e-8 * y.max()


def drawn(family, shape):
    """X, a response of the family, and an offset."""
    x, signal, random = awkward(*shape)
    offset = random.normal(size=len(x)) / 2
    eta = signal / 3 + offset
    y = {
        "gaussian": eta + random.normal(size=len(x)),
        "binomial": (eta > random.logistic(size=len(x))).astype(int),
        "poisson": random.poisson(np.exp(eta)),
        "cox": np.column_stack([random.exponential(np.exp(-eta)), random.random(len(x)) < 0.8]),
    }
    return x, y[family], offset


families = pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "cox"])


@families
@pytest.mark.parametrize("shape", SHAPES[:2])
@pytest.mark.parametrize("alpha", [0, 0.5])
def test_group_lasso_with_an_offset_and_included_columns(family, shape, alpha):
    x, y, offset = drawn(family, shape)
    labels, penalised = np.arange(x.shape[1]) // 3, ~np.isin(np.arange(x.shape[1]), [1, 4, 5])
    options = {"family": family, "offset": offset, "include": [1, 4, 5], "l1_ratio": alpha}
    path = parsubset.group_lasso(x, y, groups=labels, **options)
    masks = [(labels == g) & penalised for g in set(labels)]
    groups = [(mask, (1 - alpha) * np.sqrt(mask.sum())) for mask in masks]
    assert violation(path, x, y, alpha * penalised[:, None], groups=groups, offset=offset) < 1e-6
    assert path.model(0).predictors == ("x1", "x4", "x5")
    assert path.sizes[1] > 3


@families
def test_adaptive_lasso_weighs_by_the_fit_without_a_penalty(family):
    x, y, offset = drawn(family, (5, 200, 8, 0.3))
    x, options = x[:, :-2], {"family": family, "offset": offset, "include": [1]}
    pilot = parsubset.best_subsets(x, y, **options).model(6).coef.iloc[-6:].to_numpy()
    weights = abs(pilot * x.std(axis=0)) ** -2 * (np.arange(6) != 1)
    path = parsubset.adaptive_lasso(x, y, gamma=2, **options)
    assert violation(path, x, y, (5 * weights / weights.sum())[:, None], offset=offset) < 1e-6


@families
@pytest.mark.parametrize("alpha", [0, 0.02])
def test_a_ridge_penalty_on_many_more_columns_than_rows(family, alpha):
    x, y, offset = drawn(family, (4, 30, 400, 0.3))
    options = {"family": family, "offset": offset, "lambdas": [3, 0.1]}
    path = parsubset.lasso(x, y, l1_ratio=alpha, **options)
    assert violation(path, x, y, alpha, 1 - alpha, offset=offset) < 1e-7


@shapes
def test_lars_knots_and_the_lines_between_solve_the_lasso(shape):
    x, y, _ = gaussian(shape)
    knots = parsubset.lars(x, y).lambdas
    grid = np.append(knots, (knots[1:] + knots[:-1]) / 2)
    path = parsubset.lars(x, y, lambdas=grid)
    other = parsubset.lasso(x, y, lambdas=grid / len(x) ** 0.5)
    assert_allclose(path.predict(x), other.predict(x), atol=1e-6)


@shapes
def test_lar_keeps_the_active_correlations_equal_and_largest(shape):
    x, y, _ = gaussian(shape)
    path = parsubset.lars(x, y, variant="lar")
    unit = (x - x.mean(axis=0))[:, :-1] / x[:, :-1].std(axis=0) / np.sqrt(len(x))
    correlations = abs((y[:, None] - path.predict(x)).T @ unit) - path.lambdas[:, None]
    assert correlations.max() < 1e-8
    assert abs(correlations[slopes(path)[:, :-1, 0] != 0]).max() < 1e-8
    assert list(path.sizes) == list(range(min(len(x) - 1, x.shape[1] - 2) + 1))


def test_a_solver_that_does_not_converge_says_so(monkeypatch):
    x, y, _ = gaussian(SHAPES[0])
    monkeypatch.setattr(glm, "ITERATIONS", 1)
    monkeypatch.setattr(glm.quasi_newton, "descend", lambda *_: False)
    with pytest.warns(RuntimeWarning, match="did not converge"):
        path = parsubset.lasso(x, y > 0, family="binomial")
    assert not path.table["converged"].all()
    assert "did not converge" in repr(path)
    with pytest.warns(RuntimeWarning, match="did not converge"):
        parsubset.group_lasso(x, y, groups=np.arange(12) % 3, lambdas=0.01, tol=1e-30)


@pytest.mark.parametrize("shape", SHAPES[:2])
@pytest.mark.parametrize("family", ["binomial", "poisson", "cox"])
def test_a_kept_hessian_solves_the_whole_path_to_any_tolerance(monkeypatch, family, shape):
    x, y, _ = drawn(family, shape)
    descend, answers = glm.quasi_newton.descend, []
    monkeypatch.setattr(
        glm.quasi_newton, "descend", lambda *given: answers.append(descend(*given)) or answers[-1]
    )
    tight, loose = (parsubset.lasso(x, y, family=family, tol=tol) for tol in (None, 1e-5))
    assert len(answers) >= 198 and all(answers)
    assert violation(tight, x, y) < 1e-7 < violation(loose, x, y) < 1e-3
