"""The perspective bound on the objective of a node's subsets. docs/algorithm.md has the proofs.

For a diagonal W ⪰ V and any vector u, let s = b + (W − V)u, and give each free variable the price
s²/w. A subset that drops d variables has

    objective ≥ objective(all) − u'(W − V)u + the sum of the d smallest prices.
"""

import math

from parsubset.compiled.native import Row, compiled, inlined
from parsubset.compiled.rows import add_multiple, combine, fill
from parsubset.compiled.simd import (
    LANES,
    Vector,
    if_below,
    larger,
    load,
    pad,
    root,
    smaller,
    splat,
    store,
    total,
)
from parsubset.solvers.perspective.state import BoundedSearch, Node

# How u moves. These were fitted to node counts; every u gives a true bound.
AIM = 0.32  # the size that u serves, from the smallest open size (0) to the largest (1)
STEP = 0.8  # of the way to each variable's own best u, as all move at once
CURVATURE_W, CURVATURE_V = 0.7, 0.35  # the diagonal of W − V, damped so that steps are stable
RANGE_PASSES = 4
# No useful u has a penalty near this many times the limit.
DIVERGED = 1e6
PROHIBITIVE = 1e20  # as a price, it is above any objective


@inlined
def narrow(search: BoundedSearch, node: Node) -> bool:
    """Move `low` and `high` past closed sizes. Returns whether a size is still open."""
    low, high, bound, cutoff = node.low, node.high, node.bound, search.cutoff
    while low <= high and bound[low] >= cutoff[low]:
        low += 1
    while low <= high and bound[high] >= cutoff[high]:
        high -= 1
    node.low, node.high = low, high
    return low <= high


@inlined
def sort_into(target: Row, values: Row, ranks: Row, m: int) -> None:
    """Sort non-negative numbers by counting the smaller ones. Ties leave zeros behind them."""
    fill(target, m + 1, -math.inf)
    for c in range(0, m, 2 * LANES):
        left, right = load(values + c), load(values + c + LANES)
        left_rank = right_rank = splat(0.0)
        for i in range(m):
            left_rank = if_below(values[i], left, left_rank + 1.0, left_rank)
            right_rank = if_below(values[i], right, right_rank + 1.0, right_rank)
        store(ranks + c, left_rank)
        store(ranks + c + LANES, right_rank)
    for i in range(m):
        target[int(ranks[i])] = values[i]


@inlined
def within_cap(search: BoundedSearch, slot: int, z: Vector, share: Vector) -> Vector:
    cap = load(search.cap + slot) * share
    return smaller(larger(z, smaller(cap, 0.0)), larger(cap, 0.0))


@inlined
def best_gain(search: BoundedSearch, slot: int, slope: Vector, curvature: Vector) -> Vector:
    """The greatest 2·slope·z − curvature·z² that each variable's z may reach."""
    z = slope / curvature
    if not search.capped:
        return slope * z
    z = within_cap(search, slot, z, splat(1.0))
    return (2.0 * slope - curvature * z) * z


@inlined
def excess(search: BoundedSearch, slot: int, value: Vector) -> Vector:
    """How far a coefficient is beyond its range."""
    low, high = load(search.lowest + slot), load(search.highest + slot)
    near = smaller(larger(value, low), high)
    if search.tests:
        hole = load(search.holes + slot)
        side = if_below(0.0, high, if_below(low, 0.0, value, 1.0), -1.0)
        near = if_below(0.0, side, larger(near, hole), smaller(near, 0.0 - hole))
    return value - near


@compiled
def read_ranges(search: BoundedSearch, node: Node) -> None:
    for slot in range(node.free + node.held):
        column = int(node.columns[slot])
        search.lowest[slot], search.highest[slot] = search.least[column], search.most[column]
        search.holes[slot] = search.hole[column]
        if slot >= node.free and search.hole[column] and not search.least[column]:
            search.lowest[slot] = min(search.hole[column], search.most[column])
        elif slot >= node.free and search.hole[column] and not search.most[column]:
            search.highest[slot] = max(-search.hole[column], search.least[column])
        search.premium[slot] = 0.0 if slot < node.free else PROHIBITIVE


@compiled
def average_groups(search: BoundedSearch, node: Node, values: Row) -> None:
    """Give each variable its group's mean, which changes no sum over whole groups."""
    sums, counts = search.group_sums, search.group_counts
    for i in range(node.free):
        group = search.term_of[int(node.columns[i])]
        sums[group] = values[i] + (sums[group] if counts[group] else 0.0)
        counts[group] += 1
    for i in range(node.free):
        group = search.term_of[int(node.columns[i])]
        if counts[group]:
            sums[group] /= counts[group]
            counts[group] = 0
        values[i] = sums[group]


