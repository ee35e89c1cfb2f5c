"""Which solver serves a design. Users never name one."""

from dataclasses import replace

import numpy as np

from parsubset.data.rules import EVERY
from parsubset.data.terms import MAX_DENSE_COLUMNS, check_dense_limit
from parsubset.design.design import Design
from parsubset.errors import InputError
from parsubset.search.constraints import Constraints
from parsubset.search.solver import Budget
from parsubset.solvers.least_squares.problem import LeastSquaresProblem
from parsubset.solvers.problem import Problem
from parsubset.solvers.rule_book import with_rules

# The wide solver keeps a few hundred columns at hand, beside those of a model.
LARGEST_WIDE_SIZE = 100
# Beyond this many columns, one node of the dense solvers costs more than many of the wide one's.
MANY_COLUMNS = 300
MOST_DENSE_CELLS = 2**27  # of which the dense solvers would need a copy
# The wide solver's trial has the nodes that cost a part of the dense one's least search: k² over
# the first number for least squares, and k times the second for a likelihood.
SQUARES_PER_NODE, NODES_PER_COLUMN = 4000, 2


def choose_problem(design: Design, ridge: float = 0.0, max_size: int | None = None) -> Problem:
    """Each solver is imported, and later compiled, only if it is chosen."""
    if design.response.groups:
        check_dense_limit(len(design.encoding.names))
    wide = not design.response.groups and _suits_the_wide_solver(design, ridge, max_size)
    if design.response.random and ridge:
        raise InputError(
            "ridge cannot go with a random intercept; absorb the groups, or do without"
        )
    return _problem(design, ridge, wide)


def _problem(design: Design, ridge: float, wide: bool) -> Problem:
    family, constraints = design.family, Constraints.of(design.rules, design.encoding.names)
    if design.in_memory and (wide or not family.linear):
        family.check(design.sample, design.response)
    problem: Problem
    if wide:
        from parsubset.solvers.wide.problem import WideProblem

        problem = WideProblem(design, constraints, ridge)
    elif family.logarithmic:
        problem = LeastSquaresProblem(design, constraints, ridge)
    else:
        from parsubset.solvers.likelihood.problem import LikelihoodProblem

        problem = LikelihoodProblem(design, constraints, ridge)
    if family.is_profiled:
        from parsubset.solvers.profiled import ProfiledProblem

        problem = ProfiledProblem(problem)
    return with_rules(problem, tabled=not wide)


def _suits_the_wide_solver(design: Design, ridge: float, max_size: int | None) -> bool:
    k = len(design.encoding.names)
    small = max_size is not None and max_size <= LARGEST_WIDE_SIZE
    if k > MAX_DENSE_COLUMNS and not small:
        raise InputError(
            f"there are {k:,} predictor columns, and past {MAX_DENSE_COLUMNS:,} a search needs a "
            f"max_size of at most {LARGEST_WIDE_SIZE}; beyond size 2, only a ridge penalty makes a "
            "proof likely"
        )
    # A penalty limits what a column can gain, and so do bounds on them all.
    is_limited = ridge > 0 or any(
        j == EVERY and None not in ends for j, *ends in design.rules.bounds
    )
    if k > MAX_DENSE_COLUMNS:
        return True
    if not (is_limited and small and design.in_memory and k > min(MANY_COLUMNS, design.n)):
        return False
    # The wide bound has only the penalty's curvature. The dense ones have the columns' own too,
    # which is at most about this.
    curvature = max(1 - (k / design.n) ** 0.5, 0) ** 2
    if curvature <= ridge / design.n or design.n * k > MOST_DENSE_CELLS:
        return True
    return _closes_quickly(_problem(design, ridge, wide=True), max_size)


def _closes_quickly(problem: Problem, max_size: int | None) -> bool:
    """Whether a few nodes prove the best model of the largest size, whose bound is the weakest."""
    problem, k = getattr(problem, "plain", problem), problem.space.k
    goal = problem.every_size(max_size)
    size = np.flatnonzero(problem.space.possible_sizes(goal.largest)).max(initial=0)
    solver = problem.solver(replace(goal, sizes=np.arange(goal.largest + 1) == size))
    spare = k * k // SQUARES_PER_NODE if problem.design.family.linear else NODES_PER_COLUMN * k
    budget = Budget(nodes=2 * int(size) + spare)
    return not solver.sweep(solver.first_models(budget), solver.root(), budget).unfinished.number
