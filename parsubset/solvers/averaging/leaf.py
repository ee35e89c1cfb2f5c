"""Sum over the subsets of a few variables, depth first, by blocks.

The node's own bound splits among the branches, so a light one is set aside for a few products.
The columns whose place is most in doubt make the block, and the others are decided from the last.
"""

import math

from parsubset.compiled.native import Row, compiled, inlined
from parsubset.compiled.rows import fill
from parsubset.compiled.simd import LANES, if_below, load, splat, store, total
from parsubset.compiled.vector_math import exp_above
from parsubset.search.subtrees import IN
from parsubset.solvers.averaging.block import sum_block
from parsubset.solvers.averaging.state import (
    BLOCK,
    INNER,
    LANE_BITS,
    LEAF,
    TRIANGLE,
    SumNode,
    SumSearch,
)
from parsubset.solvers.averaging.tally import FIRST, FITTED, FOUND, SECOND
from parsubset.solvers.averaging.triangles import VARIANCE, entry, include, move, substitute

ALWAYS_FITTED, FITTED_OF_FOUND = 1e-4, 1e-5  # shares of the best weight, and of that found
LIGHT_BRANCH = 0.03  # of the threshold
NODE_WORK = 2000  # of blocks, which takes as long as a node


@inlined
def swept_row(search: SumSearch, fixed: int, column: int) -> Row:
    return search.swept + ((fixed - search.first_fixed) * (search.k + 2) + column) * search.stride


@inlined
def rest_bound(search: SumSearch, undecided: int, taken: int) -> Row:
    return search.rest_bounds + (undecided * (LEAF + 1) + taken) * LANES


@compiled
def order_columns(search: SumSearch, node: SumNode) -> None:
    """A short block is filled with y's number, for columns that have no weight."""
    slots, doubt = search.slots, search.margin
    for slot in range(node.free):
        place = slot
        while place and doubt[slots[place - 1]] < doubt[slot]:
            slots[place] = slots[place - 1]
            place -= 1
        slots[place] = slot
    for place in range(max(node.free, BLOCK)):
        is_real = place < node.free
        search.leaf_columns[place] = int(node.columns[slots[place]]) if is_real else search.k


@compiled
def split_bound(search: SumSearch, node: SumNode) -> None:
    """The bound on a branch is its decisions' factors, times its `rest_bound`."""
    for taken in range(node.free + 1):
        prior = search.prior[node.fixed + (0 if search.is_linear else taken)]
        store(rest_bound(search, 0, taken), exp_above(load(search.logs) + prior))
    for place in range(node.free):
        keep, source = search.keep[search.leaf_columns[place]], rest_bound(search, place, 0)
        dropped = load(search.drops + LANES * search.slots[place])
        for at in range(0, LANES * (node.free - place), LANES):
            both = load(source + at) * dropped + load(source + (at + LANES)) * keep
            store(rest_bound(search, place + 1, 0) + at, both)


@compiled
def open_leaf(search: SumSearch, node: SumNode, m: int) -> None:
    """Gather the cross-products, with the lanes' variables last, and decide those."""
    products, places, columns, k = search.products, search.places, search.leaf_columns, search.k
    places[0] = k
    for place in range(m):
        places[place - LANE_BITS + 1 + m * (place < LANE_BITS)] = columns[place]
    for i in range(m + 1):
        row, target = swept_row(search, node.fixed, places[i]), entry(products, i, 0)
        for j in range(i + 1):
            store(target + LANES * j, row[places[j]])
    for i in range(1, m + 1 if node.free < m else 0):
        for j in range(m + 1 if places[i] == k else 0):
            store(entry(products, max(i, j), min(i, j)), 1.0 * (i == j))
    lanes, scales = splat(math.exp(-node.odds / search.power)), search.odds_scales
    for bit in range(LANE_BITS - 1, -1, -1):
        mask = load(search.masks + LANES * bit)
        include(products, products, m - LANE_BITS + 1 + bit, mask)
        lanes = lanes * if_below(0.0, mask, search.column_scales[columns[bit]], 1.0)
    store(scales, lanes)
    for bit in range(INNER):
        own = search.column_scales[columns[LANE_BITS + bit]]
        for at in range(0, LANES << bit, LANES):
            store(scales + ((LANES << bit) + at), load(scales + at) * own)


