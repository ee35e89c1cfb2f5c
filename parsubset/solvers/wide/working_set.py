"""The few hundred columns that are at hand in double precision, with their cross-products."""

from parsubset.compiled.native import Indices, Row, address_of, compiled, inlined
from parsubset.compiled.rows import add_multiple, copy, dot, fill, row_at
from parsubset.compiled.simd import LANES, load, store
from parsubset.fitting.matrix import load_column
from parsubset.search.subtrees import IN
from parsubset.solvers.wide.screening import bound_products
from parsubset.solvers.wide.state import WideSearch

# A column that so many nodes have had no use for gives up its slot.
PATIENCE = 100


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
def bound_slopes(search: WideSearch, target: Row, vector: Row) -> None:
    """For each free column, at least the size of its product with a vector of the fit's rows."""
    matrix = search.matrix
    fill(matrix.values, matrix.rows, 0.0)
    for row in range(matrix.fit_rows):
        matrix.values[matrix.source[row]] += vector[row] * matrix.loadings[row]
    bound_products(target, matrix, search.members + search.fixed, search.free)
    search.work += search.free * (matrix.rows // 16 + 8)


@compiled
def cross(search: WideSearch, slot: int, count: int) -> None:
    """Find one slot's cross-products with the first `count`, beside an intercept."""
    fit, column, stride = search.fit, row_at(search.addresses[slot]), search.stride
    for row in range(0, fit.length, LANES):
        store(fit.weights + row, load(column + row) * load(search.metric + row))
    weighted = dot(fit.weights, fit.ones, fit.length) * (fit.intercepts > 0 and not fit.coupled)
    search.means[slot] = weighted / search.metric_total
    for other in range(count):
        product = dot(fit.weights, row_at(search.addresses[other]), fit.length)
        product -= weighted * search.means[other]
        search.gram[slot * stride + other] = search.gram[other * stride + slot] = product
    search.work += count * (fit.length // 8 + 8)


@compiled
def reweigh(search: WideSearch) -> None:
    """Weight the cross-products by the variances of the latest evaluation."""
    fit = search.fit
    copy(search.metric, fit.variance, fit.length)
    search.metric_total = max(dot(search.metric, fit.ones, fit.length), 1e-300)
    for slot in range(search.slots):
        cross(search, slot, slot + 1)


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
    """Bring a column in, as long as there is room or it is fixed. Returns whether it is new."""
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
    cross(search, slot, search.slots)
    search.slope[slot] = dot(target, search.residual, search.length)
    for other in range(search.slots):
        change = search.beta[other] - search.anchor[other]
        search.slope[slot] -= change * search.gram[slot * search.stride + other]
    return True
