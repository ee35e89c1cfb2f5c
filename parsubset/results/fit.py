"""One subset's coefficients, their errors and its measures of fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from parsubset.arrays import Bools, Floats, Ints
from parsubset.data.design import Design
from parsubset.data.reduce import Reduction
from parsubset.errors import InputError
from parsubset.options.kinds import Number
from parsubset.results.training import Linear, Training
from parsubset.search.criteria import Criteria
from parsubset.solvers.problem import Estimate

# A smaller level is surely an error rate, which statsmodels takes in its place.
LEVEL = Number("", 0.25, 1)
# Leverage carries the rounding of the fit, so a row this near to 1 is fitted by itself alone.
LEVERAGE_ROUNDING = 1e-10


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The numbers of a `Model`, which its summary and its plots are made from."""

    training: Training
    criteria: Criteria
    estimate: Estimate
    columns: Ints
    terms: tuple[str, ...]
    left_out: Ints  # the other columns of its terms, which these determine
    reduction: Reduction | None
    ridge: float
    proven: bool

    @property
    def predictors(self) -> tuple[str, ...]:
        """The names of the columns that have a coefficient, in the data's order."""
        return tuple(self.training.encoding.names[column] for column in self.columns)

    @property
    def size(self) -> int:
        """The number of predictor columns."""
        return len(self.columns)

    @property
    def formula(self) -> str:
        """The model's own formula."""
        training = self.training
        terms = training.encoding.formula_terms(np.union1d(self.columns, self.left_out))
        right = " + ".join([*terms, *training.response.formula_terms()]) or "1"
        if training.family.has_intercept and not training.intercept:
            right += " - 1"
        return f"{training.response.formula_side()} ~ {right}"

    @property
    def df_resid(self) -> float:
        """The residual degrees of freedom; effective ones under a ridge penalty."""
        slopes = self.estimate.df if self.ridge else self.size
        return self.training.n - self.training.intercept - slopes

    @cached_property
    def figures(self) -> dict[str, float]:
        """The measures of fit, named as in the table."""
        values = self.criteria.figures(
            np.array([self.size]), np.array([self.estimate.df]), np.array([self.estimate.loss])
        )
        return {name: float(value[0]) for name, value in values.items()}

    @property
    def deviance(self) -> float:
        """For least squares, the weighted residual sum of squares. It is zero for an exact fit."""
        return float(self.criteria.reported(np.array(self.estimate.loss)))

    rss = deviance

    @property
    def loglik(self) -> float:
        """The log-likelihood, as in R."""
        return float(self.criteria.log_likelihood(np.array(self.estimate.loss)))

    @property
    def estimates_dispersion(self) -> bool:
        """Whether its tests use Student's t, and not the normal distribution."""
        return self.training.family.linear or self.training.family.quasi

    @property
    def sigma(self) -> float:
        """The root of the dispersion: for least squares, the residual standard error."""
        if not self.estimates_dispersion:
            return 1.0
        pearson = self.criteria.settled(np.array(self.estimate.pearson)) * self.criteria.unit
        return float(np.sqrt(pearson / self.df_resid)) if self.df_resid > 0 else np.nan

    @property
    def slopes(self) -> Floats:
        """The predictors' coefficients as an array, finite even under separation."""
        return self.estimate.slopes

    @property
    def infinite(self) -> tuple[str, ...]:
        """The coefficients that separation drives to infinity."""
        return tuple(self._labels[self._is_infinite])

    @property
    def coef(self) -> pd.Series:
        """The coefficients, `Intercept` first."""
        return pd.Series(self.coef_array, self._labels, name="coef")

    @property
    def coef_array(self) -> Floats:
        intercept = self.estimate.level - self.estimate.centre @ self.slopes
        values = np.append(intercept, self.slopes)[self._estimated]
        return np.where(self._is_infinite, np.copysign(np.inf, values), values)

    @property
    def cov(self) -> pd.DataFrame:
        """The coefficients' covariance."""
        return pd.DataFrame(self._root @ self._root.T, self._labels, self._labels)

    @property
    def stderr(self) -> pd.Series:
        """The coefficients' standard errors."""
        return pd.Series(self.stderr_array, self._labels, name="stderr")

    @property
    def stderr_array(self) -> Floats:
        return np.hypot.reduce(self._root, axis=1, initial=0.0)  # never overflows

    @property
    def pvalues(self) -> pd.Series:
        """Of each coefficient's Wald test. A shrunken or infinite one has none."""
        statistic = -abs(self.coef / self.stderr)
        if self.ridge or not self.sigma:
            tail = statistic * np.nan
        elif self.estimates_dispersion:
            tail = special.stdtr(self.df_resid, statistic)
        else:
            tail = special.ndtr(statistic)
        return (2 * tail).rename("pvalue")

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
        if not self.training.family.ratio:
            raise InputError("least squares has no ratios; see coef and conf_int")
        table = self.coef.to_frame("ratio")
        if not self.ridge:
            table = table.join(self.conf_int(level))
        with np.errstate(over="ignore"):
            return table.loc[list(self.predictors)].apply(np.exp)

    @property
    def fitted(self) -> pd.Series:
        """The prediction for each row that was fitted, under the data's own index."""
        rows = self.training.require_rows("`fitted`")
        return pd.Series(self.training.family.mean(self.eta(rows)), rows.labels, name="fitted")

    @property
    def residuals(self) -> pd.Series:
        """The response less its fitted mean; for Cox, martingale residuals."""
        rows = self.training.require_rows("`residuals`")
        weighted = self.training.family.derivatives(rows, self.eta(rows)[:, None]).residual
        return pd.Series(weighted[:, 0] / rows.mass, rows.labels, name="residuals")

    @cached_property
    def press(self) -> float:
        """The weighted sum of squared leave-one-out errors; infinite if a row has leverage 1."""
        if self.ridge or not self.training.family.linear:
            raise InputError("PRESS is for plain least squares; use cross_validate")
        rows = self.training.require_rows("PRESS")
        room = 1 - rows.mass * self._variance(rows.columns(self.columns))
        if not self.df_resid or room.min() < LEVERAGE_ROUNDING:
            return np.inf
        return float(rows.mass @ (self.residuals.to_numpy() / room) ** 2) if self.rss else 0.0

    def linear(self) -> Linear:
        levels = np.full((1, 1), self.estimate.level)
        return Linear(self.columns, self.estimate.centre, levels, self.slopes[None, :, None])

    def eta(self, rows: Design) -> Floats:
        """The linear predictor of a design's rows."""
        return self.linear().on(rows)[:, 0, 0]

    def _quantile(self, level: float) -> float:
        LEVEL.check("level, the coverage,", level)
        if self.ridge:
            raise InputError("a ridge fit is biased, so it has no plain intervals; see `infer`")
        tail = (1 + level) / 2
        if self.estimates_dispersion:
            return special.stdtrit(self.df_resid, tail)
        return special.ndtri(tail)

    def _variance(self, x: Floats) -> Floats:
        """Of each row's linear predictor, at a dispersion of 1."""
        root = self.estimate.root
        return ((root[0] + (x - self.estimate.centre) @ root[1:]) ** 2).sum(axis=1)

    @property
    def _estimated(self) -> slice:
        """The part of [intercept, slopes] that the model has."""
        return slice(0 if self.training.intercept else 1, None)

    @property
    def _is_infinite(self) -> Bools:
        return self.estimate.infinite[self._estimated]

    @cached_property
    def _labels(self) -> pd.Index:
        return pd.Index(["Intercept", *self.predictors][self._estimated])

    @cached_property
    def _root(self) -> Floats:
        """root·rootᵀ is the coefficients' covariance."""
        level, slopes = self.estimate.root[0], self.estimate.root[1:]
        root = np.vstack([level - self.estimate.centre @ slopes, slopes])[self._estimated]
        return self.sigma * np.where(self._is_infinite[:, None], np.nan, root)
