"""Sum over the regression tree: set a light node aside, enumerate a small one, or branch."""

import math

from parsubset.compiled.jit import cached
from parsubset.compiled.native import compiled, inlined
from parsubset.compiled.rows import copy_without
from parsubset.compiled.simd import LANES, load, store
from parsubset.search.heaps import close_heaps, open_heaps
from parsubset.search.relations import enforce
from parsubset.search.stack import pop, push
from parsubset.search.state import HAND_BACK, MOST_STEPS
from parsubset.search.subtrees import FREE, IN, OUT
from parsubset.solvers.averaging.bound import weight_bound
from parsubset.solvers.averaging.leaf import sum_leaf, swept_row
from parsubset.solvers.averaging.state import BLOCK, LEAF, SumNode, SumSearch, open_search
from parsubset.solvers.averaging.tally import ASIDE_WITH, ASIDE_WITHOUT
from parsubset.solvers.perspective.pivot import take_out

LIGHT_HALF = 0.3  # of the threshold; a half's own bound would be tighter than its share


@cached
def run(address: int, task: int) -> bool:
    """Sweep the one waiting subtree, whose sides are in place, or hand back what is left of it."""
    search = open_search(address)
    open_heaps(search)
    if task == HAND_BACK:
        for level in range(search.level + 1):
            push(search, (search.nodes + level).status, search.nodes.bound, 0, search.largest)
        search.level = -1
        close_heaps(search)
        return True
    if search.waiting:
        pop(search, search.nodes.status, search.nodes.bound)
        search.level = 0
    for _ in range(MOST_STEPS):
        is_spent = search.work >= search.work_limit or search.visited >= search.visit_limit
        if search.level < 0 or is_spent or search.abandoned:
            break
        if not visit(search, search.nodes + search.level):
            search.level -= 1
    return search.level < 0


@inlined
def visit(search: SumSearch, node: SumNode) -> bool:
    """Returns whether any of the node is left."""
    search.caught_up = min(search.caught_up, node.fixed)
    if search.constrained:
        if not enforce(search, node.status):
            return False
        for slot in range(node.free - 1, -1, -1):  # downwards: a decision moves the last variable
            if node.status[int(node.columns[slot])] != FREE:
                decide(search, node, node, slot, node.status[int(node.columns[slot])])
    if node.fixed > search.largest:
        return False
    search.visited += 1
    search.work += 100
    if node.fixed == search.largest:
        for slot in range(node.free):
            node.status[int(node.columns[slot])] = OUT
        node.free = 0
    slot = tied_slot(search, node) if search.constrained and node.free <= LEAF else -1
    is_small = node.free <= LEAF and slot < 0
    bound = math.inf if node.free <= BLOCK and is_small else weight_bound(search, node)
    if bound < search.threshold:
        set_aside(search, node, bound, True)
        return False
    catch_up(search, node)
    if is_small:
        set_aside(search, node, sum_leaf(search, node, bound < math.inf), False)
    elif not fix_lightest(search, node):
        branch(search, node, choose(search, node) if slot < 0 else slot)
    return not is_small


@inlined
def fix_lightest(search: SumSearch, node: SumNode) -> bool:
    """Set aside the lightest half of the node that a variable cuts off, if one is light enough."""
    least, slot, status = search.threshold * LIGHT_HALF, -1, IN
    for other in range(node.free):
        if search.with_share[other] < least:
            least, slot, status = search.with_share[other], other, OUT
        if search.without_share[other] < least:
            least, slot, status = search.without_share[other], other, IN
    if slot >= 0:
        node.status[int(node.columns[slot])] = -status
        set_aside(search, node, least, False)
        decide(search, node, node, slot, status)
    return slot >= 0


