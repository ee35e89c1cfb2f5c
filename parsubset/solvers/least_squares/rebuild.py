"""Between a subtree's few bytes and a node with both sides.

A rebuilt node owes nothing to the rounding of its ancestors. Its diagonals are shifted by more
than all later rounding can undo, so whatever its descendants compute is a true lower bound.
"""

import math
import sys

from parsubset.compiled.native import Row, compiled, inlined
from parsubset.compiled.rows import combine, combine_four, fill, read_column
from parsubset.compiled.simd import LANES, load, not_above, pad
from parsubset.data.rank import LEAST_TOLERANCE
from parsubset.search.candidates import settle
from parsubset.search.heaps import set_cutoffs
from parsubset.search.relations import close_impossible_sizes
from parsubset.search.subtrees import FREE, IN
from parsubset.solvers.least_squares.implications import write_status
from parsubset.solvers.least_squares.qr import gather, invert, residual, triangulate
from parsubset.solvers.least_squares.sides import backtrack
from parsubset.solvers.least_squares.state import SquaresSearch
from parsubset.solvers.perspective.state import Node, Side

EPSILON = sys.float_info.epsilon
# Two QR factorisations of one unit column, in different orders, agree within this.
COLUMN_NOISE = 16 * EPSILON
# A root is ill_conditioned once the shift can loosen its bounds by about this share.
ILL_CONDITIONED_LOOSENESS = 1e-2
# The backward side of an exactly singular block may come near overflow.
GREATEST_VARIANCE = 1e100
# So few adds are scanned, which needs no backward side.
ENUMERATED_ADDS = 3


@inlined
def are_zeros(entries: Row, count: int) -> bool:
    """The first four, or so many."""
    return not_above(pad(load(entries) * load(entries), min(count, 4), 0.0), 0.0) == 2**LANES - 1


@compiled
def cross_products(
    search: SquaresSearch, side: Side, block: Row, rows: int, m: int, shift: float
) -> None:
    """Fill a side's matrix with B'B for a block B, and shift its diagonal."""
    stride = search.stride
    for i in range(0, m, 4):
        if search.abandoned:
            return
        first, last = 0, rows  # the block is nearly triangular
        while first < last and are_zeros(block + (first * stride + i), m - i):
            first += 1
        while first < last and are_zeros(block + ((last - 1) * stride + i), m - i):
            last -= 1
        part = block + first * stride
        combine_four(side.matrix + i * stride, part + i, part, stride, last - first, i + 4)
    for i in range(m):
        row = side.matrix + i * stride
        for c in range(i):
            side.matrix[c * stride + i] = row[c]
        row[i] *= 1 + shift
        side.diagonal[i] = row[i]
    search.work += rows * m * m // 24


@compiled
def read_subtree(search: SquaresSearch, node: Node) -> None:
    """Pop a subtree into the root node, the trail and `order`: fixed columns, then free ones."""
    k = search.k
    search.waiting -= 1
    status = search.statuses + search.waiting * k
    bounds = search.bounds + search.waiting * (search.largest + 1)
    node.low, node.high = k + 1, -1
    if not settle(search, status, True):
        return
    fixed = free = 0
    for column in range(k):
        if status[column] == FREE:
            node.columns[free] = column
            free += 1
            continue
        step = search.trail + (column - free)
        step.column, step.action = column, status[column]
        if status[column] == IN:
            search.chosen[fixed] = search.order[fixed] = column
            fixed += 1
    for i in range(free):
        search.order[fixed + i] = int(node.columns[i])
    for size in range(fixed, min(fixed + free, search.largest) + 1):
        node.bound[size] = bounds[size]
        if bounds[size] < math.inf:
            node.low, node.high = min(node.low, size), size
    node.fixed = fixed
    node.free, node.held = free, 0
    node.depth = node.screened = 0
    node.enforced = k - free
    node.certified = 2 * k
    node.seen = search.visited
    fill(node.dual, free, 0.0)
    search.replayed, search.replayed_level, search.root_free = k - free, 0, free


@inlined
def hold_fixed(search: SquaresSearch, node: Node) -> bool:
    """Hold the fixed variables that have a range. `correlations` gets the slots' inverse."""
    full = node.fixed + node.free
    for turn in range(full):
        place = (node.fixed + turn) % full
        column = search.order[place]
        is_free = min(search.most[column], -search.least[column]) == math.inf and not search.tests
        if place < node.fixed and is_free:
            continue
        slot = min(turn, node.free + node.held)
        node.held += place < node.fixed
        node.columns[slot], node.dual[slot] = column, 0.0
        for row in range(0, full * search.stride, search.stride):
            search.correlations[row + slot] = search.inverse[row + place]
    return node.held > 0


