"""A quadratic below the deviance of all a node's subsets. docs/algorithm.md has the proof.

From any fit of the node's full model, with means μ, move the means to μ − w·u, where u = Uz − u₀
makes them meet the score equations of the model without the dropped columns. While each z stays
between 0 and its cap, each row's divergence from μ is below a chord, and so

    deviance ≥ floor + 2b'z − z'Qz,

which the perspective bound takes as it takes least squares.
"""

import math

from parsubset.compiled.columns import add_cross_products, multiply_many
from parsubset.compiled.native import Row, compiled, inlined
from parsubset.compiled.rows import combine, copy, dot, fill, row_at
from parsubset.compiled.simd import (
    LANES,
    Vector,
    larger,
    largest,
    load,
    smaller,
    splat,
    store,
    total,
)
from parsubset.families.risk_sets import sum_columns
from parsubset.solvers.likelihood.state import LikelihoodSearch
from parsubset.solvers.newton.loss import curvature
from parsubset.solvers.newton.state import COX
from parsubset.solvers.newton.steps import (
    ITERATIONS,
    converge,
    extent,
    find_step,
    floor_of,
    form_hessian,
    penalty_of,
    take_step,
    to_raw,
)
from parsubset.solvers.perspective.bounds import narrow
from parsubset.solvers.perspective.state import Node

# The fit is close enough once its decrement is this, in units of the deviance. What is left costs
# the bound about a third of it.
CLOSE_ENOUGH = 0.03
# The step to the dual point may use this share of any mean's room.
REPAIR_SHARE = 0.3
STEPS_PER_HESSIAN, GREATEST_DRIFT = 4, 1.5
# After so many steps the fit is finished undamped, and after as many again the damping is given up.
PATIENCE = 6
# The damping aims to keep each mean's fall to this share of it, which leaves room for its children.
AIMED_FALL = 0.85
# Rounding leaves the score equations slightly off, which costs a model that much times its
# coefficients. These are taken to be at most so many times the full model's, plus ten.
COEFFICIENT_GROWTH = 10.0
ROUNDING = 1e-12  # of the floor's sums, as a share
TINY = 1e-305


@inlined
def stretch(share: Vector) -> Vector:
    """At least the divergence over its quadratic, when a mean falls by a share of at most 1."""
    t, fall = larger(share, -1.0), larger(share, 0.0)
    return 1.0 + t * (1 / 3 + t * (1 / 6)) + fall * fall * fall * (0.1 + 0.4 * fall)


@inlined
def chord(fall: Vector, rise: Vector, chance: Vector) -> Vector:
    """The greatest such ratio for a row, over the damped moves of η from −rise to fall."""
    rest = 1.0 - chance
    down = rest * stretch(fall * rest) + chance * stretch(0.0 - fall * chance)
    return larger(down, rest * stretch(0.0 - rise * rest) + chance * stretch(rise * chance))


@compiled
def fit_roughly(search: LikelihoodSearch, node: Node) -> bool:
    """Step until a dual point is near. Returns False if none is, or the node has closed."""
    fit, steps = search.fit, 0
    for done in range(ITERATIONS):
        if done == PATIENCE:  # heavily damped rows make these steps crawl
            fit.drift = math.inf
            converge(fit, math.inf)
            fit.drift = math.inf
        if done == 2 * PATIENCE:
            fill(search.damping, fit.length, 1.0)
        if (
            fit.drift > GREATEST_DRIFT
            or steps == STEPS_PER_HESSIAN
            or (fit.family == COX and steps)
        ):
            form_hessian(fit, search.damping)
            steps = 0
        find_step(fit)
        floor = floor_of(fit)
        for size in range(node.low, node.high + 1):
            node.bound[size] = max(node.bound[size], floor)
        if not narrow(search, node) or search.abandoned or fit.objective < search.exact_level:
            return False
        bend = splat(0.0)
        for row in range(0, fit.length, LANES):
            variance, move = load(fit.variance + row), load(fit.direction + row)
            store(search.multipliers + row, load(fit.weights + row) / larger(variance, TINY))
            bend += variance * move * move
        if (
            fit.decrement < CLOSE_ENOUGH
            and extent(fit, fit.direction, search.multipliers) < REPAIR_SHARE
        ):
            return True
        # The damped Hessian overshoots, so the step's length comes from the true curvature.
        length = fit.decrement / (total(bend) + penalty_of(fit, fit.step, fit.step) + TINY)
        if not take_step(fit, min(max(length, 0.05), 1.0)):
            return False
        steps += 1
    return False


