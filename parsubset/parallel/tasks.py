"""What a worker does with a chunk of subtrees: sweep the small ones, then cut the large ones."""

import math
from typing import NamedTuple

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.parallel.stop import ABANDONED
from parsubset.search.incumbents import SCORE
from parsubset.search.subtrees import FREE, IN, Subtrees
from parsubset.solvers.least_squares.problem import Problem
from parsubset.solvers.least_squares.sweep import Budget, Outcome, split, sweep
from parsubset.solvers.least_squares.sweep import merge as merge

SLICE_SECONDS = 0.5
# Cutting may add this share to a task's budget.
CUT_SHARE = 0.2
# However great the depth, one cut makes about this many subtrees at most.
CUT_NODES = 1_000
# Of the powers from 0.01 to 1, this ranks subtrees well on all the benchmarks' families.
ROOM_POWER = 0.25


class SweepSettings(NamedTuple):
    """What the sweeps of one batch have in common."""

    problem: Problem
    heaps: Floats
    budget: Budget
    depth: int
    cuts: int  # how many of the subtrees that a sweep leaves are cut, so that others can share them


def work(settings: SweepSettings, chunk: Subtrees) -> Outcome:
    problem, budget = settings.problem, settings.budget
    swept = outcome = _sweep_while_wanted(settings, chunk)
    for _ in range(settings.cuts):
        seconds = CUT_SHARE * budget.seconds - (outcome.seconds - swept.seconds)
        nodes = CUT_SHARE * budget.nodes - (outcome.nodes - swept.nodes)
        if not outcome.unfinished.number or seconds <= 0 or nodes <= 0:
            break
        left = Budget(seconds, math.ceil(nodes))
        more = cut(problem, outcome.heaps, outcome.unfinished, left, settings.depth)
        outcome = _after(outcome, more)
    return outcome


def _sweep_while_wanted(settings: SweepSettings, chunk: Subtrees) -> Outcome:
    """Cancelling does not stop a running task, so it asks now and then whether it was."""
    outcome, abandoned = Outcome(settings.heaps, chunk, 0, 0.0), ABANDONED.get()
    seconds, nodes = settings.budget
    while True:
        left = Budget(min(seconds - outcome.seconds, SLICE_SECONDS), nodes - outcome.nodes)
        outcome = _after(
            outcome, advance(settings.problem, outcome.heaps, outcome.unfinished, left)
        )
        spent = outcome.seconds >= seconds or outcome.nodes >= nodes
        if spent or not outcome.unfinished.number or abandoned():
            return outcome


def advance(problem: Problem, heaps: Floats, subtrees: Subtrees, budget: Budget) -> Outcome:
    """Sweep at least one node, so that even the shortest budgets add up to a whole search."""
    outcome = sweep(problem, heaps, subtrees, budget)
    if outcome.nodes or not outcome.unfinished.number:
        return outcome
    return _after(outcome, sweep(problem, outcome.heaps, outcome.unfinished, Budget(nodes=1)))


def cut(problem: Problem, heaps: Floats, subtrees: Subtrees, budget: Budget, depth: int) -> Outcome:
    """Split the subtree that looks largest."""
    ordered = subtrees.take(largest_first(problem, heaps, subtrees)[::-1])
    return split(
        problem, heaps, ordered, budget._replace(nodes=min(budget.nodes, CUT_NODES)), depth
    )


def largest_first(problem: Problem, heaps: Floats, subtrees: Subtrees) -> Ints:
    """Order subtrees by a guess at their nodes, which is never higher for a part than the whole.

    A size weighs more the more subsets it has, and the further its bound is below its limit.
    """
    free = (subtrees.status == FREE).sum(axis=1)
    adds = np.arange(problem.k + 1) - (subtrees.status == IN).sum(axis=1)[:, None]
    adds = adds.clip(0, free[:, None])
    log_factorial = np.log(np.arange(problem.k + 1).clip(1)).cumsum()
    log_subsets = log_factorial[free, None] - log_factorial[adds]
    log_subsets -= log_factorial[free[:, None] - adds]
    factor, offset = problem.scores
    with np.errstate(all="ignore"):
        limits = (np.resize(heaps[:, -1, SCORE], problem.k + 1) - offset) / factor
        room = np.fmax(1 - subtrees.bounds / limits, 0)
    return np.argsort(-(log_subsets * room**ROOM_POWER).max(axis=1, initial=0), kind="stable")


def _after(first: Outcome, then: Outcome) -> Outcome:
    return then._replace(nodes=first.nodes + then.nodes, seconds=first.seconds + then.seconds)
