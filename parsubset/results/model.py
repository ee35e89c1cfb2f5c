"""One subset, fitted."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
import pandas as pd
from scipy import special

from parsubset.arrays import Floats, Ints
from parsubset.data.reduce import Reduction
from parsubset.errors import InputError
from parsubset.options.kinds import Choice, Number
from parsubset.options.shown import Interval, Kind
from parsubset.report.page import Page, Printed, columns_of
from parsubset.report.text import Text, cell, count, joined
from parsubset.results.handover import fit_in_statsmodels
from parsubset.results.training import Linear, Training
from parsubset.search.criteria import Criteria
from parsubset.solvers.problem import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ModelPlot = Literal["coefficients", "residuals"]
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
    columns : ndarray
        The predictors' positions among the candidates.
    terms : tuple of str
    proven : bool
        Whether the search has shown that this is the model asked for.

    Examples
    --------
    >>> import parsubset
    >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
    >>> model = parsubset.best_subsets(x, [3.1, 4.9, 7.0, 9.1, 10.9]).model(1)
    >>> model.coef.round(2).to_dict()
    {'Intercept': 1.06, 'x0': 1.98}
    >>> model.predict([[6, 0]]).round(2)
    array([12.94])
    """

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
        parts = training.encoding.formula_terms(np.union1d(self.columns, self.left_out))
        right = " + ".join([*parts, *training.response.formula_terms()]) or "1"
        lacks_intercept = training.family.has_intercept and not training.intercept
        return f"{training.response.formula_side()} ~ {right}{' - 1' * lacks_intercept}"

    @property
    def df_resid(self) -> float:
        """The residual degrees of freedom; effective ones under a ridge penalty."""
        return (
            self.training.n
            - self.training.intercept
            - (self.estimate.df if self.ridge else self.size)
        )

    @cached_property
    def figures(self) -> dict[str, float]:
        """The measures of fit, named as in the table."""
        values = self.criteria.figures(
            *np.array([[self.size], [self.estimate.df], [self.estimate.loss]])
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
    def sigma(self) -> float:
        """The root of the dispersion: for least squares, the residual standard error."""
        if not self._estimates_dispersion:
            return 1.0
        pearson = float(self.criteria.settled(np.array(self.estimate.pearson))) * self.criteria.unit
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
        return self._series(self.coef_array, "coef")

    @property
    def coef_array(self) -> Floats:
        centre, level, slopes = self.estimate[:3]
        values = np.append(level - centre @ slopes, slopes)[self._first :]
        return np.where(self._is_infinite, np.copysign(np.inf, values), values)

    @property
    def cov(self) -> pd.DataFrame:
        """The coefficients' covariance."""
        return pd.DataFrame(self._root @ self._root.T, self._labels, self._labels)

    @property
    def stderr(self) -> pd.Series:
        """The coefficients' standard errors."""
        return self._series(self.stderr_array, "stderr")

    @property
    def stderr_array(self) -> Floats:
        return np.hypot.reduce(self._root, axis=1, initial=0.0)  # never overflows

    @property
    def pvalues(self) -> pd.Series:
        """Of each coefficient's Wald test. A shrunken or infinite one has none."""
        statistic = -abs(self.coef / self.stderr) * (np.nan if self.ridge or not self.sigma else 1)
        tail = (
            special.stdtr(self.df_resid, statistic)
            if self._estimates_dispersion
            else special.ndtr(statistic)
        )
        return (2 * tail).rename("pvalue")

    def conf_int(self, level: float = 0.95) -> pd.DataFrame:
        """Each coefficient's Wald interval, from `low` to `high`."""
        reach = self._quantile(level) * self.stderr
        return pd.DataFrame({"low": self.coef - reach, "high": self.coef + reach})

    def ratios(self, level: float = 0.95) -> pd.DataFrame:
        """Each predictor's odds, rate or hazard `ratio`, with its interval from `low` to `high`."""
        if not self.training.family.ratio:
            raise InputError("least squares has no ratios; see coef and conf_int")
        table = self.coef.to_frame("ratio")
        table = table if self.ridge else table.join(self.conf_int(level))
        with np.errstate(over="ignore"):
            return table.iloc[int(self.training.intercept) :].apply(np.exp)

    @property
    def fitted(self) -> pd.Series:
        """The prediction for each row that was fitted, under the data's own index."""
        rows = self.training.require_rows("fitted")
        return pd.Series(self.training.family.mean(self._eta[:, 0]), rows.labels, name="fitted")

    @property
    def residuals(self) -> pd.Series:
        """The response less its fitted mean; for Cox, martingale residuals."""
        rows = self.training.require_rows("residuals")
        weighted = self.training.family.derivatives(rows, self._eta).residual[:, 0]
        return pd.Series(weighted / rows.mass, rows.labels, name="residuals")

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
            "response" is the mean, probability or relative risk; "link" the linear predictor.
        interval
            For the mean ("confidence"), or for a new observation of precision `weights`.
        offset
            Needed if the fit's was given as values.

        Returns
        -------
        ndarray, or with `interval` a frame of `prediction`, `low` and `high`
            A row with a gap in one of this model's predictors gives NaN.
        """
        table = self.training.encoding.table_of(new)
        self._warn_if_undetermined(table)
        if interval is None:
            return self.training.predict(self.linear(), table, kind, offset)[:, 0]
        Choice("", Interval).check("interval", interval)
        if kind == "class" or (interval == "prediction" and not self.training.family.linear):
            raise InputError("only least squares has prediction intervals, and a class has none")
        x, offset = self.training.encode(table, self.columns, offset)
        eta = self.linear().at(x, offset)[:, 0, 0]
        variance = self._variance(x) + (interval == "prediction") / np.asarray(weights, float)
        reach = self._quantile(level) * self.sigma * np.sqrt(variance)
        values = np.column_stack([eta, eta - reach, eta + reach])
        values = values if kind == "link" else self.training.family.mean(values)
        return pd.DataFrame(values, table.index, ["prediction", "low", "high"])

    def linear(self) -> Linear:
        centre, level, slopes = self.estimate[:3]
        return Linear(self.columns, centre, np.full((1, 1), level), slopes[None, :, None])

    def with_data(self, data: Any) -> "Model":
        """The same model, with its training rows from a frame or a pair (X, y)."""
        return self if data is None else replace(self, training=self.training.with_rows(data))

    def to_statsmodels(self, data: Any = None, **fit_options: Any) -> Any:
        """The same fit as a statsmodels result, for robust errors and diagnostics.

        `fit_options` go to its `fit`, as in `cov_type="cluster", cov_kwds={"groups": site}`.
        Groups may have a label for each row given, dropped ones too.
        """
        if self.ridge:
            raise InputError("statsmodels has no inference for a ridge fit; search without ridge")
        return fit_in_statsmodels(self.with_data(data).training, self.columns, fit_options)

    def plot(
        self,
        kind: ModelPlot = "coefficients",
        *,
        data: Any = None,
        ax: "Axes | None" = None,
        points: bool = True,
    ) -> "Axes":
        """Draw the "coefficients" with their intervals, or the "residuals"."""
        from parsubset.report import subset_plots

        Choice("", ModelPlot).check("plot", kind)
        model, family = self.with_data(data), self.training.family
        if kind == "residuals":
            on_link = not family.has_intercept
            fitted = model._eta[:, 0] if on_link else model.fitted.to_numpy()
            labels = (
                ("Linear predictor", "Martingale residual")
                if on_link
                else (f"Fitted {self.training.response.name}", "Residual")
            )
            return subset_plots.residuals(fitted, model.residuals.to_numpy(), labels, ax, points)
        table = self.coef.to_frame().assign(low=np.nan, high=np.nan)
        if not self.ridge:
            table[["low", "high"]] = self.conf_int()
        table, label = table.iloc[int(self.training.intercept) :], family.ratio or "coefficient"
        # In their own units, one column's interval would dwarf the others.
        spreads = self.reduction and self.reduction.spreads(self.columns)
        if spreads is not None:
            is_dummy = self.training.encoding.are_dummies(self.columns)
            table = table.mul(np.where(is_dummy, 1, spreads), axis=0)
            label += " per standard deviation" + " (or level)" * bool(is_dummy.any())
        with np.errstate(over="ignore"):
            table = table.apply(np.exp) if family.ratio else table
        label = label.capitalize() + ", with 95% interval" * (not self.ridge)
        return subset_plots.intervals(table, label, bool(family.ratio), ax)

    def summary(self) -> Text:
        """The coefficients with their tests and intervals, and the measures of fit, as text."""
        return Text(self.full_page().text())

    def page(self) -> Page:
        return Page(self._heading(), columns_of(self.coef.to_frame(), labels=True))

    def full_page(self) -> Page:
        table, ratio = self.coef.to_frame(), self.training.family.ratio
        tested = not self.ridge and self.sigma > 0
        if tested:
            table["stderr"] = self.stderr
            table["t" if self._estimates_dispersion else "z"] = [
                cell("delta", v) for v in self.coef / self.stderr
            ]
            table["p-value"] = [cell("pvalue", value) for value in self.pvalues]
        ranges = self.ratios() if ratio else self.conf_int() if tested else table[[]]
        ranges = ranges.reindex(table.index).map(
            lambda value: "-" if value != value else f"{value:.4g}"
        )
        table = table.join(ranges.rename(columns={"ratio": ratio, "low": "2.5%", "high": "97.5%"}))
        return Page(self._heading(), columns_of(table, labels=True), self._notes())

    def _heading(self) -> str:
        text = f"Model for {self.training.subject()}: {count(self.size, 'predictor')}, "
        return text + count(self.training.n, "row") + " (not proven best)" * (not self.proven)

    def _notes(self) -> list[str]:
        family, cells = (
            self.training.family,
            {name: cell(name, v) for name, v in self.figures.items()},
        )
        if family.linear and not self.rss:
            return ["This is an exact fit: RSS is zero to rounding, so there are no t-tests."]
        criteria, df = "AIC {aic}, AICc {aicc}, BIC {bic}".format(**cells), f"{self.df_resid:.6g}"
        if family.linear:
            notes = [
                f"Residual standard error {self.sigma:.6g} on {df} degrees of freedom",
                "RSS {rss}, R² {r2}, adjusted R² {adj_r2}".format(**cells),
                f"Cp {cells['cp']}, " * (cells["cp"] != "-") + criteria,
            ]
        else:
            rest = (
                f"on {df} degrees of freedom"
                if family.has_intercept
                else f"with {count(self.criteria.n, 'event')}"
            )
            notes = [
                f"Deviance {cells['deviance']} {rest}"
                + f", dispersion {self.sigma**2:.4g}" * family.quasi,
                criteria,
            ]
        if self.infinite:
            notes.append(
                f"Separation: the coefficients of {joined(self.infinite)} are infinite, and have no "
                "Wald test. The deviance is its infimum."
            )
        if len(names := self.training.encoding.usual_names(self.left_out)):
            notes.append(f"Left out, since the other columns determine them: {joined(names, 12)}.")
        if self.ridge:
            return [
                *notes,
                f"A ridge penalty of {self.ridge:g} shrinks the coefficients to {self.estimate.df:.3g} effective degrees of freedom, so they have no plain tests. `infer` gives valid ones.",
            ]
        return [
            *notes,
            "",
            "The standard errors and p-values ignore the selection: these predictors were chosen for fitting these rows well, so the p-values are too small. `infer` gives valid ones.",
        ]

    def _warn_if_undetermined(self, table: Any) -> None:
        """A column that was left out may matter in a row unlike any that was fitted."""
        reduction, others = self.reduction, self.left_out
        if reduction is None or not len(others) or self.training.response.strata:
            return
        both = np.append(self.columns, others)
        try:
            x = (
                self.training.encoding.transform(table, both) - reduction.means[both]
            ) / reduction.scales[both]
        except InputError:  # only the model's own columns are required
            return
        relation = np.linalg.lstsq(reduction.r[:, self.columns], reduction.r[:, others])[0]
        off = abs(x[:, : self.size] @ relation - x[:, self.size :]) * reduction.total_weight**0.5
        if len(rows := np.flatnonzero((off > BROKEN_DEPENDENCE).any(axis=1))):
            warnings.warn(
                f"the training rows do not determine {count(len(rows), 'prediction')}, first in row "
                f"{rows[0] + 1}, as in an empty cell of an interaction; columns that the fit left "
                "out count as having no effect there",
                stacklevel=3,
            )

    def _quantile(self, level: float) -> float:
        LEVEL.check("level, the coverage,", level)
        if self.ridge:
            raise InputError("a ridge fit is biased, so it has no plain intervals; see `infer`")
        tail = (1 + level) / 2
        return (
            special.stdtrit(self.df_resid, tail)
            if self._estimates_dispersion
            else special.ndtri(tail)
        )

    def _variance(self, x: Floats) -> Floats:
        """Of each row's linear predictor, at a dispersion of 1."""
        root = self.estimate.root
        return ((root[0] + (x - self.estimate.centre) @ root[1:]) ** 2).sum(axis=1)

    def _series(self, values: Floats, name: str) -> pd.Series:
        return pd.Series(values, self._labels, name=name)

    @property
    def _estimates_dispersion(self) -> bool:
        return self.training.family.linear or self.training.family.quasi

    @property
    def _first(self) -> int:
        return int(not self.training.intercept)

    @property
    def _is_infinite(self) -> np.ndarray:
        return self.estimate.infinite[self._first :]

    @cached_property
    def _labels(self) -> pd.Index:
        return pd.Index(["Intercept", *self.predictors][self._first :])

    @property
    def _eta(self) -> Floats:
        return self.linear().on(self.training.require_rows("this"))[:, 0]

    @cached_property
    def _root(self) -> Floats:
        root = self.estimate.root
        root = np.vstack([root[0] - self.estimate.centre @ root[1:], root[1:]])[self._first :]
        return self.sigma * np.where(self._is_infinite[:, None], np.nan, root)
