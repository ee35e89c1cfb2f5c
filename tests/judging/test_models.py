"""Scores, tests of terms, refits and plots."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import log_softmax, logit
from sklearn import metrics
from statsmodels.miscmodels.ordinal_model import OrderedModel

import parsubset
from parsubset import InputError
from tests.judging.rows import CALLS, NEW, ROWS, TRAIN, reloaded, search


def auc(events, chances):
    return metrics.roc_auc_score(events, np.round(np.asarray(chances), 10))


def slope(y, predictor, family, **options):
    return sm.GLM(y.to_numpy(), sm.add_constant(predictor), family, **options).fit().params[1]


@pytest.mark.parametrize("name", ["gaussian", "weighted", "absorbed", "mixed"])
def test_scores_of_least_squares(name):
    model = search(name).model(4)
    w, y, mean = NEW["v"] ** (name == "weighted"), NEW["y"], model.predict(NEW)
    square = np.average((y - mean) ** 2, weights=w)
    r2 = metrics.r2_score(y, mean, sample_weight=w)
    expected = {
        "r2": r2,
        "rmse": square**0.5,
        "calibration_slope": np.polyfit(mean, y, 1, w=w**0.5)[0],
    }
    assert model.score(NEW).to_dict() == pytest.approx(expected)


def test_scores_of_events_whether_single_or_counted():
    model = search("binomial").model(4)
    chances, y = model.predict(NEW), NEW["yes"]
    expected = (
        auc(y, chances),
        metrics.brier_score_loss(y, chances),
        slope(y, logit(chances), sm.families.Binomial()),
    )
    assert_allclose(model.score(NEW), expected)
    cells = ROWS.groupby(["b", "f"], as_index=False).agg(yes=("yes", "sum"), n=("yes", "size"))
    counted = parsubset.best_subsets("cbind(yes, n - yes) ~ b + f", data=cells, family="binomial")
    single = parsubset.best_subsets("yes ~ b + f", data=ROWS, family="binomial")
    assert_allclose(counted.model(3).score(cells), single.model(3).score(), rtol=1e-6)


@pytest.mark.parametrize("name", ["quasipoisson", "negbinomial", "gamma", "tweedie"])
def test_scores_of_counts_and_amounts(name):
    model = search(name).model(4)
    y, mean = NEW[CALLS[name][0].split()[0]], model.predict(NEW)
    offset = NEW["o"].to_numpy() * ("offset" in model.formula)
    own = model.to_statsmodels().family
    judge = sm.families.Poisson() if name == "negbinomial" else own
    null = sm.GLM(y, np.ones(len(y)), judge, offset=offset).fit().deviance
    d2, rmse = 1 - judge.deviance(y, mean) / null, np.mean((y - mean) ** 2) ** 0.5
    expected = d2, rmse, slope(y, np.log(mean) - offset, own, offset=offset)
    assert_allclose(model.score(NEW), expected, rtol=1e-4)


@pytest.mark.parametrize("lowest", [0, 1])
def test_scores_of_classes_also_if_one_is_absent(lowest):
    new = NEW[NEW["grade"] >= lowest]
    y = new["grade"].to_numpy()
    chances, own = (model := search("multinomial").model(4)).predict(new).to_numpy(), np.eye(4)[y]

    def loss(x):
        logs = x[0] * np.log(chances[:, lowest:]) + np.append(0, x[1:])
        return -(log_softmax(logs, axis=1) * own[:, lowest:]).sum()

    area = np.mean([auc(own[:, j], chances[:, j]) for j in range(lowest, 4)])
    expected = (
        area,
        ((own - chances) ** 2).sum(axis=1).mean(),
        minimize(loss, np.ones(4 - lowest)).x[0],
    )
    assert_allclose(model.score(new), expected, rtol=1e-4)

    link = (model := search("ordinal").model(4)).predict(new, "link")
    errors = (own - model.predict(new).to_numpy()).cumsum(axis=1)
    fit = OrderedModel(y, link[:, None], distr="logit").fit(method="newton", disp=False)
    area = np.mean([auc(y > j, link) for j in range(lowest, 3)])
    assert_allclose(
        model.score(new), [area, (errors**2).sum(axis=1).mean(), fit.params[0]], rtol=1e-4
    )


def test_a_score_needs_only_the_columns_of_its_model():
    model = search("weighted", cluster_by="site").model(1)
    assert model.terms == ("a",)
    expected = model.score(NEW[["a", "y"]][1:])
    with pytest.warns(UserWarning, match="1 of 50 rows are left out, for a gap in 'a'"):
        found = model.score(NEW[["y"]].assign(a=NEW["a"][1:], b=np.nan, f="unseen"))
    assert_allclose(found, expected)
    with pytest.raises(InputError, match="data lacks 'y'"):
        model.score(NEW[["a"]])
    with pytest.raises(InputError, match="unseen class 9"):
        search("ordinal").model(1).score(NEW.assign(grade=9))
    assert_allclose(search("binomial").model(0).score(NEW).iloc[::2], [0.5, np.nan])


def test_anova_is_f_or_chi_squared():
    fits = {
        "gaussian": smf.ols("y ~ a + b + f", TRAIN).fit(),
        "binomial": smf.glm("yes ~ a + b + f", TRAIN, family=sm.families.Binomial()).fit(tol=1e-12),
    }
    for name, fit in fits.items():
        expected = fit.wald_test_terms(scalar=True).table.loc[["a", "b", "f"]]
        expected = expected[["df_constraint", "statistic", "pvalue"]].astype(float)
        assert_allclose(search(name).model(4).anova(), expected, rtol=1e-5)
    assert search("multinomial").model(4).anova()["df"].tolist() == [3, 3, 6]
    assert search("cox").model(0).anova().empty


@pytest.mark.parametrize("name", CALLS)
def test_a_refit_takes_the_rows_that_its_terms_can_use(name, tmp_path):
    data = ROWS.assign(
        b=ROWS["b"][30:], f=ROWS["f"].where(ROWS.index >= 12, "new"), a=ROWS["a"][2:]
    )
    result = reloaded(search(name, data, top=5), tmp_path)
    assert result.gaps.to_dict() == {"b": 30, "a": 2}
    model = result.model_at(result.table["terms"].tolist().index(("a", "f")))
    assert model.unused_rows == 28 and "could use 28 of those" in " ".join(model.summary().split())
    again, expected = model.refit(data), search(name, data, exclude=["b"]).model(4)
    assert again.terms == model.terms and len(again.fitted) == 158
    assert_allclose(again.figures["aic"], expected.figures["aic"])
    assert_allclose(again.anova(), expected.anova(), rtol=1e-4)
    assert_allclose(again.predict(data[2:]), expected.predict(data[2:]), rtol=1e-4)
    assert_allclose(result.model(0).refit(ROWS).deviance, search(name, ROWS).model(0).deviance)


def test_a_refit_keeps_groups_clusters_and_the_coding_of_factors():
    data = ROWS[["a", "o", "w", "y", "site"]]
    options = {"groups": {"both": ["a", "o"]}, "cluster_by": "site"}
    as_factor = data.assign(w=pd.Categorical(data["w"], [3, 1, 2]))
    model = parsubset.best_subsets(as_factor, "y", **options).model(4)
    pd.testing.assert_frame_equal(model.refit(data).anova(), model.anova())
    pd.testing.assert_series_equal(model.refit(data).coef, model.coef)
    x, y = data[["a", "o"]].to_numpy(), data["y"].to_numpy()
    assert_allclose(
        parsubset.best_subsets(x[:50], y[:50]).model(2).refit((x, y)).coef[1:],
        sm.OLS(y, sm.add_constant(x)).fit().params[1:],
    )


def test_effects_are_differences_of_predictions(tmp_path):
    result = parsubset.best_subsets("y ~ ns(a, 3) + f * v + o", data=ROWS)
    model = result.model(9)
    table = reloaded(result, tmp_path).with_data(ROWS).model(9).effects()
    pd.testing.assert_frame_equal(table, model.effects())
    curve = table.query("column == 'a'")
    values = [np.quantile(ROWS["a"], 0.5, method="lower"), *curve["value"]]
    links = model.predict(pd.DataFrame({"a": values, "f": "p", "v": 1, "o": 0}))
    assert_allclose(curve["effect"], links[1:] - links[0], atol=1e-12)
    last = table.query("column == 'o'").iloc[-1]
    step = last["value"] - np.quantile(ROWS["o"], 0.5, method="lower")
    assert_allclose([last["low"], last["high"]], step * model.conf_int().loc["o"])
    assert set(table.query("column == 'v'")["curve"]) == {"f = p", "f = q", "f = r"}


@pytest.mark.parametrize("name", ["mixed", "binomial", "negbinomial", "multinomial", "late"])
def test_plots_are_drawn_after_loading(name, tmp_path):
    result = reloaded(search(name), tmp_path)
    for size in 0, 4:
        model = result.model(size)
        assert len(model.plot("effects", ax=Figure().subplots()).figure.axes) == (3 if size else 1)
        assert model.plot("calibration", data=NEW, ax=Figure().subplots()).lines
    if name == "binomial":
        x, y = model.plot("roc", data=NEW, ax=Figure().subplots()).lines[0].get_data()
        assert np.trapezoid(y, x) == pytest.approx(model.score(NEW)["auc"])
    if name == "late":
        assert len(model.plot("survival", ax=Figure().subplots()).lines) == 2
        assert len(model.plot("survival", data=NEW, ax=Figure().subplots()).lines) == 7
    else:
        with pytest.raises(InputError, match="family='cox'"):
            model.plot("survival")


def test_effects_are_against_the_reference_of_the_coefficients():
    rows = ROWS.assign(most=1 * (ROWS["a"] > -1), year=np.arange(len(ROWS)) % 3 + 95)
    model = parsubset.best_subsets("y ~ most + factor(year)", data=rows).model(3)
    most, *years = model.coef[1:]
    assert_allclose(model.effects()["effect"], [0, most, 0, *years])


@pytest.mark.parametrize(("family", "response"), [("binomial", "d"), ("cox", "Surv(t, d)")])
def test_other_rows_have_the_labels_that_were_fitted(family, response, tmp_path):
    rows = ROWS.assign(d=1 * (ROWS["y"] > ROWS["y"].median()), t=np.arange(len(ROWS)) + 1)
    result = parsubset.best_subsets(f"{response} ~ a", data=rows, family=family)
    model = reloaded(result, tmp_path).model(1)
    for use in model.score, model.refit:
        with pytest.raises(InputError, match=r"'d' has the unseen class 2.*knows 0, 1"):
            use(rows.assign(d=rows["d"] + 1))
    assert model.score(rows.assign(d=rows["d"] == 1)).equals(model.score(rows))
    spared = rows.query("d == 0")
    scores = model.score(spared)
    assert scores.drop("brier", errors="ignore").isna().all()
    if family == "binomial":
        assert scores["brier"] == pytest.approx(np.mean(model.predict(spared) ** 2))


def test_a_validation_counts_the_samples_with_an_infinite_coefficient():
    rows = ROWS.assign(d=np.arange(len(ROWS)) % 2, rare=1 * (np.arange(len(ROWS)) < 2))
    checked = parsubset.validate(
        "d ~ rare", data=rows, family="binomial", criterion=0.01, samples=8
    )
    assert not checked.model.infinite
    assert "of the samples a coefficient is infinite" in " ".join(repr(checked).split())
