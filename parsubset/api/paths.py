"""The penalised methods. Each takes its data as `best_subsets` does, and returns a `Path`."""

import numpy as np
import pandas as pd

from parsubset.api.methods import method
from parsubset.api.reading import group_labels
from parsubset.design.design import Design
from parsubset.fitting.estimate import Linear
from parsubset.io.messages import warn
from parsubset.options import paths as kinds
from parsubset.results.path import Path
from parsubset.solvers.paths import elastic_net, least_angle, spectral
from parsubset.solvers.paths.components import RATIO, Components
from parsubset.solvers.paths.scaling import Solution


@method(kinds.Lasso)
def lasso(design: Design, options: kinds.Lasso) -> Path:
    """Minimise the mean loss + λ·Σ[α·|βⱼ| + (1 − α)·βⱼ²/2], where α is `l1_ratio`.

    The Gaussian loss is RSS/(2n). "mgaussian" takes a y of several columns.

    Returns
    -------
    Path
        The fit at each λ.

    Examples
    --------
    >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4], [6, 2]]
    >>> path = lasso(x, ["no", "no", "no", "yes", "yes", "yes"], family="binomial", lambdas=0.1)
    >>> path.model(0).predict([[1, 6], [6, 1]], kind="class").tolist()
    ['no', 'yes']
    """
    solution = elastic_net.elastic_net(design, options)
    return as_path("Lasso" if options.l1_ratio == 1 else "Elastic net", design, options, solution)


@method(kinds.AdaptiveLasso)
def adaptive_lasso(design: Design, options: kinds.AdaptiveLasso) -> Path:
    """Minimise the mean loss + λ·Σ wⱼ·|βⱼ|, where wⱼ ∝ |bⱼ|^−γ has mean 1.

    b is the standardised fit without a penalty, or a ridge fit where that is undetermined.

    Returns
    -------
    Path
        The fit at each λ.

    Examples
    --------
    >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
    >>> adaptive_lasso(x, [3.1, 4.9, 7.0, 9.1, 10.9], lambdas=0.1).model(0).predictors
    ('x0',)
    """
    solution = elastic_net.adaptive(design, options)
    return as_path("Adaptive lasso", design, options, solution)


@method(kinds.GroupLasso)
def group_lasso(design: Design, options: kinds.GroupLasso) -> Path:
    """Minimise the mean loss + λ·[α·‖β‖₁ + (1 − α)·Σ √m_g·‖β_g‖₂], where group g has m_g columns.

    `groups` is lists of columns, or one label a column. Unless labels say otherwise a factor is a
    group. An `l1_ratio` α above 0 gives the sparse group lasso, for which 0.95 is usual.

    Returns
    -------
    Path
        The fit at each λ, with each column's group in `settings`.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(30, 4))
    >>> group_lasso(x, x[:, 0], groups=["a", "b", "a", "b"], lambdas=0.1).model(0).predictors
    ('x0', 'x2')
    """
    solution = elastic_net.group_lasso(design, options, group_labels(design))
    name = "Sparse group lasso" if options.l1_ratio else "Group lasso"
    return as_path(name, design, options, solution)


@method(kinds.PcLasso)
def pc_lasso(design: Design, options: kinds.PcLasso) -> Path:
    """Minimise (RSS + θ·Σ β_gᵀ(d_g²·I − X_gᵀX_g)β_g)/(2n) + λ·‖β‖₁.

    d_g is the largest singular value of group g, so each group is drawn to its first principal
    component. By default there is one group, and `ratio` is 0.95.

    Returns
    -------
    Path
        The fit at each λ, with `theta` and the groups in `settings`.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(30, 4))
    >>> pc_lasso(x, x[:, 0], groups=[0, 0, 1, 1], ratio=1).settings["theta"]
    0.0
    """
    labels = group_labels(design)
    if options.groups is None:
        labels = np.zeros_like(labels)
    components = Components(design, labels, options.standardize)
    solution = components.solve(options.lambdas, options.ratio or RATIO, options.theta)
    return as_path("pcLasso", design, options, solution)


@method(kinds.Lars)
def lars(design: Design, options: kinds.Lars) -> Path:
    """Every knot of the least-angle path, or its fits at `lambdas`.

    λ is the active columns' inner product with the residuals, where standardised columns have
    unit length.

    Returns
    -------
    Path
        With each knot's `step`, `action`, `df` and `cp`. `best()` is the step of least
        Cp = RSS/σ² − n + 2·df, which is NaN if least squares leaves no residual.

    Examples
    --------
    >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
    >>> lars(x, [3.1, 4.9, 7.0, 9.1, 10.9]).table["action"].tolist()
    ['', '+x0', '+x1']
    """
    return as_path("LARS", design, options, least_angle.lars(design, options))


@method(kinds.Ridge)
def ridge(design: Design, options: kinds.Ridge) -> Path:
    """Minimise RSS + λ·‖β‖². The default λ run from almost no fit to almost least squares.

    Returns
    -------
    Path
        With each fit's `df` and `gcv`, which `best()` uses. `plot()` draws the ridge trace.

    Examples
    --------
    >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
    >>> ridge(x, [3.1, 4.9, 7.0, 9.1, 10.9], lambdas=[5, 0]).table["df"].round(2).tolist()
    [0.98, 2.0]
    """
    solution = spectral.ridge(design, options.standardize, options.lambdas)
    return as_path("Ridge", design, options, solution)


@method(kinds.Pcr)
def pcr(design: Design, options: kinds.Pcr) -> Path:
    """Regress on the first 0, 1, 2, ... principal components.

    Returns
    -------
    Path
        With the number of `components`, and their share of the `variance`. A fit's λ is the
        largest variance of a component that it leaves out.

    Examples
    --------
    >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
    >>> pcr(x, [3.1, 4.9, 7.0, 9.1, 10.9]).table["components"].tolist()
    [0, 1, 2]
    """
    solution = spectral.pcr(design, options.standardize)
    return as_path("Principal-component regression", design, options, solution)


def as_path(name: str, design: Design, options: kinds.Penalised, solution: Solution) -> Path:
    """A solver's answer as a result. Only the columns that some fit uses are kept."""
    lambdas, slopes, intercepts, spreads, converged, figures, settings = solution
    if len(failed := lambdas[~converged]):
        warn(
            f"{name} did not converge at {len(failed)} λ, the largest {failed.max():.3g}; see "
            "`converged` in its table",
            RuntimeWarning,
        )
    if "groups" in settings:
        settings = {**settings, "groups": pd.Series(settings["groups"], design.encoding.names)}
    used = np.flatnonzero(slopes.any(axis=(0, 2)))
    fits = Linear(used, np.zeros(len(used)), intercepts, slopes[:, used])
    return Path(
        design.snapshot(used[:0], 0),
        name,
        lambdas,
        fits,
        spreads[used],
        converged,
        figures,
        settings,
    )
