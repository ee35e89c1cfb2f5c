"""Methods for groups of predictors: the (sparse) group lasso, pcLasso and VPLasso."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from parsubset.arrays import Floats, Ints
from parsubset.data.design import Design
from parsubset.errors import InputError
from parsubset.results.path import Path, linear_path
from parsubset.selection.folds import Curve, deal, path_errors, split
from parsubset.solvers.paths import inputs
from parsubset.solvers.paths.clustering import BOOTSTRAPS, find_groups
from parsubset.solvers.paths.elastic_net import TOLERANCE
from parsubset.solvers.paths.penalty import Penalty
from parsubset.solvers.paths.scaling import squares
from parsubset.solvers.paths.squares import LeastSquares
from parsubset.solvers.paths.trace import trace

RATIO = 0.95  # pcLasso's, where neither it nor θ is given
RATIOS = (1.0, 0.95, 0.9, 0.75, 0.5, 0.25)  # those that VPLasso tries; a tie goes to the lasso
EQUAL_VARIANCES = 1e-10  # two leading variances that differ by less than this share are equal
MOST_PAIRS = 10**8  # of columns in the same group, each of which takes memory


def group_lasso(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    groups: Any = None,
    lambdas: Any = None,
    l1_ratio: float = 0.0,
    standardize: bool = False,
    tol: float = 1e-8,
    exclude: Any = None,
    intercept: bool = True,
    weights: Any = None,
) -> Path:
    """Minimise RSS/(2n) + λ·[α·‖β‖₁ + (1 − α)·Σ √m_g·‖β_g‖₂], where group g has m_g columns.

    Parameters
    ----------
    groups : list
        One label a column, or lists of columns. Unless labels say otherwise a factor is a group,
        and any other column stands alone.
    l1_ratio : float
        α. Above 0 this is the sparse group lasso, for which 0.95 is usual.
    tol : float
        The violation of optimality allowed, as a share of sd(column)·sd(y). The other parameters
        are those of `lasso`.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(30, 4))
    >>> group_lasso(x, x[:, 0], groups=["a", "b", "a", "b"], lambdas=0.1).model(0).predictors
    ('x0', 'x2')
    """
    alpha, tol = inputs.share("l1_ratio", l1_ratio), inputs.magnitude("tol", tol)
    given = {"data": data, "exclude": exclude, "intercept": intercept, "weights": weights}
    design, labels = inputs.read_grouped(X, y, groups, **given)
    problem, penalty = squares(design, standardize), Penalty(1.0)
    if alpha < 1 and labels.max() + 1 < len(labels):
        penalty = Penalty(alpha, 0.0, labels, (1 - alpha) * np.sqrt(_sizes(labels)))
    loss = LeastSquares(problem.columns, problem.targets, penalty, problem.limits(tol))
    method = "Sparse group lasso" if alpha else "Group lasso"
    path = linear_path(method, design, problem, trace(loss, lambdas, problem.wide))
    return replace(path, settings={"groups": pd.Series(labels, design.encoding.names)})


def pc_lasso(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    groups: Any = None,
    lambdas: Any = None,
    ratio: float | None = None,
    theta: float | None = None,
    standardize: bool = False,
    exclude: Any = None,
    intercept: bool = True,
    weights: Any = None,
) -> Path:
    """Minimise (RSS + θ·Σ β_gᵀ(d_g²·I − X_gᵀX_g)β_g)/(2n) + λ·‖β‖₁.

    d_g is the largest singular value of group g, so each group is drawn to its first principal
    component.

    Parameters
    ----------
    groups : list
        As for `group_lasso`, but the default is one group of all the columns.
    ratio : float
        How much of a second component is kept beside a first, in (0, 1]; 1 is the lasso. The
        default is 0.95.
    theta : float
        θ itself, in place of `ratio`. The other parameters are those of `lasso`.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(30, 4))
    >>> pc_lasso(x, x[:, 0], groups=[0, 0, 1, 1], ratio=1).settings["theta"]
    0.0
    """
    if ratio is not None and theta is not None:
        raise InputError("give ratio or theta, not both: each sets the other")
    ratio = inputs.share("ratio", RATIO if ratio is None else ratio, positive=True)
    if theta is not None:
        theta = inputs.magnitude("theta", theta, positive=False)
    given = {"data": data, "exclude": exclude, "intercept": intercept, "weights": weights}
    design, labels = inputs.read_grouped(X, y, groups, **given)
    labels = labels * (groups is not None)
    return _Components(design, labels, standardize).path("pcLasso", lambdas, ratio, theta)


def vp_lasso(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    lambdas: Any = None,
    ratio: Any = RATIOS,
    threshold: float = 1e-6,
    folds: int = 10,
    bootstraps: int = BOOTSTRAPS,
    seed: int = 0,
    standardize: bool = False,
    exclude: Any = None,
    intercept: bool = True,
    weights: Any = None,
) -> Path:
    """pcLasso on the groups that `cluster_variables` finds, tuned by cross-validation.

    Each fold finds its own groups. The path is that of the best ratio, `best()` is its λ of least
    `cv_error`, and `settings` has the groups and the ratio.

    Parameters
    ----------
    ratio : float or list of float
        The values of `pc_lasso`'s ratio to choose from.
    threshold : float
        A standardised coefficient, β·sd(column)/sd(y), below this is set to zero.
    folds, bootstraps, seed : int
        For the tuning and the clustering. The other parameters are those of `lasso`.

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=(50, 7))
    >>> x = noise[:, [0, 1, 0, 1]] + noise[:, 2:6] / 5
    >>> vp_lasso(x, x[:, 0] + x[:, 2] + noise[:, 6], folds=3).settings["groups"].tolist()
    [0, 1, 0, 1]
    """
    listed = ratio if pd.api.types.is_list_like(ratio) and len(ratio) else [ratio]
    ratios = [inputs.share("ratio", value, positive=True) for value in listed]
    threshold = inputs.magnitude("threshold", threshold, positive=False)
    bootstraps = inputs.count("bootstraps", bootstraps, 1)
    design = inputs.read(X, y, data=data, exclude=exclude, intercept=intercept, weights=weights)
    parts = split(deal(design, folds, seed))

    def paths(rows: Design, grid: Any) -> list[Path]:
        components = _Components(rows, find_groups(rows, bootstraps, seed)[0], standardize)
        return [components.path("VPLasso", grid, value, None, threshold) for value in ratios]

    whole = paths(design, lambdas)
    errors = [
        [
            path_errors(path, design.take(test))
            for path in paths(design.take(train), whole[0].lambdas)
        ]
        for train, test in parts
    ]
    curve = Curve.of(design, parts, np.array(errors))
    best = int(curve.error.min(axis=1).argmin())
    figures = {"cv_error": curve.error[best], "cv_stderr": curve.stderr[best]}
    path = whole[best]
    settings = {**path.settings, "ratio": ratios[best]}
    return replace(path, figures={**path.figures, **figures}, settings=settings)


class _Components:
    """pcLasso's quadratic penalty for one design and its groups."""

    def __init__(self, design: Design, labels: Ints, standardize: bool) -> None:
        self.design, self.labels, self.problem = design, labels, squares(design, standardize)
        order = np.argsort(labels, kind="stable")
        blocks, self.odds = [], []
        for members in np.split(order, np.cumsum(_sizes(labels))[:-1]):
            part = self.problem.columns[members]
            variances: Floats = np.append(np.linalg.svd(part, compute_uv=False) ** 2, 0)
            first, second = variances[:2]
            blocks.append(first * np.eye(len(part)) - part @ part.T)
            if len(part) > 1 and first - second > EQUAL_VARIANCES * first:
                self.odds.append(second / (first - second))
        back = np.argsort(order)
        self.matrix = sparse.block_diag([*map(sparse.coo_array, blocks)], "csr")[back][:, back]

    def path(
        self, method: str, lambdas: Any, ratio: float, theta: float | None, threshold: float = 0.0
    ) -> Path:
        if theta is None:
            theta = float(np.mean(self.odds or 0)) * (1 - ratio) / ratio
        problem, extra = self.problem, theta * self.matrix if theta else None
        limits = problem.limits(TOLERANCE)
        loss = LeastSquares(problem.columns, problem.targets, Penalty(1.0), limits, extra)
        fits = trace(loss, lambdas, problem.wide)
        units = problem.scaling.spreads / problem.scaling.scales / np.linalg.norm(problem.targets)
        fits.coef[np.abs(fits.coef) * units[:, None] < threshold] = 0
        settings = {"theta": theta, "groups": pd.Series(self.labels, self.design.encoding.names)}
        return replace(linear_path(method, self.design, problem, fits), settings=settings)


def _sizes(labels: Ints) -> Ints:
    sizes = np.bincount(labels)
    if sizes @ sizes > MOST_PAIRS:
        raise InputError(f"a group of {sizes.max():,} columns is too large; give smaller groups")
    return sizes
