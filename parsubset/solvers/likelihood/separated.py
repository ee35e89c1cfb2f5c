"""Nodes whose full model separates the classes, or nearly so, and which therefore have no prices.

They close only once enough columns are excluded, so they branch on what the separation needs most.
"""

import math

from parsubset.compiled.columns import add_cross_products, clear
from parsubset.compiled.native import compiled, inlined
from parsubset.compiled.rows import add_multiple, dot, row_at
from parsubset.compiled.simd import LANES
from parsubset.fitting.hessian import add_penalty, find_gradient, form_hessian, invert
from parsubset.fitting.newton import descend, find_step, move_to_beta, penalty_at, take_step
from parsubset.fitting.state import Regression
from parsubset.solvers.likelihood.closed_sets import greatest_cutoff, keep_floor
from parsubset.solvers.likelihood.state import LikelihoodSearch
from parsubset.solvers.offers import keep_as_guess, use_columns
from parsubset.solvers.perspective.state import Node

# These were fitted to counts of work. No bound rests on them.
SHRINKAGE = 0.03  # the penalty, for columns of unit variance
RELEASED = 5.0  # without it, the objective falls by about so many times the penalty
STEPS, SETTLED, HALVINGS = 12, 0.5, 20
LIGHT = 0.1  # of the mean variance: a row with less is left out of a rough Hessian
UNSEPARATED = 60.0  # a deviance at which prices are worth a try


@inlined
def scale_down(fit: Regression) -> None:
    """Without a column that it needed, a separating fit is far too sure of itself."""
    move_to_beta(fit)
    for _ in range(HALVINGS):
        before = fit.objective
        add_multiple(fit.beta, -0.5, fit.beta, fit.size)
        move_to_beta(fit)
        if fit.objective > before:
            break
    add_multiple(fit.beta, 1.0, fit.beta, fit.size)
    move_to_beta(fit)


@inlined
def form_rough_hessian(search: LikelihoodSearch) -> None:
    """From the few rows near the boundary. It guides steps, but gives no dual point."""
    fit, rows, count = search.fit, search.heavy_rows, 0
    least = LIGHT * dot(fit.variance, fit.ones, fit.length) / fit.length
    for row in range(fit.length):
        rows[count], fit.weights[count] = row, fit.variance[row]
        count += fit.variance[row] > least
    length = -(-count // LANES) * LANES
    for place in range(count, length):
        rows[place], fit.weights[place] = 0, 0.0
    for j in range(fit.size):
        source, target = row_at(fit.columns[j]), row_at(search.moves[j])
        for place in range(length):
            target[place] = source[rows[place]]
    clear(fit.hessian, fit.stride, fit.size)
    add_cross_products(fit.hessian, fit.stride, search.moves, fit.size, fit.weights, length, search)
    for j in range(fit.size):
        fit.moments[j] = fit.hessian[j * (fit.stride + 1)]
    search.work += length * fit.size * (fit.size + 16) // 16
    add_penalty(fit)
    find_gradient(fit)
    invert(fit, False, 0.0)


@compiled
def approach(search: LikelihoodSearch, cutoff: float, roughly: bool) -> None:
    """Step until little is left to gain, or the objective is below the cutoff."""
    fit = search.fit
    for _ in range(STEPS):
        if fit.objective < cutoff or search.abandoned:
            break
        if roughly and not fit.coupled:
            form_rough_hessian(search)
        else:
            form_hessian(fit, fit.ones)
        find_step(fit)
        if not take_step(fit, 1.0) or fit.decrement < SETTLED:
            break


@inlined
def score_by_guess(search: LikelihoodSearch, node: Node) -> None:
    for slot in range(node.free):
        search.score[slot] = abs(search.guess[search.members[node.fixed + slot]])


@compiled
def fit_shrunken(search: LikelihoodSearch, node: Node) -> float:
    """Make the guess a fit whose free coefficients have a slight penalty, and score by them.

    Returns an estimate of the least deviance without it.
    """
    fit, count = search.fit, node.fixed + node.free
    use_columns(search, search.members, count)
    intercepts, ridge = fit.intercepts, fit.ridge
    fit.intercepts, fit.ridge = intercepts + node.fixed, ridge + SHRINKAGE / search.rows
    scale_down(fit)
    approach(search, -math.inf, True)
    estimate = fit.objective - RELEASED * penalty_at(fit, fit.beta)
    fit.intercepts, fit.ridge = intercepts, ridge
    keep_as_guess(search, search.members, count, fit.beta)
    score_by_guess(search, node)
    return estimate


@compiled
def bound_separated(search: LikelihoodSearch, node: Node) -> bool:
    """For the child of a node without prices: see only whether all its columns pass the cutoff.

    Returns False instead if they are far enough from separation for prices.
    """
    fit, width = search.fit, node.fixed + node.free
    if width == search.futile_width:
        score_by_guess(search, node)
        return True
    estimate, cutoff = fit_shrunken(search, node), greatest_cutoff(search, node, node.fixed + 1)
    if estimate > UNSEPARATED:
        return False
    if estimate > cutoff:
        move_to_beta(fit)
        approach(search, cutoff, True)
        move_to_beta(fit)
        descend(fit, cutoff, fit.ones, 0.0, STEPS)
        keep_floor(search, node)
    search.futile_width = width + (estimate > 0)  # if not, a lower cutoff needs no new fit
    return True
