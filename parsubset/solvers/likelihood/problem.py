"""Logistic, Poisson and Cox models on up to a few thousand columns."""

from dataclasses import replace

import numpy as np
import pandas as pd

from parsubset.arrays import Floats, Ints
from parsubset.compiled.memory import aligned, stride_for
from parsubset.data.design import Design
from parsubset.data.reduce import Reduction
from parsubset.families.base import Family
from parsubset.search.constraints import Constraints
from parsubset.search.goal import Goal
from parsubset.search.solver import Solver
from parsubset.search.space import ModelSpace
from parsubset.solvers.likelihood.solver import LikelihoodSolver
from parsubset.solvers.newton.rows import FitRows, Standardising, estimates, likelihood_criteria
from parsubset.solvers.problem import Estimate, Problem

# A Hessian squares the condition number. Past this variance inflation, columns are made
# orthogonal before each fit.
GREATEST_INFLATION = 1e5


class LikelihoodProblem(Problem):
    reduction: Reduction

    def __init__(
        self, design: Design, family: Family, constraints: Constraints, ridge: float = 0.0
    ) -> None:
        self._design, self._rows, self.reduction = (
            design,
            FitRows.of(design, family, ridge),
            design.reduction,
        )
        r, span = self.reduction.r, self.reduction.span
        varies, k = r[:, :-1].any(axis=0), r.shape[1] - 1
        self.space = (
            ModelSpace(constraints, int(varies.sum()), varies)
            if ridge
            else ModelSpace.of(constraints, span)
        )
        self._scaling, self._x = _standardised(design, self._rows, varies)
        self._unit_columns = np.zeros((k, stride_for(k + 4)))
        self._unit_columns[:, : len(r)] = r[:, :-1].T
        self._preconditioned = (
            not ridge
            and span.inflation > GREATEST_INFLATION
            and len(span.basis) < len(r) - 1 + (len(r) > k)
        )
        self.criteria = likelihood_criteria(self._rows, design, np.nan, self.space)
        room = design.n - len(span.basis) - self._rows.lead
        if room > 0 and (family.quasi or (family.name == "poisson" and design.is_whole)):
            plain = (
                self
                if not ridge
                else LikelihoodProblem(
                    design.only(span.basis), family, Constraints.free(len(span.basis))
                )
            )
            dispersion = (
                plain.full_fit(span.basis).pearson * self._rows.unit / room
                if not ridge
                else plain.criteria.dispersion
            )
            self.criteria = replace(
                self.criteria, dispersion=dispersion if dispersion > 0 else np.nan
            )

    def solver(self, goal: Goal) -> Solver:
        return LikelihoodSolver(
            goal,
            self._rows,
            self._x,
            self._unit_columns,
            self.reduction.tolerance,
            self._preconditioned,
        )

    def estimates(self, models: list[Ints]) -> list[Estimate]:
        return estimates(self.fitter(models), self._rows, self._design, self._scaling, models)

    def full_fit(self, columns: Ints) -> Estimate:
        return self.estimates([columns])[0]

    def fit_cost(self, size: int) -> float:
        return self._rows.length * (size + 12) ** 2


def _standardised(
    design: Design, rows: FitRows, varies: np.ndarray
) -> tuple[Standardising, Floats]:
    reduction, x = design.reduction, aligned((len(varies), rows.length))
    centre, spread, values = (
        reduction.means[:-1],
        reduction.spreads(np.arange(len(varies))),
        x[:, : len(rows.order)],
    )
    if rows.timeline is None:
        np.subtract(design.x.T, centre[:, None], out=values)
    else:  # the reduction saw only differences within risk sets, which are all that the fit sees
        centre = np.average(design.x, 0, design.mass)
        spread = np.sqrt(np.average((design.x - centre) ** 2, 0, design.mass))
        kept = pd.DataFrame(design.x[rows.order] - centre)
        strata = 0 * rows.order if design.strata is None else design.strata[rows.order]
        values[:] = (kept - kept.groupby(strata).transform("mean")).to_numpy().T
    spread = spread * varies
    values *= (varies / np.where(varies, spread, 1))[:, None]
    return Standardising(centre, spread), x
