"""Variables whose place the bound settles without a branch."""

import math

from parsubset.compiled.native import compiled
from parsubset.compiled.simd import LANES, if_below, load, not_above, pad, store
from parsubset.search.subtrees import IN, OUT
from parsubset.solvers.perspective.bounds import best_gain
from parsubset.solvers.perspective.state import BoundedSearch, Node


@compiled
def find_fixable(search: BoundedSearch, node: Node) -> bool:
    """Keep each variable whose drop would close every open size, and drop each whose stay would.

    Dropping i gives at least the floor + b²/V, and the bound for d − 1 drops + its price.
    Keeping i gives at least the bound for d + 1 drops − its price.
    Leaves the decisions in `verdict`, and returns whether there are any.
    """
    m, side, sums = node.free, node.backward, search.sums
    greatest, keep_above, drop_below = -math.inf, -math.inf, math.inf
    for size in range(node.low, node.high + 1):
        cutoff, drops = search.cutoff[size], node.fixed + m - size
        if node.bound[size] < cutoff:
            greatest = max(greatest, cutoff)
            keep_above = max(keep_above, cutoff - sums[max(drops - 1, 0)])
            drop_below = min(drop_below, sums[drops + 1] - cutoff if drops else -math.inf)
    room, fixable = greatest - side.objective, 0
    for c in range(0, m, LANES):
        price = load(search.price + c)
        alone = best_gain(search, c, load(side.rhs + c), load(side.diagonal + c))
        keep = if_below(room, alone, 1.0, if_below(keep_above, price, 1.0, 0.0))
        verdicts = pad(if_below(0.0, keep, IN, if_below(price, drop_below, OUT, 0.0)), m - c, 0.0)
        store(search.verdict + c, verdicts)
        fixable |= not_above(1.0, verdicts * verdicts)
    return fixable != 0
