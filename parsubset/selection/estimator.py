"""The exact search as a scikit-learn regressor and feature selector."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from parsubset.arrays import Bools, Floats
from parsubset.data.design import prepare
from parsubset.selection.bootstrap import choice, chosen


class BestSubsetRegressor(SelectorMixin, RegressorMixin, BaseEstimator):
    """Least squares on the best subset of the features. `transform` keeps that subset.

    Parameters
    ----------
    size : int, optional
        The number of features. None lets `criterion` choose from `min_size` to `max_size`.
    criterion : {"bic", "aic", "aicc", "cp", "adj_r2"}
    min_size, max_size, include, exclude, groups, exclusive, time_limit, n_jobs
        As for `best_subsets`.
    fit_intercept : bool

    Attributes
    ----------
    coef_ : ndarray
        One for each feature; zero for those left out.
    intercept_ : float
    support_ : ndarray of bool
    model_ : Model
        With standard errors, `summary()` and `proven`.

    Examples
    --------
    >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
    >>> BestSubsetRegressor(size=1).fit(x, [3.1, 4.9, 7.0, 9.1, 10.9]).coef_.round(2)
    array([1.98, 0.  ])
    """

    def __init__(
        self,
        size: int | None = None,
        *,
        criterion: str = "bic",
        min_size: int = 0,
        max_size: int | None = None,
        include: Any = None,
        exclude: Any = None,
        groups: Any = None,
        exclusive: Any = None,
        fit_intercept: bool = True,
        time_limit: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.size = size
        self.criterion = criterion
        self.min_size = min_size
        self.max_size = max_size
        self.include = include
        self.exclude = exclude
        self.groups = groups
        self.exclusive = exclusive
        self.fit_intercept = fit_intercept
        self.time_limit = time_limit
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, weights: Any = None) -> Self:
        """Search numeric, complete rows.

        `weights` are precisions, as in `best_subsets`. They are not called `sample_weight`,
        because a weight of 2 does not count as two rows in a criterion.
        """
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(X.shape[1])])
        design = prepare(
            pd.DataFrame(X, columns=names, copy=False),
            y,
            include=self.include,
            exclude=self.exclude,
            groups=self.groups,
            exclusive=self.exclusive,
            intercept=self.fit_intercept,
            weights=weights,
        )
        n_jobs = None if self.n_jobs == -1 else self.n_jobs  # scikit-learn's word for every core
        sizes = self.size, self.min_size, self.max_size
        options = choice(self.criterion, *sizes, time_limit=self.time_limit, n_jobs=n_jobs)
        model = chosen(design, options)
        # A pickled estimator gets passed around, and must not carry the training rows with it.
        self.model_ = replace(model, training=replace(model.training, rows=None))
        self.support_ = pd.Index(names).isin(model.predictors)
        self.coef_ = np.zeros(X.shape[1])
        self.coef_[self.support_] = model.slopes
        self.intercept_ = float(model.coef.iloc[0]) if self.fit_intercept else 0.0
        return self

    def predict(self, X: Any) -> Floats:
        """Predict from all the features that `fit` was given."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        return self.model_.predict_encoded(X[:, self.support_])

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return self.support_