@compiled
def local_quadratic(search: LikelihoodSearch, node: Node) -> None:
    """Fill the backward side from the Hessian alone. It guides the caps, but is no bound."""
    fit, side, stride, m = search.fit, node.backward, search.stride, node.free
    first = fit.size - m
    for j in range(m):
        direction = search.directions + j * stride
        if fit.preconditioned:
            combine(
                direction,
                fit.reading + (first + j) * fit.stride,
                fit.inverse,
                fit.stride,
                fit.size,
                fit.size,
            )
        else:
            copy(direction, fit.inverse + (first + j) * fit.stride, fit.size)
        to_raw(fit, search.local + j * stride, direction)
        copy(side.matrix + j * stride, search.local + (j * stride + first), m)
        side.diagonal[j] = side.matrix[j * stride + j] = max(side.matrix[j * stride + j], TINY)
    copy(search.directions + m * stride, fit.step, fit.size)
    to_raw(fit, search.coefficients, fit.beta)
    copy(side.rhs, search.coefficients + first, m)
    side.objective = fit.objective


@compiled
def add_up_moves(search: LikelihoodSearch, m: int) -> None:
    """How far the caps let each row's η fall, and rise."""
    fit = search.fit
    for row in range(0, fit.length, LANES):
        fall = net = splat(0.0)
        for j in range(m):
            move = search.cap[j] * load(row_at(search.moves[j]) + row)
            fall, net = fall + larger(move, 0.0), net + move
        store(search.falls + row, fall)
        store(search.rises + row, fall - net)
    search.work += fit.length * m // 4


@compiled
def add_risk_set_moves(search: LikelihoodSearch, m: int) -> None:
    """A share of a risk set falls with the row's η less the set's mean.

    So add to each row's fall the most that the mean can rise in any set that holds the row. Its
    rise is of no account, and becomes the part of its fall that no cap scales.
    """
    fit, sets = search.fit, search.fit.risk_sets
    sum_columns(sets, search.moves, m + 1, search.damping)
    most = fixed = -math.inf
    for block in range(sets.blocks - 1, -1, -1):
        edges = sets.edges + 3 * block
        for event in range(edges[2], edges[5]):
            rise, mass = 0.0, sets.per_event[event]
            for j in range(m):
                rise += max(-search.cap[j] * row_at(sets.event_columns[j])[event], 0.0)
            most = max(most, rise / mass)
            fixed = max(fixed, row_at(sets.event_columns[m])[event] / mass)
        for row in range(edges[0], edges[3]):
            search.falls[row] += most
            search.rises[row] = fixed - fit.direction[row]
        if not sets.carried[block]:
            most = fixed = -math.inf


@inlined
def repair_at(search: LikelihoodSearch, row: int, coupled: bool) -> Vector:
    return 0.0 - load(search.rises + row) if coupled else load(search.fit.direction + row)


@inlined
def rise_at(search: LikelihoodSearch, row: int, coupled: bool) -> Vector:
    return splat(0.0) if coupled else load(search.rises + row)


@compiled
def find_chords(search: LikelihoodSearch) -> float:
    """Shrink the moves until every mean stays in range, and find each row's chord on what is left.

    Returns the share of the caps that is left, or 0. `multipliers` holds each row's damping, and
    becomes its weight in Q over its variance. `falls` becomes a better damping.
    """
    fit, excess, coupled = search.fit, splat(1.0), search.fit.family == COX
    for row in range(0, fit.length, LANES):
        damping, chance = load(search.multipliers + row), load(fit.chance + row)
        repair, rise = repair_at(search, row, coupled), rise_at(search, row, coupled)
        down, up = damping * (1.0 - chance), damping * chance
        excess = larger(down * load(search.falls + row) / larger(1.0 + down * repair, TINY), excess)
        excess = larger(up * rise / larger(1.0 - up * repair, TINY), excess)
    share = 1 / largest(excess)
    for row in range(0, fit.length, LANES):
        damping, chance = load(search.multipliers + row), load(fit.chance + row)
        repair, rise = repair_at(search, row, coupled), rise_at(search, row, coupled)
        fall = load(search.falls + row)
        ratio = chord(damping * (share * fall - repair), damping * (share * rise + repair), chance)
        store(search.multipliers + row, damping * damping * ratio)
        most = AIMED_FALL / larger(larger(fall * (1.0 - chance), rise * chance), AIMED_FALL)
        better = smaller(1.0 / chord(most * fall, most * rise, chance), most)
        store(search.falls + row, smaller(1.0 / chord(better * fall, better * rise, chance), most))
    search.work += 10 * fit.length
    return share if share > 1e-100 else 0.0


