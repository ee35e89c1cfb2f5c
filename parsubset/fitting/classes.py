"""The Hessian of a fit in which each of the sample's rows is a risk set of its classes.

A column is then a predictor times an output's loadings. So the block of two outputs is the
predictors' cross-products, weighted by the covariance of their loadings within each row.
"""

from parsubset.compiled.columns import add_cross_products, clear
from parsubset.compiled.native import Row, compiled, inlined, vectorised
from parsubset.compiled.rows import fill, row_at
from parsubset.compiled.simd import LANES, load, store
from parsubset.fitting.state import Regression

LEAST_WEIGHT = 1e-300


@inlined
def weigh_outputs(fit: Regression, one: int, other: int) -> None:
    """For each of the sample's rows, that covariance, and the first loadings' mean square."""
    classes = fit.outputs + 1
    left, right = fit.loadings + one * classes, fit.loadings + other * classes
    for row in range(fit.risk_sets.strata):
        weights, whole = fit.weights + row * classes, LEAST_WEIGHT
        product = square = 0.0
        for c in range(classes):
            whole += weights[c]
            square += weights[c] * left[c] ** 2
            for earlier in range(c):
                spread = (left[c] - left[earlier]) * (right[c] - right[earlier])
                product += weights[c] * weights[earlier] * spread
        fit.covariances[row], fit.mean_squares[row] = product / whole, square


@vectorised
def weighted_square(values: Row, weights: Row, count: int) -> float:
    whole = 0.0
    for row in range(count):
        whole += values[row] * values[row] * weights[row]
    return whole


@compiled
def curvature_by_classes(fit: Regression) -> None:
    """As `curvature` of the raw columns, which must have each predictor's outputs in turn."""
    outputs, rows, stride = fit.outputs, fit.risk_sets.strata, fit.stride
    count = fit.size // outputs
    for row in range(0, fit.length, LANES):
        store(fit.weights + row, load(fit.variance + row) * load(fit.damping + row))
    for j in range(fit.size):
        fill(fit.hessian + j * stride, fit.size, 0.0)
    for j in range(count):
        column, predictor = row_at(fit.raw[j * outputs]), row_at(fit.predictors[j])
        for row in range(rows):
            predictor[row] = column[row * (outputs + 1)] * (1 / fit.loadings[0])
    for one in range(outputs):
        for other in range(one + 1):
            weigh_outputs(fit, one, other)
            clear(fit.block, stride, count)
            add_cross_products(
                fit.block, stride, fit.predictors, count, fit.covariances, rows, fit.meter
            )
            for i in range(count):
                for j in range(count):
                    here, there = i * outputs + one, j * outputs + other
                    entry = fit.block[i * stride + j]
                    fit.hessian[here * stride + there] = fit.hessian[there * stride + here] = entry
        for j in range(count):
            predictor = row_at(fit.predictors[j])
            fit.moments[j * outputs + one] = weighted_square(predictor, fit.mean_squares, rows)
    fit.meter.work += rows * fit.size * (fit.size + 30) // 16
