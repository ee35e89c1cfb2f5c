"""VPLasso (Xu and Luo, 2021): pcLasso on groups that are found from the data."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from parsubset.api.methods import method
from parsubset.api.paths import as_path
from parsubset.arrays import Floats
from parsubset.data.design import Design
from parsubset.options.paths import VpLasso
from parsubset.results.path import Path
from parsubset.results.sequence import Curve
from parsubset.selection.folds import Fold, at_random
from parsubset.selection.held_out import score
from parsubset.selection.resampling import IN_THIS_THREAD, over_samples
from parsubset.solvers.paths.clustering import find_groups
from parsubset.solvers.paths.components import Components


@method(VpLasso)
def vp_lasso(design: Design, options: VpLasso) -> Path:
    """pcLasso on the groups that `cluster_variables` finds, tuned by cross-validation.

    Each fold finds its own groups, and tries each `ratio`.

    Returns
    -------
    Path
        That of the best ratio. `best()` is its λ of least `cv_error`, and `settings` has the
        groups and the ratio.

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=(50, 7))
    >>> x = noise[:, [0, 1, 0, 1]] + noise[:, 2:6] / 5
    >>> vp_lasso(x, x[:, 0] + x[:, 2] + noise[:, 6], folds=3).settings["groups"].tolist()
    [0, 1, 0, 1]
    """
    folds, whole = (
        at_random(design, options.folds, options.seed),
        _paths(design, options, options.lambdas),
    )
    done, faults, interrupted = over_samples(
        partial(_errors, design, options, whole[0].lambdas), folds, "folds", IN_THIS_THREAD
    )
    if interrupted or faults:
        raise KeyboardInterrupt if interrupted else next(iter(faults.values()))
    curve = Curve.of(
        np.array(list(done.values())), np.array([design.mass[fold.test].sum() for fold in folds])
    )
    best = int(curve.error.min(axis=1).argmin())
    path, figures = whole[best], {"cv_error": curve.error[best], "cv_stderr": curve.stderr[best]}
    settings = {**path.settings, "ratio": float(np.ravel(options.ratio)[best])}
    return replace(path, figures={**path.figures, **figures}, settings=settings)


def _paths(design: Design, options: VpLasso, lambdas: Any) -> list[Path]:
    components = Components(
        design, find_groups(design, options.bootstraps, options.seed)[0], options.standardize
    )
    solutions = (
        components.solve(lambdas, ratio, None, options.threshold)
        for ratio in np.ravel(options.ratio).tolist()
    )
    return [as_path("VPLasso", design, options, solution) for solution in solutions]


def _errors(design: Design, options: VpLasso, lambdas: Floats, fold: Fold) -> list[Floats]:
    paths = _paths(design.take(fold.train), options, lambdas)
    return [score(path.fits, path.training.family, design, fold).errors for path in paths]
