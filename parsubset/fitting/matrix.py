"""Columns of the user's own matrix in compiled code: measured, copied in bytes, and loaded."""

import math

import numpy as np

from parsubset.compiled.jit import cached
from parsubset.compiled.native import (
    Bytes,
    HalfWords,
    Indices,
    Row,
    Singles,
    Struct,
    compiled,
    inlined,
    opener,
)
from parsubset.compiled.rows import dot, fill, row_at
from parsubset.compiled.simd import LANES, larger, largest, load, pad, splat, store, total
from parsubset.compiled.vector_math import ROUNDER

DOUBLES, SINGLES, BYTES, SPARSE = range(4)
GREATEST_CODE = 127.0


class Matrix(Struct):
    """Column j stands for (x − centre[j]) / norm[j], which has weighted length 1."""

    rows: int
    kind: int
    cells: int  # their address
    row_step: int  # in cells
    column_step: int
    starts: Indices  # of a sparse column's cells,
    places: HalfWords  # and their rows
    weights: Row  # of mean 1, and 0 in the padding
    centred: bool
    centre: Row
    norm: Row

    # A dense column is within `error` of `step` times its codes.
    codes: Bytes
    code_stride: int
    step: Row
    error: Row

    # The fields of a `Layout`
    fit_rows: int
    length: int  # padded
    source: Indices
    outputs: int
    loadings: Row
    strata: int  # each is centred alone
    stratum_starts: Indices

    # Scratch, by row
    values: Row
    singles: Singles


open_matrix, singles_at, bytes_at = opener(Matrix), opener(Singles), opener(Bytes)


@compiled
def read_raw(matrix: Matrix, column: int) -> None:
    """Copy a column's cells into `values`."""
    values = matrix.values
    first = column * matrix.column_step
    step = matrix.row_step
    if matrix.kind == SPARSE:
        fill(values, matrix.rows, 0.0)
        for at in range(matrix.starts[column], matrix.starts[column + 1]):
            values[matrix.places[at]] = row_at(matrix.cells)[at]
    elif matrix.kind == DOUBLES:
        doubles = row_at(matrix.cells) + first
        for row in range(matrix.rows):
            values[row] = doubles[row * step]
    elif matrix.kind == SINGLES:
        singles = singles_at(matrix.cells) + first
        for row in range(matrix.rows):
            values[row] = singles[row * step]
    else:
        wholes = bytes_at(matrix.cells) + first
        for row in range(matrix.rows):
            values[row] = wholes[row * step]


@cached
def run(address: int, first: int, last: int, table: int) -> None:
    """Load these columns into a table. Without one, measure them, and encode them if asked."""
    matrix = open_matrix(address)
    for column in range(first, last):
        if table:
            load_column(matrix, column, row_at(table) + (column - first) * matrix.length)
        elif matrix.kind == SPARSE:
            measure_sparse(matrix, column)
        else:
            read_raw(matrix, column)
            encode(matrix, column, centre(matrix, column))


@inlined
def centre(matrix: Matrix, column: int) -> float:
    """Centre `values`, and return the greatest size that is left."""
    values, rows = matrix.values, matrix.rows
    mean = dot(values, matrix.weights, rows) / rows
    sums = splat(0.0)
    peaks = splat(0.0)
    mean *= matrix.centred
    for row in range(0, rows, LANES):
        centred = pad(load(values + row) - mean, rows - row, 0.0)
        store(values + row, centred)
        sums += centred * load(matrix.weights + row)
        peaks = larger(larger(centred, 0.0 - centred), peaks)
    matrix.centre[column] = total(sums) / rows * matrix.centred  # the first pass's rounding
    peak = largest(peaks) + abs(matrix.centre[column])
    matrix.step[column] = mean
    return peak


@inlined
def encode(matrix: Matrix, column: int, peak: float) -> None:
    values, rows, rest = matrix.values, matrix.rows, matrix.centre[column]
    scale = GREATEST_CODE / max(peak, 1e-300)
    squares = splat(0.0)
    errors = splat(0.0)
    for row in range(0, rows, LANES):
        exact = pad((load(values + row) - rest) * scale, rows - row, 0.0)
        code = exact + ROUNDER - ROUNDER
        store(values + row, code)
        squares += exact * exact * load(matrix.weights + row)
        errors += (exact - code) * (exact - code)
    codes = matrix.codes + column * matrix.code_stride
    for row in range(rows if matrix.code_stride else 0):
        codes[row] = np.int32(values[row])  # type: ignore[assignment]
    norm = math.sqrt(total(squares))
    matrix.centre[column] = rest + matrix.step[column]
    matrix.norm[column], matrix.step[column] = norm / scale, 1 / norm
    # Sums in single precision lose up to a unit in the last place for each term.
    rounding = (rows / LANES + 32) * 2.0**-23 * GREATEST_CODE * math.sqrt(rows)
    matrix.error[column] = (math.sqrt(total(errors)) + rounding) / norm


@inlined
def measure_sparse(matrix: Matrix, column: int) -> None:
    cells = row_at(matrix.cells)
    start = matrix.starts[column]
    stop = matrix.starts[column + 1]
    mean = weight = square = 0.0
    peak = 1e-300
    for at in range(start, stop):
        mean += matrix.weights[matrix.places[at]] * cells[at]
        weight += matrix.weights[matrix.places[at]]
        peak = max(peak, abs(cells[at]))
    mean *= matrix.centred / (weight if stop - start == matrix.rows else matrix.rows)
    for at in range(start, stop):
        square += matrix.weights[matrix.places[at]] * ((cells[at] - mean) / peak) ** 2
    if stop - start < matrix.rows:
        square += max(matrix.rows - weight, 0.0) * (mean / peak) ** 2
    matrix.centre[column], matrix.norm[column] = mean, math.sqrt(square) * peak
    matrix.step[column] = 1 / matrix.norm[column]
    matrix.error[column] = 1e-15 * matrix.rows**1.5 / math.sqrt(square)


@compiled
def load_column(matrix: Matrix, column: int, target: Row) -> None:
    """Standardised, and in the fit's rows. Here a column is counted once for each output."""
    loadings = matrix.loadings + column % matrix.outputs * matrix.fit_rows
    column //= matrix.outputs
    read_raw(matrix, column)
    centre, scale = matrix.centre[column], 1 / matrix.norm[column]
    for row in range(matrix.fit_rows):
        target[row] = (matrix.values[matrix.source[row]] - centre) * scale * loadings[row]
    for row in range(matrix.fit_rows, matrix.length):
        target[row] = 0.0
    for stratum in range(matrix.strata):
        first, stop, whole = matrix.stratum_starts[stratum], matrix.stratum_starts[stratum + 1], 0.0
        for row in range(first, stop):
            whole += target[row]
        for row in range(first, stop):
            target[row] -= whole / (stop - first)
