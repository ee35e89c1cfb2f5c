"""A likelihood's lasso by active-set steps, with one Hessian for many steps and many λ.

The Hessian is that of a `reference` fit, and the latest steps correct it as in L-BFGS. It is
renewed once its slow convergence has cost as much as a new one does. Optimality is always judged by
the true slopes. Here the loss is half the deviance, and the columns without a penalty come first.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from parsubset.arrays import Floats, Ints
from parsubset.compiled.columns import multiply, multiply_transposed
from parsubset.compiled.jit import cached
from parsubset.compiled.native import Row, compiled
from parsubset.compiled.rows import add_multiple, copy, indices_at, row_at
from parsubset.compiled.rows import dot as dot_at
from parsubset.families.risk_sets import spread_sum, sum_columns
from parsubset.fitting.hessian import peak_of
from parsubset.fitting.loss import LOSS, curvature, deviance_at_trial
from parsubset.fitting.newton import take_step
from parsubset.fitting.state import Regression, open_fit
from parsubset.solvers.paths.active_set import (
    DEPENDENT,
    Factor,
    dot,
    extend,
    forward,
    move,
    subtract,
)

MEMORY = 8  # steps that correct the Hessian
STEPS = 200  # one λ needs under ten
FRESH_RATE = 1e-3  # by about this, a step with a new Hessian would cut the violations
COLUMNS_A_STEP = 12  # a Hessian of so many columns takes as long as a step
TINY = float(np.finfo(float).tiny)
WASTE, RIDGE, TAKEN = range(3)


class Kept(NamedTuple):
    """What lasts from one λ to the next."""

    addresses: Ints  # of the columns
    free: int
    coef: Floats
    slope: Floats  # while steps are taken, only the working columns' is up to date
    factor: Factor
    moves: Floats  # [step, column]: the latest changes of the coefficients, in a ring,
    falls: Floats  # and how the slopes fell
    tally: Floats  # steps' worth of waste, the ridge in the factor, and steps taken

    @classmethod
    def of(cls, addresses: Ints, free: int, coef: Floats, slope: Floats) -> "Kept":
        moves, falls = np.zeros((2, MEMORY, len(coef)))
        return cls(addresses, free, coef, slope, Factor.empty(0), moves, falls, np.zeros(3))


@compiled
def _bend(reference: Regression, target: Row, address: int) -> None:
    """The Hessian in η times a column."""
    column, sets = row_at(address), reference.risk_sets
    for row in range(reference.length):
        target[row] = reference.variance[row] * column[row]
    if reference.coupled:
        reference.columns[0] = address
        sum_columns(sets, reference.columns, 1, reference.ones)
        sums = row_at(sets.event_columns[0])
        for event in range(sets.events):
            sums[event] *= sets.tied_mass[event] / sets.totals[event] ** 2
        spread_sum(sets, reference.eta, sums)
        add_multiple(target, -1.0, reference.eta, reference.length)


@njit(error_model="numpy")
def _renew(fit: Regression, reference: Regression, kept: Kept, working: Ints, ridge: float) -> bool:
    """Factor the present Hessian of the columns in use. Returns False if they have no room."""
    factor, count = kept.factor, 0
    for j in working:
        if j < kept.free or kept.coef[j] != 0:
            if count == len(factor.active):
                return False
            factor.active[count], reference.columns[count] = j, kept.addresses[j]
            count += 1
    copy(reference.trial, fit.eta, fit.length)
    deviance_at_trial(reference, LOSS)
    curvature(reference, reference.hessian, reference.stride, reference.columns, count, fit.ones)
    factor.size[0], cross = 0, np.empty(count)
    for i in range(count):
        row = reference.hessian + i * reference.stride
        for earlier in range(i):
            cross[earlier] = row[earlier]
        square = max(row[i], TINY) + ridge * (i >= kept.free)
        extend(factor, cross[:i], square, factor.active[i], 0.0)
    kept.tally[WASTE], kept.tally[RIDGE], kept.tally[TAKEN] = 0.0, ridge, 0.0
    return True


@njit(error_model="numpy")
def _enter(reference: Regression, kept: Kept, new: int, least: float) -> bool:
    size = kept.factor.size[0]
    if size == len(kept.factor.active):
        return False
    _bend(reference, reference.direction, kept.addresses[new])
    for i in range(size + 1):
        reference.columns[i] = kept.addresses[kept.factor.active[i] if i < size else new]
    cross = np.empty(size + 1)
    products = row_at(cross.ctypes.data)
    multiply_transposed(
        products, reference.columns, size + 1, reference.direction, reference.length
    )
    return extend(kept.factor, cross[:size], max(cross[size], TINY) + kept.tally[RIDGE], new, least)


@njit(error_model="numpy")
def _corrected_step(kept: Kept, pull: Floats, ridge: float) -> Floats:
    """L-BFGS's two loops on the active columns, round the factor."""
    upper, size, taken = kept.factor.upper, kept.factor.size[0], int(kept.tally[TAKEN])
    count, active = min(taken, MEMORY), kept.factor.active[:size]
    step, parts = np.empty(size), np.zeros((2, count))
    moves, falls = np.empty((count, size)), np.empty((count, size))
    for i in range(size):
        step[i] = pull[active[i]]
    for age in range(count):
        slot = (taken - 1 - age) % MEMORY
        for i, j in enumerate(active):
            moves[age, i] = kept.moves[slot, j]
            falls[age, i] = kept.falls[slot, j] + ridge * (j >= kept.free) * moves[age, i]
        bend = dot(moves[age], falls[age])
        parts[0, age] = 1 / bend if bend > TINY else 0.0
        parts[1, age] = parts[0, age] * dot(moves[age], step)
        subtract(step, parts[1, age], falls[age])
    forward(upper, size, step)
    for i in range(size - 1, -1, -1):
        step[i] = (step[i] - dot(upper[i, i + 1 : size], step[i + 1 :])) / upper[i, i]
    for age in range(count - 1, -1, -1):
        subtract(step, parts[0, age] * dot(falls[age], step) - parts[1, age], moves[age])
    return step


