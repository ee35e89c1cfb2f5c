"""The one rank rule: a column depends on others when what they leave of it is rounding."""

import numpy as np
from scipy.linalg import lapack

from parsubset.arrays import Floats, Ints

# Values read from text keep about 15 digits, and a few of them add up in a dependent column.
RAW_ROUNDING = 1e-14
# Bounds on the tolerance for a column of unit length. QR resolves nothing useful below the
# first, and a remainder above the second is real however large the column's mean.
LEAST_TOLERANCE, GREATEST_TOLERANCE = 1e-11, 1e-9


def tolerances(raw_norms: Floats, centred_norms: Floats) -> Floats:
    """For each column scaled to unit length, the remainder that counts as rounding."""
    ratio = RAW_ROUNDING * raw_norms / centred_norms
    return np.minimum(np.maximum(ratio, LEAST_TOLERANCE), GREATEST_TOLERANCE)


def has_full_rank(r: Floats, tolerance: Floats, columns: Ints) -> bool:
    """Whether each of these columns of R keeps more than its tolerance beside all the others."""
    size = len(columns)
    if size == 0 or size > len(r):
        return size == 0
    return len(_leading_inverse(lapack.dgeqrf(r[:, columns])[0], tolerance[columns])) == size


def basis(r: Floats, tolerance: Floats) -> Ints:
    """The earliest predictors that have full rank together and span all the others."""
    k = r.shape[1] - 1
    if k == 0:
        return np.arange(0)
    factored, reflectors = lapack.dgeqrf(r[:, :k])[:2]
    leading = _leading_inverse(factored, tolerance)
    size, most = len(leading), min(k, len(r))
    if size == most:
        return np.arange(size)

    # Go on from the first dependent column by Gram-Schmidt, with what the leading ones leave.
    q, inverse = lapack.dorgqr(factored[:, :most], reflectors)[0], np.zeros((most, most))
    inverse[:size, :size] = leading
    variances, kept = np.square(inverse).sum(axis=1), list(range(size))
    later = np.arange(size, k)
    left = np.linalg.norm(np.triu(factored)[size:, later], axis=0)
    for column in later[left > tolerance[later]]:
        span, remainder, projection = q[:, : len(kept)], r[:, column].copy(), 0.0
        for _ in range(2):
            remainder -= span @ (step := remainder @ span)
            projection += step
        size, length = len(kept), np.linalg.norm(remainder)
        if length <= tolerance[column] or size == most:
            continue
        new = np.append(inverse[:size, :size] @ projection, -1) / -length
        if ((variances[: size + 1] + new**2) * tolerance[[*kept, column]] ** 2 < 1).all():
            q[:, size], inverse[: size + 1, size] = remainder / length, new
            variances[: size + 1] += new**2
            kept.append(column)
    return np.array(kept, np.int64)


def largest_size(r: Floats, tolerance: Floats) -> int:
    """The most predictors that have full rank together.

    Among nearly dependent columns, such as high powers, the most distinct outnumber the earliest.
    """
    k, size = r.shape[1] - 1, len(basis(r, tolerance))
    if size == k:
        return k
    factored, order = lapack.dgeqp3(r[:, :k])[:2]
    return max(size, len(_leading_inverse(factored, tolerance[order - 1])))


def _leading_inverse(factored: Floats, tolerance: Floats) -> Floats:
    """The inverse of the largest leading block of a triangle that passes the rank rule.

    A row's sum of squares is the reciprocal of that column's squared remainder beside the others.
    """
    size = min(factored.shape)
    size = int(np.append(abs(factored.diagonal()) > tolerance[:size], False).argmin())
    if size == 0:
        return np.empty((0, 0))
    inverse = np.triu(lapack.dtrtri(factored[:size, :size])[0])
    with np.errstate(over="ignore", invalid="ignore"):
        worst = np.square(inverse * tolerance[:size, None]).cumsum(axis=1).max(axis=0)
    size = int((worst < 1).sum())
    return inverse[:size, :size]
