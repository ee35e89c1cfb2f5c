"""Logistic, Poisson and Cox models on up to a few thousand columns."""

from dataclasses import replace

import numpy as np
import pandas as pd

from parsubset.arrays import Bools, Floats, Ints
from parsubset.compiled.memory import aligned, stride_for
from parsubset.data.design import Design
from parsubset.data.reduce import Reduction
from parsubset.families.base import Family
from parsubset.search.constraints import Constraints
from parsubset.search.goal import Goal
from parsubset.search.solver import Solver
from parsubset.search.space import ModelSpace
from parsubset.solvers.likelihood.solver import LikelihoodSolver
from parsubset.solvers.newton.estimates import Estimator, Standardising
from parsubset.solvers.newton.rows import FitRows, likelihood_criteria
from parsubset.solvers.problem import Estimate, Problem

# A Hessian squares the condition number. Past this variance inflation, columns are made
# orthogonal before each fit.
GREATEST_INFLATION = 1e5


class LikelihoodProblem(Problem):
    reduction: Reduction

    def __init__(
        self, design: Design, family: Family, constraints: Constraints, ridge: float = 0.0
    ) -> None:
        self._rows = FitRows.of(design, family, ridge)
        self.reduction = design.reduction
        r, span = self.reduction.r, self.reduction.span
        k = r.shape[1] - 1
        if ridge:
            self.space = ModelSpace(constraints, int(span.varies.sum()), span.varies)
        else:
            self.space = ModelSpace.of(constraints, span)
        scaling, self._x = _standardised(design, self._rows, span.varies)
        self._estimator = Estimator(self._rows, design, scaling)
        self._unit_columns = np.zeros((k, stride_for(k + 4)))
        self._unit_columns[:, : len(r)] = r[:, :-1].T
        saturated = len(r) <= k and len(span.basis) >= len(r) - 1
        self._preconditioned = not (ridge or saturated) and span.inflation > GREATEST_INFLATION
        self.criteria = likelihood_criteria(self._rows, design, np.nan, self.space)
        if family.quasi or (family.name == "poisson" and design.is_whole):
            self.criteria = replace(self.criteria, dispersion=self._dispersion(design))

    def _dispersion(self, design: Design) -> float:
        """Pearson's, of the unpenalised model with every candidate; NaN if that fits exactly."""
        basis, rows = self.reduction.span.basis, self._rows
        if (room := design.n - len(basis) - rows.lead) <= 0:
            return np.nan
        if rows.ridge:
            plain = LikelihoodProblem(design.only(basis), rows.family, Constraints.free(len(basis)))
            return plain.criteria.dispersion
        (full,) = self.estimates([basis])
        return full.pearson * rows.unit / room if full.loss > rows.exact_level else np.nan

    def solver(self, goal: Goal) -> Solver:
        for_the_rank_rule = self._unit_columns, self.reduction.tolerance
        return LikelihoodSolver(goal, self._rows, self._x, *for_the_rank_rule, self._preconditioned)

    def estimates(self, models: list[Ints]) -> list[Estimate]:
        return self._estimator.estimates(self.fitter(models), models)

    def fit_cost(self, size: int) -> float:
        return self._rows.length * (size + 12) ** 2


def _standardised(design: Design, rows: FitRows, varies: Bools) -> tuple[Standardising, Floats]:
    reduction, x = design.reduction, aligned((len(varies), rows.length))
    centre = reduction.means[:-1]
    spread = reduction.spreads(np.arange(len(varies)))
    values = x[:, : len(rows.order)]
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
