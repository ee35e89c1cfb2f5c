"""Products of long columns, each given by its address. Lengths are multiples of `PADDING`."""

from parsubset.arrays import Floats
from parsubset.compiled.memory import aligned
from parsubset.compiled.native import Indices, Meter, Row, compiled, vectorised
from parsubset.compiled.rows import dot, fill, row_at
from parsubset.compiled.simd import LANES, load, splat, store

PADDING = 4 * LANES
BLOCK = 512  # so many rows of a tile's columns stay in the first-level cache
STREAMS = 6  # columns that are read side by side; the CPU fetches ahead in only a few


def padded(count: int) -> int:
    return -(-count // PADDING) * PADDING


def with_padding(values: Floats) -> Floats:
    """A row, or each of a table's, as a column for these functions."""
    count = values.shape[-1]
    table = aligned((values.size // max(count, 1), padded(count)))
    table[:, :count] = values
    return table.reshape(*values.shape[:-1], padded(count))


@vectorised
def add_tile(
    target: Row,
    stride: int,
    columns: Indices,
    i: int,
    j: int,
    last: int,
    weights: Row,
    start: int,
    stop: int,
) -> None:
    """Three columns against three: the most whose sums fit the registers of every CPU."""
    a0 = row_at(columns[i])
    a1 = row_at(columns[min(i + 1, last)])
    a2 = row_at(columns[min(i + 2, last)])
    b0 = row_at(columns[j])
    b1 = row_at(columns[min(j + 1, last)])
    b2 = row_at(columns[min(j + 2, last)])
    s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = 0.0
    for row in range(start, stop):
        x0 = a0[row] * weights[row]
        x1 = a1[row] * weights[row]
        x2 = a2[row] * weights[row]
        s00, s01, s02 = s00 + x0 * b0[row], s01 + x0 * b1[row], s02 + x0 * b2[row]
        s10, s11, s12 = s10 + x1 * b0[row], s11 + x1 * b1[row], s12 + x1 * b2[row]
        s20, s21, s22 = s20 + x2 * b0[row], s21 + x2 * b1[row], s22 + x2 * b2[row]
    top = target + (i * stride + j)
    middle = target + ((i + 1) * stride + j)
    bottom = target + ((i + 2) * stride + j)
    top[0], top[1], top[2] = top[0] + s00, top[1] + s01, top[2] + s02
    middle[0], middle[1], middle[2] = middle[0] + s10, middle[1] + s11, middle[2] + s12
    bottom[0], bottom[1], bottom[2] = bottom[0] + s20, bottom[1] + s21, bottom[2] + s22


@compiled
def clear(matrix: Row, stride: int, count: int) -> None:
    """Zero a matrix, with the two further rows and columns that a tile may reach."""
    for i in range(count + 2):
        fill(matrix + i * stride, count + 2, 0.0)


@compiled
def add_cross_products(
    matrix: Row, stride: int, columns: Indices, count: int, weights: Row, length: int, meter: Meter
) -> None:
    """matrix += X'·diag(weights)·X."""
    for start in range(0, length, BLOCK):
        for i in range(0, count, 3):
            if meter.abandoned:
                return
            for j in range(0, i + 1, 3):
                add_tile(
                    matrix,
                    stride,
                    columns,
                    i,
                    j,
                    count - 1,
                    weights,
                    start,
                    min(start + BLOCK, length),
                )
    for i in range(count):
        for j in range(i):
            matrix[j * stride + i] = matrix[i * stride + j]


@compiled
def multiply(target: Row, columns: Indices, count: int, coefficients: Row, length: int) -> None:
    """target = X·coefficients. The target may be the last column."""
    for stop in range(count, 0 if count else -1, -STREAMS):
        for row in range(0, length, PADDING):
            s0 = s1 = s2 = s3 = splat(0.0)
            if stop < count:
                s0, s1 = load(target + row), load(target + row + LANES)
                s2, s3 = load(target + row + 2 * LANES), load(target + row + 3 * LANES)
            for j in range(max(stop - STREAMS, 0), stop):
                part, c = row_at(columns[j]) + row, coefficients[j]
                s0, s1 = s0 + c * load(part), s1 + c * load(part + LANES)
                s2 = s2 + c * load(part + 2 * LANES)
                s3 = s3 + c * load(part + 3 * LANES)
            store(target + row, s0)
            store(target + row + LANES, s1)
            store(target + row + 2 * LANES, s2)
            store(target + row + 3 * LANES, s3)


@compiled
def multiply_many(
    targets: Indices,
    many: int,
    columns: Indices,
    count: int,
    coefficients: Row,
    stride: int,
    length: int,
    meter: Meter,
) -> None:
    """Target i = X·(row i of the coefficients). Six sums fit the registers of every CPU."""
    last = many - 1
    for start in range(0, length, BLOCK):
        if meter.abandoned:
            return
        for i in range(0, many, 6):
            i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
            i4, i5 = min(i + 4, last), min(i + 5, last)
            c0, c1 = coefficients + i * stride, coefficients + i1 * stride
            c2, c3 = coefficients + i2 * stride, coefficients + i3 * stride
            c4, c5 = coefficients + i4 * stride, coefficients + i5 * stride
            for row in range(start, min(start + BLOCK, length), LANES):
                s0 = s1 = s2 = s3 = s4 = s5 = splat(0.0)
                for j in range(count):
                    x = load(row_at(columns[j]) + row)
                    s0, s1, s2 = s0 + c0[j] * x, s1 + c1[j] * x, s2 + c2[j] * x
                    s3, s4, s5 = s3 + c3[j] * x, s4 + c4[j] * x, s5 + c5[j] * x
                store(row_at(targets[i]) + row, s0)
                store(row_at(targets[i1]) + row, s1)
                store(row_at(targets[i2]) + row, s2)
                store(row_at(targets[i3]) + row, s3)
                store(row_at(targets[i4]) + row, s4)
                store(row_at(targets[i5]) + row, s5)


@compiled
def multiply_transposed(
    target: Row, columns: Indices, count: int, values: Row, length: int
) -> None:
    """target = X'·values."""
    for j in range(count):
        target[j] = dot(row_at(columns[j]), values, length)
