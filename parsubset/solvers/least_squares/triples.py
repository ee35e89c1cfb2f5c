"""Three adds at once, with no pivot. docs/algorithm.md has the proof.

Adds gain at least T only if B = A − cc'/T is not positive definite on them. Scaled to correlations,
three columns can fail that only if two of them correlate by a half or more.
"""

import math

from parsubset.compiled.native import compiled, inlined
from parsubset.compiled.simd import (
    LANES,
    if_below,
    larger,
    largest,
    load,
    lowest_bit,
    not_above,
    pad,
    put,
    root,
    splat,
    store,
    total,
)
from parsubset.solvers.least_squares.offer import offer
from parsubset.solvers.least_squares.state import SquaresSearch
from parsubset.solvers.perspective.state import Node

CLOSE = 0.2499  # a squared correlation of a half, less rounding
# A close pair is tried with every third column. Past this share of them, all triples cost less.
MANY_CLOSE = 0.08
# After so many proposals the cutoff is stale or the constraints bite, and branching does better.
MOST_PROPOSALS = 6


@inlined
def correlate(search: SquaresSearch, node: Node, needed: float) -> int:
    """Write B's correlations with NaN on the diagonal and in the padding.

    Returns the number of close pairs, or −1 if one or two adds gain enough already.
    """
    m, stride, side = node.free, search.stride, node.forward
    scales, gains, worst = search.scales, search.gains, splat(0.0)
    for c in range(0, m, LANES):
        gain = load(side.rhs + c) * (1 / math.sqrt(needed))
        left = pad(load(side.diagonal + c) - gain * gain, m - c, 1.0)
        worst = if_below(0.0, left, worst, 1.0)
        scale = pad(1.0 / root(left), m - c, math.nan)
        store(scales + c, scale)
        store(gains + c, gain * scale)
    if largest(worst):
        return -1
    close = splat(0.0)
    for i in range(m):
        source, target = side.matrix + i * stride, search.correlations + i * stride
        for c in range(0, m, LANES):
            entries = load(source + c) * load(scales + c) * scales[i] - load(gains + c) * gains[i]
            entries = put(entries, i - c, math.nan)
            store(target + c, entries)
            worst = larger(entries * entries, worst)
            close = if_below(CLOSE, entries * entries, close + 1.0, close)
    search.work += m * m // 3
    return int(total(close)) // 2 if largest(worst) < 1 else -1


@compiled
def try_pair(search: SquaresSearch, node: Node, i: int, j: int, stop: int) -> int:
    """Propose the pair with each third column before `stop` that may do. Returns how many."""
    one = search.correlations + i * search.stride
    other = search.correlations + j * search.stride
    rho, count = one[j], 0
    for c in range(0, stop, LANES):
        first = load(one + c)
        partial = load(other + c) - rho * first
        excess = larger(partial * partial - (1 - rho * rho) * (1.0 - first * first), -1.0)
        hits = not_above(0.0, excess)
        while hits and count <= MOST_PROPOSALS:
            added = search.chosen + node.fixed
            added[0], added[1] = int(node.columns[i]), int(node.columns[j])
            added[2] = int(node.columns[c + lowest_bit(hits)])
            offer(search, node.fixed + 3)
            hits, count = hits & (hits - 1), count + 1
    return count


@inlined
def may_have_a_triple(search: SquaresSearch, i: int) -> bool:
    """The test of `try_pair` for column i and all pairs before it, with no branch."""
    one = search.correlations + i * search.stride
    worst = splat(-1.0)
    remainders = search.spare
    odd = worst  # two maxima in turn, so that neither waits for the last
    for c in range(0, i, LANES):
        store(remainders + c, 1.0 - load(one + c) * load(one + c))
    for c in range(0, i - 1, LANES):
        first, left = load(one + c), load(remainders + c)
        other = search.correlations + ((c + 1) * search.stride + c)
        for j in range(c + 1, i):
            partial = load(other) - one[j] * first
            worst, odd = odd, larger(partial * partial - remainders[j] * left, worst)
            other = other + search.stride
    return largest(larger(worst, odd)) >= 0


@compiled
def scan_triples(search: SquaresSearch, node: Node) -> bool:
    """Propose every three adds that may be under their cutoff. Returns False if it gave up."""
    m, needed = node.free, node.forward.objective - search.cutoff[node.fixed + 3]
    close, proposals = correlate(search, node, needed) if needed > 0 else -1, 0
    many = close > MANY_CLOSE * m * m / 2
    for i in range(m if close > 0 else 0):
        row = search.correlations + i * search.stride
        if not many:
            for c in range(0, i, LANES):
                pairs = not_above(CLOSE, pad(load(row + c) * load(row + c), i - c, 0.0))
                while pairs and proposals <= MOST_PROPOSALS:
                    proposals += try_pair(search, node, i, c + lowest_bit(pairs), m)
                    pairs &= pairs - 1
        elif may_have_a_triple(search, i):
            for j in range(i):
                proposals += try_pair(search, node, i, j, j) if proposals <= MOST_PROPOSALS else 0
        if proposals > MOST_PROPOSALS or search.abandoned:
            return False
    search.work += m * m * m // 24 if many else max(close, 0) * (m // 2 + 10)
    return close >= 0
