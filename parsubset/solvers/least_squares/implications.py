"""Decisions that follow from earlier ones, by the constraints or by the rank rule."""

import math

from parsubset.compiled.native import compiled
from parsubset.solvers.least_squares.qr import refit
from parsubset.solvers.least_squares.sides import apply_verdicts, backtrack
from parsubset.solvers.least_squares.state import EXCLUDE, INCLUDE, Node, Search


@compiled
def enforce(search: Search, node: Node) -> None:
    """Decide every free variable that the latest decisions settle, or close a node that they break.

    The relations are closed under their consequences, so one pass is enough.
    """
    k, m, verdict = search.k, node.free, search.verdict
    for slot in range(m):
        verdict[slot] = 0
    for new in range(node.enforced, k - m):
        step = search.trail + new
        column, included = step.column, step.action != EXCLUDE
        for place in range(node.enforced, k):
            slot = place - (k - m)
            if slot < 0:
                other = (search.trail + place).column
                now = EXCLUDE if (search.trail + place).action == EXCLUDE else INCLUDE
            else:
                other, now = int(node.columns[slot]), int(verdict[slot])
            if included:
                must = search.needs[column * k + other] != 0
                must_not = search.conflicts[column * k + other] != 0
            else:
                must, must_not = False, search.needs[other * k + column] != 0
            if (must and (must_not or now == EXCLUDE)) or (must_not and now == INCLUDE):
                return backtrack(search)
            if slot >= 0 and (must or must_not):
                verdict[slot] = INCLUDE if must else EXCLUDE
    apply_verdicts(search, node)
    node.enforced = k - node.free


@compiled
def exclude_dependent(search: Search, node: Node) -> bool:
    """Exclude the free variables that depend on the fixed ones. Returns whether there were any."""
    m, fixed = node.free, node.fixed
    for slot in range(m):
        column = int(node.columns[slot])
        search.verdict[slot] = 0
        if node.forward.diagonal[slot] <= search.tolerance[column] ** 2:
            for i in range(fixed):
                search.order[i] = search.chosen[i]
            search.order[fixed] = column
            if refit(search, fixed + 1) == math.inf:
                search.verdict[slot] = EXCLUDE
    apply_verdicts(search, node)
    search.ill_conditioned |= search.two_sided and node.free < m  # V was singular
    return node.free < m
