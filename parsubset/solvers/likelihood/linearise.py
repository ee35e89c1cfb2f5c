"""A quadratic below the deviance of all a node's subsets. docs/algorithm.md has the proof.

From any fit of the node's full model, with means μ, move the means to μ − w·u, where u = Uz − u₀
makes them meet the score equations of the model without the dropped columns. While each z stays
between 0 and its cap, each row's divergence from μ is below a chord, and so

    deviance ≥ floor + 2b'z − z'Qz,

which the perspective bound takes as it takes least squares.
"""

import math

from parsubset.compiled.columns import STREAMS, add_cross_products, multiply_many
from parsubset.compiled.native import Row, compiled, inlined
from parsubset.compiled.rows import add_multiple, combine, copy, fill, row_at
from parsubset.compiled.simd import (
    LANES,
    Vector,
    larger,
    largest,
    load,
    pad,
    smaller,
    splat,
    store,
    total,
)
from parsubset.families.risk_sets import LEAST_SUM, spread_greatest, sum_columns
from parsubset.fitting.dual import add_errors, repair, start_errors
from parsubset.fitting.hessian import centre_strata
from parsubset.fitting.loss import curvature
from parsubset.fitting.newton import ITERATIONS, converge, descend, penalty_of, to_raw
from parsubset.fitting.state import FAILED, Regression
from parsubset.solvers.likelihood.closed_sets import greatest_cutoff, keep_floor
from parsubset.solvers.likelihood.state import LikelihoodSearch
from parsubset.solvers.perspective.state import Node

# Heavily damped rows make steps crawl. After so many the fit goes on undamped. If that finds no
# dual point either, it is finished, which shows the columns that separate.
PATIENCE = 7
# The damping aims to keep each mean's fall to this share of it, which leaves room for its children.
AIMED_FALL = 0.92
LEVEL_VARIANCE = 1e10  # stands for the infinite one of a level column, where that only guides
GREATEST_SWAY = 0.1  # with the step's own share, this leaves every mean in range
# The repair of rounding costs this share of the quadratic, and its own length over that share.
REPAIR_COST = 1e-5
ROUNDING = 1e-12  # of the floor's sums, as a share
TINY, SOME = 1e-305, 1e-100  # a row without room ends the bound, even if no z moves it


@inlined
def stretch(share: Vector) -> Vector:
    """At least the divergence over its quadratic, when a mean falls by a share of at most 1."""
    t, fall = larger(share, -1.0), larger(share, 0.0)
    return 1.0 + t * (1 / 3 + t * (1 / 6)) + fall * fall * fall * (0.1 + 0.4 * fall)


@inlined
def chord(fit: Regression, row: int, fall: Vector, rise: Vector) -> Vector:
    """The greatest such ratio for some rows, over the damped moves of η from −rise to fall."""
    first, down, up = (
        load(fit.first_share + row),
        load(fit.fall_rate + row),
        load(fit.rise_rate + row),
    )
    fall, rise = larger(fall, 0.0), larger(rise, 0.0)
    falling = first * stretch(fall * down) + (1.0 - first) * stretch(0.0 - fall * up)
    return larger(falling, first * stretch(0.0 - rise * down) + (1.0 - first) * stretch(rise * up))


@compiled
def fit_roughly(search: LikelihoodSearch, node: Node) -> int:
    """Step until a dual point is near, and say how the fit ended."""
    fit, enough = search.fit, search.close_enough
    cutoff = greatest_cutoff(search, node, node.low)
    ending = descend(fit, cutoff, search.damping, enough, PATIENCE)
    if ending == FAILED:
        fit.drift = math.inf
        ending = descend(fit, cutoff, fit.ones, enough, 2 * PATIENCE)
    if ending == FAILED:
        fit.drift = math.inf
        converge(fit, math.inf)
        fit.drift = math.inf
        ending = descend(fit, cutoff, search.damping, enough, PATIENCE)
    if ending == FAILED:
        fill(search.damping, fit.length, 1.0)
        fit.drift = math.inf
        ending = descend(fit, cutoff, search.damping, enough, ITERATIONS)
    keep_floor(search, node)
    return ending


@compiled
def local_quadratic(search: LikelihoodSearch, node: Node) -> None:
    """Fill the backward side from the Hessian alone. It guides the caps, but is no bound."""
    fit, side, stride, m = search.fit, node.backward, search.stride, node.free
    first = fit.size - m
    for j in range(m):
        direction, target = search.directions + j * stride, search.targets + j * stride
        search.centre[j] = search.tilt[int(node.columns[j])] * search.centred
        search.leaders[j], search.leader_of[j], search.heading[j] = j, j, 1.0
        if fit.rebased:
            copy(target, fit.reading + (first + j) * fit.stride, fit.size)
            combine(direction, target, fit.inverse, fit.stride, fit.size, fit.size)
        else:
            fill(target, fit.size, 0.0)
            target[first + j] = 1.0
            copy(direction, fit.inverse + (first + j) * fit.stride, fit.size)
        for i in range(fit.size):
            fit.pivot_row[i] = LEVEL_VARIANCE * target[i] if fit.is_level[i] else direction[i]
        to_raw(fit, search.local + j * stride, fit.pivot_row)
        copy(side.matrix + j * stride, search.local + (j * stride + first), m)
        side.diagonal[j] = side.matrix[j * stride + j] = max(side.matrix[j * stride + j], TINY)
    search.leader_count = m
    copy(search.full_beta, fit.beta, fit.size)
    copy(side.rhs, fit.beta + first, m)
    side.objective = fit.objective
    if search.centred:
        add_multiple(search.full_beta, 1.0, fit.change, fit.size)
        copy(side.rhs, search.full_beta + first, m)
        side.objective -= fit.decrement


