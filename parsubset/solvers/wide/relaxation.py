"""The convex relaxation on the working set. It only chooses where the tangent is taken.

Each free column has a share z in [0, 1] and the penalty λβ²/z, and the shares add up to the adds.
At the best shares some columns count whole, and the rest have z = |β|/τ for one level τ.
"""

import math

from parsubset.compiled.columns import multiply, multiply_transposed
from parsubset.compiled.native import compiled, inlined
from parsubset.compiled.rows import add_multiple, copy, dot
from parsubset.search.subtrees import FREE, IN
from parsubset.solvers.newton.loss import deviance_at
from parsubset.solvers.newton.state import GAUSSIAN
from parsubset.solvers.wide.state import WideSearch
from parsubset.solvers.wide.working_set import move, reweigh

SWEEPS, CHECKS = 4, 80  # between two checks of the duality gap, and the most of those
STEPS = 8  # of the quadratic model, between true evaluations
# A node that cannot close is solved until its duality gap is this share of its distance from that.
ROUGH = 0.6
# The model is weighted afresh once its curvature is off by this factor.
MISLED = 1.6
# No model's intercept is this far from the relaxation's.
FARTHEST_LEVEL = 1e4


@compiled
def keep_highest(search: WideSearch, count: int, price: float, place: int) -> None:
    """Insert a price among the `count` greatest. It must be above the last of them."""
    at = count - 1
    while at and search.highest[at - 1] < price:
        search.highest[at] = search.highest[at - 1]
        search.highest_places[at] = search.highest_places[at - 1]
        at -= 1
    search.highest[at], search.highest_places[at] = price, place


@inlined
def clear_highest(search: WideSearch, count: int) -> None:
    for at in range(count):
        search.highest[at], search.highest_places[at] = -1.0, -1


@compiled
def tangent(search: WideSearch) -> float:
    """The bound before any free column is paid for."""
    value = search.deviance + 2 * dot(search.slope, search.beta, search.slots)
    for place in range(search.fixed):
        value -= search.slope[search.slot_of[search.members[place]] - 1] ** 2 / search.ridge
    return value


@compiled
def descend(search: WideSearch) -> None:
    """Sweeps of coordinate descent, which leave the relaxation's value in `primal`."""
    ridge, beta, full = search.ridge, search.beta, search.full
    room, shared = search.size - search.fixed, 0.0  # the adds and the Σ|β| of the partial columns
    for slot in range(search.slots):
        full[slot] = search.role[slot] == IN or (
            search.role[slot] == FREE and full[slot] and room > 1
        )
        room -= full[slot] and search.role[slot] == FREE
        shared += 0.0 if full[slot] else abs(beta[slot])
    for _ in range(SWEEPS):
        for slot in range(search.slots):
            old, slope = beta[slot], search.slope[slot]
            idle = old == 0 and not full[slot] and abs(slope) * room <= ridge * shared
            if idle or search.role[slot] < FREE:
                continue
            curvature = search.gram[slot * (search.stride + 1)]
            pull = slope + curvature * old
            new = pull / (curvature + ridge)
            if search.role[slot] == FREE:
                room += full[slot]
                shared = max(shared - (0.0 if full[slot] else abs(old)), 0.0)
                full[slot] = abs(new) * (room - 1) > shared
                if not full[slot]:
                    length = max(abs(pull) - ridge * shared / room, 0.0) / (
                        curvature + ridge / room
                    )
                    new, shared = math.copysign(length, pull), shared + length
                room -= full[slot]
            move(search, slot, new)
            search.work += 10 + search.slots // 8
    search.primal = search.deviance + ridge * shared * shared / room
    for slot in range(search.slots):
        search.primal += ridge * beta[slot] ** 2 * full[slot]


@compiled
def is_settled(search: WideSearch) -> bool:
    """Whether the working set's own bound closes the node, or is near enough to its best."""
    adds = search.size - search.fixed
    cutoff = search.cutoff[search.size]
    dual = tangent(search)
    clear_highest(search, adds)
    for slot in range(search.slots):
        if search.role[slot] == FREE and abs(search.slope[slot]) > search.highest[adds - 1]:
            keep_highest(search, adds, abs(search.slope[slot]), slot)
    for at in range(adds):
        dual -= max(search.highest[at], 0.0) ** 2 / search.ridge
    distance = min(abs(cutoff - search.primal), 0.1 * search.primal)
    return search.primal - dual < ROUGH * distance + 1e-9 * search.primal


@compiled
def fit_level(search: WideSearch) -> None:
    """Evaluate the loss at β, with the intercept that makes the residuals add up to nothing."""
    fit, count = search.fit, 0
    for slot in range(search.slots):
        search.support[count] = search.addresses[slot]
        search.coefficients[count] = search.beta[slot]
        count += search.beta[slot] != 0
    multiply(fit.eta, search.support, count, search.coefficients, fit.length)
    add_multiple(fit.eta, 1.0, fit.offset, fit.length)
    change, excess, longest = search.level * fit.lead, 0.0, 1.0
    search.level = 0.0
    for _ in range(100):
        add_multiple(fit.eta, change, fit.ones, fit.length)
        search.level += change
        search.deviance = deviance_at(fit, fit.eta)
        before, excess = excess, dot(fit.residual, fit.ones, fit.length) * fit.lead
        curvature = dot(fit.variance, fit.ones, fit.length)
        if not abs(excess) > 1e-14 * curvature:
            break
        longest *= 2.0 if before * excess > 0 else 0.5
        change = min(max(excess / curvature, -longest), longest)
    search.slack = 2 * FARTHEST_LEVEL * abs(excess)


@compiled
def evaluate(search: WideSearch) -> None:
    """Replace the model's deviance and slopes by the true ones, after any retreat."""
    fit, predicted, bend = search.fit, search.deviance, 0.0
    for slot in range(search.slots):
        search.pulls[slot] = search.beta[slot] - search.anchor[slot]
    for slot in range(0 if fit.family == GAUSSIAN else search.slots):
        if search.pulls[slot]:
            row = search.gram + slot * search.stride
            bend += search.pulls[slot] * dot(row, search.pulls, search.slots)
    fit_level(search)
    ratio = 1 + (search.deviance - predicted) / bend if bend > 1e-9 * search.deviance else 1.0
    if not ratio < 2 * MISLED:
        back = 1 - (1 / ratio if ratio < 20 else 0.05)
        for slot in range(search.slots):
            move(search, slot, search.beta[slot] - back * search.pulls[slot])
        fit_level(search)
    if not 1 / MISLED < ratio < MISLED or not search.metric_total:
        reweigh(search)
    copy(search.residual, fit.residual, fit.length)
    copy(search.anchor, search.beta, search.slots)
    multiply_transposed(search.slope, search.addresses, search.slots, fit.residual, fit.length)
    search.work += search.slots * (fit.length // 8 + 8)


@compiled
def relax(search: WideSearch) -> None:
    """Solve as closely as the node needs. It ends on a true evaluation."""
    for _ in range(STEPS):
        for slot in range(search.slots):
            if search.role[slot] < FREE and search.beta[slot]:
                move(search, slot, 0.0)
        for _ in range(CHECKS):
            descend(search)
            if is_settled(search):
                break
        modelled = search.deviance
        evaluate(search)
        search.primal += search.deviance - modelled
        if search.fit.family == GAUSSIAN or is_settled(search):
            break
    for slot in range(search.slots):
        if search.beta[slot]:
            search.used[slot] = search.visited
