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
    inverse, singular = lapack.dtrtri(np.triu(lapack.dgeqrf(r[:, columns])[0][:size]))
    with np.errstate(over="ignore", invalid="ignore"):
        return not singular and bool(((inverse**2).sum(axis=1) * tolerance[columns] ** 2 < 1).all())


def basis(r: Floats, tolerance: Floats) -> Ints:
    """The earliest predictors that have full rank together and span all the others."""
    everything = np.arange(r.shape[1] - 1)
    if has_full_rank(r, tolerance, everything):
        return everything
    kept = everything[:0]
    for column in everything:
        if has_full_rank(r, tolerance, trial := np.append(kept, column)):
            kept = trial
    return kept