@compiled
def rebuild(search: SquaresSearch) -> bool:
    """Make the last waiting subtree the root node. Returns False if it holds nothing."""
    node, stride = search.nodes, search.stride
    read_subtree(search, node)
    if node.low > node.high:
        return False
    fixed, m, forward, backward = node.fixed, node.free, node.forward, node.backward
    full, adds, rows = fixed + m, node.high - fixed, search.length - fixed
    two_sided = adds > ENUMERATED_ADDS and full < search.length
    gather(search, full, fixed)
    triangulate(search, 0, fixed, full)
    if not invert(search, 0, fixed) and not search.full_rank:
        return False

    # Rounding in R moves a residual by the noise of each column times its coefficient.
    response, coefficients = search.spare, search.shifted
    read_column(response, search.triangle + full, stride, search.length)
    combine(coefficients, response, search.inverse, stride, fixed, fixed)
    fixed_square = 1.0
    for i in range(fixed):
        fixed_square += coefficients[i] ** 2
    variance = node.high / LEAST_TOLERANCE**2

    search.shift = (rows + 2) * ((m + fixed * search.ranged if two_sided else adds) + 2) * EPSILON
    search.root_rss = residual(search, fixed, full)
    forward.objective = search.root_rss * (1 - search.shift)
    block = search.triangle + fixed * (stride + 1)
    cross_products(search, forward, block, rows, m, -search.shift)
    combine(forward.rhs, response + fixed, block, stride, rows, m)
    for i in range(m):
        search.root_diagonal[search.order[fixed + i]] = forward.diagonal[i]

    search.independent, search.ill_conditioned = search.full_rank, False
    search.looseness = math.inf
    if two_sided:
        triangulate(search, fixed, full, full)
        search.independent |= invert(search, fixed, full)
        capped = inflation = 0.0
        for i in range(full):
            two_sided &= search.variances[i] < GREATEST_VARIANCE
            capped += min(search.variances[i], search.tolerance[search.order[i]] ** -2)
            inflation += search.variances[i] * forward.diagonal[i - fixed] if i >= fixed else 0.0
        search.looseness = capped * search.shift
        search.ill_conditioned = not inflation * search.shift < ILL_CONDITIONED_LOOSENESS
        if search.ill_conditioned and adds == ENUMERATED_ADDS + 1:  # its bounds would not pay
            two_sided = search.ill_conditioned = False
    if two_sided:
        variance = capped
        first, block = fixed, search.inverse + fixed * (stride + 1)
        if search.ranged and hold_fixed(search, node):
            first, block = 0, search.correlations
        cross_products(search, backward, block, full - first, m + node.held, search.shift)
        read_column(response, search.triangle + full, stride, full)
        combine(backward.rhs, response + first, block, stride, full - first, m + node.held)
        backward.objective = residual(search, full, full)
    search.two_sided = node.two_sided = two_sided
    search.whole_groups = search.independent or not search.overlapping
    search.ill_conditioned |= two_sided and not search.whole_groups
    if search.grouped and search.whole_groups:
        close_impossible_sizes(search, search.statuses + search.waiting * search.k, node.bound)
    search.noise = COLUMN_NOISE * (math.sqrt(fixed_square) + math.sqrt(search.root_rss * variance))
    set_cutoffs(search, 0, search.largest)
    return True


@compiled
def hand_back(search: SquaresSearch, lowest: int) -> None:
    """Turn the nodes from level `lowest` up into waiting subtrees."""
    k = search.k
    for level in range(lowest, search.level + 1):
        node = search.nodes + level
        write_status(search, node, search.statuses + search.waiting * k)
        bounds = search.bounds + search.waiting * (search.largest + 1)
        is_open = False
        for size in range(search.largest + 1):
            bounds[size] = math.inf
            if node.low <= size <= node.high and node.bound[size] < search.cutoff[size]:
                bounds[size] = max(math.sqrt(node.bound[size]) - search.noise, 0.0) ** 2
                is_open = True
        search.waiting += is_open
    search.level = lowest
    backtrack(search)
