"""The families whose deviance is a sum over the rows.

`binomial_row` and `poisson_row` serve NumPy arrays here, and the searches compile them as they are
for short vectors. They give half the deviance, its negative gradient y − μ, and its curvature.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, gammaln, log_softmax, logit, softmax, xlogy

from parsubset.arrays import Floats, Ints
from parsubset.data.design import Design
from parsubset.errors import InputError
from parsubset.families.base import Derivatives, Family, Predictor

MOST_CLASSES = 200  # the Hessian has a row for each class of each active predictor


def gaussian_row(y: Any, saturated: Any, eta: Any) -> Any:
    residual = y - eta
    return 0.5 * residual * residual, residual, 0.0 * eta + 1.0


def binomial_row(y: Any, saturated: Any, eta: Any) -> Any:
    """`saturated` is the log-likelihood at μ = y."""
    above, below = np.maximum(eta, 0.0), np.maximum(0.0 - eta, 0.0)
    odds = np.exp(0.0 - above - below)  # of the rarer outcome, so that nothing overflows or cancels
    common, is_event = 1.0 / (1.0 + odds), np.heaviside(eta, 1.0)
    rare = odds * common
    loss = y * below + (1.0 - y) * above + np.log1p(odds) + saturated
    return loss, y - is_event + (2.0 * is_event - 1.0) * rare, rare * common


def poisson_row(y: Any, saturated: Any, eta: Any) -> Any:
    """`saturated` is log y, or anything where y is 0."""
    mean = np.exp(eta)
    return mean - y + y * (saturated - eta), y - mean, mean


class RowFamily(Family):
    def rows(self, y: Floats, eta: Floats) -> tuple[Floats, Floats, Floats]:
        """Half the deviance, y − μ and the variance, for each row and output."""
        return gaussian_row(y, y, eta)

    def saturated(self, y: Floats) -> Floats:
        return y

    def targets(self, design: Design) -> Floats:
        """y [row, output]."""
        return design.y.reshape(design.n, -1)

    def derivatives(self, design: Design, eta: Floats) -> Derivatives:
        (loss, residual, variance) = self.rows(self.targets(design), eta)
        weights = design.mass[:, None]
        return Derivatives(
            2 * float((weights * loss).sum()), weights * residual, weights * variance
        )

    def held_out(self, design: Design, train: Ints, test: Ints, eta: Predictor) -> Floats:
        loss = self.rows(self.targets(design)[test, None], eta(test))[0]
        return 2 * design.mass[test, None] * loss.sum(axis=-1)


class Gaussian(RowFamily):
    def mean(self, eta: Floats) -> Floats:
        return eta

    def outputs(self, design: Design) -> tuple:
        return design.response.names


@dataclass(frozen=True)
class Binomial(RowFamily):
    """y is the share of successes."""

    def mean(self, eta: Floats) -> Floats:
        return expit(eta)

    def rows(self, y: Floats, eta: Floats) -> tuple[Floats, Floats, Floats]:
        return binomial_row(y, self.saturated(y), eta)

    def saturated(self, y: Floats) -> Floats:
        is_binary = not np.vdot(y, 1 - y)
        return np.zeros_like(y) if is_binary else xlogy(y, y) + xlogy(1 - y, 1 - y)

    def null_intercept(self, design: Design) -> Floats:
        return logit(np.average(design.y, weights=design.mass, keepdims=True))

    def likelihood_constant(self, design: Design) -> float:
        """As in R, weights are the trials unless the response has its own."""
        if not design.y.dot(1 - design.y):
            return 0.0
        trials = design.mass if design.trials is None else design.trials
        successes = trials * design.y
        ways = gammaln(trials + 1) - gammaln(successes + 1) - gammaln(trials - successes + 1)
        return -2 * float(design.mass @ (ways / trials + self.saturated(design.y)))


class Poisson(RowFamily):
    def mean(self, eta: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(eta)

    def rows(self, y: Floats, eta: Floats) -> tuple[Floats, Floats, Floats]:
        with np.errstate(over="ignore"):
            return poisson_row(y, self.saturated(y), eta)

    def saturated(self, y: Floats) -> Floats:
        return np.log(np.where(y > 0, y, 1))

    def check(self, design: Design) -> None:
        if design.offset is None or not design.y.any():  # equal counts may be unequal rates
            super().check(design)

    def null_intercept(self, design: Design) -> Floats:
        offset = np.zeros(design.n) if design.offset is None else design.offset
        exposure = design.mass @ np.exp(offset - offset.max())
        return np.log([design.mass @ design.y / exposure]) - offset.max()

    def likelihood_constant(self, design: Design) -> float:
        y = design.y
        return -2 * float(design.mass @ (xlogy(y, y) - y - gammaln(y + 1)))


class Multinomial(RowFamily):
    def mean(self, eta: Floats) -> Floats:
        return softmax(eta, axis=-1)

    def rows(self, y: Floats, eta: Floats) -> tuple[Floats, Floats, Floats]:
        logs = log_softmax(eta, axis=-1)
        mean = np.exp(logs)
        return -y * logs, y - mean, mean * (1 - mean)

    def targets(self, design: Design) -> Floats:
        return (design.y[:, None] == np.arange(len(design.response.classes))).astype(float)

    def outputs(self, design: Design) -> tuple:
        return design.response.classes

    def derivatives(self, design: Design, eta: Floats) -> Derivatives:
        return super().derivatives(design, eta)._replace(variance=None)

    def hessian(self, design: Design, eta: Floats, x: Floats, outputs: Ints) -> Floats:
        """A row's Hessian in η is diag(μ) − μμᵀ."""
        mean, weights = self.mean(eta), design.mass[:, None]
        shares = np.sqrt(weights) * x * mean[:, outputs]
        hessian, spread = -(shares.T @ shares), np.sqrt(weights * mean * (1 - mean))
        for output in range(mean.shape[1]):
            own = np.flatnonzero(outputs == output)
            part = spread[:, [output]] * x[:, own]
            hessian[np.ix_(own, own)] = part.T @ part
        return hessian

    def check(self, design: Design) -> None:
        super().check(design)
        name, classes = design.response.name, design.response.classes
        if len(classes) > MOST_CLASSES:
            raise InputError(f"{name!r} has {len(classes):,} classes; the limit is {MOST_CLASSES}")
        if len(classes) > max(design.n / 2, 2):
            raise InputError(
                f"the response has {len(classes)} classes in {design.n} rows, so most cannot be "
                "learnt; for a measurement, use family='gaussian'"
            )
        if not (present := self.targets(design).any(axis=0)).all():
            raise InputError(f"no row has the class {classes[present.argmin()]!r}")

    def null_intercept(self, design: Design) -> Floats:
        return np.log(np.average(self.targets(design), 0, design.mass))
