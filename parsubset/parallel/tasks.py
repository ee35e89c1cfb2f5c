"""What a worker does with a chunk of subtrees: sweep the small ones, then split the large ones."""

import math
import time
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from parsubset.arrays import Floats, Ints
from parsubset.parallel.shared import Shared
from parsubset.parallel.stop import ABANDONED
from parsubset.search import incumbents as heaps
from parsubset.search.solver import Budget, Outcome, Solver
from parsubset.search.subtrees import FREE, IN, Subtrees

# Splitting may add this share to a task's budget.
SPLIT_SHARE = 0.2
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
    splits: int  # of the subtrees that a sweep leaves, so that others can share them
    seconds_left: float = math.inf  # after which the outcome is of no use


def work(settings: SweepSettings, chunk: Subtrees) -> Outcome:
    solver, cancelled = settings.solver.value, ABANDONED.get()
    solver.load()
    deadline = time.perf_counter() + settings.seconds_left
    budget = settings.budget._replace(
        abandoned=lambda: time.perf_counter() > deadline or cancelled()
    )
    swept = outcome = advance(solver, settings.incumbents, chunk, budget)
    for _ in range(settings.splits):
        seconds = SPLIT_SHARE * budget.seconds - (outcome.seconds - swept.seconds)
        nodes = SPLIT_SHARE * budget.nodes - (outcome.nodes - swept.nodes)
        if not outcome.unfinished.number or seconds <= 0 or nodes <= 0 or budget.abandoned():
            break
        left = budget._replace(seconds=seconds, nodes=math.ceil(nodes))
        outcome = outcome.then(split_largest(solver, *outcome[:2], left, settings.depth))
    return outcome


def merge(*outcomes: Outcome) -> Outcome:
    incumbents, unfinished, nodes, seconds = zip(*outcomes, strict=True)
    return Outcome(heaps.merge(*incumbents), Subtrees.join(unfinished), sum(nodes), sum(seconds))


def advance(solver: Solver, incumbents: Floats, subtrees: Subtrees, budget: Budget) -> Outcome:
    """Sweep at least one node, so that even the shortest budgets add up to a whole search."""
    outcome = solver.sweep(incumbents, subtrees, budget)
    if outcome.nodes or not outcome.unfinished.number or budget.abandoned():
        return outcome
    return outcome.then(solver.sweep(*outcome[:2], budget._replace(seconds=math.inf, nodes=1)))


def split_largest(
    solver: Solver, incumbents: Floats, subtrees: Subtrees, budget: Budget, depth: int
) -> Outcome:
    ordered = subtrees.take(largest_first(solver, incumbents, subtrees)[::-1])
    budget = budget._replace(nodes=min(budget.nodes, SPLIT_NODES))
    return solver.split(incumbents, ordered, budget, depth)


def largest_first(solver: Solver, incumbents: Floats, subtrees: Subtrees) -> Ints:
    return np.argsort(-difficulty(solver, incumbents, subtrees).max(axis=1), kind="stable")


def difficulty(solver: Solver, incumbents: Floats, subtrees: Subtrees) -> Floats:
    """[subtree, size]: a guess at the log of the nodes, never higher for a part than the whole.

    A size weighs more the more subsets it has, and the further its bound is below its limit.
    """
    free = (subtrees.status == FREE).sum(axis=1)[:, None]
    adds = np.arange(subtrees.bounds.shape[1]) - (subtrees.status == IN).sum(axis=1)[:, None]
    adds = adds.clip(0, free)
    log_subsets = gammaln(free + 1) - gammaln(adds + 1) - gammaln(free - adds + 1)
    with np.errstate(all="ignore"):
        room = np.fmax(1 - subtrees.bounds / abs(heaps.limits(solver.goal, incumbents)), 0)
    return log_subsets * room**ROOM_POWER
