"""The Hessian and its inverse, in whatever columns keep their digits."""

import math

from parsubset.compiled.columns import multiply, multiply_transposed
from parsubset.compiled.native import Row, address_of, compiled, inlined
from parsubset.compiled.rows import add_multiple, copy, dot, fill, subtract_outer
from parsubset.compiled.simd import (
    LANES,
    absolute,
    if_below,
    larger,
    largest,
    load,
    put,
    splat,
    store,
    total,
)
from parsubset.fitting.loss import curvature
from parsubset.fitting.state import Regression

NEGLIGIBLE = 1e-100  # a row of less variance gets no weight
# A column whose pivot is below this share of its moment is replaced by what the earlier ones leave
# of it, and again only once its moment has fallen to the second share.
LOST, FALLEN = 1e-6, 0.25
MOST_REBASINGS = 8
# A remainder of this share of the rank rule's tolerance is surely rounding.
SURELY_ROUNDING = 1e-2
# This share of it is a double's last bit. A gain from so slight a slope would be rounding alone.
LAST_BITS = 2e-5
# Along a spent column, the curvature is below the first number, and the gain that is left is below
# the second share of the objective.
VANISHED, SPENT = 1e-8, 1e-13
TOGETHER = 1e3  # all the spent columns may leave so many times that gain


@compiled
def find_gradient(fit: Regression) -> None:
    if fit.has_gradient:
        return
    multiply_transposed(fit.gradient, fit.columns, fit.size, fit.residual, fit.length)
    for j in range(fit.intercepts, fit.size if fit.ridge or fit.tilted else 0):
        pull = fit.ridge * fit.beta[j] + (fit.tilt[j] if fit.tilted else 0.0)
        if fit.rebased:
            add_multiple(fit.gradient, -pull, fit.reading + j * fit.stride, fit.size)
        else:
            fit.gradient[j] -= pull
    fit.has_gradient = True
    fit.meter.work += fit.length * fit.size // 8


@compiled
def peak_of(fit: Regression, values: Row, multipliers: Row) -> float:
    """The greatest size among the rows with a multiplier. Risk sets see twice that."""
    most = splat(0.0)
    for row in range(0, fit.length, LANES):
        most = larger(
            if_below(0.0, load(multipliers + row), absolute(load(values + row)), 0.0), most
        )
    return largest(most) * (2 if fit.coupled else 1)


@inlined
def add_penalty(fit: Regression) -> None:
    for j in range(fit.intercepts if fit.ridge else fit.size, fit.size):
        reading = fit.reading + j * fit.stride
        for i in range(j, fit.size if fit.rebased else j):
            add_multiple(fit.hessian + i * fit.stride, fit.ridge * reading[i], reading, fit.size)
            fit.moments[i] += fit.ridge * reading[i] ** 2
        if not fit.rebased:
            fit.hessian[j * (fit.stride + 1)] += fit.ridge
            fit.moments[j] += fit.ridge


@compiled
def centre_strata(fit: Regression, column: Row, weights: Row) -> None:
    """Risk sets are blind to a shift of a stratum."""
    starts = fit.risk_sets.stratum_starts
    for stratum in range(fit.risk_sets.strata):
        whole, weight = 0.0, NEGLIGIBLE
        for row in range(starts[stratum], starts[stratum + 1]):
            whole, weight = whole + weights[row] * column[row], weight + weights[row]
        for row in range(starts[stratum], starts[stratum + 1]):
            column[row] -= whole / weight


@inlined
def rebase(fit: Regression, j: int, slopes: Row) -> None:
    """Replace a column by its residual, given its slopes on the earlier ones."""
    stride, combination, target = fit.stride, fit.scaled_row, fit.remainders + j * fit.length
    for i in range(0 if fit.rebased else fit.size):
        fill(fit.reading + i * stride, fit.size, 0.0)
        fit.reading[i * (stride + 1)] = 1.0
    for i in range(j + 1):
        # Where risk sets' means cancel a column, a slope on it is huge, and would spread the loss.
        cancels = fit.coupled and fit.pivots[i] < LOST * fit.moments[i]
        is_wild = cancels and slopes[i] ** 2 * fit.moments[i] > fit.moments[j]
        # So is one on a column that lives in separated rows, whose η it would swamp.
        is_wild |= fit.coupled and LOST * slopes[i] ** 2 * fit.squares[i] > fit.squares[j]
        combination[i] = 1.0 if i == j else 0.0 if is_wild else -slopes[i]
    multiply(target, fit.columns, j + 1, combination, fit.length)
    if fit.coupled:
        centre_strata(fit, target, fit.variance)
    for i in range(j):
        fit.reading[i * stride + j] = dot(fit.reading + i * stride, combination, j + 1)
        fit.rounding[j] = max(fit.rounding[j], fit.tolerance[i] * abs(fit.reading[i * stride + j]))
    squares = splat(0.0)
    for row in range(0, fit.length, LANES):
        squares += load(target + row) * load(target + row) * load(fit.mass + row)
    fit.columns[j], fit.squares[j] = address_of(target), total(squares)
    fit.rebased, fit.rebased_at[j], fit.has_gradient = True, fit.moments[j], False
    fit.meter.work += fit.length * (j + 8) // 8


