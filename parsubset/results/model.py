"""One subset, fitted: what users do with it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
import pandas as pd

from parsubset.arrays import Floats
from parsubset.data.response import inputs_of
from parsubset.data.table import Table
from parsubset.design.preparing import with_data
from parsubset.errors import InputError
from parsubset.families.survival import Baseline
from parsubset.options.kinds import Choice
from parsubset.options.shown import Interval, Kind, ModelKind, ModelPlot
from parsubset.report import summary
from parsubset.report.page import Page, Printed, columns_of
from parsubset.report.text import Text, count
from parsubset.results import effects, judging, predicting
from parsubset.results.coefficients import Coefficients
from parsubset.results.handover import fit_in_statsmodels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Leverage carries the rounding of the fit, so a row this near to 1 is fitted by itself alone.
LEVERAGE_ROUNDING = 1e-10
# A new row breaks a dependence among the training columns if it is off by this share of a spread.
BROKEN_DEPENDENCE = 1e-6


@dataclass(frozen=True, eq=False, repr=False)
class Model(Coefficients, Printed):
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

    _refit: Callable[["Model", Any], "Model"] | None = None  # which needs a solver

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
        self, new: Any, kind: Literal["survival"], *, times: Any, offset: Any = ...
    ) -> pd.DataFrame: ...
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
        kind: ModelKind = "response",
        *,
        interval: Interval | None = None,
        level: float = 0.95,
        offset: Any = None,
        weights: Any = 1.0,
        times: Any = None,
    ) -> np.ndarray | pd.DataFrame:
        """Predict from raw rows: a frame by its column names, an array by position.

        Parameters
        ----------
        kind
            "response" is the mean, probability or relative risk; "link" the linear predictor;
            "class" the likelier label; "survival" the chance of no event by each time.
        interval
            For the mean ("confidence"), or for a new observation ("prediction").
        offset
            Needed if the fit's was given as values.
        weights
            The new observations' precisions, for a prediction interval.
        times
            In the response's units, which for dates or durations are days.

        Returns
        -------
        ndarray, or with `interval` a frame of `prediction`, `low` and `high`
            A row with a gap in one of this model's predictors gives NaN. Several classes give a
            frame with a column for each, as do `times`. A new group has a random intercept of 0.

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
        if kind == "survival" or times is not None:
            design.family.require_times("a prediction of survival")
            if kind != "survival" or times is None or interval is not None:
                raise InputError("kind='survival' and times go together, and take no interval")
            return predicting.survival(design, self._linear(), self._baseline, table, times, offset)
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

    def score(self, new: Any = None, y: Any = None, *, times: Any = None) -> pd.Series:
        """How well it predicts these rows: a frame with the response, or X and y.

        By default they are the rows that were fitted, which flatter it; see `parsubset.validate`.
        A row with a gap in what the model uses is left out. Weights count if the rows have them.

        Returns
        -------
        Series
            Least squares: `r2` and `rmse`. Counts and amounts: `d2` and `rmse`. Events and classes:
            `auc` and `brier`. Cox: `concordance`, and with `times` also `brier`. All have the
            `calibration_slope`, which is below 1 if predictions are too extreme.

        Examples
        --------
        >>> import parsubset
        >>> model = parsubset.best_subsets([[1], [2], [3], [4]], [3.1, 4.9, 7.0, 9.2]).model(1)
        >>> model.score([[0], [5], [6]], [1.5, 10.0, 13.0]).round(2).to_dict()
        {'r2': 0.98, 'rmse': 0.74, 'calibration_slope': 0.91}
        """
        found = judging.on_rows(self, new if y is None else (new, y), times)
        return pd.Series(found.measures(), name="score").rename_axis("measure")

    def hazards_test(self, *, data: Any = None) -> pd.DataFrame:
        """Test whether each term's hazard ratio stays the same over time, as `cox.zph` does.

        Returns
        -------
        DataFrame
            `df`, the χ² `statistic` and its `pvalue`, for each term and then for all as `GLOBAL`.

        Examples
        --------
        >>> import parsubset
        >>> data = {"t": [1, 2, 3, 4, 5, 6], "x": [3, 1, 4, 1, 2, 0]}
        >>> model = parsubset.best_subsets("Surv(t) ~ x", data=data, family="cox").model(1)
        >>> model.hazards_test().index.tolist()
        ['x', 'GLOBAL']
        """
        return judging.hazards_test(self.with_data(data))

    def effects(self, level: float = 0.95) -> pd.DataFrame:
        """The linear predictor along each raw column, less that at its median or reference level.

        The other columns are held there too, except that an interaction gives several curves.

        Returns
        -------
        DataFrame
            `column`, `curve`, `value`, and the `effect` with its interval from `low` to `high`.

        Examples
        --------
        >>> import parsubset
        >>> model = parsubset.best_subsets([[1], [2], [3], [4]], [3.1, 4.9, 7.0, 9.2]).model(1)
        >>> model.effects()["effect"].round(2).tolist()
        [-2.04, 0.0, 2.04, 4.08]
        """
        return effects.table_of(self, level)

    @property
    def unused_rows(self) -> int:
        """How many of the rows dropped for a gap have all that this model uses; see `refit`."""
        return self._design.gaps.complete_in(self._inputs)

    def refit(self, data: Any) -> "Model":
        """The same terms on a frame or a pair (X, y), without the rows that lack what it uses.

        This is the fit of its own formula, so levels and knots are those of these rows.

        Returns
        -------
        Model
            No search has compared it with others on these rows, so it is not `proven`.

        Examples
        --------
        >>> import parsubset
        >>> data = {"a": [1, 2, 3, 4, 5], "b": [5, 3, None, 1, 4], "y": [3, 5, 7, 9, 12]}
        >>> model = parsubset.best_subsets("y ~ a + b", data=data).model(1)
        >>> model.unused_rows, len(model.refit(data).fitted)
        (1, 5)
        """
        assert self._refit is not None
        return self._refit(self, data)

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
        self,
        kind: ModelPlot = "coefficients",
        *,
        data: Any = None,
        times: Any = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw the model, or how well it predicts.

        Parameters
        ----------
        kind
            The "coefficients" with their intervals, the "residuals", or the "effects" of each raw
            column; observed against predicted values, "calibration"; the "roc" curve; or the
            predicted and observed "survival" in each third of the risks.
        data
            For the last three, any rows as for `score`. Otherwise those that were fitted.
        times
            Those of a Cox model's "calibration" or "roc". By default, the median time observed.

        Returns
        -------
        Matplotlib axes
            "effects" has a panel for each column, and returns the first.

        Examples
        --------
        >>> import parsubset
        >>> from matplotlib.figure import Figure
        >>> model = parsubset.best_subsets([[1], [2], [3], [4]], [3.1, 4.9, 7.0, 9.2]).model(1)
        >>> model.plot("residuals", ax=Figure().subplots()).get_xlabel()
        'Fitted y'
        """
        from parsubset.report import judging_plots, model_plots

        Choice("", ModelPlot).check("plot", kind)
        if kind == "calibration" or kind == "roc":
            if kind == "roc" and not self._design.family.has_events:
                raise InputError("a ROC curve is for events, classes or survival times")
            outcomes = judging.on_rows(self, data, times, needs_outcomes=True).outcomes
            return getattr(judging_plots, kind)(outcomes, self._design.family.has_events, ax)
        if times is not None:
            raise InputError("times is for the plots 'calibration' and 'roc'")
        if kind == "survival":
            return judging_plots.survival(judging.survival_curves(self, data), ax)
        if kind == "effects":
            return judging_plots.effects(self.with_data(data).effects(), self._design.family, ax)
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

    @property
    def _inputs(self) -> list[str]:
        """Every raw column that its own formula reads."""
        encoding, response = self._design.encoding, self._design.response
        names = [encoding.names[j] for j in np.union1d(self.columns, self._left_out)]
        others = inputs_of([*response.variables, *response.all_offsets, *response.beside])
        return list(
            dict.fromkeys([*encoding.needs(names), *others, *filter(None, [response.weights])])
        )

    @cached_property
    def _baseline(self) -> Baseline:
        if self._stored_baseline is not None:
            return self._stored_baseline
        eta = self._eta("the baseline hazard of this model")
        return self._design.family.baseline(self._design.sample, eta)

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

    def _by_row(self, values: Floats, name: str) -> pd.Series | pd.DataFrame:
        if self._design.family.has_classes:
            return pd.DataFrame(values, self._design.labels, self._design.response.classes)
        return pd.Series(values.ravel(), self._design.labels, name=name)

    def _eta(self, need: str) -> Floats:
        """[row, output] for the rows that were fitted."""
        return self._linear().on(self._design.require_rows(need))[:, 0]

    def _variance(self, x: Floats, root: Floats) -> Floats:
        """Of each row's linear predictor."""
        return ((root[0] + (x - self._estimate.centre) @ root[1:]) ** 2).sum(axis=1)
