"""To the solvers' scale: centred, weighted to a total of 1, and standardised if asked."""

from typing import NamedTuple

import numpy as np

from parsubset.arrays import Floats
from parsubset.data.design import Design
from parsubset.data.rank import RAW_ROUNDING
from parsubset.errors import InputError
from parsubset.solvers.paths.squares import compress

LENGTHS = (1e-70, 1e70)  # of a column: the solvers square products of two, which must fit a float


class Scaling(NamedTuple):
    """The way back to the data's units."""

    means: Floats  # of the predictors; zero without an intercept
    spreads: Floats  # their standard deviations, with divisor n; zero for a constant one
    scales: Floats  # what each was divided by
    offsets: Floats  # what was taken from each output
    total_weight: float


class Squares(NamedTuple):
    """A least-squares problem: ‖targets − βᵀ·columns‖² is the mean squared residual."""

    columns: Floats  # one row a predictor
    targets: Floats  # one row a response
    scaling: Scaling
    n: int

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


def row_weights(design: Design) -> Floats:
    """The rows' weights, which are 1 unless the user gave others."""
    return np.ones(len(design.y)) if design.weights is None else design.weights


def squares(design: Design, standardize: bool) -> Squares:
    """The problem by way of cross-products, which is fastest, and enough beside an l1 penalty."""
    if not design.in_memory:
        return orthogonal_squares(design, standardize)
    weights, k = row_weights(design), design.x.shape[1]
    table, means = _centred(design, design.y.reshape(len(weights), -1))
    if design.weights is not None:
        table *= np.sqrt(weights)[:, None]
    spreads = _spreads(design, table, means)
    rows = compress(table)
    if not spreads[k:].any():
        raise constant_response(design)
    scales = _scales(spreads[:k], standardize)
    rows *= ((spreads > 0) / np.append(scales, np.ones(len(rows) - k)) / weights.sum() ** 0.5)[
        :, None
    ]
    scaling = Scaling(means[:k], spreads[:k], scales, means[k:], weights.sum())
    return Squares(rows[:k], rows[k:], scaling, len(weights))


def orthogonal_squares(design: Design, standardize: bool) -> Squares:
    """The problem from the search's R, for methods that go all the way to least squares."""
    reduction = design.reduction
    spreads = reduction.scales * reduction.r.any(axis=0) / np.sqrt(reduction.total_weight)
    scales = _scales(spreads[:-1], standardize)
    rows = np.ascontiguousarray((reduction.r * spreads / np.append(scales, 1)).T)
    means = reduction.means
    scaling = Scaling(means[:-1], spreads[:-1], scales, means[-1:], reduction.total_weight)
    return Squares(rows[:-1], rows[-1:], scaling, reduction.n)


def scaled_rows(design: Design, standardize: bool, outputs: int) -> tuple[Floats, Scaling]:
    """The predictors row by row, for a likelihood."""
    weights = row_weights(design)
    x, means = _centred(design, np.zeros((len(weights), 0)))
    spreads = _spreads(design, x * np.sqrt(weights)[:, None], means)
    scales = _scales(spreads, standardize)
    x *= (spreads > 0) / scales
    return x, Scaling(means, spreads, scales, np.zeros(outputs), weights.sum())


def constant_response(design: Design) -> InputError:
    """The error for a response that leaves nothing to fit."""
    return InputError(f"the response {design.response_names[0]!r} is constant: nothing to explain")


def _centred(design: Design, y: Floats) -> tuple[Floats, Floats]:
    """[X y] less its weighted means, and those."""
    x, weights = design.x, row_weights(design)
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
        name = (design.encoding.names + design.response_names)[odd[0]]
        raise InputError(f"column {name!r} is too large or small to square; rescale it")
    spreads = lengths / np.sqrt(row_weights(design).sum())
    return np.where(spreads > RAW_ROUNDING * np.hypot(spreads, means), spreads, 0)


def _scales(spreads: Floats, standardize: bool) -> Floats:
    if not isinstance(standardize, int | np.bool_):
        raise InputError(f"standardize must be True or False, not {standardize!r}")
    return np.where((spreads > 0) & bool(standardize), spreads, 1.0)
