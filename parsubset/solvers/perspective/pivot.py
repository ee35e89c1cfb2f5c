"""One step down the regression tree, on one side of a node."""

import math

from parsubset.compiled.native import compiled
from parsubset.compiled.rows import subtract_outer
from parsubset.compiled.simd import LANES, load, put, store
from parsubset.solvers.perspective.state import BoundedSearch, Side


@compiled
def take_out(
    search: BoundedSearch, side: Side, m: int, slot: int, target: Side, sign: float
) -> None:
    """Delete a variable from a side. Unless `sign` is 0, also write the side pivoted on it to
    `target`, which may be the same side; its RSS changes with that sign."""
    stride, pivot, last = search.stride, search.pivot, m - 1
    rhs, diagonal = side.rhs[slot], side.diagonal[slot]
    row, last_row = side.matrix + slot * stride, side.matrix + last * stride
    scale, moved = 1 / math.sqrt(diagonal), row[last]
    for c in range(0, m, LANES):
        store(pivot + c, put(load(row + c), slot - c, moved) * scale)
        store(row + c, load(last_row + c))
    lane = slot % LANES
    part = side.rhs + (slot - lane)
    for _ in range(m + 1):
        store(part, put(load(part), lane, part[last - slot + lane]))
        part = part + stride
    if sign:
        step = rhs * scale
        target.objective = side.objective + sign * step * step
        for c in range(0, last, LANES):
            entries = load(pivot + c)
            store(target.rhs + c, load(side.rhs + c) - step * entries)
            store(target.diagonal + c, load(side.diagonal + c) - entries * entries)
        subtract_outer(target.matrix, side.matrix, pivot, pivot, stride, last, last)
        search.work += m * m // 8
