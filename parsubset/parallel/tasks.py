"""What a worker does with a chunk of subtrees: split them if others lack work, then sweep them."""

import math
import time
from functools import reduce
from typing import NamedTuple

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.parallel.gauge import Gauge, difficulty, traits
from parsubset.parallel.shared import Shared
from parsubset.parallel.stop import ABANDONED
from parsubset.search import incumbents as heaps
from parsubset.search.goal import Goal
from parsubset.search.solver import Budget, Outcome, Solver
from parsubset.search.subtrees import Subtrees

# Splitting may take this share of a task's budget.
SPLIT_SHARE = 0.5
# However great the depth, one split makes about this many subtrees at most.
SPLIT_NODES = 1_000


class SweepSettings(NamedTuple):
    """What the sweeps of one batch have in common."""

    solver: Shared[Solver]
    incumbents: Floats
    budget: Budget
    depth: int
    pieces: int  # a chunk is split into so many subtrees, so that others can share them
    seconds_left: float = math.inf  # after which the outcome is of no use
    gauge: Gauge | None = None


def work(settings: SweepSettings, chunk: Subtrees) -> Outcome:
    solver, cancelled = settings.solver.value, ABANDONED.get()
    solver.load()
    deadline = time.perf_counter() + settings.seconds_left
    budget = settings.budget._replace(
        abandoned=lambda: time.perf_counter() > deadline or cancelled()
    )
    # Splitting comes first, so that the sweeps of a batch use the rest and end together.
    outcome = Outcome(settings.incumbents, chunk)
    if chunk.number < settings.pieces:
        share = budget.less(outcome, SPLIT_SHARE)
        outcome = split_in_turn(settings._replace(budget=share), chunk)
    left = budget.less(outcome)
    if outcome.nodes and not (outcome.unfinished.number and left.allows_more()):
        return outcome
    return outcome.then(advance(solver, *outcome[:2], left))


def merge(*outcomes: Outcome) -> Outcome:
    return reduce(Outcome.then, outcomes)._replace(
        incumbents=heaps.merge(*(outcome.incumbents for outcome in outcomes)),
        unfinished=Subtrees.join([outcome.unfinished for outcome in outcomes]),
    )


def advance(solver: Solver, incumbents: Floats, subtrees: Subtrees, budget: Budget) -> Outcome:
    """Sweep at least one node, so that even the shortest budgets add up to a whole search."""
    outcome = solver.sweep(incumbents, subtrees, budget)
    if outcome.nodes or not outcome.unfinished.number or budget.abandoned():
        return outcome
    return outcome.then(solver.sweep(*outcome[:2], budget._replace(seconds=math.inf, nodes=1)))


def split_in_turn(settings: SweepSettings, subtrees: Subtrees) -> Outcome:
    """Split until there are so many pieces, and leave the largest first.

    It goes breadth first, so small subtrees end and large ones multiply, whatever was guessed.
    """
    solver, (_, incumbents, budget, depth, pieces, _, gauge) = settings.solver.value, settings
    queue = subtrees.take(largest_first(solver.goal, incumbents, subtrees, gauge)[::-1])
    outcome = Outcome(incumbents, queue)
    while 0 < queue.number < pieces and (left := budget.less(outcome)).allows_more():
        left = left._replace(nodes=min(left.nodes, SPLIT_NODES))
        front = queue.take(slice(-1, None))
        outcome = outcome.then(solver.split(outcome.incumbents, front, left, depth))
        queue = Subtrees.join([outcome.unfinished, queue.take(slice(-1))])
        if not depth:
            break
    order = largest_first(solver.goal, outcome.incumbents, queue, gauge)
    return outcome._replace(unfinished=queue.take(order))


def largest_first(goal: Goal, incumbents: Floats, subtrees: Subtrees, gauge: Gauge | None) -> Ints:
    if gauge:
        sizes = traits(goal, incumbents, subtrees) @ gauge.slopes
    else:
        sizes = difficulty(goal, incumbents, subtrees).max(axis=1)
    return np.argsort(-sizes, kind="stable")
