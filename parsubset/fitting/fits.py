"""The one way to a model's coefficients and their covariance."""

from collections.abc import Sequence
from typing import Any

from parsubset.arrays import Ints
from parsubset.design.design import Design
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
    if design.response.sampling and not ridge:
        return [_with_sandwich(design, estimate) for estimate in estimates]
    return estimates


def _with_sandwich(design: Design, estimate: Estimate) -> Estimate:
    sample = design.sample
    x = sample.columns(estimate.columns) - estimate.centre
    scores = design.family.fixed(estimate.parameters).scores(
        sample, Linear.of([estimate]).on(sample)[:, 0], x
    )
    middle = penalised(scores @ estimate.root, None)
    return estimate._replace(robust_root=estimate.root @ middle.T)
