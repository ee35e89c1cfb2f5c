from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import parsubset

random = np.random.default_rng(0)
FRAME = pd.DataFrame(random.normal(size=(48, 4)), columns=list("abcd")).assign(f=list("uvw") * 16)
Y = FRAME["a"] + FRAME["b"] / 2 + 2 * (FRAME["f"] == "v") + random.normal(size=48)
X = pd.get_dummies(FRAME, drop_first=True).to_numpy(float)


def rss(columns):
    x = np.column_stack([np.ones(48), X[:, list(columns)]])
    return ((Y - x @ np.linalg.lstsq(x, Y)[0]) ** 2).sum()


def test_every_method_is_held_against_the_best_subset_of_its_size():
    found = parsubset.compare(FRAME, Y, folds=2, inner_folds=2, rule="1se")
    assert {"best_subsets", "vp_lasso", "group_lasso"} <= set(found.table["method"])
    for row in found.table.itertuples():
        model, optimum = found.models[row.method], min(map(rss, combinations(range(6), row.size)))
        fitted = ((Y - model.predict(FRAME)) ** 2).sum()
        assert row.optimum_proven
        assert row.lower_bound == pytest.approx(optimum)
        assert row.above_optimum == pytest.approx(fitted / optimum - 1, abs=1e-8)
        assert row.refit_above_optimum == pytest.approx(rss(model.columns) / optimum - 1, abs=1e-8)
    assert len(found.plot(ax=Figure().subplots()).get_yticklabels()) == len(found.table)
    assert "lower bound" not in repr(found)


@pytest.mark.parametrize("method", ["best_subsets", "lasso", "pcr"])
def test_tuning_never_sees_the_held_out_rows(method):
    labels, predicted = np.arange(48) % 3, np.zeros(48)
    for test in (labels == fold for fold in range(3)):
        model = parsubset.cross_validate(method, X[~test], Y[~test], folds=4).best()
        predicted[test] = model.predict(X[test])
    table = parsubset.compare(X, Y, methods=method, folds=labels, inner_folds=4).table
    assert table["error"][0] == pytest.approx(((Y - predicted) ** 2).mean())


def test_units_change_nothing():
    options = {"folds": 2, "inner_folds": 2}
    usual = parsubset.compare(FRAME, Y, **options).table
    other = parsubset.compare(FRAME.assign(a=FRAME["a"] * 1e6), Y / 1000, **options).table
    assert other["size"].equals(usual["size"])
    np.testing.assert_allclose(other["error"] * 1e6, usual["error"], rtol=1e-6)


def test_a_penalty_sees_the_columns_of_the_whole_formula_alone():
    rows, options = FRAME.assign(g=list("pq") * 24), {"intercept": False, "folds": 3}
    found = parsubset.compare(rows, Y, methods=["group_lasso"], inner_folds=3, **options)
    alone = parsubset.cross_validate("group_lasso", rows, Y, **options).best()
    pd.testing.assert_series_equal(found.models["group_lasso"].coef, alone.coef)


@pytest.mark.filterwarnings("error")
def test_a_wild_row_is_named_once():
    x = X.copy()
    x[6, 0] = 8765
    found = parsubset.compare(x, Y, methods=["best_subsets", "lasso", "ridge"], folds=2)
    assert " ".join(str(found).split()).count("row 7") == 1


def test_an_unfinished_search_gives_a_lower_bound_and_says_so():
    x = np.random.default_rng(1).normal(size=(150, 120))
    y = x.sum(axis=1) + 12 * np.random.default_rng(2).normal(size=150)
    found = parsubset.compare(x, y, methods=["lasso"], folds=2, inner_folds=5, time_limit=0.01)
    assert not found.table["optimum_proven"][0]
    assert found.table["lower_bound"][0] < found.table["rss"][0]
    assert "against a lower bound" in " ".join(repr(found).split())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["forest"]}, "not 'forest'"),
        ({"rule": "max"}, "unknown rule"),
        ({"inner_folds": 1}, "inner_folds must be"),
        ({"inner_folds": 45}, "inner_folds is 45"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(parsubset.InputError, match=message):
        parsubset.compare(X, Y, **options)
