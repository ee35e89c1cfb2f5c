"""Several classes in no order. y is the class's number.

A row is a risk set of its classes, of which its own has the event.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import helmert
from scipy.special import log_softmax

from parsubset.arrays import Floats, Ints
from parsubset.data.response import Response
from parsubset.data.sample import Sample
from parsubset.families.base import Family, Layout, mean_mass, with_ones
from parsubset.families.classes import ClassFamily
from parsubset.families.cox import Cox
from parsubset.families.timeline import Timeline


@dataclass(frozen=True)
class Multinomial(ClassFamily):
    # Whether η is the log odds of each class against the first. A path has one for every class.
    against_first: bool = False

    name = "multinomial"
    title = "multinomial logistic regression"
    takes_offset = False

    @property
    def needs_intercept(self) -> bool:  # type: ignore[override]
        return self.against_first

    def labels(self, response: Response, predictors: tuple[str, ...]) -> list[str]:
        return [
            f"{name}: {one}" for name in ("Intercept", *predictors) for one in response.classes[1:]
        ]

    def lay_out(self, sample: Sample, response: Response, intercept: bool) -> Layout:
        """Orthonormal contrasts make a ridge penalty the same whichever class is first."""
        count, unit = len(response.classes), mean_mass(sample)
        source, classes = np.divmod(np.arange(sample.n * count), count)
        mass, zeros = sample.mass[source] / unit, np.zeros(len(source))
        contrasts = helmert(count) if self.against_first else np.eye(count)
        totals, kept = np.bincount(sample.y.astype(int), sample.mass), count * intercept
        return Layout(
            source=source,
            y=zeros,
            known=zeros,
            mass=mass,
            offset=zeros,
            loadings=contrasts[:, classes],
            intercepts=contrasts[:kept, classes],
            start=contrasts[:kept] @ np.log(totals / totals.sum()),
            unit=unit,
            timeline=Timeline.of(zeros, classes == sample.y[source], mass, source),
            contrasts=contrasts.T[1:] - contrasts.T[0] if self.against_first else None,
        )

    def log_chances(self, eta: Floats) -> Floats:
        return log_softmax(np.insert(eta, 0, 0, axis=-1) if self.against_first else eta, axis=-1)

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

    def recalibration(
        self, response: Response, sample: Sample, eta: Floats
    ) -> tuple[Family, Response, Sample]:
        """One slope for all the log odds, which is a conditional logit."""
        present = np.unique(sample.y.astype(int))
        rows, classes = np.arange(sample.n).repeat(len(present)), np.tile(present, sample.n)
        logs = np.insert(eta, 0, 0, axis=1)[rows, classes]
        matrix = np.column_stack([logs, classes[:, None] == present[1:]])
        y = np.column_stack([np.ones(len(rows)), classes == sample.y[rows]])
        return Cox(), response, Sample(matrix, y, rows, sample.mass[rows], strata=rows)

    def twin(self, sample: Sample, response: Response, x: Any, options: dict[str, Any]) -> Any:
        import statsmodels.api as sm

        y = self.as_categories(sample, response, x.index)
        return sm.MNLogit(y, x).fit(**{"disp": False} | options)
