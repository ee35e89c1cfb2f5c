"""How a fitted candidate enters the incumbents and tightens the limits, in compiled code."""

import math

from parsubset.compiled.native import Indices, Row, call_at, compiled, inlined
from parsubset.search.incumbents import COLUMNS, SCORE, SPLITTER, TIE, rounded
from parsubset.search.state import Search

compiled(rounded, inline=True, kinds=(float, float))
HASH_MULTIPLIER = 0x2545F4914F6CDD1D
# Two fits of one model, even an ill-conditioned one on unlike CPUs, agree to this share.
SAME_MODEL = 1e-4
REFIT_WORK = 1_000_000  # of a call of Python


@inlined
def heap_number(search: Search, size: int) -> int:
    return min(size, search.heap_count - 1)


@inlined
def sorted_entry(search: Search, heap: int, place: int) -> Row:
    return search.heaps + (heap * search.top + place) * (search.words + 2)


@inlined
def recent_entry(search: Search, heap: int, place: int) -> Row:
    return search.recent + (heap * search.recent_room + place) * (search.words + 2)


@compiled
def compare(search: Search, one: Row, other: Row, start: int) -> float:
    """Negative if one entry comes before the other, by their fields from `start` on."""
    while start < search.words and one[start] == other[start]:
        start += 1
    return one[start] - other[start]


@compiled
def move(search: Search, target: Row, source: Row) -> None:
    for field in range(search.words + 2):
        target[field] = source[field]


@compiled
def ends_in_recent(search: Search, heap: int) -> bool:
    """Whether the heap's last entry is among the recent ones."""
    count, recent = search.counts[heap], search.recent_counts[heap]
    if count == 0 or recent == 0:
        return recent > 0
    last = sorted_entry(search, heap, count - 1)
    return compare(search, last, recent_entry(search, heap, recent - 1), SCORE) < 0


@compiled
def last_entry(search: Search, heap: int) -> Row:
    """The entry that a newcomer must beat; an empty one while the heap has room."""
    count, recent = search.counts[heap], search.recent_counts[heap]
    if count + recent < search.top:
        return sorted_entry(search, heap, search.top - 1)
    if ends_in_recent(search, heap):
        return recent_entry(search, heap, recent - 1)
    return sorted_entry(search, heap, count - 1)


@inlined
def in_kernel_units(search: Search, limit: float) -> float:
    limit = (limit - search.lift) / search.scale
    return (math.sqrt(limit) + search.noise) ** 2 if limit >= 0 else -math.inf


@compiled
def true_objective(search: Search, size: int, objective: float) -> float:
    """Of the first columns of `order`, given the kernel's own."""
    if not (search.true_objective and objective < math.inf):
        return objective
    search.proposed = objective
    search.work += REFIT_WORK
    return call_at(search.true_objective, 0, size)


@compiled
def set_cutoffs(search: Search, low: int, high: int) -> None:
    """Turn the heaps' last scores into limits on the objective, as bounds compute it."""
    for size in range(low, high + 1):
        heap = heap_number(search, size)
        last = last_entry(search, heap)[SCORE]
        score = min(last, sorted_entry(search, heap, 0)[SCORE] * search.stretch + search.window)
        limit = (
            score * (1 + 2 * TIE * (score < last) + TIE) - search.offset[size]
        ) / search.factor[size]
        if limit > search.exact_level * (1 + 2 * TIE) or (score < last and limit > 0):
            search.cutoff[size] = in_kernel_units(search, limit * search.allowance[size])
        else:  # nothing beats an exact fit
            search.cutoff[size] = -math.inf
        # Halfway down to the next rounded score is the least that rounds to this one.
        least = 0.499 * rounded(last * (1 - 0.3 * TIE)) + 0.501 * last
        least = in_kernel_units(search, max(least - search.offset[size], 0.0) / search.factor[size])
        search.tie_cutoff[size] = least if last < math.inf else math.inf


@compiled
def filter_bit(search: Search, entry: Row) -> int:
    hashed = 0
    for field in range(COLUMNS, COLUMNS + search.words):
        hashed = (hashed + int(entry[field])) * HASH_MULTIPLIER
        hashed ^= hashed >> 32
    return hashed & (64 * search.filter_words - 1)


@inlined
def remember(search: Search, entry: Row) -> None:
    bit = filter_bit(search, entry)
    search.filter[bit >> 6] |= 1 << (bit & 63)


@compiled
def open_heaps(search: Search) -> None:
    if search.opened:
        return
    for heap in range(search.heap_count):
        count = 0
        while count < search.top and sorted_entry(search, heap, count)[SCORE] < math.inf:
            remember(search, sorted_entry(search, heap, count))
            count += 1
        search.counts[heap] = count
    search.opened = True
    set_cutoffs(search, 0, search.largest)


