import numpy as np
import pytest

from parsubset import best_subsets, lasso
from tests.results.sample import ROWS, search, whole_table


def words(text):
    return " ".join(str(text).split())


@pytest.mark.parametrize(
    ("case", "phrases"),
    [
        ("labels", ["the event is 'case'", " z p-value odds ratio 2.5% 97.5%"]),
        ("poisson", ["rate ratio"]),
        ("quasipoisson", [" t p-value rate ratio", "dispersion", "QAIC"]),
        ("cox", ["the event is 1", "hazard ratio", f"with {ROWS['died'].sum()} events"]),
    ],
)
def test_a_summary_has_its_familys_ratios_and_event(case, phrases):
    model = whole_table(case).model_at(-1)
    text = words(model.summary())
    assert [phrase for phrase in phrases if phrase not in text] == []
    assert " ".join(f"{value:#.4g}" for value in model.ratios().loc["a"]) in text
    assert "Reference levels: f = u, g = p." in text
    assert "`infer`" in text


def test_separation_names_the_infinite_coefficients_and_tests_the_others():
    rows = ROWS.assign(state=ROWS["state"].mask(ROWS["f"] == "w", "case"))
    model = best_subsets("state ~ a + f", data=rows, family="binomial").model_at(-1)
    assert model.infinite == ("f[T.w]",)
    assert model.coef["f[T.w]"] == -np.inf
    assert model.pvalues.isna().tolist() == [False, False, False, True]
    assert "these coefficients infinite: f[T.w]." in words(model.summary())
    assert model.predict(rows[rows["f"] == "w"]).max() < 1e-6


@pytest.mark.parametrize("case", ["gaussian", "labels", "cox"])
def test_a_shrunken_fit_has_no_test(case):
    model = search(case, ridge=10).model_at(-1)
    assert model.pvalues.isna().all()
    assert "p-value" not in model.summary()
    assert "effective degrees of freedom" in words(model.summary())


def test_a_ridge_search_by_a_criterion_claims_only_to_order_the_best_of_each_size():
    text = words(search("gaussian", ridge=10, criterion="aic", top=3))
    assert "Best subsets with ridge 10, ordered by AIC," in text
    assert (
        "best of each size are then ordered by AIC, by which another subset may be better" in text
    )


def test_only_a_column_that_the_model_lacks_is_said_to_be_left_out():
    rows = ROWS[(ROWS["f"] != "w") | (ROWS["g"] != "q")]
    text = words(best_subsets("y ~ f * g", data=rows).model_at(-1).summary())
    assert "determine them: f[T.w]:g[T.q]." in text
    text = best_subsets("y ~ g", data=rows, intercept=False).model(2).summary()
    assert "Left out" not in text
    assert "Reference" not in text


def test_a_choice_at_the_size_limit_is_pointed_out():
    assert "a larger model may do better" in words(search("gaussian", max_size=1, exclude=["f"]))
    assert "a larger model" not in words(search("gaussian", max_size=4))


def test_a_gap_is_not_called_a_stop():
    with pytest.warns(UserWarning, match="allowed a gap"):
        best_subsets("y ~ (a + b + w + years)**2", data=ROWS, gap=0.5, min_size=4).best()


def test_a_fit_of_a_logistic_path_shows_odds_ratios():
    model = lasso("state ~ a + b", data=ROWS, family="binomial", lambdas=0.01).model(0)
    assert f"odds ratio Intercept {model.coef['Intercept']:.6g} -" in words(model)
    assert f"{np.exp(model.coef['a']):#.4g}" in str(model)
