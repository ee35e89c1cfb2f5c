"""A search in which each model has its own θ, or its own variance of the random intercepts.

Tangents below the shared part of the likelihood meet in corners, and each model's least value is no
lower than that at one of those. A cell is two neighbouring tangents, and is searched at its corner.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.compiled.memory import Record
from parsubset.compiled.native import Meter
from parsubset.fitting.estimate import Estimate
from parsubset.fitting.fits import fit
from parsubset.fitting.profile import AbandonedError, Profile, profile_of
from parsubset.search.goal import Goal, Proxy
from parsubset.search.solver import Budget, Solver
from parsubset.solvers.by_proxy import ByProxy, Cell
from parsubset.solvers.problem import LARGE_FIT, Problem

# A cell is halved until its corner is this near to the curve, in units of the deviance. Further
# models then have to be refitted, or else further cells searched.
FINE = 0.5
MODERATE = 1e-3  # a smaller parameter makes a kernel's own fits lose digits
FITS_A_PROFILE = 30
ROUNDING = 1e-9  # of a floor, as a share


class ProfiledProblem(Problem):
    def __init__(self, plain: Problem) -> None:
        """`plain` is the problem where the parameter is infinite."""
        self.design, self.ridge, self.space = plain.design, plain.ridge, plain.space
        self.criteria = replace(plain.criteria, family=plain.design.family)
        self.plain, self.profile = plain, profile_of(plain.design, plain.ridge)

    def solver(self, goal: Goal) -> Solver:
        return Profiled(goal, self.plain, self.profile)

    def slope_units(self) -> Floats:
        return self.plain.slope_units()

    def null_correlations(self) -> Floats:
        """Zeros leave each sign to a fit. Without an offset, every θ gives the same signs."""
        is_sure = not self.design.response.random and self.design.sample.offset is None
        return is_sure * self.plain.null_correlations()

    def fit_cost(self, size: int) -> float:
        return FITS_A_PROFILE * self.plain.fit_cost(size) + 1e7

    def estimates(self, models: Sequence[Ints]) -> list[Estimate]:
        return fit(replace(self.design, is_whole=False), models, self.ridge, self.profile)


@dataclass(frozen=True, eq=False)
class Profiled(ByProxy):
    plain: Problem
    profile: Profile
    _floors: dict[Cell, float] = field(default_factory=dict)

    def first_cells(self) -> list[Cell]:
        least = self.profile.least
        return [(least, least), (least, math.inf)]

    @cached_property
    def typical_cell(self) -> Cell:
        columns = self._full
        if columns is None or 2 * len(columns) > self.plain.design.n or self._is_long(columns):
            columns = np.arange(0)
        t = max(self.profile.parameter(columns), MODERATE)
        return t, t

    def inner(self, cell: Cell, goal: Goal) -> Solver:
        fields, scale, lift = self.profile.kernel(*self.profile.corner(*cell))
        proxy = Proxy(scale, lift, partial(_objective, self.profile))
        return replace(self.plain.solver(replace(goal, proxy=proxy)), **fields)  # type: ignore[type-var]

    def floor(self, cell: Cell, budget: Budget) -> float:
        if cell not in self._floors:
            t, shared = self.profile.corner(*cell)
            own, meter = 0.0, Record(Meter)
            if self._full is not None and not budget.abandoned():
                work = partial(self.profile.misfit(self._full, meter), t)
                is_long = self._is_long(self._full)  # or else a thread costs more than the fit
                own = meter.watch(work, budget.abandoned) if is_long else work()
            if budget.abandoned():
                return 0.0
            floor = self.profile.objective(own + shared) * (1 - ROUNDING) - self.goal.exact_level
            self._floors[cell] = floor
        return self._floors[cell]

    def halves(self, cell: Cell) -> list[Cell]:
        (low, high), (t, shared) = cell, self.profile.corner(*cell)
        if self.profile.shared(t)[0] - shared <= FINE:
            return []
        return [(low, middle := self.profile.middle(low, high)), (middle, high)]

    def _is_long(self, columns: Ints) -> bool:
        return FITS_A_PROFILE * self.plain.fit_cost(len(columns)) > LARGE_FIT

    @property
    def _full(self) -> Ints | None:
        """The model with every candidate, unless they are too many to fit."""
        if (reduction := self.plain.design.known_reduction) is None:
            return None
        return np.flatnonzero(reduction.span.varies) if self.plain.ridge else reduction.span.basis


def _objective(profile: Profile, columns: Ints, _: float, abandoned: Callable[[], bool]) -> float:
    try:
        profile.parameter(columns, abandoned)
    except AbandonedError:
        return math.inf
    estimate = profile.estimate(columns)
    return estimate.loss + estimate.penalty(profile.ridge)
