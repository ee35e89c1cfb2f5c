"""Least squares from the triangle R."""

from functools import cached_property

import numpy as np

from parsubset.arrays import Floats
from parsubset.data.rank import Span
from parsubset.design.design import Design
from parsubset.fitting.squares import penalised
from parsubset.search.constraints import Constraints
from parsubset.search.criteria import Criteria
from parsubset.search.goal import Goal
from parsubset.search.solver import Solver
from parsubset.search.space import ModelSpace
from parsubset.solvers.problem import Problem
from parsubset.solvers.stepwise import Walk


class LeastSquaresProblem(Problem):
    def __init__(self, design: Design, constraints: Constraints, ridge: float = 0.0) -> None:
        self.design, self.ridge = design.with_reduction(), ridge
        self.space = ModelSpace.of(constraints, self._span)
        self.criteria = Criteria.of_squares(
            self.design.reduction, self.design.reduction.variance, self.space
        )

    def solver(self, goal: Goal) -> Solver:
        from parsubset.solvers.least_squares.solver import LeastSquaresSolver  # imports Numba

        return LeastSquaresSolver(goal, self._span)

    def searcher(self, goal: Goal) -> Solver:
        from parsubset.solvers.least_squares.forced import beside_forced

        return beside_forced(goal, self._span) or self.solver(goal)

    def walk(self, largest: int | None) -> Walk:
        from parsubset.solvers.least_squares.steps import OrthogonalWalk

        return OrthogonalWalk(self.solver(self.every_size(largest)), self._span)

    def slope_units(self) -> Floats:
        scales = self.design.reduction.scales
        return scales[-1] / scales[:-1] / np.sqrt(1 + self._penalties)

    def null_correlations(self) -> Floats:
        span = self.design.reduction.span
        return np.where(span.varies, span.r[:, -1] @ span.r[:, :-1], np.nan)

    def fit_cost(self, size: int) -> float:
        return len(self._span.r) * (size + 8) ** 2

    @property
    def _penalties(self) -> Floats:
        return self.ridge / self.design.n / self.design.reduction.shares[:-1]

    @cached_property
    def _span(self) -> Span:
        """A ridge penalty is a further row for each column that varies."""
        reduction = self.design.reduction
        if not self.ridge:
            return reduction.span
        triangle = penalised(reduction.r, np.where(reduction.span.varies, self._penalties, 0.0))
        triangle[:, :-1] /= np.sqrt(1 + self._penalties)
        return Span(triangle, reduction.tolerance)
