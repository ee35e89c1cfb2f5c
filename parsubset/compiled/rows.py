"""The vector loops from which the solvers' linear algebra is built."""

from parsubset.compiled.native import Indices, Row, compiled, inlined, opener
from parsubset.compiled.simd import LANES, Vector, load, pad, put, splat, store, total

row_at, indices_at = opener(Row), opener(Indices)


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


@inlined
def store_pair(target: Row, left: Vector, right: Vector, count: int) -> None:
    store(target, left)
    if count > LANES:
        store(target + LANES, right)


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
        store_pair(target + c, left + odd_left, right + odd_right, width - c)


@compiled
def combine_four(
    target: Row, weights: Row, matrix: Row, stride: int, rows: int, width: int
) -> None:
    """As `combine` for four rows of the target, by four adjacent columns of weights."""
    for c in range(0, width, 2 * LANES):
        a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = splat(0.0)
        for at in range(0, rows * stride, stride):
            a, b, w = load(matrix + (at + c)), load(matrix + (at + c + LANES)), weights + at
            a0, a1, a2, a3 = a0 + w[0] * a, a1 + w[1] * a, a2 + w[2] * a, a3 + w[3] * a
            b0, b1, b2, b3 = b0 + w[0] * b, b1 + w[1] * b, b2 + w[2] * b, b3 + w[3] * b
        store_pair(target + c, a0, b0, width - c)
        store_pair(target + (stride + c), a1, b1, width - c)
        store_pair(target + (2 * stride + c), a2, b2, width - c)
        store_pair(target + (3 * stride + c), a3, b3, width - c)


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
def eliminate(target: Row, source: Row, stride: int, j: int, scale: float) -> None:
    """The first j rows of a lower triangle, less `scale` times the outer product of row j."""
    last = source + j * stride
    for c in range(0, j, LANES):
        part, at = load(last + c) * scale, c * (stride + 1)
        for i in range(c, j):
            store(target + at, load(source + at) - last[i] * part)
            at += stride


@inlined
def read_column(target: Row, column: Row, stride: int, rows: int) -> None:
    for i in range(rows):
        target[i] = column[i * stride]


@compiled
def sweep(matrix: Row, stride: int, count: int, j: int, scale: float, scratch: Row) -> None:
    """Pivot a symmetric matrix on j, whose diagonal is 1/scale. All pivots leave minus its inverse.

    `scratch` has two rows.
    """
    row, scaled = matrix + j * stride, scratch + stride
    for c in range(0, count, LANES):
        store(scratch + c, load(row + c))
        store(scaled + c, load(row + c) * scale)
    subtract_outer(matrix, matrix, scratch, scaled, stride, count, count)
    for c in range(0, count, LANES):
        store(row + c, put(load(scaled + c), j - c, -scale))
    for i in range(count):
        matrix[i * stride + j] = row[i]
