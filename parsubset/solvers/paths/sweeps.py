"""Block coordinate descent with Anderson extrapolation, for penalties on groups.

The `state` holds the working coefficients and then the residuals, so that one linear combination
extrapolates both. With K responses, entry j is predictor j // K and response j % K.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from parsubset.arrays import Floats, Ints
from parsubset.compiled.jit import cached
from parsubset.solvers.paths.active_set import dot, subtract

MEMORY = 8  # sweeps between extrapolations
INNER_STEPS = 6  # proximal steps on a block's small Gram matrix for each visit to its columns
SPENT = 1e-12  # a past step with this share of its square left adds only rounding


class Blocks(NamedTuple):
    """The working groups, and the penalty on them at one λ."""

    members: Ints  # the entries, group by group
    starts: Ints  # where each group begins among them, and where the last ends
    grams: Floats  # every group's Gram matrix, flattened
    gram_starts: Ints
    curvatures: Floats  # each Gram matrix's largest eigenvalue
    thresholds: Floats  # the penalty on each group's norm
    l1: float
    ridge: float
    responses: int


@njit(error_model="numpy")
def _improve(blocks: Blocks, group: int, values: Floats, slope: Floats, step: Floats) -> None:
    """One proximal gradient step on a block. Updates its values and slope; leaves the `step`."""
    size, curvature = len(values), blocks.curvatures[group]
    for i in range(size):
        free = curvature * values[i] + slope[i]
        step[i] = free - min(max(free, -blocks.l1), blocks.l1)
    norm, threshold = np.sqrt(dot(step, step)), blocks.thresholds[group]
    kept = (1 - threshold / norm) / (curvature + blocks.ridge) if norm > threshold else 0.0
    for i in range(size):
        step[i], values[i] = kept * step[i] - values[i], kept * step[i]
    gram = blocks.grams[blocks.gram_starts[group] :]
    for i in range(size):
        subtract(slope, step[i], gram[i * size :])


@njit(error_model="numpy")
def _charge(columns: Floats, blocks: Blocks, state: Floats, place: int, change: float) -> None:
    """Take a coefficient's change out of the residuals."""
    column, response = divmod(blocks.members[place], blocks.responses)
    first = len(blocks.members) + response * columns.shape[1]
    subtract(state[first : first + columns.shape[1]], change, columns[column])


@njit(error_model="numpy")
def _sweep(columns: Floats, blocks: Blocks, limits: Floats, state: Floats, whole: bool) -> bool:
    """Visit the non-zero groups, or the `whole` set. Says whether all were at their optimum."""
    count, rows = len(blocks.members), columns.shape[1]
    slopes, steps, before = np.zeros(count), np.zeros(count), state[:count].copy()
    optimal = True
    for group in range(len(blocks.thresholds)):
        start, end = blocks.starts[group], blocks.starts[group + 1]
        values, slope, step = state[start:end], slopes[start:end], steps[start:end]
        if not whole and dot(values, values) == 0:
            continue
        for i in range(start, end):
            column, response = divmod(blocks.members[i], blocks.responses)
            slopes[i] = dot(columns[column], state[count + response * rows :])
        _improve(blocks, group, values, slope, step)
        if dot(step, step) == 0:
            continue
        for i in range(start, end):
            optimal &= abs(steps[i]) * blocks.curvatures[group] <= limits[blocks.members[i]]
        for _ in range(1, min(INNER_STEPS, end - start)):
            _improve(blocks, group, values, slope, step)
        for i in range(start, end):
            _charge(columns, blocks, state, i, state[i] - before[i])
    return optimal


@njit
def _objective(blocks: Blocks, state: Floats) -> float:
    count = len(blocks.members)
    total = (dot(state[count:], state[count:]) + blocks.ridge * dot(state[:count], state)) / 2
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
    count = len(blocks.members)
    for i in range(count):
        if state[i]:
            _charge(columns, blocks, state, i, state[i])
    history = np.zeros((MEMORY, count + len(state)))
    optimal = False
    for sweep in range(budget):
        row = history[sweep % MEMORY]
        for i in range(count):
            row[i] = state[i]
        whole = optimal or sweep % MEMORY == 0
        optimal = _sweep(columns, blocks, limits, state, whole)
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
