"""Lower bounds on the RSS of a node's subsets. docs/algorithm.md has the proofs."""

import math

from parsubset.tree.jit import compiled, inlined
from parsubset.tree.native import Row
from parsubset.tree.rows import combine, fill, subtract_outer
from parsubset.tree.simd import LANES, if_below, larger, load, pad, smaller, splat, store, total
from parsubset.tree.state import Node, Search


@inlined
def narrow(search: Search, node: Node) -> bool:
    """Move `low` and `high` past closed sizes. Returns whether a size is still open."""
    low, high, bound, cutoff = node.low, node.high, node.bound, search.cutoff
    while low <= high and bound[low] >= cutoff[low]:
        low += 1
    while low <= high and bound[high] >= cutoff[high]:
        high -= 1
    node.low, node.high = low, high
    return low <= high


@compiled
def sort_into(target: Row, values: Row, m: int) -> None:
    """Sort non-negative numbers by counting the smaller ones. Ties leave zeros after the first."""
    fill(target, m + 1, 0.0)
    ranks = target + (m + LANES)
    for c in range(0, m, LANES):
        part, even = load(values + c), splat(0.0)
        for i in range(m):
            even += if_below(values[i], part, 1.0, 0.0)
        store(ranks + c, even)
    for i in range(m):
        target[int(ranks[i])] = values[i]


@compiled
def drop_bound(search: Search, node: Node) -> None:
    """With d drops, RSS ≥ RSS(S) + the d-th smallest loss t = b²/V."""
    m, side, loss, ordered = node.free, node.backward, search.loss, search.sums
    for c in range(0, m, LANES):
        b = load(side.rhs + c)
        store(loss + c, larger(b * b / load(side.diagonal + c), 0.0))
    sort_into(ordered, loss, m)
    full, worst = node.fixed + m, 0.0
    for size in range(full, node.low - 1, -1):
        node.bound[size] = max(node.bound[size], side.rss + worst)
        worst = max(worst, ordered[full - size])


@compiled
def certify(search: Search, node: Node) -> None:
    m, side, stride = node.free, node.backward, search.stride
    scale, x, product = search.slope, search.price, search.product
    for c in range(0, m, LANES):
        t = splat(0.0)
        for i in range(m):
            v = load(side.matrix + i * stride + c)
            t += v * v * (1.0 / side.diagonal[i])
        store(scale + c, t)
    for i in range(m):
        x[i] = scale[i] ** -0.5 * (1.0 if i % 3 else -0.7)
    largest = 1.0
    for _ in range(8):
        combine(product, x, side.matrix, stride, m, m)
        before = after = 0.0
        for i in range(m):
            before += x[i] * product[i]
            x[i] = product[i] / scale[i]
            after += x[i] * product[i]
        largest = after / before
    largest *= 1.04
    f = search.inverse
    for _ in range(200):
        for i in range(m):
            node.dominant[i] = largest * scale[i]
            for c in range(0, m, LANES):
                store(f + i * stride + c, 0.0 - load(side.matrix + i * stride + c))
            f[i * stride + i] += node.dominant[i]
        ok = True
        for j in range(m - 1, -1, -1):
            p = f[j * stride + j]
            if not p > 0:
                ok = False
                break
            for c in range(0, j, LANES):
                store(x + c, load(f + j * stride + c) * (1 / p))
            subtract_outer(f, f, x, f + j * stride, stride, j, j)
        if ok:
            break
        largest *= 1.08
    search.work += m * m * m // 16
    node.certified = m


@compiled
def perspective_bound(search: Search, node: Node) -> None:
    """For a diagonal W ⪰ V and any u, let s = b + (W − V)u and each price be s²/w.

    With d drops, RSS ≥ RSS(S) − u'(W − V)u + the sum of the d smallest prices. Leaves that
    bound in `sums[d]`, and moves u towards the best one for the open sizes.
    """
    m, side, price, slope, sums = node.free, node.backward, search.price, search.slope, search.sums
    combine(search.product, node.dual, side.matrix, search.stride, m, m)
    penalty = splat(0.0)
    for c in range(0, m, LANES):
        w, u = load(node.dominant + c), load(node.dual + c)
        slack = w * u - load(search.product + c)
        shifted = load(side.rhs + c) + slack
        ratio = shifted / w
        store(slope + c, ratio)
        store(price + c, larger(shifted * ratio, 0.0))
        penalty += pad(u * (slack + search.shift * w * u), m - c, 0.0)
    sort_into(sums, price, m)
    full, bound, step = node.fixed + m, side.rss - total(penalty), 0.0
    for drops in range(m + 1):
        step = max(step, sums[drops])
        sums[drops] = bound
        bound += step
    for size in range(node.low, node.high + 1):
        node.bound[size] = max(node.bound[size], sums[full - size])
    search.work += m * m // 2


@inlined
def improve_dual(search: Search, node: Node) -> None:
    m, sums = node.free, search.sums
    drops = max(node.fixed + m - node.low - int(0.3 * (node.high - node.low)), 1)
    cut = sums[drops] - sums[drops - 1]
    for c in range(0, m, LANES):
        price, u = load(search.price + c), load(node.dual + c)
        share = smaller(larger(0.5 + (cut - price) / (cut + price), 0.0), 1.0)
        store(node.dual + c, u + 0.5 * (share * load(search.slope + c) - u))


@compiled
def fixing_prices(search: Search, node: Node) -> tuple[float, float, float]:
    """Dropping a variable whose loss, or price, is above the first two closes every open size.
    So does keeping one whose price is below the third."""
    full, sums = node.fixed + node.free, search.sums
    greatest, keep, drop = -math.inf, -math.inf, math.inf
    for size in range(node.low, node.high + 1):
        cutoff, drops = search.cutoff[size], full - size
        if node.bound[size] < cutoff:
            greatest = max(greatest, cutoff)
            keep = max(keep, cutoff - sums[max(drops - 1, 0)])
            drop = min(drop, sums[drops + 1] - cutoff if drops else -math.inf)
    return greatest - node.backward.rss, keep, drop
