"""A design, a family and a penalty, made ready for the solver that suits them."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from parsubset.arrays import Bools, Floats, Ints
from parsubset.data.reduce import Reduction
from parsubset.search.constraints import Constraints
from parsubset.search.criteria import Criteria
from parsubset.search.goal import Goal
from parsubset.search.solver import Solver
from parsubset.search.space import ModelSpace
from parsubset.solvers.stepwise import Walk


class Estimate(NamedTuple):
    """One model's fit: η = level + (x − centre)·slopes, in the data's units."""

    centre: Floats
    level: float
    slopes: Floats
    root: Floats  # root·rootᵀ is the covariance of [level, slopes] at a dispersion of 1
    loss: float  # without any penalty, in the solver's units
    df: float
    pearson: float  # Pearson's χ², in the solver's units
    infinite: Bools  # of [intercept, slopes]: the likelihood has no maximum in these


class Problem(ABC):
    space: ModelSpace
    criteria: Criteria
    reduction: Reduction | None = None  # unless the columns are too many

    @abstractmethod
    def solver(self, goal: Goal) -> Solver: ...

    @abstractmethod
    def estimates(self, models: list[Ints]) -> list[Estimate]: ...

    @abstractmethod
    def fit_cost(self, size: int) -> float:
        """Roughly the arithmetic operations of one fit."""

    def evaluator(self, largest: int | None = None) -> Solver:
        """A solver for fitting given models."""
        largest = self.space.rank if largest is None else min(largest, self.space.rank)
        return self.solver(
            Goal(self.space, np.ones(largest + 1, bool), exact_level=self.criteria.exact_level)
        )

    def fitter(self, models: list[Ints]) -> Any:
        """A solver for fitting these columns as they are, under no constraint."""
        k, sizes = self.space.k, np.ones(max(map(len, models)) + 1, bool)
        free = ModelSpace(Constraints.free(k), k, np.ones(k, bool))
        return self.solver(Goal(free, sizes, exact_level=self.criteria.exact_level))

    def walk(self, largest: int | None) -> Walk:
        """The start of a stepwise search."""
        return Walk(self.evaluator(largest), relative=self.criteria.family.linear)


def term_counts(space: ModelSpace) -> tuple[int, Ints]:
    """The number of forced columns, and of the other terms of each width."""
    widths, forced = space.widths.copy(), list(space.constraints.forced)
    fixed = int(widths[forced].sum())
    widths[[*forced, *space.constraints.barred]] = 0
    return fixed, np.bincount(widths)
