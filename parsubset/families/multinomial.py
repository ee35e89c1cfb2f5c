"""Several classes in no order. y is the class's number.

A row is a risk set of its classes, of which its own has the event.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax

from parsubset.arrays import Floats, Ints
from parsubset.data.blocks import Complete
from parsubset.data.response import Response, labels_of
from parsubset.data.sample import Sample
from parsubset.errors import InputError
from parsubset.families.base import Family, Layout, Predictor, Reading, mean_mass, with_ones
from parsubset.families.timeline import Timeline

MOST_CLASSES = 200  # the Hessian has a row for each class of each active predictor


class Multinomial(Family):
    name = "multinomial"
    title = "multinomial logistic regression"
    takes_offset = False

    def read(self, response: Response, rows: Complete) -> Reading:
        y, classes = labels_of(response.variables[0], rows.y)
        return replace(response, classes=classes), {"y": y}

    def check(self, sample: Sample, response: Response) -> None:
        super().check(sample, response)
        name, classes = response.name, response.classes
        if len(classes) > MOST_CLASSES:
            raise InputError(f"{name!r} has {len(classes):,} classes; the limit is {MOST_CLASSES}")
        if len(classes) > max(sample.n / 2, 2):
            raise InputError(
                f"the response has {len(classes)} classes in {sample.n} rows, so most cannot be "
                "learnt; for a measurement, use family='gaussian'"
            )
        if not (counts := np.bincount(sample.y.astype(int), minlength=len(classes))).all():
            raise InputError(f"no row has the class {classes[counts.argmin()]!r}")

    def outputs(self, response: Response) -> tuple[Any, ...]:
        return response.classes

    def single_events(self, sample: Sample) -> Floats:
        return sample.y

    def lay_out(self, sample: Sample, response: Response, intercept: bool) -> Layout:
        count, unit = len(response.classes), mean_mass(sample)
        source, classes = np.divmod(np.arange(sample.n * count), count)
        mass, zeros = sample.mass[source] / unit, np.zeros(len(source))
        line = Timeline.of(zeros, classes == sample.y[source], mass, source)
        loadings = np.eye(count)[:, classes]
        totals = np.bincount(sample.y.astype(int), sample.mass)
        return Layout(
            source=source,
            y=zeros,
            known=zeros,
            mass=mass,
            offset=zeros,
            loadings=loadings,
            intercepts=loadings[: count * intercept],
            start=np.log(totals / totals.sum())[: count * intercept],
            unit=unit,
            timeline=line,
        )

    def mean(self, eta: Floats) -> Floats:
        return softmax(eta, axis=-1)

    def residuals(self, sample: Sample, eta: Floats) -> tuple[Floats, Floats]:
        mean = self.mean(eta)
        return (sample.y[:, None] == np.arange(eta.shape[1])) - mean, mean * (1 - mean)

    def scores(self, sample: Sample, eta: Floats, x: Floats) -> Floats:
        residual = sample.mass[:, None] * self.residuals(sample, eta)[0][:, 1:]
        return (with_ones(x)[:, :, None] * residual[:, None]).reshape(sample.n, -1)

    def hessian(self, layout: Layout, eta: Floats, x: Floats, outputs: Ints) -> Floats:
        """A row's Hessian in η is diag(μ) − μμᵀ."""
        mean, weights = self.mean(eta.reshape(len(x), -1)), layout.mass.reshape(len(x), -1)[:, :1]
        shares = np.sqrt(weights) * x * mean[:, outputs]
        hessian, spread = -(shares.T @ shares), np.sqrt(weights * mean * (1 - mean))
        for output in range(mean.shape[1]):
            own = np.flatnonzero(outputs == output)
            part = spread[:, [output]] * x[:, own]
            hessian[np.ix_(own, own)] = part.T @ part
        return hessian

    def held_out(self, sample: Sample, train: Ints, test: Ints, eta: Predictor) -> Floats:
        logs = log_softmax(eta(test), axis=-1)[np.arange(len(test)), :, sample.y[test].astype(int)]
        return -2 * sample.mass[test, None] * logs
