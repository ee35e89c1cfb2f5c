import pandas as pd
import pytest
from numpy.testing import assert_allclose

from parsubset import InputError, load
from tests.results.sample import CASES, ROWS, TERMS, criterion_weights, search


def summed(table):
    weights = table["weight"] / table["weight"].sum()
    return [weights[[term in terms for terms in table["terms"]]].sum() for term in TERMS]


@pytest.mark.parametrize("case", CASES)
def test_weights_are_over_statsmodels_fits_of_every_model(case):
    found = search(case).importance("aic", by="term").loc[list(TERMS)]
    assert_allclose(found["weight"], summed(criterion_weights(case, "aic")), atol=1e-7)
    assert not found["error"].any()


def test_only_the_models_that_the_constraints_allow_are_weighed():
    rules = {"requires": {"g": ["b"]}, "exclusive": [["a", "f"]], "min_size": 1}
    table = criterion_weights("weighted", "bic")
    allowed = [
        bool(terms) and ("g" not in terms or "b" in terms) and not {"a", "f"} <= set(terms)
        for terms in table["terms"]
    ]
    found = search("weighted", **rules).importance("bic", by="term")["weight"]
    assert_allclose(found[list(TERMS)], summed(table[allowed]), atol=1e-9)


def test_the_columns_of_a_factor_share_its_weight():
    result = search("gaussian")
    by_column = result.importance()["weight"]
    assert by_column["f[T.v]"] == by_column["f[T.w]"] == result.importance(by="term")["weight"]["f"]


def test_a_saved_likelihood_search_asks_for_its_rows(tmp_path):
    result = search("cox")
    result.save(tmp_path / "result.json")
    saved = load(tmp_path / "result.json")
    with pytest.raises(InputError, match=r"needs every column of the rows.*data="):
        saved.importance()
    pd.testing.assert_frame_equal(saved.importance(top=3), result.importance(top=3))
    pd.testing.assert_frame_equal(saved.importance(data=ROWS), result.importance())
