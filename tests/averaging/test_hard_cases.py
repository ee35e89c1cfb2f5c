import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from parsubset import InputError, average_models, best_subsets
from parsubset.solvers.averaging import squares
from tests.averaging import naive

RNG = np.random.default_rng(1)
X = pd.DataFrame(RNG.normal(size=(100, 40)) + RNG.normal(size=(100, 1))).add_prefix("x")
FEW, NOISE = X.iloc[:, :5], RNG.normal(size=100)
Y = (X["x0"] + X["x1"] / 3 + NOISE).to_numpy()


def test_clustered_errors_are_averaged():
    options = {"data": FEW.assign(y=Y, site=np.arange(100) % 7), "cluster_by": "site"}
    found = average_models("y ~ x0 + x1 + x2", criterion="aic", **options)
    fitted = best_subsets("y ~ x0 + x1 + x2", top=3, **options).average("aic", top=8)
    assert_allclose(found.stderr, fitted["stderr"])
    with pytest.raises(InputError, match="cluster_by"):
        average_models("y ~ x0 + x1", g=100, **options)


def test_errors_keep_their_digits_when_the_fit_is_nearly_exact():
    y = FEW["x0"].to_numpy() + 1e-7 * NOISE
    stderr = naive.moments(naive.every_model(FEW, y, "bic"))[1]
    assert_allclose(average_models(FEW, y, criterion="bic").stderr, stderr, rtol=1e-3)


@pytest.mark.parametrize("noise", [1e-10, 1e-9, 1e-8])
def test_the_models_add_up_to_one_when_the_residuals_are_near_rounding(noise):
    found = average_models(FEW + 1e6, FEW["x0"] + 1e6 + noise * NOISE, criterion="aic")
    assert found.models["probability"].sum() == pytest.approx(1, abs=1e-3)


def test_a_default_call_holds_few_models_to_the_rules(monkeypatch):
    verify, blocks = squares._verify, []

    def counted(*given):
        blocks.append(verify(*given))
        assert len(blocks) < 10_000

    monkeypatch.setattr(squares, "_verify", counted)
    assert average_models(X, Y, signs={"x0": -1}).table.loc["x0", "coef"] <= 0
    assert blocks


def test_a_rule_may_bar_models_whose_weights_overflow():
    x = X.iloc[:, :3].assign(x1=X["x0"] + X["x1"] / 2)
    found = average_models(x, x["x0"] - x["x1"] + 1e-5 * NOISE, max_correlation=0.9)
    assert found.models["probability"].sum() == pytest.approx(1)
    assert found.terms["probability"].iloc[:2].sum() <= 1 + 1e-9


def test_an_included_constant_is_in_every_model():
    found = average_models(FEW.assign(one=1.0), Y, include=["one"])
    assert found.terms.loc["one", ["probability", "low", "high"]].tolist() == [1, 1, 1]


def test_more_columns_than_rows_are_summed_exactly_when_they_are_few():
    terms = average_models(X.iloc[:12, :16], Y[:12], criterion="aicc").terms
    assert (terms["high"] - terms["low"]).max() < 1e-8


def test_strong_effects_do_not_cost_a_tolerance_and_rounding_that_does_is_named():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 6))
    y = x[:, :3] @ [3, 2, 1] + 1e-5 * rng.normal(size=400)
    table = average_models(x, y, criterion="bic", tolerance=1e-6).table
    assert (table["high"] - table["low"]).max() <= 1e-6
    with pytest.warns(UserWarning, match="rounding keeps the bounds"):
        average_models(x, y, criterion="bic", tolerance=1e-15)
