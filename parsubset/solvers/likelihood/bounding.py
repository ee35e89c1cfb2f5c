"""One node's bound: fit, choose the caps from the local quadratic, and bound with the true one."""

import math

from parsubset.compiled.native import compiled, inlined
from parsubset.compiled.rows import fill
from parsubset.solvers.likelihood.linearise import fit_roughly, local_quadratic, true_quadratic
from parsubset.solvers.likelihood.state import LikelihoodSearch
from parsubset.solvers.newton.offer import use_columns
from parsubset.solvers.newton.steps import start
from parsubset.solvers.perspective.bounds import (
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
PRICE_CAP = 1.3
ROUNDS = 6
# If less than this share of the caps keeps the means in range, the damping was poor.
POOR_SHARE = 0.7
ATTEMPTS = 2
# A variance this many times what a column would have alone marks it as dependent or separating.
INFLATED = 1e4


@compiled
def price_variables(search: LikelihoodSearch, node: Node, afresh: bool) -> None:
    if afresh:
        fill(node.dual, node.free, 0.0)
    for done in range(ROUNDS):
        if done == 2 * afresh or (afresh and not done):
            find_dominant(search, node, done > 0 or not afresh)
        perspective_bound(search, node)
        improve_dual(search, node)
    perspective_bound(search, node)


@inlined
def choose_caps(search: LikelihoodSearch, node: Node) -> None:
    """Also scores the variables for branching."""
    fit, side, bound, room = search.fit, node.backward, node.bound, 0.0
    node.bound, search.capped = search.estimate, False
    fill(search.estimate, node.high + 1, 0.0)
    price_variables(search, node, True)
    node.bound = bound
    for size in range(node.low, node.high + 1):
        room = max(room, search.cutoff[size] - side.objective)
    wanted = PRICE_CAP * min(marginal_price(search, node), room)
    for j in range(node.free):
        s, w, place = search.shifted[j], node.dominant[j], fit.size - node.free + j
        search.cap[j] = (s - math.copysign(math.sqrt(max(s * s - w * wanted, 0.0)), s)) / w
        remainder = 1 / side.diagonal[j] if fit.preconditioned else max(fit.remainder[place], 0.0)
        search.score[j] = search.price[j] * (1.05 - search.share[j]) * math.sqrt(w * remainder)
        # Wald's price misses a separating column, which would stay free down to the leaves.
        if (
            side.diagonal[j] * fit.hessian[place * (fit.stride + 1)] > INFLATED
            and not fit.preconditioned
        ):
            search.score[j] = max(search.score[j], 2 * wanted)
    search.capped = True


@compiled
def bound(search: LikelihoodSearch, node: Node) -> int:
    """Raise the node's bounds."""
    fit, found = search.fit, NOTHING
    use_columns(fit, search.x, search.members, node.fixed + node.free, search.guess)
    fit.given = fit.lead + node.fixed
    start(fit, False)
    for _ in range(ATTEMPTS):
        if not fit_roughly(search, node):
            return min(found, GUIDE)
        local_quadratic(search, node)
        choose_caps(search, node)
        share, found = true_quadratic(search, node), GUIDE
        if share:
            price_variables(search, node, False)
            found = PRICES
        if share > POOR_SHARE or not narrow(search, node):
            break
        fit.drift = math.inf
    return found
