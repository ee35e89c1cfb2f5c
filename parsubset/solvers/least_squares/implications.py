"""Decisions that follow from earlier ones, by the constraints or by the rank rule."""

import math

from parsubset.compiled.native import Bytes, compiled
from parsubset.search.relations import enforce
from parsubset.search.subtrees import DETERMINED, FREE, IN, OUT
from parsubset.solvers.least_squares.qr import refit
from parsubset.solvers.least_squares.sides import apply_verdicts, backtrack
from parsubset.solvers.least_squares.state import SquaresSearch
from parsubset.solvers.perspective.state import Node


@compiled
def write_status(search: SquaresSearch, node: Node, status: Bytes) -> None:
    """The status of each column, at a node on the stack."""
    for place in range(search.k - node.free):
        step = search.trail + place
        status[step.column] = DETERMINED if step.action == DETERMINED else OUT
    for i in range(node.fixed):
        status[search.chosen[i]] = IN
    for slot in range(node.free):
        status[int(node.columns[slot])] = FREE


@compiled
def follow_constraints(search: SquaresSearch, node: Node) -> None:
    """Decide the free variables that the latest decisions settle, or close the node."""
    write_status(search, node, search.status)
    if not enforce(search, search.status):
        return backtrack(search)
    included, deferred = False, False
    for slot in range(node.free):
        verdict = search.status[int(node.columns[slot])]
        if verdict == IN and included and not search.independent:
            verdict, deferred = FREE, True  # the first to enter may determine this one
        included |= verdict == IN
        search.verdict[slot] = verdict
    apply_verdicts(search, node)
    node.enforced = 0 if deferred else search.k - node.free


@compiled
def drop_dependent(search: SquaresSearch, node: Node) -> bool:
    """Leave out the free variables that the fixed ones determine. Returns whether any were."""
    m, fixed = node.free, node.fixed
    for slot in range(m):
        column = int(node.columns[slot])
        search.verdict[slot] = FREE
        if node.forward.diagonal[slot] <= search.tolerance[column] ** 2:
            for i in range(fixed):
                search.order[i] = search.chosen[i]
            search.order[fixed] = column
            if refit(search, fixed + 1) == math.inf:
                search.verdict[slot] = DETERMINED
    apply_verdicts(search, node)
    search.ill_conditioned |= search.two_sided and node.free < m  # V was singular
    return node.free < m
