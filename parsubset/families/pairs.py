"""The count of concordant pairs, in n·log n steps."""

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.compiled.jit import cached


@cached
def lead_of(ranks: Ints, joining: Floats, compared: Floats) -> float:
    """Over the pairs of a mass `compared` and an earlier one `joining`: the sum of their products,
    each with the sign of the difference of their ranks."""
    count = ranks.max() + 1
    lower, equal = np.zeros(count + 1), np.zeros(count)  # the first is a Fenwick tree
    lead, total = 0.0, 0.0
    for step in range(len(ranks)):
        rank, mass = ranks[step], joining[step]
        if compared[step]:
            below, node = 0.0, rank
            while node:  # each turn clears a bit
                below += lower[node]
                node &= node - 1
            lead += compared[step] * (2 * below + equal[rank] - total)
        else:
            equal[rank], total, node = equal[rank] + mass, total + mass, rank + 1
            while node <= count:
                lower[node] += mass
                node += node & -node
    return lead
