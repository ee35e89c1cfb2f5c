"""One node's bound: fit, choose the caps from the local quadratic, and bound with the true one."""

import math

from parsubset.compiled.native import compiled, inlined
from parsubset.compiled.rows import fill
from parsubset.fitting.state import FAILED, NEAR
from parsubset.solvers.likelihood.linearise import fit_roughly, local_quadratic, true_quadratic
from parsubset.solvers.likelihood.state import LikelihoodSearch
from parsubset.solvers.likelihood.terms import merge_terms
from parsubset.solvers.likelihood.tilting import fit_at_centre, retilt, start_node
from parsubset.solvers.offers import keep_as_guess
from parsubset.solvers.perspective.bounds import (
    PROHIBITIVE,
    improve_dual,
    marginal_price,
    narrow,
    perspective_bound,
)
from parsubset.solvers.perspective.dominant import find_dominant
from parsubset.solvers.perspective.state import Node

# What a node has after its bound.
NOTHING, GUIDE, PRICES = 0, 1, 2
# No z is larger than a price of this many marginal prices needs.
PRICE_CAP = 1.45
ROUNDS = 8
SECOND_DOMINANT = 2  # the round at which a first W is replaced, once the margin is known
# If less than this share of the caps keeps the means in range, the damping was poor.
POOR_SHARE = 0.85
ATTEMPTS = 4
RETREAT = 0.75  # towards the full model, if even that is out of range from the centre
KEPT = 1.05  # as in the least-squares branching
# A variance this many times what a column would have alone marks it as dependent or separating.
INFLATED = 1e4
# A fixed column stays a variable while this share of the room could take it out of its range.
HOLD = 0.25
RETILTS = 3


@compiled
def price_variables(search: LikelihoodSearch, node: Node, afresh: bool) -> None:
    if afresh:
        fill(node.dual, node.free, 0.0)
    for done in range(ROUNDS):
        if done == 0 or (afresh and done == SECOND_DOMINANT):
            find_dominant(search, node, done > 0 or not afresh)
        perspective_bound(search, node)
        improve_dual(search, node)
    perspective_bound(search, node)


@inlined
def score_variable(search: LikelihoodSearch, node: Node, slot: int, wanted: float) -> float:
    """For branching: costly to drop, likely to be kept, and with much of its gain hidden."""
    fit, alone = search.fit, 1 / node.backward.diagonal[slot]
    place = fit.size - node.free + slot
    is_raw = fit.columns[place] == fit.raw[place]
    remainder = max(fit.remainder[place], 0.0) if is_raw else alone
    hidden = math.sqrt(node.dominant[slot] * remainder)
    score = search.price[slot] * (KEPT - search.share[slot]) * hidden
    # Wald's price misses a separating column, which would stay free down to the leaves.
    if not is_raw or fit.hessian[place * (fit.stride + 1)] > INFLATED * alone:
        score = max(score, 2 * wanted)
    return max(score, search.losses[search.members[node.fixed + slot]])


@inlined
def cap_for(slope: float, curvature: float, gain: float) -> float:
    """The z that gains this much, or else the most."""
    return (
        slope - math.copysign(math.sqrt(max(slope**2 - curvature * gain, 0.0)), slope)
    ) / curvature


@inlined
def choose_caps(search: LikelihoodSearch, node: Node) -> None:
    """Also scores the variables."""
    side, bound, room = node.backward, node.bound, 0.0
    node.bound, search.capped = search.estimate, False
    fill(search.estimate, node.high + 1, 0.0)
    price_variables(search, node, True)
    node.bound = bound
    for size in range(node.low, node.high + 1):
        room = max(room, search.cutoff[size] - side.objective)
    wanted = PRICE_CAP * min(marginal_price(search, node), room)
    for j in range(node.free):
        search.score[j] = score_variable(search, node, j, wanted)
    if search.grouped and search.whole_groups and merge_terms(search, node):
        node.bound = search.estimate
        price_variables(search, node, True)
        node.bound = bound
    for j in range(node.free):
        s, w = search.shifted[j], node.dominant[j]
        term = search.term_of[int(node.columns[j])]
        width = search.column_starts[term + 1] - search.column_starts[term]
        search.cap[j] = cap_for(s, w, wanted * (width if search.leader_count < node.free else 1))
        if search.ranged:
            beyond = s - min(max(s, search.lowest[j]), search.highest[j])
            if beyond or search.premium[j]:
                search.cap[j] = cap_for(beyond if search.premium[j] else s, w, room + wanted)
            search.reaches[int(node.columns[j])] = math.sqrt(HOLD * room * side.diagonal[j])
    search.capped = True


@compiled
def keep_variable(search: LikelihoodSearch, node: Node, slot: int) -> None:
    """Make a variable too costly to drop, so that the quadratic serves the child that has it."""
    side = node.backward
    if search.ranged and min(search.highest[slot], -search.lowest[slot]) < math.inf:
        search.premium[slot] = PROHIBITIVE
        return
    for j in range(node.free):
        side.matrix[j * search.stride + slot] = side.matrix[slot * search.stride + j] = 0.0
    side.matrix[slot * (search.stride + 1)] = side.diagonal[slot] = node.dominant[slot] = 1.0
    side.rhs[slot] = search.cap[slot] = PROHIBITIVE
    node.dual[slot] = 0.0


@inlined
def fit_node(search: LikelihoodSearch, node: Node) -> int:
    """Leave the local quadratic, if the fit ends NEAR a dual point. Returns how it ended."""
    start_node(search, node)
    if search.centred and fit_at_centre(search):
        local_quadratic(search, node)
        return NEAR
    if search.centred:
        fill(search.tilt, search.k, 0.0)
        start_node(search, node)
    ending = FAILED
    for left in range(RETILTS, -1, -1):
        ending = fit_roughly(search, node)
        if ending != NEAR or not narrow(search, node):
            break
        local_quadratic(search, node)
        if not (left and search.ranged and retilt(search, node)):
            break
    return ending


@compiled
def bound(search: LikelihoodSearch, node: Node) -> int:
    """Raise the node's bounds."""
    found = NOTHING
    for left in range(ATTEMPTS - 1, -1, -1):
        if fit_node(search, node) != NEAR or not narrow(search, node):
            fill(search.tilt, search.k * narrow(search, node), 0.0)
            return found
        choose_caps(search, node)
        least = POOR_SHARE if left else 0.0
        share, found = true_quadratic(search, node, least), GUIDE
        if share > least:
            price_variables(search, node, False)
            return PRICES
        keep_as_guess(search, search.members, node.fixed + node.free, search.fit.beta)
        for slot in range(node.free if search.centred and not share else 0):
            search.tilt[int(node.columns[slot])] *= RETREAT
    return found
