"""How much of the tree is left, by Knuth's (1975) random walks from the top to a leaf."""

import time

import numpy as np

from parsubset.arrays import Floats
from parsubset.search.subtrees import FREE, Subtrees
from parsubset.solvers.least_squares.problem import Problem
from parsubset.solvers.least_squares.sweep import Budget, spend
from parsubset.solvers.least_squares.workspace import Workspace

# Each step sweeps this many nodes and picks one of the subtrees that they leave.
STEP_NODES = 50


def remaining_nodes(problem: Problem, heaps: Floats, subtrees: Subtrees, seconds: float) -> float:
    """The order of magnitude of the nodes in these subtrees. It tends to be too low."""
    deadline, rng = time.perf_counter() + seconds, np.random.default_rng(0)
    workspace = Workspace(problem, heaps, subtrees.take(slice(0)))
    total, walks = 0.0, 0
    while not walks or time.perf_counter() < deadline:
        walks, weight, left = walks + 1, 1.0, subtrees
        while left.number and time.perf_counter() < deadline + seconds:
            # Large subtrees are picked more often, and count for correspondingly less.
            free = (left.status == FREE).sum(axis=1)
            odds = 1.3 ** (free - free.max())
            pick = rng.choice(left.number, p=odds / odds.sum())
            weight *= odds.sum() / odds[pick]
            workspace.start(left.take(slice(pick, pick + 1)))
            outcome = spend(workspace, Budget(nodes=STEP_NODES))
            total, left = total + weight * outcome.nodes, outcome.unfinished
    return total / walks
