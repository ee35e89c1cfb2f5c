"""Block coordinate descent with Anderson extrapolation, for penalties on groups.

The `state` holds the working coefficients, the residuals and a lag, so that one linear combination
extrapolates all. With K responses, entry j is predictor j // K and response j % K.

A factor that all columns share would make sweeps crawl. So within a sweep the residuals' part along
it answers a change only by a share, and the lag that this leaves shrinks after each sweep. That is
the method of multipliers, for that one direction.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from parsubset.arrays import Floats, Ints
from parsubset.compiled.jit import cached
from parsubset.compiled.native import Indices, Row, compiled, vectorised
from parsubset.compiled.rows import indices_at, row_at
from parsubset.solvers.paths.active_set import dot, subtract

MEMORY = 5  # sweeps between extrapolations
INNER_STEPS = 3  # proximal steps on a block's small Gram matrix for each visit to its columns
SPENT = 1e-12  # a past step with this share of its square left adds only rounding


class Blocks(NamedTuple):
    """The working groups, and the penalty on them at one λ."""

    members: Ints  # the entries, group by group
    starts: Ints  # where each group begins among them, and where the last ends
    grams: Floats  # every group's Gram matrix beside the common factor, flattened
    gram_starts: Ints
    curvatures: Floats  # at least each block's largest eigenvalue, with that factor's share
    loadings: Floats  # of each member on the factor
    share: float
    thresholds: Floats  # the penalty on each group's norm
    l1: float
    ridge: float
    responses: int


@vectorised
def _products(target: Row, columns: Indices, residuals: Indices, count: int, rows: int) -> None:
    """Each column's product with its residuals. Two at a time hide each other's latency."""
    for i in range(0, count, 2):
        j, one, other = min(i + 1, count - 1), 0.0, 0.0
        a, r = row_at(columns[i]), row_at(residuals[i])
        b, s = row_at(columns[j]), row_at(residuals[j])
        for row in range(rows):
            one, other = one + a[row] * r[row], other + b[row] * s[row]
        target[i], target[j] = one, other


@vectorised
def _charge(changes: Row, columns: Indices, residuals: Indices, count: int, rows: int) -> None:
    """Take the coefficients' changes out of the residuals, four at a time if they share them."""
    i = 0
    while i < count:
        residual, a, p = row_at(residuals[i]), row_at(columns[i]), changes[i]
        if (
            i + 3 < count
            and residuals[i] == residuals[i + 1] == residuals[i + 2] == residuals[i + 3]
        ):
            b, c, d = row_at(columns[i + 1]), row_at(columns[i + 2]), row_at(columns[i + 3])
            q, r, s, i = changes[i + 1], changes[i + 2], changes[i + 3], i + 3
            for row in range(rows):
                residual[row] -= p * a[row] + q * b[row] + r * c[row] + s * d[row]
        elif p:
            for row in range(rows):
                residual[row] -= p * a[row]
        i += 1


@compiled
def _shrink(
    step: Row,
    values: Row,
    slope: Row,
    size: int,
    curvature: float,
    l1: float,
    ridge: float,
    threshold: float,
) -> bool:
    """One proximal gradient step on a block's values. Leaves the `step`, and says if it has one."""
    square, moved = 0.0, False
    for i in range(size):
        free = curvature * values[i] + slope[i]
        step[i] = free - min(max(free, -l1), l1)
        square += step[i] * step[i]
    norm = math.sqrt(square)
    kept = (1 - threshold / norm) / (curvature + ridge) if norm > threshold else 0.0
    for i in range(size):
        step[i], values[i] = kept * step[i] - values[i], kept * step[i]
        moved |= step[i] != 0
    return moved


@compiled
def _follow(slope: Row, step: Row, gram: Row, loadings: Row, share: float, size: int) -> float:
    """Update a block's slope for a step, and return the step's part along the common factor."""
    along = 0.0
    for i in range(size):
        along += loadings[i] * step[i]
    for i in range(size):
        change = share * along * loadings[i]
        for j in range(size):
            change += gram[i * size + j] * step[j]
        slope[i] -= change
    return along


