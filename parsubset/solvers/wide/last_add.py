"""The last add is enumerated, with a cheap test before each fit."""

import math

from parsubset.compiled.native import compiled, inlined
from parsubset.fitting.dual import slope_error
from parsubset.fitting.newton import converge, start
from parsubset.search.candidates import extend_basis
from parsubset.search.subtrees import FREE
from parsubset.solvers.offers import keep_as_guess, use_columns
from parsubset.solvers.wide.rounding import offer
from parsubset.solvers.wide.state import WideSearch
from parsubset.solvers.wide.working_set import bound_slopes

FEW = 2  # candidates, for which a sharper test would not pay


@compiled
def fit_fixed(search: WideSearch) -> float:
    """Bound the fixed columns alone by a dual point. `price` then bounds each free one's slope."""
    fit = search.fit
    use_columns(search, search.members, search.fixed)
    start(fit, True)
    converge(fit, math.inf)
    if not search.ridge:  # with no relaxation, this is where candidates' fits start
        keep_as_guess(search, search.members, 0, fit.beta)
        for place in range(search.fixed):
            slot = search.slot_of[search.members[place]] - 1
            search.beta[slot] = fit.beta[fit.intercepts + place]
    bound_slopes(search, search.price, fit.residual)
    search.slope_error = slope_error(fit)
    return fit.dual


@inlined
def may_enter(search: WideSearch, place: int, objective: float) -> bool:
    """An add gains at most its squared slope over its curvature beside the fixed columns."""
    curvature = search.ridge + max(1 - search.squares[place], 0.0)
    needed = objective - search.cutoff[search.size]
    return not (search.price[place] + search.slope_error) ** 2 < needed * curvature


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
    if search.fit.quadratic and search.free > FEW:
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
