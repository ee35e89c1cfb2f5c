"""Drive the tree's own functions, below the planner."""

import numpy as np

from parsubset.data.rank import largest_size
from parsubset.data.reduce import reduce
from parsubset.search import incumbents as heaps
from parsubset.search.constraints import Constraints
from parsubset.search.subtrees import Subtrees
from parsubset.solvers.least_squares.problem import Problem
from parsubset.solvers.least_squares.sweep import Budget, sweep


def pose(x, y, top=1, max_size=None, gap=0.0, **constraints):
    reduction, k = reduce(x, y, None, True), x.shape[1]
    rank = largest_size(reduction.r, reduction.tolerance)
    constraints = Constraints.build(k, **constraints)
    sizes = constraints.possible_sizes() & (np.arange(k + 1) <= min(rank, max_size or k))
    return Problem(reduction.r, reduction.tolerance, rank, constraints, sizes, top, gap=gap)


def outcomes(problem, nodes):
    """The outcome after each sweep of so many nodes, until the search is finished."""
    found, left = heaps.empty(problem), Subtrees.whole(problem)
    while left.number:
        outcome = sweep(problem, found, left, Budget(nodes=nodes))
        found, left = outcome.heaps, outcome.unfinished
        yield outcome


def standings(problem, outcome):
    unexplored = outcome.unfinished.bounds.min(axis=0, initial=np.inf)
    return heaps.standings(problem, outcome.heaps, unexplored)


def solve(problem, nodes=10**9):
    *_, last = outcomes(problem, nodes)
    return standings(problem, last)
