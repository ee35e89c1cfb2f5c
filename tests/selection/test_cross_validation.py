from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss

import parsubset
from parsubset.options.paths import METHODS
from parsubset.selection import held_out
from tests.solvers.paths.known import load, problem

random = np.random.default_rng(0)
X = random.normal(size=(45, 5))
Y = 2 * X[:, 0] - X[:, 1] + random.normal(size=45)
WEIGHTS, LABELS = random.uniform(0.5, 2, 45), np.arange(45) % 4


def test_lasso_matches_cv_glmnet():
    case = load("glmnet_cv")
    labels = load(case["data"])["foldid"]
    checked = parsubset.cross_validate(
        parsubset.lasso, *problem(case), labels, lambdas=case["lambda"]
    )
    assert_allclose(checked.table["error"], case["cvm"], atol=1e-8)
    assert_allclose(checked.table["stderr"], case["cvsd"], atol=1e-8)
    assert (checked.best().lam, checked.best("1se").lam) == (case["lambda_min"], case["lambda_1se"])


def test_the_weighted_search_is_repeated_in_each_fold():
    def loss(size, test):
        def fitted(columns):
            x = X[:, columns]
            model = LinearRegression().fit(x[~test], Y[~test], WEIGHTS[~test])
            squares = WEIGHTS * (Y - model.predict(x)) ** 2
            return squares[~test].sum(), squares[test].sum()

        return min(map(fitted, combinations(range(5), size)))[1]

    checked = parsubset.cross_validate(parsubset.best_subsets, X, Y, LABELS, weights=WEIGHTS)
    totals = [sum(loss(size, fold == LABELS) for fold in range(4)) for size in range(1, 6)]
    assert_allclose(checked.table["error"][1:], totals / WEIGHTS.sum())
    model = checked.best("1se")
    assert model.predictors == ("x0", "x1")
    assert_allclose(model.coef[1:], LinearRegression().fit(X[:, :2], Y, WEIGHTS).coef_)


def test_binomial_error_is_the_deviance():
    y, options = Y > 0, {"family": "binomial", "l1_ratio": 0, "standardize": False}
    checked = parsubset.cross_validate("lasso", X, y, LABELS, lambdas=0.1, **options)
    chances = np.zeros(45)
    for test in (fold == LABELS for fold in range(4)):
        model = LogisticRegression(C=10 / (~test).sum(), tol=1e-10).fit(X[~test], y[~test])
        chances[test] = model.predict_proba(X[test])[:, 1]
    assert checked.table["error"][0] == pytest.approx(2 * log_loss(y, chances))


@pytest.mark.parametrize(("name", "alpha", "power"), [("lars", 1, 0.5), ("ridge", 0, 1)])
def test_lambdas_on_a_sum_shrink_as_much_in_a_fold(name, alpha, power):
    checked = parsubset.cross_validate(name, X, Y, LABELS)
    lambdas = checked.fit.lambdas / 45**power
    same = parsubset.cross_validate("lasso", X, Y, LABELS, lambdas=lambdas, l1_ratio=alpha)
    assert_allclose(checked.table["error"], same.table["error"])


@pytest.mark.parametrize("name", METHODS)
def test_every_method_finds_the_signal_and_reports_it(name):
    options = {"vp_lasso": {"bootstraps": 2, "ratio": 1}, "group_lasso": {"groups": [[0, 1]]}}
    checked = parsubset.cross_validate(name, X, Y, 3, **options.get(name, {}))
    assert {"x0", "x1"} <= set(checked.best("1se").predictors)
    assert checked.best("1se").rss >= checked.best().rss
    assert checked.table["error"].min() < Y.var() / 2
    assert f"3-fold cross-validation of {name}" in repr(checked)
    assert len(checked.plot(ax=Figure().subplots()).get_legend().get_texts()) == 2


def test_the_seed_decides_the_folds():
    first, again, other = (parsubset.cross_validate("lasso", X, Y, 3, seed=s) for s in (0, 0, 1))
    assert np.array_equal(first.errors, again.errors)
    assert not np.allclose(first.errors, other.errors)


