"""Amounts that are often zero, such as claims, with a log link and the variance μ to a power."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from parsubset.arrays import Floats
from parsubset.data.blocks import Complete
from parsubset.data.response import Response, not_negative
from parsubset.data.sample import Sample
from parsubset.families.base import Chord, Layout, Reading, Row
from parsubset.families.exponential import RowFamily


@dataclass(frozen=True)
class Tweedie(RowFamily):
    power: float = 1.5

    name = "tweedie"
    title = "Tweedie regression with a log link"
    ratio = "mean ratio"
    quasi = estimates_dispersion = True

    @property
    def parameter(self) -> float:
        return self.power

    deviance_power = parameter

    @staticmethod
    def row(y: Any, known: Any, eta: Any, parameter: Any) -> Row:
        up, down = 2.0 - parameter, parameter - 1.0
        rising, falling = np.exp(up * eta), y * np.exp(0.0 - down * eta)
        loss = rising / up + falling / down - known
        return loss, falling - rising, up * rising + down * falling, rising

    @staticmethod
    def chord(y: Any, known: Any, eta: Any, parameter: Any) -> Chord:
        up, down = 2.0 - parameter, parameter - 1.0
        return up / (up + down * y * np.exp(0.0 - eta)), up + 0.0 * eta, down + 0.0 * eta

    def known(self, y: Floats) -> Floats:
        return y ** (2 - self.power) / ((2 - self.power) * (self.power - 1))

    def variance(self, mean: Floats) -> Floats:
        return mean**self.power

    def read(self, response: Response, rows: Complete) -> Reading:
        return response, {"y": not_negative(response.variables[0], rows.y, "an amount")}

    def lay_out(self, sample: Sample, response: Response, intercept: bool) -> Layout:
        """The response has a mean of 1, so that no tolerance depends on its units."""
        mean = float(np.average(sample.y, weights=sample.mass)) or 1.0
        scaled = replace(sample, y=sample.y / mean, offset=sample.offsets - np.log(mean))
        layout = super().lay_out(scaled, response, intercept)
        rounding = float(np.linalg.norm(layout.mass * (1 + 4 * layout.known)))
        return layout._replace(unit=layout.unit * mean ** (2 - self.power), rounding=rounding)

    def in_statsmodels(self, families: Any) -> Any:
        return families.Tweedie(var_power=self.power)
