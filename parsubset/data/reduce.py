"""Reduce the rows to one triangle, which is all that a search needs."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from parsubset.arrays import Floats
from parsubset.tree import rank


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


def reduce(x: Floats, y: Floats, weights: Floats | None, intercept: bool) -> Reduction:
    """Reduce complete, finite rows of positive weight."""
    n, k = x.shape
    table = np.empty((n, k + 1), order="F")
    table[:, :k], table[:, k] = x, y
    w = np.ones(n) if weights is None else weights
    means = np.zeros(k + 1)
    for _ in range(2 * intercept):  # the second pass removes the first one's rounding
        shift = w @ table / w.sum()
        table -= shift
        means += shift
    if weights is not None:
        table *= np.sqrt(w)[:, None]
    r = np.triu(lapack.dgeqrf(table, overwrite_a=True)[0][: k + 1])
    scales = np.linalg.norm(r, axis=0)
    raw = np.hypot(scales, means * np.sqrt(w.sum()))
    constant = scales <= rank.RAW_ROUNDING * raw
    r[:, constant], scales[constant] = 0, 1
    tolerance = rank.tolerances(raw, scales)
    return Reduction(r / scales, means, scales, tolerance, n, w.sum(), np.log(w).sum(), intercept)