def test_predictions_follow_the_choice():
    checked = parsubset.cross_validate("best_subsets", X, Y, LABELS)
    expected = checked.fit.model(checked.table["error"].argmin()).predict(X)
    assert_allclose(checked.predict(X), expected)
    assert_allclose(checked.fit.best().predict(X), expected)


def test_tall_folds_that_are_reduced_once_give_the_same_errors(monkeypatch):
    def errors():
        options = {"weights": WEIGHTS, "offset": X[:, 4]}
        return parsubset.cross_validate("best_subsets", X[:, :3], Y, LABELS, **options).errors

    by_rows = errors()
    monkeypatch.setattr(held_out, "TALL_FOLD", 1)
    assert_allclose(errors(), by_rows)


def test_a_size_that_a_folds_steps_skip_still_has_an_error():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({f"f{j}": random.integers(j, size=90).astype(str) for j in range(2, 7)})
    checked = parsubset.cross_validate("stepwise", frame, random.normal(size=90))
    assert checked.table["error"].notna().all()


def test_a_row_that_makes_the_error_infinite_is_named():
    x, counts = X.copy(), np.random.default_rng(0).poisson(np.exp(1 + X[:, 0]))
    x[1, 1], x[6, 0] = np.nan, 9999
    with pytest.warns(UserWarning, match="error of row 7 is infinite") as said:
        checked = parsubset.cross_validate("lasso", x, counts, family="poisson")
    assert said[0].filename == __file__
    assert "row 7" in str(checked)


def test_labels_follow_their_rows_past_gaps():
    frame = pd.DataFrame(X, columns=list("abcde")).assign(y=Y, site=LABELS.astype(str))
    frame.loc[[2, 7], "a"] = np.nan
    gappy, clean = (
        parsubset.cross_validate("stepwise", "y ~ . - site", data=rows, folds=rows["site"])
        for rows in (frame, frame.dropna())
    )
    assert_allclose(gappy.errors, clean.errors)


def test_a_size_that_a_fold_cannot_fit_is_never_chosen():
    checked = parsubset.cross_validate("best_subsets", X[:6], Y[:6], 3)
    assert list(checked.table["error"].isna()) == [False] * 4 + [True] * 2
    assert checked.best().size < 4


def test_a_rare_class_is_in_every_training_set():
    y = np.arange(45) < 2
    for seed in range(8):
        checked = parsubset.cross_validate(
            "lasso", X, y, 2, seed=seed, family="binomial", lambdas=1
        )
        assert np.isfinite(checked.errors).all()


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        (print, {}, "method must be one of"),
        ("lasso", {"folds": 1}, "at least 2"),
        ("lasso", {"folds": 2.5}, "whole number"),
        ("lasso", {"folds": LABELS[1:]}, "44 labels"),
        ("lasso", {"folds": np.zeros(45)}, "only one label"),
        ("lasso", {"folds": [None, *LABELS[1:]]}, "no label for row 1"),
        ("lasso", {"exclusive": [["x0", "x1"]]}, "exclusive has no use"),
        ("best_subsets", {"l1_ratio": 0.5}, "l1_ratio has no use"),
        ("lasso", {"y": np.arange(45) == 4, "family": "binomial"}, "without the fold"),
    ],
)
def test_bad_input_names_its_cause(method, options, message):
    with pytest.raises(parsubset.InputError, match=message):
        parsubset.cross_validate(method, X, **{"y": Y} | options)


def test_searches_that_hit_their_time_limit_are_reported():
    x, y = np.split(np.random.default_rng(1).normal(size=(200, 91)), [90], axis=1)
    sizes = {"min_size": 40, "max_size": 41}
    checked = parsubset.cross_validate("best_subsets", x, y[:, 0], 2, time_limit=0.01, **sizes)
    assert checked.unfinished == 2
    assert not checked.best().proven
    assert " ".join(str(checked).split()).count("stopped early") == 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("family", "y"), [("gaussian", X[:, 0]), ("binomial", X[:, 0] > 0)])
def test_an_exact_fit_blames_no_row(family, y):
    checked = parsubset.cross_validate("best_subsets", X, y, family=family, max_size=1)
    assert checked.best().predictors == ("x0",)
