"""What to do with a node that stays open: fix the variables that can be, or else branch on one."""

import math

from parsubset.compiled.native import compiled
from parsubset.compiled.simd import (
    LANES,
    if_below,
    larger,
    largest,
    load,
    lowest_bit,
    not_above,
    pad,
    root,
    splat,
    store,
)
from parsubset.solvers.least_squares.sides import apply_verdicts
from parsubset.solvers.least_squares.state import EXCLUDE, INCLUDE, Node, Search


@compiled
def fix(search: Search, node: Node) -> bool:
    """Keep each variable whose drop would close every open size, and drop each whose stay would.

    Dropping i gives RSS ≥ RSS(all) + b²/V, and ≥ the bound for d − 1 drops + its price.
    Keeping i gives RSS ≥ the bound for d + 1 drops − its price. Returns whether any was fixed.
    """
    m, side, sums = node.free, node.backward, search.sums
    greatest, dear, cheap = -math.inf, -math.inf, math.inf
    for size in range(node.low, node.high + 1):
        cutoff, drops = search.cutoff[size], node.fixed + m - size
        if node.bound[size] < cutoff:
            greatest = max(greatest, cutoff)
            dear = max(dear, cutoff - sums[max(drops - 1, 0)])
            cheap = min(cheap, sums[drops + 1] - cutoff if drops else -math.inf)
    room = greatest - side.rss

    verdict, fixable = search.verdict, 0
    for c in range(0, m, LANES):
        b, price = load(side.rhs + c), load(search.price + c)
        keep = if_below(room * load(side.diagonal + c), b * b, 1.0, if_below(dear, price, 1.0, 0.0))
        actions = pad(
            if_below(0.0, keep, INCLUDE, if_below(price, cheap, EXCLUDE, 0.0)), m - c, 0.0
        )
        store(verdict + c, actions)
        fixable |= not_above(1.0, actions * actions)
    if fixable:
        apply_verdicts(search, node)
    return fixable != 0


@compiled
def choose(search: Search, node: Node) -> int:
    """The slot of the variable to branch on."""
    m, forward, backward = node.free, node.forward, node.backward
    scores, best = search.spare, splat(0.0)
    for c in range(0, m, LANES):
        remainder = load(forward.diagonal + c)
        if not node.two_sided:  # the greatest gain
            score = load(forward.rhs + c) * load(forward.rhs + c) / remainder
        elif search.ill_conditioned:  # the most collinear
            score = remainder * load(backward.diagonal + c)
        else:  # dear, likely to be kept, and with much of its gain hidden by its w
            score = load(search.price + c) * (1.05 - load(search.share + c))
            score = score * root(load(node.dominant + c) * remainder)
        score = pad(larger(score, 0.0), m - c, -1.0)
        store(scores + c, score)
        best = larger(score, best)
    highest, c = largest(best), 0
    while not_above(highest, load(scores + c)) == 0:
        c += LANES
    return c + lowest_bit(not_above(highest, load(scores + c)))