@compiled
def holds(search: Search, heap: int, first: int, greatest: float) -> bool:
    """Whether the heap has `entry`'s model among its recent ones, or from a place up to a score."""
    for place in range(search.recent_counts[heap]):
        if compare(search, recent_entry(search, heap, place), search.entry, COLUMNS) == 0:
            return True
    for place in range(first, search.counts[heap]):
        held = sorted_entry(search, heap, place)
        if held[SCORE] > greatest or compare(search, held, search.entry, COLUMNS) == 0:
            return held[SCORE] <= greatest
    return False


@inlined
def holds_near(search: Search, heap: int, score: float, size: int) -> bool:
    """As `holds`, looking only at the scores that another fit of the model could have had."""
    reach = SAME_MODEL * score + 100 * search.exact_level * search.factor[size]
    low, high = 0, search.counts[heap]
    while low < high:
        middle = (low + high) // 2
        below = sorted_entry(search, heap, middle)[SCORE] < score - reach
        low, high = (middle + 1, high) if below else (low, middle)
    return holds(search, heap, low, score + reach)


@compiled
def is_new(search: Search, size: int) -> bool:
    """Pack the first `size` columns of `order` into `entry`, and say if they may be new.

    In a large heap, `insert` has the last word.
    """
    entry, place = search.entry, 0
    for word in range(search.words):
        packed = 0
        for _ in range(search.digits):
            packed = packed << search.bits | (search.order[place] + 1 if place < size else 0)
            place += 1
        entry[COLUMNS + word] = packed
    bit, heap = filter_bit(search, entry), heap_number(search, size)
    familiar = search.filter[bit >> 6] >> (bit & 63) & 1 == 1
    search.in_doubt = familiar and search.counts[heap] > search.longest_look
    return not familiar or search.in_doubt or not holds(search, heap, 0, math.inf)


@compiled
def read_model(search: Search, entry: Row, columns: Indices) -> int:
    """Unpack an entry's columns, and return their number."""
    size = 0
    for place in range(search.words * search.digits):
        shift = search.bits * (search.digits - 1 - place % search.digits)
        digit = int(entry[COLUMNS + place // search.digits]) >> shift & ((1 << search.bits) - 1)
        if digit:
            columns[size], size = digit - 1, size + 1
    return size


@compiled
def merge_recent(search: Search, heap: int) -> None:
    count, recent = search.counts[heap], search.recent_counts[heap]
    while search.recent_counts[heap]:
        kept, left = search.counts[heap], search.recent_counts[heap]
        target = sorted_entry(search, heap, kept + left - 1)
        if ends_in_recent(search, heap):
            move(search, target, recent_entry(search, heap, left - 1))
            search.recent_counts[heap] -= 1
        else:
            move(search, target, sorted_entry(search, heap, kept - 1))
            search.counts[heap] -= 1
    search.counts[heap] = count + recent


@compiled
def close_heaps(search: Search) -> None:
    """Leave the heaps as Python reads them."""
    for heap in range(search.heap_count):
        merge_recent(search, heap)


@compiled
def insert(search: Search, size: int, objective: float) -> None:
    """Place the model that `is_new` packed, if it is good enough."""
    heap, entry = heap_number(search, size), search.entry
    if search.true_objective and not objective <= search.cutoff[size]:
        return
    objective = true_objective(search, size, objective)
    score = max(objective, search.exact_level) * search.factor[size] + search.offset[size]
    if search.abandoned or not score * SPLITTER < math.inf:
        return
    entry[SCORE], entry[COLUMNS + search.words] = rounded(score), objective
    if not compare(search, entry, last_entry(search, heap), SCORE) < 0:
        return
    if search.in_doubt and holds_near(search, heap, score, size):
        return
    if search.counts[heap] + search.recent_counts[heap] == search.top:
        (search.recent_counts if ends_in_recent(search, heap) else search.counts)[heap] -= 1
    place = search.recent_counts[heap]
    while place and compare(search, entry, recent_entry(search, heap, place - 1), SCORE) < 0:
        move(search, recent_entry(search, heap, place), recent_entry(search, heap, place - 1))
        place -= 1
    move(search, recent_entry(search, heap, place), entry)
    remember(search, entry)
    search.recent_counts[heap] += 1
    is_best = entry[SCORE] < sorted_entry(search, heap, 0)[SCORE]
    if is_best or search.recent_counts[heap] == search.recent_room:
        merge_recent(search, heap)
    one_heap = search.heap_count == 1
    set_cutoffs(search, 0 if one_heap else size, search.largest if one_heap else size)
