"""The joint test of a term's coefficients."""

import numpy as np
from scipy import special

from parsubset.arrays import Floats


def wald(slopes: Floats, root: Floats) -> float:
    """root·rootᵀ is their covariance."""
    return float((np.linalg.lstsq(root, slopes)[0] ** 2).sum())


def tail(statistic: float, width: int, df: float) -> float:
    """The p-value of χ², or of F if the dispersion was estimated on so many degrees of freedom."""
    if df == np.inf:
        return special.chdtrc(width, statistic)
    return special.fdtrc(width, df, statistic / width)
