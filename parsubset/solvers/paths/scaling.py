"""To the solvers' scale: centred, weighted to a total of 1, and standardised if asked."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from parsubset.arrays import Bools, Floats, Ints
from parsubset.data.rank import RAW_ROUNDING
from parsubset.design.design import Design
from parsubset.errors import InputError
from parsubset.solvers.paths.squares import compress

# Cross-products keep half the digits, so less than this of a column is rounding.
INCLUDED_ROUNDING = 1e-7
LENGTHS = (1e-70, 1e70)  # of a column: the solvers square products of two, which must fit a float


class Trace(NamedTuple):
    """Solutions on the solver's scale, in the order of `lambdas`."""

    lambdas: Floats
    coef: Floats  # [λ, predictor, output]
    intercept: Floats  # [λ, output]
    converged: Bools
    deviance: Any = None  # of a likelihood

    @classmethod
    def exact(cls, lambdas: Floats, coef: Floats) -> "Trace":
        """Fits [λ, predictor] that come from a formula, and so cannot fail to converge."""
        return cls(lambdas, coef[:, :, None], np.zeros((len(coef), 1)), np.ones(len(coef), bool))


class Solution(NamedTuple):
    """A path in the data's units."""

    lambdas: Floats
    slopes: Floats  # [λ, predictor, output]
    intercepts: Floats  # [λ, output]
    spreads: Floats
    converged: Bools
    figures: Mapping[str, Any]  # further columns of the table
    settings: Mapping[str, Any]


class Scaling(NamedTuple):
    """The way back to the data's units."""

    means: Floats  # of the predictors; zero without an intercept
    spreads: Floats  # their standard deviations, with divisor n; zero for a constant one
    scales: Floats  # what each was divided by
    offsets: Floats  # what was taken from each output
    total_weight: float

    def solution(self, fits: Trace, figures: Mapping[str, Any]) -> Solution:
        slopes = fits.coef / self.scales[:, None]
        intercepts = fits.intercept + self.offsets - self.means @ slopes
        return Solution(fits.lambdas, slopes, intercepts, self.spreads, fits.converged, figures, {})


class Squares(NamedTuple):
    """A least-squares problem: ‖targets − βᵀ·columns‖² is the mean squared residual.

    The included columns have been regressed out of all the others, and are zero themselves.
    """

    columns: Floats  # one row a predictor
    targets: Floats  # one row a response
    scaling: Scaling
    n: int
    total: float  # the mean square of the targets, before that
    included: Ints
    on_included: Floats  # [column and then response, included column]: those regressions
    included_rank: int

    @classmethod
    def of(cls, rows: Floats, scaling: Scaling, design: Design) -> "Squares":
        k = len(scaling.means)
        total = float((rows[k:] ** 2).sum())
        included = np.unique(np.array(design.rules.include, np.int64))
        regressions, rank = np.zeros((len(rows), 0)), 0
        if len(included):
            lengths = np.linalg.norm(rows, axis=1)
            units = np.where(lengths > 0, lengths, 1)[included]
            fit = np.linalg.lstsq(rows[included].T / units, rows.T, INCLUDED_ROUNDING)
            regressions, rank = fit[0].T / units, int(fit[2])
            rows = rows - regressions @ rows[included]
            rows[:k][np.linalg.norm(rows[:k], axis=1) <= INCLUDED_ROUNDING * lengths[:k]] = 0
        return cls(rows[:k], rows[k:], scaling, design.n, total, included, regressions, rank)

    @property
    def wide(self) -> bool:
        return self.n < len(self.columns)

    def limits(self, tolerance: float) -> Floats:
        """The violation of optimality allowed to each entry, whatever the data's units."""
        lengths = self.scaling.spreads / self.scaling.scales
        return np.repeat(tolerance * lengths * np.linalg.norm(self.targets), len(self.targets))

    def rss(self, coef: Floats) -> Floats:
        """The weighted RSS of each fit in coef[fit, predictor, output]."""
        used = coef.any(axis=(0, 2))
        fitted = np.tensordot(coef[:, used], self.columns[used], (1, 0))
        return ((self.targets - fitted) ** 2).sum(axis=(1, 2)) * self.scaling.total_weight

    def solution(self, fits: Trace, **figures: Any) -> Solution:
        """With RSS and R² before the method's own figures."""
        rss, k = self.rss(fits.coef), len(self.columns)
        if len(self.included):
            taken = np.einsum("ljo,ji->lio", fits.coef, self.on_included[:k])
            fits.coef[:, self.included] = self.on_included[k:].T - taken
        r2 = 1 - rss / (self.total * self.scaling.total_weight)
        r2[~fits.coef.any(axis=(1, 2))] = 0  # and not its rounding
        return self.scaling.solution(fits, {"rss": rss, "r2": r2, **figures})


