import pickle

import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from parsubset import BestSubsetClassifier, BestSubsetRegressor
from parsubset.selection import one_model

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(80, 5)), columns=list("abcde"))
Y = 5 + 3 * X["b"] - 2 * X["d"] + 0.3 * RNG.normal(size=80)


@pytest.mark.filterwarnings("ignore:No features were selected")
@parametrize_with_checks([BestSubsetRegressor(), BestSubsetClassifier()])
def test_scikit_learn_accepts_it(estimator, check):
    check(estimator)


@pytest.mark.parametrize("intercept", [True, False])
def test_fit_is_weighted_least_squares_on_the_chosen_features(intercept):
    weights = np.linspace(0.5, 2, 80)
    ours = BestSubsetRegressor(2, fit_intercept=intercept).fit(X, Y, weights)
    theirs = LinearRegression(fit_intercept=intercept).fit(X[["b", "d"]], Y, weights)
    assert ours.coef_ == pytest.approx([0, theirs.coef_[0], 0, theirs.coef_[1], 0])
    assert ours.intercept_ == pytest.approx(theirs.intercept_)
    assert ours.predict(X) == pytest.approx(theirs.predict(X[["b", "d"]]))


def test_constraints_take_feature_names():
    fitted = BestSubsetRegressor(include=["e"], exclude=["a"], groups=[["b", "c"]]).fit(X, Y)
    assert fitted.get_feature_names_out().tolist() == ["b", "c", "d", "e"]


def test_selects_features_in_a_pipeline():
    pipeline = make_pipeline(BestSubsetRegressor(), LinearRegression())
    pipeline.set_output(transform="pandas").fit(X, Y)
    assert pipeline[-1].feature_names_in_.tolist() == ["b", "d"]


def test_grid_search_finds_the_true_size():
    pipeline = make_pipeline(StandardScaler(), BestSubsetRegressor(n_jobs=-1))
    grid = GridSearchCV(pipeline, {"bestsubsetregressor__size": [0, 1, 2]}, cv=3).fit(X, Y)
    assert grid.best_params_ == {"bestsubsetregressor__size": 2} and grid.best_score_ > 0.98


def test_the_classifier_is_weighted_logistic_regression_on_the_chosen_features():
    labels = np.where(Y + 3 * np.sin(np.arange(80)) > 5, "up", "down")
    weights = np.linspace(1, 2, 80)
    ours = BestSubsetClassifier(2, exclude=["a"]).fit(X, labels, weights)
    theirs = LogisticRegression(C=1e12, tol=1e-10).fit(X[["b", "d"]], labels, weights)
    assert ours.coef_[0, [1, 3]] == pytest.approx(theirs.coef_[0], rel=1e-5)
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X[["b", "d"]]), abs=1e-5)
    assert (ours.predict(X) == theirs.predict(X[["b", "d"]])).all()


def test_a_feature_brings_those_that_it_requires():
    fitted = BestSubsetRegressor(requires={"b": ["e"]}).fit(X, Y)
    assert fitted.get_feature_names_out().tolist() == ["b", "d", "e"]


@pytest.mark.filterwarnings("error")
def test_rows_of_a_shuffled_dask_frame_stay_paired():
    rows = dd.from_pandas(X.assign(y=Y, w=np.linspace(1, 2, 80)), npartitions=4).shuffle("a")
    fitted = BestSubsetRegressor().fit(rows[list(X)], rows["y"], rows["w"])
    expected = BestSubsetRegressor().fit(X, Y, np.linspace(1, 2, 80))
    assert fitted.predict(dd.from_pandas(X, npartitions=2)) == pytest.approx(expected.predict(X))


def test_threads_are_counted_as_in_scikit_learn(monkeypatch):
    asked, search = [], one_model.search

    def recording(design, options):
        asked.append(options.n_jobs)
        return search(design, options)

    monkeypatch.setattr(one_model, "search", recording)
    BestSubsetRegressor().fit(X, Y)
    BestSubsetRegressor(n_jobs=-1).fit(X, Y)
    with joblib.parallel_config(n_jobs=3):
        BestSubsetRegressor().fit(X, Y)
    assert asked == [1, joblib.cpu_count(), 3]


def test_pickle_holds_no_training_rows():
    assert Y.to_numpy()[:2].tobytes() not in pickle.dumps(BestSubsetRegressor().fit(X, Y))
