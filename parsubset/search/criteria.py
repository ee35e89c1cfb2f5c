"""The criteria that compare models of different sizes, as R computes them.

A `loss` is the RSS or the deviance in the solver's units. `df` counts a model's slopes: its size,
or less under a ridge penalty.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import gammaln

from parsubset.arrays import Floats, Ints
from parsubset.data.reduce import Reduction
from parsubset.errors import InputError
from parsubset.families.base import Family
from parsubset.families.gaussian import Gaussian
from parsubset.options.subsets import CRITERION
from parsubset.search.goal import Ranking, Window
from parsubset.search.space import ModelSpace

Criterion = str | float
LABELS = {
    "aic": "AIC",
    "aicc": "AICc",
    "bic": "BIC",
    "ebic": "EBIC",
    "ebicc": "EBICc",
    "cp": "Cp",
    "adj_r2": "adjusted R²",
}
# exp() overflows beyond this, which only AICc reaches, a few columns short of saturation.
LARGEST_EXPONENT = 600.0
MOST_SECANTS, SETTLED = 30, 1e-13


def label_of(criterion: Criterion) -> str:
    return LABELS[criterion] if isinstance(criterion, str) else f"a penalty of {criterion:g}"


def default_criterion(candidates: int, evidence: int) -> str:
    """Among many candidates BIC finds too much by chance, and near saturation so does EBIC."""
    return "ebicc" if 2 * candidates > evidence else "bic"


def column_of(criterion: Criterion) -> str:
    """The criterion's name in a table."""
    return criterion if isinstance(criterion, str) else "criterion"


