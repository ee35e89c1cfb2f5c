"""Whether predictions are as extreme as they should be."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from parsubset.arrays import Floats
from parsubset.data.encoding import Encoding
from parsubset.data.rules import Rules
from parsubset.design.design import Design
from parsubset.errors import InputError
from parsubset.families.measures import Outcome
from parsubset.fitting.fits import fit

POINTS, TAIL = 25, 0.02  # of a curve, and the share of the rows beyond each of its ends
SPAN = 2 / 3  # the share of the rows that has a part in each point, as in lowess
FLAT = 1e-9  # predictions that differ by less than this share of their size are the same


def calibration_slope(design: Design, eta: Floats) -> float:
    """The coefficient of η in the family's own regression on it; NaN if that has none."""
    response = replace(design.response, groups=(), random=False, clusters=(), sampling=None)
    sample = replace(design.sample, groups=None, held=None, borrowed=False)
    family, response, sample = design.family.recalibration(response, sample, eta)
    if not np.ptp(score := sample.matrix[:, 0]) > FLAT * abs(score).max():
        return np.nan
    names = tuple(map(str, range(sample.matrix.shape[1])))
    own = Design(family, True, Encoding(names, names), Rules(), response, sample, is_whole=False)
    try:
        family.check(sample, response)
        (found,) = fit(own.with_reduction() if family.reduces else own, [np.arange(len(names))])
    except InputError:  # the response is constant
        return np.nan
    return np.nan if found.infinite[len(found.levels)] else float(found.slopes[0, 0])


class Smoother(NamedTuple):
    """Local lines of the observed on the predicted. statsmodels' lowess takes no weights."""

    points: Floats
    widths: Floats

    @classmethod
    def of(cls, outcome: Outcome) -> "Smoother":
        predicted = outcome.predicted
        ordered, ends = (
            np.sort(predicted),
            np.quantile(predicted, [TAIL, 1 - TAIL], method="nearest"),
        )
        points = np.unique(ordered[np.searchsorted(ordered, np.linspace(ends[0], ends[1], POINTS))])
        if np.ptp(predicted) <= FLAT * abs(predicted).max():
            return cls(points[:1], np.array([np.inf]))
        widths = [np.quantile(abs(predicted - point), SPAN) for point in points]
        return cls(points, np.maximum(widths, predicted.std()))

    def curve(self, outcome: Outcome) -> Floats:
        """NaN at a point that no row is near."""
        x = (outcome.predicted - self.points[:, None]) / self.widths[:, None]
        x = x.clip(-1, 1)
        near = 1 - abs(x) * x * x
        near *= near * near * outcome.weights
        with np.errstate(invalid="ignore", divide="ignore"):
            near /= near.sum(axis=1, keepdims=True)
            centre = (near * x).sum(axis=1)
            x -= centre[:, None]
            slope = (near * x) @ outcome.observed / ((near * x * x).sum(axis=1) + FLAT)
        return near @ outcome.observed - slope * centre
