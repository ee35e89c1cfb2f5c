"""Which subtrees go to which task, and for how long. One planner serves threads and clusters.

Its whole state is the heaps and the open subtrees. Those in a running batch stay here too, so a
lost batch costs only its time, and the search can stop at any moment with true bounds. A subtree
enters its new place before it leaves the old, so not even an exception in between can drop it.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from parsubset.arrays import Floats
from parsubset.parallel.tasks import SweepSettings, advance, cut, largest_first
from parsubset.search import incumbents as heap
from parsubset.search.standings import Standings
from parsubset.search.subtrees import Subtrees
from parsubset.solvers.least_squares.problem import Problem
from parsubset.solvers.least_squares.seed import prove_in_turn, seed
from parsubset.solvers.least_squares.sweep import Budget, Outcome

DEFAULT_DEPTH = 5
CUT_BUDGET = Budget(seconds=0.1)
# Most subtrees are tiny, so a task needs several to be worth scheduling. It needs more once tasks
# end early, as they do near the end of a search.
LEAST_CHUNK, LEAST_LATE_CHUNK = 3, 12
# While a slot's share of the open subtrees is below this, tasks cut up what they leave.
AMPLE_CHUNK = 24
CUTS_PER_TASK = 2
# A chunk has at most this many bounds, two megabytes, which matters when few workers resume.
MOST_CHUNK_CELLS = 2**18
# Batches' worth of subtrees that stay behind, through which full chunks refill empty ones.
RESERVE_BATCHES = 4
# Budgets grow while tasks use at least this share of them, and shrink otherwise.
WELL_USED = 0.9
GROWTH, SHRINKAGE = 1.5, 0.5


class TaskSizing(NamedTuple):
    """What suits some workers, just now."""

    slots: int  # tasks that can run at once
    batch_size: int  # sweeps whose heaps merge in one tree
    shortest: float  # seconds a task
    longest: float
    # Each running task lengthens the least budget by this, so that the scheduler keeps up.
    crowding: float = 0.0

    @classmethod
    def of_threads(cls, slots: int) -> "TaskSizing":
        # A stop waits for the running batch, so none is long.
        return cls(slots, slots, shortest=0.005 * slots**0.5, longest=0.4)

    @classmethod
    def of_cluster(cls, slots: int) -> "TaskSizing":
        batch_size = min(16, max(2, slots // 8))
        # A slot whose chunk runs out idles until its batch ends, which few slots cannot afford.
        longest = min(max(slots / 16, 0.5), 2.0)
        return cls(slots, batch_size, shortest=0.05, longest=longest, crowding=0.005)


@dataclass(frozen=True, eq=False)
class Batch:
    """Sweeps that start together, from the latest heaps, and end in one merge."""

    settings: SweepSettings
    chunks: list[Subtrees]


class Planner:
    """Deals the open subtrees out in batches, and absorbs what comes back."""

    def __init__(
        self, problem: Problem, depth: int | None = None, node_budget: int = Budget().nodes
    ) -> None:
        self.problem = problem
        self.depth = DEFAULT_DEPTH if depth is None else depth
        self.node_budget = node_budget
        self.heaps = heap.empty(problem)
        self.waiting = Subtrees.whole(problem)
        self.running: list[Batch] = []
        self.nodes = self.tasks = 0
        self.seeded = False
        self._proven = np.zeros(problem.k + 1, bool)  # apart from the subtrees
        self._seconds, self._well_used = 0.0, True

    @property
    def finished(self) -> bool:
        return not self.waiting.number and not self.running

    def open_subtrees(self) -> Subtrees:
        return Subtrees.join([self.waiting, *self._chunks()])

    def unexplored(self) -> Floats:
        """For each size, a lower bound on the RSS of every subset that is still open."""
        least = self.waiting.bounds.min(axis=0, initial=np.inf)
        for chunk in self._chunks():
            least = np.minimum(least, chunk.bounds.min(axis=0))
        return least

    def standings(self) -> Standings:
        return heap.standings(self.problem, self.heaps, self.unexplored())

    def has_every_size(self) -> bool:
        """Whether each heap that may still get a subset has one."""
        empty = self.heaps[:, 0, heap.SCORE] == np.inf
        may_get = self.problem.ranking is not None or self.unexplored()[: len(empty)] < np.inf
        return not (empty & may_get).any()

    def sweep_here(self, seconds: float, nodes: int = Budget().nodes) -> None:
        """Sweep in this thread, which is all that a small problem needs."""
        budget = Budget(seconds, min(nodes, self.node_budget))
        self._replace(advance(self.problem, self.heaps, self.waiting, budget))
        self.tasks += 1

    def seed(self, seconds: float) -> None:
        self.heaps, nodes = seed(self.problem, self.heaps, seconds)
        self.seeded = True
        self.nodes += nodes

    def prove_ends(self, seconds: float) -> None:
        """Prove the smallest and the largest open sizes that there is time for."""
        if self.problem.ranking:
            return
        for direction, share in ((1, 0.75), (-1, 0.25)):
            sizes = np.flatnonzero(self.unexplored() < np.inf)[::direction]
            self.heaps, nodes, done = prove_in_turn(
                self.problem, self.heaps, sizes, share * seconds
            )
            self.nodes += nodes
            self._proven[done] = True
            for subtrees in (self.waiting, *self._chunks()):
                subtrees.bounds[:, done] = np.inf
        self.waiting = self.waiting.take(np.flatnonzero(self.waiting.bounds.min(axis=1) < np.inf))

    def split(self) -> None:
        """Cut the largest waiting subtree in this thread. Later cuts are made by the workers."""
        self._replace(cut(self.problem, self.heaps, self.waiting, CUT_BUDGET, self.depth))

    def next_batch(self, sizing: TaskSizing, seconds_left: float = math.inf) -> Batch | None:
        """Work for some of the idle slots, if there are both."""
        busy, number = self._chunks(), self.waiting.number
        idle = sizing.slots - len(busy)
        if idle <= 0 or not number:
            return None
        least = LEAST_CHUNK if self._well_used else LEAST_LATE_CHUNK
        shares = min(idle, -(-number // least) if busy else number)
        count = min(shares, sizing.batch_size)
        reserve = min(len(busy), RESERVE_BATCHES * sizing.batch_size)
        chunk_size = max(-(-number // (shares + reserve)), least)
        chunk_size = min(chunk_size, MOST_CHUNK_CELLS // (self.problem.k + 1))
        taken, rest = self._sample(min(number, count * chunk_size))

        scarce = number + sum(chunk.number for chunk in busy) < AMPLE_CHUNK * sizing.slots
        cuts = CUTS_PER_TASK if scarce and sizing.slots > 1 else 0
        self._seconds = min(max(self._seconds, sizing.shortest), sizing.longest)
        seconds = max(self._seconds, sizing.crowding * (len(busy) + count))
        # Work that is not back by the time limit is lost, so budgets shrink towards it.
        seconds = min(seconds, max(seconds_left / 2, sizing.shortest))
        budget = Budget(seconds, self.node_budget)
        batch = Batch(
            SweepSettings(self.problem, self.heaps, budget, self.depth, cuts),
            taken.partition(count),
        )
        self.running.append(batch)
        self.waiting = rest
        return batch

    def absorb(self, batch: Batch, outcome: Outcome) -> None:
        self.heaps = heap.merge(self.heaps, outcome.heaps)
        self.waiting = Subtrees.join([self.waiting, outcome.unfinished])
        self.waiting.bounds[:, self._proven] = np.inf
        self.running.remove(batch)
        self.nodes += outcome.nodes
        self.tasks += len(batch.chunks)
        seconds = batch.settings.budget.seconds
        self._well_used = outcome.seconds >= WELL_USED * len(batch.chunks) * seconds
        self._seconds = seconds * (GROWTH if self._well_used else SHRINKAGE)

    def put_back(self, batch: Batch) -> None:
        """Reopen the subtrees of a batch that was lost."""
        self.waiting = Subtrees.join([self.waiting, *batch.chunks])
        self.running.remove(batch)

    def _sample(self, count: int) -> tuple[Subtrees, Subtrees]:
        """An even sample of the waiting subtrees, from the largest to the smallest, and the rest.

        A sweep starts from the end, and so keeps the number of open subtrees bounded.
        """
        order = largest_first(self.problem, self.heaps, self.waiting)
        places = np.arange(count) * len(order) // count
        return self.waiting.take(order[places]), self.waiting.take(np.delete(order, places))

    def _chunks(self) -> list[Subtrees]:
        return [chunk for batch in self.running for chunk in batch.chunks]

    def _replace(self, outcome: Outcome) -> None:
        self.heaps, self.waiting = outcome.heaps, outcome.unfinished
        self.nodes += outcome.nodes