@inlined
def is_spent(fit: Regression, j: int, residual: float, slight: float) -> bool:
    """Whether a column without curvature has nothing left to gain, or only so slight an amount.

    So it is under separation; but also beside a gross outlier, where the coefficient is finite.
    """
    slope, rounding = abs(fit.net_gradient[j]), fit.rounding[j]
    for i in range(j):  # a move along it moves these too
        rounding = max(rounding, fit.rounding[i] * abs(fit.inverse[j * fit.stride + i]))
    pivot = max(fit.pivots[j], fit.shift * fit.moments[j])
    return slope <= LAST_BITS * rounding * residual or slope * slope <= slight * pivot


@inlined
def sweep(fit: Regression, j: int) -> None:
    size, stride, inverse, row = fit.size, fit.stride, fit.inverse, fit.inverse + j * fit.stride
    scale = 1 / max(row[j], fit.shift * fit.moments[j] + NEGLIGIBLE)
    for c in range(0, size, LANES):
        store(fit.pivot_row + c, load(row + c))
        store(fit.scaled_row + c, load(row + c) * scale)
    fit.promise += fit.net_gradient[j] ** 2 * scale
    add_multiple(fit.net_gradient, -fit.net_gradient[j], fit.scaled_row, size)
    subtract_outer(inverse, inverse, fit.pivot_row, fit.scaled_row, stride, size, size)
    for c in range(0, size, LANES):
        store(row + c, put(load(fit.scaled_row + c), j - c, -scale))


@compiled
def invert(fit: Regression, may_rebase: bool, slight: float) -> bool:
    """Sweep every column but the level ones. Returns False if it replaced some instead."""
    size, stride, inverse, is_sound = fit.size, fit.stride, fit.inverse, True
    mean_variance = dot(fit.weights, fit.ones, fit.length) / fit.length
    residual = math.sqrt(dot(fit.residual, fit.residual, fit.length))
    copy(fit.net_gradient, fit.gradient, size)
    fit.promise, fit.has_level = 0.0, False
    for j in range(size):
        copy(inverse + j * stride, fit.hessian + j * stride, size)
    for j in range(size):
        if fit.meter.abandoned:
            return True
        for later in range(j, size if j == fit.given else j):
            fit.remainder[later] = inverse[later * (stride + 1)]
        row, moment = inverse + j * stride, fit.moments[j]
        fit.pivots[j], dust = row[j], (SURELY_ROUNDING * fit.rounding[j]) ** 2 * mean_variance
        is_level = max(row[j], fit.shift * moment) <= dust
        if not is_level and row[j] <= VANISHED * min(mean_variance, 1.0) * fit.squares[j]:
            is_level = is_spent(fit, j, residual, slight)
        # A slope that a change of the column within its tolerance could cause is no slope.
        fit.is_level[j] = is_level and abs(fit.net_gradient[j]) <= fit.rounding[j] * residual
        fit.has_level |= fit.is_level[j] > 0
        is_lost = may_rebase and row[j] < LOST * moment
        is_lost &= dust < moment < FALLEN * fit.rebased_at[j]
        if is_lost:
            rebase(fit, j, row)
            is_sound = False
        if is_lost or fit.is_level[j]:
            fill(row, size, 0.0)
        else:
            sweep(fit, j)
        for i in range(size):
            inverse[i * stride + j] = row[i]
    for i in range(size):
        for c in range(0, size, LANES):
            store(inverse + (i * stride + c), 0.0 - load(inverse + (i * stride + c)))
    fit.meter.work += size**3 // 6
    return is_sound


@compiled
def form_hessian(fit: Regression, damping: Row) -> None:
    """With each row's variance multiplied by its damping."""
    for row in range(0, fit.length, LANES):
        counts = if_below(NEGLIGIBLE, load(fit.variance + row), load(damping + row), 0.0)
        store(fit.damping + row, counts)
    slight = SPENT * fit.objective + 1e-3 * fit.exact_level + fit.blur
    for left in range(MOST_REBASINGS, -1, -1):
        curvature(fit, fit.hessian, fit.stride, fit.columns, fit.size, fit.damping)
        add_penalty(fit)
        find_gradient(fit)
        if invert(fit, left > 0, slight):
            break
    if fit.has_level:  # columns that are each spent may gain together
        promise = fit.promise
        invert(fit, False, 0.0)
        if not fit.promise > promise + TOGETHER * slight:
            invert(fit, False, slight)
    fit.drift = 0.0
