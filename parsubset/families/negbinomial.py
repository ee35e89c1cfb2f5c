"""Counts with the variance μ + μ²/θ: binomial rows of y successes and θ failures."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import digamma

from parsubset.arrays import Floats, Ints
from parsubset.data.response import Response
from parsubset.data.sample import Sample
from parsubset.families.base import Chord, Layout, Predictor, Row
from parsubset.families.binomial import logistic
from parsubset.families.gamma import SERIES_FROM, stirling_error
from parsubset.families.poisson import Poisson

POISSON = 1e18  # stands for an infinite θ in the row's formula


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """The deviance is −2·log-likelihood, since models that differ in θ share no saturated one."""

    theta: Any = None  # None if each model has its own

    name = "negbinomial"
    title = "negative binomial regression"
    if_overdispersed = ""
    least_parameter = 1e-8

    @property
    def parameter(self) -> float:
        return np.log(self._theta)

    @property
    def _theta(self) -> Any:
        return POISSON if self.theta is None else np.minimum(self.theta, POISSON)

    @property
    def is_profiled(self) -> bool:
        return self.theta is None

    @property
    def extra_parameters(self) -> int:
        return int(self.is_profiled)

    @staticmethod
    def row(y: Any, known: Any, eta: Any, parameter: Any) -> Row:
        theta = np.exp(parameter)
        loss, residual, success, failure = logistic(y, theta, eta - parameter)
        return loss + known, residual, (y + theta) * success * failure, theta * success

    @staticmethod
    def chord(y: Any, known: Any, eta: Any, parameter: Any) -> Chord:
        _, _, success, failure = logistic(y, y, eta - parameter)
        return failure, failure, success

    def known(self, y: Floats) -> Floats:
        theta = self._theta
        return -theta * np.log1p(y / theta) - y * np.log1p(theta / np.where(y > 0, y, 1))

    def variance(self, mean: Floats) -> Floats:
        return mean + mean**2 / self._theta

    def fixed(self, parameters: Mapping[str, Any]) -> Self:
        return replace(self, **parameters)

    def named(self, value: float, variance: float) -> dict[str, float]:
        return {"theta": value}

    def shared_loss(self, sample: Sample) -> Callable[[float], tuple[float, float]]:
        """That of the saturated model, above Poisson's."""
        y, places = np.unique(sample.y, return_inverse=True)
        mass = np.bincount(places, sample.mass)

        def at(theta: float) -> tuple[float, float]:
            both = np.append(theta, y + theta)
            errors, slopes = stirling_error(both), _stirling_slope(both)
            value = np.log1p(y / theta) + 2 * (errors[0] - errors[1:])
            slope = 2 * (slopes[0] - slopes[1:]) - y / theta / (y + theta)
            return float(mass @ value), float(mass @ slope)

        return at

    def lay_out(self, sample: Sample, response: Response, intercept: bool) -> Layout:
        layout = super().lay_out(sample, response, intercept)
        above = 0.0 if self.is_profiled else self.shared_loss(sample)(self._theta)[0]
        rounding = float(np.linalg.norm(layout.mass * (sample.y - layout.known)))
        return layout._replace(shift=super().likelihood_constant(sample) + above, rounding=rounding)

    def likelihood_constant(self, sample: Sample) -> float:
        return 0.0

    def held_out(self, sample: Sample, train: Ints, test: Ints, eta: Predictor) -> Floats:
        y, theta = sample.y[test, None], np.ravel(self._theta)
        saturated = np.log1p(y / theta) + 2 * (stirling_error(theta) - stirling_error(y + theta))
        return super().held_out(sample, train, test, eta) + sample.mass[test, None] * saturated

    def in_statsmodels(self, families: Any) -> Any:
        if self._theta == POISSON:
            return families.Poisson()
        return families.NegativeBinomial(alpha=1 / self.theta)


def _stirling_slope(x: Floats) -> Floats:
    small, inverse = np.minimum(x, SERIES_FROM), 1 / np.maximum(x, SERIES_FROM) ** 2
    series = inverse * (-1 / 12 + inverse * (1 / 120 + inverse * (inverse / 240 - 1 / 252)))
    return np.where(x < SERIES_FROM, digamma(small) - np.log(small) + 0.5 / small, series)
