"""Least squares on rows in groups, whose effects are absorbed or random."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from parsubset.arrays import Floats, Ints
from parsubset.data.grouping import project
from parsubset.data.response import Response
from parsubset.data.sample import Sample
from parsubset.errors import InputError
from parsubset.families.base import Predictor
from parsubset.families.gaussian import Gaussian


class Absorbed(Gaussian):
    name = "absorbed"
    has_intercept = False

    def scores(self, sample: Sample, eta: Floats, x: Floats) -> Floats:
        assert sample.groups is not None
        return super().scores(sample, eta, project(sample.groups, sample.mass, x).residuals)

    def held_out(self, sample: Sample, train: Ints, test: Ints, eta: Predictor) -> Floats:
        """A level without training rows has no effect to predict by, so its own rows fit one."""
        assert sample.groups is not None
        codes, mass = sample.groups[test], sample.mass[test]
        errors = sample.y[test, None] - eta(test)[:, :, 0]
        is_new = np.column_stack([*map(np.isin, codes.T, sample.groups[train].T)]) == 0
        if (rows := is_new.any(axis=1)).any():
            codes = np.where(is_new, codes + 1, 0)[rows]
            errors[rows] = project(codes, mass[rows], errors[rows]).residuals
        return mass[:, None] * errors**2

    def twin(self, sample: Sample, response: Response, x: Any, options: dict[str, Any]) -> Any:
        raise InputError("statsmodels cannot absorb factors; for clustered errors, use cluster_by")


class RandomIntercept(Gaussian):
    """Its parameter t is the residual variance over that of the intercepts. The loss is the
    penalised RSS, times the n-th root of the determinant that t gives."""

    name = "mixed"
    title = "maximum likelihood, with a random intercept"
    loss_name = "deviance"
    linear = reduces = estimates_dispersion = False
    is_profiled = True
    extra_parameters = 2
    least_parameter = 1e-12

    def check(self, sample: Sample, response: Response) -> None:
        super().check(sample, response)
        count, name = len(np.unique(self._codes(sample))), response.groups[0].label
        if count in (1, sample.n):
            state = (
                f"only one group in the {sample.n:,} rows used" if count == 1 else "one row a group"
            )
            raise InputError(
                f"{name!r} has {state}, so a random intercept has no variance to estimate"
            )
        if not pd.Series(sample.shifted_y).groupby(self._codes(sample)).nunique().gt(1).any():
            raise InputError(
                f"{response.name!r} does not vary within any group of {name!r}; fit one row a "
                "group, without the random intercept"
            )

    def named(self, value: float, variance: float) -> dict[str, float]:
        parts = {"group_variance": variance / value, "residual_variance": variance}
        return parts | {"icc": 1 / (1 + value)}

    def shared_loss(self, sample: Sample) -> Callable[[float], tuple[float, float]]:
        """The logarithm of that determinant."""
        totals, counts = np.unique(
            np.bincount(self._codes(sample), sample.mass), return_counts=True
        )
        return lambda t: (
            float(counts @ np.log1p(totals / t)),
            -float(counts @ (totals / t / (totals + t))),
        )

    def twin(self, sample: Sample, response: Response, x: Any, options: dict[str, Any]) -> Any:
        import statsmodels.api as sm

        if sample.weights is not None:
            raise InputError("statsmodels has no mixed model with weights")
        options = dict(options)
        if options.pop("cov_type", "nonrobust") != "nonrobust":
            raise InputError(
                "statsmodels has no robust errors for a mixed model; the summary has those of "
                "cluster_by, and cov_type='nonrobust' gives its plain fit"
            )
        y = pd.Series(sample.shifted_y, x.index, name=response.name)
        usual = {"reml": False, "method": "powell"}  # its gradients stall near a variance of 0
        return sm.MixedLM(y, x, self._codes(sample)).fit(**usual | options)

    def _codes(self, sample: Sample) -> Ints:
        assert sample.groups is not None
        return sample.groups[:, 0]
