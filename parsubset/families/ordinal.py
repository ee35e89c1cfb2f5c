"""Proportional odds. Output j of η is the log odds of a class above the j-th."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, logit

from parsubset.arrays import Floats
from parsubset.data.blocks import Complete
from parsubset.data.response import Response
from parsubset.data.sample import Sample
from parsubset.data.table import listed
from parsubset.errors import InputError
from parsubset.families.base import Chord, Family, Layout, Reading, Row, mean_mass
from parsubset.families.binomial import logistic
from parsubset.families.classes import ClassFamily
from parsubset.families.measures import Outcome

LEAST_CHANCE, CROSSED = 1e-100, 1e100  # the second is the loss of thresholds that are out of order


class Ordinal(ClassFamily):
    """A row is a success at the threshold below its class, and a failure at that above. Each class
    between two has one more row, marked by `known`, whose η is the difference of theirs."""

    name = "ordinal"
    title = "proportional-odds logistic regression"
    needs_intercept = True
    greatest_mean = 1.0
    intercept_sign = -1  # as in polr, whose thresholds these are

    @staticmethod
    def row(y: Any, known: Any, eta: Any, parameter: Any) -> Row:
        loss, residual, success, failure = logistic(y, 1.0 - y, eta)
        rest = np.maximum(failure - success, LEAST_CHANCE)  # (1 − e^η)/(1 + e^η)
        mean = success / rest
        gap = np.where(0.0 - eta, np.log(1.0 + mean), CROSSED + 0.0 * eta)
        curvature = np.where(known, mean * (1.0 + mean), success * failure)
        return (
            np.where(known, gap, loss),
            np.where(known, 0.0 - mean, residual),
            curvature,
            curvature,
        )

    @staticmethod
    def chord(y: Any, known: Any, eta: Any, parameter: Any) -> Chord:
        _, _, success, failure = logistic(y, y, eta)
        rate = 2.0 * failure / np.maximum(failure - success, LEAST_CHANCE)
        return np.maximum(known, failure), np.where(known, rate, failure), (1.0 - known) * success

    def read(self, response: Response, rows: Complete) -> Reading:
        is_known = bool(response.classes)
        response, fields = super().read(response, rows)
        variable, classes = response.variables[0], response.classes
        is_ordered = is_known or getattr(variable.cells(rows.y).dtype, "ordered", False)
        if len(classes) > 2 and not is_ordered and any(isinstance(one, str) for one in classes):
            raise InputError(
                f"{variable.label!r} has the labels {listed(classes)} in no order; make it an "
                f"ordered categorical, or write ordered({variable.in_formula}, levels=c(...)) ~"
            )
        return response, fields

    def lay_out(self, sample: Sample, response: Response, intercept: bool) -> Layout:
        y, last, unit = sample.y.astype(int), len(response.classes) - 1, mean_mass(sample)
        below, above = np.flatnonzero(y > 0), np.flatnonzero(y < last)
        source, totals = np.append(below, above), np.bincount(y, sample.mass).astype(float)
        gaps, thresholds = np.zeros(last - 1), np.eye(last)
        shares = totals[::-1].cumsum()[-2::-1] / totals.sum()
        return Layout(
            source=np.append(source, gaps.astype(int)),
            y=np.concatenate([np.ones(len(below)), np.zeros(len(above)), gaps]),
            known=np.append(0.0 * source, gaps + 1),
            mass=np.append(sample.mass[source], totals[1:-1]) / unit,
            offset=np.append(sample.offsets[source], gaps),
            loadings=np.append(np.ones(len(source)), gaps)[None],
            intercepts=np.hstack(
                [thresholds[:, y[below] - 1], thresholds[:, y[above]], np.diff(thresholds)]
            ),
            start=logit(shares) - sample.offsets.mean(),
            unit=unit,
            rounding=float(np.linalg.norm(sample.mass / unit)),
        )

    def labels(self, response: Response, predictors: tuple[str, ...]) -> list[str]:
        return [*(f"{low}|{high}" for low, high in pairwise(response.classes)), *predictors]

    def link(self, eta: Floats, intercepts: Floats) -> Floats:
        return eta[..., :1] - intercepts[..., :1]

    def log_chances(self, eta: Floats) -> Floats:
        below, above = _ends(eta)
        with np.errstate(divide="ignore"):
            return log_expit(below) + log_expit(-above) + np.log(-np.expm1(above - below))

    def scores(self, sample: Sample, eta: Floats, x: Floats) -> Floats:
        rows, y = np.arange(sample.n), sample.y.astype(int)
        below, above = (end[rows, y] for end in _ends(eta))
        with np.errstate(over="ignore"):
            apart = 1 / np.expm1(below - above)
        parts = np.zeros((sample.n, eta.shape[1] + 2))
        parts[rows, y], parts[rows, y + 1] = expit(-below) + apart, -expit(above) - apart
        return sample.mass[:, None] * np.hstack([parts[:, 1:-1], parts.sum(axis=1)[:, None] * x])

    def outcomes(
        self, response: Response, sample: Sample, eta: Floats, risks: Mapping[float, Floats]
    ) -> list[Outcome]:
        return [
            Outcome(f"above {label}", np.where(sample.y > j, 1.0, 0), expit(eta[:, j]), sample.mass)
            for j, label in enumerate(response.classes[:-1])
        ]

    def recalibration(
        self, response: Response, sample: Sample, eta: Floats
    ) -> tuple[Family, Response, Sample]:
        """Only the classes that these rows have get thresholds."""
        present, y = np.unique(sample.y.astype(int), return_inverse=True)
        response = replace(response, classes=tuple(response.classes[j] for j in present))
        return super().recalibration(response, replace(sample, y=y.astype(float)), eta)

    def twin(self, sample: Sample, response: Response, x: Any, options: dict[str, Any]) -> Any:
        from statsmodels.miscmodels.ordinal_model import OrderedModel

        y, x = self.as_categories(sample, response, x.index), x.drop(columns="Intercept")
        model = OrderedModel(y, x if x.shape[1] else None, sample.offset, "logit")
        return model.fit(**{"method": "newton", "disp": False} | options)


def _ends(eta: Floats) -> tuple[Floats, Floats]:
    """For each class, η at its lower and at its upper threshold."""
    edge = np.full((*eta.shape[:-1], 1), np.inf)
    return np.concatenate([edge, eta], axis=-1), np.concatenate([eta, -edge], axis=-1)
