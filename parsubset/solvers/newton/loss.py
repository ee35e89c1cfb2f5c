"""The families' own formulas, on the rows of a regression."""

from parsubset.compiled.columns import add_cross_products, clear
from parsubset.compiled.native import Indices, Row, compiled
from parsubset.compiled.simd import LANES, load, splat, store, total
from parsubset.compiled.vector_math import for_vectors
from parsubset.families import exponential
from parsubset.families.risk_sets import cox_loss, subtract_means
from parsubset.solvers.newton.state import BINOMIAL, COX, POISSON, Regression

gaussian_row = for_vectors(exponential.gaussian_row)
binomial_row = for_vectors(exponential.binomial_row)
poisson_row = for_vectors(exponential.poisson_row)


@compiled
def deviance_at(fit: Regression, eta: Row) -> float:
    """Also leaves the residuals and the variances there."""
    fit.search.work += 4 * fit.length
    if fit.family == COX:
        return 2 * cox_loss(fit.risk_sets, eta, fit.residual, fit.variance)
    losses = splat(0.0)
    for row in range(0, fit.length, LANES):
        y = load(fit.y + row)
        saturated = load(fit.saturated + row)
        here = load(eta + row)
        mass = load(fit.mass + row)
        if fit.family == BINOMIAL:
            loss, residual, variance = binomial_row(y, saturated, here)
            store(fit.chance + row, y - residual)
        elif fit.family == POISSON:
            loss, residual, variance = poisson_row(y, saturated, here)
        else:
            loss, residual, variance = gaussian_row(y, saturated, here)
        losses += mass * loss
        store(fit.residual + row, mass * residual)
        store(fit.variance + row, mass * variance)
    return 2 * total(losses)


@compiled
def curvature(
    fit: Regression, matrix: Row, stride: int, columns: Indices, count: int, multipliers: Row
) -> None:
    """The Hessian of half the deviance in these columns, with each row's part multiplied."""
    for row in range(0, fit.length, LANES):
        store(fit.weights + row, load(fit.variance + row) * load(multipliers + row))
    clear(matrix, stride, count)
    add_cross_products(matrix, stride, columns, count, fit.weights, fit.length)
    if fit.family == COX:
        subtract_means(fit.risk_sets, matrix, stride, columns, count, multipliers)
    fit.search.work += fit.length * count * (count + 8) // 16