@njit(error_model="numpy")
def _aim(kept: Kept, target: Floats, signs: Floats, pull: Floats, ridge: float) -> None:
    """Take the step. If that would change a sign, go by the pull that gives it uncorrected."""
    step, factor = _corrected_step(kept, pull, ridge), kept.factor
    size, crosses = len(step), False
    for i in range(size):
        crosses |= signs[factor.active[i]] * (target[factor.active[i]] + step[i]) < 0
    if not crosses:
        for i in range(size):
            target[factor.active[i]] += step[i]
        return
    plain = np.zeros(size)
    for i in range(size):
        subtract(plain[i:], -dot(factor.upper[i, i:size], step[i:]), factor.upper[i, i:size])
    for i in range(size):
        pull[factor.active[i]] = plain[i]
    move(factor, target, signs, pull)


@njit(error_model="numpy")
def _go(
    fit: Regression, kept: Kept, working: Ints, target: Floats, l1: float, ridge: float
) -> float:
    """Move towards the target, and find the slopes there. Returns the share of the way."""
    coef, toll, count = kept.coef, 0.0, 0
    addresses, values = np.empty(len(working), np.int64), np.empty(len(working))
    listed, numbers = indices_at(addresses.ctypes.data), row_at(values.ctypes.data)
    for j in working:
        addresses[count], values[count] = kept.addresses[j], target[j] - coef[j]
        if j >= kept.free:
            toll += 2 * l1 * (abs(target[j]) - abs(coef[j]))
            toll += ridge * values[count] * (target[j] + coef[j])
        count += values[count] != 0
    multiply(fit.direction, listed, count, numbers, fit.length)
    fit.toll, fit.reach = toll if toll else TINY, peak_of(fit, fit.direction, fit.ones)
    length = take_step(fit, 1.0)
    for i, j in enumerate(working):
        addresses[i] = kept.addresses[j]
    multiply_transposed(numbers, listed, len(addresses), fit.residual, fit.length)
    slot = int(kept.tally[TAKEN]) % MEMORY
    for i, j in enumerate(working):
        kept.moves[slot, j] = length * (target[j] - coef[j])
        kept.falls[slot, j], kept.slope[j] = kept.slope[j] - values[i], values[i]
        coef[j] = target[j] if length == 1 else coef[j] + kept.moves[slot, j]
    kept.tally[TAKEN] += 1
    return length


@cached
def descend(
    fit_address: int,
    reference_address: int,
    kept: Kept,
    l1: float,
    ridge: float,
    working: Ints,
    limits: Floats,
    expected: Floats,
) -> bool:
    """Solve for the working columns, and say whether every violation fell within `limits`.

    The slopes that are `expected` at the solution choose the columns that enter first.
    """
    fit, reference = open_fit(fit_address), open_fit(reference_address)
    coef, tally, before = kept.coef, kept.tally, math.inf
    signs, pull, target = np.empty(len(coef)), np.empty(len(coef)), np.empty(len(coef))
    excess, is_working = np.empty(len(working)), np.zeros(len(coef), np.bool_)
    for j in working:
        is_working[j] = True
    for turn in range(STEPS):
        worst, is_optimal = 0.0, True
        for i, j in enumerate(working):
            penalised = j >= kept.free
            signs[j], target[j] = np.sign(coef[j]) * penalised, coef[j]
            pull[j] = kept.slope[j] - l1 * signs[j] - ridge * penalised * coef[j]
            if signs[j] or not penalised:
                excess[i], worst = 0.0, max(worst, abs(pull[j]))
                is_optimal &= abs(pull[j]) <= limits[j]
            else:
                excess[i] = abs(pull[j]) - l1 - limits[j]
                is_optimal &= excess[i] <= 0
        if is_optimal:
            for j in range(len(coef) if turn else 0):
                if not is_working[j]:
                    kept.slope[j] = dot_at(row_at(kept.addresses[j]), fit.residual, fit.length)
            return True
        if turn > 1 and worst > FRESH_RATE * before:
            tally[WASTE] += 1 - math.log(min(worst / before, 1.0)) / math.log(FRESH_RATE)
        is_new = tally[WASTE] > 1 + kept.factor.size[0] / COLUMNS_A_STEP
        if is_new and not _renew(fit, reference, kept, working, ridge):
            break
        for i, j in enumerate(working):
            if turn == 0 and excess[i] > 0:
                excess[i] = abs(expected[j]) - l1
            elif excess[i] < worst / 2 and worst > limits[j]:  # it may be the active columns' own
                excess[i] = 0.0
        least, before = 0.0, worst
        for _ in range(len(working)):
            place = excess.argmax()
            if not excess[place] > 0:
                break
            excess[place], new = 0.0, working[place]
            if _enter(reference, kept, new, least):
                signs[new] = np.sign(pull[new])
                pull[new] -= l1 * signs[new]
                before = max(before, abs(pull[new]))
            least = DEPENDENT
        _aim(kept, target, signs, pull, ridge)
        length = _go(fit, kept, working, target, l1, ridge)
        for j in kept.factor.active[kept.free : kept.factor.size[0]]:
            length = min(length, 0.5) if coef[j] == 0 else length
        if length < 1:  # the factor may then be of other columns than those in use
            tally[WASTE] = math.inf
        if is_new and not length:
            break
    tally[WASTE] = math.inf
    return False