@inlined
def meet_equations(search: LikelihoodSearch, m: int) -> bool:
    """Whether a tiny move repairs the score equations at every z within the caps.

    Puts the directions, and in `spare` the caps, in the leaders' order.
    A column that takes part in a level direction cannot move the means, and so gets no z.
    """
    fit = search.fit
    if not start_errors(fit):
        return False
    for j in range(m):
        direction, slot = search.directions + j * search.stride, search.leaders[j]
        copy(direction, search.directions + slot * search.stride, fit.size)
        if not add_errors(
            fit, direction, search.targets + slot * search.stride, abs(search.cap[slot])
        ):
            fill(direction, fit.size, 0.0)
            search.cap[slot] = 0.0
        search.spare[j] = search.cap[slot]
    copy(search.directions + m * search.stride, fit.step, fit.size)
    return repair(fit) and fit.sway * fit.greatest_multiplier < GREATEST_SWAY


@compiled
def add_up_moves(search: LikelihoodSearch, m: int) -> None:
    """How far the caps let each row's η fall, and rise."""
    fit = search.fit
    fill(search.falls, fit.length, 0.0)
    fill(search.rises, fit.length, 0.0)
    for first in range(0, m, STREAMS):
        for row in range(0, fit.length, LANES):
            fall, rise = load(search.falls + row), load(search.rises + row)
            for j in range(first, min(first + STREAMS, m)):
                move = search.spare[j] * load(row_at(search.moves[j]) + row)
                fall, rise = fall + larger(move, 0.0), rise - smaller(move, 0.0)
            store(search.falls + row, fall)
            store(search.rises + row, rise)
    search.work += fit.length * m // 4


@compiled
def add_risk_set_moves(search: LikelihoodSearch, m: int) -> None:
    """A share of a risk set falls with the row's η less the set's mean.

    So add to each row's fall the most that the mean can rise in any set that holds the row: by the
    caps, and in `means_rise` by the step.
    """
    fit, sets = search.fit, search.fit.risk_sets
    sum_columns(sets, search.moves, m + 1, fit.damping)
    steps = row_at(sets.event_columns[m])
    for event in range(0, sets.events, LANES):
        rise, mass = splat(0.0), larger(load(sets.per_event + event), LEAST_SUM)
        for j in range(m):
            rise += larger(-search.spare[j] * load(row_at(sets.event_columns[j]) + event), 0.0)
        store(search.event_means + event, rise / mass)
        step = load(steps + event) / mass + fit.sway
        store(steps + event, pad(step, sets.events - event, 0.0))
    spread_greatest(sets, search.rises, search.event_means)
    spread_greatest(sets, search.means_rise, steps)
    for row in range(0, fit.length, LANES):
        store(search.falls + row, load(search.falls + row) + load(search.rises + row))


@compiled
def find_chords(search: LikelihoodSearch) -> float:
    """Shrink the moves until every mean stays in range, and find each row's chord on what is left.

    Returns the share of the caps that is left, or 0. The fit's `multipliers` become each row's
    weight in Q over its variance, and `damping` a better one.
    """
    fit, excess, steps = search.fit, splat(1.0), row_at(search.moves[search.leader_count])
    for row in range(0, fit.length, LANES):
        damping, step = load(fit.multipliers + row), load(steps + row)
        down, up = damping * load(fit.fall_rate + row), damping * load(fit.rise_rate + row)
        room = 1.0 - down * (load(search.means_rise + row) + fit.sway - step)
        excess = larger((down * load(search.falls + row) + SOME) / larger(room, TINY), excess)
        room = 1.0 - up * (fit.sway + step)
        excess = larger((up * load(search.rises + row) + SOME) / larger(room, TINY), excess)
    share, kept, whole = 1 / largest(excess), splat(0.0), splat(0.0)
    for row in range(0, fit.length, LANES):
        damping, step = load(fit.multipliers + row), load(steps + row)
        fall, rise = load(search.falls + row), load(search.rises + row)
        lowest = share * fall + load(search.means_rise + row) + fit.sway - step
        ratio = chord(fit, row, damping * lowest, damping * (share * rise + fit.sway + step))
        store(fit.multipliers + row, damping * damping * ratio * (1 + REPAIR_COST))
        fall, rise = fall + load(search.means_rise + row) - step, rise + step
        reach = larger(fall * load(fit.fall_rate + row), rise * load(fit.rise_rate + row))
        most = AIMED_FALL / larger(reach, AIMED_FALL)
        better = smaller(1.0 / chord(fit, row, most * fall, most * rise), most)
        better = smaller(1.0 / chord(fit, row, better * fall, better * rise), most)
        kept += better * load(fit.variance + row)
        whole += load(fit.variance + row)
        store(search.damping + row, better)
    search.mean_damping = total(kept) / (total(whole) + TINY)
    search.work += 10 * fit.length
    return share if share > 1e-50 else 0.0


