"""Positive amounts whose spread grows with their mean, with a log link."""

from typing import Any

import numpy as np
from scipy.special import gammaln

from parsubset.arrays import Floats
from parsubset.data.blocks import Complete
from parsubset.data.response import Response, numbers
from parsubset.data.sample import Sample
from parsubset.families.base import Chord, Reading, Row
from parsubset.families.exponential import RowFamily

SERIES_FROM = 40.0  # from here on Stirling's series has every digit, which a difference would lose


def stirling_error(x: Floats) -> Floats:
    """log x! less Stirling's approximation of it."""
    small, inverse = np.minimum(x, SERIES_FROM), 1 / np.maximum(x, SERIES_FROM)
    direct = gammaln(small + 1) - small * np.log(small) + small - np.log(2 * np.pi * small) / 2
    series = inverse * np.polyval([-1 / 1680, 1 / 1260, -1 / 360, 1 / 12], inverse**2)
    return np.where(x < SERIES_FROM, direct, series)


class Gamma(RowFamily):
    name = "gamma"
    title = "gamma regression with a log link"
    ratio = "mean ratio"
    estimates_dispersion = warped = True
    extra_parameters = 1
    deviance_power = 2.0

    @staticmethod
    def row(y: Any, known: Any, eta: Any, parameter: Any) -> Row:
        ratio = np.exp(known - eta)
        return ratio - 1.0 - (known - eta), ratio - 1.0, ratio, 0.0 * eta + 1.0

    @staticmethod
    def chord(y: Any, known: Any, eta: Any, parameter: Any) -> Chord:
        return 0.0 * eta, 0.0 * eta, 0.0 * eta + 1.0

    @staticmethod
    def misfit(deviance: Floats, weight: float) -> Floats:
        """As in R, the shape is the total weight over the deviance."""
        shape = weight / np.maximum(deviance, 1e-300)
        return weight * (1 + np.log(2 * np.pi / shape) + 2 * stirling_error(shape))

    def read(self, response: Response, rows: Complete) -> Reading:
        y = numbers(variable := response.variables[0], rows.y)
        if (wrong := y <= 0).any():
            advice = "; a gamma response must be above 0, and family='tweedie' takes zeros too"
            raise rows.y.fault(f"{variable.label!r} is {y[wrong][0]:g}", wrong, advice)
        return response, {"y": y}

    def magnitude(self, y: Floats) -> Floats:
        return np.ones_like(y)

    def variance(self, mean: Floats) -> Floats:
        return mean**2

    def likelihood_constant(self, sample: Sample) -> float:
        return 2 * float(sample.mass @ np.log(sample.y))

    def in_statsmodels(self, families: Any) -> Any:
        return families.Gamma(families.links.Log())
