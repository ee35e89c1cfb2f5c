"""Good candidates from the relaxation: its leading columns, improved by exchanges."""

import math

from parsubset.compiled.native import compiled, inlined
from parsubset.compiled.rows import add_multiple, copy, dot
from parsubset.compiled.simd import LANES, load, store
from parsubset.search.candidates import list_columns
from parsubset.search.subtrees import FREE, OUT
from parsubset.solvers.offers import decide
from parsubset.solvers.wide.ranged import end_of
from parsubset.solvers.wide.relaxation import clear_highest, keep_highest
from parsubset.solvers.wide.state import WideSearch
from parsubset.solvers.wide.working_set import load_visitors

# Exchanges are tried at the first node, and ever more rarely after it.
EXCHANGE_PASSES = 3
DOUBT = (
    0.1  # how far the quadratic model may be off, as a share of its distance from the relaxation
)


@compiled
def offer(search: WideSearch, size: int) -> None:
    """Place the model that the first `size` of `chosen` call for, if it is good enough."""
    count = list_columns(search, size, search.largest if search.constrained else size)
    load_visitors(search, search.order, count)
    for place in range(count):
        slot = search.slot_of[search.order[place]]
        search.guess[search.order[place]] = search.beta[slot - 1] if slot else 0.0
    decide(search, count, search.size)


@compiled
def modelled_objective(search: WideSearch, known: int) -> float:
    """What the quadratic model makes of the slots in `trial`, of which it picks all but `known`."""
    slots, stride, pulls, pivots = search.slots, search.stride, search.pulls, search.pivots
    copy(pulls, search.coefficients, slots)
    for slot in range(slots):
        usable = search.role[slot] >= FREE or (search.role[slot] == OUT and not search.constrained)
        pivots[slot] = search.gram[slot * (stride + 1)] + search.ridge if usable else -1.0
    objective = 0.0
    for step in range(search.size):
        if step >= known:
            best, most = -1, -1.0
            for slot in range(slots):
                if (
                    pivots[slot] > 0
                    and pulls[slot] ** 2 > most * pivots[slot]
                    and (not search.ranged or end_of(search, slot, pulls[slot]))
                ):
                    best, most = slot, pulls[slot] ** 2 / pivots[slot]
            search.trial[step] = best
        slot, row = search.trial[step], search.factor_rows + step * stride
        if slot < 0 or not pivots[slot] > 0:
            return math.inf
        copy(row, search.gram + slot * stride, slots)
        for earlier in range(step):
            other = search.factor_rows + earlier * stride
            add_multiple(row, -other[slot], other, slots)
        scale = 1 / math.sqrt(pivots[slot])
        gain = pulls[slot] * scale
        for c in range(0, slots, LANES):
            entries = load(row + c) * scale
            store(row + c, entries)
            store(pulls + c, load(pulls + c) - gain * entries)
            store(pivots + c, load(pivots + c) - entries * entries)
        objective, pivots[slot] = objective - gain * gain, -1.0
    search.work += search.size * (search.size * slots // 16 + slots + 40)
    return objective


@inlined
def exchange(search: WideSearch, objective: float) -> float:
    """Replace each of `trial` in turn by the best in its place, while that gains."""
    size, trial, unchanged = search.size, search.trial, 0
    first = search.fixed if search.linked_count else 0
    for _ in range(EXCHANGE_PASSES * size):
        leaving = trial[first]
        for place in range(first, size - 1):
            trial[place] = trial[place + 1]
        objective = modelled_objective(search, size - 1)
        unchanged = unchanged + 1 if trial[size - 1] == leaving else 0
        if unchanged >= size - first or objective == math.inf:
            break
    return objective


@compiled
def round_relaxation(search: WideSearch) -> None:
    adds, known = search.size - search.fixed, search.fixed
    for place in range(known):
        search.trial[place] = search.slot_of[search.members[place]] - 1
    clear_highest(search, adds)
    copy(search.coefficients, search.slope, search.slots)  # to become the model's slopes at β = 0
    for slot in range(search.slots):
        if search.beta[slot]:
            row = search.gram + slot * search.stride
            add_multiple(search.coefficients, search.beta[slot], row, search.slots)
            if search.role[slot] == FREE and abs(search.beta[slot]) > search.highest[adds - 1]:
                keep_highest(search, adds, abs(search.beta[slot]), slot)
    while known < search.size - 1 and search.highest_places[known - search.fixed] >= 0:
        search.trial[known] = search.highest_places[known - search.fixed]
        known += 1
    null = search.deviance + dot(search.slope, search.beta, search.slots)
    null += dot(search.coefficients, search.beta, search.slots)
    objective = modelled_objective(search, known)
    cutoff = search.cutoff[search.size]
    rare = search.visited & (search.visited - 1) == 0 or search.fixed == 0
    if objective < math.inf and (rare or (null + objective < cutoff and search.top == 1)):
        objective = exchange(search, objective)
    doubt = 0.0 if search.fit.quadratic else DOUBT * abs(null + objective - search.primal)
    if null + objective - doubt < cutoff:
        for place in range(search.size):
            search.chosen[place] = search.held[search.trial[place]]
        offer(search, search.size)
