"""The exact search as scikit-learn estimators, which select features too."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self, cast

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from parsubset.api.methods import Method
from parsubset.api.reading import read
from parsubset.api.subsets import as_result
from parsubset.arrays import Bools, Floats
from parsubset.data.rules import FIT_RULES
from parsubset.data.table import Table, dense, is_lazy
from parsubset.design.arguments import source_of
from parsubset.errors import InputError
from parsubset.io.messages import warn
from parsubset.options.kinds import Choice, spelled
from parsubset.options.selection import FOLDS, RIDGES, OneModel
from parsubset.options.subsets import BestSubsets, Criterion, Where
from parsubset.results.model import Model
from parsubset.selection.folds import Arrangement, make_folds
from parsubset.selection.held_out import validate
from parsubset.selection.one_model import search_one, search_options

Measured = Literal["gaussian", "poisson", "quasipoisson", "negbinomial", "gamma", "tweedie"]
INPUT: dict[str, Any] = {"accept_sparse": ["csc", "csr"], "dtype": [np.float64, np.float32]}
TIME_LIMIT = 30.0  # a pipeline must end, however many features reach it
FOLD_COUNT = 5
RULES = ("include", "exclude", "groups", "exclusive", "requires", *FIT_RULES)
PARAMETERS = """
    Parameters
    ----------
    size : int, optional
        The number of features. None lets `criterion` choose from `min_size` to `max_size`.
    criterion : str or float, optional
        By default BIC, or EBICc when the features outnumber half the rows.
    ridge : float or list of float
        Among several, cross-validation chooses the penalty and the size together.
    cv : int, splitter, splits or None
        The folds for that; None is 5. They keep whole any `groups` of rows that `fit` is given.
    n_jobs : int, optional
        Threads, as in scikit-learn: None is one unless joblib says otherwise, and -1 is all.
    min_size, max_size, include, exclude, groups, exclusive, requires
        As for `best_subsets`.
    signs, bounds, max_vif, max_correlation, max_pvalue
        As for `best_subsets`.
    time_limit : float or None
        Seconds for each search. If they pass there is a warning, and the best model found is kept.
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


def _in_memory(X: Any, y: Any, weights: Any) -> tuple[Any, Any, Any]:
    """scikit-learn would compute Dask's X and y apart, and a shuffle would then mispair them."""
    if y is None or not any(map(is_lazy, (X, y, weights))):
        return X, y, weights
    rows = source_of(X, y, weights).in_memory().head
    if weights is not None:
        weights = rows.weights.numbers(rows.weights.names)
    return _features(rows.x), rows.y.cells(rows.y.names[0]).to_numpy(), weights


def _features(table: Table) -> Any:
    x = table.numbers(table.names)
    return pd.DataFrame(x, columns=list(table.names), copy=False) if table.labelled else x


