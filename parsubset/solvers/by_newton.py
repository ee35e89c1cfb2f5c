"""What the likelihood and the wide problem share: their rows, and the criteria on those."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from parsubset.arrays import Floats
from parsubset.design.design import Design
from parsubset.fitting.by_newton import null_residuals
from parsubset.fitting.columns import Columns
from parsubset.fitting.rows import FitRows
from parsubset.search.criteria import Criteria
from parsubset.search.goal import Goal
from parsubset.search.solver import Solver
from parsubset.search.space import ModelSpace
from parsubset.solvers.outputs import SeveralOutputs, widened
from parsubset.solvers.problem import Problem


class NewtonProblem(Problem):
    def __init__(
        self, design: Design, space: ModelSpace, rows: FitRows, columns: Columns, ridge: float
    ) -> None:
        self.columns = columns
        self.design, self.space, self.rows, self.ridge = design, space, rows, ridge
        family, layout = design.family, rows.layout
        if family.linear:  # no model of every candidate is fitted, so there is no dispersion
            self.criteria = Criteria.of_squares(design.only(np.arange(0)).reduction, np.nan, space)
            return
        self.criteria = Criteria(
            family=family,
            n=family.sample_size(design.sample),
            evidence=family.evidence(design.sample),
            intercepts=rows.intercepts,
            outputs=rows.outputs,
            unit=layout.unit,
            shift=layout.shift,
            constant=0
            if family.quasi
            else family.likelihood_constant(design.sample) + layout.shift,
            exact_level=rows.exact_level,
            dispersion=np.nan,
            within=1.0,
            forced=space.forced,
            term_counts=space.term_counts,
        )
        if family.quasi:
            self.criteria = replace(self.criteria, dispersion=self.dispersion())

    @abstractmethod
    def kernel(self, goal: Goal) -> Solver:
        """The solver of a goal that has a column for each coefficient."""

    def solver(self, goal: Goal) -> Solver:
        if self.rows.outputs == 1:
            return self.kernel(goal)
        return SeveralOutputs(goal, self.kernel(widened(goal, self.rows.outputs)))

    def slope_units(self) -> Floats:
        return self.rows.layout.scale / np.where(self.columns.varies, self.columns.norm, 1)

    def null_correlations(self) -> Floats:
        columns, residuals = self.columns, null_residuals(self.rows)
        residuals /= np.linalg.norm(residuals) or 1
        products = residuals @ columns.matrix - residuals.sum() * columns.centre
        return products / np.where(columns.varies, columns.norm, np.nan)