@compiled
def perspective_bound(search: BoundedSearch, node: Node) -> None:
    """Price the variables, leave the bound for d drops in `sums[d]`, and raise each size's."""
    m, side, price, sums = node.free + node.held, node.backward, search.price, search.sums
    combine(search.product, node.dual, side.matrix, search.stride, m, m)
    penalties = splat(0.0)
    for c in range(0, m, LANES):
        w, u = load(node.dominant + c), load(node.dual + c)
        slack = w * u - load(search.product + c)
        shifted = load(side.rhs + c) + slack
        store(search.shifted + c, shifted)
        gain = larger(best_gain(search, c, shifted, w), 0.0)
        if search.ranged:  # it gains this much whether it is kept or dropped
            kept = larger(best_gain(search, c, excess(search, c, shifted), w), 0.0)
            gain = gain - kept + load(search.premium + c)
            penalties = penalties - pad(kept, m - c, 0.0)
        store(price + c, gain)
        penalties += pad(u * (slack + search.shift * w * u), m - c, 0.0)
    penalty = total(penalties)
    if not abs(penalty) < DIVERGED * max(side.objective, 1.0):
        fill(node.dual, m, 0.0)
        fill(price, m, 0.0)
        penalty = 0.0
    if search.grouped and search.whole_groups:
        average_groups(search, node, price)

    m = node.free
    sort_into(sums, price, search.spare, m)
    full, bound, step = node.fixed + m, side.objective - penalty, -math.inf
    for drops in range(min(full - node.low + 1, m) + 1):
        step = max(step, sums[drops])
        sums[drops] = bound
        bound += step
    for size in range(node.low, node.high + 1):
        node.bound[size] = max(node.bound[size], sums[full - size], side.objective)
    search.work += m * (m // 4 + 6) + 60


@inlined
def aimed_drops(node: Node) -> float:
    drops = node.fixed + node.free - node.low - AIM * (node.high - node.low)
    return min(max(drops, 0.5), node.free - 0.5)


@compiled
def marginal_price(search: BoundedSearch, node: Node) -> float:
    """What one more drop costs, at the size that u serves. A criterion sets that itself."""
    if search.heap_count == 1 and node.high > node.low and search.cutoff[node.high] > 0:
        slope = (search.cutoff[node.low] - search.cutoff[node.high]) / (node.high - node.low)
        if 0 < slope < math.inf:
            return slope
    drops = int(aimed_drops(node))
    return search.sums[drops + 1] - search.sums[drops]


@compiled
def enter_ranges(search: BoundedSearch, node: Node) -> None:
    """Gauss and Seidel's steps on the u that keep the relaxed coefficients, b − Vu, in range.

    Steps that move all at once would take hundreds of rounds among collinear columns.
    """
    m, side = node.free + node.held, node.backward
    combine(search.product, node.dual, side.matrix, search.stride, m, m)
    for _ in range(RANGE_PASSES):
        for j in range(m):
            u, variance = node.dual[j], side.diagonal[j]
            alone = side.rhs[j] - search.product[j] + variance * u
            best = (alone - min(max(alone, search.lowest[j]), search.highest[j])) / variance
            has_gap = search.holes[j] and search.lowest[j] < 0 < search.highest[j]
            if best or (u and search.premium[j] and not has_gap):
                if search.capped:
                    best = min(max(best, min(search.cap[j], 0.0)), max(search.cap[j], 0.0))
                add_multiple(search.product, best - u, side.matrix + j * search.stride, m)
                node.dual[j] = best
    search.work += m * (m // 2 + 20)


@compiled
def improve_dual(search: BoundedSearch, node: Node) -> None:
    """Move u towards the best for one open size.

    At the best u, each variable is dropped by a share z in [0, 1], with u = z·s/w. Those with a
    share in between have one price, the margin, and the shares add up to the number of drops.
    This solves each variable's own equation, with a Newton search for the margin.
    """
    m, own, margin, stiffness = node.free + node.held, search.product, search.margin, search.spare
    wanted = aimed_drops(node)
    scale = 1 / math.sqrt(max(marginal_price(search, node), 1e-300))
    for c in range(0, m, LANES):
        w = load(node.dominant + c)
        curvature = CURVATURE_W * w - CURVATURE_V * load(node.backward.diagonal + c)
        rest = load(search.shifted + c) - curvature * load(node.dual + c)
        store(own + c, rest / w)
        store(margin + c, rest * (rest / w))
        if search.ranged:
            beyond = excess(search, c, rest)
            store(own + c, (rest - beyond) / w)
            store(search.pushed + c, beyond / (w - curvature))
            store(margin + c, (rest - beyond) * (rest + beyond) / w + load(search.premium + c))
        store(stiffness + c, w / curvature)
    if search.grouped and search.whole_groups:
        average_groups(search, node, margin)
    for c in range(0, m, LANES):
        store(margin + c, root(larger(load(margin + c), 0.0)))

    is_set = search.heap_count == 1 and node.high > node.low  # by a criterion
    for _ in range(0 if is_set and 0 < search.cutoff[node.high] < math.inf else 2):
        shares = slopes = splat(0.0)
        for c in range(0, m, LANES):
            steepness = load(stiffness + c) * load(margin + c)
            share = pad(load(stiffness + c) - steepness * scale, m - c, 0.0)
            shares += smaller(larger(share, 0.0), 1.0)
            slopes += if_below(0.0, share, if_below(share, 1.0, steepness, 0.0), 0.0)
        change = (total(shares) - wanted) / (total(slopes) * scale + 0.5)
        scale *= min(max(1 + change, 0.5), 2.0)

    for c in range(0, m, LANES):
        ratio = load(margin + c) * scale
        stiff = load(stiffness + c)
        u = load(node.dual + c)
        share = smaller(larger(stiff - stiff * ratio, 0.0), 1.0)
        best = share * load(own + c) * stiff / (stiff - share)
        if search.capped:
            best = within_cap(search, c, best, share)
        if search.ranged:
            best += load(search.pushed + c)
            best = within_cap(search, c, best, splat(1.0)) if search.capped else best
        store(node.dual + c, u + STEP * (best - u))
        store(search.share + c, share)
        store(margin + c, ratio)
    search.work += 4 * m + 60
    if search.ranged:
        enter_ranges(search, node)
