"""Least-angle regression (Efron, Hastie, Johnstone and Tibshirani, 2004)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.linalg import qr_delete, qr_insert, solve_triangular

from parsubset.arrays import Floats
from parsubset.errors import InputError
from parsubset.results.path import Path, exact, linear_path
from parsubset.solvers.paths import inputs
from parsubset.solvers.paths.scaling import orthogonal_squares
from parsubset.solvers.paths.spectral import Spectrum
from parsubset.solvers.paths.trace import checked_lambdas

STEPS_PER_COLUMN = 50  # real paths take two or three; more means that ties are cycling
FINISHED = 1e-13  # a λ this far below the first is the rounding of an exact fit
RATE_ROUNDING = 1e-12  # a correlation that closes on λ more slowly than this never meets it


def lars(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    lambdas: Any = None,
    variant: str = "lasso",
    sigma2: float | None = None,
    standardize: bool = True,
    exclude: Any = None,
    intercept: bool = True,
    weights: Any = None,
) -> Path:
    """Every knot of the least-angle path, with its `step`, `action`, `df` and `cp`.

    λ is the active columns' inner product with the residuals, where standardised columns have
    unit length. `best()` is the step of least Cp = RSS/σ² − n + 2·df.

    Parameters
    ----------
    lambdas : list of float, optional
        Report the path at these λ, and not at its knots.
    variant : {"lasso", "lar"}
        The lasso variant drops a coefficient that reaches zero.
    sigma2 : float, optional
        σ² for Cp. The default comes from least squares; if that leaves no residual, Cp is NaN.
        The other parameters are those of `lasso`.

    Examples
    --------
    >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
    >>> lars(x, [3.1, 4.9, 7.0, 9.1, 10.9]).table["action"].tolist()
    ['', '+x0', '+x1']
    """
    if variant not in ("lasso", "lar"):
        raise InputError(f"variant must be 'lasso' or 'lar', not {variant!r}")
    design = inputs.read(X, y, data=data, exclude=exclude, intercept=intercept, weights=weights)
    problem, tolerance = orthogonal_squares(design, standardize), design.reduction.tolerance
    lengths = problem.scaling.spreads / problem.scaling.scales
    steps = _knots(
        problem.columns, problem.targets[0], tolerance[:-1] * lengths, variant == "lasso"
    )
    knots, fitted, events = map(np.array, zip(*steps, strict=True))
    finished = knots[-1] == 0
    knots *= np.sqrt(problem.n) if standardize else problem.n
    figures: dict[str, Any] = {}
    if lambdas is None:
        names = design.encoding.names
        actions = [("+" if event > 0 else "-") + names[abs(event) - 1] for event in events[1:]]
        figures = {"step": np.arange(len(knots)), "action": ["", *actions]}
        fits = exact(knots, fitted)
    else:
        grid = checked_lambdas(lambdas)
        fits = exact(grid, np.array([np.interp(-grid, -knots, line) for line in fitted.T]).T)
    fits.converged[fits.lambdas <= knots[-1]] = finished
    if sigma2 is None:
        least = problem.rss(fitted[-1:, :, None])[0]
        room = problem.n - design.intercept - len(Spectrum.of(design, True).values)
        exact_fit = least <= (tolerance[-1] * design.reduction.scales[-1]) ** 2
        variance = np.nan if room < 1 or exact_fit else least / room
    else:
        variance = inputs.magnitude("sigma2", sigma2)
    figures["df"] = design.intercept + np.count_nonzero(fits.coef, axis=(1, 2))
    figures["cp"] = problem.rss(fits.coef) / variance - problem.n + 2 * figures["df"]
    return linear_path("LARS", design, problem, fits, **figures)


def _knots(
    columns: Floats, target: Floats, tolerance: Floats, drops: bool
) -> Iterator[tuple[float, Floats, int]]:
    """λ, β, and the event that began the step: ±(column + 1), for an entry or a drop.

    scikit-learn's "lar" can miss least squares once a coefficient has changed sign.
    """
    width, rows = columns.shape
    coef, signs, correlations = np.zeros(width), np.zeros(width), columns @ target
    lam = first = float(np.abs(correlations).max())
    yield lam, coef.copy(), 0
    active: list[int] = []
    q, r = np.eye(rows, order="F"), np.zeros((rows, 0))
    event = int(np.abs(correlations).argmax()) + 1
    for _ in range(STEPS_PER_COLUMN * min(width, rows) if lam else 0):
        column = abs(event) - 1
        if event > 0:
            q, r = qr_insert(q, r, columns[column], len(active), "col", check_finite=False)
            active.append(column)
            signs[column] = np.sign(correlations[column])
        else:
            q, r = qr_delete(q, r, active.index(column), 1, "col", check_finite=False)
            active.remove(column)
        size = len(active)
        half = solve_triangular(r[:size], signs[active], trans="T")
        direction, rates = solve_triangular(r[:size], half), columns @ (q[:, :size] @ half)
        # How far λ falls before each column ties with the active ones, or reaches zero.
        falls = np.minimum(
            _meeting(lam - correlations, 1 - rates), _meeting(lam + correlations, 1 + rates)
        )
        falls[active] = np.inf
        if drops:
            falls[active] = _meeting(coef[active] * signs[active], -direction * signs[active])
        while (fall := falls[column := int(falls.argmin())]) < lam - FINISHED * first:
            if (
                column in active
                or np.linalg.norm(columns[column] @ q[:, size:]) > tolerance[column]
            ):
                break
            falls[column] = np.inf  # it depends on the active columns
        else:
            fall = lam
        coef[active] += fall * direction
        lam -= fall
        leaves = bool(lam) and column in active
        if leaves:
            coef[column] = 0
        yield lam, coef.copy(), event
        if not lam:
            return
        correlations = columns @ (target - coef[active] @ columns[active])
        event = -(column + 1) if leaves else column + 1


def _meeting(distance: Floats, rate: Floats) -> Floats:
    never = np.full(len(rate), np.inf)
    return np.divide(np.maximum(distance, 0), rate, out=never, where=rate > RATE_ROUNDING)
