"""Weigh a block: all the subsets of a leaf's first six columns, beside those in `chosen`.

A subset's number has a bit for each. Three choose its lane, and the others are the triangle's
variables 1 to 3.
"""

import math

from parsubset.compiled.native import Row, call_at, compiled, inlined
from parsubset.compiled.simd import (
    LANES,
    Vector,
    if_below,
    load,
    not_above,
    root,
    smaller,
    splat,
    store,
    total,
)
from parsubset.compiled.vector_math import exp_above
from parsubset.search.candidates import add_in_order
from parsubset.search.heaps import insert, is_new
from parsubset.solvers.averaging.state import BLOCK, INNER, TRIANGLE, SumSearch
from parsubset.solvers.averaging.tally import FITTED, FOUND
from parsubset.solvers.averaging.triangles import (
    add,
    four_moments,
    four_residuals,
    include,
    move,
    substitute,
)

VECTORS = 2**INNER
HALF = LANES * VECTORS // 2  # where the subsets with the last variable start


@inlined
def bit_count(vector: int) -> int:
    return vector - (vector >> 1) - (vector >> 2)


@inlined
def is_light(search: SumSearch, products: Row, size: int, scale: float) -> bool:
    """Finds each model's x, and its `scaled` x, which to the −power is its weight.

    If all are light, a bound on their weight is added to `light`, by log r ≤ r − 1.
    """
    x, scaled, least = search.x, search.scaled, splat(math.inf)
    include(products + TRIANGLE, products, INNER, splat(1.0))
    four_residuals(x, products)
    four_residuals(x + HALF, products + TRIANGLE)
    by_size, by_odds = search.size_scales + LANES * size, search.odds_scales
    for vector in range(VECTORS):
        at = LANES * vector
        own = load(x + at) * (load(by_size + LANES * bit_count(vector)) * load(by_odds + at))
        store(scaled + at, own * scale)
        least = smaller(least, own)
    ratio = search.light_scaled / (least * scale)
    if not_above(1.0, ratio):
        return False
    add(search.light, exp_above(search.power * (ratio - 1.0)))
    return True


@inlined
def find_weights(search: SumSearch) -> None:
    """The faintest become 0, since arithmetic near underflow is slow."""
    twice, faint, scaled = int(2 * search.power), search.faint_scaled, search.scaled
    weights, squarings = search.weights, search.squarings
    for at in range(0, HALF, LANES):  # two at once, since each squaring waits for the last
        left, right = load(scaled + at), load(scaled + (HALF + at))
        left = left_power = if_below(left, faint, 1.0 / left, 0.0)
        right = right_power = if_below(right, faint, 1.0 / right, 0.0)
        for bit in range(squarings, 0, -1):
            left_power, right_power = left_power * left_power, right_power * right_power
            if twice >> bit & 1:
                left_power, right_power = left_power * left, right_power * right
        if twice & 1:
            left_power, right_power = left_power * root(left), right_power * root(right)
        store(weights + at, left_power)
        store(weights + (HALF + at), right_power)


@compiled
def offer(search: SumSearch, shared: int) -> None:
    for subset in range(1 << BLOCK):
        if search.weights[subset] > search.entering:
            size = 0
            for place in range(shared):
                size = add_in_order(search, size, search.chosen[place])
            for bit in range(BLOCK):
                if subset >> bit & 1:
                    size = add_in_order(search, size, search.leaf_columns[bit])
            if is_new(search, size):
                insert(search, size, search.unit - math.log(search.weights[subset]))
    search.entering = math.exp(min(search.unit - search.cutoff[search.largest], 700.0))


@inlined
def weights_of(search: SumSearch, first: int, second: int) -> Vector:
    return load(search.weights + LANES * first) + load(search.weights + LANES * second)


@compiled
def weigh_block(search: SumSearch, products: Row, moments: Row, fixed: int, size: int) -> bool:
    """Follows `is_light`. Returns whether it was heavy enough for its moments to be added."""
    find_weights(search)
    if search.verify and not search.abandoned:
        call_at(search.verify, 0, size)
    weights, x, sizes = search.weights, search.x, search.by_size + LANES * size
    last = weights_of(search, 4, 5) + weights_of(search, 6, 7)
    found = weights_of(search, 0, 1) + weights_of(search, 2, 3) + last
    weight = total(found)
    is_fitted = weight > search.least_fitted
    held = search.held + LANES * (INNER + 1) * is_fitted
    add(held, found)
    add(held + LANES, weights_of(search, 1, 3) + weights_of(search, 5, 7))
    add(held + 2 * LANES, weights_of(search, 2, 3) + weights_of(search, 6, 7))
    add(held + 3 * LANES, last)
    for vector in range(VECTORS):
        add(sizes + LANES * bit_count(vector), load(weights + LANES * vector))
    for place in range(fixed, size):
        search.tally[FOUND * search.stride + search.chosen[place]] += weight
        search.tally[FITTED * search.stride + search.chosen[place]] += weight * is_fitted
    if not_above(search.entering, found):
        offer(search, size)
    if is_fitted:
        dispersions, deeper = search.lane_dispersions + LANES * size, moments + TRIANGLE
        four_moments(moments, products, weights, x, dispersions)
        four_moments(deeper, products + TRIANGLE, weights + HALF, x + HALF, dispersions + LANES)
        substitute(deeper, products, INNER, splat(1.0))
        move(moments, deeper, INNER)
    return is_fitted
