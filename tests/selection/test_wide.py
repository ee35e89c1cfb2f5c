"""Ridge penalties, and more columns than rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import parsubset

random = np.random.default_rng(0)
X = random.integers(-2, 3, size=(80, 5_100)) * (random.random((80, 5_100)) < 0.5) * 1.0
ETA = 2 * X[:, 3] - 2 * X[:, 7]
RESPONSES = {
    "gaussian": ETA + random.normal(size=80),
    "binomial": random.logistic(size=80) < 2 * ETA,
    "cox": np.column_stack([random.exponential(np.exp(-ETA)), random.random(80) < 0.9]),
}
Y = RESPONSES["gaussian"]


@pytest.mark.parametrize("columns", [4, 90])
def test_each_penalty_shrinks_as_much_in_a_fold(columns):
    x, labels = X[:, :columns], np.arange(80) % 2
    checked = parsubset.cross_validate("best_subsets", x, Y, labels, ridge=[8, 40], max_size=2)
    assert checked.table["ridge"].tolist() == [40] * 3 + [8] * 3
    for fold, errors in enumerate(checked.errors):
        train, test, expected = labels != fold, labels == fold, []
        for ridge in 20, 4:
            result = parsubset.best_subsets(x[train], Y[train], ridge=ridge, max_size=2)
            expected += [
                ((Y[test] - result.model(s).predict(x[test])) ** 2).mean() for s in range(3)
            ]
        assert_allclose(errors, expected)
    best = checked.table.loc[checked.table["error"].idxmin()]
    assert (checked.best().ridge, checked.best().size) == (best["ridge"], best["size"])


@pytest.mark.parametrize("family", RESPONSES)
def test_sparse_and_single_precision_give_the_same_answers(family):
    y, options = RESPONSES[family], {"family": family, "max_size": 2, "n_jobs": 1}

    def answers(x):
        checked = parsubset.cross_validate("best_subsets", x, y, 3, ridge=[80, 160], **options)
        shares = parsubset.selection_frequency(x, y, ridge=80, criterion=0, samples=2, **options)
        inferred = parsubset.infer(x, y, ridge=160, criterion=0, splits=2, **options)
        assert checked.best().predictors == ("x3", "x7")
        return checked.errors, shares.sort_index(), inferred.table["pvalue"]

    for one, other in zip(answers(sparse.csr_array(X)), answers(X.astype("f4")), strict=True):
        assert_allclose(one, other, rtol=1e-6)


def test_compare_leaves_out_what_is_quadratic_in_the_columns():
    found = parsubset.compare(X, Y, folds=2, inner_folds=2, max_size=2, time_limit=0.05)
    methods = ["ridge_subsets", "lasso", "elastic_net", "adaptive_lasso", "ridge", "pcr"]
    assert found.table["method"].tolist() == methods
    assert "inf" not in str(found)


def test_the_estimator_chooses_its_penalty_as_cross_validate_does():
    x, options = sparse.csr_array(X), {"ridge": [20, 80], "max_size": 2}
    fitted = parsubset.BestSubsetRegressor(cv=3, **options).fit(x, Y)
    model = parsubset.cross_validate("best_subsets", x, Y, 3, **options).best()
    assert (fitted.ridge_, fitted.get_support(indices=True).tolist()) == (model.ridge, [3, 7])
    assert_allclose(fitted.predict(x), model.predict(x))
    assert_allclose(fitted.predict(x), x @ fitted.coef_ + fitted.intercept_)
