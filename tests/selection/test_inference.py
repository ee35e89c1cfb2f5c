import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import parsubset
from benchmarks.inference import correlated
from tests.selection.outcomes import DATA, FAMILIES, N, call, unfitted

PENALTY = 1 - np.log(0.25)
random = np.random.default_rng(0)
X = random.normal(size=(80, 6))
Y = X[:, 0] + 0.6 * X[:, 1] + random.normal(size=80)


def second_half(n, seed, split, events=None):
    order = np.random.default_rng([seed, split]).permutation(n)
    if events is not None:
        order = order[np.argsort(np.asarray(events)[order], kind="stable")]
    return np.sort(order[::2])


@pytest.mark.parametrize("family", FAMILIES)
def test_one_split_is_the_wald_test_of_the_other_half(family):
    table = call(parsubset.infer, family, include=["a", "f"], size=3, splits=1).table
    events = {"binomial": DATA["label"] == "case", "cox": DATA["event"]}.get(family)
    rows = second_half(N, 0, 0, events)
    has_dispersion = family in ("gaussian", "quasibinomial", "quasipoisson")
    model = unfitted(family, ("f", "a"), rows)
    fit = model.fit(scale="X2", tol=1e-12) if has_dispersion else model.fit()
    coef, cov = np.asarray(fit.params)[-3:], np.asarray(fit.cov_params())[-3:, -3:]
    df = len(rows) - 4 if has_dispersion else 1e12

    joint = coef[:2] @ np.linalg.solve(cov[:2, :2], coef[:2])
    pvalues = [stats.f.sf(joint / 2, 2, df)] * 2 + [stats.f.sf(coef[2] ** 2 / cov[2, 2], 1, df)]
    found = table.loc[["f[T.v]", "f[T.w]", "a"]]
    assert_allclose(found["pvalue"], np.minimum(2 * PENALTY * np.array(pvalues), 1), rtol=1e-3)
    reach = stats.t.isf(0.025 / PENALTY / np.array([4, 4, 2]), df) * np.sqrt(cov.diagonal())
    assert_allclose(found[["low", "high"]].T, [coef - reach, coef + reach], atol=1e-4)
    assert table.loc["b"].tolist() == [1, -np.inf, np.inf, 0, "b"]


def test_splits_adjust_for_the_runners_up_and_are_combined_by_the_best_quantile():
    splits, adjusted = 40, np.ones((40, 6))
    for split in range(splits):
        rows = second_half(80, 5, split)
        first = np.setdiff1d(np.arange(80), rows)
        leading = parsubset.best_subsets(X[first], Y[first], criterion="aic", top=10).table
        names = list(leading["predictors"][0])
        fitted = pd.DataFrame(X[rows]).add_prefix("x")[list(set(leading["predictors"].sum()))]
        pvalues = sm.OLS(Y[rows], sm.add_constant(fitted)).fit().pvalues[names]
        adjusted[split, [int(name[1]) for name in names]] = pvalues * len(names)
    quantiles = np.sort(np.minimum(adjusted, 1), axis=0)[9:] / (np.arange(10, 41) / 40)[:, None]
    found = parsubset.infer(X, Y, criterion="aic", splits=splits, seed=5).table
    assert_allclose(found["pvalue"], np.minimum(PENALTY * quantiles.min(axis=0), 1))


def test_a_correlated_stand_in_is_no_find():
    random, finds = np.random.default_rng(0), 0
    for _ in range(10):
        x = correlated(200, 12, 0.9, random)
        y = x[:, 0] - x[:, 5] + x[:, 10] + random.normal(size=200)
        finds += parsubset.infer(x, y, splits=20).table["pvalue"] < 0.05
    assert set(finds.index[finds > 0]) == {"x0", "x5", "x10"}


def test_a_copy_an_exclusive_twin_or_an_interaction_hides_no_term():
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1] + 100, "y": Y + X[:, 0]})
    frame["copy"], frame["twin"] = frame["b"], frame["a"] + X[:, 5] / 3
    options = {"exclusive": [["a", "twin"]], "splits": 10}
    table = parsubset.infer("y ~ a * b + copy + twin", data=frame, **options).table
    assert table["pvalue"]["a"] < 1e-6 and table["pvalue"]["b"] < 0.05


def test_an_interval_ends_at_zero_where_the_level_is_the_p_value():
    pvalue = parsubset.infer(X, Y).table["pvalue"]["x1"]
    assert 1e-4 < pvalue < 0.5
    assert parsubset.infer(X, Y, level=1 - pvalue).table["low"]["x1"] == pytest.approx(0, abs=1e-9)


def test_a_term_that_separates_the_classes_is_found_by_its_likelihood_ratio():
    table = parsubset.infer(X, X[:, 2] > 0, family="binomial", splits=10).table
    assert table.index[table["pvalue"] < 1e-6].tolist() == ["x2"]
    assert table.loc["x2", ["low", "high"]].tolist() == [-np.inf, np.inf]


def test_a_half_without_the_reference_level_gives_no_interval_of_another_contrast():
    frame = pd.DataFrame({"a": X[:, 0], "f": ["rare", *["u", "v"] * 39, "u"]})
    y = Y + frame["f"].map({"rare": 0, "u": 20, "v": 25})
    table = parsubset.infer(frame, y).table.loc[["f[T.u]", "f[T.v]"]]
    assert (table["pvalue"] < 1e-6).all()
    assert ((table["low"] < [20, 25]) & (table["high"] > [20, 25]) & (table["low"] > 10)).all()


def test_a_term_that_half_the_rows_cannot_test_is_named():
    frame = pd.DataFrame({"a": X[:24, 0], "f": list("stuvwxyz") * 3})
    with pytest.warns(UserWarning, match=r"at most 6 .* f \(7 columns\)"):
        parsubset.infer(frame, Y[:24], splits=2)


def test_an_exact_fit_has_no_test():
    with pytest.raises(parsubset.InputError, match="fit the other half exactly"):
        parsubset.infer(X, X[:, 0] - X[:, 3], splits=2)


def test_overdispersed_counts_get_a_warning():
    counts = np.random.default_rng(0).negative_binomial(1, 0.1, 80)
    with pytest.warns(UserWarning, match="quasipoisson"):
        parsubset.infer(X, counts, family="poisson", splits=2)