class _BestSubset(SelectorMixin, BaseEstimator):
    # As a splitter of groups does, it asks scikit-learn's routing for them unprompted.
    __metadata_request__fit: ClassVar = {"groups": True}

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
        signs: Any = None,
        bounds: Any = None,
        max_vif: float | None = None,
        max_correlation: float | None = None,
        max_pvalue: float | None = None,
        ridge: float | Sequence[float] = 0.0,
        cv: Any = FOLD_COUNT,
        fit_intercept: bool = True,
        time_limit: float | None = TIME_LIMIT,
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
        self.signs = signs
        self.bounds = bounds
        self.max_vif = max_vif
        self.max_correlation = max_correlation
        self.max_pvalue = max_pvalue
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

    def _fit_model(
        self, X: Any, y: Any, weights: Any, groups: Any, **outcome: Any
    ) -> tuple[Floats, Floats]:
        """Returns the coefficients and the intercept of each output."""
        table = Table(X)
        if hasattr(self, "feature_names_in_"):
            table.rename(self.feature_names_in_)
        model = self._search(table, y, weights, groups, outcome)
        if not model.proven:
            warn("the search stopped at its time limit, so a better model may exist; set max_size")
        # A pickled estimator gets passed around, and must not carry the training rows with it.
        self.model_ = replace(model, _design=model._design.without_rows())
        self.ridge_ = model.ridge

        features = np.arange(X.shape[1])  # of each candidate
        if self.exclude is not None:
            features = pd.Index(table.names).get_indexer(model._design.encoding.names)
        self._used = features[model.columns]
        self.support_ = np.zeros(X.shape[1], bool)
        self.support_[self._used] = self.support_[features[model._left_out]] = True
        coef = np.zeros((X.shape[1], model._criteria.outputs))
        coef[self._used] = model._estimate.slopes
        return coef.T, model._linear().intercepts[0]

    def _search(
        self, x: Table, y: Any, weights: Any, groups: Any, outcome: dict[str, Any]
    ) -> Model:
        RIDGES.check("ridge", self.ridge)
        FOLDS.check("cv", cv := FOLD_COUNT if self.cv is None else self.cv)
        choice = OneModel(
            **outcome,
            ridge=float(np.max(self.ridge)),
            time_limit=self.time_limit,
            criterion=self.criterion if self.size is None else None,
            min_size=self.min_size if self.size is None else 0,
            max_size=self.max_size if self.size is None else None,
            size=self.size,
        )
        options = BestSubsets.among(
            choice,
            X=x,
            y=y,
            weights=weights,
            intercept=self.fit_intercept,
            criterion=None,
            **{name: getattr(self, name) for name in RULES},
        )
        if self.size is not None:
            options = replace(options, min_size=self.size, max_size=self.size)
        design = read(options)
        where = Where(n_jobs=effective_n_jobs(self.n_jobs))
        methods = Method.of(options).with_ridges(self.ridge)
        if len(methods) == 1:
            return as_result(search_one(design, search_options(choice, design, where))).model_at(0)
        codes = None if groups is None else design.codes_of("groups", groups)
        folds = make_folds(design, cv, Arrangement(groups=codes))
        return cast(Model, validate("best_subsets", methods, design, folds, where).best())

    def _linear_predictor(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = _features(Table(X)) if is_lazy(X) else X
        x = validate_data(self, X, reset=False, **INPUT)
        return self.model_._linear().at(dense(x[:, self._used]))[:, 0]

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return self.support_


def _with_shared_parameters(init: Any) -> inspect.Signature:
    *own, _ = inspect.signature(init).parameters.values()
    return inspect.Signature(
        [*own, *list(inspect.signature(_BestSubset.__init__).parameters.values())[2:]]
    )


class BestSubsetRegressor(RegressorMixin, _BestSubset):
    """Regression on the best subset of the features. `transform` keeps that subset.

    By least squares, unless `family` is one for counts or amounts, with any `theta` or `power`.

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
        family: Measured = "gaussian",
        theta: float | None = None,
        power: float | None = None,
        **shared: Any,
    ) -> None:
        super().__init__(size, **shared)
        self.family = family
        self.theta = theta
        self.power = power

    # scikit-learn reads the parameters from this, and so would miss the shared ones.
    __init__.__signature__ = _with_shared_parameters(__init__)  # type: ignore[attr-defined]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family != "gaussian"
        return tags

    def fit(self, X: Any, y: Any, weights: Any = None, groups: Any = None) -> Self:
        """Search numeric, complete rows.

        `weights` are precisions, as in `best_subsets`. They are not called `sample_weight`,
        because a weight of 2 does not count as two rows in a criterion. `groups` label the rows
        that a fold holds out together.
        """
        X, y, weights = _in_memory(X, y, weights)
        X, y = validate_data(self, X, y, y_numeric=True, ensure_min_samples=2, **INPUT)
        Choice("", Measured).check("family", spelled(self.family))
        outcome = {"family": self.family, "theta": self.theta, "power": self.power}
        (self.coef_,), (self.intercept_,) = self._fit_model(X, y, weights, groups, **outcome)
        return self

    def predict(self, X: Any) -> Floats:
        """Predict the mean from all the features that `fit` was given."""
        eta = self._linear_predictor(X)
        return self.model_._family.mean(eta)[:, 0]


class BestSubsetClassifier(ClassifierMixin, _BestSubset):
    """Logistic regression on the best subset of the features; multinomial for several classes.

    Under separation `coef_` is large but finite, and `model_.infinite` names the features.

    Examples
    --------
    >>> x = [[1, 5], [2, 3], [3, 8], [4, 6], [5, 4], [6, 5]]
    >>> BestSubsetClassifier(size=1).fit(x, list("aababb")).predict([[0, 0], [9, 0]]).tolist()
    ['a', 'b']
    """

    def fit(self, X: Any, y: Any, weights: Any = None, groups: Any = None) -> Self:
        """Search numeric, complete rows. The later of two classes is the event."""
        X, y, weights = _in_memory(X, y, weights)
        X, y = validate_data(self, X, y, ensure_min_samples=2, **INPUT)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"y has only one class, {self.classes_[0]}, and needs 2 or more")
        labels = pd.Categorical.from_codes(codes, self.classes_)
        family = "binomial" if len(self.classes_) == 2 else "multinomial"
        parts = self._fit_model(X, labels, weights, groups, family=family)
        self.coef_, self.intercept_ = (self._for_each_class(part.T).T for part in parts)
        return self

    def decision_function(self, X: Any) -> Floats:
        """The log odds of the later of two classes; of more, those of each against the first."""
        eta = self._linear_predictor(X)
        return self._for_each_class(eta) if eta.shape[1] > 1 else eta[:, 0]

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, in the order of `classes_`."""
        return softmax(np.insert(self._linear_predictor(X), 0, 0, axis=1), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _for_each_class(self, values: Floats) -> Floats:
        """Of two, scikit-learn wants only the later."""
        return np.insert(values, 0, 0, axis=-1) if len(self.classes_) > 2 else values
