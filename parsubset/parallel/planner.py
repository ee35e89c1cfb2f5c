"""Which subtrees go to which task, and for how long. One planner serves threads and clusters.

Its whole state is the heaps and the open subtrees. Those in a running batch stay here too, so a
lost batch costs only its time, and the search can stop at any moment with true bounds.
"""

import math
from dataclasses import dataclass

import numpy as np

from parsubset.arrays import Floats
from parsubset.tree import heaps as heap
from parsubset.tree.problem import Problem
from parsubset.tree.seed import seed
from parsubset.tree.standings import Standings
from parsubset.tree.subtrees import FREE, Subtrees
from parsubset.tree.sweep import Budget, Outcome, split, sweep

DEFAULT_DEPTH = 6
# Most subtrees are tiny, so a task needs several to fill its budget.
SUBTREES_PER_TASK = 8
SPLIT_BUDGET = Budget(seconds=0.1)
# Budgets grow while tasks use at least this share of them, and shrink otherwise.
WELL_USED = 0.9


@dataclass(frozen=True)
class Pace:
    """What suits one kind of worker."""

    shortest: float  # seconds a task
    longest: float
    batch_size: int  # sweeps whose heaps merge in one tree


@dataclass(frozen=True, eq=False)
class Batch:
    """Sweeps that start together, from the latest heaps, and end in one merge."""

    problem: Problem
    heaps: Floats
    hands: list[Subtrees]
    budget: Budget


class Planner:
    def __init__(
        self, problem: Problem, depth: int | None = None, node_budget: int = Budget().nodes
    ) -> None:
        self.problem = problem
        self.depth = DEFAULT_DEPTH if depth is None else depth
        self.node_budget = node_budget
        self.heaps = heap.empty(problem)
        self.waiting = Subtrees.whole(problem)
        self.running: set[Batch] = set()
        self.nodes = self.tasks = 0
        self._seconds = 0.0

    @property
    def finished(self) -> bool:
        return not self.waiting.number and not self.running

    def open_subtrees(self) -> Subtrees:
        return Subtrees.join([self.waiting, *(h for batch in self.running for h in batch.hands)])

    def unexplored(self) -> Floats:
        """For each size, a lower bound on the RSS of every subset that is still open."""
        return self.open_subtrees().bounds.min(axis=0, initial=np.inf)

    def standings(self) -> Standings:
        return heap.standings(self.problem, self.heaps, self.unexplored())

    def has_every_size(self) -> bool:
        """Whether each heap that may still get a subset has one."""
        empty = self.heaps[:, 0, heap.SCORE] == np.inf
        may_get = self.problem.ranking is not None or self.unexplored()[: len(empty)] < np.inf
        return not (empty & may_get).any()

    def sweep_here(self, seconds: float) -> None:
        """Sweep in this thread, which is all that a small problem needs."""
        budget = Budget(seconds, self.node_budget)
        self._replace(sweep(self.problem, self.heaps, self.waiting, budget))
        self.tasks += 1

    def seed(self, seconds: float) -> None:
        self.heaps, nodes = seed(self.problem, self.heaps, seconds)
        self.nodes += nodes

    def split(self) -> None:
        """Cut the waiting subtree that has most free variables."""
        self.waiting = self.waiting.take(np.argsort(self._free(), kind="stable"))
        self._replace(split(self.problem, self.heaps, self.waiting, SPLIT_BUDGET, self.depth))

    def next_batch(self, slots: int, pace: Pace, seconds_left: float = math.inf) -> Batch | None:
        """Work for some of the idle slots, if there are both."""
        idle = slots - sum(len(batch.hands) for batch in self.running)
        if idle <= 0 or not self.waiting.number:
            return None
        if slots > 1 and self.waiting.number < SUBTREES_PER_TASK * idle:
            self.split()
        if not self.waiting.number:
            return None
        # The smallest are swept first, which keeps the number of open subtrees bounded.
        hands = self.waiting.take(np.argsort(-self._free(), kind="stable")).deal(idle)
        self.waiting = Subtrees.join([self.waiting.take(slice(0)), *hands[pace.batch_size :]])
        self._seconds = min(max(self._seconds, pace.shortest), pace.longest)
        budget = Budget(min(self._seconds, seconds_left), self.node_budget)
        batch = Batch(self.problem, self.heaps, hands[: pace.batch_size], budget)
        self.running.add(batch)
        return batch

    def absorb(self, batch: Batch, outcome: Outcome) -> None:
        self.running.remove(batch)
        self.heaps = heap.merge(self.heaps, outcome.heaps)
        self.waiting = Subtrees.join([self.waiting, outcome.unfinished])
        self.nodes += outcome.nodes
        self.tasks += len(batch.hands)
        well_used = outcome.seconds >= WELL_USED * len(batch.hands) * batch.budget.seconds
        self._seconds = batch.budget.seconds * (1.5 if well_used else 0.5)

    def put_back(self, batch: Batch) -> None:
        """Reopen the subtrees of a batch that was lost."""
        self.running.remove(batch)
        self.waiting = Subtrees.join([self.waiting, *batch.hands])

    def _free(self) -> np.ndarray:
        return (self.waiting.status == FREE).sum(axis=1)

    def _replace(self, outcome: Outcome) -> None:
        self.heaps, self.waiting = outcome.heaps, outcome.unfinished
        self.nodes += outcome.nodes
