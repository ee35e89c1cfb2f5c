"""The one rank rule: a column depends on others when what they leave of it is rounding."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack, solve_triangular

from parsubset.arrays import Bools, Floats, Ints

# Values read from text keep about 15 digits, and a few of them add up in a dependent column.
RAW_ROUNDING = 1e-14
# Bounds on the tolerance for a column of unit length. QR resolves nothing useful below the
# first, and a remainder above the second is real however large the column's mean.
LEAST_TOLERANCE, GREATEST_TOLERANCE = 1e-11, 1e-9
# Cross-products lose as many digits as their inverse's norm has. Up to this, eleven are left.
GREATEST_INVERSE = 1e5
MANY_COLUMNS = 50  # from which an estimate of that norm costs less than the inverse


def is_well_conditioned(r: Floats) -> bool:
    """Whether a square R with columns of unit length is as good as its cross-products."""
    return bool(lapack.dpocon(r.T, 1.0, "L")[0] * GREATEST_INVERSE >= 1)


def tolerances(raw_norms: Floats, centred_norms: Floats) -> Floats:
    """For each column scaled to unit length, the remainder that counts as rounding."""
    ratio = RAW_ROUNDING * raw_norms / centred_norms
    return np.minimum(np.maximum(ratio, LEAST_TOLERANCE), GREATEST_TOLERANCE)


@dataclass(frozen=True, eq=False)
class Span:
    """What the predictors in R span, and which of them depend on which."""

    r: Floats  # of [X y], with columns of unit length
    tolerance: Floats

    @cached_property
    def varies(self) -> Bools:
        """False for a constant predictor."""
        return np.asarray(self.r[:, :-1].any(axis=0))

    @cached_property
    def well_conditioned(self) -> bool:
        return len(self.r) == self.r.shape[1] and is_well_conditioned(self.r)

    @cached_property
    def basis(self) -> Ints:
        """The earliest predictors that have full rank together and span all the others."""
        k = self.r.shape[1] - 1
        if k >= MANY_COLUMNS and self.well_conditioned:
            return np.arange(k)  # far from the rule's edge, so that the inverse is not needed
        return basis(self.r, self.tolerance, triangular=True)

    @cached_property
    def rank(self) -> int:
        """The most predictors that have full rank together.

        Among nearly dependent columns, such as high powers, the most distinct outnumber the
        earliest.
        """
        k, size = self.r.shape[1] - 1, len(self.basis)
        if size == k or size >= len(self.r) - 1:
            return size
        factored, order = lapack.dgeqp3(self.r[:, :k])[:2]
        return max(size, len(_leading_inverse(factored, self.tolerance[order - 1])))

    @cached_property
    def inflation(self) -> float:
        """The greatest variance inflation factor in the basis."""
        kept = self.basis
        triangle = (
            self.r[:, :-1] if len(kept) == self.r.shape[1] - 1 else _factored(self.r[:, kept])[0]
        )
        inverse = _leading_inverse(triangle, 0 * self.tolerance) if len(kept) else np.empty((0, 0))
        return float(np.square(inverse).sum(axis=1).max(initial=1))

    @cached_property
    def residual(self) -> float:
        """The squared length of what all the predictors leave of y."""
        k, size = self.r.shape[1] - 1, len(self.basis)
        triangle = self.r if size == k else _factored(self.r[:, [*self.basis, k]])[0]
        return float(triangle[size, size] ** 2) if size < len(triangle) else 0.0

    @cached_property
    def dependencies(self) -> dict[int, Ints]:
        """Each column that others determine, with those others; none for a constant column."""
        r, tolerance, kept = self.r, self.tolerance, self.basis
        others = np.setdiff1d(np.arange(r.shape[1] - 1), kept)
        if not len(others):
            return {}
        q, triangle = np.linalg.qr(r[:, kept])
        inverse = solve_triangular(triangle, np.eye(len(kept))) if len(kept) else triangle
        # What would be left of each dependent column if one column of the basis were missing.
        left = abs(inverse @ (q.T @ r[:, others])) / np.linalg.norm(inverse, axis=1)[:, None]
        needed = left > np.maximum.outer(tolerance[kept], tolerance[others])
        return {int(j): kept[sources] for j, sources in zip(others, needed.T, strict=True)}


def basis(r: Floats, tolerance: Floats, triangular: bool = False, retries: int = 3) -> Ints:
    """The earliest columns, the last aside, that have full rank together and span the others."""
    k = r.shape[1] - 1
    if k == 0:
        return np.arange(0)
    factored, reflectors = (r[:, :k], None) if triangular else _factored(r[:, :k])
    leading = _leading_inverse(factored, tolerance)
    size, most = len(leading), min(k, len(r))
    if size == most:
        return np.arange(size)
    if retries and k <= len(r):  # a QR without the first dependent column may show no other
        rest = np.delete(np.arange(k), size)
        return rest[basis(r[:, [*rest, -1]], tolerance[rest], retries=retries - 1)]

    # Go on from the first dependent column by Gram-Schmidt, with what the leading ones leave.
    q = np.eye(len(r), most) if triangular else lapack.dorgqr(factored[:, :most], reflectors)[0]
    inverse = np.zeros((most, most))
    inverse[:size, :size] = leading
    variances, kept = np.square(inverse).sum(axis=1), list(range(size))
    later = np.arange(size, k)
    left = np.linalg.norm(np.triu(factored)[size:, later], axis=0)
    for column in later[left > tolerance[later]]:
        if len(kept) == most:
            break
        span, remainder, projection = q[:, : len(kept)], r[:, column].copy(), np.zeros(len(kept))
        for _ in range(2):
            remainder -= span @ (step := remainder @ span)
            projection += step
        size, length = len(kept), np.linalg.norm(remainder)
        if length <= tolerance[column]:
            continue
        new = np.append(inverse[:size, :size] @ projection, -1) / -length
        if ((variances[: size + 1] + new**2) * tolerance[[*kept, column]] ** 2 < 1).all():
            q[:, size], inverse[: size + 1, size] = remainder / length, new
            variances[: size + 1] += new**2
            kept.append(column)
    return np.array(kept, np.int64)


def _factored(table: Floats) -> tuple[Floats, Floats]:
    """With room to work in blocks, which SciPy's default lacks."""
    return lapack.dgeqrf(table, 32 * max(table.shape[1], 1))[:2]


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
