"""Factorisations of columns of R. Every RSS that is reported or sets a limit comes from here."""

import math

from parsubset.compiled.native import compiled, inlined
from parsubset.compiled.rows import combine, eliminate, fill, read_column, subtract_outer
from parsubset.compiled.simd import LANES, load, put, splat, store
from parsubset.solvers.least_squares.state import SquaresSearch

# A remainder below this is raised to it. That changes R by less than its own rounding, and
# keeps the triangle invertible.
LEAST_PIVOT = 1e-18


@compiled
def gather(search: SquaresSearch, count: int, height: int) -> None:
    """Copy the first `count` columns of `order`, and then y, from R into `triangle`."""
    order, rows = search.order, search.length
    order[count] = search.k
    for i in range(rows):
        source = search.r + i * (search.k + 1)
        target = search.triangle + i * search.stride
        for c in range(count + 1):
            target[c] = source[order[c]]
    for i in range(rows, height):
        fill(search.triangle + i * search.stride, count + 1, 0.0)
    search.work += rows * count


@compiled
def triangulate(search: SquaresSearch, start: int, stop: int, count: int) -> None:
    """Householder steps on columns start..stop of `triangle`, skipping the zeros of R."""
    stride, column, reflected = search.stride, search.pivot, search.product
    lowest = 0
    for j in range(stop):
        lowest = max(lowest, search.order[j])
        if j < start or search.abandoned:
            continue
        rows = max(min(lowest + 1, search.length) - j, 1)
        lane = j % LANES
        corner = search.triangle + j * stride + (j - lane)
        width = count + 1 - j + lane
        read_column(column, corner + lane, stride, rows)
        combine(reflected, column, corner, stride, rows, width)
        square = reflected[lane]
        if square < LEAST_PIVOT * LEAST_PIVOT:
            corner[lane] = LEAST_PIVOT
        elif rows > 1:
            length = -math.copysign(math.sqrt(square), column[0])
            down, across = 1 / (square - length * column[0]), 1 / length
            for c in range(0, width, LANES):
                products = load(reflected + c)
                store(reflected + c, (products - length * load(corner + c)) * down)
                store(corner + c, products * across)
            below = corner + stride
            subtract_outer(below, below, column + 1, reflected, stride, rows - 1, width)
        search.work += 40 + rows * width // 4


@compiled
def residual(search: SquaresSearch, fitted: int, count: int) -> float:
    """The RSS of the first `fitted` columns, once they are triangular."""
    rss = 0.0
    for i in range(fitted, search.length):
        rss += search.triangle[i * search.stride + count] ** 2
    return rss


@compiled
def invert(search: SquaresSearch, start: int, stop: int) -> bool:
    """Rows start..stop of the transposed inverse of `triangle`, into `inverse`.

    Leaves in `variances` the diagonal of (X'X)⁻¹ for the first `stop` columns: the reciprocal of
    each one's squared remainder beside the others. Returns whether they pass the rank rule.
    """
    stride, sums = search.stride, search.variances
    if start == 0:
        fill(sums, search.k + 1, 0.0)
    for j in range(start, stop):
        if search.abandoned:
            return False
        row = search.inverse + j * stride
        read_column(search.pivot, search.triangle + j, stride, j + 1)
        fill(row, search.k + 1, 0.0)
        combine(row, search.pivot, search.inverse, stride, j, j)
        scale = 1 / search.pivot[j]
        for c in range(0, j + 1, LANES):
            entries = put(splat(0.0) - load(row + c), j - c, 1.0) * scale
            store(row + c, entries)
            store(sums + c, load(sums + c) + entries * entries)
        search.work += 40 + j * j // 8
    independent = True
    for j in range(stop):
        independent &= sums[j] * search.tolerance[search.order[j]] ** 2 < 1
    return independent


@inlined
def refit_by_cholesky(search: SquaresSearch, size: int) -> float:
    order, stride, matrix = search.order, search.stride, search.triangle
    order[size] = search.k
    for i in range(size + 1):  # in reverse, so that y comes first and is left last
        source, target = search.gram + order[size - i] * stride, matrix + i * stride
        for c in range(i + 1):
            target[c] = source[order[size - c]]
    for j in range(size, 0, -1):
        eliminate(matrix, matrix, stride, j, 1 / matrix[j * (stride + 1)])
    search.work += size * (size * size // 40 + size + 20)
    return matrix[0]


@compiled
def refit(search: SquaresSearch, size: int) -> float:
    """The RSS of the first `size` columns of `order`; infinite if they are singular."""
    if search.well_conditioned:
        return refit_by_cholesky(search, size)
    gather(search, size, size)
    triangulate(search, 0, size, size)
    if search.independent or invert(search, 0, size):
        return residual(search, size, size)
    return math.inf