def checked_lambdas(lambdas: Any) -> Floats:
    """A user's λ, or list of them, as an array."""
    return np.array(lambdas, dtype=float, ndmin=1)


def squares(design: Design, standardize: bool) -> Squares:
    """The problem by way of cross-products, which is fastest, and enough beside an l1 penalty."""
    if not design.in_memory:
        return orthogonal_squares(design, standardize)
    weights, k = design.sample.mass, design.x.shape[1]
    table, means = _centred(design, design.sample.shifted_y.reshape(len(weights), -1))
    if design.sample.weights is not None:
        table *= np.sqrt(weights)[:, None]
    spreads = _spreads(design, table, means)
    rows = compress(table)
    if not spreads[k:].any():
        raise design.response.constant(design.n, at_zero=not design.intercept, shifted=True)
    scales = _scales(spreads[:k], standardize)
    divisors = np.append(scales, np.ones(len(rows) - k)) * weights.sum() ** 0.5
    rows *= ((spreads > 0) / divisors)[:, None]
    scaling = Scaling(means[:k], spreads[:k], scales, means[k:], weights.sum())
    return Squares.of(rows, scaling, design)


def orthogonal_squares(design: Design, standardize: bool) -> Squares:
    """The problem from the search's R, for methods that go all the way to least squares."""
    reduction = design.reduction
    spreads = reduction.scales * reduction.r.any(axis=0) / np.sqrt(reduction.total_weight)
    scales = _scales(spreads[:-1], standardize)
    rows = np.ascontiguousarray((reduction.r * spreads / np.append(scales, 1)).T)
    means = reduction.means
    scaling = Scaling(means[:-1], spreads[:-1], scales, means[-1:], reduction.total_weight)
    return Squares.of(rows, scaling, design)


def scaled_rows(design: Design, standardize: bool, outputs: int) -> tuple[Floats, Scaling]:
    """The predictors row by row, for a likelihood."""
    weights = design.sample.mass
    x, means = _centred(design, np.zeros((len(weights), 0)))
    is_plain = (weights == 1).all()
    spreads = _spreads(design, x if is_plain else x * np.sqrt(weights)[:, None], means)
    scales = _scales(spreads, standardize)
    x *= (spreads > 0) / scales
    return x, Scaling(means, spreads, scales, np.zeros(outputs), weights.sum())


def _centred(design: Design, y: Floats) -> tuple[Floats, Floats]:
    """[X y] less its weighted means, and those."""
    x, weights = design.x, design.sample.mass
    n, k = x.shape
    by_column = x.flags.f_contiguous or n <= 2 * k
    table = np.empty((n, k + y.shape[1]), order="F" if by_column else "C")
    # Taking off the first row leaves no rounding of a large mean, and a constant exactly zero.
    first = np.append(x[0], y[0]) * design.intercept
    np.subtract(x, first[:k], out=table[:, :k])
    table[:, k:] = y - first[k:]
    shift = weights @ table / weights.sum() * design.intercept
    table -= shift
    return table, first + shift


def _spreads(design: Design, table: Floats, means: Floats) -> Floats:
    """The standard deviations, from the centred columns times the weights' roots."""
    with np.errstate(over="ignore"):
        lengths = np.sqrt(np.einsum("ij,ij->j", table, table))
    odd = np.flatnonzero((lengths < LENGTHS[0]) | (lengths > LENGTHS[1]))
    if len(odd := odd[table[:, odd].any(axis=0)]):
        name = (design.encoding.names + design.response.names)[odd[0]]
        raise InputError(f"column {name!r} is too large or small to square; rescale it")
    spreads = lengths / np.sqrt(design.sample.mass.sum())
    return np.where(spreads > RAW_ROUNDING * np.hypot(spreads, means), spreads, 0)


def _scales(spreads: Floats, standardize: bool) -> Floats:
    return np.where((spreads > 0) & bool(standardize), spreads, 1.0)
