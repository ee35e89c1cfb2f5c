"""The last add is enumerated, with a cheap test before each fit."""

import math

from parsubset.compiled.native import compiled, inlined
from parsubset.search.candidates import extend_basis
from parsubset.search.subtrees import FREE
from parsubset.solvers.newton.offer import use_columns
from parsubset.solvers.newton.state import GAUSSIAN
from parsubset.solvers.newton.steps import converge, start, to_raw
from parsubset.solvers.wide.rounding import offer
from parsubset.solvers.wide.state import WideSearch
from parsubset.solvers.wide.working_set import bound_slopes

UNCONVERGED = 1e-6  # a share of the objective that covers what the fixed columns' fit has left
FEW = 2  # candidates, for which a sharper test would not pay


@compiled
def fit_fixed(search: WideSearch) -> float:
    """The objective of the fixed columns alone. `price` then bounds each free one's slope."""
    fit = search.fit
    use_columns(fit, search.vectors, search.members, search.fixed, search.guess)
    start(fit, True)
    objective = converge(fit, math.inf)
    if not search.ridge:  # with no relaxation, this is where candidates' fits start
        to_raw(fit, search.coefficients, fit.beta)
        search.level = search.coefficients[0] * fit.lead
        for place in range(search.fixed):
            slot = search.slot_of[search.members[place]] - 1
            search.beta[slot] = search.coefficients[fit.lead + place]
    bound_slopes(search, search.price, fit.residual)
    return objective


@inlined
def may_enter(search: WideSearch, place: int, objective: float) -> bool:
    """An add gains at most its squared slope over its curvature beside the fixed columns."""
    curvature = search.ridge + max(1 - search.squares[place], 0.0)
    needed = objective * (1 - UNCONVERGED) - search.cutoff[search.size]
    return not search.price[place] ** 2 < needed * curvature


@inlined
def keep_possible(search: WideSearch, objective: float) -> None:
    free, count = search.members + search.fixed, 0
    for place in range(search.free):
        free[count], search.price[count] = free[place], search.price[place]
        count += may_enter(search, place, objective) and search.status[free[place]] == FREE
    search.free = count


@compiled
def add_each(search: WideSearch) -> None:
    objective = fit_fixed(search)
    for place in range(search.free):
        search.squares[place] = 1.0
    keep_possible(search, objective)
    if search.fit.family == GAUSSIAN and search.free > FEW:
        rank = 0
        for place in range(search.fixed):
            rank = extend_basis(search, rank, search.members[place])
        for place in range(search.free):
            search.squares[place] = 0.0
        for row in range(rank):
            bound_slopes(search, search.spare, search.basis + row * search.basis_stride)
            for place in range(search.free):
                search.squares[place] += search.spare[place] ** 2
    for place in range(search.free):
        if may_enter(search, place, objective) and not search.abandoned:
            for at in range(search.fixed):
                search.chosen[at] = search.members[at]
            search.chosen[search.fixed] = search.members[search.fixed + place]
            offer(search, search.size)
