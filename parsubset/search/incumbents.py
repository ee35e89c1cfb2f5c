"""The best models found so far, and their merge.

Incumbents are one array [heap, place, field]. There is a heap for each size, or one for all sizes
in a search by criterion. An entry is a rounded score, the columns packed in words, and the
objective. Entries are kept in lexicographic order, so ties go to the earlier columns. Empty ones
are infinite.

Outside the heaps, models are rows of an integer array: their columns in order, and then ABSENT.
"""

from typing import NamedTuple, TypeVar

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.search.goal import Goal

Score = TypeVar("Score", float, Floats)

SCORE, COLUMNS, OBJECTIVE = 0, 1, -1
ABSENT = -1
WORD_BITS = 53  # a double holds so many exactly
# Scores keep 34 bits, about ten digits, so that models which differ only by rounding tie.
SCORE_BITS = 34
SPLITTER = 2.0 ** (WORD_BITS - SCORE_BITS)
# A model whose score is within this share of another's may round to the same.
TIE = 2.0 ** (2 - SCORE_BITS)


class Packing(NamedTuple):
    """A word's digits are columns counted from 1, and then zeros."""

    bits: int  # in a digit
    digits: int  # in a word
    words: int

    @classmethod
    def of(cls, goal: Goal) -> "Packing":
        bits = goal.k.bit_length()
        return cls(bits, WORD_BITS // bits, max(-(-goal.largest // (WORD_BITS // bits)), 1))

    @property
    def shifts(self) -> Ints:
        return self.bits * np.arange(self.digits - 1, -1, -1)


def rounded(score: Score) -> Score:
    """The leading bits of a score, by Veltkamp's split."""
    scaled = score * SPLITTER + score
    return scaled - (scaled - score)


def empty(goal: Goal) -> Floats:
    heaps = 1 if goal.ranking else len(goal.sizes)
    return np.full((heaps, goal.top, Packing.of(goal).words + 2), np.inf)


def of(goal: Goal, models: Ints, objectives: Floats) -> Floats:
    """The best of these distinct models, among those that the goal wants."""
    sizes, packing, incumbents = sizes_of(models), Packing.of(goal), empty(goal)
    wanted = np.isin(sizes, np.flatnonzero(goal.sizes)) & np.isfinite(objectives)
    models, sizes, objectives = models[wanted, : goal.largest], sizes[wanted], objectives[wanted]
    digits = np.zeros((len(models), packing.words * packing.digits), np.int64)
    digits[:, : models.shape[1]] = models + 1
    words = digits.reshape(-1, packing.words, packing.digits) @ (1 << packing.shifts)
    factor, offset = goal.scores
    scores = rounded(np.maximum(objectives, goal.exact_level) * factor[sizes] + offset[sizes])
    entries = np.column_stack([scores, words, objectives])
    heaps = sizes * (not goal.ranking)
    is_sorted = (np.diff(heaps) > 0).all()  # as one model of each size is, however long its key
    order = np.arange(len(heaps)) if is_sorted else np.lexsort([*entries.T[-2::-1], heaps])
    places = np.arange(len(order)) - np.searchsorted(heaps[order], heaps[order])
    order, places = order[places < goal.top], places[places < goal.top]
    incumbents[heaps[order], places] = entries[order]
    return incumbents


def merge(*parts: Floats) -> Floats:
    """The best distinct entries of all parts. Associative, commutative and idempotent."""
    parts = tuple(part for part in parts if part[:, 0, SCORE].min() < np.inf) or parts[:1]
    merged = parts[0]
    changed = np.zeros(len(merged), bool)
    for part in parts[1:]:
        changed |= (part != merged).any(axis=(1, 2))
    if not changed.any():
        return merged
    entries = np.concatenate([part[changed] for part in parts], axis=1)
    # Unlike CPUs may round one model's score differently, so repeats are found by their columns.
    entries = _sorted(entries, [*range(COLUMNS, entries.shape[2]), SCORE])
    repeated = (entries[:, 1:, COLUMNS:OBJECTIVE] == entries[:, :-1, COLUMNS:OBJECTIVE]).all(axis=2)
    entries[:, 1:][repeated] = np.inf
    merged = merged.copy()
    merged[changed] = _sorted(entries, [*range(entries.shape[2] - 1)])[:, : merged.shape[1]]
    return merged


def _sorted(entries: Floats, fields: list[int]) -> Floats:
    order = np.lexsort([entries[:, :, field] for field in reversed(fields)])
    return np.take_along_axis(entries, order[:, :, None], axis=1)


def models_in(goal: Goal, entries: Floats) -> Ints:
    """The models of these entries or heaps, without the empty places."""
    packing, entries = Packing.of(goal), entries[entries[..., SCORE] < np.inf]
    digits = entries[:, COLUMNS:OBJECTIVE, None].astype(np.int64) >> packing.shifts
    digits &= (1 << packing.bits) - 1
    digits -= 1
    return digits.reshape(len(entries), packing.words * packing.digits)[:, : goal.largest]


def objectives_in(entries: Floats) -> Floats:
    """Those of `models_in`."""
    return entries[..., OBJECTIVE][entries[..., SCORE] < np.inf]


def sizes_of(models: Ints) -> Ints:
    return (models != ABSENT).sum(axis=1)


def as_models(column_lists: list, width: int | None = None) -> Ints:
    """Lists of columns as the rows of one array."""
    lengths = np.fromiter(map(len, column_lists), np.int64, len(column_lists))
    width = int(lengths.max(initial=0)) if width is None else width
    models = np.full((len(lengths), width), ABSENT)
    models[np.arange(width) < lengths[:, None]] = [j for some in column_lists for j in some]
    return models


def totals(sets: Ints, weights: Floats, count: int) -> Floats:
    """For each of `count` terms, the summed weights of the rows that hold it."""
    sums = np.bincount(sets.ravel() - ABSENT, np.repeat(weights, sets.shape[1]), count + 1)
    return sums[1:].astype(float)


def limits(goal: Goal, incumbents: Floats) -> Floats:
    """For each size, the objective that a model must not pass in order to be wanted."""
    best, last = incumbents[:, 0, SCORE], incumbents[:, -1, SCORE]
    last = np.minimum(last, best * goal.window.stretch + goal.window.shift)
    with np.errstate(invalid="ignore"):
        return (last - goal.scores.offset) / goal.scores.factor
