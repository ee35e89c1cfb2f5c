"""Which variable to branch on."""

import math

from parsubset.compiled.native import compiled
from parsubset.compiled.simd import (
    LANES,
    larger,
    largest,
    load,
    pad,
    root,
    splat,
    store,
)
from parsubset.solvers.least_squares.state import SquaresSearch
from parsubset.solvers.perspective.state import Node

KEPT = 1.01  # fitted to node counts, as the powers in the score were


@compiled
def choose(search: SquaresSearch, node: Node) -> int:
    """The slot of the variable to branch on."""
    m, forward, backward = node.free, node.forward, node.backward
    scores, best = search.spare, splat(0.0)
    lacks_a_model = search.ruled and search.cutoff[node.high] == math.inf
    for c in range(0, m, LANES):
        remainder = load(forward.diagonal + c)
        if not node.two_sided or lacks_a_model:  # the greatest gain
            score = load(forward.rhs + c) * load(forward.rhs + c) / remainder
        elif search.ill_conditioned:  # the most collinear
            score = remainder * load(backward.diagonal + c)
        else:  # costly to drop, likely to be kept, and with much of its gain hidden by its w
            price, margin = load(search.price + c), load(search.margin + c)
            score = price * price * (KEPT - load(search.share + c)) * load(node.dominant + c)
            score = score * root(
                remainder / (load(backward.diagonal + c) * (1.0 + margin * margin))
            )
        score = pad(larger(score, 0.0), m - c, -1.0)
        store(scores + c, score)
        best = larger(score, best)
    highest, slot = largest(best), 0
    for slot in range(m):
        if scores[slot] == highest:
            break
    return slot
