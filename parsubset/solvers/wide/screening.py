"""Products with all the columns, within a known error, from their copy in bytes."""

import math

import numpy as np

from parsubset.compiled.native import Indices, Row, compiled, vectorised
from parsubset.compiled.rows import dot, row_at
from parsubset.fitting.matrix import SPARSE, Matrix


@vectorised
def coded_products(target: Row, matrix: Matrix, columns: Indices) -> None:
    """The products of four columns' codes with `singles`."""
    stride, vector = matrix.code_stride, matrix.singles
    a, b = matrix.codes + columns[0] * stride, matrix.codes + columns[1] * stride
    c, d = matrix.codes + columns[2] * stride, matrix.codes + columns[3] * stride
    sum_a = sum_b = sum_c = sum_d = np.float32(0)
    for row in range(stride):
        sum_a += np.float32(a[row]) * vector[row]
        sum_b += np.float32(b[row]) * vector[row]
        sum_c += np.float32(c[row]) * vector[row]
        sum_d += np.float32(d[row]) * vector[row]
    target[0], target[1], target[2], target[3] = sum_a, sum_b, sum_c, sum_d  # type: ignore[assignment]


@compiled
def rough_products(target: Row, matrix: Matrix, columns: Indices, count: int) -> float:
    """These columns' products with `values`, each within its `error` times the length returned."""
    values, rows = matrix.values, matrix.rows
    length, whole = math.sqrt(dot(values, values, rows)), 0.0
    scale = 1 / max(length, 1e-300)
    for row in range(rows):
        matrix.singles[row] = values[row] * scale
    if matrix.kind == SPARSE:
        for row in range(rows):
            whole += values[row]
        for place in range(count):
            column = columns[place]
            product = -matrix.centre[column] * whole
            for at in range(matrix.starts[column], matrix.starts[column + 1]):
                product += row_at(matrix.cells)[at] * values[matrix.places[at]]
            target[place] = product * scale
    else:
        for place in range(count, count + 3):
            columns[place] = 0
        for place in range(0, count, 4):
            coded_products(target + place, matrix, columns + place)
    for place in range(count):
        target[place] *= matrix.step[columns[place]] * length
    return length
