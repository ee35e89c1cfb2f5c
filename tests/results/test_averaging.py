import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from parsubset import InputError, best_subsets, stepwise
from tests.results.sample import CASES, ROWS, criterion_weights, references, search, whole_table


@pytest.mark.parametrize("criterion", ["aic", "aicc", "bic", 3.5])
@pytest.mark.parametrize("case", CASES)
def test_ranking_is_that_of_statsmodels_fits_of_every_model(case, criterion):
    expected = criterion_weights(case, criterion)
    ranking = whole_table(case).ranking(criterion)
    models = [references(case)[terms] for terms in ranking["terms"]]
    assert ranking["terms"].tolist() == expected["terms"].tolist()
    assert ranking["df"].tolist() == [model.df for model in models]
    assert_allclose(ranking["loglik"], [model.loglik for model in models])
    assert_allclose(ranking.iloc[:, 3], expected["value"])
    assert_allclose(ranking["delta"], expected["value"] - expected["value"].min(), atol=1e-6)
    assert_allclose(ranking["weight"], expected["weight"], atol=1e-7)
    assert ranking["proven"].all()


@pytest.mark.parametrize("case", CASES)
def test_average_is_that_of_statsmodels_fits_of_every_model(case):
    table = criterion_weights(case, "aic")
    models = [references(case)[terms] for terms in table["terms"]]
    found = whole_table(case).average("aic")
    coef = pd.DataFrame([model.coef for model in models], table.index)[found.index]
    stderr = pd.DataFrame([model.stderr for model in models], table.index)[found.index]
    for suffix, counted in ("", coef.notna() | True), ("_if_present", coef.notna()):
        weights = counted.mul(table["weight"], axis=0)
        weights /= weights.sum()
        mean = (weights * coef.fillna(0)).sum()
        variance = (weights * (stderr.fillna(0) ** 2 + (coef.fillna(0) - mean) ** 2)).sum()
        assert_allclose(found["coef" + suffix], mean, rtol=1e-5)
        assert_allclose(found["stderr" + suffix], np.sqrt(variance), rtol=1e-5)


@pytest.mark.parametrize("case", ["weighted", "labels", "poisson"])
def test_averaged_predictions_are_on_the_scale_of_the_response(case):
    table = criterion_weights(case, "aic")
    means = [references(case)[terms].fit.fittedvalues for terms in table["terms"]]
    found = whole_table(case).predict_average(ROWS, "aic")
    assert_allclose(found, table["weight"] @ np.array(means), rtol=1e-6)


@pytest.mark.parametrize("case", CASES)
def test_within_gives_every_model_that_near_and_no_other(case):
    table = criterion_weights(case, "aic")
    near = table[table["value"] <= table["value"].min() + 5]
    result = search(case, criterion="aic", within=5)
    assert result.ranking()["terms"].tolist() == near["terms"].tolist()
    assert result.ranking()["proven"].all()
    assert "No other is within 5" in " ".join(str(result).split())


@pytest.mark.parametrize("top", [1, 2, 3])
@pytest.mark.parametrize("case", ["weighted", "labels", "cox"])
def test_a_place_is_proven_only_if_no_model_outside_the_table_could_take_it(case, top):
    ranking = search(case, top=top).ranking("aic")
    proven = ranking["terms"][ranking["proven"]].tolist()
    assert len(proven) >= top
    assert proven == criterion_weights(case, "aic")["terms"].tolist()[: len(proven)]


def test_no_place_of_a_stepwise_search_is_proven():
    assert not stepwise("y ~ a + b + f", data=ROWS).ranking()["proven"].any()


def test_a_ridge_ranking_has_the_best_of_each_size_with_effective_degrees_of_freedom():
    result = best_subsets("y ~ a + b + w", data=ROWS, ridge=30, top=3)
    ranking = result.ranking("aic")
    assert result.table["rank"][ranking.index].tolist() == [1, 1, 1, 1]
    for terms, df in zip(ranking["terms"], ranking["df"], strict=True):
        x = ROWS[list(terms)]
        squares = np.linalg.svd((x - x.mean()) / x.std(ddof=0), compute_uv=False) ** 2
        assert df == pytest.approx(2 + (squares / (squares + 30)).sum())


def test_a_table_by_one_criterion_is_not_ranked_by_another():
    with pytest.raises(InputError, match="search by aic"):
        search("gaussian", criterion="bic", top=3).ranking("aic")


def test_a_column_in_hopeless_models_alone_still_has_a_coefficient_if_present():
    x = ROWS[["a", "b"]]
    result = best_subsets(x, x["a"] + 1e-6 * ROWS["y"], top=2, max_size=1)
    found = result.average(top=3).loc["b"]
    assert found["coef"] == 0
    assert found["coef_if_present"] == pytest.approx(result.model(1, 2).coef["b"])
