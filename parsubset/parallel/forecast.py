"""How long the rest of a search will take, by Knuth's (1975) random walks down the tree."""

import time

import numpy as np

from parsubset.parallel.planner import Planner
from parsubset.search.solver import Budget
from parsubset.search.subtrees import FREE

# Each step sweeps this many nodes and picks one of the subtrees that they leave.
STEP_NODES = 50


class Forecast:
    """The order of magnitude of the time left. It tends to be too low."""

    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._started, self._first_nodes = time.perf_counter(), planner.nodes

    def seconds(self, budget: float) -> float:
        """An estimate that takes about `budget` seconds to make; 0 if there is nothing to go by."""
        done = self._planner.nodes - self._first_nodes
        if not done or self._planner.finished:
            return 0.0
        return (time.perf_counter() - self._started) / done * self.nodes(budget)

    def nodes(self, seconds: float) -> float:
        """The nodes left, by the walks that fit in so many seconds."""
        planner, rng = self._planner, np.random.default_rng(0)
        deadline, subtrees = time.perf_counter() + seconds, planner.open_subtrees()
        budget = Budget(seconds, STEP_NODES, lambda: time.perf_counter() > deadline + seconds)
        total, walks = 0.0, 0
        while not walks or time.perf_counter() < deadline:
            walks, weight, left = walks + 1, 1.0, subtrees
            while left.number and not budget.abandoned():
                # Large subtrees are picked more often, and count for correspondingly less.
                free = (left.status == FREE).sum(axis=1)
                odds = 1.3 ** (free - free.max())
                pick = rng.choice(left.number, p=odds / odds.sum())
                weight *= odds.sum() / odds[pick]
                outcome = planner.solver.sweep(planner.incumbents, left.take([pick]), budget)
                total, left = total + weight * outcome.nodes, outcome.unfinished
        return total / walks
