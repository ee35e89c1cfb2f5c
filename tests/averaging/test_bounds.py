"""Probabilities, their bounds and the averaged coefficients, against every model by hand."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from parsubset import average_models
from parsubset.api import passes, weights
from parsubset.solvers.averaging import squares, tally
from tests.averaging import naive

SEEDS = st.integers(0, 10**6)


@settings(max_examples=50, deadline=None, derandomize=True, phases=[Phase.generate])
@given(SEEDS)
def test_an_exact_average_is_that_of_every_model(seed):
    frame, y, options = naive.problem(seed)
    if (table := naive.every_model(frame, y, **options)) is None or table.empty:
        return
    found = average_models(frame, y, **options)
    truth, (coef, stderr) = naive.probabilities(table, frame), naive.moments(table)
    assert_allclose(found.terms["probability"], truth, atol=1e-7)
    assert (found.terms["high"] - found.terms["low"]).max() < 1e-6
    assert (abs(found.coef - coef) <= 1e-5 * stderr).all()
    assert_allclose(found.stderr, stderr, rtol=1e-5)
    best = table.nlargest(5, "probability")["probability"]
    assert_allclose(found.models["probability"][:5], best, atol=1e-7)
    sizes = table.groupby("size")["probability"].sum()
    assert_allclose(found.sizes.reindex(sizes.index, fill_value=0), sizes, atol=1e-7)


@settings(max_examples=10, deadline=None, derandomize=True, phases=[Phase.generate])
@given(SEEDS)
def test_loose_bounds_hold_the_true_probabilities_of_factors_and_near_copies(seed):
    frame, y, options = naive.problem(seed, terms=14)
    options["max_size"] = 4
    if (table := naive.every_model(frame, y, **options)) is None:
        return
    truth = naive.probabilities(table, frame)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(passes, "QUICK_NODES", 1)
        for tolerance in 0.9, 0.3, 0.02:
            found = average_models(frame, y, tolerance=tolerance, n_jobs=1, **options).terms
            assert (found["high"] - found["low"]).max() <= tolerance
            assert (found["low"] - 1e-8 <= truth).all() and (truth <= found["high"] + 1e-8).all()


def many_columns(seed, k=19, **options):
    """Bounds at a loose tolerance, and the exact sum that sets nothing of weight aside."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(50, k)) + seed % 2 * rng.normal(size=(50, 1))
    x[:, 1] = x[:, 0] + 0.05 * x[:, 1]
    y = x[:, :6] @ rng.normal(size=6) / 2 + rng.normal(size=50)
    return (
        x,
        y,
        [{"g": 400}, {"g": 50, "model_prior": "beta-binomial"}, {"criterion": "aicc"}][seed % 3],
    )


@pytest.mark.parametrize("seed", range(12))
def test_bounds_hold_where_much_is_set_aside(seed):
    x, y, options = many_columns(seed)
    truth = naive.by_doubling(x, y, **options)
    for tolerance in 0.2, 1e-4:
        found = average_models(x, y, tolerance=tolerance, n_jobs=1, **options).table
        assert (found["high"] - found["low"]).max() > 1e-3 * tolerance
        assert (found["low"] - 1e-9 <= truth).all() and (truth <= found["high"] + 1e-9).all()


def orthogonal(seed):
    """Here a node's bound is at its tightest."""
    x, _, options = many_columns(seed)
    rng = np.random.default_rng(seed)
    x = np.linalg.qr(x - x.mean(axis=0))[0]
    return x, x @ rng.normal(size=x.shape[1]) + rng.normal(size=len(x)), options


def breach(problem, tolerance):
    """How far the whole weight, with or without a column, is outside what a pass allows it."""
    x, y, options = problem
    tallies, shares_of = [], tally.Shares.of
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tally.Shares, "of", lambda sums: shares_of(tallies.append(sums) or sums))
        average_models(x, y, tolerance=0, n_jobs=1, **options)
        whole = tallies[-1][tally.FOUND]
        average_models(x, y, tolerance=tolerance, n_jobs=1, **options)
    sums = np.exp(tallies[-1] - whole[-1])
    held = np.exp(whole - whole[-1]) - sums[tally.FOUND]
    missing = np.append(held, held[-1] - held[:-1])
    allowed = np.append(sums[tally.ASIDE_WITH], sums[tally.ASIDE_WITHOUT, :-1])
    return max(-missing.min(), (missing - allowed).max())


