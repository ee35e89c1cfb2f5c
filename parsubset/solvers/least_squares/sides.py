"""Including and excluding a variable. Each pivots one side on it and deletes it from the other.

No pivot is ever undone, so a result is at most k pivots from its root.
"""

import math

from parsubset.compiled.native import compiled, inlined
from parsubset.compiled.rows import copy_without
from parsubset.compiled.simd import LANES, load, store
from parsubset.search.subtrees import FREE, IN, OUT
from parsubset.solvers.least_squares.state import BRANCH, SquaresSearch
from parsubset.solvers.perspective.pivot import take_out
from parsubset.solvers.perspective.state import Node

# Once a pivot or an RSS is this many times the shift, or less, the node is better rebuilt.
LEAST_HEADROOM = 1e3


@compiled
def swap(search: SquaresSearch, node: Node, one: int, other: int) -> None:
    """Exchange two slots of the backward side."""
    count, stride, side = node.free + node.held, search.stride, node.backward
    for row in range(0, 3 * stride, stride):
        node.columns[row + one], node.columns[row + other] = (
            node.columns[row + other],
            node.columns[row + one],
        )
    first, second = side.matrix + one * stride, side.matrix + other * stride
    for c in range(0, count, LANES):
        kept = load(first + c)
        store(first + c, load(second + c))
        store(second + c, kept)
    for row in range(0, (count + 2) * stride, stride):
        side.rhs[row + one], side.rhs[row + other] = side.rhs[row + other], side.rhs[row + one]


@compiled
def is_worth_holding(search: SquaresSearch, node: Node, slot: int) -> bool:
    """Whether a coefficient can reach an end of its range, in a model that is wanted."""
    side, column, room = node.backward, int(node.columns[slot]), 0.0
    for size in range(node.low, node.high + 1):
        room = max(room, search.cutoff[size] - side.objective)
    inside = min(side.rhs[slot] - search.least[column], search.most[column] - side.rhs[slot])
    if search.tests:
        inside = min(inside, abs(side.rhs[slot])) - search.hole[column]
    return inside < math.sqrt(room * side.diagonal[slot])


@compiled
def decide(search: SquaresSearch, node: Node, slot: int, action: int) -> None:
    """Include or exclude a free variable in place, or branch on it.

    A branch excludes it here, and puts the node that includes it on the next level.
    """
    m, stride = node.free, search.stride
    step = search.trail + (search.k - m)
    step.column, step.slot, step.action = int(node.columns[slot]), slot, action
    child = node + (1 if action == BRANCH else 0)
    count, held = m + node.held, node.held
    if search.ranged and node.two_sided:  # last of all, it can be deleted or held as it is
        held += action > FREE and is_worth_holding(search, node, slot)
        swap(search, node, slot, m - 1)
        swap(search, node, m - 1, count - 1)
        slot = count - 1
    for row in range(0, 3 * stride, stride):
        copy_without(child.columns + row, node.columns + row, count, slot)
        copy_without(node.columns + row, node.columns + row, count, slot)
    node.free, child.held = m - 1, held
    whole = node.backward
    if action == BRANCH:
        node.depth += 1
        child.free = m - 1
        child.low = node.low
        child.high = node.high
        child.depth = node.depth
        child.enforced, child.certified = node.enforced, node.certified
        child.screened = node.screened
        child.two_sided, child.seen = node.two_sided, node.seen
        for size in range(node.low, node.high + 1, LANES):
            store(child.bound + size, load(node.bound + size))
        node.backward, child.backward = child.backward, whole
        search.level += 1
    if node.two_sided:
        take_out(search, whole, count, slot, node.backward, 0.0 if action == IN else 1.0)
    if action > FREE:
        search.chosen[node.fixed] = step.column
        child.fixed = node.fixed + 1
        child.low = max(child.low, child.fixed)
    if action != IN:
        node.high = min(node.high, node.fixed + node.free)


@compiled
def apply_verdicts(search: SquaresSearch, node: Node) -> None:
    """Include or exclude each variable that has an action in `verdict`."""
    for slot in range(node.free - 1, -1, -1):  # downwards, as a decision moves the last variable
        if search.verdict[slot]:
            decide(search, node, slot, int(search.verdict[slot]))


@inlined
def backtrack(search: SquaresSearch) -> None:
    """Leave a finished node for the sibling that waits below it."""
    search.level -= 1
    if search.level >= 0:
        steps = search.k - (search.nodes + search.level).free
        (search.trail + (steps - 1)).action = OUT
        if search.replayed >= steps:
            search.replayed, search.replayed_level = steps, search.level


@compiled
def catch_up(search: SquaresSearch, node: Node) -> bool:
    """Bring the current node's forward side up to date; most nodes close without it.

    Returns False if too few digits would be left.
    """
    while search.replayed < search.k - node.free:
        step = search.trail + search.replayed
        owner = search.nodes + search.replayed_level
        side, slot = owner.forward, step.slot
        least = LEAST_HEADROOM * search.shift * search.root_diagonal[step.column]
        if step.action > FREE and not side.diagonal[slot] > least:
            return False
        target = (owner + 1).forward if step.action == BRANCH else side
        sign = 0.0 if step.action < FREE else -1.0
        take_out(search, side, search.k - search.replayed, slot, target, sign)
        search.replayed += 1
        search.replayed_level += step.action == BRANCH
    least = LEAST_HEADROOM * search.shift * search.root_rss
    return node.forward.objective > least or node.free == search.root_free