@njit(error_model="numpy")
def _sweep(
    addresses: Ints,
    rows: int,
    blocks: Blocks,
    limits: Floats,
    state: Floats,
    scratch: Floats,
    whole: bool,
) -> bool:
    """Visit the non-zero groups, or the `whole` set. Says whether all were at their optimum."""
    slope, count = row_at(scratch.ctypes.data), len(blocks.members)
    step, changes, optimal = slope + count, slope + 2 * count, True
    for group in range(len(blocks.thresholds)):
        start, size = blocks.starts[group], blocks.starts[group + 1] - blocks.starts[group]
        values, loadings = (
            row_at(state.ctypes.data) + start,
            row_at(blocks.loadings.ctypes.data) + start,
        )
        active = whole
        for i in range(size):
            active |= values[i] != 0
            changes[i] = values[i]
        if not active:
            continue
        columns = indices_at(addresses.ctypes.data) + start
        _products(slope, columns, columns + count, size, rows)
        for i in range(size):
            slope[i] -= loadings[i] * state[-1]
        curvature, threshold = blocks.curvatures[group], blocks.thresholds[group]
        gram = row_at(blocks.grams.ctypes.data) + blocks.gram_starts[group]
        for done in range(min(INNER_STEPS, size)):
            if not _shrink(
                step, values, slope, size, curvature, blocks.l1, blocks.ridge, threshold
            ):
                break
            for i in range(0 if done else size):
                off = abs(step[i]) * curvature + abs(loadings[i] * state[-1])
                optimal &= off <= limits[blocks.members[start + i]]
            state[-1] -= (1 - blocks.share) * _follow(
                slope, step, gram, loadings, blocks.share, size
            )
        moved = False
        for i in range(size):
            changes[i] = values[i] - changes[i]
            moved |= changes[i] != 0
        _charge(changes, columns, columns + count, size * moved, rows)
    state[-1] *= 1 - blocks.share
    return optimal


@njit
def _objective(blocks: Blocks, state: Floats) -> float:
    count = len(blocks.members)
    total = (dot(state[count:-1], state[count:]) + blocks.ridge * dot(state[:count], state)) / 2
    for i in range(count):
        total += blocks.l1 * abs(state[i])
    for group in range(len(blocks.thresholds)):
        values = state[blocks.starts[group] : blocks.starts[group + 1]]
        total += blocks.thresholds[group] * np.sqrt(dot(values, values))
    return total


@njit(error_model="numpy")
def _extrapolate(history: Floats, count: int) -> Floats:
    """The affine combination of states whose steps cancel best, by Gram–Schmidt.

    Each row of `history` holds a sweep's step, of length `count`, and then the state after it.
    """
    last = history[-1]
    least = SPENT * dot(last[:count], last)
    for k in range(MEMORY - 1):
        subtract(history[k], 1.0, last)
    for k in range(MEMORY - 1):
        pivot = history[k, :count]
        square = dot(pivot, pivot)
        if square > least:
            for later in range(k + 1, MEMORY):
                subtract(history[later], dot(pivot, history[later]) / square, history[k])
    return last[count:]


@cached
def descend(columns: Floats, blocks: Blocks, limits: Floats, state: Floats, budget: int) -> int:
    """Sweep until every group seems within `limits`, or `budget` times. Returns how often.

    The state comes with the targets in the residuals' place.
    """
    count, rows = len(blocks.members), columns.shape[1]
    addresses = np.empty(2 * count, np.int64)  # of each member's column, and then of its residuals
    for i in range(count):
        column, response = divmod(blocks.members[i], blocks.responses)
        addresses[i] = columns[column].ctypes.data
        addresses[count + i] = state[count + response * rows :].ctypes.data
    listed, scratch = indices_at(addresses.ctypes.data), np.empty(3 * count)
    _charge(row_at(state.ctypes.data), listed, listed + count, count, rows)
    history = np.zeros((MEMORY, count + len(state)))
    optimal = False
    for sweep in range(budget):
        row = history[sweep % MEMORY]
        for i in range(count):
            row[i] = state[i]
        whole = optimal or sweep % MEMORY == 0
        optimal = _sweep(addresses, rows, blocks, limits, state, scratch, whole)
        if optimal and whole:
            return sweep + 1
        subtract(row[:count], 1.0, state)
        for i in range(len(state)):
            row[count + i] = state[i]
        if sweep % MEMORY == MEMORY - 1 and not optimal:
            guess = _extrapolate(history, count)
            if _objective(blocks, guess) < _objective(blocks, state):
                for i in range(len(state)):
                    state[i] = guess[i]
    return budget
