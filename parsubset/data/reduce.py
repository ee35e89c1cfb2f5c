"""Reduce the rows to one triangle, which is all that a search needs.

Each block of rows gives a `Triangle`, and triangles merge (TSQR), so rows in memory, in a file
and on a cluster all take the same steps.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from parsubset.arrays import Floats, Ints
from parsubset.data import rank
from parsubset.errors import InputError

BLOCK_CELLS = 2**18  # two megabytes: a block stays in cache while it is centred and factored
LEAST_BLOCK_SHAPE = 8  # rows for each column, so that merging costs little beside factoring
PANEL = 32  # columns that the recursive QR takes at once; below it plain Householder serves
SQUARES_RANGE = (1e-280, 1e280)  # in which sums of squares neither underflow nor overflow


@dataclass(frozen=True, eq=False)
class Reduction:
    """R of the weighted, centred [X y] with columns of unit length, and the way back."""

    r: Floats  # min(n, k + 1) rows, k + 1 columns; a constant column is exactly zero
    means: Floats  # of X and y, weighted; zero without an intercept
    scales: Floats  # the length of each weighted, centred column; 1 for a constant one
    tolerance: Floats  # of the rank rule, for each column of R
    n: int  # rows of positive weight
    total_weight: float
    log_weights: float  # the sum of the weights' logarithms, a term of the likelihood
    intercept: bool
    absorbed: int = 0  # further coefficients that every model has, whose columns are taken out
    lengths: Floats | None = None  # as `scales`, before that

    @functools.cached_property
    def span(self) -> rank.Span:
        return rank.Span(self.r, self.tolerance)

    @property
    def exact_level(self) -> float:
        """The RSS at or below which a fit is exact: the response depends on the subset."""
        return float(self.tolerance[-1]) ** 2

    @property
    def variance(self) -> float:
        """The residual variance with every predictor; NaN if that leaves no residual."""
        room, residual = (
            self.n - self.intercept - self.absorbed - len(self.span.basis),
            self.span.residual,
        )
        return residual / room if room > 0 and residual > self.exact_level else np.nan

    def only(self, columns: Ints) -> "Reduction":
        """Of these predictors."""
        kept = np.append(columns, -1)
        vectors = {name: getattr(self, name)[kept] for name in ("means", "scales", "tolerance")}
        lengths = None if self.lengths is None else self.lengths[kept]
        return replace(self, r=upper(self.r[:, kept]), lengths=lengths, **vectors)

    def spreads(self, columns: Ints) -> Floats:
        """Their standard deviations."""
        return self.scales[columns] / np.sqrt(self.total_weight * self.shares[columns])

    @property
    def shares(self) -> Floats:
        """Of each column's variance, what absorbed factors leave."""
        return (self.scales / (self.scales if self.lengths is None else self.lengths)) ** 2


class Triangle(NamedTuple):
    """R of some rows about their own means."""

    r: Floats
    origin: Floats  # the means are origin + offset, kept apart so that a huge mean loses no digit
    offset: Floats
    n: int
    weight: float
    log_weights: float


def reduce(x: Floats, y: Floats, weights: Floats | None, intercept: bool) -> Reduction:
    """Reduce complete, finite rows of positive weight."""
    return standardise(triangulate(x, y, weights, intercept), intercept)