@compiled
def add_mean_shifts(search: LikelihoodSearch, matrix: Row, count: int) -> None:
    """`curvature` takes each risk set's spread about the mean under the chords' weights. The dual
    point is centred by the damped weights, so add the squared distance between the two."""
    sets, events = search.fit.risk_sets, search.fit.risk_sets.event_length
    sum_columns(sets, search.moves, count, search.damping)
    for j in range(count):
        for event in range(sets.edges[3 * sets.blocks + 2]):
            search.event_rises[j * events + event] = (
                row_at(sets.event_columns[j])[event] / sets.per_event[event]
            )
    sum_columns(sets, search.moves, count, search.multipliers)
    for event in range(sets.edges[3 * sets.blocks + 2]):
        for j in range(count):
            sums = row_at(sets.event_columns[j])
            sums[event] = (
                sums[event] / sets.per_event[event] - search.event_rises[j * events + event]
            )
        sets.per_event[event] *= sets.tied_mass[event] / sets.totals[event]
    add_cross_products(matrix, search.stride, sets.event_columns, count, sets.per_event, events)


@compiled
def score_error(search: LikelihoodSearch, m: int) -> float:
    """At most the sum of what the score equations are off by, at any z within the caps."""
    fit, error = search.fit, 0.0
    for j in range(m + 1):
        direction = search.directions + j * search.stride
        combine(fit.pivot, direction, fit.hessian, fit.stride, fit.size, fit.size)
        wanted, off = fit.reading + (fit.size - m + j) * fit.stride, 0.0
        for i in range(fit.size):
            target = (
                fit.gradient[i]
                if j == m
                else wanted[i]
                if fit.preconditioned
                else 1.0 * (i == fit.size - m + j)
            )
            off += (
                abs(fit.pivot[i] - target)
                + 1e-15 * abs(direction[i]) * fit.hessian[i * (fit.stride + 1)]
            )
        error += off * (abs(search.cap[j]) if j < m else 1.0)
    return error


@compiled
def true_quadratic(search: LikelihoodSearch, node: Node) -> float:
    """Replace the backward side by one that is a bound within the caps, which it may shrink.

    Returns the share of them that is left; 0 if there is no bound. Leaves a better damping.
    """
    fit, side, stride, m = search.fit, node.backward, search.stride, node.free
    multiply_many(search.moves, m + 1, fit.columns, fit.size, search.directions, stride, fit.length)
    search.work += fit.length * fit.size * m // 8
    add_up_moves(search, m)
    if fit.family == COX:
        add_risk_set_moves(search, m)
    share = find_chords(search)
    curvature(fit, side.matrix, stride, search.moves, m + 1, search.multipliers)
    if fit.family == COX:
        add_mean_shifts(search, side.matrix, m + 1)
    copy(search.damping, search.falls, fit.length)
    for i in range(m + 1 if fit.ridge else 0):
        for j in range(m + 1):
            side.matrix[i * stride + j] += penalty_of(
                fit, search.directions + i * stride, search.directions + j * stride
            )
    greatest = 0.0
    for j in range(fit.size):
        greatest = max(greatest, abs(fit.beta[j]))
    for j in range(m):
        search.cap[j] *= share
        side.rhs[j] += side.matrix[m * stride + j]
        # Cox's covariances are differences, whose rounding goes by the mean square.
        noise = (
            1e-14 * dot(row_at(search.moves[j]), row_at(search.moves[j]), fit.length)
            if fit.family == COX
            else 0.0
        )
        side.diagonal[j] = side.matrix[j * stride + j] = (
            side.matrix[j * stride + j] + noise + TINY
        ) * (1 + search.shift)
    slack = 2 * COEFFICIENT_GROWTH * (greatest + 10) * score_error(search, m) + search.exact_level
    side.objective = (
        fit.objective * (1 - ROUNDING) - side.matrix[m * stride + m] * (1 + search.shift) - slack
    )
    return share if side.objective > -math.inf else 0.0
