"""Least-angle regression (Efron, Hastie, Johnstone and Tibshirani, 2004)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.linalg import qr_delete, qr_insert, solve_triangular

from parsubset.arrays import Floats
from parsubset.design.design import Design
from parsubset.options.paths import Lars
from parsubset.solvers.paths.scaling import Solution, Trace, checked_lambdas, orthogonal_squares
from parsubset.solvers.paths.spectral import Spectrum

STEPS_PER_COLUMN = 50  # real paths take two or three; more means that ties are cycling
FINISHED = 1e-13  # a λ this far below the first is the rounding of an exact fit
RATE_ROUNDING = 1e-12  # a correlation that closes on λ more slowly than this never meets it


def lars(design: Design, options: Lars) -> Solution:
    problem = orthogonal_squares(design, options.standardize)
    lengths = problem.scaling.spreads / problem.scaling.scales
    tolerance = design.reduction.tolerance[:-1] * lengths
    steps = _knots(problem.columns, problem.targets[0], tolerance, options.variant == "lasso")
    knots, fitted, events = map(np.array, zip(*steps, strict=True))
    finished = knots[-1] == 0
    knots *= np.sqrt(problem.n) if options.standardize else problem.n

    figures: dict[str, Any] = {}
    if options.lambdas is None:
        names = design.encoding.names
        actions = [("+" if event > 0 else "-") + names[abs(event) - 1] for event in events[1:]]
        figures = {"step": np.arange(len(knots)), "action": ["", *actions]}
        fits = Trace.exact(knots, fitted)
    else:
        grid = checked_lambdas(options.lambdas)
        fits = Trace.exact(grid, np.array([np.interp(-grid, -knots, line) for line in fitted.T]).T)
    fits.converged[fits.lambdas <= knots[-1]] = finished

    unpenalised = design.intercept + problem.included_rank
    least_rss = problem.rss(fitted[-1:, :, None])[0]
    variance = options.sigma2 or _variance(design, least_rss, unpenalised)
    figures["df"] = unpenalised + np.count_nonzero(fits.coef, axis=(1, 2))
    figures["cp"] = problem.rss(fits.coef) / variance - problem.n + 2 * figures["df"]
    return problem.solution(fits, **figures)


def _variance(design: Design, least_rss: float, unpenalised: int) -> float:
    """σ² by least squares; NaN if that leaves no residual."""
    room = design.n - unpenalised - len(Spectrum.of(design, True).values)
    is_exact = least_rss <= design.reduction.exact_level * design.reduction.scales[-1] ** 2
    return np.nan if room < 1 or is_exact else least_rss / room


def _knots(
    columns: Floats, target: Floats, tolerance: Floats, drops: bool
) -> Iterator[tuple[float, Floats, int]]:
    """λ, β, and the event that began the step: ±(column + 1), for an entry or a drop.

    scikit-learn's "lar" can miss least squares once a coefficient has changed sign.
    """
    width, rows = columns.shape
    coef, signs = np.zeros(width), np.zeros(width)
    correlations = columns @ target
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
        direction = solve_triangular(r[:size], half)
        rates = columns @ (q[:, :size] @ half)
        # How far λ falls before each column ties with the active ones, or reaches zero.
        falls = np.minimum(
            _meeting(lam - correlations, 1 - rates), _meeting(lam + correlations, 1 + rates)
        )
        falls[active] = np.inf
        if drops:
            falls[active] = _meeting(coef[active] * signs[active], -direction * signs[active])
        while (fall := falls[column := int(falls.argmin())]) < lam - FINISHED * first:
            remainder = np.linalg.norm(columns[column] @ q[:, size:])
            if column in active or remainder > tolerance[column]:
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
