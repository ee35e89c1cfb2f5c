"""Any family on so many columns that nothing may be quadratic in their number."""

import numpy as np

from parsubset.arrays import Ints
from parsubset.data.design import Design
from parsubset.families.base import Family
from parsubset.search.constraints import Constraints
from parsubset.search.goal import Goal
from parsubset.search.space import ModelSpace
from parsubset.solvers.least_squares.problem import squares_criteria
from parsubset.solvers.newton.estimates import Estimator, Standardising
from parsubset.solvers.newton.rows import FitRows, likelihood_criteria
from parsubset.solvers.problem import Estimate, Problem
from parsubset.solvers.wide.columns import Columns
from parsubset.solvers.wide.solver import WideSolver


class WideProblem(Problem):
    def __init__(
        self, design: Design, family: Family, constraints: Constraints, ridge: float = 0.0
    ) -> None:
        self._design, self._columns = design.with_rows(), Columns.of(design)
        rows_of = FitRows.of_squares if family.linear else FitRows.of
        self._rows = rows_of(design, family, ridge / design.n)
        live = self._columns.varies
        rank = int(live.sum()) if ridge else min(int(live.sum()), design.n - design.intercept)
        self.space = ModelSpace(constraints, rank, live, independent=bool(ridge))
        # No model of every candidate is fitted, so there is no dispersion.
        if family.linear:
            response = design.only(np.arange(0)).reduction
            self.criteria = squares_criteria(response, np.nan, self.space)
        else:
            self.criteria = likelihood_criteria(self._rows, design, np.nan, self.space)

    def solver(self, goal: Goal) -> WideSolver:
        design, rows, starts = self._design, self._rows, np.arange(0)
        scale = np.sqrt(design.mass / rows.unit) if rows.family.linear else np.ones(len(rows.order))
        if rows.timeline:
            strata = 0 * rows.order if design.strata is None else design.strata[rows.order]
            starts = np.flatnonzero(np.diff(strata, prepend=-1, append=-1))
        return WideSolver(goal, rows, self._columns, self._columns.tolerance, scale, starts)

    def estimates(self, models: list[Ints]) -> list[Estimate]:
        arrays = self._columns.arrays
        scaling = Standardising(arrays["centre"], arrays["norm"])
        return Estimator(self._rows, self._design, scaling).estimates(self.fitter(models), models)

    def fit_cost(self, size: int) -> float:
        return self._rows.length * (size + 12) ** 2
