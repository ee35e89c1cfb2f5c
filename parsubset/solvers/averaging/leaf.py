"""Weigh all the subsets of a few variables, and find their coefficients' moments.

Variable 0 is y. The variables are decided from the last, and each decision is the next bit of a
subset's number. Entry (i, j) of the cross-products has a place for each subset of those after i.
"""

import math

from parsubset.compiled.native import Row, call_at, compiled, inlined
from parsubset.compiled.simd import (
    LANES,
    if_below,
    load,
    lowest_bit,
    not_above,
    pad,
    root,
    splat,
    store,
    total,
)
from parsubset.search.candidates import add_in_order
from parsubset.search.heaps import insert, is_new
from parsubset.search.subtrees import IN
from parsubset.solvers.averaging.state import LANE_BITS, LEAF, SPAN, SumNode, SumSearch
from parsubset.solvers.averaging.tally import FIRST, FITTED, FOUND, SECOND

FUSED = 2  # the last variables, which are decided together in registers
LIGHT_MODELS = 0.02  # of the threshold: what a leaf's models that are not weighed may add up to


@inlined
def entry(arrays: Row, i: int, j: int) -> Row:
    return arrays + (i * (i + 1) // 2 + j) * SPAN


@inlined
def swept_row(search: SumSearch, fixed: int, column: int) -> Row:
    return search.swept + ((fixed - search.first_fixed) * (search.k + 2) + column) * search.stride


@compiled
def find_residuals(search: SumSearch, node: SumNode) -> None:
    """Leaves each subset's x in entry (0, 0). The first bits choose a lane, and the rest double."""
    m, products, places = node.free, search.products, search.places
    for i in range(m + 1):
        places[i] = int(node.columns[i - 1]) if i else search.k
        row = swept_row(search, node.fixed, places[i])
        for j in range(i + 1):
            store(entry(products, i, j), row[places[j]])
    fused = FUSED if m >= LANE_BITS + FUSED else 0
    for last in range(m, fused, -1):
        bit = m - last
        count, offset = max(1 << bit, LANES), 1 << bit if bit >= LANE_BITS else 0
        taken = load(search.masks + LANES * min(bit, LANE_BITS))
        for c in range(0, count, LANES):
            row, target = entry(products, last, 0) + c, products + c
            inverse = taken / load(row + last * SPAN)
            for i in range(last):
                multiplier = load(row + i * SPAN) * inverse
                for j in range(i + 1):
                    store(target + offset, load(target) - multiplier * load(row + j * SPAN))
                    target = target + SPAN
    count = (1 << m) // 4 if fused else 0
    for c in range(0, count, LANES):
        x, one, two = products + c, entry(products, 1, 0) + c, entry(products, 2, 0) + c
        rss, cross, square = load(x), load(one), load(one + SPAN)
        store(x + 2 * count, rss - cross * cross / square)
        inverse = 1.0 / load(two + 2 * SPAN)
        slope, link = load(two) * inverse, load(two + SPAN)
        rss, cross = rss - slope * load(two), cross - slope * link
        square = square - link * link * inverse
        store(x + count, rss)
        store(x + 3 * count, rss - cross * cross / square)
        store(one + count, cross)
        store(one + (SPAN + count), square)


@compiled
def find_weights(search: SumSearch, node: SumNode, least: float) -> int:
    """Those below `least` become 0. Lists the vectors that have another, and counts them.

    A weight is a ratio to the `power`, so a light one is known by its ratio.
    """
    m, x, odds, weights = node.free, search.products, search.leaf_odds, search.weights
    lanes, count = splat(math.exp(node.odds / search.power)), 0
    odds[0] = 1.0
    for bit in range(m):
        own, half = search.odds_roots[search.places[m - bit]], (1 << bit) // LANES
        if bit < LANE_BITS:
            lanes = lanes * (1.0 + (own - 1.0) * load(search.masks + LANES * bit))
        for c in range(0, half, LANES):
            store(odds + (half + c), load(odds + c) * own)
    lanes, lightest = pad(lanes, 1 << m, 0.0), least ** (1 / search.power)
    roots, ratios = search.lane_roots + LANES * node.fixed, search.ratios
    for vector in range(max((1 << m) // LANES, 1)):
        top = load(roots + LANES * search.bit_counts[vector]) * lanes * odds[vector]
        store(ratios + LANES * count, top)
        search.heavy[count] = vector
        count += not_above(lightest * load(x + LANES * vector), top) != 0
        store(weights + LANES * vector, 0.0)

    twice = int(2 * search.power)
    search.heavy[count] = search.heavy[max(count - 1, 0)]
    for place in range(0, count, 2):  # two at once, since each squaring waits for the last
        one, other = LANES * search.heavy[place], LANES * search.heavy[place + 1]
        left = load(ratios + LANES * place) / load(x + one)
        right = load(ratios + LANES * (place + 1)) / load(x + other)
        left = left_power = if_below(lightest, left, left, 0.0)
        right = right_power = if_below(lightest, right, right, 0.0)
        for bit in range(search.squarings, 0, -1):
            left_power, right_power = left_power * left_power, right_power * right_power
            if twice >> bit & 1:
                left_power, right_power = left_power * left, right_power * right
        if twice & 1:
            left_power, right_power = left_power * root(left), right_power * root(right)
        store(weights + other, right_power)
        store(weights + one, left_power)
    search.work += 10 * count + (1 << m)
    return count


@compiled
def offer(search: SumSearch, node: SumNode, subset: int) -> None:
    size = 0
    for place in range(node.fixed):
        size = add_in_order(search, size, search.chosen[place])
    for bit in range(node.free):
        if subset >> bit & 1:
            size = add_in_order(search, size, search.places[node.free - bit])
    if is_new(search, size):
        insert(search, size, search.unit - math.log(search.weights[subset]))


@compiled
def add_moments(search: SumSearch, node: SumNode) -> None:
    """By back-substitution on the weighted sums of θθ' + covariance, where θ is (−1, slopes)."""
    m, moments, variances, stride = node.free, search.moments, search.variances, search.stride
    for c in range(0, 1 << m, LANES):
        weights, size = load(search.weights + c), node.fixed + search.bit_counts[c // LANES]
        store(moments + c, weights)
        dispersions = load(search.lane_dispersions + LANES * size) * load(search.products + c)
        store(variances + c, weights * dispersions)
    for last in range(1, m + 1):
        bit = m - last
        count, offset = max(1 << bit, LANES), 1 << bit if bit >= LANE_BITS else 0
        for c in range(0, count, LANES):
            pivots, row = entry(search.products, last, 0) + c, entry(moments, last, 0) + c
            inverse = load(search.masks + LANES * min(bit, LANE_BITS)) / load(pivots + last * SPAN)
            source, variance = moments + c, load(variances + (c + offset))
            square = variance
            for i in range(last):
                own, cross = load(pivots + i * SPAN), splat(0.0)
                for j in range(i + 1):
                    taken = load(source + offset)
                    cross = cross - load(pivots + j * SPAN) * taken
                    if j < i:
                        store(row + j * SPAN, load(row + j * SPAN) - own * taken)
                    if offset:
                        store(source, load(source) + taken)
                    source = source + SPAN
                store(row + i * SPAN, cross)
            for i in range(last):
                store(row + i * SPAN, load(row + i * SPAN) * inverse)
                square = square - load(pivots + i * SPAN) * load(row + i * SPAN)
            store(row + last * SPAN, square * inverse)
            if offset:
                store(variances + c, load(variances + c) + variance)

    totals, tally, variance = search.totals, search.tally, total(load(variances))
    for i in range(m + 1):
        for j in range(i + 1):
            totals[i * (LEAF + 1) + j] = total(load(entry(moments, i, j)))
        if i:
            tally[FIRST * stride + search.places[i]] -= totals[i * (LEAF + 1)]
            tally[SECOND * stride + search.places[i]] += totals[i * (LEAF + 2)]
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
    search.work += 4 << m


@compiled
def sum_leaf(search: SumSearch, node: SumNode) -> float:
    """Add the node's models to the tally. Returns a bound on those too light to be weighed."""
    m, weights, stride = node.free, search.weights, search.stride
    least, found = search.threshold * LIGHT_MODELS / (1 << LEAF), splat(0.0)
    find_residuals(search, node)
    count = find_weights(search, node, least)
    if count and search.verify:
        call_at(search.verify, 0, node.fixed * (LEAF + 1) + m)
    entering = math.exp(min(search.unit - search.cutoff[search.largest], 700.0)) + least
    for place in range(count):
        first = LANES * search.heavy[place]
        sums = search.by_size + LANES * (node.fixed + search.bit_counts[first // LANES])
        store(sums, load(sums) + load(weights + first))
        found += load(weights + first)
        lanes = not_above(entering, load(weights + first))
        for _ in range(LANES):
            if not lanes:
                break
            offer(search, node, first + lowest_bit(lanes))
            lanes &= lanes - 1
    weight = total(found)
    is_fitted = weight > search.least_fitted
    if is_fitted:
        add_moments(search, node)
    for bit in range(m - 1 if weight else -1, -1, -1):
        held, half = splat(0.0), 1 << bit
        for c in range(0, half if bit >= LANE_BITS else 0, LANES):
            held += load(weights + (half + c))
            store(weights + c, load(weights + c) + load(weights + (half + c)))
        if bit < LANE_BITS:
            held = found * load(search.masks + LANES * bit)
        search.tally[FOUND * stride + search.places[m - bit]] += total(held)
        search.tally[FITTED * stride + search.places[m - bit]] += total(held) * is_fitted
    for column in range(search.k if weight else 0):
        search.tally[FOUND * stride + column] += weight * (node.status[column] == IN)
    search.tally[FOUND * stride + search.k] += weight
    return least * (1 << m)
