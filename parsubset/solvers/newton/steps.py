"""Newton's method with a line search."""

import math

from parsubset.compiled.columns import multiply, multiply_transposed
from parsubset.compiled.native import Row, address_of, compiled, inlined
from parsubset.compiled.rows import add_multiple, combine, copy, dot, fill, row_at, subtract_outer
from parsubset.compiled.simd import LANES, larger, largest, load, put, splat, store
from parsubset.solvers.newton.loss import curvature, deviance_at
from parsubset.solvers.newton.state import COX, GAUSSIAN, Regression

# This share of a diagonal entry is about its rounding. A pivot keeps at least that, so that
# dependent and separating columns get a huge variance and not a negative one.
JITTER = 4e-14
ITERATIONS = 300  # a fit needs about six, and a separated one a few dozen
SHORTEST_SHARE = 1e-12  # of a step, below which halving it is given up
# A Hessian serves until η has drifted this far, within which no weight changes by a quarter.
STALE_DRIFT, STALE_WEIGHT = 0.2, 1.25
LONGEST_STEP = 20.0  # in η, beyond the size that η has already
# A step that gains this much more than predicted is doubled, which hurries past separated rows.
UNDERSHOT, DOUBLINGS = 1.1, 3
CONVERGED = 1e-14  # the decrement, as a share of the objective
ROUNDING = 1e-13  # a rise of the objective by this share is no reason to halve a step


@compiled
def penalty_of(fit: Regression, left: Row, right: Row) -> float:
    return fit.ridge * dot(left + fit.lead, right + fit.lead, fit.size - fit.lead)


@compiled
def orthogonalise(fit: Regression) -> None:
    """Fit orthogonal combinations of the columns, since their own Hessian would lose its digits.

    A dependent column becomes zero.
    """
    length, stride, size = fit.length, fit.stride, fit.size
    for j in range(size):
        column, raw = fit.orthogonal + j * length, row_at(fit.raw[j])
        copy(column, raw, length)
        fill(fit.reading + j * stride, size, 0.0)
        fit.reading[j * stride + j] = 1.0
        for step in range(2 * j):  # the second pass removes the first one's rounding
            earlier = fit.orthogonal + step % j * length
            part = dot(earlier, column, length) / length
            add_multiple(column, -part, earlier, length)
            fit.beta[step % j] += part * fit.beta[j]
            for i in range(step % j + 1):
                fit.reading[i * stride + j] -= part * fit.reading[i * stride + step % j]
        square = dot(column, column, length)
        scale = (
            math.sqrt(length / square)
            if square > fit.tolerance[j] ** 2 * dot(raw, raw, length)
            else 0.0
        )
        for row in range(0, length, LANES):
            store(column + row, load(column + row) * scale)
        for i in range(j + 1 if scale else 0):
            fit.reading[i * stride + j] *= scale
        fit.beta[j] = fit.beta[j] / scale if scale else 0.0
    fit.search.work += length * size * size // 2


@compiled
def to_raw(fit: Regression, target: Row, coefficients: Row) -> None:
    """The raw columns' coefficients, from those of the fitted ones."""
    for j in range(fit.size):
        target[j] = (
            dot(fit.reading + j * fit.stride, coefficients, fit.size)
            if fit.preconditioned
            else coefficients[j]
        )


@compiled
def move_to_beta(fit: Regression) -> None:
    multiply(fit.eta, fit.columns, fit.size, fit.beta, fit.length)
    add_multiple(fit.eta, 1.0, fit.offset, fit.length)
    fit.objective = deviance_at(fit, fit.eta) + penalty_of(fit, fit.beta, fit.beta)
    fit.drift = math.inf


@compiled
def start(fit: Regression, cold: bool) -> None:
    """Begin a fit of the `raw` columns at `beta`; at the null model if `cold`, or if better."""
    if fit.preconditioned:
        orthogonalise(fit)
    for j in range(fit.size):
        fit.columns[j] = (
            address_of(fit.orthogonal + j * fit.length) if fit.preconditioned else fit.raw[j]
        )
    if not cold:
        move_to_beta(fit)
    if cold or not fit.objective < fit.null_objective:
        fill(fit.beta, fit.size, 0.0)
        if fit.lead:
            fit.beta[0] = fit.null_level / fit.reading[0] if fit.preconditioned else fit.null_level
        move_to_beta(fit)
        fit.null_objective = fit.objective


