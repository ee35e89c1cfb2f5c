"""A fit in the data's units, and the linear predictors of several."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from parsubset.arrays import Bools, Floats, Ints
from parsubset.data.sample import Sample


class Estimate(NamedTuple):
    """η = levels + (x − centre)·slopes. Coefficients are counted in that order, row by row."""

    columns: Ints
    centre: Floats
    spread: Floats  # the columns' standard deviations about that
    levels: Floats  # one of 0 stands for no intercept
    slopes: Floats  # [column, output]
    root: Floats  # root·rootᵀ is the coefficients' covariance at a dispersion of 1
    loss: float  # without any penalty, in the solver's units
    df: float  # the number of columns, or less under a penalty
    pearson: float  # Pearson's χ², in the solver's units
    infinite: Bools  # of the intercepts and slopes: the likelihood has no maximum in these
    robust_root: Floats | None = None  # the same as `root` for a sandwich, whatever the dispersion
    clusters: int = 0  # how many that sandwich has, if its rows are in any
    correlations: Floats | None = None  # of the columns, unless the design's R has them
    parameters: dict[str, float] = {}  # noqa: RUF012  (those that it estimated beside these)
    effects: tuple[Floats, ...] = ()  # for each factor of the groups, what its levels add to η

    def penalty(self, ridge: float) -> float:
        """That of a single output, in a likelihood solver's units."""
        return ridge * float(np.square(self.slopes[:, 0] * self.spread).sum())


class Linear(NamedTuple):
    """Some models' linear predictors. Centring keeps digits that an intercept would cancel."""

    columns: Ints  # those that any of the models has
    centre: Floats
    levels: Floats  # [model, output]
    slopes: Floats  # [model, column, output]
    parameters: dict[str, Floats] = {}  # noqa: RUF012  ([model, 1])
    effects: tuple[Floats, ...] = ()  # [model, level]

    @classmethod
    def of(cls, estimates: Sequence[Estimate]) -> "Linear":
        columns = np.unique(np.concatenate([one.columns for one in estimates]))
        centre = np.zeros(len(columns))
        slopes = np.zeros((len(estimates), len(columns), estimates[0].slopes.shape[1]))
        for own, estimate in zip(slopes, estimates, strict=True):
            places = np.searchsorted(columns, estimate.columns)
            centre[places], own[places] = estimate.centre, estimate.slopes
        levels = np.array([one.levels for one in estimates])
        parameters = {
            name: np.array([[one.parameters[name]] for one in estimates])
            for name in estimates[0].parameters
        }
        effects = map(np.array, zip(*(one.effects for one in estimates), strict=True))
        return cls(columns, centre, levels, slopes, parameters, tuple(effects))

    @property
    def intercepts(self) -> Floats:
        return self.levels - self.centre @ self.slopes

    def mixed(self, shares: Floats) -> "Linear":
        """One model, whose η is the models' weighted sum."""
        levels, slopes, *effects = (
            np.tensordot(shares, part, 1)[None]
            for part in (self.levels, self.slopes, *self.effects)
        )
        return Linear(self.columns, self.centre, levels, slopes, effects=tuple(effects))

    def at(self, x: Floats, offset: Floats | None = None, groups: Ints | None = None) -> Floats:
        """η [row, model, output] from those columns. A gap spoils only the models that use it."""
        gaps = np.isnan(x)
        eta = np.tensordot(np.where(gaps, 0, x - self.centre), self.slopes, (1, 1)) + self.levels
        for place, effects in enumerate(self.effects if groups is not None else ()):
            codes = groups[:, place]  # type: ignore[index]
            is_known = (codes >= 0) & (codes < effects.shape[1])  # another has the mean effect
            eta[is_known] += effects.T[codes[is_known], :, None]
        if gaps.any():
            eta[gaps @ self.slopes.any(axis=2).T] = np.nan
        return eta if offset is None else eta + offset[:, None, None]

    def on(self, sample: Sample, rows: Ints | slice = slice(None)) -> Floats:
        """η for rows of a sample."""
        offset = None if sample.offset is None else sample.offset[rows]
        groups = None if sample.groups is None else sample.groups[rows]
        return self.at(sample.columns(self.columns, rows), offset, groups)
