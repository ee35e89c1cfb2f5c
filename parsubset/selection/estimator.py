"""The exact search as scikit-learn estimators, which select features too."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from parsubset.api.methods import Method, read
from parsubset.arrays import Bools, Floats
from parsubset.data.design import Design
from parsubset.data.table import Table
from parsubset.errors import InputError
from parsubset.options.selection import RIDGES, Folding, OneModel
from parsubset.options.subsets import BestSubsets, Criterion, SearchFamily, Where
from parsubset.results.model import Model
from parsubset.selection.folds import make_folds
from parsubset.selection.held_out import validate
from parsubset.selection.one_model import first_row, search_options

INPUT: dict[str, Any] = {"accept_sparse": ["csc", "csr"], "dtype": [np.float64, np.float32]}
PARAMETERS = """
    Parameters
    ----------
    size : int, optional
        The number of features. None lets `criterion` choose from `min_size` to `max_size`.
    criterion : str or float, optional
        By default BIC, or EBIC when the features outnumber half the rows.
    ridge : float or list of float
        Among several, cross-validation chooses the penalty and the size together.
    cv : int, splitter or splits
        The folds for that.
    n_jobs : int, optional
        Threads, as in scikit-learn: None is one unless joblib says otherwise, and -1 is all.
    min_size, max_size, include, exclude, groups, exclusive, requires, time_limit
        As for `best_subsets`.
    fit_intercept : bool

    Attributes
    ----------
    coef_ : ndarray
        One for each feature; zero for those left out.
    intercept_, ridge_ : float
    support_ : ndarray of bool
        The features of the chosen terms.
    model_ : Model
        With standard errors, `summary()` and `proven`.
"""


def _paired(X: Any, y: Any, weights: Any) -> tuple[Any, Any, Any]:
    """scikit-learn would compute Dask's X and y apart, and a shuffle would then mispair them."""
    if y is None or not any(hasattr(type(data), "__dask_graph__") for data in (X, y, weights)):
        return X, y, weights
    from parsubset.data.tall import dask_source

    rows = dask_source(X, y, weights, None).in_memory().head
    x = pd.DataFrame(Table.stack([rows.x]), copy=False).set_axis(list(rows.x.names), axis=1)
    y, found = (table.cells(table.names[0]).to_numpy() for table in (rows.y, rows.weights))
    return x if rows.x.labelled else x.to_numpy(), y, None if weights is None else found