@compiled
def form_hessian(fit: Regression, damping: Row) -> None:
    """The Hessian with each row's variance multiplied, and its inverse by sweeping."""
    size, stride, inverse, pivot = fit.size, fit.stride, fit.inverse, fit.pivot
    curvature(fit, fit.hessian, stride, fit.columns, size, damping)
    for j in range(size):
        fit.hessian[j * stride + j] += fit.ridge * (j >= fit.lead)
        copy(inverse + j * stride, fit.hessian + j * stride, size)
    for j in range(size):
        if j == fit.given:
            for later in range(j, size):
                fit.remainder[later] = inverse[later * (stride + 1)]
        row = inverse + j * stride
        scale = 1 / (max(row[j], 0.0) + JITTER * (abs(fit.hessian[j * stride + j]) + 1e-3))
        for c in range(0, size, LANES):
            store(pivot + c, load(row + c))
            store(fit.step + c, load(row + c) * scale)
        subtract_outer(inverse, inverse, pivot, fit.step, stride, size, size)
        for c in range(0, size, LANES):
            store(row + c, put(load(fit.step + c), j - c, -scale))
        for i in range(size):
            inverse[i * stride + j] = row[i]
    for i in range(size):
        for c in range(0, size, LANES):
            store(inverse + (i * stride + c), 0.0 - load(inverse + (i * stride + c)))
    fit.drift = 0.0
    fit.search.work += size**3 // 6


@compiled
def extent(fit: Regression, values: Row, multipliers: Row) -> float:
    """The greatest size of the multiplied values; twice it for Cox, which sees differences."""
    most = splat(0.0)
    for row in range(0, fit.length, LANES):
        value = load(values + row) * load(multipliers + row)
        most = larger(larger(value, 0.0 - value), most)
    return largest(most) * (2 if fit.family == COX else 1)


@compiled
def find_step(fit: Regression) -> None:
    multiply_transposed(fit.gradient, fit.columns, fit.size, fit.residual, fit.length)
    for j in range(fit.lead, fit.size):
        fit.gradient[j] -= fit.ridge * fit.beta[j]
    combine(fit.step, fit.gradient, fit.inverse, fit.stride, fit.size, fit.size)
    multiply(fit.direction, fit.columns, fit.size, fit.step, fit.length)
    fit.decrement = dot(fit.gradient, fit.step, fit.size)
    fit.reach = 0.0 if fit.family == GAUSSIAN else extent(fit, fit.direction, fit.ones)
    fit.search.work += fit.length * fit.size // 4


@inlined
def floor_of(fit: Regression) -> float:
    """A lower bound on the fit's objective, from the dual point of the step; 0 if that has none.

    Each mean moves by at most the share `reach` of itself, and for such a share a, the divergence
    is at most 1 + a times its quadratic.
    """
    share = fit.reach * STALE_WEIGHT
    if fit.drift > STALE_DRIFT or not share < 1:
        return 0.0
    return (
        fit.objective * (1 - ROUNDING)
        - STALE_WEIGHT * (1 + share) * abs(fit.decrement)
        - fit.search.exact_level
    )


@compiled
def objective_along(fit: Regression, length: float) -> float:
    for row in range(0, fit.length, LANES):
        store(fit.trial + row, load(fit.eta + row) + length * load(fit.direction + row))
    for c in range(0, fit.size, LANES):
        store(fit.pivot + c, load(fit.beta + c) + length * load(fit.step + c))
    return deviance_at(fit, fit.trial) + penalty_of(fit, fit.pivot, fit.pivot)


@compiled
def take_step(fit: Regression, length: float) -> bool:
    """Move about so far along the step. Returns False if no move lowers the objective."""
    longest = (
        math.inf
        if fit.reach < LONGEST_STEP / 8
        else (LONGEST_STEP + extent(fit, fit.eta, fit.ones)) / fit.reach
    )
    length = min(length, longest)
    allowed = fit.objective * (1 + ROUNDING) + 0.1 * fit.search.exact_level
    asked = length
    reached = objective_along(fit, length)
    while not reached <= allowed:
        length /= 2
        if length < SHORTEST_SHARE * asked:
            objective_along(fit, 0.0)
            return False
        reached = objective_along(fit, length)
    undershot = fit.reach * length > 0.5 and fit.objective - reached > UNDERSHOT * fit.decrement
    for _ in range(DOUBLINGS if undershot and length == asked else 0):
        further = objective_along(fit, min(2 * length, longest))
        if not further < reached:
            objective_along(fit, length)
            break
        length, reached = min(2 * length, longest), further
    copy(fit.beta, fit.pivot, fit.size)
    fit.eta, fit.trial = fit.trial, fit.eta
    fit.objective, fit.drift = reached, fit.drift + length * fit.reach
    return True


@compiled
def converge(fit: Regression, cutoff: float) -> float:
    """The least objective, or its infimum; infinite if that is sure to be above the cutoff.

    With a finite cutoff it stops as soon as it is below.
    """
    exact_level, before = fit.search.exact_level, math.inf
    for _ in range(ITERATIONS):
        if (
            fit.objective < (exact_level / 2 if cutoff == math.inf else cutoff)
            or fit.search.abandoned
        ):
            break
        if fit.drift > STALE_DRIFT / 2:
            form_hessian(fit, fit.ones)
        find_step(fit)
        if floor_of(fit) > cutoff:
            return math.inf
        stalled = fit.decrement >= before and fit.decrement < ROUNDING * fit.objective + exact_level
        if (
            fit.decrement < CONVERGED * fit.objective + 0.001 * exact_level
            or stalled
            or not take_step(fit, 1.0)
        ):
            break
        before = fit.decrement
    return max(fit.objective, 0.0)
