"""Metropolis steps over sets of terms. A set is a row of their numbers, and then ABSENT."""

import math
from typing import NamedTuple

import numba
import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.compiled.jit import cached
from parsubset.search.incumbents import ABSENT
from parsubset.search.relations import CONFLICTS, NEEDS

# The shares of the proposals that flip a term, or two, or exchange one; the others jump.
FLIP, DOUBLE_FLIP, EXCHANGE = 0.55, 0.65, 0.97
_inner = numba.njit(error_model="numpy", forceinline=True)


class Moves(NamedTuple):
    """What may be proposed. Odds are cumulative."""

    term_odds: Floats
    keys: Ints  # a set's key is the sum of its terms'
    landmarks: Ints  # good sets, in the order of their keys
    landmark_keys: Ints
    landmark_odds: Floats
    is_forced: Ints
    forced_count: int
    relation_starts: Ints  # as in a `Search`
    relations: Ints


class Chains(NamedTuple):
    """By chain."""

    sets: Ints
    keys: Ints
    costs: Floats
    trials: Ints
    trial_keys: Ints
    ratios: Floats  # Hastings', of the trial; 0 if it is no model
    flipped: Ints  # the trial's one change, or ABSENT
    chances: Floats  # [chain, term]: summed over its flips, its chance given the other terms
    tries: Floats
    marks: Ints  # by term; all 0 between uses
    seed: Ints


class Quadratic(NamedTuple):
    """Least squares, whose trials are judged by pivots."""

    swept: Floats  # by chain: the cross-products, with y last, to be swept on its columns
    is_swept: Ints  # by chain
    block: Floats  # scratch
    changed: Ints
    column_starts: Ints
    term_columns: Ints
    size_costs: Floats
    odds: Floats
    power: float


@_inner
def _uniform(seed: Ints) -> float:
    seed[0] = seed[0] * 6364136223846793005 + 1442695040888963407
    return ((seed[0] >> 11) & (2**53 - 1)) / 2**53


@_inner
def _find(values: np.ndarray, wanted: float) -> int:
    """The first place whose value is no less, or the last. NumPy's takes seconds to compile."""
    place, count = 0, len(values)
    for _ in range(64):
        if count == 1:
            break
        half = count // 2
        place, count = place + half * (values[place + half - 1] < wanted), count - half
    return place


@_inner
def _share(odds: Floats, place: int) -> float:
    return odds[place] - (odds[place - 1] if place else 0.0)


@_inner
def _place(row: Ints, value: int) -> int:
    """Of the value, or of the first ABSENT."""
    for place in range(len(row)):
        if row[place] == value or row[place] == ABSENT:
            break
    return place


@_inner
def _flip(row: Ints, term: int) -> None:
    place, last = _place(row, term), _place(row, ABSENT) - 1
    if row[place] == term:
        row[place], row[last] = row[last], ABSENT
    else:
        row[place] = term


@_inner
def _propose(moves: Moves, chains: Chains, chain: int) -> None:
    trial, ratio, move = chains.trials[chain], 1.0, _uniform(chains.seed)
    for place in range(len(trial)):
        trial[place] = chains.sets[chain, place]
    term, count = _find(moves.term_odds, _uniform(chains.seed)), _place(trial, ABSENT)
    chains.flipped[chain] = term if move < FLIP else ABSENT
    if move < DOUBLE_FLIP:
        _flip(trial, term)
        if move >= FLIP:
            _flip(trial, _find(moves.term_odds, _uniform(chains.seed)))
    elif move < EXCHANGE:
        place = int(_uniform(chains.seed) * count)
        ratio = _share(moves.term_odds, max(trial[place], 0)) / _share(moves.term_odds, term)
        ratio *= count > 0 and _place(trial, term) == count
        trial[place] = term
    else:  # only from a landmark could a jump be undone
        here = _find(moves.landmark_keys, chains.keys[chain])
        there = _find(moves.landmark_odds, _uniform(chains.seed))
        ratio = _share(moves.landmark_odds, here) / _share(moves.landmark_odds, there)
        ratio *= moves.landmark_keys[here] == chains.keys[chain]
        for place in range(len(trial)):
            trial[place] = moves.landmarks[there, place]

    count, key, forced, starts = _place(trial, ABSENT), 0, 0, moves.relation_starts
    for place in range(count):
        key += moves.keys[trial[place]]
        forced += moves.is_forced[trial[place]]
    for place in range(count if len(moves.relations) else 0):
        for kind in (NEEDS, CONFLICTS):
            for at in range(starts[3 * trial[place] + kind], starts[3 * trial[place] + kind + 1]):
                ratio *= (_place(trial, moves.relations[at]) < count) == (kind == NEEDS)
    chains.trial_keys[chain] = key
    chains.ratios[chain] = ratio * (forced == moves.forced_count and count < len(trial) - 2)


