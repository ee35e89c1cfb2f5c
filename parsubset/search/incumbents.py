"""The best subsets found so far, and their merge.

Heaps are one array [heap, place, field]. There is a heap for each size, or one for all sizes in
a search by criterion. An entry is a rounded score, the members packed in words, and the RSS.
Entries are kept in lexicographic order, so ties go to the earlier columns. Empty ones are infinite.
"""

import numpy as np

from parsubset.arrays import Bools, Floats
from parsubset.search.standings import Standings
from parsubset.solvers.least_squares import copies
from parsubset.solvers.least_squares.problem import Problem

SCORE, MEMBERS, RSS = 0, 1, -1
# A word is minus the sum of one power of two for each member, which a double holds exactly.
WORD_BITS = 48
# Scores keep 34 bits, about ten digits, so that subsets which differ only by rounding tie.
SCORE_BITS = 34
# A subset whose score is within this share of another's may round to the same.
TIE = 2.0 ** (2 - SCORE_BITS)


def empty(problem: Problem) -> Floats:
    count = 1 if problem.ranking else problem.largest_size + 1
    return np.full((count, problem.top, 2 + -(-problem.k // WORD_BITS)), np.inf)


def merge(*parts: Floats) -> Floats:
    """The best distinct entries of all parts. Associative, commutative and idempotent."""
    if len(parts) == 1:
        return parts[0]
    entries = np.concatenate(parts, axis=1)
    # Unlike CPUs may round one subset's score differently, so repeats are found by members.
    entries = _sorted(entries, [*range(MEMBERS, entries.shape[2]), SCORE])
    repeated = (entries[:, 1:, MEMBERS:RSS] == entries[:, :-1, MEMBERS:RSS]).all(axis=2)
    entries[:, 1:][repeated] = np.inf
    return _sorted(entries, [*range(entries.shape[2] - 1)])[:, : parts[0].shape[1]].copy()


def _sorted(entries: Floats, fields: list[int]) -> Floats:
    order = np.lexsort([entries[:, :, field] for field in reversed(fields)])
    return np.take_along_axis(entries, order[:, :, None], axis=1)


def members_of(entries: Floats, k: int) -> Bools:
    words = (-entries[:, MEMBERS:RSS]).astype(">u8", order="C").view(np.uint8)
    bits = np.unpackbits(words, axis=1).reshape(len(entries), words.shape[1] // 8, 64)
    return bits[:, :, -WORD_BITS:].reshape(len(entries), bits.shape[1] * WORD_BITS)[:, :k] > 0


def standings(problem: Problem, heaps: Floats, unexplored: Floats) -> Standings:
    """The table's rows, given for each size a lower bound on the RSS of subsets not yet seen."""
    factor, offset = problem.scores
    heap, place = np.nonzero(heaps[:, :, SCORE] < np.inf)
    members = members_of(heaps[heap, place], problem.k)
    if problem.next_copy and problem.top > 1:
        scores = heaps[heap, place, SCORE]
        rows, members = copies.expand(members, heap, scores, problem.next_copy, problem.top)
        heap, place = heap[rows], place[rows]
    rss, score = heaps[heap, place, RSS], heaps[heap, place, SCORE]
    sizes = members.sum(axis=1)

    # What a gap left unexplored is no better than its share of the final limit.
    last = heaps[:, -1, SCORE] if problem.ranking else np.resize(heaps[:, -1, SCORE], len(factor))
    with np.errstate(invalid="ignore", over="ignore"):
        if problem.gap:
            conceded = (last - offset) / factor * problem.allowance * (1 - TIE)
            wanted = problem.sizes & (problem.allowance < 1)
            unexplored = np.where(wanted, np.minimum(unexplored, conceded), unexplored)
        rival = np.maximum(unexplored, problem.exact_level) * factor + offset
    rival = np.broadcast_to(rival.min(), len(sizes)) if problem.ranking else rival[sizes]

    # Exact fits of one size tie, and are the one case where any of the tied will do.
    exact = rss <= problem.exact_level
    proven = np.where(exact, score * (1 - TIE), score * (1 + TIE)) <= rival
    floor = np.maximum((rival - offset[sizes]) / factor[sizes], 0)
    floor[floor <= problem.exact_level] = 0
    order = np.argsort(sizes, kind="stable")
    place[order] = np.arange(len(order)) - np.searchsorted(sizes[order], sizes[order])
    # Tied rows show one RSS, so that rounding never seems to put them out of order.
    differs = np.ones(len(rss), bool)
    differs[1:] = (score[1:] != score[:-1]) | (sizes[1:] != sizes[:-1])
    rss = rss[differs][np.cumsum(differs) - 1]
    return Standings(members, place + 1, rss, proven, np.where(proven, rss, np.minimum(floor, rss)))
