"""A parameter t that each model estimates. docs/algorithm.md has the proofs.

A model's −2·log-likelihood is f(t) + c(t). Its own f, the least over its coefficients, is concave
and rises with t. The shared c is convex, and falls to 0.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize_scalar

from parsubset.arrays import Ints
from parsubset.compiled.memory import Record
from parsubset.data.rank import Span
from parsubset.design.design import Design
from parsubset.fitting.by_newton import Fitter, by_newton
from parsubset.fitting.estimate import Estimate
from parsubset.fitting.rows import FitRows
from parsubset.fitting.squares import by_qr, with_effects

Misfit = Callable[[float], float]
# Every range of t is ruled out unless it may gain this, and the best points are then polished.
UNSEEN = 0.02
MOST_POINTS = 500
STRIDE = 8.0  # the factor by which t moves towards an end of its range
PRECISION = 1e-6  # of the polish, as a share of the range that it has


class AbandonedError(Exception):
    """Nobody waits for the fit any more."""


class Profile(ABC):
    def __init__(self, design: Design, ridge: float) -> None:
        self.design, self.ridge = replace(design, is_whole=False), ridge
        self.least = design.family.least_parameter
        self._shared: dict[float, tuple[float, float]] = {math.inf: (0.0, 0.0)}
        self._estimates: dict[bytes, Estimate] = {}
        self._minima: dict[bytes, tuple[float, float]] = {}

    @abstractmethod
    def misfit(self, columns: Ints, meter: Record | None = None) -> Misfit:
        """A model's f. A long fit ends, with no valid result, once the `Meter` is abandoned."""

    @abstractmethod
    def objective(self, value: float) -> float:
        """f + c in a solver's units."""

    @abstractmethod
    def kernel(self, t: float, shared: float) -> tuple[dict[str, Any], float, float]:
        """The fields of the solver of f at t; and the line from that to the objective, given c."""

    @abstractmethod
    def _estimate(self, columns: Ints, t: float) -> Estimate: ...

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_shared_loss"}

    @cached_property
    def _shared_loss(self) -> Callable[[float], tuple[float, float]]:
        return self.design.family.shared_loss(self.design.sample)

    def shared(self, t: float) -> tuple[float, float]:
        """c and its slope."""
        if t not in self._shared:
            self._shared[t] = self._shared_loss(t)
        return self._shared[t]

    def corner(self, low: float, high: float) -> tuple[float, float]:
        """Where c's tangents at two points meet, and their height there."""
        (first, steep), (last, flat) = self.shared(low), self.shared(high)
        if not steep < flat:
            return low, last
        last -= flat * (high - low) if flat else 0.0
        t = min(low + max((last - first) / (steep - flat), 0.0), high)
        return t, min(first + steep * (t - low), last + flat * (t - low))

    def middle(self, low: float, high: float) -> float:
        if high == math.inf:
            return 1.0 if low == self.least else STRIDE * low
        return max(math.sqrt(low * high), high / STRIDE)

    def parameter(self, columns: Ints, abandoned: Callable[[], bool] = bool) -> float:
        """The model's own t. Before each of its many fits, this asks whether to go on."""

        def watched(t: float) -> float:
            if abandoned():
                raise AbandonedError
            return misfit()(t)

        if (key := columns.astype(np.int64).tobytes()) not in self._minima:
            misfit = cache(partial(self.misfit, columns))
            self._minima[key] = self.minimum(watched)
        return self._minima[key][0]

    def estimate(self, columns: Ints) -> Estimate:
        """The fit at the model's own t."""
        if (key := columns.astype(np.int64).tobytes()) not in self._estimates:
            t = self.parameter(columns)
            value = self._minima[key][1]
            estimate = self._estimate(columns, t)
            loss = max(self.objective(value) - estimate.penalty(self.ridge), 0.0)
            self._estimates[key] = estimate._replace(loss=loss)
        return self._estimates[key]

    def minimum(self, misfit: Misfit) -> tuple[float, float]:
        """The least f + c and its t. Between points, f is above its chord and c its tangents."""
        own = {t: misfit(t) for t in (math.inf, 1.0, self.least)}

        def value(t: float) -> float:
            if t not in own:
                own[t] = misfit(t)
            return own[t] + self.shared(t)[0]

        def floor(low: float, high: float) -> float:
            t, shared = self.corner(low, high)
            return own[low] + (own[high] - own[low]) * (t - low) / (high - low) + shared

        floors = {pair: floor(*pair) for pair in pairwise(sorted(own))}
        best = min(map(value, list(own)))
        for _ in range(MOST_POINTS):
            low, high = min(floors, key=floors.__getitem__)
            if not floors[low, high] < best - UNSEEN:
                break
            del floors[low, high]
            best = min(best, value(t := self.middle(low, high)))
            floors |= {(low, t): floor(low, t), (t, high): floor(t, high)}
        points = [math.inf, *sorted(own, reverse=True), self.least]
        for high, t, low in zip(points, points[1:], points[2:], strict=False):
            is_dip = value(t) <= min(value(low), value(high))
            if (
                is_dip
                and min(floors.get((low, t), math.inf), floors.get((t, high), math.inf)) < best
            ):
                _polish(value, low, t, high)
        t = min(own, key=lambda t: (value(t), -t))
        return t, value(t)