@_inner
def _accept(chains: Chains, chain: int, cost: float) -> bool:
    term = chains.flipped[chain]
    odds = chains.ratios[chain] * math.exp(min(chains.costs[chain] - cost, 700.0))
    if term != ABSENT:
        is_held = chains.sets[chain, _place(chains.sets[chain], term)] == term
        chains.chances[chain, term] += (1.0 if is_held else odds) / (1 + odds)
        chains.tries[chain, term] += 1
    if not _uniform(chains.seed) < odds:
        return False
    for place in range(chains.sets.shape[1]):
        chains.sets[chain, place] = chains.trials[chain, place]
    chains.keys[chain], chains.costs[chain] = chains.trial_keys[chain], cost
    return True


@cached
def accept_and_propose(moves: Moves, chains: Chains, costs: Floats) -> None:
    """One step of each chain, given the costs of their trials."""
    for chain in range(len(costs)):
        _accept(chains, chain, costs[chain])
        _propose(moves, chains, chain)


@_inner
def _sweep(matrix: Floats, column: int, row: Floats) -> None:
    """Bring a column into the model, or take it out."""
    inverse = 1 / matrix[column, column]
    for j in range(len(matrix)):
        row[j] = matrix[column, j]
    for i in range(len(matrix)):
        multiple = row[i] * inverse
        for j in range(len(matrix)):
            matrix[i, j] -= multiple * row[j]
    for j in range(len(matrix)):
        matrix[column, j] = matrix[j, column] = row[j] * abs(inverse)
    matrix[column, column] = -inverse


@_inner
def _note(quadratic: Quadratic, term: int, changes: bool, changed: Ints, count: int) -> int:
    for at in range(quadratic.column_starts[term], quadratic.column_starts[term + 1] * changes):
        changed[count] = quadratic.term_columns[at]
        count += 1
    return count


@cached
def walk(moves: Moves, chains: Chains, quadratic: Quadratic, steps: int) -> None:
    """So many steps of each chain. A trial's x comes from the block of the columns that change."""
    starts, y, marks = quadratic.column_starts, len(quadratic.block) - 2, chains.marks
    changed, block, row = quadratic.changed, quadratic.block, quadratic.block[-1]
    for chain in range(len(chains.costs)):
        swept, held, trial = quadratic.swept[chain], chains.sets[chain], chains.trials[chain]
        for at in range(0 if quadratic.is_swept[chain] else _place(held, ABSENT)):
            for place in range(_note(quadratic, held[at], True, changed, 0)):
                _sweep(swept, changed[place], row)
        quadratic.is_swept[chain] = True
        for _ in range(steps):
            _propose(moves, chains, chain)
            count, size, cost = 0, 0, 0.0
            for place in range(_place(trial, ABSENT)):
                marks[trial[place]] = 1
                size += starts[trial[place] + 1] - starts[trial[place]]
                cost -= quadratic.odds[trial[place]]
            for place in range(_place(held, ABSENT)):
                count = _note(quadratic, held[place], not marks[held[place]], changed, count)
                marks[held[place]] = 0
            for place in range(_place(trial, ABSENT)):
                count = _note(quadratic, trial[place], marks[trial[place]] > 0, changed, count)
                marks[trial[place]] = 0
            changed[count] = y
            for i in range(count + 1 if chains.ratios[chain] else 0):
                for j in range(i + 1):
                    left = swept[changed[i], changed[j]]
                    for earlier in range(j):
                        left -= block[i, earlier] * block[earlier, j]
                    block[i, j], block[j, i] = left, left / block[j, j] if j < i else left
            if chains.ratios[chain] and size < len(quadratic.size_costs):
                cost += quadratic.size_costs[size] + quadratic.power * math.log(block[count, count])
            else:
                cost = math.inf
            for place in range(count if _accept(chains, chain, cost) else 0):
                _sweep(swept, changed[place], row)
