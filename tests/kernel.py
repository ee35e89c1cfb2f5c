"""Drive a solver by its contract, below the planner."""

import numpy as np

from parsubset.api.reading import read
from parsubset.api.subsets import goal_for, problem_for
from parsubset.options.subsets import BestSubsets
from parsubset.search import incumbents as heaps
from parsubset.search.constraints import Constraints
from parsubset.search.ranked import ranked
from parsubset.search.solver import Budget
from parsubset.solvers.wide.problem import WideProblem


def solver_for(x, y, wide=False, **options):
    """The solver that `best_subsets` would choose; or the wide one, however few the columns."""
    options = BestSubsets(x, y, **options)
    design = read(options)
    if wide:
        constraints = Constraints.of(design.rules, design.encoding.names)
        problem = WideProblem(design, constraints, options.ridge)
    else:
        problem = problem_for(design, options)
    return problem.solver(goal_for(problem, options))


def outcomes(solver, nodes, incumbents=None, subtrees=None):
    """The outcome after each sweep of so many nodes, until the search is finished."""
    found = heaps.empty(solver.goal) if incumbents is None else incumbents
    left = solver.root() if subtrees is None else subtrees
    while left.number:
        outcome = solver.sweep(found, left, Budget(nodes=nodes))
        found, left = outcome.incumbents, outcome.unfinished
        yield outcome


def rows_of(solver, outcome):
    unexplored = outcome.unfinished.bounds.min(axis=0, initial=np.inf)
    return ranked(solver.goal, outcome.incumbents, unexplored)


def solve(solver, nodes=10**9):
    *_, last = outcomes(solver, nodes)
    return rows_of(solver, last)


def subsets_of(rows):
    return [tuple(model[model >= 0].tolist()) for model in rows.models]
