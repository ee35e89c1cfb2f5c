"""A family's own formulas on the rows of a regression. Each family's are compiled apart."""

from functools import cache
from types import FunctionType

from parsubset.compiled.columns import add_cross_products, clear
from parsubset.compiled.jit import callback
from parsubset.compiled.native import Indices, Row, address_of, call_at, compiled, inlined
from parsubset.compiled.simd import LANES, load, splat, store, total
from parsubset.compiled.vector_math import for_vectors
from parsubset.families.base import Family
from parsubset.families.risk_sets import risk_loss, subtract_means
from parsubset.fitting.state import Regression, open_fit

LOSS, INFORMATION, CHORDS = range(3)
row_formula, chord_formula = Family.row, Family.chord  # each family has its own in their place


def _apply(address: int, task: int) -> float:
    fit, losses = open_fit(address), splat(0.0)
    parameter = splat(fit.parameter)
    for row in range(0, fit.length if task == CHORDS else 0, LANES):
        y, known, eta = load(fit.y + row), load(fit.known + row), load(fit.eta + row)
        first_share, fall_rate, rise_rate = chord_formula(y, known, eta, parameter)
        store(fit.first_share + row, first_share)
        store(fit.fall_rate + row, fall_rate)
        store(fit.rise_rate + row, rise_rate)
    for row in range(0, 0 if task == CHORDS else fit.length, LANES):
        y, known, eta = load(fit.y + row), load(fit.known + row), load(fit.trial + row)
        loss, residual, variance, information = row_formula(y, known, eta, parameter)
        mass = load(fit.mass + row)
        losses += mass * loss
        store(fit.residual + row, mass * residual)
        store(fit.variance + row, mass * (variance if task == LOSS else information))
    return total(losses)


@cache
def formula_of(row: FunctionType, chord: FunctionType) -> int:
    """The address of `_apply`, compiled with these formulas."""
    own = {"row_formula": for_vectors(row), "chord_formula": for_vectors(chord)}
    twin = FunctionType(_apply.__code__, globals() | own)
    twin.__qualname__ = f"{row.__qualname__}.{chord.__qualname__}"
    return callback(twin)


@compiled
def deviance_at_trial(fit: Regression, task: int) -> float:
    """Also leaves the residuals there, and the variances or the expected information."""
    fit.meter.work += 4 * fit.length
    fit.has_gradient = False
    if fit.coupled:
        return 2 * risk_loss(fit.risk_sets, fit.trial, fit.residual, fit.variance)
    return 2 * call_at(fit.formula, address_of(fit), task)


@inlined
def find_chords(fit: Regression) -> None:
    """Those of risk sets never change."""
    if not fit.coupled:
        call_at(fit.formula, address_of(fit), CHORDS)


@compiled
def curvature(
    fit: Regression, matrix: Row, stride: int, columns: Indices, count: int, multipliers: Row
) -> None:
    """The Hessian of half the deviance in these columns, with each row's part multiplied."""
    for row in range(0, fit.length, LANES):
        store(fit.weights + row, load(fit.variance + row) * load(multipliers + row))
    clear(matrix, stride, count)
    add_cross_products(matrix, stride, columns, count, fit.weights, fit.length, fit.meter)
    for j in range(count):
        fit.moments[j] = matrix[j * (stride + 1)]
    if fit.coupled and not fit.meter.abandoned:
        subtract_means(fit.risk_sets, matrix, stride, columns, count, multipliers, fit.meter)
    fit.meter.work += fit.length * count * (count + 8) // 16
