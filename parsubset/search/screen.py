"""A further column never lowers a VIF or a correlation, so the fixed ones rule some out.

The screen keeps every column's regression on a node's fixed ones. Nodes that follow one another
share most of those, so it only takes back and adds the last few.
"""

from parsubset.compiled.native import compiled, inlined
from parsubset.compiled.rows import add_multiple, combine, fill, subtract_outer
from parsubset.compiled.simd import LANES, absolute, if_below, larger, load, store
from parsubset.search.state import Judge, Search

# A fixed column with less left of it is passed over, which only lowers the VIFs that are found.
LEAST_REMAINDER = 1e-3
# Rounding builds up over the steps, so it starts afresh after so many, and leaves this margin.
MOST_STEPS, MARGIN = 2_000, 1 + 1e-6


@compiled
def step(search: Search, judge: Judge, depth: int, sign: float) -> None:
    """Add the fixed column at this depth to the regressions, or with a sign of −1 take it back."""
    k, stride, pivot = search.k, judge.table_stride, judge.pivots[depth]
    row, own = judge.regressions + depth * stride, judge.own_slopes + depth * judge.stride
    for i in range(depth):
        judge.scratch[i] = sign * own[i]
        judge.inflations[i] += sign * own[i] ** 2 / pivot
    judge.inflations[depth] = 1 / pivot
    subtract_outer(judge.regressions, judge.regressions, judge.scratch, row, stride, depth, k)
    for c in range(0, k, LANES):
        gained = load(row + c) * load(row + c) * (sign * pivot)
        store(judge.remainders + c, load(judge.remainders + c) - gained)
    judge.steps += 1
    search.work += (depth + 2) * k // 4


@inlined
def add_column(search: Search, judge: Judge, depth: int) -> None:
    column, stride = search.order[depth], judge.table_stride
    row, correlations = judge.regressions + depth * stride, judge.table + column * stride
    pivot = max(judge.remainders[column], LEAST_REMAINDER)
    judge.screened[depth], judge.pivots[depth], counts = column, pivot, pivot > LEAST_REMAINDER
    for i in range(depth):
        judge.own_slopes[depth * judge.stride + i] = judge.regressions[i * stride + column] * counts
        judge.scratch[i] = -correlations[judge.screened[i]]
    combine(row, judge.scratch, judge.regressions, stride, depth, search.k)
    add_multiple(row, 1.0, correlations, search.k)
    for c in range(0, search.k, LANES):
        store(row + c, load(row + c) * (counts / pivot))
    step(search, judge, depth, 1.0)


@inlined
def screen(search: Search, judge: Judge) -> bool:
    """Mark in `barred` the columns that cannot join those of `order`. Returns if none could."""
    k, stride, shared = search.k, judge.table_stride, 0
    if judge.steps > MOST_STEPS or not judge.depth:
        judge.steps = judge.depth = 0
        fill(judge.remainders, k, 1.0)
    while shared < min(judge.depth, judge.count) and judge.screened[shared] == search.order[shared]:
        shared += 1
    for depth in range(judge.depth - 1, shared - 1, -1):
        step(search, judge, depth, -1.0)
    for depth in range(shared, judge.count):
        add_column(search, judge, depth)
    judge.depth = judge.count

    # Only a plain term is held against every other.
    cap, most, broken = judge.max_vif * MARGIN, judge.max_correlation * MARGIN, False
    for c in range(0, k, LANES):
        store(
            judge.barred + c,
            if_below(
                larger(load(judge.remainders + c), LEAST_REMAINDER),
                1 / cap,
                load(judge.plain + c),
                0.0,
            ),
        )
    for i in range(judge.count):
        column, row = judge.screened[i], judge.regressions + i * stride
        is_plain, room = judge.plain[column], cap - judge.inflations[i]
        broken |= is_plain > 0 and room < 0
        for c in range(0, k if is_plain else 0, LANES):
            allowed = room * larger(load(judge.remainders + c), LEAST_REMAINDER)
            added = load(row + c) * load(row + c)
            store(judge.barred + c, if_below(allowed, added, 1.0, load(judge.barred + c)))
        for c in range(0, k if most < 1 else 0, LANES):
            size = absolute(load(judge.table + (column * stride + c)))
            size = size * larger(load(judge.plain + c), is_plain)
            store(judge.barred + c, if_below(most, size, 1.0, load(judge.barred + c)))
    search.work += judge.count * k // 4
    return broken
