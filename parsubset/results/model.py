"""One subset, fitted by QR from R."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import qr, solve_triangular

from parsubset.arrays import Floats, Ints
from parsubset.errors import InputError
from parsubset.results import criteria, summary
from parsubset.results.training import Training

# Leverage carries the rounding of the fit, so a row this near to 1 is fitted by itself alone.
LEVERAGE_ROUNDING = 1e-10


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """The least-squares fit of one subset, from `Result.model` or `Result.best`.

    Attributes
    ----------
    columns : ndarray
        The predictors' positions among the candidates.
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
    columns: Ints
    proven: bool

    @property
    def predictors(self) -> tuple[str, ...]:
        """The predictors' names, in the data's order."""
        return tuple(self.training.encoding.names[column] for column in self.columns)

    @property
    def size(self) -> int:
        """The number of predictor columns."""
        return len(self.columns)

    @property
    def df_resid(self) -> int:
        """The residual degrees of freedom."""
        return self.training.reduction.n - self.training.reduction.intercept - self.size

    @cached_property
    def figures(self) -> dict[str, float]:
        """RSS, R² and the criteria, named as in the table."""
        reduction = self.training.reduction
        variance = criteria.full_variance(reduction)
        values = criteria.figures(np.array([self.size]), self._unit_rss, reduction, variance)
        return {name: float(value[0]) for name, value in values.items()}

    @property
    def rss(self) -> float:
        """The weighted residual sum of squares: zero for an exact fit."""
        return float(self._unit_rss[0] * self.training.reduction.scales[-1] ** 2)

    @property
    def sigma(self) -> float:
        """The residual standard error, or NaN for a saturated model."""
        return float(np.sqrt(self.rss / self.df_resid)) if self.df_resid else np.nan

    @cached_property
    def slopes(self) -> Floats:
        """The predictors' coefficients, as an array."""
        scale = self.training.reduction.scales[-1]
        return self._solve(self._triangle[: self.size, -1:])[:, 0] * scale

    @property
    def coef(self) -> pd.Series:
        """The coefficients, `Intercept` first."""
        values = self.slopes
        if self.training.reduction.intercept:
            values = np.append(self.training.reduction.means[-1] - self._means @ values, values)
        return pd.Series(values, self._labels, name="coef", copy=True)

    @property
    def cov(self) -> pd.DataFrame:
        """The coefficients' covariance, as if the subset had been chosen beforehand."""
        root = self._covariance_root()
        return pd.DataFrame(root @ root.T, self._labels, self._labels)

    @property
    def stderr(self) -> pd.Series:
        """The coefficients' standard errors, as if the subset had been chosen beforehand."""
        values = np.hypot.reduce(self._covariance_root(), axis=1, initial=0.0)  # never overflows
        return pd.Series(values, self._labels, name="stderr")

    @cached_property
    def press(self) -> float:
        """The weighted sum of squared leave-one-out errors; infinite if a row has leverage 1."""
        rows, reduction = self.training.rows, self.training.reduction
        if rows is None:
            raise InputError(
                "PRESS needs the rows, which saved results, estimators and searches of Dask data "
                "do not keep; search the data in memory, with include=model.predictors"
            )
        weights = 1.0 if rows.weights is None else rows.weights
        centred = rows.x[:, self.columns] - self._means
        residuals = rows.y - reduction.means[-1] - centred @ self.slopes
        spread = ((centred @ self._inverse) ** 2).sum(axis=1)
        room = 1 - weights * (spread + reduction.intercept / reduction.total_weight)
        if not self.df_resid or room.min() < LEVERAGE_ROUNDING:
            return np.inf
        return float((weights * (residuals / room) ** 2).sum()) if self.rss else 0.0

    def predict(self, new: Any) -> Floats:
        """Predict from raw rows: a frame by its column names, an array by position.

        A row with a gap in one of this model's predictors gives NaN.
        """
        return self.predict_encoded(self.training.encoding.transform(new, self.columns))

    def predict_encoded(self, x: Floats) -> Floats:
        """Predict from this model's own columns, already encoded as numbers."""
        # Centring first keeps the digits that a large intercept would cancel.
        return self.training.reduction.means[-1] + (x - self._means) @ self.slopes

    def summary(self) -> str:
        """The coefficients with their t-tests, and the measures of fit, as text."""
        return summary.full(self)

    def __repr__(self) -> str:
        return summary.brief(self)

    @cached_property
    def _labels(self) -> pd.Index:
        return pd.Index(["Intercept"] * self.training.reduction.intercept + [*self.predictors])

    @property
    def _means(self) -> Floats:
        return self.training.reduction.means[self.columns]

    @cached_property
    def _triangle(self) -> Floats:
        return qr(self.training.reduction.r[:, [*self.columns, -1]], mode="r")[0]

    @property
    def _unit_rss(self) -> Floats:
        rss = (self._triangle[self.size :, -1:] ** 2).sum(axis=0)
        return criteria.settled(rss, self.training.reduction)

    def _solve(self, right: Floats) -> Floats:
        """T⁻¹·right, where T is the triangle of the centred columns in the data's units."""
        if not self.size:
            return right
        solution = solve_triangular(self._triangle[: self.size, : self.size], right)
        return solution / self.training.reduction.scales[self.columns, None]

    @cached_property
    def _inverse(self) -> Floats:
        return self._solve(np.eye(self.size))

    def _covariance_root(self) -> Floats:
        root, reduction = self._inverse, self.training.reduction
        if reduction.intercept:
            root = np.pad(root, ((1, 0), (1, 0)))
            root[0] = np.append(reduction.total_weight**-0.5, -self._means @ self._inverse)
        return self.sigma * root
