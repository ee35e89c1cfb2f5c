"""pcLasso's penalty, which draws each group to its first principal component."""

from typing import Any

import numpy as np
from scipy import sparse

from parsubset.arrays import Floats, Ints
from parsubset.design.design import Design
from parsubset.solvers.paths.elastic_net import TOLERANCE
from parsubset.solvers.paths.penalty import Penalty, group_sizes
from parsubset.solvers.paths.scaling import Solution, squares
from parsubset.solvers.paths.squares import LeastSquares
from parsubset.solvers.paths.trace import trace

RATIO = 0.95  # where neither it nor θ is given
EQUAL_VARIANCES = 1e-10  # two leading variances that differ by less than this share are equal


class Components:
    """pcLasso's quadratic penalty for one design and its groups."""

    def __init__(self, design: Design, labels: Ints, standardize: bool) -> None:
        self.labels, self.problem = labels, squares(design, standardize)
        order = np.argsort(labels, kind="stable")
        blocks, self.odds = [], []
        for members in np.split(order, np.cumsum(group_sizes(labels))[:-1]):
            part = self.problem.columns[members]
            variances: Floats = np.append(np.linalg.svd(part, compute_uv=False) ** 2, 0)
            first, second = variances[:2]
            blocks.append(first * np.eye(len(part)) - part @ part.T)
            if len(part) > 1 and first - second > EQUAL_VARIANCES * first:
                self.odds.append(second / (first - second))
        back = np.argsort(order)
        self.matrix = sparse.block_diag([*map(sparse.coo_array, blocks)], "csr")[back][:, back]

    def solve(
        self, lambdas: Any, ratio: float, theta: float | None, threshold: float = 0.0
    ) -> Solution:
        if theta is None:
            theta = float(np.mean(self.odds or 0)) * (1 - ratio) / ratio
        problem, extra = self.problem, theta * self.matrix if theta else None
        limits = problem.limits(TOLERANCE)
        loss = LeastSquares(problem.columns, problem.targets, Penalty(1.0), limits, extra)
        fits = trace(loss, lambdas, problem.wide)
        units = problem.scaling.spreads / problem.scaling.scales / np.linalg.norm(problem.targets)
        fits.coef[np.abs(fits.coef) * units[:, None] < threshold] = 0
        return problem.solution(fits)._replace(settings={"theta": theta, "groups": self.labels})
