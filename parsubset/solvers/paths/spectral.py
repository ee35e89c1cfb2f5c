"""Ridge and principal-component regression, both from one singular value decomposition."""

from typing import Any, NamedTuple

import numpy as np

from parsubset.arrays import Floats
from parsubset.data.design import Design
from parsubset.results.path import Path, exact, linear_path
from parsubset.solvers.paths import inputs
from parsubset.solvers.paths.scaling import Squares, orthogonal_squares
from parsubset.solvers.paths.trace import GRID_POINTS, checked_lambdas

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
        directions = directions[:, real] * (lengths > 0)[:, None]
        return cls(problem, directions, values[real], left[real] @ problem.targets[0])

    def coef(self, kept: Floats) -> Floats:
        """The fits that keep these shares [fit, direction] of least squares."""
        return (kept * self.scores / self.values) @ self.directions.T


def ridge(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    lambdas: Any = None,
    standardize: bool = True,
    exclude: Any = None,
    intercept: bool = True,
    weights: Any = None,
) -> Path:
    """Minimise RSS + λ·‖β‖². The table has each fit's `df` and `gcv`, and `best()` uses that.

    The parameters are those of `lasso`. The default λ run from almost no fit to almost least
    squares, and `plot()` draws the ridge trace.

    Examples
    --------
    >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
    >>> ridge(x, [3.1, 4.9, 7.0, 9.1, 10.9], lambdas=[5, 0]).table["df"].round(2).tolist()
    [0.98, 2.0]
    """
    design = inputs.read(X, y, data=data, exclude=exclude, intercept=intercept, weights=weights)
    spectrum = Spectrum.of(design, standardize)
    problem, n = spectrum.problem, spectrum.problem.n
    squares = n * spectrum.values**2
    if lambdas is None:
        largest, smallest = squares[[0, -1]] if len(squares) else (1, 1)
        lambdas = np.geomspace(largest * GRID_MARGIN, smallest / GRID_MARGIN, GRID_POINTS)
    lambdas = checked_lambdas(lambdas)
    kept = squares / (squares + lambdas[:, None])
    fits, df = exact(lambdas, spectrum.coef(kept)), kept.sum(axis=1)
    # Where the fit can interpolate, GCV would fall to zero with λ unless the intercept counted.
    room = n - df - (design.intercept and len(squares) >= n - 1)
    gcv = problem.rss(fits.coef) / np.where(room > 0, room, np.nan) ** 2
    return linear_path("Ridge", design, problem, fits, df=df, gcv=gcv)


def pcr(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    standardize: bool = True,
    exclude: Any = None,
    intercept: bool = True,
    weights: Any = None,
) -> Path:
    """Regress on the first 0, 1, 2, ... principal components.

    A fit's λ is the largest variance of a component that it leaves out. The table has the number
    of `components`, and their share of the `variance`. The parameters are those of `lasso`.

    Examples
    --------
    >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
    >>> pcr(x, [3.1, 4.9, 7.0, 9.1, 10.9]).table["components"].tolist()
    [0, 1, 2]
    """
    design = inputs.read(X, y, data=data, exclude=exclude, intercept=intercept, weights=weights)
    spectrum = Spectrum.of(design, standardize)
    variances = spectrum.values**2
    kept = np.tri(len(variances) + 1, len(variances), -1)
    fits = exact(np.append(variances, 0), spectrum.coef(kept))
    figures: dict[str, Any] = {
        "components": np.arange(len(kept)),
        "variance": kept @ (variances / variances.sum()),
    }
    return linear_path("Principal-component regression", design, spectrum.problem, fits, **figures)


def pilot(design: Design) -> Floats:
    """Standardised coefficients by least squares, or by GCV's ridge where that has many fits."""
    spectrum = Spectrum.of(design, standardize=True)
    spreads = spectrum.problem.scaling.spreads
    if len(spectrum.values) == np.count_nonzero(spreads):
        return spectrum.coef(np.ones(len(spectrum.values)))
    path = ridge(design)
    return path.slopes[path.best().row, :, 0] * spreads
