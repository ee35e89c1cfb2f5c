"""One subset, fitted: what users do with it."""

import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import pandas as pd
from scipy import special

from parsubset.arrays import Bools, Floats, Ints
from parsubset.data.table import Table
from parsubset.design.design import Design
from parsubset.design.preparing import with_data
from parsubset.errors import InputError
from parsubset.families.base import Family
from parsubset.fitting.estimate import Estimate, Linear
from parsubset.options.kinds import Choice, Number
from parsubset.options.shown import Interval, Kind, ModelPlot
from parsubset.report import summary
from parsubset.report.page import Page, Printed, columns_of
from parsubset.report.text import Text, count
from parsubset.results import predicting
from parsubset.results.handover import fit_in_statsmodels
from parsubset.results.inflation import inflations
from parsubset.search.constraints import Constraints
from parsubset.search.criteria import Criteria

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A smaller level is surely an error rate, which statsmodels takes in its place.
LEVEL = Number("", 0.25, 1)
# Leverage carries the rounding of the fit, so a row this near to 1 is fitted by itself alone.
LEVERAGE_ROUNDING = 1e-10
# A new row breaks a dependence among the training columns if it is off by this share of a spread.
BROKEN_DEPENDENCE = 1e-6


@dataclass(frozen=True, eq=False, repr=False)
class Model(Printed):
    """The fit of one set of terms, from `Result.model` or `Result.best`.

    Standard errors, p-values and intervals treat the terms as chosen beforehand.
    `parsubset.infer` gives ones that hold after selection.

    Attributes
    ----------
    terms : tuple of str
    ridge : float
    proven : bool
        Whether the search has shown that this is the model asked for.

    Examples
    --------
    >>> import parsubset
    >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
    >>> model = parsubset.best_subsets(x, [3.1, 4.9, 7.0, 9.1, 10.9]).model(1)
    >>> model.formula, model.coef.round(2).to_dict()
    ('y ~ x0', {'Intercept': 1.06, 'x0': 1.98})
    """

    _design: Design
    _criteria: Criteria
    _estimate: Estimate
    # The other columns of its terms, which its own determine
    _left_out: Ints = field(default_factory=lambda: np.arange(0))
    _constraints: Constraints | None = None
    terms: tuple[str, ...] = ()
    ridge: float = 0.0
    proven: bool = False

    @property
    def columns(self) -> Ints:
        """The predictors' positions among the candidates."""
        return self._estimate.columns

    @property
    def predictors(self) -> tuple[str, ...]:
        """The names of the columns that have a coefficient, in the data's order."""
        return tuple(self._design.encoding.names[column] for column in self.columns)

    @property
    def size(self) -> int:
        """The number of predictor columns."""
        return len(self.columns)

    @property
    def formula(self) -> str:
        """The model's own formula."""
        design = self._design
        terms = design.encoding.formula_terms(np.union1d(self.columns, self._left_out))
        right = " + ".join([*terms, *design.response.formula_terms()]) or "1"
        if design.family.has_intercept and not design.intercept:
            right += " - 1"
        return f"{design.response.formula_side()} ~ {right}"

    @property
    def df_resid(self) -> float:
        """The residual degrees of freedom; effective ones under a ridge penalty."""
        slopes = self._estimate.df if self.ridge else self.size
        return self._design.n - self._criteria.coefficients(slopes)

    @cached_property
    def figures(self) -> dict[str, float]:
        """The measures of fit, named as in the table."""
        values = self._criteria.figures(
            np.array([self.size]), np.array([self._estimate.df]), np.array([self._estimate.loss])
        )
        return {name: float(value[0]) for name, value in values.items()}

    @property
    def deviance(self) -> float:
        """For least squares, the weighted residual sum of squares. It is zero for an exact fit."""
        return float(self._criteria.reported(np.array(self._estimate.loss)))

    rss = deviance

    @property
    def loglik(self) -> float:
        """The log-likelihood, as in R."""
        return float(self._criteria.log_likelihood(np.array(self._estimate.loss)))

    @property
    def sigma(self) -> float:
        """The root of the dispersion: for least squares, the residual standard error."""
        if not self._design.family.estimates_dispersion:
            return self.parameters.get("residual_variance", 1.0) ** 0.5
        pearson = self._criteria.settled(np.array(self._estimate.pearson)) * self._criteria.unit
        return float(np.sqrt(pearson / self.df_resid)) if self.df_resid > 0 else np.nan

    @property
    def parameters(self) -> dict[str, float]:
        """Those estimated beside the coefficients: `theta`, or a random intercept's
        `group_variance`, `residual_variance` and intraclass correlation `icc`."""
        return dict(self._estimate.parameters)

    @property
    def group_effects(self) -> dict[str, pd.Series]:
        """For a random intercept or each absorbed factor, what its levels add to a prediction."""
        pairs = zip(self._design.response.groups, self._estimate.effects, strict=True)
        return {one.label: pd.Series(effects, one.levels, name="effect") for one, effects in pairs}

    @property
    def infinite(self) -> tuple[str, ...]:
        """The coefficients that separation drives to infinity."""
        return tuple(self._labels[self._is_infinite])

    @property
    def coef(self) -> pd.Series:
        """The coefficients, `Intercept` first."""
        return pd.Series(self._coef, self._labels, name="coef")

    @property
    def cov(self) -> pd.DataFrame:
        """The coefficients' covariance."""
        return pd.DataFrame(self._root @ self._root.T, self._labels, self._labels)

    @property
    def stderr(self) -> pd.Series:
        """The coefficients' standard errors."""
        return pd.Series(self._stderr, self._labels, name="stderr")

    @property
    def pvalues(self) -> pd.Series:
        """Of each coefficient's Wald test. A shrunken or infinite one has none."""
        statistic = -abs(self.coef / self.stderr)
        if self.ridge or not self.sigma:
            tail = statistic * np.nan
        elif self._design.family.estimates_dispersion:
            tail = special.stdtr(self.df_resid, statistic)
        else:
            tail = special.ndtr(statistic)
        return (2 * tail).rename("pvalue")

    @cached_property
    def vif(self) -> pd.Series:
        """Each term's variance inflation, as `max_vif` measures it."""
        design, constraints, known = self._design, self._constraints, self._estimate.correlations
        assert constraints is not None
        if self.size and known is None and (known := design.correlations(self.columns)) is None:
            design.require_rows("`vif`")
        owners = constraints.term_of[self.columns]
        values = (
            inflations(known, owners, constraints)
            if known is not None and self.size
            else np.ones(0)
        )
        terms, first = np.unique(owners, return_index=True)
        names = dict(zip(sorted(constraints.terms_of(self.columns)), self.terms, strict=True))
        return pd.Series(values[first], [names[term] for term in terms], name="vif")

    def conf_int(self, level: float = 0.95) -> pd.DataFrame:
        """Each coefficient's Wald interval, which ignores the selection.

        Returns
        -------
        DataFrame
            `low` and `high`, a row a coefficient.

        Examples
        --------
        >>> import parsubset
        >>> model = parsubset.best_subsets([[1], [2], [3], [4]], [3.1, 4.9, 7.0, 9.2]).model(1)
        >>> model.conf_int(0.9).round(2).loc["x0"].to_dict()
        {'low': 1.85, 'high': 2.23}
        """
        reach = self._quantile(level) * self.stderr
        return pd.DataFrame({"low": self.coef - reach, "high": self.coef + reach})

    def ratios(self, level: float = 0.95) -> pd.DataFrame:
        """Each predictor's odds, rate or hazard ratio.

        Returns
        -------
        DataFrame
            `ratio`, and its interval from `low` to `high`, which a ridge fit does not have.

        Examples
        --------
        >>> import parsubset
        >>> treated, cured = [[0]] * 4 + [[1]] * 4, [0, 0, 0, 1, 0, 0, 1, 1]
        >>> model = parsubset.best_subsets(treated, cured, family="binomial").model(1)
        >>> model.ratios().round(2).loc["x0"].to_dict()
        {'ratio': 3.0, 'low': 0.15, 'high': 59.89}
        """
        if not self._design.family.ratio:
            raise InputError("least squares has no ratios; see coef and conf_int")
        table = self.coef.to_frame("ratio")
        if not self.ridge:
            table = table.join(self.conf_int(level))
        with np.errstate(over="ignore"):
            return table.iloc[self._first_slope :].apply(np.exp)

    @property
    def fitted(self) -> pd.Series | pd.DataFrame:
        """The prediction for each row that was fitted, under the data's own index."""
        return self._by_row(self._design.family.mean(self._eta("`fitted`")), "fitted")

    @property
    def residuals(self) -> pd.Series | pd.DataFrame:
        """The response less its fitted mean; for Cox, martingale residuals."""
        design, eta = self._design, self._eta("`residuals`")
        return self._by_row(design.family.residuals(design.sample, eta)[0], "residuals")

    @cached_property
    def press(self) -> float:
        """The weighted sum of squared leave-one-out errors; infinite if a row has leverage 1."""
        if self.ridge or not self._design.family.linear or self._design.response.groups:
            raise InputError("PRESS is for plain least squares; use cross_validate")
        rows = self._design.require_rows("PRESS")
        room = 1 - rows.mass * self._variance(rows.columns(self.columns), self._estimate.root)
        if not self.df_resid or room.min() < LEVERAGE_ROUNDING:
            return np.inf
        return float(rows.mass @ (self.residuals.to_numpy() / room) ** 2) if self.rss else 0.0

    @overload
    def predict(self, new: Any, kind: Kind = ..., *, offset: Any = ...) -> np.ndarray: ...
    @overload
    def predict(
        self,
        new: Any,
        kind: Kind = ...,
        *,
        interval: Interval,
        level: float = ...,
        offset: Any = ...,
        weights: Any = ...,
    ) -> pd.DataFrame: ...
    def predict(
        self,
        new: Any,
        kind: Kind = "response",
        *,
        interval: Interval | None = None,
        level: float = 0.95,
        offset: Any = None,
        weights: Any = 1.0,
    ) -> np.ndarray | pd.DataFrame:
        """Predict from raw rows: a frame by its column names, an array by position.

        Parameters
        ----------
        kind
            "response" is the mean, probability or relative risk; "link" the linear predictor;
            "class" the likelier label.
        interval
            For the mean ("confidence"), or for a new observation ("prediction").
        offset
            Needed if the fit's was given as values.
        weights
            The new observations' precisions, for a prediction interval.

        Returns
        -------
        ndarray, or with `interval` a frame of `prediction`, `low` and `high`
            A row with a gap in one of this model's predictors gives NaN. Several classes give a
            frame with a column for each. A new group has a random intercept of 0.

        Examples
        --------
        >>> import parsubset
        >>> model = parsubset.best_subsets([[1], [2], [3], [4]], [3.1, 4.9, 7.0, 9.2]).model(1)
        >>> model.predict([[6]], interval="prediction").round(1)
           prediction   low  high
        0        13.2  12.0  14.4
        """
        design = self._design
        table = design.encoding.table_of(new)
        self._warn_if_undetermined(table)
        if interval is None:
            values = predicting.predict(design, self._linear(), table, kind, offset)[:, 0]
            if values.ndim == 1:
                return values
            return pd.DataFrame(values, table.index, design.response.classes[-values.shape[1] :])
        Choice("", Interval).check("interval", interval)
        predicting.check_kind(design, kind)
        if design.family.has_classes:
            raise InputError(f"family={design.family.name!r} has no intervals for predictions")
        if kind == "class":
            raise InputError("a class has no interval; ask for that of its probability")
        if (groups := design.response.groups_of(table)) is not None and (groups >= 0).any():
            raise InputError(
                "a known group's prediction has no interval; only a random intercept has one, "
                "for new groups, or for rows without the groups' column"
            )
        x, offset = predicting.encode(design, table, self.columns, offset)
        variance = self._variance(x, self._scaled_root)
        if interval == "prediction":
            variance += self.sigma**2 * self._variance_of_new_rows(weights, table.size)
            variance += self.parameters.get("group_variance", 0)
        reach = self._quantile(level) * np.sqrt(variance)
        eta = self._linear().at(x, offset)[:, 0, 0]
        values = np.column_stack([eta, eta - reach, eta + reach])
        if kind == "response":
            values = design.family.mean(values)
        return pd.DataFrame(values, table.index, ["prediction", "low", "high"])

    def with_data(self, data: Any) -> "Model":
        """The same model, with its training rows from a frame or a pair (X, y)."""
        return replace(self, _design=with_data(self._design, data))

    def to_statsmodels(self, data: Any = None, **fit_options: Any) -> Any:
        """The same fit in statsmodels, for robust errors and diagnostics.

        `fit_options` go to its `fit`, as in `cov_type="cluster", cov_kwds={"groups": site}`.
        Groups may have a label for each row given, dropped ones too.

        Returns
        -------
        The fitted result of its OLS, WLS, GLM or PHReg.

        Examples
        --------
        >>> import parsubset
        >>> model = parsubset.best_subsets([[1], [2], [3], [4]], [3.1, 4.9, 7.0, 9.2]).model(1)
        >>> model.to_statsmodels(cov_type="HC3").bse.round(2).to_dict()
        {'Intercept': 0.41, 'x0': 0.14}
        """
        if self.ridge:
            raise InputError("statsmodels has no inference for a ridge fit; search without ridge")
        design = replace(self.with_data(data)._design, family=self._family)
        return fit_in_statsmodels(design, self.columns, fit_options)

    def plot(
        self, kind: ModelPlot = "coefficients", *, data: Any = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the "coefficients" with their intervals, or the "residuals".

        Returns
        -------
        Matplotlib axes

        Examples
        --------
        >>> import parsubset
        >>> from matplotlib.figure import Figure
        >>> model = parsubset.best_subsets([[1], [2], [3], [4]], [3.1, 4.9, 7.0, 9.2]).model(1)
        >>> model.plot("residuals", ax=Figure().subplots()).get_xlabel()
        'Fitted y'
        """
        from parsubset.report import model_plots

        Choice("", ModelPlot).check("plot", kind)
        if kind == "residuals":
            return model_plots.residuals(self.with_data(data), ax)
        return model_plots.coefficients(self, ax)

    def summary(self) -> Text:
        """The coefficients with their tests and intervals, and the measures of fit.

        Returns
        -------
        str

        Examples
        --------
        >>> import parsubset
        >>> model = parsubset.best_subsets([[1], [2], [3], [4]], [3.1, 4.9, 7.0, 9.2]).model(1)
        >>> model.summary().splitlines()[2].split()
        ['coef', 'stderr', 't', 'p-value', '2.5%', '97.5%']
        """
        return Text(summary.page(self).text())

    def _page(self) -> Page:
        return Page(summary.heading(self), columns_of(self.coef.to_frame(), labels=True))

    def _variance_of_new_rows(self, weights: Any, rows: int) -> np.ndarray:
        """About their means, at a dispersion of 1."""
        if not self._design.family.logarithmic:
            raise InputError("only least squares has prediction intervals; use 'confidence'")
        weights = np.ravel(weights)
        if weights.dtype.kind not in "iuf" or len(weights) not in (1, rows) or (weights <= 0).any():
            raise InputError("weights must be a positive number, or one for each new row")
        return 1 / weights

    def _warn_if_undetermined(self, table: Table) -> None:
        """A column that was left out may matter in a row unlike any that was fitted."""
        reduction = self._design.known_reduction
        if reduction is None or not len(self._left_out) or self._design.response.strata:
            return
        both = np.append(self.columns, self._left_out)
        try:
            x = self._design.encoding.transform(table, both)
        except InputError:  # only the model's own columns are required
            return
        x = (x - reduction.means[both]) / reduction.spreads(both)
        relation = np.linalg.lstsq(reduction.r[:, self.columns], reduction.r[:, self._left_out])[0]
        off = abs(x[:, : self.size] @ relation - x[:, self.size :])
        rows = np.flatnonzero((off > BROKEN_DEPENDENCE).any(axis=1))
        if len(rows):
            warnings.warn(
                f"the training rows do not determine {count(len(rows), 'prediction')}, first in "
                f"row {rows[0] + 1}, as in an empty cell of an interaction; columns that the fit "
                "left out count as having no effect there",
                stacklevel=3,
            )

    @property
    def _family(self) -> Family:
        return self._design.family.fixed(self._estimate.parameters)

    def _by_row(self, values: Floats, name: str) -> pd.Series | pd.DataFrame:
        if self._design.family.has_classes:
            return pd.DataFrame(values, self._design.labels, self._design.response.classes)
        return pd.Series(values.ravel(), self._design.labels, name=name)

    def _linear(self) -> Linear:
        return Linear.of([self._estimate])

    def _eta(self, need: str) -> Floats:
        """[row, output] for the rows that were fitted."""
        return self._linear().on(self._design.require_rows(need))[:, 0]

    @property
    def _coef(self) -> Floats:
        estimate = self._estimate
        intercepts = self._design.family.intercept_sign * self._linear().intercepts
        values = np.append(intercepts, estimate.slopes)[self._estimated]
        return np.where(self._is_infinite, np.copysign(np.inf, values), values)

    @property
    def _stderr(self) -> Floats:
        return np.hypot.reduce(self._root, axis=1, initial=0.0)  # never overflows

    @property
    def _scaled_root(self) -> Floats:
        """Of the covariance of the levels and slopes."""
        robust = self._estimate.robust_root
        scale = self.sigma if self._design.family.estimates_dispersion else 1.0
        return scale * self._estimate.root if robust is None else robust

    def _quantile(self, level: float) -> float:
        LEVEL.check("level, the coverage,", level)
        if self.ridge:
            raise InputError("a ridge fit is biased, so it has no plain intervals; see `infer`")
        tail = (1 + level) / 2
        if self._design.family.estimates_dispersion:
            return special.stdtrit(self.df_resid, tail)
        return special.ndtri(tail)

    def _variance(self, x: Floats, root: Floats) -> Floats:
        """Of each row's linear predictor."""
        return ((root[0] + (x - self._estimate.centre) @ root[1:]) ** 2).sum(axis=1)

    @property
    def _estimated(self) -> slice:
        """The part of [intercept, slopes] that the model has."""
        return slice(len(self._estimate.levels) - self._first_slope, None)

    @property
    def _first_slope(self) -> int:
        """Its place among the coefficients."""
        return len(self._estimate.levels) * self._design.has_intercept

    @property
    def _is_infinite(self) -> Bools:
        return self._estimate.infinite[self._estimated]

    @cached_property
    def _labels(self) -> pd.Index:
        return pd.Index(
            self._family.labels(self._design.response, self.predictors)[self._estimated]
        )

    @cached_property
    def _root(self) -> Floats:
        """root·rootᵀ is the coefficients' covariance."""
        estimate = self._estimate
        levels, slopes = np.split(self._scaled_root, [len(estimate.levels)])
        levels = levels - np.tensordot(
            estimate.centre, slopes.reshape(*estimate.slopes.shape, slopes.shape[1]), 1
        )
        root = np.vstack([self._design.family.intercept_sign * levels, slopes])[self._estimated]
        return np.where(self._is_infinite[:, None], np.nan, root)
