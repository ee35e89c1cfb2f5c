"""Branch and bound on the rows. A node is a waiting subtree: it is popped, fitted and bounded."""

import math

from parsubset.compiled.jit import cached
from parsubset.compiled.native import compiled, inlined
from parsubset.compiled.rows import copy, dot, fill, row_at
from parsubset.search.candidates import breaks_rules, list_columns, read_query, settle
from parsubset.search.heaps import close_heaps, heap_number, open_heaps
from parsubset.search.relations import close_impossible_sizes, enforce
from parsubset.search.stack import has_budget, pop, push
from parsubset.search.state import EVALUATE, HAND_BACK, MOST_STEPS, SCREEN
from parsubset.search.subtrees import FREE, IN, OUT
from parsubset.solvers.likelihood.bounding import (
    GUIDE,
    NOTHING,
    PRICES,
    bound,
    keep_variable,
    price_variables,
)
from parsubset.solvers.likelihood.closed_sets import BRANCH, PUSH, recall
from parsubset.solvers.likelihood.dive import dive, offer, shrink_to
from parsubset.solvers.likelihood.polish import fit_members, polish
from parsubset.solvers.likelihood.separated import bound_separated, fit_shrunken
from parsubset.solvers.likelihood.state import LikelihoodSearch, open_search
from parsubset.solvers.likelihood.tilting import keep_centre
from parsubset.solvers.offers import answer
from parsubset.solvers.perspective.bounds import PROHIBITIVE, narrow, read_ranges
from parsubset.solvers.perspective.fixing import find_fixable
from parsubset.solvers.perspective.state import Node

# Offering a candidate costs about this many passes over a column, beside its Hessians.
OFFER_PASSES = 30
# So many including children in a row keep their parent's quadratic, which grows loose.
REUSES = 3


@cached
def run(address: int, task: int) -> bool:
    """Do a task of `search.state`. Returns whether nothing is left to sweep."""
    search = open_search(address)
    if task == EVALUATE:
        for query in range(search.query_count):
            answer(search, list_columns(search, read_query(search, query), search.largest), query)
        return True
    open_heaps(search)
    for _ in range(0 if task == HAND_BACK else MOST_STEPS):
        if not has_budget(search):
            break
        visit(search, search.node)
        if search.visited >= search.next_polish and not search.diving:
            search.next_polish = 2 * search.visited
            polish_open_sizes(search)
    if task == HAND_BACK or search.abandoned:
        close_heaps(search)
    return not search.waiting


@inlined
def polish_open_sizes(search: LikelihoodSearch) -> None:
    bounds = search.bounds + (search.waiting - 1) * (search.largest + 1)
    for size in range(search.largest + 1 if search.waiting and search.k < search.rows else 0):
        if bounds[size] < math.inf:
            polish(search, heap_number(search, size))


@inlined
def visit(search: LikelihoodSearch, node: Node) -> None:
    if not read_node(search, node):
        return
    search.visited += 1
    fixed, m = node.fixed, node.free
    if search.futile_width:
        task = recall(search, node)
        if not narrow(search, node):
            return
        if task == PUSH:
            return push_child(search, node, NOTHING, -1)
        if task == BRANCH and node.low > fixed:
            return branch(search, node, NOTHING)
        if node.high == fixed:
            node.free = 0
            fit_shrunken(search, node)  # a far better guess
    few_adds = m * (fixed * fixed + OFFER_PASSES) < 2 * (fixed + m) ** 2
    if node.high == fixed or (node.high == fixed + 1 and few_adds and not search.futile_width):
        return enumerate_adds(search, node)
    if search.ranged:
        hold_fixed(search, node)
    found = NOTHING
    if search.diving or not (fixed + m < search.rows or search.fit.ridge):
        score_by_slopes(search, node)
    elif not (search.futile_width and bound_separated(search, node)):
        found = bound(search, node)
        search.futile_width = (fixed + m) * (found == NOTHING)
        if not narrow(search, node):
            return
        if found == NOTHING:
            fit_shrunken(search, node)
        else:
            dive(search, node)
            shrink_to(search, node, search.status)
    for size in (fixed if search.diving else fixed + m, fixed):
        if node.low <= size <= node.high and node.bound[size] < search.cutoff[size]:
            offer_members(search, size)
            node.bound[size] = math.inf
    if narrow(search, node):
        branch(search, node, found)


@compiled
def read_node(search: LikelihoodSearch, node: Node) -> bool:
    """Pop a subtree, with what its parent left. Returns whether it has an open size."""
    level, status = search.waiting % search.levels, search.status
    if search.places[level] == search.waiting:
        copy(search.guess, search.guesses + level * search.stride, search.stride)
        copy(search.tilt, search.tilts + level * search.stride, search.stride)
        copy(search.damping, search.dampings + level * search.fit.length, search.fit.length)
    else:
        fill(search.damping, search.fit.length, 1.0)
        fill(search.tilt, search.k, 0.0)
    search.futile_width = search.futile[level] * (search.places[level] == search.waiting)
    search.places[level] = 0
    pop(search, status, node.bound)
    for column in range(search.k if search.ruled else 0):
        if search.judge.hopeless[column]:
            if status[column] == IN:
                return False
            status[column] = OUT
    if not settle(search, status, True):
        return False
    if search.screens and not screen_out(search):
        return False
    node.fixed = node.free = 0
    for column in range(search.k):
        search.members[node.fixed] = column
        node.fixed += status[column] == IN
    for column in range(search.k):
        search.members[node.fixed + node.free], node.columns[node.free] = column, column
        node.free += status[column] == FREE
    if search.grouped and search.full_rank:
        close_impossible_sizes(search, status, node.bound)
    node.low, node.high = node.fixed, min(node.fixed + node.free, search.largest)
    return narrow(search, node)


