"""Which subtrees go to which task, and for how long. One planner serves threads and clusters.

Its whole state is the incumbents and the open subtrees. Those in a running batch stay here too, so
a lost batch costs only its time, and the search can stop at any moment with true bounds. A subtree
enters its new place before it leaves the old, so not even an exception in between can drop it.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from parsubset.arrays import Bools, Floats
from parsubset.parallel.gauge import Gauge, difficulty
from parsubset.parallel.shared import Shared
from parsubset.parallel.tasks import SweepSettings, advance, largest_first, split_in_turn
from parsubset.search import incumbents as heaps
from parsubset.search.ranked import RankedModels, ranked
from parsubset.search.solver import UNLIMITED, Budget, Outcome, Solver
from parsubset.search.subtrees import Subtrees

DEFAULT_DEPTH = 3
# The sweeps of a batch start one after another and wait for the last, so it is small.
MOST_SWEEPS = 8
# Most subtrees are tiny, so a task needs several to be worth scheduling. It needs more while
# tasks end at once, as they do near the end of a search.
WORTHWHILE_SECONDS = 0.02
LEAST_CHUNK, LEAST_LATE_CHUNK = 3, 12
CHUNK_GROWTH, CHUNK_SHRINKAGE = 1.5, 0.9
# While a slot's share of the open subtrees is below this, tasks split theirs into some pieces for
# each slot, up to twice that share.
# Less is ample for a slot that need not wait for others in its batch.
AMPLE_CHUNK, AMPLE_LONE_CHUNK, PIECES_PER_SLOT = 24, 6, 5
# A chunk takes at most this many bytes a thread, which matters when few workers resume.
MOST_CHUNK_BYTES = 2**21
# Batches' worth of subtrees that stay behind, through which full chunks refill empty ones.
RESERVE_BATCHES = 4
# Budgets grow while tasks use at least this share of them, and shrink otherwise.
WELL_USED = 0.9
GROWTH, SHRINKAGE = 1.5, 0.5
MUSTER_SECONDS = 0.1  # which a worker takes to start all its threads, however long the task
LAST_SECONDS = 0.02  # the budget just before a time limit


class TaskSizing(NamedTuple):
    """Task length and batch size for the current workers."""

    slots: int  # tasks that can run at once
    batch_size: int  # sweeps whose incumbents merge in one tree
    shortest: float  # seconds a task
    longest: float
    # Each running task lengthens the least budget by this, so that the scheduler keeps up.
    crowding: float = 0.0
    threads: int = 1  # of a task

    @property
    def cores(self) -> int:
        return self.slots * self.threads

    @classmethod
    def of_threads(cls, slots: int) -> "TaskSizing":
        # A thread that runs out of work may have to wait for another's sweep, so none is long.
        # Sweeps start one at a time, under the interpreter's lock.
        # A lone thread gains nothing from short ones, each of which starts its fits cold.
        longest = max(0.4, slots / 32)
        return cls(slots, 1, 0.007 if slots > 1 else longest, longest, crowding=0.004)

    @classmethod
    def of_cluster(cls, slots: int, threads: int = 1) -> "TaskSizing":
        if threads > 1:
            longest = min(3.0 + slots, 10.0)  # and some worker still reports every few seconds
            return cls(slots, 1, shortest=0.3, longest=longest, crowding=0.005, threads=threads)
        batch_size = min(MOST_SWEEPS, max(2, slots // 8))
        # A slot whose chunk runs out idles until its batch ends, which few slots cannot afford.
        longest = min(max(slots / 16, 0.5), 2.0)
        return cls(slots, batch_size, shortest=0.05, longest=longest, crowding=0.005)


@dataclass(frozen=True, eq=False)
class Batch:
    """Sweeps that start together, from the latest incumbents, and end in one merge."""

    settings: SweepSettings
    chunks: list[Subtrees]
    whole_worker: bool = False  # whether its one task is for all of a worker's threads


class Planner:
    """Shares the open subtrees out in batches, and absorbs what comes back."""

    def __init__(
        self, solver: Solver, depth: int | None = None, node_budget: int = UNLIMITED
    ) -> None:
        self.solver = solver
        self.handle = Shared(solver)  # how tasks get the solver
        self.depth = DEFAULT_DEPTH if depth is None else depth
        self.starts_alone = depth is None  # a given depth is meant to be used
        self.node_budget = node_budget
        self.incumbents = heaps.empty(solver.goal)
        self.waiting = solver.root()
        self.running: list[Batch] = []
        self.unresolved = np.full(len(solver.goal.sizes), np.inf)  # as in an `Outcome`
        self.sums: Floats | float = -math.inf
        self.nodes = self.tasks = 0
        self.improved = False
        self.easiest_first = False  # whether to finish one size after another
        self.gauge: Gauge | None = None  # once a forecast has made one
        self.sweep_seconds = 0.0  # the next budget, if the sizing allows it
        self._least_chunk = float(LEAST_CHUNK)
        self._urgent_size = 0

    @property
    def finished(self) -> bool:
        return not self.waiting.number and not self.running

    def open_subtrees(self) -> Subtrees:
        return Subtrees.join([self.waiting, *self._chunks()])

    def unexplored(self) -> Floats:
        """For each size, a lower bound on the objective of every model that is still open."""
        least = np.minimum(self.waiting.bounds.min(axis=0, initial=np.inf), self.unresolved)
        for chunk in self._chunks():
            least = np.minimum(least, chunk.bounds.min(axis=0))
        return least

    def ranked(self) -> RankedModels:
        return ranked(self.solver.goal, self.incumbents, self.unexplored())

    def sizes_without_a_model(self) -> Bools:
        """The sizes whose heap is empty, and may still get a model."""
        return (self.incumbents[:, 0, heaps.SCORE] == np.inf) & (self.unexplored() < np.inf)

    def sweep_here(self, budget: Budget, sizes: Bools | None = None) -> None:
        """Sweep in this thread, which is all that a small problem needs.

        Subtrees that are open at any of `sizes` go first.
        """
        subtrees = self.waiting
        if sizes is not None:
            wanted = (subtrees.bounds[:, sizes] < np.inf).any(axis=1)
            subtrees = subtrees.take(np.argsort(wanted, kind="stable"))
        self._replace(advance(self.solver, self.incumbents, subtrees, self._capped(budget)))
        self.tasks += 1

    def improve(self, budget: Budget) -> None:
        self.incumbents, nodes = self.solver.improve(self.incumbents, budget)
        self.improved = True
        self.nodes += nodes

    def split(self, budget: Budget, slots: int = 1) -> None:
        """Make a first chunk for each slot in this thread. Later splits are the workers'."""
        pieces = max(LEAST_CHUNK * slots, self.waiting.number + 1)
        state = Shared(self.solver), self.incumbents, self._capped(budget)
        self._replace(split_in_turn(SweepSettings(*state, self.depth, pieces), self.waiting))

    def next_batch(
        self, sizing: TaskSizing, seconds_left: float = math.inf, due: float = math.inf
    ) -> Batch | None:
        """Work for some of the idle slots, if there are both. It ends within `due` seconds."""
        busy = self._chunks()
        idle = sizing.slots - len(busy)
        if idle <= 0 or not self.waiting.number:
            return None
        ready, later = self._by_urgency()
        least, number = round(self._least_chunk), ready.number
        shares = min(idle, -(-number // least) if busy else number)
        count = min(shares, sizing.batch_size)
        reserve = min(len(busy), RESERVE_BATCHES * sizing.batch_size)
        chunk_size = max(-(-number // (shares + reserve)), least)
        most = MOST_CHUNK_BYTES // (ready.status[0].nbytes + ready.bounds[0].nbytes)
        chunk_size = min(chunk_size, max(most, least) * sizing.threads)
        taken, rest = self._sample(ready, min(number, count * chunk_size))

        ample = AMPLE_CHUNK if sizing.batch_size > 1 else AMPLE_LONE_CHUNK
        scarce = number + sum(chunk.number for chunk in busy) < ample * sizing.slots
        pieces = min(PIECES_PER_SLOT * (sizing.slots - 1), 2 * ample) if scarce else 0
        self.sweep_seconds = min(max(self.sweep_seconds, sizing.shortest), sizing.longest)
        # While slots lack work, tasks hand back their pieces soon.
        seconds = sizing.shortest if shares < idle else self.sweep_seconds
        seconds = max(seconds, sizing.crowding * (len(busy) + count))
        # Work that is not back by the time limit is lost, so budgets shrink towards it.
        seconds = min(
            due if due < GROWTH * seconds else seconds, max(seconds_left / 2, LAST_SECONDS)
        )
        budget = Budget(seconds, self.node_budget)
        settings = SweepSettings(
            self.handle, self.incumbents, budget, self.depth, pieces, seconds_left, self.gauge
        )
        self.running.append(batch := Batch(settings, taken.partition(count), sizing.threads > 1))
        self.waiting = Subtrees.join([*later, rest]) if later else rest
        return batch

    def absorb(self, batch: Batch, outcome: Outcome) -> None:
        self.incumbents = heaps.merge(self.incumbents, outcome.incumbents)
        self.waiting = Subtrees.join([self.waiting, outcome.unfinished])
        self._count(outcome)
        self.running.remove(batch)
        self.tasks += len(batch.chunks)
        seconds = batch.settings.budget.seconds
        usable = len(batch.chunks) * seconds - batch.whole_worker * MUSTER_SECONDS
        well_used = outcome.seconds >= WELL_USED * usable
        self.sweep_seconds = seconds * (GROWTH if well_used else SHRINKAGE)
        lasted = well_used or outcome.seconds >= len(batch.chunks) * WORTHWHILE_SECONDS
        least = self._least_chunk * (CHUNK_SHRINKAGE if lasted else CHUNK_GROWTH)
        self._least_chunk = min(max(least, LEAST_CHUNK), LEAST_LATE_CHUNK)

    def put_back(self, batch: Batch) -> None:
        """Reopen the subtrees of a batch that was lost."""
        self.waiting = Subtrees.join([self.waiting, *batch.chunks])
        self.running.remove(batch)

    def _by_urgency(self) -> tuple[Subtrees, list[Subtrees]]:
        """The waiting subtrees to take from, and any others.

        One tree for many sizes is often quickest overall, but it proves even the easy ones only
        near its end. So the easiest size can be taken out of each subtree, and go first.
        """
        waiting = self.waiting
        if not self.easiest_first or self.solver.goal.ranking:
            return waiting, []
        is_open = waiting.bounds < np.inf
        if not is_open[:, self._urgent_size].any():
            guess = np.exp(difficulty(self.solver.goal, self.incumbents, waiting).clip(max=600))
            sizes = np.flatnonzero(is_open.any(axis=0))
            self._urgent_size = int(sizes[(guess * is_open).sum(axis=0)[sizes].argmin()])
        urgent = np.arange(is_open.shape[1]) == self._urgent_size
        ready, later = (
            waiting._replace(bounds=np.where(part, waiting.bounds, np.inf)).still_open()
            for part in (urgent, ~urgent)
        )
        return ready, [later]

    def _sample(self, subtrees: Subtrees, count: int) -> tuple[Subtrees, Subtrees]:
        """An even sample of the subtrees, from the largest to the smallest, and the rest.

        A sweep starts from the end, and so keeps the number of open subtrees bounded.
        """
        order = largest_first(self.solver.goal, self.incumbents, subtrees, self.gauge)
        places = np.arange(count) * len(order) // count
        return subtrees.take(order[places]), subtrees.take(np.delete(order, places))

    def _capped(self, budget: Budget) -> Budget:
        return budget._replace(nodes=min(budget.nodes, self.node_budget))

    def _chunks(self) -> list[Subtrees]:
        return [chunk for batch in self.running for chunk in batch.chunks]

    def _replace(self, outcome: Outcome) -> None:
        self.incumbents, self.waiting = outcome.incumbents, outcome.unfinished
        self._count(outcome)

    def _count(self, outcome: Outcome) -> None:
        self.unresolved = np.minimum(self.unresolved, outcome.unresolved)
        self.sums = np.logaddexp(self.sums, outcome.sums)
        self.nodes += outcome.nodes
