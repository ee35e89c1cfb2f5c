"""Each term's variance inflation, for a reader. The search's judge has the rule."""

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.search.constraints import NONE, Constraints

LEAST_REMAINDER = 1e-12  # under a ridge penalty, a model's columns may be dependent


def inflations(correlations: Floats, owners: Ints, constraints: Constraints) -> Floats:
    """By column: Fox and Monette's GVIF of its term, to the power of one over the term's width."""

    def volume(part: np.ndarray) -> float:
        return np.linalg.slogdet(correlations[np.ix_(part, part)])[1]

    correlations = correlations + LEAST_REMAINDER * np.eye(len(owners))
    found = np.linalg.inv(correlations).diagonal().copy()
    for term in np.unique(owners).tolist():
        related = constraints.needs.get(term, NONE) | constraints.needed_by.get(term, NONE)
        if related or constraints.widths[term] > 1:
            own, others = owners == term, ~np.isin(owners, [term, *related])
            found[own] = np.exp((volume(own) + volume(others) - volume(own | others)) / own.sum())
    return np.asarray(found, float)
