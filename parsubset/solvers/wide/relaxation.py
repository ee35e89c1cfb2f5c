"""The convex relaxation on the working set. It only chooses where the tangent is taken.

Each free column has a share z in [0, 1] and the penalty λβ²/z, and the shares add up to the adds.
At the best shares some columns count whole, and the rest have z = |β|/τ for one level τ.
"""

import math

from parsubset.compiled.columns import multiply, multiply_transposed
from parsubset.compiled.native import compiled, inlined
from parsubset.compiled.rows import add_multiple, copy, dot, fill
from parsubset.fitting.dual import slope_error
from parsubset.fitting.newton import converge, move_to_beta
from parsubset.search.subtrees import FREE, IN
from parsubset.solvers.offers import keep_as_guess, use_columns
from parsubset.solvers.wide.ranged import descend_in_ranges, worth
from parsubset.solvers.wide.state import WideSearch
from parsubset.solvers.wide.working_set import move, reweigh

SWEEPS, CHECKS = 4, 80  # between two checks of the duality gap, and the most of those
STEPS = 8  # of the quadratic model, between true evaluations
# A node that cannot close is solved until its duality gap is this share of its distance from that.
ROUGH = 0.6
FAR = 0.1  # a distance counts as this share of the objective at most
# The model is weighted afresh once its curvature is off by this factor.
MISLED = 1.6
# A step that the model misjudged is cut to no less than this share, so many times at most.
LEAST_RETREAT, RETREATS = 0.05, 6
HUGE = 1e100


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
def rank_working_set(search: WideSearch) -> None:
    """Leave its greatest prices in `highest`, one for each add."""
    adds = search.size - search.fixed
    clear_highest(search, adds)
    for slot in range(search.slots):
        if search.role[slot] == FREE and worth(search, slot) > search.highest[adds - 1]:
            keep_highest(search, adds, worth(search, slot), slot)


@compiled
def tangent(search: WideSearch) -> float:
    """The bound before any free column is paid for, but for rounding."""
    value = search.deviance + 2 * dot(search.slope, search.beta, search.slots)
    for place in range(search.fixed):
        value -= worth(search, search.slot_of[search.members[place]] - 1)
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
    rank_working_set(search)
    for at in range(adds):
        dual -= max(search.highest[at], 0.0)
    distance = min(abs(cutoff - search.primal), FAR * search.primal)
    if search.boxed and search.primal < cutoff < math.inf:
        return True
    return search.primal - dual < ROUGH * distance + 1e-9 * search.primal


@compiled
def fit_intercepts(search: WideSearch) -> None:
    """Evaluate the loss at β, with the best intercepts, where its dual point has its equations."""
    fit, count = search.fit, 0
    for slot in range(search.slots):
        search.support[count] = search.addresses[slot]
        search.coefficients[count] = search.beta[slot]
        count += search.beta[slot] != 0
    multiply(search.shifted, search.support, count, search.coefficients, fit.length)
    add_multiple(search.shifted, 1.0, fit.offset, fit.length)
    use_columns(search, search.members, 0)
    for j in range(fit.intercepts):
        fit.beta[j] += search.intercept_move * math.sqrt(search.matrix.rows)
    fit.offset, search.shifted = search.shifted, fit.offset
    move_to_beta(fit)
    search.slack = search.slope_error = search.intercept_move = 0.0
    if fit.intercepts:
        converge(fit, math.inf)
        search.slack, search.slope_error = fit.objective - fit.dual, slope_error(fit)
        keep_as_guess(
            search, search.members, 0, fit.beta if fit.distance < math.inf else fit.null_beta
        )
    fit.offset, search.shifted = search.shifted, fit.offset
    search.deviance = fit.objective


@compiled
def evaluate(search: WideSearch) -> None:
    """Replace the model's deviance and slopes by the true ones, after any retreat."""
    fit, ratio = search.fit, 1.0
    for left in range(RETREATS, -1, -1):
        predicted, bend = search.deviance, 0.0
        for slot in range(search.slots):
            search.pulls[slot] = search.beta[slot] - search.anchor[slot]
        for slot in range(0 if fit.quadratic else search.slots):
            if search.pulls[slot]:
                row = search.gram + slot * search.stride
                bend += search.pulls[slot] * dot(row, search.pulls, search.slots)
        fit_intercepts(search)
        true_bend = bend + search.deviance - predicted
        if left == RETREATS:
            ratio = 1.0 if bend <= 1e-9 * abs(predicted) else true_bend / bend
        if not left or not bend or true_bend < 2 * MISLED * bend + 1e-9 * abs(predicted):
            break
        kept = bend / true_bend if true_bend * LEAST_RETREAT < bend else LEAST_RETREAT
        search.deviance = predicted
        for slot in range(search.slots):
            move(search, slot, search.anchor[slot] + kept * search.pulls[slot])
        search.intercept_move = 0.0
    if not search.deviance < HUGE:  # start afresh
        fill(search.beta, search.slots, 0.0)
        fit_intercepts(search)
        ratio = 0.0
    if not 1 / MISLED < ratio < MISLED or not search.metric_total:
        reweigh(search)
    copy(search.residual, fit.residual, fit.length)
    copy(search.anchor, search.beta, search.slots)
    multiply_transposed(search.slope, search.addresses, search.slots, fit.residual, fit.length)
    search.work += search.slots * (fit.length // 8 + 8)


@compiled
def relax(search: WideSearch, may_give_up: bool) -> bool:
    """Solve as closely as the node needs. Unless it gives up, it ends on a true evaluation."""
    gives_up = False
    for _ in range(STEPS):
        for slot in range(search.slots):
            if search.role[slot] < FREE and search.beta[slot]:
                move(search, slot, 0.0)
        for _ in range(CHECKS):
            if search.ranged:
                descend_in_ranges(search, SWEEPS)
            else:
                descend(search)
            if is_settled(search):
                break
        gives_up = (
            may_give_up
            and search.slots >= search.size
            and search.primal < search.cutoff[search.size] < math.inf
        )
        if gives_up and search.fit.quadratic:
            break
        modelled = search.deviance
        evaluate(search)
        search.primal += search.deviance - modelled
        if search.fit.quadratic or is_settled(search):
            break
    for slot in range(search.slots):
        if search.beta[slot]:
            search.used[slot] = search.visited
    return not gives_up
