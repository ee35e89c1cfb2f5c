import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from statsmodels.stats.outliers_influence import OLSInfluence

from parsubset import InputError, best_subsets

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(3, [1, 10, 0.1, 5], size=(30, 4)), columns=list("abcd"))
Y = 4 + X @ [1, 0.1, 0, 0.2] + RNG.normal(size=30)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weights", [np.ones(30), RNG.uniform(0.1, 9, 30)])
def test_every_model_agrees_with_statsmodels(intercept, weights):
    result = best_subsets(X, Y, top=6, min_size=1 - intercept, intercept=intercept, weights=weights)
    for row in result.table.itertuples():
        ours = result.model(row.size, row.rank)
        x = X.assign(Intercept=1.0)[["Intercept"] * intercept + list(row.predictors)]
        theirs = sm.WLS(Y, x, weights).fit()
        pd.testing.assert_series_equal(ours.coef, theirs.params, check_names=False, rtol=1e-9)
        pd.testing.assert_series_equal(ours.stderr, theirs.bse, check_names=False, rtol=1e-9)
        pd.testing.assert_frame_equal(ours.cov, theirs.cov_params(), rtol=1e-9)
        np.testing.assert_allclose(ours.predict(X), theirs.fittedvalues)
        whitened = sm.OLS(theirs.model.wendog, theirs.model.wexog).fit()
        assert ours.press == pytest.approx(OLSInfluence(whitened).ess_press)
        # R counts the variance as a parameter, and statsmodels does not.
        expected = theirs.ssr, theirs.rsquared_adj, theirs.aic + 2, theirs.bic + np.log(30)
        assert (row.rss, row.adj_r2, row.aic, row.bic) == pytest.approx(expected)
        assert ours.figures == pytest.approx({name: getattr(row, name) for name in ours.figures})
        assert all(f" {p:.3g} " in ours.summary() for p in theirs.pvalues)


def test_summary_says_that_p_values_ignore_the_selection():
    assert "p-values ignore the selection" in best_subsets(X, Y).best().summary()


def test_the_empty_model_without_an_intercept_predicts_zero():
    model = best_subsets(X, Y, intercept=False).model(0)
    assert model.coef.empty and model.cov.empty and not model.predict(X).any()
    assert model.press == pytest.approx(Y @ Y) and "0 predictors" in model.summary()


def test_a_row_that_fits_itself_has_infinite_press():
    assert best_subsets(X.assign(e=np.eye(30)[3]), Y).model(5).press == np.inf


def test_a_saturated_model_has_coefficients_but_no_standard_errors():
    model = best_subsets(X[:5], Y[:5]).model(4)
    np.testing.assert_allclose(model.predict(X[:5]), Y[:5])
    assert model.stderr.isna().all() and model.press == np.inf and "exact fit" in model.summary()


def test_predictions_keep_their_digits_beside_a_huge_mean():
    x = (10 * X).round()
    plain, shifted = (best_subsets(x + shift, Y).model(4).predict(x + shift) for shift in (0, 1e6))
    np.testing.assert_allclose(shifted, plain, rtol=1e-10)


@pytest.mark.parametrize(
    ("size", "rank", "message"),
    [(9, 1, "sizes are: 0-4"), (2, 3, "last is rank 2"), (2, 0, "rank 0"), ([1, 2], 1, "a number")],
)
def test_a_model_that_is_not_in_the_table_is_refused(size, rank, message):
    with pytest.raises(InputError, match=message):
        best_subsets(X, Y, top=2).model(size, rank)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_standard_errors_follow_any_scale(scale):
    x, y = np.split(np.random.default_rng(0).standard_normal((30, 3)), [2], axis=1)
    plain, scaled = (best_subsets(x * s, y[:, 0]).model(2).stderr for s in (1, scale))
    np.testing.assert_allclose(scaled * [1, scale, scale], plain)
