"""The bodies of the three kinds of task: split, sweep and merge."""

import math
import time
from typing import NamedTuple

from parsubset.arrays import Floats
from parsubset.search import incumbents as heap
from parsubset.search.subtrees import Subtrees
from parsubset.solvers.least_squares import kernel
from parsubset.solvers.least_squares.problem import Problem
from parsubset.solvers.least_squares.workspace import UNLIMITED, Workspace

# Compiled code sees neither clock nor signal, so it returns after about a millisecond's work.
STEP_WORK = 2_000_000


class Budget(NamedTuple):
    """A task hands back what is left once it has used either."""

    seconds: float = math.inf
    nodes: int = UNLIMITED


class Outcome(NamedTuple):
    """What one task, or several merged, found and left."""

    heaps: Floats
    unfinished: Subtrees
    nodes: int
    seconds: float


def load_kernel() -> None:
    """Compile the kernel or read it from the cache, so that no budget pays for that."""
    if not kernel.run.signatures:  # type: ignore[attr-defined]
        kernel.run.compile("(int64, boolean)")  # type: ignore[attr-defined]


def sweep(problem: Problem, heaps: Floats, subtrees: Subtrees, budget: Budget) -> Outcome:
    """Search subtrees, last first, until they are finished or the budget is spent."""
    return spend(Workspace(problem, heaps, subtrees), budget)


def split(
    problem: Problem, heaps: Floats, subtrees: Subtrees, budget: Budget, depth: int
) -> Outcome:
    """Cut the last subtree into the independent subtrees `depth` branchings below it."""
    workspace = Workspace(problem, heaps, subtrees)
    workspace.cut_only(depth)
    return spend(workspace, budget)


def merge(*outcomes: Outcome) -> Outcome:
    heaps, unfinished, nodes, seconds = zip(*outcomes, strict=True)
    return Outcome(heap.merge(*heaps), Subtrees.join(unfinished), sum(nodes), sum(seconds))


def spend(workspace: Workspace, budget: Budget) -> Outcome:
    load_kernel()
    start, before = time.perf_counter(), workspace.visited
    limit = min(before + budget.nodes, UNLIMITED)
    while True:
        workspace.advance(STEP_WORK, limit)
        seconds = time.perf_counter() - start
        if workspace.finished or workspace.visited >= limit or seconds >= budget.seconds:
            unfinished = workspace.unfinished()
            return Outcome(workspace.heaps, unfinished, workspace.visited - before, seconds)
