"""The one way to a model's coefficients and their covariance."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from parsubset.arrays import Ints
from parsubset.design.design import Design
from parsubset.errors import InputError
from parsubset.fitting.estimate import Estimate, Linear
from parsubset.fitting.squares import by_qr, penalised, with_effects


def fit(
    design: Design, models: Sequence[Ints], ridge: float = 0.0, profile: Any = None
) -> list[Estimate]:
    """Each model is its columns, which have full rank or a penalty. A `Profile` may know some."""
    if design.family.is_profiled:
        from parsubset.fitting.profile import profile_of  # imports Numba

        estimates = list(map((profile or profile_of(design, ridge)).estimate, models))
    elif design.response.groups:
        estimates = [
            with_effects(by_qr(design.reduction, columns, ridge), design.grouping.only(columns))
            for columns in models
        ]
    elif design.family.reduces and design.known_reduction:
        estimates = [by_qr(design.known_reduction, columns, ridge) for columns in models]
    else:
        from parsubset.fitting.by_newton import by_newton  # imports Numba

        estimates = by_newton(design, models, ridge)
    if design.is_whole and not (design.known_reduction and design.has_intercept):
        estimates = [
            one._replace(correlations=design.correlations(one.columns)) for one in estimates
        ]
    if design.response.is_robust and not ridge:
        return [_with_sandwich(design, estimate) for estimate in estimates]
    return estimates


def _with_sandwich(design: Design, estimate: Estimate) -> Estimate:
    sample = design.sample
    x = sample.columns(estimate.columns) - estimate.centre
    scores = design.family.fixed(estimate.parameters).scores(
        sample, Linear.of([estimate]).on(sample)[:, 0], x
    )
    scores /= estimate.parameters.get("residual_variance", 1.0)  # which such a root has already
    if sample.clusters is not None:
        scores = pd.DataFrame(scores).groupby(sample.clusters).sum().to_numpy()
        if len(scores) < 2:
            raise InputError("these rows have only one cluster, which gives no standard errors")
        scores = scores * _correction(design, estimate, len(scores)) ** 0.5
        estimate = estimate._replace(clusters=len(scores))
    middle = penalised(scores @ estimate.root, None)
    return estimate._replace(robust_root=estimate.root @ middle.T)


def _correction(design: Design, estimate: Estimate, clusters: int) -> float:
    """statsmodels' and Stata's."""
    if not design.family.corrects_clusters:
        return 1.0
    absorbed = design.reduction.absorbed if design.response.groups else 0
    room = design.n - estimate.slopes.size - len(estimate.levels) * design.intercept - absorbed
    return clusters / (clusters - 1) * (design.n - 1) / room if room > 0 else 0.0