@compiled
def walk_blocks(search: SumSearch, node: SumNode, m: int, least: float) -> float:
    """Returns a bound on the branches that were set aside, each for being below `least`."""
    place, depth, fitted, aside = m, 0, 0, 0.0  # `fitted` has a bit for each depth
    factors, scale = splat(1.0), 1.0
    for _ in range(2 << m - BLOCK):
        products, moments = search.products + depth * TRIANGLE, search.moments + depth * TRIANGLE
        if place > BLOCK:
            place -= 1
            column = search.leaf_columns[place]
            taking = factors * search.keep[column]
            factors = factors * load(search.drops + LANES * search.slots[place])
            bound = total(taking * load(rest_bound(search, place, depth + 1)))
            if bound < least:
                aside += bound
                continue
            include(products + TRIANGLE, products, place - LANE_BITS + 1, splat(1.0))
            store(search.trail_factors + LANES * depth, factors)
            search.trail[depth], search.trail_scales[depth] = place, scale
            search.chosen[node.fixed + depth] = column
            depth, factors, scale = depth + 1, taking, scale * search.column_scales[column]
            continue
        bound = total(factors * load(rest_bound(search, BLOCK, depth)))
        if bound < least:
            aside += bound
        else:
            fitted |= sum_block(search, node.fixed, depth, scale) << depth
        if depth == 0:
            break
        depth -= 1
        place, scale = search.trail[depth], search.trail_scales[depth]
        factors = load(search.trail_factors + LANES * depth)
        if fitted >> depth + 1:
            substitute(moments, products + -TRIANGLE, place - LANE_BITS + 1, splat(1.0))
            move(moments + -TRIANGLE, moments, place - LANE_BITS + 1)
            fitted = fitted & (1 << depth) - 1 | 1 << depth
    return aside


@compiled
def add_moments(search: SumSearch, node: SumNode, m: int) -> None:
    moments, totals, tally, stride = search.moments, search.totals, search.tally, search.stride
    for bit in range(LANE_BITS):
        mask = load(search.masks + LANES * bit)
        substitute(moments, search.products, m - LANE_BITS + 1 + bit, mask)
    variance = total(load(moments + VARIANCE))
    for i in range(m + 1):
        for j in range(i + 1):
            totals[i * (LEAF + 1) + j] = total(load(entry(moments, i, j)))
        if i:
            tally[FIRST * stride + search.places[i]] -= totals[i * (LEAF + 1)]
            tally[SECOND * stride + search.places[i]] += totals[i * (LEAF + 2)]
    fill(moments + VARIANCE, LANES * (1 + (m + 1) * (m + 2) // 2), 0.0)
    for place in range(node.fixed + 1):  # these coefficients are linear in θ
        column = search.chosen[place] if place < node.fixed else search.k
        row = swept_row(search, node.fixed, column + (column == search.k))
        first, second = 0.0, variance * row[search.k + 1]
        for i in range(m + 1):
            slope, partial = row[search.places[i]], 0.0
            for j in range(i):
                partial += totals[i * (LEAF + 1) + j] * row[search.places[j]]
            first += slope * totals[i * (LEAF + 1)]
            second += slope * (2 * partial + slope * totals[i * (LEAF + 2)])
        tally[FIRST * stride + column] += first
        tally[SECOND * stride + column] += second
        tally[FITTED * stride + column] += totals[0]


@inlined
def add_held(search: SumSearch, row: Row, held: Row) -> None:
    """To a row of the tally, the weight with each of the block's columns."""
    for bit in range(LANE_BITS):
        row[search.leaf_columns[bit]] += total(load(held) * load(search.masks + LANES * bit))
    for bit in range(INNER):
        row[search.leaf_columns[LANE_BITS + bit]] += total(load(held + LANES * (bit + 1)))


@compiled
def sum_leaf(search: SumSearch, node: SumNode, is_bounded: bool) -> float:
    """Add the node's models to the tally. Returns a bound on those too light to be weighed."""
    m, found = max(node.free, BLOCK), search.tally + FOUND * search.stride
    fill(search.held, LANES * (INNER + 1), 0.0)
    fill(search.held_fitted, LANES * (INNER + 1), 0.0)
    store(search.unweighed, 0.0)
    order_columns(search, node)
    if is_bounded:
        split_bound(search, node)
    open_leaf(search, node, m)
    work, share = search.work, ALWAYS_FITTED + FITTED_OF_FOUND * found[search.k]
    search.least_fitted = min(search.surely_fitted, share)
    aside = walk_blocks(
        search, node, m, LIGHT_BRANCH * search.threshold if is_bounded else -math.inf
    )
    search.visited += (search.work - work) // NODE_WORK
    if total(load(search.held_fitted)):
        add_moments(search, node, m)
        add_held(search, search.tally + FITTED * search.stride, search.held_fitted)
    weight = total(load(search.held))
    if weight:
        add_held(search, found, search.held)
        for column in range(search.k):
            found[column] += weight * (node.status[column] == IN)
        found[search.k] += weight
    return aside + math.exp(search.safety) * total(load(search.unweighed))
