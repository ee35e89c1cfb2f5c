"""VPLasso (Xu and Luo, 2021): pcLasso on groups that are found from the data."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from parsubset.api.methods import method
from parsubset.api.paths import as_path
from parsubset.arrays import Floats
from parsubset.design.design import Design
from parsubset.options.paths import VpLasso
from parsubset.results.path import Path
from parsubset.results.sequence import Curve
from parsubset.selection.folds import Fold, at_random
from parsubset.selection.held_out import fold_weights, mean_losses
from parsubset.selection.resampling import IN_THIS_THREAD, over_samples
from parsubset.solvers.paths.clustering import find_groups
from parsubset.solvers.paths.components import Components


@method(VpLasso, needs_rows=True)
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
    folds = at_random(design, options.folds, options.seed)
    paths = _paths(design, options, options.lambdas)
    task = partial(_errors, design, options, paths[0].lambdas)
    done, faults, interrupted = over_samples(task, folds, "folds", IN_THIS_THREAD)
    if interrupted:
        raise KeyboardInterrupt
    for fault in faults.values():
        raise fault
    curve = Curve.of(np.array(list(done.values())), fold_weights(design, folds))  # [ratio, λ]
    best = int(curve.error.min(axis=1).argmin())
    path = paths[best]
    figures = {**path._figures, "cv_error": curve.error[best], "cv_stderr": curve.stderr[best]}
    settings = {**path.settings, "ratio": float(np.ravel(options.ratio)[best])}
    return replace(path, _figures=figures, settings=settings)


def _paths(design: Design, options: VpLasso, lambdas: Any) -> list[Path]:
    """One for each ratio."""
    labels, _ = find_groups(design, options.bootstraps, options.seed)
    components = Components(design, labels, options.standardize)
    ratios = np.ravel(options.ratio).tolist()
    solutions = (components.solve(lambdas, ratio, None, options.threshold) for ratio in ratios)
    return [as_path("VPLasso", design, options, solution) for solution in solutions]


def _errors(design: Design, options: VpLasso, lambdas: Floats, fold: Fold) -> list[Floats]:
    paths = _paths(design.take(fold.train), options, lambdas)
    return [mean_losses(path._linear(), design, fold) for path in paths]
