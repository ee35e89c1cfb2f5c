"""The lasso, the elastic net, and the adaptive and group lassos, for every family."""

from typing import Any

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.design.design import Design
from parsubset.errors import InputError
from parsubset.fitting.rows import FitRows
from parsubset.options.paths import AdaptiveLasso, GroupLasso, Lasso
from parsubset.solvers.paths.glm import Likelihood
from parsubset.solvers.paths.penalty import Penalty, group_sizes
from parsubset.solvers.paths.scaling import Solution, checked_lambdas, scaled_rows, squares
from parsubset.solvers.paths.spectral import pilot
from parsubset.solvers.paths.squares import LeastSquares
from parsubset.solvers.paths.trace import trace

# The violation of optimality allowed, as a correlation between a column and the residuals. Exact
# steps land far inside it. Much less would be below the rounding of collinear fits.
TOLERANCE = 1e-10
LIKELIHOOD_TOLERANCE = 1e-9
# A likelihood's pilot has this ridge, which is as good as none. If a standardised coefficient then
# passes the second value the classes are separated, and it gets a real one.
FAINT_RIDGE, SEPARATED = 1e-9, 10.0
# That one, over columns for each row: a prior variance of 4 for the linear predictor.
PILOT_RIDGE = 0.25


def elastic_net(design: Design, options: Lasso) -> Solution:
    alpha, k = options.l1_ratio, len(design.encoding.names)
    penalty, outputs = Penalty(alpha, 1 - alpha), len(design.family.outputs(design.response))
    if options.grouped or (design.family.linear and outputs > 1):
        labels = np.repeat(np.arange(k), outputs)
        penalty = Penalty(0.0, 1 - alpha, labels, np.full(k, alpha))
    return solve(design, penalty, options.lambdas, options.standardize, options.tol)


def adaptive(design: Design, options: AdaptiveLasso) -> Solution:
    first = np.abs(pilot(design) if design.family.linear else _likelihood_pilot(design))
    first[list(design.rules.include)] = 0
    strength = (first / (first.max() or 1)) ** options.gamma
    # A pilot coefficient that is only rounding is zero: its weight would swamp the mean.
    strength[first <= TOLERANCE * first.max()] = 0
    if strength.any():
        strength *= np.mean(1 / strength[strength > 0])
    lambdas, standardize = options.lambdas, options.standardize
    return solve(design, Penalty(1.0), lambdas, standardize, strength=strength)


def group_lasso(design: Design, options: GroupLasso, labels: Ints) -> Solution:
    alpha, penalty = options.l1_ratio, Penalty(1.0)
    if alpha < 1 and labels.max() + 1 < len(labels):
        included = np.bincount(labels[list(design.rules.include)], minlength=labels.max() + 1)
        penalised = group_sizes(labels) - included
        penalty = Penalty(alpha, 0.0, labels, (1 - alpha) * np.sqrt(penalised.clip(1)))
    solution = solve(design, penalty, options.lambdas, options.standardize, options.tol)
    return solution._replace(settings={"groups": labels})


def solve(
    design: Design,
    penalty: Penalty,
    lambdas: Any,
    standardize: bool,
    tolerance: float | None = None,
    strength: Floats | None = None,
) -> Solution:
    """The path of a penalty. A column's penalty is divided by its `strength`."""
    strength = np.ones(len(design.encoding.names)) if strength is None else strength
    if not design.family.linear:
        return _likelihood_path(design, penalty, lambdas, standardize, tolerance, strength)
    problem = squares(design, standardize)
    limits = problem.limits(tolerance or TOLERANCE) * np.repeat(strength, len(problem.targets))
    columns = problem.columns if (strength == 1).all() else problem.columns * strength[:, None]
    fits = trace(LeastSquares(columns, problem.targets, penalty, limits), lambdas, problem.wide)
    fits.coef[:] *= strength[:, None]
    return problem.solution(fits)


def _likelihood_path(
    design: Design,
    penalty: Penalty,
    lambdas: Any,
    standardize: bool,
    tolerance: float | None,
    strength: Floats,
) -> Solution:
    design.family.check(design.sample, design.response)
    if lambdas is not None and not checked_lambdas(lambdas).all():
        raise InputError(f"lambdas must be positive: at 0 a {design.family.name} fit may not exist")
    outputs, included = len(design.family.outputs(design.response)), list(design.rules.include)
    x, scaling = scaled_rows(design, standardize, outputs)
    lead = int(design.has_intercept)
    free = np.column_stack([np.ones((design.n, lead)), x[:, included]])
    x[:, included] = 0
    if (strength != 1).any():
        x *= strength
    rows, tolerance = FitRows.of(design), tolerance or LIKELIHOOD_TOLERANCE
    units = np.repeat(scaling.spreads / scaling.scales * strength * rows.layout.slope_unit, outputs)
    null = Likelihood(x[:, :0], free[:, :lead], rows, Penalty(1.0), tolerance, units[:0]).deviance()
    loss = Likelihood(x, free, rows, penalty, tolerance, units)
    fits = trace(loss, lambdas, wide=design.n < x.shape[1])

    unpenalised = fits.intercept.reshape(len(fits.lambdas), -1, outputs)
    fits.coef[:] *= strength[:, None]
    fits.coef[:, included] = unpenalised[:, lead:]
    figures = {"deviance": fits.deviance, "explained": 1 - fits.deviance / null}
    solution = scaling.solution(fits._replace(intercept=unpenalised[:, :lead].sum(axis=1)), figures)
    if outputs > 1:
        solution.intercepts[:] -= solution.intercepts.mean(axis=1, keepdims=True)
    return solution


def _likelihood_pilot(design: Design) -> Floats:
    """Standardised coefficients by maximum likelihood, or with a ridge where that has no fit."""

    def fit(ridge: float) -> tuple[Floats, bool]:
        found = solve(design, Penalty(0.0, 1.0), ridge, standardize=True)
        return found.slopes[0, :, 0] * found.spreads, found.converged[0]

    k = len(design.encoding.names)
    if 2 * k < design.family.sample_size(design.sample):
        coef, converged = fit(FAINT_RIDGE)
        if converged and abs(coef).max() < SEPARATED:
            return coef
    return fit(PILOT_RIDGE * k / design.n)[0]
