"""Dropping columns from the local quadratic, which gives good candidates and starting points."""

import math

from parsubset.compiled.native import Bytes, compiled
from parsubset.compiled.rows import add_multiple, copy
from parsubset.search.candidates import list_columns
from parsubset.search.relations import enforce
from parsubset.search.subtrees import FREE, OUT
from parsubset.solvers.likelihood.state import LikelihoodSearch
from parsubset.solvers.offers import decide, keep_as_guess
from parsubset.solvers.perspective.state import Node

EVERY_SIZE, NO_SIZE = -1, -2
FOLLOWED = 0.4  # of the way to a new centre, since a damped Hessian overshoots


@compiled
def offer(search: LikelihoodSearch, size: int) -> None:
    decide(search, list_columns(search, size, size), size)


@compiled
def restore(search: LikelihoodSearch, node: Node) -> None:
    """Start dropping columns from the local quadratic."""
    size = search.fit.intercepts + node.fixed + node.free
    copy(search.shrunk_coefficients, search.full_beta, size)
    for slot in range(node.free):
        copy(search.shrunk + slot * search.stride, search.local + slot * search.stride, size)


@compiled
def drop_marked(search: LikelihoodSearch, node: Node, status: Bytes) -> float:
    """Drop the free columns that are no longer FREE or IN. Returns the loss that this predicts."""
    first = search.fit.intercepts + node.fixed
    stride = search.stride
    beta = search.shrunk_coefficients
    loss = 0.0
    for slot in range(node.free):
        row = search.shrunk + slot * stride
        variance = row[first + slot]
        if status[search.members[node.fixed + slot]] < FREE and variance > 0:
            loss += beta[first + slot] ** 2 / variance
            add_multiple(beta, -beta[first + slot] / variance, row, first + node.free)
            for other in range(node.free):
                if other != slot and search.shrunk[other * stride + first + other] > 0:
                    add_multiple(
                        search.shrunk + other * stride,
                        -row[first + other] / variance,
                        row,
                        first + node.free,
                    )
            row[first + slot] = 0.0
    keep_as_guess(search, search.members, node.fixed + node.free, beta)
    return loss


@compiled
def shrink_to(search: LikelihoodSearch, node: Node, status: Bytes) -> None:
    """Guess the coefficients of the columns that a status leaves, at their centre."""
    restore(search, node)
    size = search.fit.intercepts + node.fixed + node.free
    for slot in range(0 if search.ranged else node.free):
        column = search.members[node.fixed + slot]
        z = search.tilt[column] * (status[column] == FREE)
        z += (1 - FOLLOWED) * (search.centre[slot] - z)
        add_multiple(search.shrunk_coefficients, -z, search.local + slot * search.stride, size)
    drop_marked(search, node, status)


@compiled
def cheapest_drop(search: LikelihoodSearch, node: Node) -> int:
    """The column of `child` whose drop costs least, or −1."""
    first, cheapest, least = search.fit.intercepts + node.fixed, -1, math.inf
    for slot in range(node.free):
        variance = max(search.shrunk[slot * search.stride + first + slot], 1e-300)
        cost = search.shrunk_coefficients[first + slot] ** 2 / variance
        column, slope = search.members[node.fixed + slot], search.shrunk_coefficients[first + slot]
        if search.ranged and not search.least[column] <= slope <= search.most[column]:
            cost = -cost
        if search.child[column] == FREE and not cost >= least:
            cheapest, least = column, cost
    return cheapest


@compiled
def eliminate(search: LikelihoodSearch, node: Node, offered: int) -> int:
    """Drop one term after another, and offer the model of a size if it looks good enough.

    Returns the size that looks best.
    """
    for column in range(search.k):
        search.child[column] = search.status[column]
    restore(search, node)
    objective, best, best_size = node.backward.objective, math.inf, NO_SIZE
    for _ in range(node.free + 1):
        size = 0
        for place in range(node.fixed + node.free):
            search.chosen[size] = search.members[place]
            size += search.child[search.members[place]] >= FREE
        if node.low <= size <= node.high and max(node.bound[size], objective) < search.cutoff[size]:
            score = objective * search.factor[size] + search.offset[size]
            if score < best:
                best, best_size = score, size
            if offered == EVERY_SIZE or offered == size:  # noqa: SIM109
                offer(search, size)
        cheapest = cheapest_drop(search, node)
        if size <= max(node.low, offered) or cheapest < 0:
            break
        search.child[cheapest] = OUT
        if search.constrained and not enforce(search, search.child):
            break
        objective += drop_marked(search, node, search.child)
    return best_size


@compiled
def dive(search: LikelihoodSearch, node: Node) -> None:
    """Where only one model is wanted, a trial without fits finds which to offer."""
    offered = EVERY_SIZE if search.heap_count * search.top > 1 else eliminate(search, node, NO_SIZE)
    if offered != NO_SIZE:
        eliminate(search, node, offered)