@dataclass(frozen=True, eq=False)
class Criteria:
    """All that the criteria need to know of the data."""

    family: Family
    n: int  # rows of positive weight; for Cox, events
    evidence: int  # as the family counts it
    intercepts: int  # the coefficients that every model has beside its slopes
    outputs: int  # slopes for each column
    unit: float  # the reported loss is unit·loss + shift
    shift: float
    constant: float  # of −2·log-likelihood
    exact_level: float  # a loss at or below this is rounding
    dispersion: float  # of the model with every candidate; NaN if that leaves no residual
    within: float  # the share of the response's variance that absorbed factors leave
    forced: int  # columns in every model
    term_counts: Ints  # by width, how many terms may enter

    @classmethod
    def of_squares(cls, reduction: Reduction, dispersion: float, space: ModelSpace) -> "Criteria":
        """Of the reduction's last column, a response of unit length."""
        n, scale = reduction.n, float(reduction.scales[-1])
        constant = n * (np.log(2 * np.pi / n) + 2 * np.log(scale) + 1) - reduction.log_weights
        return cls(
            family=Gaussian(),
            n=n,
            evidence=n,
            intercepts=int(reduction.intercept) + reduction.absorbed,
            within=float(reduction.shares[-1]),
            outputs=1,
            unit=scale**2,
            shift=0.0,
            constant=float(constant),
            exact_level=reduction.exact_level,
            dispersion=dispersion,
            forced=space.forced,
            term_counts=space.term_counts,
        )

    def settled(self, loss: Floats) -> Floats:
        """With exact fits at zero, so that rounding never tells them apart."""
        return np.where(loss <= self.exact_level, 0.0, loss)

    def reported(self, loss: Floats) -> Floats:
        """In the data's units."""
        if self.family.logarithmic and not self.family.linear:
            return -2 * self.log_likelihood(loss)
        return self.settled(loss) * self.unit + self.shift

    def check(self, criterion: Criterion) -> None:
        CRITERION.check("criterion", criterion)
        if criterion in ("cp", "adj_r2") and not self.family.linear:
            raise InputError(
                f"{label_of(criterion)} is for least squares; use aic, aicc, bic, ebic or ebicc"
            )
        if np.isnan(self.dispersion) and (criterion == "cp" or self.family.quasi):
            raise InputError(
                f"{'Cp' if criterion == 'cp' else self.family.name} needs the residual variance of "
                "the model with every candidate, and that model fits exactly; choose another "
                + ("criterion" if criterion == "cp" else "family, or fewer candidates")
            )

    def parameters(self, df: Floats | Ints) -> Floats:
        """As R counts them: the variance of least squares is one."""
        return np.add(self.coefficients(df), self.family.extra_parameters, dtype=float)

    def coefficients(self, df: Any) -> Any:
        return df * self.outputs + self.intercepts

    def log_likelihood(self, loss: Floats) -> Floats:
        """For a quasi family, minus half the deviance over the dispersion."""
        with np.errstate(divide="ignore"):
            return -0.5 * self._misfit(self.settled(loss))

    def values(self, criterion: Criterion, sizes: Ints, df: Floats | Ints, loss: Floats) -> Floats:
        """The criterion as it is reported."""
        loss, p = self.settled(loss), self.coefficients(df)
        if criterion == "cp":
            return loss / self.dispersion - self.n + 2 * p
        if criterion == "adj_r2":
            return 1 - self._unexplained(sizes, loss) * (
                self.n - bool(self.intercepts)
            ) / _positive(self.n - p)
        return -2 * self.log_likelihood(loss) + self._penalty(criterion, sizes, df)

    def figures(self, sizes: Ints, df: Floats | Ints, loss: Floats) -> dict[str, Floats]:
        """The table's columns from the loss to `bic`."""
        found = {self.family.loss_name: self.reported(loss)}
        if self.family.linear:
            found["r2"] = 1 - self._unexplained(sizes, loss)
            found |= {name: self.values(name, sizes, df, loss) for name in ("adj_r2", "cp")}
        misfit = -2 * self.log_likelihood(loss)
        return found | {
            name: misfit + self._penalty(name, sizes, df) for name in ("aic", "aicc", "bic")
        }

    def scores(self, criterion: Criterion, sizes: Ints, df: Floats | Ints, loss: Floats) -> Floats:
        """Smaller is better, and infinite is out of the race. Of exact fits the smallest wins."""
        self.check(criterion)
        loss, p = np.maximum(loss, self.exact_level), self.coefficients(df)
        if criterion == "cp":
            scores = loss / self.dispersion + 2 * p
        elif criterion == "adj_r2":
            scores = loss / _positive(self.n - p)
        else:
            scores = self._misfit(loss) + self._penalty(criterion, sizes, df)
        saturated = bool(self._base) and p >= self.n
        return np.where(np.isnan(scores) | saturated, np.inf, scores)

    def ranking(self, criterion: Criterion, largest: int) -> Ranking:
        """For each size, a linear function of the loss that orders models as the criterion."""
        sizes = np.arange(largest + 1)
        one = self.scores(criterion, sizes, sizes, np.ones(largest + 1))
        undefined, ones = np.isinf(one), np.ones(largest + 1)
        if criterion == "adj_r2":
            factor, offset = one, 0 * ones
        elif criterion == "cp":
            factor, offset = ones / self.dispersion, 2 * ones * sizes
        elif self._base:
            exponent = self._penalty(criterion, sizes, sizes) / self._base
            factor = np.exp(np.minimum(exponent, LARGEST_EXPONENT))
            offset = 0 * ones
        else:
            factor = ones * self.unit / self._scale
            offset = self._penalty(criterion, sizes, sizes)
        return Ranking(np.where(undefined, 1.0, factor), np.where(undefined, np.inf, offset))

    def warp(self, loss: Floats) -> Floats:
        """Where the family is `warped`, what `ranking` is linear in."""
        least = np.array(self.exact_level)
        rise = self._misfit(np.maximum(loss, least)) - self._misfit(least)
        return least * np.exp(rise / self._base)

    def unwarp(self, values: Floats) -> Floats:
        """By secants between the logarithms, which have a slope of at least 1."""
        is_open = (values > self.exact_level) & (values < np.inf)
        target = np.log(values[is_open])
        logs, step, before = target, 0 * target, 0 * target
        for _ in range(MOST_SECANTS):
            excess = np.log(self.warp(np.exp(logs))) - target
            if (abs(excess) < SETTLED).all():
                break
            slope = np.maximum((before - excess) / np.where(step, step, np.inf), 1)
            step, before = excess / slope, excess
            logs = logs - step
        losses = values.copy()
        losses[is_open] = np.exp(logs)
        return losses

    def window(self, criterion: Criterion, within: float) -> Window:
        """The scores of `ranking` that are within so much of the best by the criterion."""
        if self._base and criterion != "cp":
            return Window(float(np.exp(min(within / self._base, LARGEST_EXPONENT))), 0.0)
        return Window(1.0, within)

    def log_counts(self, sizes: Ints) -> Floats:
        """The log of the number of models of each size, if only forced terms constrain them."""
        free, counts = sizes - self.forced, self.term_counts
        if len(counts) <= 2:
            return _log_choose(counts[1:].sum(), free.clip(0, counts[1:].sum()))
        return self._log_counts[free.clip(0, len(self._log_counts) - 1)]

    @cached_property
    def _log_counts(self) -> Floats:
        most = min(int(self.term_counts @ np.arange(len(self.term_counts))), 5 * self.n)
        logs = np.append(0.0, np.full(most, -np.inf))
        for width in np.flatnonzero(self.term_counts[1:]) + 1:
            before, count = logs.copy(), self.term_counts[width]
            for taken in range(1, min(count, most // width) + 1):
                ways = before[: len(logs) - taken * width] + _log_choose(count, taken)
                logs[taken * width :] = np.logaddexp(logs[taken * width :], ways)
        # Terms that overlap can reach a size that whole ones skip.
        known = np.flatnonzero(logs > -np.inf)
        return np.interp(np.arange(len(logs)), known, logs[known])

    @property
    def _base(self) -> float:
        """If not 0, a ranking goes by the exponential of the criterion over this."""
        return self.n * self.unit if self.family.warped else self.n * self.family.logarithmic

    @property
    def _scale(self) -> float:
        return self.dispersion if self.family.quasi else 1.0

    def _unexplained(self, sizes: Ints, loss: Floats) -> Floats:
        return np.where(sizes > 0, self.settled(loss), 1) * self.within

    def _misfit(self, loss: Floats) -> Floats:
        if self.family.logarithmic:
            return self.n * np.log(loss) + self.constant
        if self.family.warped:
            return self.family.misfit(loss * self.unit, self._base) + self.constant
        return loss * self.unit / self._scale + self.constant

    def _penalty(self, criterion: Criterion, sizes: Ints, df: Floats | Ints) -> Floats:
        parameters = self.parameters(df)
        if criterion == "aicc":
            return 2 * parameters * self.n / _positive(self.n - parameters - 1)
        if criterion == "bic":
            return np.log(self.n) * parameters
        if criterion == "ebic":
            return np.log(self.n) * parameters + 2 * self.log_counts(sizes)
        if criterion == "ebicc":
            rivals = np.maximum.accumulate(self.log_counts(np.arange(sizes.max(initial=0) + 1)))
            penalty = np.log(self.n) * parameters + 2 * rivals[sizes]
            return penalty * self.n / _positive(self.n - self.coefficients(df))
        return (2.0 if criterion == "aic" else float(criterion)) * parameters


def _positive(values: Floats | Ints) -> Floats:
    return np.where(values > 0, values, np.nan)


def _log_choose(count: int, taken: Ints | int) -> Floats:
    return gammaln(count + 1) - gammaln(taken + 1) - gammaln(count - taken + 1)
