"""The lasso by exact steps on its active set, whose cost does not grow with collinearity.

With the signs of the non-zero coefficients fixed, the objective is a quadratic. Each round lets in
the columns that violate optimality and moves to that quadratic's minimum, dropping any
coefficient that reaches zero on the way. The Cholesky factor U follows by updates.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from parsubset.arrays import Floats, Ints
from parsubset.compiled.jit import cached

# Added to each pivot, relative to the diagonal. A dependent column then gets a long step along
# the null direction, which ends where it has replaced another. The next round removes the bias.
JITTER = 1e-13
# A column with less than this share of its square left enters only as the first of its round,
# so that of two repeated columns one stays at zero.
DEPENDENT = 1e-10
ROUNDS_PER_COLUMN = 20  # each round makes progress; real problems need under one a column


class Quadratic(NamedTuple):
    """A symmetric matrix Q in compressed rows, which adds βᵀQβ/2 to the loss."""

    starts: Ints
    indices: Ints
    values: Floats


class Factor(NamedTuple):
    """UᵀU is the Hessian of the first `size[0]` columns of `active`."""

    upper: Floats
    active: Ints
    size: Ints

    @classmethod
    def empty(cls, room: int) -> "Factor":
        return cls(np.zeros((room, room)), np.zeros(room, int), np.zeros(1, int))


@njit(fastmath={"reassoc", "contract"})
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@njit(fastmath={"contract"})
def subtract(target: Floats, amount: float, values: Floats) -> None:
    for i in range(len(target)):
        target[i] -= amount * values[i]


@njit
def _add_row(target: Floats, amount: float, extra: Quadratic, row: int) -> None:
    for at in range(extra.starts[row], extra.starts[row + 1]):
        target[extra.indices[at]] += amount * extra.values[at]


@njit(error_model="numpy")
def forward(upper: Floats, size: int, values: Floats) -> None:
    for i in range(size):
        values[i] /= upper[i, i]
        subtract(values[i + 1 : size], values[i], upper[i, i + 1 : size])


@njit(error_model="numpy")
def extend(factor: Factor, cross: Floats, square: float, new: int, least: float) -> bool:
    """Add a column by its products, if the others leave at least this share of its square."""
    upper, size = factor.upper, factor.size[0]
    forward(upper, size, cross)
    left = max(square - dot(cross, cross), 0.0)
    if left < least * square:
        return False
    for i in range(size):
        upper[i, size] = cross[i]
    upper[size, size] = np.sqrt(left + JITTER * square)
    factor.active[size], factor.size[0] = new, size + 1
    return True


@njit(error_model="numpy")
def _append(
    factor: Factor, columns: Floats, extra: Quadratic, ridge: float, new: int, least: float
) -> bool:
    active, size = factor.active, factor.size[0]
    if size == len(active):
        return False
    coupling, cross = np.zeros(len(columns)), np.zeros(size)
    _add_row(coupling, 1.0, extra, new)
    for i in range(size):
        cross[i] = dot(columns[active[i]], columns[new]) + coupling[active[i]]
    square = dot(columns[new], columns[new]) + coupling[new] + ridge
    return extend(factor, cross, square, new, least)


@njit(error_model="numpy")
def _remove(factor: Factor, place: int) -> None:
    """Delete a column of the factor, and restore the triangle by Givens rotations."""
    upper, size = factor.upper, factor.size[0] - 1
    for i in range(size + 1):
        row = upper[i, max(place, i - 1) : size + 1]
        for k in range(len(row) - 1):
            row[k] = row[k + 1]
    for i in range(place, size):
        factor.active[i] = factor.active[i + 1]
        top, bottom = upper[i, i:size], upper[i + 1, i:size]
        length = np.hypot(top[0], bottom[0])
        cos, sin = top[0] / length, bottom[0] / length
        for k in range(len(top)):
            top[k], bottom[k] = cos * top[k] + sin * bottom[k], cos * bottom[k] - sin * top[k]
    factor.size[0] = size


@njit(error_model="numpy")
def move(factor: Factor, coef: Floats, signs: Floats, pull: Floats) -> None:
    """Go to the minimum with these signs, where `pull` is the objective's negative gradient."""
    upper, active = factor.upper, factor.active
    while True:
        size = factor.size[0]
        step = np.zeros(size)
        for i in range(size):
            step[i] = pull[active[i]]
        forward(upper, size, step)
        length, leaving = 1.0, -1
        for i in range(size - 1, -1, -1):
            step[i] = (step[i] - dot(upper[i, i + 1 : size], step[i + 1 :])) / upper[i, i]
            j = active[i]
            if signs[j] * (coef[j] + length * step[i]) < 0:
                length, leaving = max(-coef[j] / step[i], 0.0), i
        for i in range(size):
            coef[active[i]] += length * step[i]
            pull[active[i]] *= 1 - length
        if leaving < 0:
            return
        coef[active[leaving]] = signs[active[leaving]] = 0.0
        _remove(factor, leaving)


@cached
def descend(
    columns: Floats,
    target: Floats,
    extra: Quadratic,
    l1: float,
    ridge: float,
    working: Ints,
    limits: Floats,
    factor: Factor,
    coef: Floats,
    residual: Floats,
) -> bool:
    """Minimise ‖target − Aβ‖²/2 + βᵀQβ/2 + ridge·‖β‖²/2 + l1·‖β‖₁ over the working columns.

    `columns` is Aᵀ. An empty factor is built from `coef`. Updates the last three arguments, and
    says whether every violation of optimality fell within `limits`.
    """
    signs, pull, excess = np.zeros(len(coef)), np.zeros(len(coef)), np.zeros(len(working))
    rebuild = factor.size[0] == 0
    for j in working:
        if coef[j] != 0 and rebuild and not _append(factor, columns, extra, ridge, j, 0.0):
            coef[j] = 0.0
        signs[j] = np.sign(coef[j])
    for _ in range(ROUNDS_PER_COLUMN * (len(working) + 1)):
        for i in range(len(target)):
            residual[i] = target[i]
        for j in working:
            pull[j] = -ridge * coef[j]
        for j in factor.active[: factor.size[0]]:
            subtract(residual, coef[j], columns[j])
            _add_row(pull, -coef[j], extra, j)
        settled = True
        for i, j in enumerate(working):
            pull[j] += dot(columns[j], residual) - l1 * signs[j]
            excess[i] = 0.0 if signs[j] else abs(pull[j]) - l1 - limits[j]
            settled &= signs[j] == 0 or abs(pull[j]) <= limits[j]
        if settled and excess[excess.argmax()] <= 0:
            return True
        least = 0.0
        while settled:  # until then, a violation may be the active columns' own
            worst = excess.argmax()
            if not excess[worst] > 0:
                break
            excess[worst], new = 0.0, working[worst]
            if _append(factor, columns, extra, ridge, new, least):
                signs[new] = np.sign(pull[new])
                pull[new] -= l1 * signs[new]
            least = DEPENDENT
        move(factor, coef, signs, pull)
    return False
