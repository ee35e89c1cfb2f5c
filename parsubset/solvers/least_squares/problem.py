"""Least squares from the triangle R, which needs no second pass over the rows."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from parsubset.arrays import Floats, Ints
from parsubset.data.rank import Span
from parsubset.data.reduce import Reduction
from parsubset.families.named import GAUSSIAN
from parsubset.search.constraints import Constraints
from parsubset.search.criteria import Criteria
from parsubset.search.goal import Goal
from parsubset.search.solver import Solver
from parsubset.search.space import ModelSpace
from parsubset.solvers.problem import Estimate, Problem, term_counts
from parsubset.solvers.stepwise import Walk


class LeastSquaresProblem(Problem):
    reduction: Reduction

    def __init__(self, reduction: Reduction, constraints: Constraints, ridge: float = 0.0) -> None:
        self.reduction, self._share = reduction, ridge / reduction.n
        self.space = ModelSpace.of(constraints, self._span)
        plain = reduction.span
        room = reduction.n - reduction.intercept - len(plain.basis)
        variance = (
            plain.residual / room if room > 0 and plain.residual > reduction.exact_level else np.nan
        )
        self.criteria = squares_criteria(reduction, variance, self.space)

    def solver(self, goal: Goal) -> Solver:
        from parsubset.solvers.least_squares.solver import LeastSquaresSolver  # imports Numba

        return LeastSquaresSolver(goal, self._span)

    def walk(self, largest: int | None) -> Walk:
        from parsubset.solvers.least_squares.steps import OrthogonalWalk

        return OrthogonalWalk(self.evaluator(largest), self._span)

    def estimates(self, models: list[Ints]) -> list[Estimate]:
        return [estimate(self.reduction, columns, self._share) for columns in models]

    def fit_cost(self, size: int) -> float:
        return len(self.reduction.r) * (size + 8) ** 2

    @cached_property
    def _span(self) -> Span:
        """A ridge penalty is a further row for each column that varies."""
        r = self.reduction.r
        if not self._share:
            return self.reduction.span
        triangle = _triangle(r, np.where(self.reduction.span.varies, self._share, 0.0))
        triangle[:, :-1] /= np.sqrt(1 + self._share)
        return Span(triangle, self.reduction.tolerance)


def squares_criteria(reduction: Reduction, variance: float, space: ModelSpace) -> Criteria:
    """The criteria of the reduction's last column, a response of unit length."""
    n, scale = reduction.n, float(reduction.scales[-1])
    constant = n * (np.log(2 * np.pi / n) + 2 * np.log(scale) + 1) - reduction.log_weights
    known = (scale**2, 0.0, float(constant), reduction.exact_level, variance)
    return Criteria(GAUSSIAN, n, reduction.intercept, *known, *term_counts(space))


def estimate(reduction: Reduction, columns: Ints, share: float) -> Estimate:
    """The fit of these columns by QR, with this penalty on columns of unit length."""
    size, table = len(columns), reduction.r[:, np.append(columns, -1)]
    triangle = _triangle(table, np.full(size, share) if share else None)
    inverse = lapack.dtrtri(triangle[:size, :size])[0] if size else np.empty((0, 0))
    slopes = (
        lapack.dtrtrs(triangle[:size, :size], triangle[:size, size])[0] if size else np.empty(0)
    )
    loss, df = float(triangle[size:, size] @ triangle[size:, size]), float(size)
    if share:  # the covariance of a shrunken fit is a sandwich
        half = inverse.T @ _triangle(table, None)[:size, :size].T
        inverse, df = inverse @ half, float((half**2).sum())
        loss = float(((table[:, size] - table[:, :size] @ slopes) ** 2).sum())
    root, scales = np.zeros((size + 1, inverse.shape[1] + 1)), reduction.scales
    root[0, 0] = reduction.intercept * reduction.total_weight**-0.5
    root[1:, 1:] = inverse / scales[columns, None]
    means, slopes = reduction.means, slopes / scales[columns] * scales[-1]
    return Estimate(
        means[columns], float(means[-1]), slopes, root, loss, df, loss, np.zeros(size + 1, bool)
    )


def _triangle(table: Floats, penalties: Floats | None) -> Floats:
    if penalties is not None:
        table = np.vstack(
            [table, np.eye(len(penalties), table.shape[1]) * np.sqrt(penalties)[:, None]]
        )
    return np.triu(lapack.dgeqrf(table)[0][: table.shape[1]])