def _polish(value: Misfit, low: float, t: float, high: float) -> None:
    """On a scale that is smooth at infinity. An end is left alone if the value rises from it."""
    unit = low if t == math.inf else t
    start, stop = math.log1p(unit / high), math.log1p(unit / low)

    def at(share: float) -> float:
        return value(unit / math.expm1(start + share * (stop - start)))

    if t in (low, high) and at(abs((t == low) - 1e-3)) >= value(t):
        return
    minimize_scalar(at, bounds=(0, 1), method="bounded", options={"xatol": PRECISION})


class RowProfile(Profile):
    """t is the parameter of the family's row formula."""

    def _at(self, t: float) -> Design:
        family = self.design.family
        return replace(self.design, family=family.fixed(family.named(t, 1.0)))

    @cached_property
    def _unit(self) -> float:
        return FitRows.of(self.design).layout.unit

    def misfit(self, columns: Ints, meter: Record | None = None) -> Misfit:
        fitter = Fitter(self.design, [columns], self.ridge, meter)
        fitter.choose(columns)
        return lambda t: self._unit * fitter.objective_under(self._at(t).family)

    def objective(self, value: float) -> float:
        return max(value, 0.0) / self._unit

    def kernel(self, t: float, shared: float) -> tuple[dict[str, Any], float, float]:
        return {"rows": FitRows.of(self._at(t), self.ridge)}, 1.0, shared / self._unit

    def _estimate(self, columns: Ints, t: float) -> Estimate:
        (estimate,) = by_newton(self._at(t), [columns], self.ridge)
        return estimate._replace(parameters=self.design.family.named(t, 1.0))


class GroupProfile(Profile):
    """t is the residual variance over that of a random intercept."""

    def misfit(self, columns: Ints, meter: Record | None = None) -> Misfit:
        grouping, reduction = self.design.grouping.only(columns), self.design.reduction
        within, means, scale = grouping.within.r, grouping.effects[0], reduction.scales[-1]
        if grouping.centred:
            within, means = (
                np.insert(part, 0, one, axis=1) for part, one in ((within, 0), (means, 1))
            )
        last = within.shape[1] - 1

        def at(t: float) -> float:
            roots = np.sqrt(grouping.totals / (1 + grouping.totals / t))[:, None]
            triangle = lapack.dgeqrf(np.vstack([within, roots * means]), overwrite_a=True)[0]
            rss = (triangle[last, last] / scale) ** 2 if len(triangle) > last else 0.0
            return reduction.n * math.log(max(rss, 1e-300))

        return at

    def objective(self, value: float) -> float:
        return math.exp(value / self.design.n)

    def kernel(self, t: float, shared: float) -> tuple[dict[str, Any], float, float]:
        reduction = self.design.grouping.shrunken(t)
        scale = (reduction.scales[-1] / self.design.reduction.scales[-1]) ** 2
        return {"span": Span(reduction.r, reduction.tolerance)}, scale * self.objective(shared), 0.0

    def _estimate(self, columns: Ints, t: float) -> Estimate:
        grouping, whole = self.design.grouping.only(columns), self.design.reduction
        reduction = grouping.shrunken(t)
        estimate = by_qr(reduction, np.arange(len(columns)), 0.0)
        variance = float(estimate.loss * reduction.scales[-1] ** 2 / reduction.n)
        # All models share one centre, as `Linear` needs.
        shift = whole.means[columns] - estimate.centre
        root = estimate.root * variance**0.5
        root[0] += shift @ root[1:]
        estimate = estimate._replace(
            centre=whole.means[columns], levels=estimate.levels + shift @ estimate.slopes
        )
        return with_effects(estimate, grouping, grouping.shrinkage(t))._replace(
            columns=columns,
            spread=whole.spreads(columns),
            root=root,
            parameters=self.design.family.named(t, variance),
        )


def profile_of(design: Design, ridge: float) -> Profile:
    return (GroupProfile if design.response.groups else RowProfile)(design, ridge)
