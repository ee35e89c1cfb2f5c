"""Good subsets of every size, early, for a search that is going to take a while.

Depth-first search reaches some optima late. Until then its limits are loose, and a stopped search
would report poor models. So the kernel first searches a small subtree round each best subset.
"""

import time

import numpy as np

from parsubset.arrays import Bools, Floats, Ints
from parsubset.search import incumbents as heap
from parsubset.search.subtrees import FREE, IN, OUT, Subtrees
from parsubset.solvers.least_squares.problem import Problem
from parsubset.solvers.least_squares.sweep import Budget, spend
from parsubset.solvers.least_squares.workspace import Workspace

# A neighbourhood frees this many members and as many outsiders: a few hundred nodes.
REACH = 10
# It is searched for the sizes this near, which carries a good find from one size to the next.
SPREAD = 2
NEIGHBOURHOOD_NODES = 2_000
# Keeps the heuristic's inverse finite on collinear columns. It affects no result.
RIDGE = 1e-11


def seed(problem: Problem, heaps: Floats, seconds: float) -> tuple[Floats, int]:
    """Improve the heaps until no neighbourhood does or time is up. Also returns the node count."""
    deadline = time.perf_counter() + seconds
    gram = problem.r.T @ problem.r
    whole = Subtrees.whole(problem)
    workspace = Workspace(problem, heaps, whole.take(slice(0)))
    tried: set[bytes] = set()
    while True:
        firsts = workspace.heaps[:, 0]
        leaders = heap.members_of(firsts[firsts[:, heap.SCORE] < np.inf], problem.k)
        fresh = [members for members in leaders if members.tobytes() not in tried]
        if not fresh:
            return workspace.heaps, workspace.visited
        for members in fresh[:: SPREAD + 1]:
            if (left := deadline - time.perf_counter()) <= 0:
                return workspace.heaps, workspace.visited
            tried.add(members.tobytes())
            workspace.start(neighbourhood(problem, gram, whole, members))
            spend(workspace, Budget(left, NEIGHBOURHOOD_NODES))


def prove_in_turn(
    problem: Problem, heaps: Floats, sizes: Ints, seconds: float
) -> tuple[Floats, int, Ints]:
    """Search the whole tree for one size after another. Also returns the nodes and the sizes done.

    One tree for all sizes is quickest overall, but it proves even the easy ones only near its end.
    """
    deadline, whole, done = time.perf_counter() + seconds, Subtrees.whole(problem), 0
    workspace = Workspace(problem, heaps, whole.take(slice(0)))
    while done < len(sizes) and (left := deadline - time.perf_counter()) > 0:
        alone = np.where(np.arange(problem.k + 1) == sizes[done], whole.bounds, np.inf)
        workspace.start(Subtrees(whole.status, alone))
        if spend(workspace, Budget(left)).unfinished.number:
            break
        done += 1
    return workspace.heaps, workspace.visited, sizes[:done]


def neighbourhood(problem: Problem, gram: Floats, whole: Subtrees, members: Bools) -> Subtrees:
    """The subtree that frees the members and the outsiders whose exchange costs least."""
    inside, outside = np.flatnonzero(members), np.flatnonzero(~members)
    rest = np.append(outside, problem.k)
    cross = gram[inside][:, rest]
    inverse = np.linalg.inv(gram[inside][:, inside] + RIDGE * np.eye(len(inside)))
    coefficients = inverse @ cross
    h, b, v = coefficients[:, :-1], coefficients[:, -1:], inverse.diagonal()[:, None]
    covariance = gram[outside, -1] - cross[:, -1] @ h
    variance = np.maximum(1 - (cross[:, :-1] * h).sum(axis=0), RIDGE)
    with np.errstate(all="ignore"):
        # The RSS that is lost by dropping a member (row), less that gained by adding an outsider.
        cost = b * b / v - (covariance + h * b / v) ** 2 / (variance + h * h / v)
    loose = np.zeros(problem.k, bool)
    loose[inside[np.argsort(cost.min(axis=1, initial=np.inf))[:REACH]]] = True
    loose[outside[np.argsort(cost.min(axis=0, initial=np.inf))[:REACH]]] = True

    spread = SPREAD
    if (constraints := problem.constraints).links_columns:
        needs = constraints.needs
        loose |= members & needs[:, loose & members].any(axis=1) | ~members & needs[loose].any(
            axis=0
        )
        spread *= np.bincount(constraints.groups).max()
    status = np.where(loose, FREE, np.where(members, IN, OUT))
    status = np.where(whole.status == FREE, status, whole.status).astype(np.int8)
    near = abs(np.arange(problem.k + 1) - len(inside)) <= spread
    return Subtrees(status, np.where(near, whole.bounds, np.inf))
