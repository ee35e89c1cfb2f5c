import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from parsubset import InputError, best_subsets, load
from parsubset.api import all_models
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


def collinear(rows, columns, **options):
    """Each column has a near copy, so the weight has several peaks."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows, columns))
    x[:, 1::2] = x[:, ::2] + 0.2 * x[:, 1::2]
    return best_subsets(x, x[:, 0] - 0.6 * x[:, 2] + rng.normal(size=rows), **options)


SEARCHES = {
    "collinear": lambda: collinear(60, 12),
    "wide": lambda: collinear(50, 150, max_size=2),
    "ridge": lambda: collinear(50, 10, ridge=10),
    "interactions": lambda: best_subsets("y ~ (a + b + f + g)**2", data=ROWS),
    "one size": lambda: best_subsets("y ~ a + b + f + g + w", data=ROWS, min_size=3, max_size=3),
    "logistic": lambda: search("labels", include=["b"]),
}


@pytest.mark.parametrize("name", SEARCHES)
def test_a_sampled_weight_is_within_its_error_of_the_counted_one(name, monkeypatch):
    result = SEARCHES[name]()
    counted = result.importance("aic", by="term")
    monkeypatch.setattr(all_models, "term_sets", lambda *arguments: None)
    monkeypatch.setattr(all_models, "MOST_FITS", 30_000)
    sampled = SEARCHES[name]().importance("aic", by="term").loc[counted.index]
    assert not counted["error"].any()
    assert sampled["error"].between(0, 0.06, inclusive="neither").all()
    assert (abs(sampled["weight"] - counted["weight"]) < 4 * sampled["error"]).all()


def test_models_too_many_to_count_are_sampled_the_same_each_time(monkeypatch):
    monkeypatch.setattr(all_models, "MOST_FITS", 5_000)
    result = collinear(100, 30)
    first = result.importance()
    assert first["error"].gt(0).all()
    assert first.equals(result.importance())
