"""What a call with default settings must get right."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, softmax

import parsubset
from parsubset import InputError, best_subsets


def lives(n=300, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    life, end = rng.exponential(20 * np.exp(-0.8 * x)), rng.exponential(30, n)
    return pd.DataFrame({"x": x, "t": np.ceil(np.minimum(life, end)), "e": 1 * (life <= end)})


def coef(formula, data, family="cox", **options):
    return best_subsets(formula, data=data, family=family, **options).model_at(-1).coef["x"]


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_nearly_as_many_columns_as_rows_give_no_noise_and_still_strong_effects(family):
    rng, sizes, found = np.random.default_rng(0), [], []
    for _ in range(10):
        x, noise = rng.normal(size=(24, 20)), rng.normal(size=24)
        for y, kept in (noise, sizes), (noise + 4 * x[:, 3], found):
            y = y if family == "gaussian" else y > np.median(y)
            kept.append(
                best_subsets(x, y, family=family, max_size=None if y.dtype == float else 4)
                .best()
                .predictors
            )
    assert sum(map(bool, sizes)) <= 2 and all("x3" in names and len(names) < 3 for names in found)


def test_an_estimator_ends_on_more_columns_than_rows():
    assert parsubset.BestSubsetRegressor().time_limit < 60
    x = np.random.default_rng(0).normal(size=(60, 200))
    with pytest.warns(UserWarning, match="time limit"):
        estimator = parsubset.BestSubsetRegressor(time_limit=0.2).fit(
            x[:, 1:], 3 * x[:, 5] + x[:, 0]
        )
    assert estimator.get_support(indices=True).tolist() == [4]


def test_an_average_weighs_models_that_the_table_lacks():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(60, 3)), columns=list("abc"))
    rows["c"], rows["y"] = rows.a + 0.02 * rows.c, rows.a + rng.normal(size=60)
    sets = [list(s) for size in range(4) for s in itertools.combinations("abc", size)]
    fits = [sm.OLS(rows.y, sm.add_constant(rows)[["const", *s]]).fit() for s in sets]
    weights = softmax([-fit.bic / 2 for fit in fits])
    values, errors = np.array([(f.params.get("c", 0), f.bse.get("c", 0)) for f in fits]).T
    mean = weights @ values
    result = best_subsets("y ~ .", data=rows)
    assert result.average("bic").loc["c", ["coef", "stderr"]].tolist() == pytest.approx(
        [mean, (weights @ (errors**2 + (values - mean) ** 2)) ** 0.5]
    )
    fitted = weights @ np.array([fit.fittedvalues for fit in fits])
    np.testing.assert_allclose(result.predict_average(rows, "bic"), fitted)


def test_survey_weights_are_scaled_and_give_robust_errors():
    rows, weights = lives(), np.random.default_rng(1).uniform(5000, 40000, 300)
    model = best_subsets("e ~ x", data=rows, family="binomial", weights=weights).model(1)
    x, scaled = sm.add_constant(rows.x).to_numpy(), weights / weights.mean()
    p = expit(x @ model.coef)
    bread = np.linalg.inv(x.T * (scaled * p * (1 - p)) @ x)
    meat = x.T * (scaled * (rows.e.to_numpy() - p)) ** 2 @ x
    np.testing.assert_allclose(model.cov, bread @ meat @ bread, rtol=1e-6)
    np.testing.assert_allclose(model.to_statsmodels().bse, model.stderr, rtol=1e-5)
    assert "sampling weights" in model.summary() and model.deviance < 500
    for options in {"weights": weights, "weights_are": "counts"}, {"weights": weights.round()}:
        assert (
            best_subsets("e ~ x", data=rows, family="binomial", **options).model(1).deviance > 1e6
        )


def test_a_status_as_text_needs_its_event_named_unless_it_is_an_answer():
    rows = lives()
    expected = coef("Surv(t, e) ~ x", rows)
    named = rows.assign(e=np.where(rows.e, "Died", "Survived"))
    with pytest.raises(InputError, match=r"'Died', 'Survived'.*positive"):
        coef("Surv(t, e) ~ x", named)
    assert coef("Surv(t, e) ~ x", named, positive="Died") == pytest.approx(expected)
    answers = pd.Categorical(np.where(rows.e, "Yes", "no"), ["Yes", "no"])
    assert coef("Surv(t, e) ~ x", rows.assign(e=answers)) == pytest.approx(expected)


def test_times_may_be_durations_rounded_differences_or_scikit_survivals():
    rows = lives().assign(entry=np.random.default_rng(1).uniform(40, 70, 300).round(1))
    expected = pytest.approx(coef("Surv(t, e) ~ x", rows))
    assert coef("Surv(exit - entry, e) ~ x", rows.eval("exit = entry + t / 10")) == expected
    assert coef("Surv(t, e) ~ x", rows.assign(t=pd.to_timedelta(rows.t, "h"))) == expected
    y = np.rec.fromarrays([rows.e == 1, rows.t], names="event,time")
    assert best_subsets(rows[["x"]], y, family="COX").model(1).coef["x"] == expected
    assert coef("Surv(t) ~ x", rows) == pytest.approx(coef("Surv(t, e) ~ x", rows.assign(e=1)))


def test_the_loss_of_every_censored_row_is_refused():
    rows = lives().assign(cause=lambda rows: rows.x.where(rows.e == 1) ** 2)
    with pytest.raises(InputError, match=r"every censored row.*exclude=\['cause'\]"):
        coef("Surv(t, e) ~ .", rows)


def test_a_forced_term_that_others_determine_is_refused():
    rows = lives().assign(f=np.resize(list("uvw"), 300), school=np.resize([9, 12, 16], 300))
    with pytest.raises(InputError, match="'school', which is determined by 'f'"):
        best_subsets("t ~ school + x + f", data=rows, include=["school", "f"])


def test_robust_errors_from_statsmodels_are_those_of_r():
    rows = pd.DataFrame({"x": np.sin(np.arange(40.0)), "t": np.arange(40) * 7 % 11 + 1.0})
    rows["e"] = 1 * (np.arange(40) % 3 > 0) * (rows.t > 1)
    cox = best_subsets("Surv(t, e) ~ x", data=rows, family="cox").model(1)
    clustered = cox.to_statsmodels(cov_type="cluster", cov_kwds={"groups": np.arange(40) % 7})
    assert clustered.bse[0] == pytest.approx(0.222766451)
    logit = best_subsets("e ~ x", data=rows, family="binomial").model(1)
    found = [logit.to_statsmodels(cov_type=f"HC{kind}").bse["x"] for kind in range(4)]
    assert found == pytest.approx([0.46720665, 0.47934391, 0.48299701, 0.49936767], rel=1e-5)
