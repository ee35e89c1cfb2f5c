"""The vector loops from which the solvers' linear algebra is built."""

from parsubset.compiled.native import Row, compiled, inlined, opener
from parsubset.compiled.simd import LANES, load, pad, put, splat, store, total

row_at = opener(Row)


@inlined
def fill(row: Row, count: int, value: float) -> None:
    for c in range(0, count, LANES):
        store(row + c, value)


@inlined
def copy(target: Row, source: Row, count: int) -> None:
    for c in range(0, count, LANES):
        store(target + c, load(source + c))


@compiled
def dot(left: Row, right: Row, count: int) -> float:
    even = odd = splat(0.0)
    c = 0
    while c + 2 * LANES <= count:
        even += load(left + c) * load(right + c)
        odd += load(left + c + LANES) * load(right + c + LANES)
        c += 2 * LANES
    while c < count:
        even += pad(load(left + c) * load(right + c), count - c, 0.0)
        c += LANES
    return total(even + odd)


@compiled
def add_multiple(target: Row, multiple: float, source: Row, count: int) -> None:
    for c in range(0, count, LANES):
        store(target + c, load(target + c) + multiple * load(source + c))


@inlined
def copy_without(target: Row, source: Row, m: int, slot: int) -> None:
    """Copy a row of m entries, with the last moved into `slot`. The rows may be the same."""
    last = source[m - 1]
    for c in range(0, m, LANES):
        store(target + c, put(load(source + c), slot - c, last))


@compiled
def combine(target: Row, weights: Row, matrix: Row, stride: int, rows: int, width: int) -> None:
    """target = the sum of weights[i] times row i of the matrix."""
    for c in range(0, width, 2 * LANES):
        left = right = odd_left = odd_right = splat(0.0)
        row, i = matrix + c, 0
        while i < rows - 1:
            left += weights[i] * load(row)
            right += weights[i] * load(row + LANES)
            odd_left += weights[i + 1] * load(row + stride)
            odd_right += weights[i + 1] * load(row + stride + LANES)
            row, i = row + 2 * stride, i + 2
        if i < rows:
            left += weights[i] * load(row)
            right += weights[i] * load(row + LANES)
        store(target + c, left + odd_left)
        if c + LANES < width:
            store(target + c + LANES, right + odd_right)


@compiled
def subtract_outer(
    target: Row, source: Row, left: Row, right: Row, stride: int, rows: int, width: int
) -> None:
    """Row i of the target = row i of the source − left[i] times `right`."""
    for c in range(0, width, LANES):
        part, at = load(right + c), c
        for i in range(rows):
            store(target + at, load(source + at) - left[i] * part)
            at += stride


@inlined
def read_column(target: Row, column: Row, stride: int, rows: int) -> None:
    for i in range(rows):
        target[i] = column[i * stride]
