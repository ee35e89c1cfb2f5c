"""The dual point of Newton's step, which bounds a fit from below whether or not it has converged.

Each mean moves by its weight in the Hessian times the step's change of η. That meets the score
equations but for rounding, which a second, tiny move repairs. docs/algorithm.md has the proof.
"""

import math

from parsubset.compiled.native import Row, compiled, inlined
from parsubset.compiled.rows import combine, dot, fill, row_at
from parsubset.compiled.simd import (
    LANES,
    absolute,
    if_below,
    larger,
    largest,
    load,
    root,
    smaller,
    splat,
    store,
    total,
)
from parsubset.fitting.hessian import NEGLIGIBLE
from parsubset.fitting.loss import find_chords
from parsubset.fitting.state import Regression

ROUNDING = 1e-13  # of an objective, as a share
# While rounding moves the Hessian by less than this share, the true inverse is within twice ours.
TRUSTED = 0.25
# A rough bound on the repair spares a pass over the columns, if its square is below the first share
# of the objective, and it moves no η by the second number.
SLIGHT, SLIGHT_SWAY = 1e-16, 1e-3


@compiled
def share_of_step(fit: Regression, sway: float) -> float:
    """The greatest share of itself by which any mean falls or rises, if η is this far off too."""
    most = greatest = splat(0.0)
    drifted = math.exp(min(fit.drift, 100.0))
    for row in range(0, fit.length, LANES):
        if fit.coupled:
            multiplier, off = load(fit.damping + row) * drifted, splat(sway)
        else:  # no row's leverage is above 1
            off = smaller(fit.slip / root(larger(load(fit.weights + row), NEGLIGIBLE)), sway)
            multiplier = load(fit.weights + row) / larger(load(fit.variance + row), NEGLIGIBLE**2)
        store(fit.multipliers + row, multiplier)
        rate = larger(load(fit.fall_rate + row), load(fit.rise_rate + row))
        most = larger(multiplier * rate * (absolute(load(fit.direction + row)) + off), most)
        greatest = larger(multiplier, greatest)
    fit.greatest_multiplier = max(largest(greatest), 1.0)
    if not fit.coupled:
        return largest(most)
    farthest = splat(0.0)  # a risk set's mean moves too
    for row in range(0, fit.length, LANES):
        move = absolute(load(fit.direction + row))
        farthest = larger(if_below(0.0, load(fit.damping + row), move, 0.0), farthest)
    return largest(most) + (largest(farthest) + sway) * largest(greatest)


@compiled
def add_errors(fit: Regression, direction: Row, target: Row, scale: float) -> bool:
    """Add how far the Hessian times a direction is from its target, `scale` times.

    The equation of a level column cannot be repaired. If it is off by more than a part of what
    the column's rounding could cause, nothing is added, and this returns False.
    """
    product, size, terms = fit.pivot_row, fit.size, 0.0
    combine(product, direction, fit.hessian, fit.stride, size, size)
    for j in range(size):
        if fit.is_level[j] and not scale * abs(product[j] - target[j]) <= fit.errors[j]:
            return False
        terms += math.sqrt(fit.moments[j]) * abs(direction[j])
    for j in range(size):
        error = abs(product[j] - target[j])
        rounding = fit.shift * math.sqrt(fit.moments[j]) * terms
        fit.errors[j] += -scale * error if fit.is_level[j] else scale * (error + rounding)
    return True


@compiled
def start_errors(fit: Regression) -> bool:
    """Those of Newton's step. For a level column, `errors` holds the allowance that is left."""
    fill(fit.errors, fit.size, 0.0)
    residual = math.sqrt(dot(fit.residual, fit.residual, fit.length))
    for j in range(fit.size):
        if fit.is_level[j]:
            fit.errors[j] = 2 * fit.rounding[j] * residual
    return add_errors(fit, fit.step, fit.gradient, 1.0)


@inlined
def size_of_terms(fit: Regression, j: int) -> float:
    """Of column j's gradient. Leaves its peak among the rows that can move in `sway`."""
    column, sizes, peaks = row_at(fit.columns[j]), splat(0.0), splat(0.0)
    for row in range(0, fit.length, LANES):
        size = absolute(load(column + row))
        means = splat(0.0) if fit.quadratic else load(fit.variance + row)
        sizes += size * (absolute(load(fit.residual + row)) + means)
        peaks = larger(if_below(0.0, load(fit.damping + row), size, 0.0), peaks)
    fit.sway = largest(peaks)
    return total(sizes)


@inlined
def size_by_weights(fit: Regression) -> float:
    """As `size_of_terms`, by Cauchy's inequality, for any column whose moment is 1."""
    squares, most = splat(0.0), splat(0.0)
    for row in range(0, fit.length, LANES):
        means = splat(0.0) if fit.quadratic else load(fit.variance + row)
        size, inverse = absolute(load(fit.residual + row)) + means, 1.0 / load(fit.weights + row)
        squares += if_below(0.0, size, size * size * inverse, 0.0)
        most = larger(if_below(0.0, load(fit.damping + row), inverse, 0.0), most)
    fit.sway = math.sqrt(largest(most))
    return math.sqrt(total(squares))


@compiled
def repair(fit: Regression) -> bool:
    """Bound the move that makes up for `errors`. Returns False if the inverse is in doubt."""
    slip = leverage = inflation = 0.0
    for j in range(fit.size):
        variance = 0.0 if fit.is_level[j] else fit.inverse[j * (fit.stride + 1)]
        slip += math.sqrt(variance) * fit.errors[j] if variance else 0.0
        leverage += math.sqrt(variance * fit.moments[j])
        inflation += variance * fit.moments[j]
    rough = slip + fit.shift * size_by_weights(fit) * leverage
    if rough * rough < SLIGHT * fit.objective and rough * leverage * fit.sway < SLIGHT_SWAY:
        slip, leverage = rough, leverage * fit.sway
    else:
        leverage = 0.0
        for j in range(fit.size):
            if not fit.is_level[j]:
                deviation = math.sqrt(fit.inverse[j * (fit.stride + 1)])
                slip += deviation * fit.shift * size_of_terms(fit, j)
                leverage += deviation * fit.sway
        fit.meter.work += fit.length * fit.size // 4
    fit.slip, fit.sway = 2 * slip, 2 * slip * leverage
    return inflation * fit.shift < TRUSTED and fit.sway < math.inf


@compiled
def raise_floor(fit: Regression) -> None:
    """While no mean moves by over the share a < 1, the divergence is below 1 + a quadratics."""
    if not (start_errors(fit) and repair(fit)):
        return
    find_chords(fit)
    share, distance = share_of_step(fit, fit.sway), math.sqrt(abs(fit.decrement)) + 2 * fit.slip
    divergence = (1 + share) * fit.greatest_multiplier * distance**2
    if share < 1 and divergence < math.inf:
        fit.dual = fit.objective * (1 - ROUNDING) - divergence - fit.exact_level
        fit.floor, fit.distance = max(fit.floor, fit.dual), distance


@inlined
def slope_error(fit: Regression) -> float:
    """How far a column's product with the residuals can be from that at the latest dual point."""
    greatest = splat(0.0)
    for row in range(0, fit.length, LANES):
        greatest = larger(load(fit.weights + row) / load(fit.mass + row), greatest)
    return fit.distance * math.sqrt(2 * largest(greatest))
