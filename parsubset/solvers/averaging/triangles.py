"""A leaf's cross-products and moments: packed lower triangles, with a vector for each entry.

Variable 0 is y, and the last is decided first, so leaving it out leaves the same triangle. The
moments are weighted sums of θθ' + covariance, where θ is (−1, slopes). The weighted sum of the
residual variances lies just before them.
"""

from parsubset.compiled.native import Row, compiled, inlined
from parsubset.compiled.simd import LANES, Vector, load, splat, store

VARIANCE = -LANES


@inlined
def entry(triangle: Row, i: int, j: int) -> Row:
    return triangle + (i * (i + 1) // 2 + j) * LANES


@inlined
def add(row: Row, value: Vector) -> None:
    store(row, load(row) + value)


@inlined
def reduce_row(target: Row, source: Row, pivots: Row, inverse: Vector, i: int) -> None:
    multiplier = load(pivots + i * LANES) * inverse
    for j in range(i + 1):
        reduced = load(entry(source, i, j)) - multiplier * load(pivots + j * LANES)
        store(entry(target, i, j), reduced)


@inlined
def include(target: Row, source: Row, last: int, taken: Vector) -> None:
    """Pivot on the last variable, at least the third, in the lanes where `taken` is 1."""
    pivots = entry(source, last, 0)
    inverse = taken / load(pivots + last * LANES)
    reduce_row(target, source, pivots, inverse, 0)  # loops this short cost more than their work
    reduce_row(target, source, pivots, inverse, 1)
    reduce_row(target, source, pivots, inverse, 2)
    if last > 3:
        reduce_row(target, source, pivots, inverse, 3)
    if last > 4:
        reduce_row(target, source, pivots, inverse, 4)
    for i in range(5, last):
        reduce_row(target, source, pivots, inverse, i)


@inlined
def substitute(moments: Row, products: Row, last: int, taken: Vector) -> None:
    """Undo `include`: the last variable's slope is linear in the others, which gives its row."""
    pivots, row = entry(products, last, 0), entry(moments, last, 0)
    inverse, square = taken / load(pivots + last * LANES), load(moments + VARIANCE)
    for i in range(last):
        own, cross = load(pivots + i * LANES), splat(0.0)
        for j in range(i):
            known = load(entry(moments, i, j))
            cross = cross - load(pivots + j * LANES) * known
            store(row + j * LANES, load(row + j * LANES) - own * known)
        store(row + i * LANES, cross - own * load(entry(moments, i, i)))
    for i in range(last):
        store(row + i * LANES, load(row + i * LANES) * inverse)
        square = square - load(pivots + i * LANES) * load(row + i * LANES)
    store(row + last * LANES, square * inverse)


@inlined
def move(target: Row, source: Row, last: int) -> None:
    """Add one triangle of moments to another, and clear it."""
    for at in range(VARIANCE, (last + 1) * (last + 2) // 2 * LANES, LANES):
        add(target + at, load(source + at))
        store(source + at, 0.0)


@inlined
def four_residuals(x: Row, products: Row) -> None:
    """Of the subsets of variables 1 and 2: neither, the first, the second, and both."""
    one, two = entry(products, 1, 0), entry(products, 2, 0)
    rss, cross, square = load(products), load(one), load(one + LANES)
    store(x, rss)
    store(x + LANES, rss - cross * cross / square)
    inverse = 1.0 / load(two + 2 * LANES)
    slope, link = load(two) * inverse, load(two + LANES)
    rss, cross = rss - slope * load(two), cross - slope * link
    store(x + 2 * LANES, rss)
    store(x + 3 * LANES, rss - cross * cross / (square - link * link * inverse))


@compiled
def four_moments(moments: Row, products: Row, weights: Row, x: Row, dispersions: Row) -> None:
    """Add those of the same four subsets. `dispersions` go by size."""
    one, two = entry(products, 1, 0), entry(products, 2, 0)
    w0, w1 = load(weights), load(weights + LANES)
    w2, w3 = load(weights + 2 * LANES), load(weights + 3 * LANES)
    v1 = w1 * load(x + LANES) * load(dispersions + LANES)
    v2 = w2 * load(x + 2 * LANES) * load(dispersions + LANES)
    v3 = w3 * load(x + 3 * LANES) * load(dispersions + 2 * LANES)
    add(moments + VARIANCE, w0 * load(x) * load(dispersions) + v1 + v2 + v3)
    add(moments, w0 + w1 + w2 + w3)

    inverse1, inverse2 = 1.0 / load(one + LANES), 1.0 / load(two + 2 * LANES)
    alone1, alone2 = load(one) * inverse1, load(two) * inverse2
    link = load(two + LANES) * inverse2
    inverse3 = 1.0 / (load(one + LANES) - link * load(two + LANES))
    both1 = (load(one) - link * load(two)) * inverse3
    both2, spread = alone2 - link * both1, v3 * inverse3
    add(entry(moments, 1, 0), 0.0 - w1 * alone1 - w3 * both1)
    add(entry(moments, 2, 0), 0.0 - w2 * alone2 - w3 * both2)
    add(entry(moments, 1, 1), w1 * alone1 * alone1 + w3 * both1 * both1 + v1 * inverse1 + spread)
    add(entry(moments, 2, 1), w3 * both1 * both2 - link * spread)
    spread = (v2 + v3) * inverse2 + link * link * spread
    add(entry(moments, 2, 2), w2 * alone2 * alone2 + w3 * both2 * both2 + spread)
