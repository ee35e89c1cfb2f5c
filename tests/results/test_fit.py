import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from parsubset import InputError, best_subsets
from tests.results.sample import CASES, ROWS, TERMS, references, search, whole_table

LIKELIHOODS = [case for case in CASES if "family" in CASES[case][1]]


def pairs(case):
    """Each of our models that has a coefficient, and statsmodels' fit of it."""
    result = whole_table(case)
    models = map(result.model_at, range(len(result.table)))
    return [(model, references(case)[model.terms]) for model in models if len(model.coef)]


def full_model(case):
    return whole_table(case).model_at(-1)


@pytest.mark.parametrize("case", CASES)
def test_tests_and_intervals_of_every_model_are_those_of_statsmodels(case):
    for ours, theirs in pairs(case):
        assert ours.coef.index.tolist() == theirs.x.columns.tolist()
        assert_allclose(ours.coef, theirs.coef, rtol=1e-5, atol=1e-9)
        assert_allclose(ours.stderr, theirs.stderr, rtol=1e-5)
        assert_allclose(ours.pvalues, theirs.fit.pvalues, rtol=1e-3)
        assert_allclose(ours.conf_int(0.9), theirs.fit.conf_int(0.1), rtol=1e-5, atol=1e-7)
        assert ours.loglik == pytest.approx(theirs.loglik)


@pytest.mark.parametrize("case", LIKELIHOODS)
def test_ratios_are_the_exponentials_without_the_intercept(case):
    ours, theirs = full_model(case), references(case)[TERMS]
    expected = np.exp(np.column_stack([theirs.coef, theirs.fit.conf_int()]))
    assert_allclose(ours.ratios(), expected[-ours.size :], rtol=1e-5)


@pytest.mark.parametrize("case", ["gaussian", "weighted"])
def test_prediction_intervals_of_every_model_are_those_of_statsmodels(case):
    weights = ROWS["w"] if case == "weighted" else 1.0
    for ours, theirs in pairs(case):
        expected = theirs.fit.get_prediction(theirs.x, weights=weights).summary_frame(0.1)
        for interval, kind in ("confidence", "mean"), ("prediction", "obs"):
            found = ours.predict(ROWS, interval=interval, level=0.9, weights=weights)
            assert found.index.equals(ROWS.index)
            assert_allclose(found, expected[["mean", f"{kind}_ci_lower", f"{kind}_ci_upper"]])


@pytest.mark.parametrize("case", ["labels", "trials", "poisson"])
def test_a_mean_and_its_interval_are_those_of_statsmodels(case):
    offset = np.log(ROWS["years"]) if case == "poisson" else None
    for ours, theirs in pairs(case):
        expected = theirs.fit.get_prediction(theirs.x, offset=offset).summary_frame()
        found = ours.predict(ROWS, interval="confidence")
        assert_allclose(found, expected[["mean", "mean_ci_lower", "mean_ci_upper"]], rtol=1e-5)
        assert_allclose(ours.fitted, expected["mean"], rtol=1e-5)
        assert_allclose(ours.residuals, theirs.fit.model.endog - expected["mean"], atol=1e-5)


def test_a_cox_model_predicts_the_risk_relative_to_the_average_row():
    ours, theirs = full_model("cox"), references("cox")[TERMS]
    eta = (theirs.x - theirs.x.mean()) @ theirs.coef
    assert_allclose(ours.predict(ROWS, "link"), eta, atol=1e-6)
    assert_allclose(ours.predict(ROWS), np.exp(eta), rtol=1e-5)
    assert_allclose(ours.residuals.groupby(ROWS["site"]).sum(), 0, atol=1e-8)


def test_a_class_is_the_likelier_label():
    model = full_model("labels")
    expected = np.where(model.predict(ROWS) > 0.5, "case", "well")
    assert model.predict(ROWS, "class").tolist() == expected.tolist()


@pytest.mark.parametrize("case", CASES)
def test_the_statsmodels_result_is_the_same_fit(case):
    ours = full_model(case)
    theirs = ours.to_statsmodels()
    assert_allclose(theirs.params, ours.coef, rtol=1e-5)
    assert_allclose(theirs.bse, ours.stderr, rtol=1e-4)
    assert_allclose(theirs.pvalues, ours.pvalues, rtol=1e-3)


@pytest.mark.parametrize("case", ["weighted", "labels"])
def test_clustered_errors_take_a_label_for_each_row_given(case):
    formula, options = CASES[case]
    rows = pd.concat([ROWS[:1].assign(a=np.nan).set_axis(["gap"]), ROWS])
    model = best_subsets(formula.format(" + ".join(TERMS)), data=rows, **options).model_at(-1)
    found = model.to_statsmodels(cov_type="cluster", cov_kwds={"groups": rows["site"]})
    codes = pd.factorize(ROWS["site"])[0]
    how = {"cov_type": "cluster", "cov_kwds": {"groups": codes}}
    expected = references(case)[TERMS].fit.model.fit(**how)
    assert_allclose(found.bse, expected.bse, rtol=1e-5)


@pytest.mark.parametrize("intercept", [True, False])
def test_a_models_formula_gives_the_same_fit(intercept):
    rows = ROWS.rename(columns={"b": "b (mm)"})
    formula = "log(years) ~ a * f + `b (mm)` + I(a**2) + offset(w)"
    result = best_subsets(formula, data=rows, intercept=intercept, min_size=1)
    for model in map(result.model_at, range(len(result.table))):
        again = best_subsets(model.formula, data=rows).model_at(-1)
        pd.testing.assert_series_equal(again.fitted, model.fitted)


def test_a_prediction_in_an_empty_cell_gets_a_warning():
    empty = (ROWS["f"] == "w") & (ROWS["g"] == "q")
    model = best_subsets("y ~ f * g", data=ROWS[~empty]).model_at(-1)
    assert_allclose(model.predict(ROWS[~empty]), model.fitted)
    with pytest.warns(UserWarning, match=f"do not determine {empty.sum()} predictions"):
        model.predict(ROWS)


@pytest.mark.parametrize(
    ("case", "options", "call", "message"),
    [
        ("gaussian", {}, lambda model: model.ratios(), "no ratios"),
        ("gaussian", {}, lambda model: model.conf_int(0.05), "the coverage"),
        ("gaussian", {}, lambda model: model.predict(ROWS, "odds", interval="confidence"), "kind"),
        ("gaussian", {}, lambda m: m.predict(ROWS, interval="prediction", weights=0), "positive"),
        ("gaussian", {"ridge": 5}, lambda model: model.conf_int(), "biased"),
        ("gaussian", {"ridge": 5}, lambda model: model.to_statsmodels(), "ridge"),
        ("labels", {}, lambda model: model.predict(ROWS, interval="prediction"), "least squares"),
        ("cox", {}, lambda model: model.to_statsmodels(cov_type="HC0"), "cluster"),
    ],
)
def test_what_has_no_meaning_is_refused(case, options, call, message):
    with pytest.raises(InputError, match=message):
        call(search(case, **options).best())
