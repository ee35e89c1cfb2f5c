"""The kernel proposes, QR decides: how a candidate enters a heap and tightens the limits."""

import math

from parsubset.compiled.native import Row, compiled, inlined
from parsubset.search.incumbents import MEMBERS, SCORE, SCORE_BITS, TIE, WORD_BITS
from parsubset.solvers.least_squares.qr import refit
from parsubset.solvers.least_squares.state import Search

_SPLITTER = 2.0 ** (53 - SCORE_BITS)


@inlined
def rounded(score: float) -> float:
    """The leading bits of a score, by Veltkamp's split."""
    scaled = score * _SPLITTER + score
    return scaled - (scaled - score)


@inlined
def heap_of(search: Search, size: int) -> Row:
    return search.heaps + (0 if search.one_heap else size) * search.top * (search.words + 2)


@inlined
def last_entry(search: Search, size: int) -> Row:
    return heap_of(search, size) + (search.top - 1) * (search.words + 2)


@compiled
def set_cutoffs(search: Search, low: int, high: int) -> None:
    """Turn the heaps' last scores into limits on the RSS as the sides compute it."""
    for size in range(low, high + 1):
        score = last_entry(search, size)[SCORE]
        limit = (score * (1 + TIE) - search.offset[size]) / search.factor[size]
        if limit > search.exact_level * (1 + 2 * TIE):
            length = math.sqrt(limit) + search.noise
            search.cutoff[size] = length * length * search.allowance[size]
        else:  # nothing beats an exact fit
            search.cutoff[size] = -math.inf
        # Halfway down to the next rounded score is the least that rounds to this one.
        next_down = rounded(score * (1 - 0.3 * TIE))
        least = 0.499 * next_down + 0.501 * score
        length = (
            math.sqrt(max(least - search.offset[size], 0.0) / search.factor[size]) + search.noise
        )
        search.tie_cutoff[size] = length * length if score < math.inf else math.inf


@compiled
def list_members(search: Search, size: int) -> bool:
    """Sort `chosen` into `order` and pack it into `entry`. Returns whether it is allowed."""
    k, members, marks = search.k, search.chosen, search.marks
    order, entry = search.order, search.entry
    for i in range(size):
        marks[members[i]] = 1
    allowed = True
    if search.constrained:
        for i in range(size - 1, -1, -1):
            needs, conflicts = search.needs + members[i] * k, search.conflicts + members[i] * k
            broken = 0
            for c in range(k):
                broken |= conflicts[c] if marks[c] else needs[c]
            if broken:
                allowed = False
                break
    count = 0
    for word in range(search.words):
        bits = 0
        for c in range(word * WORD_BITS, min(k, (word + 1) * WORD_BITS)):
            bits |= marks[c] << ((word + 1) * WORD_BITS - 1 - c)
            order[count] = c
            count += marks[c]
            marks[c] = 0
        entry[MEMBERS + word] = -bits
    search.work += 2 * k
    return allowed


@inlined
def first_difference(one: Row, other: Row, start: int, stop: int) -> int:
    while start < stop and one[start] == other[start]:
        start += 1
    return start


@compiled
def offer(search: Search, size: int) -> None:
    """Place the first `size` of `chosen` in a heap, if allowed, new, regular and good enough."""
    if not list_members(search, size):
        return
    heap, entry, end = heap_of(search, size), search.entry, MEMBERS + search.words
    width, place = end + 1, 0
    while place < search.top and heap[place * width + SCORE] < math.inf:
        if first_difference(heap + place * width, entry, MEMBERS, end) == end:
            return
        place += 1
    search.work += 2 * place

    entry[end] = refit(search, size)
    score = max(entry[end], search.exact_level) * search.factor[size] + search.offset[size]
    if not score * _SPLITTER < math.inf:
        return
    entry[SCORE] = rounded(score)
    while place > 0:
        ahead = heap + (place - 1) * width
        field = first_difference(ahead, entry, SCORE, end)
        if ahead[field] < entry[field]:
            break
        if place < search.top:
            for c in range(width):
                ahead[width + c] = ahead[c]
        place -= 1
    if place < search.top:
        for c in range(width):
            heap[place * width + c] = entry[c]
        set_cutoffs(search, 0 if search.one_heap else size, search.k if search.one_heap else size)