@compiled
def tied_slot(search: SumSearch, node: SumNode) -> int:
    """A variable whose fate a constraint ties to another free one's, or −1."""
    for slot in range(node.free):
        term = search.term_of[int(node.columns[slot])]
        for other in range(node.free):
            partner = search.term_of[int(node.columns[other])]
            if partner == term and other != slot:
                return slot
            for at in range(search.relation_starts[3 * term], search.relation_starts[3 * term + 3]):
                if search.relations[at] == partner:
                    return slot
    return -1


@inlined
def choose(search: SumSearch, node: SumNode) -> int:
    """A variable that is costly to drop, and collinear with the others."""
    best, highest = 0, -1.0
    for slot in range(node.free):
        column, variance = int(node.columns[slot]), node.backward.diagonal[slot]
        row = swept_row(search, node.fixed, column)
        worth = node.backward.rhs[slot] ** 2 / variance + row[search.k] ** 2 / row[column]
        worth += search.price[slot]
        score = worth * worth * variance * row[column]
        if score > highest:
            best, highest = slot, score
    return best


@compiled
def set_aside(search: SumSearch, node: SumNode, bound: float, is_shared_out: bool) -> None:
    held = search.tally + ASIDE_WITH * search.stride
    lacking = search.tally + ASIDE_WITHOUT * search.stride
    whole = 0 if is_shared_out else 1
    for column in range(search.k):
        status = node.status[column]
        held[column] += bound * (status > -whole)
        lacking[column] += bound * (status < whole)
    for slot in range(node.free if is_shared_out else 0):
        held[int(node.columns[slot])] += search.with_share[slot]
        lacking[int(node.columns[slot])] += search.without_share[slot]
    held[search.k] += bound


@compiled
def decide(search: SumSearch, node: SumNode, child: SumNode, slot: int, status: int) -> None:
    """Include or exclude a variable. A child that is not the node excludes it instead."""
    m, column, is_branch = node.free, int(node.columns[slot]), status == FREE
    for row in range(0, 3 * search.stride, search.stride):
        copy_without(child.columns + row, node.columns + row, m, slot)
        copy_without(node.columns + row, node.columns + row, m, slot)
    whole = node.backward
    if is_branch:
        node.backward, child.backward = child.backward, whole
    take_out(search, whole, m, slot, node.backward, 0.0 if status == IN else 1.0)
    node.free = child.free = m - 1
    node.status[column] = OUT
    if status != OUT:
        search.chosen[node.fixed] = column
        child.status[column] = IN
        child.fixed, child.odds = node.fixed + 1, node.odds + search.odds[column]


@inlined
def branch(search: SumSearch, node: SumNode, slot: int) -> None:
    """The next level gets the models with the variable, and this one keeps the others."""
    child = node + 1
    for column in range(search.k):
        child.status[column] = node.status[column]
    child.typical, child.typical_size = node.typical, node.typical_size
    child.certified = node.certified
    decide(search, node, child, slot, FREE)
    search.level += 1


@compiled
def catch_up(search: SumSearch, node: SumNode) -> None:
    """Pivot on the columns that were included since the last branch."""
    k = search.k
    for fixed in range(search.caught_up, node.fixed):
        column = search.chosen[fixed]
        pivots = swept_row(search, fixed, column)
        inverse = 1 / pivots[column]
        for place in range(node.fixed + node.free + 2):
            other = k + place - node.fixed - node.free
            if place < node.fixed:
                other = search.chosen[place]
            elif other < k:
                other = int(node.columns[place - node.fixed])
            source, target = swept_row(search, fixed, other), swept_row(search, fixed + 1, other)
            kept, multiple = 1.0, source[column] * inverse
            if other == column:
                kept, multiple = 0.0, -inverse
            for c in range(0, k + 2, LANES):
                store(target + c, kept * load(source + c) - multiple * load(pivots + c))
            if other == column:
                target[k + 1] = inverse
            elif place < fixed or other > k:
                target[k + 1] += source[column] * multiple
        search.work += k * node.free // 4
    search.caught_up = node.fixed
