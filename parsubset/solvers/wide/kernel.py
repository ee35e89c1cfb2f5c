"""Branch and bound among very many columns. A node is a waiting subtree, for one of its sizes."""

import math

from parsubset.compiled.jit import cached
from parsubset.compiled.native import compiled, inlined
from parsubset.compiled.rows import copy, row_at
from parsubset.search.candidates import breaks_rules, extend_basis, list_columns, read_query
from parsubset.search.heaps import close_heaps, open_heaps
from parsubset.search.relations import enforce
from parsubset.search.stack import has_budget, pop, push
from parsubset.search.state import COLUMNS, EVALUATE, HAND_BACK, MOST_STEPS
from parsubset.search.subtrees import DETERMINED, FREE, IN, OUT
from parsubset.solvers.offers import answer
from parsubset.solvers.wide.last_add import add_each, fit_fixed
from parsubset.solvers.wide.prices import bound, fix
from parsubset.solvers.wide.relaxation import evaluate
from parsubset.solvers.wide.rounding import offer, round_relaxation
from parsubset.solvers.wide.state import WideSearch, open_search
from parsubset.solvers.wide.working_set import admit, load_visitors, move, welcome

COPY_DISTANCE = 1e-14  # in each row, between columns of unit length


@cached
def run(address: int, task: int) -> bool:
    """Do a task of `search.state`. Returns whether nothing is left to sweep."""
    search = open_search(address)
    if task == EVALUATE:
        for query in range(search.query_count):
            count = list_columns(search, read_query(search, query), search.largest)
            load_visitors(search, search.order, count)
            answer(search, count, query)
        return True
    open_heaps(search)
    if not search.metric_total:
        evaluate(search)
    for _ in range(0 if task == HAND_BACK else MOST_STEPS):
        if not has_budget(search):
            break
        if read_node(search):
            visit(search)
    if task == HAND_BACK or search.abandoned:
        close_heaps(search)
    return not search.waiting


@inlined
def read_node(search: WideSearch) -> bool:
    """Pop a subtree, and put back all but its smallest size. Returns whether that has a model."""
    pop(search, search.status, search.bound)
    size = 0
    while size <= search.largest and not search.bound[size] < search.cutoff[size]:
        size += 1
    for later in range(size + 1, search.largest + 1):
        if search.bound[later] < search.cutoff[later]:
            push(search, search.status, search.bound, later, search.largest)
            break
    search.size = size
    return size <= search.largest and list_members(search)


@compiled
def list_members(search: WideSearch) -> bool:
    """Make the decisions that others imply, and bring the fixed columns to hand."""
    status, members, fixed, count = search.status, search.members, 0, 0
    determined = False
    if search.constrained and not enforce(search, status):
        return False
    for column in range(search.k):
        members[count] = column
        count += status[column] >= FREE
    search.work += search.k // 2
    for place in range(count):
        column = members[place]
        if status[column] != IN:
            continue
        if search.overlapping:
            load_visitors(search, members + place, 1)
            if extend_basis(search, fixed, column) == fixed:
                status[column], determined = DETERMINED, True
                continue
        if fixed == search.size:
            return False
        admit(search, column)
        welcome(search)
        members[place], members[fixed] = members[fixed], column
        fixed += 1
    if determined:
        before, count = count, 0
        for place in range(before):
            members[count] = members[place]
            count += status[members[place]] >= FREE
    search.fixed, search.free = fixed, count - fixed
    for slot in range(search.slots):
        search.role[slot] = status[search.held[slot]]
    for place in range(fixed):
        search.order[place] = members[place]
    is_whole = not (search.overlapping and search.constrained)  # and only then do VIFs just grow
    return count >= search.size and not (is_whole and breaks_rules(search, fixed, COLUMNS))


@inlined
def visit(search: WideSearch) -> None:
    search.visited += 1
    size, adds = search.size, search.size - search.fixed
    if adds == 0 or adds == search.free:
        for place in range(size):
            search.chosen[place] = search.members[place]
        return offer(search, size)
    if search.relaxed:
        start = search.starts + search.waiting % search.levels * search.stride
        for slot in range(search.slots if search.visited > 1 else 0):
            beta = start[slot] if search.role[slot] >= FREE else 0.0
            if beta != search.beta[slot]:
                move(search, slot, beta)
        found = bound(search)
        if search.bound[size] >= search.cutoff[size]:
            return
        entered = found > -math.inf and fix(search, found)
        round_relaxation(search)
        if entered:
            return push_child(search)
    if adds == 1:
        return add_each(search)
    if not search.relaxed:
        fit_fixed(search)
    branch(search)


@compiled
def push_child(search: WideSearch) -> None:
    start = search.starts + search.waiting % search.levels * search.stride
    copy(start, search.beta, search.slots)
    push(search, search.status, search.bound, search.size, search.size)


@compiled
def are_copies(search: WideSearch, slot: int, other: int) -> bool:
    """Whether two free columns of the working set can stand in for each other."""
    product = search.gram[slot * search.stride + other]
    if (
        search.role[other] != FREE
        or abs(product) < 0.999999 * search.gram[slot * (search.stride + 1)]
    ):
        return False
    one, two = row_at(search.addresses[slot]), row_at(search.addresses[other])
    alike, sign = True, math.copysign(1.0, product)
    for row in range(search.length):
        alike &= abs(one[row] - sign * two[row]) <= COPY_DISTANCE
    return alike


@inlined
def branch(search: WideSearch) -> None:
    """On the relaxation's largest coefficient; without one, on the steepest column."""
    status, best, most = search.status, -1, -1.0
    for slot in range(search.slots if search.relaxed else 0):
        search.role[slot] = status[search.held[slot]]
        if search.role[slot] == FREE and abs(search.beta[slot]) > max(most, 0.0):
            best, most = search.held[slot], abs(search.beta[slot])
    for place in range(search.free if best < 0 else 0):
        column = search.members[search.fixed + place]
        if status[column] == FREE and not abs(search.price[place]) <= most:
            best, most = column, abs(search.price[place])
    if best < 0:
        return
    # Ties go to the earlier column, so the best model holds no copy without the first.
    copies, slot = 0, search.slot_of[best] - 1
    simple = (
        search.top == 1
        and search.ridge > 0
        and slot >= 0
        and not (search.constrained or search.ruled)
    )
    for other in range(search.slots if simple else 0):
        if are_copies(search, slot, other):
            search.support[copies], copies = search.held[other], copies + 1
            status[search.held[other]], best = OUT, min(best, search.held[other])
    status[best] = OUT
    push_child(search)
    for place in range(copies):
        status[search.support[place]] = FREE
    status[best] = IN
    push_child(search)
