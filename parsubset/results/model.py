"""One subset, fitted: what users do with it."""

import warnings
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import pandas as pd

from parsubset.data.table import Table
from parsubset.errors import InputError
from parsubset.options.kinds import Choice
from parsubset.options.shown import Interval, Kind, ModelPlot
from parsubset.report.page import Page, Printed, columns_of
from parsubset.report.text import Text, count
from parsubset.results import summary
from parsubset.results.fit import Fit
from parsubset.results.handover import fit_in_statsmodels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A new row breaks a dependence among the training columns if it is off by this share of a spread.
BROKEN_DEPENDENCE = 1e-6


@dataclass(frozen=True, eq=False, repr=False)
class Model(Fit, Printed):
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
    >>> model.formula, model.coef.round(2).to_dict()
    ('y ~ x0', {'Intercept': 1.06, 'x0': 1.98})
    """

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
            A row with a gap in one of this model's predictors gives NaN.

        Examples
        --------
        >>> import parsubset
        >>> model = parsubset.best_subsets([[1], [2], [3], [4]], [3.1, 4.9, 7.0, 9.2]).model(1)
        >>> model.predict([[6]], interval="prediction").round(1)
           prediction   low  high
        0        13.2  12.0  14.4
        """
        training = self.training
        table = training.encoding.table_of(new)
        self._warn_if_undetermined(table)
        if interval is None:
            return training.predict(self.linear(), table, kind, offset)[:, 0]
        Choice("", Interval).check("interval", interval)
        training.check_kind(kind)
        if kind == "class":
            raise InputError("a class has no interval; ask for that of its probability")
        x, offset = training.encode(table, self.columns, offset)
        variance = self._variance(x)
        if interval == "prediction":
            variance += self._variance_of_new_rows(weights, table.size)
        reach = self._quantile(level) * self.sigma * np.sqrt(variance)
        eta = self.linear().at(x, offset)[:, 0, 0]
        values = np.column_stack([eta, eta - reach, eta + reach])
        if kind == "response":
            values = training.family.mean(values)
        return pd.DataFrame(values, table.index, ["prediction", "low", "high"])

    def with_data(self, data: Any) -> "Model":
        """The same model, with its training rows from a frame or a pair (X, y)."""
        return replace(self, training=self.training.with_rows(data, self.reduction))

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
        return fit_in_statsmodels(self.with_data(data).training, self.columns, fit_options)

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
        from parsubset.results import model_plots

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

    def page(self) -> Page:
        return Page(summary.heading(self), columns_of(self.coef.to_frame(), labels=True))

    def _variance_of_new_rows(self, weights: Any, rows: int) -> np.ndarray:
        """About their means, at a dispersion of 1."""
        if not self.training.family.linear:
            raise InputError("only least squares has prediction intervals; use 'confidence'")
        weights = np.ravel(weights)
        if weights.dtype.kind not in "iuf" or len(weights) not in (1, rows) or (weights <= 0).any():
            raise InputError("weights must be a positive number, or one for each new row")
        return 1 / weights

    def _warn_if_undetermined(self, table: Table) -> None:
        """A column that was left out may matter in a row unlike any that was fitted."""
        reduction = self.reduction
        if reduction is None or not len(self.left_out) or self.training.response.strata:
            return
        both = np.append(self.columns, self.left_out)
        try:
            x = self.training.encoding.transform(table, both)
        except InputError:  # only the model's own columns are required
            return
        x = (x - reduction.means[both]) / reduction.spreads(both)
        relation = np.linalg.lstsq(reduction.r[:, self.columns], reduction.r[:, self.left_out])[0]
        off = abs(x[:, : self.size] @ relation - x[:, self.size :])
        rows = np.flatnonzero((off > BROKEN_DEPENDENCE).any(axis=1))
        if len(rows):
            warnings.warn(
                f"the training rows do not determine {count(len(rows), 'prediction')}, first in "
                f"row {rows[0] + 1}, as in an empty cell of an interaction; columns that the fit "
                "left out count as having no effect there",
                stacklevel=3,
            )
