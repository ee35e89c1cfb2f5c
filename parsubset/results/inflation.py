"""Each term's variance inflation, for a reader. The search's judge has the rule."""

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.search.constraints import NONE, Constraints


def inflations(correlations: Floats, owners: Ints, constraints: Constraints) -> Floats:
    """By column: Fox and Monette's GVIF of its term, to the power of one over the term's width."""

    def volume(part: np.ndarray) -> float:
        return np.linalg.slogdet(correlations[np.ix_(part, part)])[1]

    values, directions = np.linalg.eigh(correlations)
    found = (directions**2 / values.clip(np.finfo(float).eps)).sum(axis=1)
    for term in np.unique(owners).tolist():
        related = constraints.needs.get(term, NONE) | constraints.needed_by.get(term, NONE)
        if related or constraints.widths[term] > 1:
            own, others = owners == term, ~np.isin(owners, [term, *related])
            with np.errstate(invalid="ignore"):
                found[own] = np.exp(
                    (volume(own) + volume(others) - volume(own | others)) / own.sum()
                )
    return found
