"""Follow a solution down a grid of λ, with warm starts and the strong rule."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from parsubset.solvers.paths.glm import Likelihood
from parsubset.solvers.paths.scaling import Trace, checked_lambdas
from parsubset.solvers.paths.squares import LeastSquares

GRID_POINTS = 100
TALL_RANGE, WIDE_RANGE = 1e-4, 1e-2  # the default grid's last λ over its first
LONGEST_JUMP = 0.6  # a λ further below the last than this is approached in steps


def trace(loss: LeastSquares | Likelihood, lambdas: Any, wide: bool) -> Trace:
    """Solve at each λ, or on the default grid if `lambdas` is None."""
    penalty, slope = loss.penalty, loss.slope()
    previous = top = penalty.lambda_max(slope)
    if lambdas is None:
        grid = (top or 1.0) * np.geomspace(1, WIDE_RANGE if wide else TALL_RANGE, GRID_POINTS)
    else:
        grid = checked_lambdas(lambdas)
    coef = np.zeros((len(grid), len(slope)))
    intercept = np.zeros((len(grid), len(loss.intercept)))
    converged = np.ones(len(grid), bool)
    deviance = np.zeros(len(grid)) if isinstance(loss, Likelihood) else None
    sparse = bool(penalty.l1 or penalty.weights.any())
    for index in np.argsort(-grid):
        for lam in _approach(previous, grid[index], top * TALL_RANGE):
            if sparse and lam >= top:
                continue
            # The strong rule guesses that a slope changes no faster than λ does.
            missed = penalty.entering(slope, max(2 * lam - previous, 0.0))
            working = penalty.entering(loss.coef, 0.0)
            while True:
                working |= missed
                converged[index] = loss.minimise(lam, working)
                slope = loss.slope()
                missed = penalty.entering(slope, lam) & ~working
                if not missed.any():
                    break
            previous = lam
        coef[index], intercept[index] = loss.coef, loss.intercept
        if deviance is not None:
            deviance[index] = loss.deviance()  # type: ignore[union-attr]
    return Trace(grid, coef.reshape(len(grid), -1, loss.outputs), intercept, converged, deviance)


def _approach(start: float, end: float, floor: float) -> Iterator[float]:
    while (start := start * LONGEST_JUMP) > max(end, floor):
        yield start
    yield float(end)
