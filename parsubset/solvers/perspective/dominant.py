"""A diagonal W ⪰ V for the perspective bound. The smaller W is, the tighter the bound."""

import math

from parsubset.compiled.native import Row, compiled
from parsubset.compiled.rows import combine, copy
from parsubset.compiled.simd import LANES, load, pad, splat, store, total
from parsubset.solvers.perspective.state import BoundedSearch, Node

# A pivot that ignores its fill-in is too small, by about this much for the root of the number of
# variables left. These constants were fitted to node counts; any positive values give a true W.
LAST_FILL_IN, FILL_IN = 1.2, 0.18
# Variables far from the margin keep this much weight, since descendants inherit W.
LEAST_WEIGHT = 0.007
BROAD, SHARP = 0.6, 1.6  # the weights of the square and the fourth power of that nearness


@compiled
def find_dominant(search: BoundedSearch, node: Node, by_margin: bool) -> None:
    """With `by_margin`, weight goes to the variables whose prices are near the margin between kept
    and dropped, where a smaller w raises the bound most."""
    m, side, dominant, weights = node.free + node.held, node.backward, node.dominant, search.spare
    for c in range(0, m, LANES):
        if by_margin:
            ratio = load(search.margin + c)
            nearness = ratio / (1.0 + ratio * ratio)
            nearness = nearness * nearness * (BROAD + SHARP * nearness * nearness)
            store(weights + c, (nearness + LEAST_WEIGHT) / load(dominant + c))
        else:
            store(weights + c, 1.0 / load(side.diagonal + c))
    least_dominant(search, node, weights)


@compiled
def least_dominant(search: BoundedSearch, node: Node, weights: Row) -> None:
    """Choose W while factoring W − V by Cholesky, so that every pivot is positive by choice.

    Pivot p for a variable with column g costs it p, and each later variable g²/p. The p that makes
    the weighted sum least is taken.
    """
    m, stride, dominant = node.free + node.held, search.stride, node.dominant
    scales, multiples = search.pivot, search.product
    for j in range(m - 1, -1, -1):
        if search.abandoned:
            return
        column, spread = search.inverse + j * stride, splat(0.0)
        copy(column, node.backward.matrix + j * stride, j + 1)
        multiples[j] = 1.0
        for i in range(j + 1, m):
            multiples[i] = search.inverse[i * stride + j] * scales[i]
        combine(column, multiples + j, column, stride, m - j, j + 1)
        for c in range(0, j, LANES):
            entries = load(column + c)
            spread += pad(entries * entries * load(weights + c), j - c, 0.0)
        pivot = (LAST_FILL_IN + FILL_IN * math.sqrt(j)) * math.sqrt(total(spread) / weights[j])
        pivot += search.shift * column[j]
        dominant[j] = (column[j] + pivot) * (1 + search.shift)
        scales[j] = 1 / pivot
    node.certified = node.free
    search.work += m * (m * m // 40 + 60)
