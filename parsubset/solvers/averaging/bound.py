"""A bound on the summed weight of a node's models. docs/algorithm.md has the proof.

The perspective bound gives x ≥ base + the prices of the dropped variables. x^−power lies below a
sum of exponentials, one a lane, and over subsets each of those sums to a product.
"""

import math

from parsubset.compiled.native import compiled, inlined
from parsubset.compiled.rows import combine, fill
from parsubset.compiled.simd import LANES, Vector, larger, load, pad, splat, store, total
from parsubset.compiled.vector_math import exp, exp_above
from parsubset.solvers.averaging.state import SumNode, SumSearch
from parsubset.solvers.perspective.dominant import least_dominant

# These were fitted to times; all values give true bounds.
STEP, CURVATURE_W, CURVATURE_V = 0.9, 0.7, 0.35
LEAST_WEIGHT = 0.05
REFRESH = 3  # decisions after which an inherited W is found afresh
ROOT_TURNS, ROOT_ROUNDS = 6, 3
MOST_SAVING = 20.0
LARGEST_LOG = 600.0  # beyond this, a product that has underflowed could matter


@compiled
def find_prices(search: SumSearch, node: SumNode) -> float:
    """Returns u'(W − V)u."""
    m, side, penalty = node.free, node.backward, splat(0.0)
    combine(search.product, node.dual, side.matrix, search.stride, m, m)
    for c in range(0, m, LANES):
        dominant, dual = load(node.dominant + c), load(node.dual + c)
        slack = dominant * dual - load(search.product + c)
        shifted = load(side.rhs + c) + slack
        penalty += pad(dual * slack, m - c, 0.0)
        store(search.shifted + c, shifted / dominant)
        store(search.price + c, shifted * shifted / dominant)
    return total(penalty)


@compiled
def improve_dual(search: SumSearch, node: SumNode, penalty: float) -> None:
    """Move u towards the mean of z, if variables were dropped independently by their prices."""
    m, side, size = node.free, node.backward, min(node.typical_size, search.largest - 1)
    saving = search.prior[size] - search.prior[size + 1]
    saving = min(max(saving, -MOST_SAVING), MOST_SAVING) if abs(saving) > 0 else 0.0
    slope, rise, drops = search.power / max(node.typical, side.objective), splat(0.0), splat(0.0)
    for c in range(0, m, LANES):
        price, dominant = pad(load(search.price + c), m - c, 0.0), load(node.dominant + c)
        share, dual = 1.0 / (1.0 + exp_above(slope * price - saving)), load(node.dual + c)
        bend = CURVATURE_W - CURVATURE_V * load(side.diagonal + c) / dominant
        best = share * (load(search.shifted + c) - bend * dual) / (1.0 - bend * share)
        store(node.dual + c, dual + STEP * (best - dual))
        store(search.margin + c, share * (1.0 - share))
        store(search.spare + c, (share * (1.0 - share) * slope * price + LEAST_WEIGHT) / dominant)
        rise += share * price
        drops += pad(share, m - c, 0.0)
    node.typical = side.objective - penalty + total(rise)
    node.typical_size = node.fixed + m - int(min(total(drops), m) if total(drops) > 0 else 0)


@inlined
def sum_as_product(search: SumSearch, node: SumNode, logs: Vector) -> float:
    """Each variable is kept or dropped whatever the size, so the bound splits by each."""
    m, sums = node.free, exp(logs + search.prior[node.fixed])
    for slot in range(m):
        keep = search.keep[int(node.columns[slot])]
        dropped = load(search.drops + LANES * slot)
        store(search.factors + LANES * slot, keep / (keep + dropped))
        sums = sums * (keep + dropped)
    bound = total(sums)
    for slot in range(m):
        search.with_share[slot] = total(sums * load(search.factors + LANES * slot))
        search.without_share[slot] = (1 + 1e-14) * bound - search.with_share[slot]
    return bound


@inlined
def sum_by_size(search: SumSearch, node: SumNode, logs: Vector) -> float:
    """By the elementary symmetric polynomials, one for each number of variables kept."""
    m, most, polynomial = node.free, min(node.free, search.largest - node.fixed), search.polynomial
    fill(polynomial, LANES * (most + 1), 0.0)
    store(polynomial, 1.0)
    for slot in range(m):
        keep = search.keep[int(node.columns[slot])]
        dropped, fewer = load(search.drops + LANES * slot), splat(0.0)
        for at in range(0, LANES * min(slot + 1, most) + 1, LANES):
            same = load(polynomial + at)
            store(polynomial + at, same * dropped + fewer * keep)
            fewer = same
    sums = splat(0.0)
    for kept in range(most + 1):
        if search.wanted[node.fixed + kept]:
            weight = exp_above(logs + search.prior[node.fixed + kept])
            sums += weight * load(polynomial + LANES * kept)
    fill(search.with_share, m, total(sums))
    fill(search.without_share, m, total(sums))
    return total(sums)


@compiled
def sum_bound(search: SumSearch, node: SumNode, penalty: float) -> float:
    """Infinite or NaN if there is none."""
    floor, top = node.backward.objective, search.prior[node.fixed]
    rates = load(search.rates) * (-1 / floor)
    shared = node.odds + search.safety - search.power * math.log(floor)
    logs = load(search.heights) + shared - rates * penalty
    for size in range(node.fixed, node.fixed if search.is_linear else search.largest + 1):
        top = max(top, search.prior[size])
    if not total(larger(logs + (top - LARGEST_LOG), 0.0)) + 0 * penalty <= 0:
        fill(search.with_share, node.free, math.inf)
        fill(search.without_share, node.free, math.inf)
        return math.inf
    store(search.logs, logs)
    for slot in range(node.free):
        store(search.drops + LANES * slot, exp_above(rates * search.price[slot]))
    if search.is_linear:
        return sum_as_product(search, node, logs)
    return sum_by_size(search, node, logs)


@compiled
def weight_bound(search: SumSearch, node: SumNode) -> float:
    """Also sets each variable's price, and its two shares of the bound."""
    m = node.free
    if node.certified > search.k:
        for c in range(0, m, LANES):
            store(search.spare + c, 1.0 / load(node.backward.diagonal + c))
        for _ in range(ROOT_TURNS):
            least_dominant(search, node, search.spare)
            for _ in range(ROOT_ROUNDS):
                improve_dual(search, node, find_prices(search, node))
    improve_dual(search, node, find_prices(search, node))
    if node.certified - m >= REFRESH:
        least_dominant(search, node, search.spare)
    search.work += 40 * m
    return sum_bound(search, node, find_prices(search, node))
