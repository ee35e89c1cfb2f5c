"""Any family on so many columns that nothing may be quadratic in their number."""

from weakref import WeakKeyDictionary

import numpy as np

from parsubset.data.sample import Sample
from parsubset.design.design import Design
from parsubset.fitting.columns import Columns
from parsubset.fitting.rows import FitRows
from parsubset.search.constraints import Constraints
from parsubset.search.goal import Goal
from parsubset.search.solver import Solver
from parsubset.search.space import ModelSpace
from parsubset.solvers.by_newton import NewtonProblem
from parsubset.solvers.wide.solver import WideSolver

# The searches of one sample under several penalties share its copy in bytes.
_MEASURED: WeakKeyDictionary[Sample, Columns] = WeakKeyDictionary()


class WideProblem(NewtonProblem):
    def __init__(self, design: Design, constraints: Constraints, ridge: float = 0.0) -> None:
        if design.sample not in _MEASURED:
            _MEASURED[design.sample] = Columns.measured(design, coded=True)
        columns = _MEASURED[design.sample]
        rows = FitRows.of(design, ridge)
        live = columns.varies_within(rows)
        if constraints.forced and not ridge:  # of those, only the earliest that span them count
            forced = np.flatnonzero(constraints.columns_of(constraints.forced))
            live[np.delete(forced, design.only(forced).reduction.span.basis)] = False
        rank = int(live.sum()) if ridge else min(int(live.sum()), design.n - design.intercept)
        super().__init__(
            design, ModelSpace(constraints, rank, live, bool(ridge)), rows, columns, ridge
        )

    def kernel(self, goal: Goal) -> Solver:
        return WideSolver(
            goal, self.rows, self.columns, self.columns.tolerance.repeat(self.rows.outputs)
        )
