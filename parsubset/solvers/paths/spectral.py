"""Ridge and principal-component regression, both from one singular value decomposition."""

from typing import Any, NamedTuple

import numpy as np

from parsubset.arrays import Floats
from parsubset.design.design import Design
from parsubset.solvers.paths.scaling import (
    Solution,
    Squares,
    Trace,
    checked_lambdas,
    orthogonal_squares,
)
from parsubset.solvers.paths.trace import GRID_POINTS

GRID_MARGIN = 1e3  # the default grid runs this far past the largest and smallest d²


class Spectrum(NamedTuple):
    """X = U·diag(d)·Vᵀ on the solvers' scale, without the directions that are only rounding."""

    problem: Squares
    directions: Floats  # V
    values: Floats  # d, decreasing
    scores: Floats  # Uᵀy

    @classmethod
    def of(cls, design: Design, standardize: bool) -> "Spectrum":
        problem = orthogonal_squares(design, standardize)
        directions, values, left = np.linalg.svd(problem.columns, full_matrices=False)
        lengths = problem.scaling.spreads / problem.scaling.scales
        rounding = np.linalg.norm(directions.T * lengths * design.reduction.tolerance[:-1], axis=1)
        real = values > np.maximum(rounding, np.finfo(float).eps * values[0])
        directions = directions[:, real] * problem.columns.any(axis=1, keepdims=True)
        return cls(problem, directions, values[real], left[real] @ problem.targets[0])

    def coef(self, kept: Floats) -> Floats:
        """The fits that keep these shares [fit, direction] of least squares."""
        return (kept * self.scores / self.values) @ self.directions.T


def ridge(design: Design, standardize: bool, lambdas: Any) -> Solution:
    spectrum = Spectrum.of(design, standardize)
    problem, n = spectrum.problem, spectrum.problem.n
    squares = n * spectrum.values**2
    if lambdas is None:
        largest, smallest = squares[[0, -1]] if len(squares) else (1, 1)
        lambdas = np.geomspace(largest * GRID_MARGIN, smallest / GRID_MARGIN, GRID_POINTS)
    lambdas = checked_lambdas(lambdas)
    kept = squares / (squares + lambdas[:, None])
    fits = Trace.exact(lambdas, spectrum.coef(kept))
    df = kept.sum(axis=1) + problem.included_rank
    # Where the fit can interpolate, GCV would fall to zero with λ unless the intercept counted.
    room = n - df - (design.intercept and len(squares) + problem.included_rank >= n - 1)
    gcv = problem.rss(fits.coef) / np.where(room > 0, room, np.nan) ** 2
    return problem.solution(fits, df=df, gcv=gcv)


def pcr(design: Design, standardize: bool) -> Solution:
    spectrum = Spectrum.of(design, standardize)
    variances = spectrum.values**2
    kept = np.tri(len(variances) + 1, len(variances), -1)
    fits = Trace.exact(np.append(variances, 0), spectrum.coef(kept))
    figures: dict[str, Any] = {
        "components": np.arange(len(kept)),
        "variance": kept @ (variances / variances.sum()),
    }
    return spectrum.problem.solution(fits, **figures)


def pilot(design: Design) -> Floats:
    """Standardised coefficients by least squares, or by GCV's ridge where that has many fits."""
    spectrum = Spectrum.of(design, standardize=True)
    if len(spectrum.values) == spectrum.problem.columns.any(axis=1).sum():
        return spectrum.coef(np.ones(len(spectrum.values)))
    path = ridge(design, True, None)
    return path.slopes[np.nanargmin(path.figures["gcv"]), :, 0] * path.spreads
