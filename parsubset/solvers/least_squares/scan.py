"""The last two levels: sizes within two adds or two drops are enumerated, not branched on."""

from parsubset.compiled.native import compiled
from parsubset.compiled.simd import LANES, if_below, larger, load, lowest_bit, not_above, store
from parsubset.solvers.least_squares.offer import offer
from parsubset.solvers.least_squares.state import SquaresSearch
from parsubset.solvers.perspective.state import Node

SCANNED_MOVES = 2


@compiled
def propose(search: SquaresSearch, node: Node, adding: bool, first: int, second: int) -> None:
    """Offer the subset that adds, or drops, the free variables in two slots; -1 is none."""
    size = node.fixed
    for slot in range(node.free):
        search.chosen[size] = int(node.columns[slot])
        size += ((slot == first) | (slot == second)) == adding
    offer(search, size)


@compiled
def scan(search: SquaresSearch, node: Node, size: int, adding: bool) -> None:
    """Propose every subset of a size that may be under its cutoff.

    With right-hand side r and diagonal d, a move changes the RSS by r²/d, downwards if it adds.
    The tests multiply by d instead, so that a d that the shift has used up always proposes.
    """
    m, stride = node.free, search.stride
    side = node.forward if adding else node.backward
    moves = size - node.fixed if adding else node.fixed + m - size
    sign = 1.0 if adding else -1.0
    rhs, diagonal, cutoff = side.rhs, side.diagonal, search.cutoff + size
    if moves == 0:
        if side.objective < cutoff[0]:
            propose(search, node, adding, -1, -1)
        return
    if moves == 1:
        for i in range(m):
            over = side.objective - cutoff[0]
            if (adding and over <= 0) or not over * diagonal[i] > sign * rhs[i] * rhs[i]:
                propose(search, node, adding, i, -1)
        return

    # After the first move, `ratio` is r/d and `excess` the RSS above the cutoff.
    reciprocal, ratio, excess = search.scales, search.gains, search.spare
    scanned_at = -1.0
    for c in range(0, m, LANES):
        if search.abandoned:
            return
        r, d = load(rhs + c), load(diagonal + c)
        for i in range(c + 1, m):
            if scanned_at != cutoff[0]:
                scanned_at = cutoff[0]
                for at in range(0, m, LANES):
                    first, pivots = load(rhs + at), load(diagonal + at)
                    inverse = if_below(0.0, pivots, 1.0 / pivots, 0.0)
                    above = (side.objective - scanned_at) - sign * first * first * inverse
                    if adding:
                        above = if_below(0.0, pivots, larger(above, 0.0), 0.0)
                    store(reciprocal + at, inverse)
                    store(ratio + at, first * inverse)
                    store(excess + at, above)
            cross = load(side.matrix + i * stride + c)
            left = r - cross * ratio[i]
            pivot = d - cross * reciprocal[i] * cross
            hits = not_above(excess[i] * pivot, sign * left * left)
            hits &= (1 << min(i - c, LANES)) - 1
            while hits and cutoff[0] > 0:
                propose(search, node, adding, i, c + lowest_bit(hits))
                hits &= hits - 1
    search.work += m * m // 4