@pytest.mark.parametrize("tolerance", [0.2, 1e-4])
@pytest.mark.parametrize("seed", range(6))
def test_the_weight_that_a_pass_misses_is_within_what_it_set_aside(seed, tolerance):
    assert breach(many_columns(seed), tolerance) <= 1e-10
    assert breach(orthogonal(seed), tolerance) <= 1e-10


def test_a_bound_that_is_made_three_times_too_strong_is_caught(monkeypatch):
    honest = squares._exponentials
    monkeypatch.setattr(
        squares, "_exponentials", lambda h: (honest(h)[0], honest(h)[1] - np.log(3))
    )
    assert any(breach(orthogonal(seed), 0.2) > 1e-6 for seed in range(6))


@pytest.mark.parametrize("rounding, is_covered", [(2.0**-24, True), (2.0**-60, False)])
def test_the_rounding_of_single_precision_is_covered(rounding, is_covered, monkeypatch):
    monkeypatch.setattr(squares, "SINGLE_ROUNDING", rounding)
    monkeypatch.setattr(squares, "ROUGH", 1e25 * rounding)  # so that every block is rough
    assert (max(breach(many_columns(seed), 1e-9) for seed in range(3)) <= 1e-10) == is_covered


@pytest.mark.parametrize("power", [1, 2.5, 35.5, 5e5])
def test_the_exponentials_lie_above_the_weight(power):
    rates, heights = squares._exponentials(power)
    x = np.exp(np.linspace(0, 30, 20_001) / power**0.5)
    sums = np.logaddexp.reduce(heights - rates * (x[:, None] - 1), axis=1)
    assert (sums >= -power * np.log(x) - 1e-9).all()


def test_a_million_rows_neither_overflow_nor_lose_the_weak_columns():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1_000_000, 4))
    y = x @ [5, 0.004, 0.003, 0] + rng.normal(size=len(x))
    found = average_models(x, y, criterion="bic").table
    assert_allclose(found["probability"], naive.by_doubling(x, y, criterion="bic"), atol=1e-6)


def test_an_exact_fit_takes_all_the_weight():
    x = np.random.default_rng(0).normal(size=(40, 16))
    found = average_models(x, x[:, 2] - x[:, 7], criterion="bic")
    assert found.models["terms"][0] == ("x2", "x7")
    assert_allclose(found.table["probability"].drop(["x2", "x7"]), 1 / (1 + 40**0.5), atol=1e-4)


FORMULAS = ["y ~ (a + b + f)**2 + c", "y ~ f + g + f:g + a", "y ~ f + h + a + b", "y ~ f + a - 1"]


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("options", [{"g": 30}, {"max_vif": 3}, {"absorb": ["site"]}])
def test_the_tree_and_a_fit_of_each_model_agree_on_terms_that_overlap(
    formula, options, monkeypatch
):
    rng = np.random.default_rng(3)
    data = pd.DataFrame(rng.normal(size=(60, 4)), columns=list("abcy"))
    data["f"], data["site"] = rng.choice(list("pqr"), 60), rng.choice(list("stuv"), 60)
    data["g"] = np.where(data["f"] == "p", "m", rng.choice(list("mn"), 60))  # a cell is empty
    data["h"] = np.where(data["f"] == "p", "k", rng.choice(list("ij"), 60))  # they share a level
    data["y"] += data["a"] + (data["f"] == "p")
    if "absorb" in options and formula.endswith("1"):
        formula = "y ~ f + a"
    by_tree = average_models(formula, data=data, **options)
    monkeypatch.setattr(weights, "MOST_COLUMNS", 0)
    by_fits = average_models(formula, data=data, **options)
    pd.testing.assert_frame_equal(by_tree.table, by_fits.table, atol=1e-7)
    assert_allclose(by_tree.coef, by_fits.coef, atol=1e-7)
    assert_allclose(by_tree.stderr, by_fits.stderr, atol=1e-7)
    assert_allclose(by_tree.predict(data), by_fits.predict(data), atol=1e-7)
