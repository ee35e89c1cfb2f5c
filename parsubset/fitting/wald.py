"""The joint test of a term's coefficients."""

import numpy as np
from scipy import special

from parsubset.arrays import Floats


def wald(slopes: Floats, root: Floats) -> float:
    """root·rootᵀ is their covariance."""
    return float((np.linalg.lstsq(root, slopes)[0] ** 2).sum())


def widest_term(clusters: int) -> float:
    """That has a test. The clusters' sums have a rank of one less than their number, and a term
    with that many columns may be the clusters themselves, which leaves it no error."""
    return max(clusters - 2, 1) if clusters else np.inf


def tail(statistic: float, width: int, df: float) -> float:
    """The p-value of χ², or of F if the dispersion was estimated on so many degrees of freedom."""
    if df == np.inf:
        return special.chdtrc(width, statistic)
    return special.fdtrc(width, df, statistic / width)
