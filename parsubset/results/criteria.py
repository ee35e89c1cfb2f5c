"""The criteria that compare models of different sizes, as R computes them.

Throughout, `rss` is in R's units, where y has unit length; n counts the rows of positive weight
and p the coefficients, the intercept among them.
"""

import numpy as np
from scipy.linalg import lapack

from parsubset.arrays import Floats, Ints
from parsubset.data import rank
from parsubset.data.reduce import Reduction
from parsubset.errors import InputError
from parsubset.search.standings import Ranking

LABELS = {"aic": "AIC", "aicc": "AICc", "bic": "BIC", "cp": "Cp", "adj_r2": "adjusted R²"}
# exp() overflows beyond this, which only AICc reaches, a few columns short of saturation.
LARGEST_EXPONENT = 700.0


def check_name(criterion: str) -> None:
    """Refuse anything but the name of a criterion."""
    if not isinstance(criterion, str) or criterion not in LABELS:
        raise InputError(f"unknown criterion {criterion!r}; choose from {', '.join(LABELS)}")


def rounding_level(reduction: Reduction) -> float:
    """The RSS at or below which a fit is exact."""
    return float(reduction.tolerance[-1] ** 2)


def settled(rss: Floats, reduction: Reduction) -> Floats:
    """RSS with exact fits at zero, so that rounding never tells them apart."""
    return np.where(rss <= rounding_level(reduction), 0.0, rss)


def full_variance(reduction: Reduction) -> float:
    """σ̂² from all the candidates, or NaN where they leave no residual."""
    r, tolerance = reduction.r, reduction.tolerance
    k, room = r.shape[1] - 1, reduction.n - reduction.intercept
    basis = rank.basis(r, tolerance)
    size = len(basis)
    if size >= room:
        return np.nan
    triangle = r if size == k else lapack.dgeqrf(r[:, [*basis, k]])[0]
    rss = triangle[size, size] ** 2
    return rss / (room - size) if rss > rounding_level(reduction) else np.nan


def _positive(values: Ints) -> Floats:
    return np.where(values > 0, values, np.nan)


def _penalties(p: Ints, n: int) -> dict[str, Floats]:
    """What each information criterion adds to −2·log-likelihood. The variance is a parameter."""
    parameters = p + 1.0
    aic = 2 * parameters
    return {"aic": aic, "aicc": aic * n / _positive(n - p - 2), "bic": np.log(n) * parameters}


def figures(sizes: Ints, rss: Floats, reduction: Reduction, variance: float) -> dict[str, Floats]:
    """The table's columns from `rss` to `bic`, in the data's units. `variance` is Cp's σ̂²."""
    n, p, scale = reduction.n, sizes + reduction.intercept, reduction.scales[-1]
    rss = settled(rss, reduction)
    constant = n * (np.log(2 * np.pi / n) + 2 * np.log(scale) + 1) - reduction.log_weights
    with np.errstate(divide="ignore"):
        deviance = n * np.log(rss) + constant
    r2 = np.where(sizes > 0, 1 - rss, 0.0)
    return {
        "rss": rss * scale**2,
        "r2": r2,
        "adj_r2": 1 - (1 - r2) * (n - reduction.intercept) / _positive(n - p),
        "cp": rss / variance - n + 2 * p,
        **{name: deviance + penalty for name, penalty in _penalties(p, n).items()},
    }


def ranking(criterion: str, reduction: Reduction) -> Ranking:
    """A function of size and RSS that orders models as the criterion does.

    Raise each RSS to `rounding_level` first: the smallest of several exact fits then wins.
    """
    check_name(criterion)
    n, p = reduction.n, np.arange(reduction.r.shape[1]) + reduction.intercept
    offset: Floats = np.zeros(len(p))
    if criterion == "cp":
        if np.isnan(variance := full_variance(reduction)):
            raise InputError(
                "Cp needs the residual variance of the model with every candidate, and that "
                "model fits exactly; choose another criterion"
            )
        factor, offset = np.full(len(p), 1 / variance), 2 * p.astype(float)
    elif criterion == "adj_r2":
        factor = 1 / _positive(n - p)
    else:
        factor = np.exp(np.minimum(_penalties(p, n)[criterion] / n, LARGEST_EXPONENT))
    undefined = np.isnan(factor) | (p >= n)
    return Ranking(np.where(undefined, 1.0, factor), np.where(undefined, np.inf, offset))


def scores(criterion: str, sizes: Ints, rss: Floats, reduction: Reduction) -> Floats:
    """Each model's place by the criterion: smaller is better, and infinite is out of the race."""
    factor, offset = ranking(criterion, reduction)
    values = factor[sizes] * np.maximum(rss, rounding_level(reduction)) + offset[sizes]
    if np.isinf(values).all():
        raise InputError(
            f"{LABELS[criterion]} is undefined for every model in the table, since "
            f"{reduction.n} rows leave too few residual degrees of freedom; search smaller sizes"
        )
    return values
