import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from parsubset import BestSubsetRegressor

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(80, 5)), columns=list("abcde"))
Y = 5 + 3 * X["b"] - 2 * X["d"] + 0.3 * RNG.normal(size=80)


@pytest.mark.filterwarnings("ignore:No features were selected")
@parametrize_with_checks([BestSubsetRegressor()])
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


def test_pickle_holds_no_training_rows():
    assert Y.to_numpy()[:2].tobytes() not in pickle.dumps(BestSubsetRegressor().fit(X, Y))
