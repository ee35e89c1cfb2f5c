"""Stepwise selection by floors must take the steps that fitting every move takes."""

import numpy as np
import pytest

from parsubset import stepwise
from parsubset.solvers.likelihood.problem import LikelihoodProblem
from parsubset.solvers.moves.points import Points
from parsubset.solvers.moves.walk import NewtonWalk
from parsubset.solvers.problem import Problem
from parsubset.solvers.stepwise import Walk

FAMILIES = {
    "binomial": {},
    "poisson": {},
    "gamma": {},
    "tweedie": {"power": 1.5},
    "negbinomial": {"theta": 2.0},
    "multinomial": {},
    "ordinal": {},
    "cox": {},
}
SETTINGS = {
    "plain": {},
    "terms": {"groups": [[1, 2, 3]], "include": [4], "requires": {5: [6]}, "exclusive": [[0, 7]]},
    "rules": {"max_pvalue": 0.3, "max_vif": 2.5},
    "ridge": {"ridge": 3.0},
    "dependent": {},
    "weighted": {},
}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def drawn(family, n, k, seed, strength=0.3):
    random = np.random.default_rng(seed)
    x = random.standard_t(6, size=(n, k)) + random.normal(size=(n, 1))
    eta = strength * x @ (random.normal(size=k) * 0.6 ** random.permutation(k))
    latent, spread = eta + random.logistic(size=n), np.exp(eta) * random.gamma(2, 0.5, n)
    return x, {
        "binomial": latent > 0.5,
        "gamma": spread,
        "multinomial": np.digitize(latent, [-0.7, 0.7]),
        "ordinal": np.digitize(latent, [-1, 0, 1]),
        "cox": np.column_stack([np.ceil(20 / spread), random.random(n) < 0.7]),
    }.get(family, random.poisson(spread))


def assert_same_steps(monkeypatch, x, y, **options):
    floors = NewtonWalk._bounded

    def checked(walk, terms, sign):
        found, sizes = floors(walk, terms, sign)
        true, true_sizes = (Walk._with_each if sign > 0 else Walk._without_each)(walk, terms)
        known = ~np.isnan(found) & (true < np.inf)
        assert (found <= true)[known].all() and (sizes == true_sizes)[known].all()
        return found, sizes

    for direction in "forward", "backward", "both":
        with monkeypatch.context() as patch:
            patch.setattr(NewtonWalk, "_bounded", checked)
            ours = stepwise(x, y, direction=direction, optimum=False, **options).table
            patch.setattr(LikelihoodProblem, "walk", Problem.walk)
            plain = stepwise(x, y, direction=direction, optimum=False, **options).table
        assert ours["predictors"].tolist() == plain["predictors"].tolist()
        np.testing.assert_allclose(ours["deviance"], plain["deviance"], rtol=1e-9, atol=1e-7)


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("family", FAMILIES)
def test_floors_are_true_and_the_steps_are_the_same(monkeypatch, family, setting):
    x, y = drawn(family, 600, 8, seed=len(setting))
    options = FAMILIES[family] | SETTINGS[setting]
    if setting == "dependent":
        x[:, 2], x[:, 5], x[:, 7] = x[:, 0] - x[:, 1], 3.0, x[:, 6]
    if setting == "weighted":
        options |= {"weights": np.arange(600) % 4 + 1}
    assert_same_steps(monkeypatch, x, y, family=family, **options)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("family", ["binomial", "ordinal", "cox"])
def test_few_rows_and_separated_classes(monkeypatch, family, seed):
    x, y = drawn(family, 30, 8, seed, strength=4)
    assert_same_steps(monkeypatch, x, y, family=family)


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("family", FAMILIES)
def test_most_moves_are_never_visited(monkeypatch, family, direction):
    x, y = drawn(family, 4000, 30, seed=0, strength=0.2)
    seen, call = set(), Points._call
    monkeypatch.setattr(
        Points, "_call", lambda *given: seen.add(given[2].tobytes()) or call(*given)
    )
    stepwise(x, y, family=family, direction=direction, optimum=False, **FAMILIES[family])
    assert 30 <= len(seen) < 30 * 31 / 2 * 0.6
