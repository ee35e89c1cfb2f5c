"""The lasso and elastic net for every family, and the adaptive lasso."""

from typing import Any

import numpy as np

from parsubset.data.design import Design
from parsubset.errors import InputError
from parsubset.families import families
from parsubset.results.path import Path, assemble, linear_path
from parsubset.solvers.paths import inputs
from parsubset.solvers.paths.glm import Likelihood
from parsubset.solvers.paths.penalty import Penalty
from parsubset.solvers.paths.scaling import constant_response, row_weights, scaled_rows, squares
from parsubset.solvers.paths.spectral import pilot
from parsubset.solvers.paths.squares import LeastSquares
from parsubset.solvers.paths.trace import checked_lambdas, trace

# The violation of optimality allowed, as a correlation between a column and the residuals. Exact
# steps land far inside it. Much less would be below the rounding of collinear fits.
TOLERANCE = 1e-10
LIKELIHOOD_TOLERANCE = 1e-9


def lasso(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    lambdas: Any = None,
    l1_ratio: float = 1.0,
    family: str = "gaussian",
    grouped: bool = False,
    standardize: bool = True,
    exclude: Any = None,
    intercept: bool = True,
    weights: Any = None,
) -> Path:
    """Minimise the mean loss + λ·Σ[α·|βⱼ| + (1 − α)·βⱼ²/2], where α is `l1_ratio`.

    Parameters
    ----------
    X, y, data, exclude, intercept, weights
        As for `best_subsets`.
    lambdas : list of float, optional
        The default is 100 values, log-spaced down from the least that zeroes every coefficient.
    l1_ratio : float
        1 is the lasso, 0 ridge, and anything between an elastic net.
    family : {"gaussian", "binomial", "poisson", "multinomial", "mgaussian"}
        The Gaussian loss is RSS/(2n). "mgaussian" takes a y of several columns.
    grouped : bool
        For "multinomial": a predictor enters for all classes or none, as in "mgaussian".
    standardize : bool
        Penalise the coefficients of standardised columns. Results are in the data's units.

    Examples
    --------
    >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4], [6, 2]]
    >>> path = lasso(x, ["no", "no", "no", "yes", "yes", "yes"], family="binomial", lambdas=0.1)
    >>> path.model(0).predict([[1, 6], [6, 1]], kind="class").tolist()
    ['no', 'yes']
    """
    kind, alpha = families.named(family), inputs.share("l1_ratio", l1_ratio)
    if grouped and family not in ("multinomial", "mgaussian"):
        raise InputError("grouped is for family='multinomial'; for groups of columns, group_lasso")
    design = inputs.read(
        X, y, kind, data=data, exclude=exclude, intercept=intercept, weights=weights
    )
    method, k = "Lasso" if alpha == 1 else "Elastic net", len(design.encoding.names)
    penalty = Penalty(alpha, 1 - alpha)
    if grouped or family == "mgaussian":
        outputs = len(inputs.response(design, kind)[1])
        penalty = Penalty(0.0, 1 - alpha, np.repeat(np.arange(k), outputs), np.full(k, alpha))
    if not kind.linear:
        return _likelihood_path(method, design, kind, penalty, lambdas, standardize)
    problem = squares(design, standardize)
    loss = LeastSquares(problem.columns, problem.targets, penalty, problem.limits(TOLERANCE))
    return linear_path(method, design, problem, trace(loss, lambdas, problem.wide), kind)


def _likelihood_path(
    method: str,
    design: Design,
    family: families.Family,
    penalty: Penalty,
    lambdas: Any,
    standardize: bool,
) -> Path:
    y, outputs = inputs.response(design, family)
    if (y == y[0]).all():
        raise constant_response(design)
    if family.name == "multinomial" and len(outputs) > max(len(y) / 2, 2):
        raise InputError(
            f"the response has {len(outputs)} classes in {len(y)} rows, so most cannot be learnt; "
            "for a measurement, use family='gaussian'"
        )
    if not y.any(axis=0).all():
        raise InputError(f"no row has the class {outputs[y.any(axis=0).argmin()]!r}")
    if lambdas is not None and not checked_lambdas(lambdas).all():
        raise InputError(f"lambdas must be positive: at 0 a {family.name} fit may not exist")
    x, scaling = scaled_rows(design, standardize, y.shape[1])
    weights = row_weights(design) / scaling.total_weight
    size = np.sqrt((weights @ y**2).sum())
    limits = np.repeat(LIKELIHOOD_TOLERANCE * size * scaling.spreads / scaling.scales, y.shape[1])
    loss = Likelihood(x, y, weights, design.intercept, family, penalty, limits)
    null = weights @ family.deviance(y, loss.eta)
    fits = trace(loss, lambdas, wide=len(x) < x.shape[1])
    pairs = zip(fits.coef, fits.intercept, strict=True)
    deviance = np.array([weights @ family.deviance(y, x @ coef + shift) for coef, shift in pairs])
    figures = {"deviance": deviance * scaling.total_weight, "explained": 1 - deviance / null}
    return assemble(method, design, scaling, fits, figures, family, outputs)


def adaptive_lasso(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    lambdas: Any = None,
    gamma: float = 1.0,
    standardize: bool = True,
    exclude: Any = None,
    intercept: bool = True,
    weights: Any = None,
) -> Path:
    """Minimise RSS/(2n) + λ·Σ wⱼ·|βⱼ|, where wⱼ ∝ |bⱼ|^−γ has mean 1.

    b is the standardised least-squares fit, or GCV's ridge fit where that is undetermined.

    Parameters
    ----------
    gamma : float
        γ. The other parameters are those of `lasso`.

    Examples
    --------
    >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
    >>> adaptive_lasso(x, [3.1, 4.9, 7.0, 9.1, 10.9], lambdas=0.1).model(0).predictors
    ('x0',)
    """
    gamma = inputs.magnitude("gamma", gamma)
    design = inputs.read(X, y, data=data, exclude=exclude, intercept=intercept, weights=weights)
    first = np.abs(pilot(design))
    strength = (first / (first.max() or 1)) ** gamma
    # A pilot coefficient that is only rounding is zero: its weight would swamp the mean.
    strength[first <= TOLERANCE * first.max()] = 0
    if strength.any():
        strength *= np.mean(1 / strength[strength > 0])
    problem = squares(design, standardize)
    columns, limits = problem.columns * strength[:, None], problem.limits(TOLERANCE) * strength
    fits = trace(
        LeastSquares(columns, problem.targets, Penalty(1.0), limits), lambdas, problem.wide
    )
    fits = fits._replace(coef=fits.coef * strength[:, None])
    return linear_path("Adaptive lasso", design, problem, fits)
