"""Nodes whose full model separates the classes, and so has no dual point.

They close only once enough columns are excluded. So they branch on what the separation needs most,
and the sets of columns that closed a node are remembered: a better model has a column outside each.
"""

import math

from parsubset.compiled.native import Indices, compiled, inlined
from parsubset.fitting.hessian import form_hessian
from parsubset.fitting.newton import find_step, penalty_at, start, take_step
from parsubset.search.subtrees import FREE, IN
from parsubset.solvers.likelihood.state import LikelihoodSearch
from parsubset.solvers.offers import keep_as_guess, use_columns
from parsubset.solvers.perspective.state import Node

REMEMBERED = 256  # sets; older ones seldom hold a node's fixed columns
FEW = 5  # so many branches outside a remembered set cost less than a fit would save
SHRINKAGE = 0.03  # of the guide's free coefficients, for columns of unit variance
GUIDE_STEPS, GUIDE_DECREMENT = 12, 0.1


@compiled
def pack(search: LikelihoodSearch, bits: Indices, least: int) -> None:
    """Set a bit for each of the node's columns whose status is at least this."""
    for word in range(search.set_words):
        bits[word] = 0
    for column in range(search.k):
        bits[column >> 6] |= int(search.status[column] >= least) << (column & 63)


@compiled
def remember(search: LikelihoodSearch, floor: float) -> None:
    """No subset of the node's columns has an objective below the floor."""
    place = search.set_count % REMEMBERED
    pack(search, search.sets + place * search.set_words, FREE)
    search.set_floors[place] = floor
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


@compiled
def recall(search: LikelihoodSearch, node: Node) -> bool:
    """Bound by the remembered sets. Returns whether one leaves few columns to branch on, which
    then have the best scores."""
    fixed = search.sets + REMEMBERED * search.set_words
    members, cutoff, fewest, nearest = fixed + search.set_words, -math.inf, FEW + 1, fixed
    pack(search, fixed, IN)
    pack(search, members, FREE)
    for size in range(max(node.low, node.fixed + 1), node.high + 1):
        if node.bound[size] < search.cutoff[size]:
            cutoff = max(cutoff, search.cutoff[size])
    for place in range(min(search.set_count, REMEMBERED)):
        known, floor = search.sets + place * search.set_words, search.set_floors[place]
        if count_outside(search, fixed, known, 1):
            continue
        outside = count_outside(search, members, known, fewest + 1)
        for size in range(node.fixed, node.fixed + 1 if outside else node.high + 1):
            node.bound[size] = max(node.bound[size], floor)
        if floor >= cutoff and outside < fewest:
            fewest, nearest = outside, known
    for slot in range(node.free):
        column = search.members[node.fixed + slot]
        is_inside = nearest[column >> 6] >> (column & 63) & 1
        search.score[slot] = -1.0 if is_inside else abs(search.guess[column])
    search.work += 2 * REMEMBERED * search.set_words
    return fewest <= FEW


@compiled
def score_by_shrinkage(search: LikelihoodSearch, node: Node) -> None:
    """Score by the coefficients under a slight penalty, and make those the guess."""
    fit, count = search.fit, node.fixed + node.free
    use_columns(search, search.members, count)
    start(fit, False)
    intercepts, ridge = fit.intercepts, fit.ridge
    fit.objective -= penalty_at(fit, fit.beta)
    fit.intercepts, fit.ridge = intercepts + node.fixed, ridge + SHRINKAGE / search.rows
    fit.objective += penalty_at(fit, fit.beta)
    for _ in range(GUIDE_STEPS):
        form_hessian(fit, fit.ones)
        if search.abandoned:
            break
        find_step(fit)
        if not take_step(fit, 1.0) or fit.decrement < GUIDE_DECREMENT:
            break
    fit.intercepts, fit.ridge = intercepts, ridge
    keep_as_guess(search, search.members, count, fit.beta)
    for slot in range(node.free):
        search.score[slot] = abs(fit.beta[intercepts + node.fixed + slot])