@inlined
def screen_out(search: LikelihoodSearch) -> bool:
    """Exclude what is too collinear with the fixed columns. Returns whether a model is left."""
    status, fixed = search.status, 0
    for column in range(search.k):
        search.order[fixed] = column
        fixed += status[column] == IN
    if fixed > search.largest or breaks_rules(search, fixed, SCREEN):
        return False
    for column in range(search.k):
        if status[column] == FREE and search.judge.barred[column]:
            status[column] = OUT
    return not search.constrained or enforce(search, status)


@inlined
def hold_fixed(search: LikelihoodSearch, node: Node) -> None:
    """A fixed column that may reach an end of its range is a variable that is never dropped."""
    members = search.members
    for place in range(node.fixed - 1, -1, -1):
        column, guess = members[place], search.guess[members[place]]
        inside = min(guess - search.least[column], search.most[column] - guess)
        if inside <= search.reaches[column] or search.tilt[column]:
            node.fixed, node.free = node.fixed - 1, node.free + 1
            members[place], members[node.fixed] = members[node.fixed], column
    for slot in range(node.free):
        node.columns[slot] = members[node.fixed + slot]
    read_ranges(search, node)
    for slot in range(node.free):
        search.premium[slot] = PROHIBITIVE * search.status[members[node.fixed + slot]]


@compiled
def offer_members(search: LikelihoodSearch, size: int) -> None:
    for place in range(size):
        search.chosen[place] = search.members[place]
    offer(search, size)


@compiled
def enumerate_adds(search: LikelihoodSearch, node: Node) -> None:
    fixed = node.fixed
    if node.high > fixed:
        fit_members(search, node.fixed)
    if node.low == fixed:
        offer_members(search, fixed)
    for slot in range(node.free if node.high > fixed else 0):
        for place in range(fixed):
            search.chosen[place] = search.members[place]
        search.chosen[fixed] = search.members[fixed + slot]
        offer(search, fixed + 1)


@compiled
def score_by_slopes(search: LikelihoodSearch, node: Node) -> None:
    """Where the full model says nothing, branch on the column that the residuals follow most."""
    fit_members(search, node.fixed)
    for slot in range(node.free):
        column = row_at(search.x[search.members[node.fixed + slot]])
        search.score[slot] = abs(dot(column, search.fit.residual, search.fit.length))


@compiled
def push_child(search: LikelihoodSearch, node: Node, found: int, without: int) -> None:
    """Push what is left of the node without a column, if any, and a guess at its fit."""
    for column in range(search.k):
        search.child[column] = OUT if column == without else search.status[column]
    if search.constrained and not enforce(search, search.child):
        return
    if not search.ranged:
        keep_centre(search, node, found == PRICES and search.full_rank)
    if found >= GUIDE:
        shrink_to(search, node, search.child)
    push(search, search.child, node.bound, node.low, node.high)
    level = search.waiting % search.levels
    search.places[level] = search.waiting
    search.futile[level] = search.futile_width
    copy(search.guesses + level * search.stride, search.guess, search.stride)
    copy(search.tilts + level * search.stride, search.tilt, search.stride)
    copy(search.dampings + level * search.fit.length, search.damping, search.fit.length)


@inlined
def best_free(search: LikelihoodSearch, node: Node) -> int:
    best = -1
    for slot in range(node.free):
        is_free = search.status[search.members[node.fixed + slot]] == FREE
        if is_free and (best < 0 or search.score[slot] > search.score[best]):
            best = slot
    return best


@compiled
def branch(search: LikelihoodSearch, node: Node, found: int) -> None:
    """Fix what the prices settle, and branch on the best of the rest.

    The child that includes it has the same full model, so it goes on with the same quadratic.
    """
    status, free = search.status, search.members + node.fixed
    for reuses in range(REUSES if found == PRICES and search.full_rank else 0, -1, -1):
        dropped = False
        if found == PRICES and find_fixable(search, node):
            for slot in range(node.free):
                if status[free[slot]] == FREE:
                    status[free[slot]] = int(search.verdict[slot])
                    dropped |= search.verdict[slot] == OUT
            if not settle(search, status, True):
                return
        best = best_free(search, node)
        if best < 0 or dropped:
            break
        push_child(search, node, found, free[best])
        status[free[best]] = IN
        if search.constrained and not enforce(search, status):
            return
        if reuses:
            for slot in range(node.free):
                if status[free[slot]] == IN:
                    keep_variable(search, node, slot)
            price_variables(search, node, False)
            if not narrow(search, node):
                return
    push_child(search, node, found, -1)