class _BestSubset(SelectorMixin, BaseEstimator):
    _family: ClassVar[SearchFamily]

    def __init__(
        self,
        size: int | None = None,
        *,
        criterion: Criterion | float | None = None,
        min_size: int = 0,
        max_size: int | None = None,
        include: Any = None,
        exclude: Any = None,
        groups: Any = None,
        exclusive: Any = None,
        requires: Any = None,
        ridge: float | Sequence[float] = 0.0,
        cv: Any = 5,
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
        self.requires = requires
        self.ridge = ridge
        self.cv = cv
        self.fit_intercept = fit_intercept
        self.time_limit = time_limit
        self.n_jobs = n_jobs

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        cls.__doc__ = (cls.__doc__ or "").replace("\n    Examples", PARAMETERS + "\n    Examples")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _search(self, X: Any, y: Any, weights: Any) -> tuple[Floats, float]:
        """Returns the coefficients and the intercept."""
        RIDGES.check("ridge", self.ridge)
        table, ridges = Table(X), np.unique(self.ridge)[::-1].tolist()
        if hasattr(self, "feature_names_in_"):
            table.rename(self.feature_names_in_)
        shared = {"family": self._family, "ridge": ridges[0], "time_limit": self.time_limit}
        by_size = (
            {"size": self.size}
            if self.size is not None
            else {name: getattr(self, name) for name in ("criterion", "min_size", "max_size")}
        )
        choice = OneModel(**shared, **by_size)
        rules = {
            name: getattr(self, name)
            for name in ("include", "exclude", "groups", "exclusive", "requires")
        }
        sizes = (
            {"min_size": self.min_size, "max_size": self.max_size}
            if self.size is None
            else dict.fromkeys(["min_size", "max_size"], self.size)
        )
        options = BestSubsets(
            table, y, intercept=self.fit_intercept, weights=weights, **shared, **rules, **sizes
        )
        design = read(options)
        model = self._chosen(
            design, choice, [Method.of(options).changed(ridge=ridge) for ridge in ridges]
        )
        if not model.proven:
            warnings.warn(
                "the search stopped at its time limit, so a better model may exist", stacklevel=3
            )
        # A pickled estimator gets passed around, and must not carry the training rows with it.
        self.model_, self.ridge_ = (
            replace(model, training=model.training.without_rows()),
            model.ridge,
        )
        self._positions = (
            pd.Index(table.names).get_indexer(design.encoding.names)
            if self.exclude is not None
            else np.arange(X.shape[1])
        )
        self.support_, coef = np.zeros(X.shape[1], bool), np.zeros(X.shape[1])
        self.support_[self._positions[np.append(model.columns, model.left_out)]] = True
        self._positions = self._positions[model.columns]
        coef[self._positions] = model.slopes
        return coef, float(model.estimate.level - model.estimate.centre @ model.slopes)

    def _chosen(self, design: Design, choice: OneModel, methods: list[Method]) -> Model:
        where = Where(n_jobs=effective_n_jobs(self.n_jobs))
        if len(methods) == 1:
            return first_row(design, search_options(choice, design, **vars(where))).model_at(0)
        return validate(
            "best_subsets", methods, design, make_folds(design, self.cv, Folding()), where
        ).best()

    def _linear_predictor(self, X: Any) -> Floats:
        check_is_fitted(self)
        x = validate_data(self, X, reset=False, **INPUT)[:, self._positions]
        return self.model_.linear().at(x.toarray() if hasattr(x, "toarray") else x)[:, 0, 0]

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return self.support_


class BestSubsetRegressor(RegressorMixin, _BestSubset):
    """Least squares on the best subset of the features. `transform` keeps that subset.

    Examples
    --------
    >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
    >>> BestSubsetRegressor(size=1).fit(x, [3.1, 4.9, 7.0, 9.1, 10.9]).coef_.round(2)
    array([1.98, 0.  ])
    """

    _family = "gaussian"

    def fit(self, X: Any, y: Any, weights: Any = None) -> Self:
        """Search numeric, complete rows.

        `weights` are precisions, as in `best_subsets`. They are not called `sample_weight`,
        because a weight of 2 does not count as two rows in a criterion.
        """
        X, y, weights = _paired(X, y, weights)
        X, y = validate_data(self, X, y, y_numeric=True, ensure_min_samples=2, **INPUT)
        self.coef_, self.intercept_ = self._search(X, y, weights)
        return self

    def predict(self, X: Any) -> Floats:
        """Predict from all the features that `fit` was given."""
        return self._linear_predictor(X)


class BestSubsetClassifier(ClassifierMixin, _BestSubset):
    """Logistic regression on the best subset of the features, for two classes.

    Under separation `coef_` is large but finite, and `model_.infinite` names the features.

    Examples
    --------
    >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4], [6, 6]]
    >>> BestSubsetClassifier(size=1).fit(x, list("aababb")).predict([[0, 0], [9, 0]]).tolist()
    ['a', 'b']
    """

    _family = "binomial"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, weights: Any = None) -> Self:
        """Search numeric, complete rows. The later class is the event."""
        X, y, weights = _paired(X, y, weights)
        X, y = validate_data(self, X, y, ensure_min_samples=2, **INPUT)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise InputError(
                f"Only binary classification is supported, and y has {len(self.classes_)} class(es)"
            )
        coef, intercept = self._search(X, pd.Categorical.from_codes(codes, self.classes_), weights)
        self.coef_, self.intercept_ = coef[None], np.array([intercept])
        return self

    def decision_function(self, X: Any) -> Floats:
        """The log odds of the later class."""
        return self._linear_predictor(X)

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, in the order of `classes_`."""
        eta = self._linear_predictor(X)
        return self.model_.training.family.mean(np.column_stack([-eta, eta]))

    def predict(self, X: Any) -> np.ndarray:
        """The likelier class."""
        is_later = self._linear_predictor(X) > 0
        return self.classes_[is_later.astype(int)]
