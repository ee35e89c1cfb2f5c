"""Nodes whose full model separates the classes, and so has no dual point.

They close only once enough columns are excluded. So they branch on what the separation needs most,
and the sets of columns that closed a node are remembered: a better model has a column outside each.
"""

import math

from parsubset.compiled.columns import add_cross_products, clear
from parsubset.compiled.native import Indices, compiled, inlined
from parsubset.compiled.rows import add_multiple, dot, row_at
from parsubset.compiled.simd import LANES
from parsubset.fitting.hessian import add_penalty, find_gradient, form_hessian, invert
from parsubset.fitting.newton import descend, find_step, move_to_beta, penalty_at, take_step
from parsubset.fitting.state import Regression
from parsubset.search.subtrees import FREE, IN
from parsubset.solvers.likelihood.state import LikelihoodSearch
from parsubset.solvers.offers import keep_as_guess, use_columns
from parsubset.solvers.perspective.state import Node

REMEMBERED = 256  # sets; older ones seldom hold a node's fixed columns
FEW = 5  # so many branches outside a remembered set cost less than a fit would save
SHRINKAGE = 0.03  # of the guide's free coefficients, for columns of unit variance
GUIDE_STEPS, GUIDE_DECREMENT = 12, 0.1
HALVINGS = 20
SLIGHT = 60.0
DOUBT = 2.0
LIGHT = 0.1
TEST_STEPS = 30


@compiled
def pack(search: LikelihoodSearch, bits: Indices, least: int) -> None:
    """Set a bit for each of the node's columns whose status is at least this."""
    for word in range(search.set_words):
        bits[word] = 0
    for column in range(search.k):
        bits[column >> 6] |= int(search.status[column] >= least) << (column & 63)


@compiled
def keep_floor(search: LikelihoodSearch, node: Node) -> None:
    """No subset of the node's columns is below the floor of their fit."""
    fit, place = search.fit, search.set_count % REMEMBERED
    for size in range(node.low, node.high + 1):
        node.bound[size] = max(node.bound[size], fit.floor)
    if search.futile_width and fit.floor > 0 and not fit.tilted:
        pack(search, search.sets + place * search.set_words, FREE)
        search.set_floors[place] = fit.floor
        search.set_count += 1


@inlined
def count_outside(search: LikelihoodSearch, bits: Indices, others: Indices, most: int) -> int:
    """How many of some columns the others lack, counted up to the most."""
    count = 0
    for word in range(search.set_words):
        left = bits[word] & ~others[word]
        while left and count < most:
            left, count = left & (left - 1), count + 1
    return count


@inlined
def greatest_cutoff(search: LikelihoodSearch, node: Node, low: int) -> float:
    """Of the open sizes from this one on."""
    cutoff = -math.inf
    for size in range(max(low, node.low), node.high + 1):
        if node.bound[size] < search.cutoff[size]:
            cutoff = max(cutoff, search.cutoff[size])
    return cutoff


@compiled
def recall(search: LikelihoodSearch, node: Node) -> bool:
    """Bound by the remembered sets. Returns whether one leaves few columns to branch on, which
    then have the best scores."""
    words, fewest = search.set_words, FEW + 1
    fixed = nearest = search.sets + REMEMBERED * words
    members, adds = fixed + words, fixed + 2 * words  # the adds that no set rules out alone
    pack(search, fixed, IN)
    pack(search, members, FREE)
    pack(search, adds, FREE)
    cutoff = greatest_cutoff(search, node, node.fixed + 1)
    for place in range(min(search.set_count, REMEMBERED)):
        known, floor = search.sets + place * words, search.set_floors[place]
        if count_outside(search, fixed, known, 1):
            continue
        outside = count_outside(search, members, known, fewest + 1)
        for size in range(node.fixed, node.fixed + 1 if outside else node.high + 1):
            node.bound[size] = max(node.bound[size], floor)
        for word in range(words if floor >= cutoff else 0):
            adds[word] &= ~known[word]
        if floor >= cutoff and outside < fewest:
            fewest, nearest = outside, known
    if node.high > node.fixed and not count_outside(search, adds, fixed, 1):
        node.bound[node.fixed + 1] = max(node.bound[node.fixed + 1], cutoff)
    score_by_guess(search, node)
    for slot in range(node.free):
        column = search.members[node.fixed + slot]
        if nearest[column >> 6] >> (column & 63) & 1:
            search.score[slot] = -1.0
    search.work += 2 * REMEMBERED * words
    return fewest <= FEW and node.high > node.fixed + 1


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
    invert(fit, False)


@compiled
def approach(search: LikelihoodSearch, cutoff: float) -> None:
    """Step until little is left to gain, or the objective is below the cutoff."""
    fit = search.fit
    for _ in range(GUIDE_STEPS):
        if fit.objective < cutoff or search.abandoned:
            break
        if fit.coupled:
            form_hessian(fit, fit.ones)
        else:
            form_rough_hessian(search)
        find_step(fit)
        if not take_step(fit, 1.0) or fit.decrement < GUIDE_DECREMENT:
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
    approach(search, -math.inf)
    estimate = fit.objective - (1 + DOUBT) * penalty_at(fit, fit.beta)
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
    if estimate > SLIGHT:
        return False
    if estimate > cutoff:
        move_to_beta(fit)
        approach(search, cutoff)
        move_to_beta(fit)
        descend(fit, cutoff, fit.ones, 0.0, TEST_STEPS)
        keep_floor(search, node)
    search.futile_width = width + (estimate > 0)  # if not, a lower cutoff needs no new fit
    return True
