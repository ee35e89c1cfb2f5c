"""What a worker does with a chunk of subtrees: split them if others lack work, then sweep them."""

import math
import time
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from parsubset.arrays import Floats, Ints
from parsubset.parallel.shared import Shared
from parsubset.parallel.stop import ABANDONED
from parsubset.search import incumbents as heaps
from parsubset.search.solver import Budget, Outcome, Solver
from parsubset.search.subtrees import FREE, IN, Subtrees

# Splitting may take this share of a task's budget.
SPLIT_SHARE = 0.5
# However great the depth, one split makes about this many subtrees at most.
SPLIT_NODES = 1_000
# Of the powers from 0.01 to 1, this ranks subtrees well on all the benchmarks' families.
ROOM_POWER = 0.25


class SweepSettings(NamedTuple):
    """What the sweeps of one batch have in common."""

    solver: Shared[Solver]
    incumbents: Floats
    budget: Budget
    depth: int
    pieces: int  # a chunk is split into so many subtrees, so that others can share them
    seconds_left: float = math.inf  # after which the outcome is of no use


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
        share = _left_of(budget, outcome, SPLIT_SHARE)
        outcome = split_in_turn(solver, *outcome[:2], share, settings.depth, settings.pieces)
    left = _left_of(budget, outcome)
    if outcome.nodes and not (outcome.unfinished.number and _allows_more(left)):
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


def split_in_turn(
    solver: Solver, incumbents: Floats, subtrees: Subtrees, budget: Budget, depth: int, pieces: int
) -> Outcome:
    """Split until there are so many pieces, and leave the largest first.

    It goes breadth first, so small subtrees end and large ones multiply, whatever was guessed.
    """
    queue = subtrees.take(largest_first(solver, incumbents, subtrees)[::-1])
    outcome = Outcome(incumbents, queue)
    while 0 < queue.number < pieces and _allows_more(left := _left_of(budget, outcome)):
        left = left._replace(nodes=min(left.nodes, SPLIT_NODES))
        front = queue.take(slice(-1, None))
        outcome = outcome.then(solver.split(outcome.incumbents, front, left, depth))
        queue = Subtrees.join([outcome.unfinished, queue.take(slice(-1))])
        if not depth:
            break
    return outcome._replace(unfinished=queue.take(largest_first(solver, outcome.incumbents, queue)))


def _left_of(budget: Budget, spent: Outcome, share: float = 1.0) -> Budget:
    nodes = math.ceil(share * budget.nodes) - spent.nodes
    return budget._replace(seconds=share * budget.seconds - spent.seconds, nodes=nodes)


def _allows_more(budget: Budget) -> bool:
    return budget.seconds > 0 and budget.nodes > 0 and not budget.abandoned()


def largest_first(solver: Solver, incumbents: Floats, subtrees: Subtrees) -> Ints:
    return np.argsort(-difficulty(solver, incumbents, subtrees).max(axis=1), kind="stable")


def difficulty(solver: Solver, incumbents: Floats, subtrees: Subtrees) -> Floats:
    """[subtree, size]: a guess at the log of the nodes, never higher for a part than the whole.

    A size weighs more the more subsets it has, and the further its bound is below its limit.
    """
    status, bounds, _ = subtrees
    limits, guess = heaps.limits(solver.goal, incumbents), np.zeros(bounds.shape)
    rows, sizes = np.divmod(np.flatnonzero(bounds < limits), bounds.shape[1])  # most are closed
    free = (status == FREE).sum(axis=1)[rows]
    adds = (sizes - (status == IN).sum(axis=1)[rows]).clip(0, free)
    log_subsets = gammaln(free + 1) - gammaln(adds + 1) - gammaln(free - adds + 1)
    with np.errstate(all="ignore"):
        room = np.fmax(1 - bounds[rows, sizes] / abs(limits[sizes]), 0)
    guess[rows, sizes] = log_subsets * room**ROOM_POWER
    return guess
