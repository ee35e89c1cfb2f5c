"""What the likelihood and the wide problem share: their rows, and the criteria on those."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from parsubset.arrays import Floats
from parsubset.design.design import Design
from parsubset.errors import InputError
from parsubset.fitting.by_newton import null_residuals
from parsubset.fitting.columns import Columns
from parsubset.fitting.rows import FitRows
from parsubset.search.criteria import Criteria
from parsubset.search.goal import Goal
from parsubset.search.solver import Solver
from parsubset.search.space import ModelSpace
from parsubset.solvers.outputs import SeveralOutputs, widened
from parsubset.solvers.problem import Problem

SWAMPING = 1e10  # times a column's usual deviation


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
        if design.is_whole and not ridge:
            _refuse_swamped_columns(design, columns)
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


def _refuse_swamped_columns(design: Design, columns: Columns) -> None:
    """A likelihood can fit a vast cell and the other rows too, but their digits would be lost."""
    for j in np.flatnonzero(columns.varies & (columns.norm > SWAMPING)):
        values = design.sample.columns(np.array([j]))[:, 0]
        sizes = abs(values - np.median(values))
        if sizes.max() > SWAMPING * max(np.median(sizes[sizes > 0]), 1):
            raise InputError(
                f"{design.encoding.names[j]!r} has {values[sizes.argmax()]:g}, beside which its "
                "other values are lost to rounding; mark that as a gap, or take logarithms"
            )