@np.errstate(over="ignore", invalid="ignore")  # `standardise` reports an overflow
def triangulate(x: Floats, y: Floats, weights: Floats | None, intercept: bool) -> Triangle:
    """The triangle of one or more rows, copying only a block of them at a time."""
    width = x.shape[1] + 1
    step = max(BLOCK_CELLS // width, LEAST_BLOCK_SHAPE * width)
    blocks = (slice(start, start + step) for start in range(0, len(y), step))
    triangles = (
        _factor(x[rows], y[rows], None if weights is None else weights[rows], intercept)
        for rows in blocks
    )
    return functools.reduce(merge, triangles)


def merge(one: Triangle, other: Triangle) -> Triangle:
    """The triangle of both sets of rows: one more row carries the distance between their means."""
    if other.weight > one.weight:
        one, other = other, one
    weight = one.weight + other.weight
    distance = (other.origin - one.origin) + (other.offset - one.offset)
    between = np.sqrt(one.weight / weight * other.weight) * distance
    return Triangle(
        upper(np.vstack([one.r, other.r, between])),
        one.origin,
        one.offset + other.weight / weight * distance,
        one.n + other.n,
        weight,
        one.log_weights + other.log_weights,
    )


def all_but_each(parts: Sequence[Triangle]) -> Iterator[Triangle]:
    """For each of two or more sets of rows, the triangle of all the others."""
    before = [None, *accumulate(parts[:-1], merge)]
    after = [*reversed([*accumulate(reversed(parts[1:]), merge)]), None]
    for sides in zip(before, after, strict=True):
        yield functools.reduce(merge, filter(None, sides))


def standardise(triangle: Triangle, intercept: bool) -> Reduction:
    """Scale the columns to unit length, and apply the rank rule to each alone."""
    r, origin, offset, n, weight, log_weights = triangle
    means = origin + offset
    with np.errstate(over="ignore", invalid="ignore"):
        peaks = np.maximum(np.maximum(r.max(axis=0), -r.min(axis=0)), np.finfo(float).tiny)
        r = r / peaks
        lengths = np.sqrt(np.einsum("ij,ij->j", r, r))
        scales = peaks * lengths
        raw = np.hypot(scales, means * np.sqrt(weight))
    if not np.isfinite(raw).all():
        raise InputError("the values or weights are too large to add up (near 1e308); rescale them")
    constant = scales <= rank.RAW_ROUNDING * raw
    scales[constant] = lengths[constant] = 1
    r /= lengths
    r[:, constant] = 0
    if len(r) > n:  # merging few rows leaves spare ones, which pivoting shows to be rounding
        pivoted, order = linalg.qr(r, mode="r", pivoting=True)
        r = upper(pivoted[:n, np.argsort(order)])
    tolerance = rank.tolerances(raw, scales)
    return Reduction(r, means, scales, tolerance, n, weight, log_weights, intercept)


def _factor(x: Floats, y: Floats, weights: Floats | None, intercept: bool) -> Triangle:
    n, k = x.shape
    table = np.empty((n, k + 1), order="F")
    table[:, :k], table[:, k] = x.toarray() if hasattr(x, "toarray") else x, y
    weight = float(n if weights is None else weights.sum())
    origin = offset = np.zeros(k + 1)
    if intercept:
        shares = np.full(n, 1 / n) if weights is None else weights / weight
        table -= (origin := shares @ table)
        table -= (offset := shares @ table)  # the first pass's rounding
    if weights is None:
        return Triangle(upper(table), origin, offset, n, weight, 0.0)
    table *= np.sqrt(weights)[:, None]
    return Triangle(upper(table), origin, offset, n, weight, float(np.log(weights).sum()))


def upper(table: Floats) -> Floats:
    """R of a table, which is overwritten."""
    if len(table) > table.shape[1] >= PANEL and (triangle := _by_cholesky(table)) is not None:
        return triangle
    if min(table.shape) < PANEL:
        factored = lapack.dgeqrf(table, overwrite_a=True)[0]
    else:
        factored = lapack.dgeqrt(PANEL, table, overwrite_a=True)[0]
    return np.triu(factored[: table.shape[1]])


@np.errstate(all="ignore")
def _by_cholesky(table: Floats) -> Floats | None:
    """R in a third of the time of a QR, if the table is well enough conditioned."""
    products = blas.dsyrk(1.0, np.asfortranarray(table), trans=1, lower=1)
    squares = products.diagonal()
    if not (squares.min() > SQUARES_RANGE[0] and squares.max() < SQUARES_RANGE[1]):
        return None
    lengths = np.sqrt(squares)
    lower, failed = lapack.dpotrf(products, lower=1, overwrite_a=1)
    lower /= lengths[:, None]
    if failed or not rank.is_well_conditioned(lower.T):
        return None
    lower *= lengths[:, None]
    return lower.T
