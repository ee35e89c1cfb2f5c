"""Counts, with a log link."""

from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

from parsubset.data.blocks import Complete
from parsubset.data.response import Response, not_negative
from parsubset.data.sample import Sample
from parsubset.families.base import Reading, Row
from parsubset.families.exponential import RowFamily


class Poisson(RowFamily):
    name = "poisson"
    title = "Poisson regression"
    ratio = "rate ratio"
    if_overdispersed = "use family='negbinomial', or 'quasipoisson'"

    @staticmethod
    def row(y: Any, known: Any, eta: Any, parameter: Any) -> Row:
        mean = np.exp(eta)
        return mean - y + y * (known - eta), y - mean, mean, mean

    def read(self, response: Response, rows: Complete) -> Reading:
        return response, {"y": not_negative(response.variables[0], rows.y, "a count")}

    def likelihood_constant(self, sample: Sample) -> float:
        y = sample.y
        return -2 * float(sample.mass @ (xlogy(y, y) - y - gammaln(y + 1)))

    def in_statsmodels(self, families: Any) -> Any:
        return families.Poisson()


class QuasiPoisson(Poisson):
    name = "quasipoisson"
    title = "quasi-Poisson regression"
    quasi = estimates_dispersion = True
    if_overdispersed = ""
