"""Any likelihood, on up to a few thousand columns."""

import numpy as np

from parsubset.compiled.memory import stride_for
from parsubset.design.design import Design
from parsubset.fitting.columns import Columns
from parsubset.fitting.rows import FitRows
from parsubset.search.constraints import Constraints
from parsubset.search.goal import Goal
from parsubset.search.solver import Solver
from parsubset.search.space import ModelSpace
from parsubset.solvers.by_newton import NewtonProblem
from parsubset.solvers.likelihood.solver import LikelihoodSolver
from parsubset.solvers.moves.walk import NewtonWalk
from parsubset.solvers.stepwise import Walk


class LikelihoodProblem(NewtonProblem):
    def __init__(self, design: Design, constraints: Constraints, ridge: float = 0.0) -> None:
        design = design.with_reduction()
        r, span = design.reduction.r, design.reduction.span
        if ridge:
            space = ModelSpace(constraints, int(span.varies.sum()), span.varies)
        else:
            space = ModelSpace.of(constraints, span)
        super().__init__(design, space, FitRows.of(design, ridge), Columns.measured(design), ridge)
        self._x = self.columns.loaded(self.rows)
        vectors = np.kron(r[: space.k, :-1].T, np.eye(self.rows.outputs))
        self._unit_columns = np.zeros((len(vectors), stride_for(len(vectors) + 4)))
        self._unit_columns[:, : vectors.shape[1]] = vectors

    def walk(self, largest: int | None) -> Walk:
        if (
            len(self._x) > self.rows.count
        ):  # a Hessian of every column would cost more than it saves
            return super().walk(largest)
        tolerance = self.design.reduction.tolerance[:-1].repeat(self.rows.outputs)
        return NewtonWalk(self.solver(self.every_size(largest)), self.rows, self._x, tolerance)

    def kernel(self, goal: Goal) -> Solver:
        tolerance = self.design.reduction.tolerance.repeat(self.rows.outputs)
        return LikelihoodSolver(goal, self.rows, self._x, self._unit_columns, tolerance)
