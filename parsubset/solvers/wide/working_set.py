"""The few hundred columns that are at hand in double precision, with their cross-products."""

from parsubset.compiled.native import Indices, Row, address_of, compiled, inlined
from parsubset.compiled.rows import add_multiple, copy, dot, fill, row_at
from parsubset.compiled.simd import LANES, load, store
from parsubset.fitting.matrix import load_column
from parsubset.search.subtrees import IN
from parsubset.solvers.wide.screening import rough_products
from parsubset.solvers.wide.state import WideSearch

# A column that so many nodes have had no use for gives up its slot.
PATIENCE = 100
NEWCOMERS = 8  # at once, so that they stay in the cache


@compiled
def bring(search: WideSearch, column: int, target: Row) -> None:
    load_column(search.matrix, column, target)
    search.x[column] = address_of(target)
    search.work += 4 * search.length


@compiled
def load_visitors(search: WideSearch, columns: Indices, count: int) -> None:
    """Make `x` true for these columns, until the next call."""
    for place in range(count):
        if not search.slot_of[columns[place]]:
            bring(search, columns[place], search.visitors + place * search.length)


@compiled
def rough_slopes(search: WideSearch, target: Row, vector: Row) -> float:
    """As `rough_products`, of the free columns with a vector of the fit's rows."""
    matrix, free, length = search.matrix, search.members + search.fixed, 0.0
    search.work += search.free * (matrix.rows // 16 + 8)
    for output in range(matrix.outputs):
        fill(matrix.values, matrix.rows, 0.0)
        for row in range(matrix.fit_rows):
            loading = matrix.loadings[output * matrix.fit_rows + row]
            matrix.values[matrix.source[row]] += vector[row] * loading
        if matrix.outputs == 1:
            return rough_products(target, matrix, free, search.free)
        count = 0
        for place in range(search.free):
            search.own[count] = free[place] // matrix.outputs
            count += free[place] % matrix.outputs == output
        length = max(length, rough_products(search.products, matrix, search.own, count))
        for place in range(search.free - 1, -1, -1):
            if free[place] % matrix.outputs == output:
                count -= 1
                target[place] = search.products[count]
    return length


@inlined
def error_of(search: WideSearch, column: int) -> float:
    """Of its rough slope, for a vector of unit length."""
    outputs = search.matrix.outputs
    return search.matrix.error[column // outputs if outputs > 1 else column]


@compiled
def cross_newcomers(search: WideSearch) -> None:
    """Find their cross-products beside an intercept, in one pass over the working set."""
    fit, stride, length = search.fit, search.stride, search.length
    for at in range(search.newcomer_count):
        slot, weighted = search.newcomers[at], search.weighted + at * length
        column = row_at(search.addresses[slot])
        for row in range(0, length, LANES):
            store(weighted + row, load(column + row) * load(search.metric + row))
        whole = dot(weighted, fit.ones, length) * (fit.intercepts > 0 and not fit.coupled)
        search.means[slot] = whole / search.metric_total
    for other in range(search.slots if search.newcomer_count else 0):
        for at in range(search.newcomer_count):
            slot = search.newcomers[at]
            product = dot(search.weighted + at * length, row_at(search.addresses[other]), length)
            product -= search.metric_total * search.means[slot] * search.means[other]
            search.gram[slot * stride + other] = search.gram[other * stride + slot] = product
    search.work += search.slots * search.newcomer_count * (length // 8 + 8)


@compiled
def welcome(search: WideSearch) -> None:
    """Bring the columns that were admitted into the quadratic model."""
    cross_newcomers(search)
    for at in range(search.newcomer_count):
        slot = search.newcomers[at]
        search.slope[slot] = dot(row_at(search.addresses[slot]), search.residual, search.length)
        for other in range(search.slots):
            change = search.beta[other] - search.anchor[other]
            search.slope[slot] -= change * search.gram[slot * search.stride + other]
    search.newcomer_count = 0


@compiled
def reweigh(search: WideSearch) -> None:
    """Weight the cross-products by the variances of the latest evaluation."""
    fit = search.fit
    copy(search.metric, fit.variance, fit.length)
    search.metric_total = max(dot(search.metric, fit.ones, fit.length), 1e-300)
    slots = search.slots
    for first in range(0, slots, NEWCOMERS):
        search.slots = min(first + NEWCOMERS, slots)
        search.newcomer_count = search.slots - first
        for at in range(search.newcomer_count):
            search.newcomers[at] = first + at
        cross_newcomers(search)
    search.newcomer_count = 0


@compiled
def move(search: WideSearch, slot: int, beta: float) -> None:
    """Change one coefficient, and follow it in the quadratic model."""
    change, row = beta - search.beta[slot], search.gram + slot * search.stride
    search.deviance -= change * (2 * search.slope[slot] - change * row[slot])
    add_multiple(search.slope, -change, row, search.slots)
    search.beta[slot] = beta
    search.intercept_move -= change * search.means[slot]


@inlined
def free_slot(search: WideSearch, urgent: bool) -> int:
    """The slot that has been idle longest, or a new one; −1 if none can be spared."""
    oldest = -1
    for slot in range(search.slots):
        idle = urgent or (search.used[slot] < search.visited and search.beta[slot] == 0)
        if idle and search.status[search.held[slot]] != IN:
            oldest = slot if oldest < 0 or search.used[slot] < search.used[oldest] else oldest
    stale = oldest >= 0 and search.used[oldest] < search.visited - PATIENCE
    if search.slots < search.slot_limit and not stale:
        search.slots += 1
        return search.slots - 1
    if oldest >= 0:
        move(search, oldest, 0.0)
        search.slot_of[search.held[oldest]] = 0
    return oldest


@compiled
def admit(search: WideSearch, column: int) -> bool:
    """Bring a column in, as long as there is room or it is fixed. Returns whether it is new.

    `welcome` must follow.
    """
    slot = -1 if search.slot_of[column] else free_slot(search, search.status[column] == IN)
    if slot < 0:
        return False
    target = search.store + slot * search.length
    bring(search, column, target)
    search.slot_of[column], search.held[slot] = slot + 1, column
    search.addresses[slot], search.used[slot] = address_of(target), search.visited
    search.role[slot], search.full[slot] = search.status[column], False
    search.beta[slot] = search.anchor[slot] = 0.0
    for level in range(search.levels):
        search.starts[level * search.stride + slot] = 0.0
    search.newcomers[search.newcomer_count] = slot
    search.newcomer_count += 1
    if search.newcomer_count == NEWCOMERS:
        welcome(search)
    return True