@compiled
def add_mean_shifts(search: LikelihoodSearch, matrix: Row, count: int) -> None:
    """`curvature` takes each risk set's spread about the mean under the chords' weights. The dual
    point is centred by the damped weights, so add the squared distance between the two."""
    fit, sets, length = search.fit, search.fit.risk_sets, search.fit.risk_sets.event_length
    for multipliers in (fit.damping, fit.multipliers):
        sum_columns(sets, search.moves, count, multipliers)
        for j in range(count):
            sums, means = row_at(sets.event_columns[j]), search.event_means + j * length
            for c in range(0, sets.events, LANES):
                mean = load(sums + c) / larger(load(sets.per_event + c), LEAST_SUM)
                store(sums + c, pad(mean - load(means + c), sets.events - c, 0.0))
                store(means + c, mean)
    for event in range(sets.events):
        sets.per_event[event] *= sets.tied_mass[event] / sets.totals[event]
    add_cross_products(
        matrix, search.stride, sets.event_columns, count, sets.per_event, length, search
    )


@inlined
def add_penalty(search: LikelihoodSearch, matrix: Row, count: int) -> None:
    """A ridge penalty's own quadratic, which is exact."""
    fit, stride = search.fit, search.stride
    for j in range(count):
        to_raw(fit, search.shrunk + j * stride, search.directions + j * stride)
    for i in range(count):
        for j in range(count):
            penalty = penalty_of(fit, search.shrunk + i * stride, search.shrunk + j * stride)
            matrix[i * stride + j] += penalty * (1 + REPAIR_COST)


@inlined
def spread_over_slots(search: LikelihoodSearch, node: Node) -> None:
    """Move the matrix from the leaders' order to their slots."""
    side, stride, count = node.backward, search.stride, search.leader_count
    for i in range(count if count < node.free else 0):
        copy(search.inverse + i * stride, side.matrix + i * stride, count)
    for slot in range(node.free if count < node.free else 0):
        fill(side.matrix + slot * stride, node.free, 0.0)
    for i in range(count if count < node.free else 0):
        for j in range(count):
            side.matrix[search.leaders[i] * stride + search.leaders[j]] = search.inverse[
                i * stride + j
            ]
    for j in range(node.free):
        side.diagonal[j] = side.matrix[j * (stride + 1)] = side.matrix[j * (stride + 1)] or 1.0


@compiled
def true_quadratic(search: LikelihoodSearch, node: Node, least: float) -> float:
    """Replace the backward side by one that is a bound within the caps, which it may shrink.

    Returns the share of them that is left. There is no bound unless that is above the least.
    Leaves a better damping.
    """
    fit, side, stride, m = search.fit, node.backward, search.stride, search.leader_count
    if not meet_equations(search, m):
        return 0.0
    multiply_many(
        search.moves, m + 1, fit.columns, fit.size, search.directions, stride, fit.length, search
    )
    search.work += fit.length * fit.size * m // 8
    for j in range(m + 1 if fit.coupled and fit.risk_sets.strata > 1 else 0):
        centre_strata(fit, row_at(search.moves[j]), fit.weights)
    add_up_moves(search, m)
    if fit.coupled:
        add_risk_set_moves(search, m)
    share = find_chords(search)
    if share <= least:
        return share
    curvature(fit, side.matrix, stride, search.moves, m + 1, fit.multipliers)
    if fit.coupled:
        add_mean_shifts(search, side.matrix, m + 1)
    if fit.ridge:
        add_penalty(search, side.matrix, m + 1)
    for j in range(m + 1):  # rounding goes by the mean square, of which a covariance is a part
        side.matrix[j * (stride + 1)] += search.shift * (
            side.matrix[j * (stride + 1)] + fit.moments[j]
        )
    for j in range(m):
        search.cap[search.leaders[j]] *= share
        side.rhs[search.leaders[j]] = side.matrix[m * stride + j]
    for slot in range(node.free):
        slope = fit.beta[fit.size - node.free + slot]
        side.rhs[search.leader_of[slot]] += search.heading[slot] * slope
    slack = 3 * fit.greatest_multiplier * fit.slip**2 / REPAIR_COST + search.exact_level
    side.objective = fit.objective * (1 - ROUNDING) - side.matrix[m * (stride + 1)] - slack
    spread_over_slots(search, node)
    return share if side.objective > -math.inf else 0.0
