"""Ordinary input that costs about what its neighbours do, and gives the same answers."""

from itertools import combinations

import numpy as np
import pytest

from parsubset import best_subsets
from parsubset.solvers.least_squares import forced

PEOPLE, FREE = 30, 10
FORCED = list(range(FREE, FREE + PEOPLE - 1))


def panel(seed):
    """Column 3 is a person's own, columns 4 and 5 differ by one, and 7 to 9 are full dummies."""
    rng, person = np.random.default_rng(seed), np.arange(150) % PEOPLE
    x = np.column_stack(
        [
            rng.standard_normal((150, 7)),
            np.eye(3)[rng.integers(3, size=150)],
            np.eye(PEOPLE)[person, 1:],
        ]
    )
    x[:, 3], x[:, 5] = rng.standard_normal(PEOPLE)[person], x[:, 4] + person
    return x, x @ rng.standard_normal(x.shape[1]) + rng.standard_normal(150)


def test_a_search_beside_forced_columns_finds_each_size_s_least_squares():
    x, y = panel(0)
    table = best_subsets(x, y, include=FORCED, top=4).table
    assert table["proven"].all()
    for size in range(FREE + 1):
        designs = [
            np.column_stack([np.ones(len(y)), x[:, [*some, *FORCED]]])
            for some in combinations(range(FREE), size)
        ]
        fits = [np.linalg.lstsq(design, y, rcond=1e-10)[1] for design in designs]
        least = np.sort(np.concatenate(fits))[:4]  # a singular model has no entry
        np.testing.assert_allclose(table["rss"][table["size"] == len(FORCED) + size], least)


@pytest.mark.parametrize(
    "options",
    [
        {"criterion": "bic", "top": 12},
        {"criterion": "aic", "within": 6},
        {"groups": [[0, 1], [7, 8, 9]], "top": 3, "max_size": 35},
        {"groups": [[0, 3]], "top": 3},
        {"exclusive": [[0, 1], [2, FORCED[0]]], "top": 2, "depth": 2, "n_jobs": 2},
        {"ridge": 5, "top": 2, "max_size": 34},
    ],
)
def test_projecting_them_out_changes_no_table(options, monkeypatch):
    x, y = panel(1)
    projected = best_subsets(x, y, include=FORCED, **options).table
    monkeypatch.setattr(forced, "FEW_FORCED", np.inf)
    plain = best_subsets(x, y, include=FORCED, **options).table
    np.testing.assert_allclose(projected["rss"], plain["rss"], rtol=1e-9)
    assert list(projected["predictors"]) == list(plain["predictors"])


def test_one_more_column_under_a_slight_penalty_costs_no_more_nodes():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1000, 301))
    y = 0.3 * x[:, :10].sum(axis=1) + rng.standard_normal(1000)
    result = best_subsets(x, y, ridge=1, max_size=10, time_limit=20)
    assert result.model(10).predictors == tuple(f"x{j}" for j in range(10))
    assert result.stats.nodes < 200


@pytest.mark.parametrize("family", ["binomial", "poisson", "cox", "multinomial", "ordinal"])
def test_bounds_from_a_relaxed_solution_lose_no_model(family):
    """Children take their centres from their parents, so each tree is swept in one go."""
    rng, n, k = np.random.default_rng(3), 150, 10
    x = rng.standard_normal((n, k)) + rng.standard_normal((n, 1))
    eta = x @ (rng.choice([-1, 1], k) * rng.uniform(0.15, 0.35, k))
    y = {
        "binomial": eta + rng.logistic(size=n) > 0,
        "poisson": rng.poisson(np.exp(eta / 2)),
        "cox": np.column_stack([rng.exponential(np.exp(-eta / 2)), rng.random(n) < 0.7]),
    }.get(family, np.digitize(eta + rng.logistic(size=n), [-1, 1]))
    every = best_subsets(x, y, family=family, top=252).table  # which no bound can shorten
    found = best_subsets(x, y, family=family, top=2).table
    assert list(found["predictors"]) == list(every["predictors"][every["rank"] <= 2])
