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
from parsubset.compiled.singles import pack_inverses, packed_product, packed_root, unpack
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

BLOCK_WORK = 100
VECTORS = 2**INNER
HALF = LANES * VECTORS // 2  # where the subsets with the last variable start


@inlined
def rescale(search: SumSearch, at: int, scale: Vector) -> Vector:
    scaled = scale * load(search.odds_scales + at) * load(search.block_x + at)
    store(search.scaled + at, scaled)
    return scaled


@inlined
def four_scaled(search: SumSearch, products: Row, at: int, size: int, scale: float) -> Vector:
    """Each model's x, and its `scaled` x, which to the −power is its weight. Returns the least."""
    four_residuals(search.block_x + at, products)
    by_size = search.size_scales + LANES * size
    none, one, two = load(by_size), load(by_size + LANES) * scale, load(by_size + 2 * LANES)
    return smaller(
        smaller(rescale(search, at, none * scale), rescale(search, at + LANES, one)),
        smaller(rescale(search, at + 2 * LANES, one), rescale(search, at + 3 * LANES, two * scale)),
    )


@inlined
def rough_inverses(search: SumSearch, at: int) -> Vector:
    faint, unit = search.faint_scaled, search.light_inverse
    left, right = load(search.scaled + at), load(search.scaled + (at + LANES))
    left = if_below(left, faint, left * unit, math.inf)
    return pack_inverses(left, if_below(right, faint, right * unit, math.inf))


@inlined
def find_rough_weights(search: SumSearch) -> None:
    """As `find_weights`, in single precision. They are never too great."""
    twice, weights, unit = search.twice_power, search.weights, search.rough_unit
    for at in range(0, HALF, 2 * LANES):
        left = left_power = rough_inverses(search, at)
        right = right_power = rough_inverses(search, HALF + at)
        left_root, right_root = packed_root(left), packed_root(right)
        for bit in range(search.squarings, 0, -1):
            left_power = packed_product(left_power, left_power)
            right_power = packed_product(right_power, right_power)
            if twice >> bit & 1:
                left_power = packed_product(left_power, left)
                right_power = packed_product(right_power, right)
        if twice & 1:
            left_power = packed_product(left_power, left_root)
            right_power = packed_product(right_power, right_root)
        store(weights + at, unit * unpack(left_power, False))
        store(weights + (at + LANES), unit * unpack(left_power, True))
        store(weights + (HALF + at), unit * unpack(right_power, False))
        store(weights + (HALF + at + LANES), unit * unpack(right_power, True))


@inlined
def find_weights(search: SumSearch) -> None:
    """The faintest become 0, since arithmetic near underflow is slow."""
    twice, faint, scaled = search.twice_power, search.faint_scaled, search.scaled
    weights, squarings = search.weights, search.squarings
    for at in range(0, HALF, LANES):  # two at once, since each squaring waits for the last
        left, right = load(scaled + at), load(scaled + (HALF + at))
        left = left_power = if_below(left, faint, 1.0 / left, 0.0)
        right = right_power = if_below(right, faint, 1.0 / right, 0.0)
        left_root, right_root = (root(left), root(right)) if twice & 1 else (splat(1.0), splat(1.0))
        for bit in range(squarings, 0, -1):
            left_power, right_power = left_power * left_power, right_power * right_power
            if twice >> bit & 1:
                left_power, right_power = left_power * left, right_power * right
        store(weights + at, left_power * left_root)
        store(weights + (HALF + at), right_power * right_root)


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
def hold(search: SumSearch, held: Row, row: int, fixed: int, size: int) -> Vector:
    """Add up the weight, and that with each variable. Returns each lane's."""
    low, high = search.weights, search.weights + HALF
    neither, first = load(low) + load(high), load(low + LANES) + load(high + LANES)
    second = load(low + 2 * LANES) + load(high + 2 * LANES)
    both = load(low + 3 * LANES) + load(high + 3 * LANES)
    third = (load(high) + load(high + LANES)) + (load(high + 2 * LANES) + load(high + 3 * LANES))
    lanes = (neither + second) + (first + both)
    add(held, lanes)
    add(held + LANES, first + both)
    add(held + 2 * LANES, second + both)
    add(held + 3 * LANES, third)
    sums, weight = search.tally + row * search.stride, total(lanes)
    for place in range(fixed, size):
        sums[search.chosen[place]] += weight
    return lanes


@compiled
def add_block_moments(search: SumSearch, products: Row, moments: Row, size: int) -> None:
    weights, x, deeper = search.weights, search.block_x, moments + TRIANGLE
    dispersions = search.lane_dispersions + LANES * size
    four_moments(moments, products, weights, x, dispersions)
    four_moments(deeper, products + TRIANGLE, weights + HALF, x + HALF, dispersions + LANES)
    substitute(deeper, products, INNER, splat(1.0))
    move(moments, deeper, INNER)


@inlined
def sum_block(search: SumSearch, fixed: int, depth: int, scale: float) -> bool:
    """Returns whether its moments were added."""
    size, products, weights = fixed + depth, search.products + depth * TRIANGLE, search.weights
    include(products + TRIANGLE, products, INNER, splat(1.0))
    least = four_scaled(search, products, 0, size, scale)
    least = smaller(least, four_scaled(search, products + TRIANGLE, HALF, size + 1, scale))
    search.work += BLOCK_WORK
    if not not_above(least, search.light_scaled):
        above = exp_above(search.power * (search.light_scaled / least - 1.0))  # log r ≤ r − 1
        add(search.unweighed, search.light * VECTORS * above)
        return False
    search.work += BLOCK_WORK
    if not_above(least, search.rough_scaled):
        find_weights(search)
        error = 0.0
    else:
        find_rough_weights(search)
        error = search.rough_error
    if search.verify and not search.abandoned:
        call_at(search.verify, 0, size)
    lanes, sizes = hold(search, search.held, FOUND, fixed, size), search.by_size + LANES * size
    add(search.unweighed, error * lanes + search.faint * VECTORS)
    add(sizes, load(weights))
    add(sizes + LANES, load(weights + LANES) + load(weights + 2 * LANES) + load(weights + HALF))
    pairs = load(weights + 3 * LANES) + load(weights + 5 * LANES) + load(weights + 6 * LANES)
    add(sizes + 2 * LANES, pairs)
    add(sizes + 3 * LANES, load(weights + 7 * LANES))
    if not_above(search.entering, lanes):
        offer(search, size)

    weight = total(lanes)
    if weight < search.least_fitted:  # a systematic sample of such blocks stands for them all
        search.unfitted += weight
        if search.unfitted < search.least_fitted / 2:
            return False
        search.unfitted -= search.least_fitted
        for at in range(0, 2 * HALF, LANES):
            store(weights + at, load(weights + at) * (search.least_fitted / weight))
    hold(search, search.held_fitted, FITTED, fixed, size)
    add_block_moments(search, products, search.moments + depth * TRIANGLE, size)
    search.work += 2 * BLOCK_WORK
    return True
