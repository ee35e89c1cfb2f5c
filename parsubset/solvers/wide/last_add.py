"""The last add is enumerated, with a cheap test before each fit."""

import math

from parsubset.compiled.native import compiled, inlined
from parsubset.fitting.dual import slope_error
from parsubset.fitting.newton import converge, start
from parsubset.search.candidates import extend_basis
from parsubset.search.subtrees import FREE
from parsubset.solvers.offers import keep_as_guess, use_columns
from parsubset.solvers.wide.ranged import gain_of
from parsubset.solvers.wide.rounding import offer
from parsubset.solvers.wide.state import WideSearch
from parsubset.solvers.wide.working_set import error_of, rough_slopes

FEW = 2  # candidates, for which a sharper test would not pay


@compiled
def fit_fixed(search: WideSearch) -> float:
    """Bound the fixed columns alone by a dual point. `price` then has each free one's slope."""
    fit = search.fit
    use_columns(search, search.members, search.fixed)
    start(fit, True)
    converge(fit, math.inf)
    if not search.relaxed:  # with no relaxation, this is where candidates' fits start
        keep_as_guess(search, search.members, 0, fit.beta)
        for place in range(search.fixed):
            slot = search.slot_of[search.members[place]] - 1
            search.beta[slot] = fit.beta[fit.intercepts + place]
    search.residual_length = rough_slopes(search, search.price, fit.residual)
    search.slope_error = slope_error(fit)
    return fit.dual


@inlined
def may_enter(search: WideSearch, place: int, objective: float) -> bool:
    """An add gains at most its squared slope over its curvature beside the fixed columns."""
    curvature = search.ridge + max(1 - search.squares[place], 0.0)
    column, needed = search.members[search.fixed + place], objective - search.cutoff[search.size]
    error = error_of(search, column) * search.residual_length + search.slope_error
    return not gain_of(search, column, search.price[place], error, curvature) < needed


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
            length = rough_slopes(search, search.spare, search.basis + row * search.basis_stride)
            for place in range(search.free):
                error = error_of(search, search.members[search.fixed + place]) * length
                search.squares[place] += (abs(search.spare[place]) + error) ** 2
    for place in range(search.free):
        if may_enter(search, place, objective) and not search.abandoned:
            for at in range(search.fixed):
                search.chosen[at] = search.members[at]
            search.chosen[search.fixed] = search.members[search.fixed + place]
            offer(search, search.size)
