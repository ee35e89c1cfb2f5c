"""Least squares."""

from typing import Any

import numpy as np
import pandas as pd

from parsubset.arrays import Floats
from parsubset.data import reduce
from parsubset.data.blocks import Complete
from parsubset.data.response import Response, numbers
from parsubset.data.sample import Sample
from parsubset.families.base import Chord, Family, Layout, Reading, Row
from parsubset.families.exponential import LEVERAGE_POWERS, RowFamily
from parsubset.families.measures import Outcome


class Gaussian(RowFamily):
    name = "gaussian"
    title = "least squares"
    loss_name = "rss"
    error_name = "mean squared error"
    linear = reduces = logarithmic = estimates_dispersion = True
    extra_parameters = 1

    @staticmethod
    def row(y: Any, known: Any, eta: Any, parameter: Any) -> Row:
        residual, one = y - eta, 0.0 * eta + 1.0
        return 0.5 * residual * residual, residual, one, one

    @staticmethod
    def chord(y: Any, known: Any, eta: Any, parameter: Any) -> Chord:
        return 0.0 * eta + 1.0, 0.0 * eta, 0.0 * eta

    def known(self, y: Floats) -> Floats:
        return y

    def mean(self, eta: Floats) -> Floats:
        return eta

    def variance(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def outputs(self, response: Response) -> tuple[Any, ...]:
        return response.names

    def lay_out(self, sample: Sample, response: Response, intercept: bool) -> Layout:
        """The response has unit length, and the weights' roots are in it and in the columns."""
        n, y, unit = sample.n, sample.shifted_y, float(sample.mass.mean())
        alone = reduce.reduce(np.empty((n, 0)), y, sample.weights, intercept)
        centre, scale = float(alone.means[-1]), float(alone.scales[-1] / unit**0.5)
        roots = np.sqrt(sample.mass / unit)
        y = (y - centre) / scale * roots
        return Layout(
            source=np.arange(n),
            y=y,
            known=y,
            mass=np.ones(n),
            offset=np.zeros(n),
            loadings=roots[None],
            intercepts=np.empty((0, n)),
            start=np.empty(0),
            unit=unit,
            centre=centre,
            scale=scale,
        )

    def measures(self, sample: Sample, eta: Floats, outcomes: list[Outcome]) -> dict[str, float]:
        (values,) = outcomes
        return {"r2": values.r2, "rmse": values.mean_square**0.5}

    def recalibration(
        self, response: Response, sample: Sample, eta: Floats
    ) -> tuple[Family, Response, Sample]:
        """η has the effects of any groups already."""
        return Gaussian(), *super().recalibration(response, sample, eta)[1:]

    def in_statsmodels(self, families: Any) -> Any:
        return families.Gaussian()

    def twin(self, sample: Sample, response: Response, x: Any, options: dict[str, Any]) -> Any:
        import statsmodels.api as sm

        y = pd.Series(sample.shifted_y, x.index, name=response.name)
        model = sm.OLS(y, x) if sample.weights is None else sm.WLS(y, x, sample.weights)
        if (kind := str(options.get("cov_type")).upper()) in LEVERAGE_POWERS:
            self._sandwich(sample, sample.y, x.to_numpy(), kind)  # refuses a leverage of 1
        return model.fit(**options)


class SeveralResponses(Gaussian):
    name = "mgaussian"
    widths = (1, np.inf)
    pairing = "cbind"
    takes_offset = reduces = False

    def read(self, response: Response, rows: Complete) -> Reading:
        columns = [numbers(variable, rows.y) for variable in response.variables]
        return response, {"y": np.column_stack(columns)}
