"""The bound under a ridge penalty λ. docs/algorithm.md has the proof.

With residuals r at any β, each column has the price (x'r)²/λ, and a subset has

    objective ≥ deviance(β) + 2r'Xβ − the sum of its columns' prices.
"""

import math

from parsubset.compiled.native import compiled, inlined
from parsubset.search.subtrees import FREE, IN, OUT
from parsubset.solvers.wide.relaxation import FAR, clear_highest, keep_highest, relax
from parsubset.solvers.wide.state import WideSearch
from parsubset.solvers.wide.working_set import admit, bound_slopes

ENTRANTS = 24  # the most outsiders that join the working set in one round
ROUNDS = 12
# A node that cannot close stops once its duality gap is this share of its distance from that.
HOPELESS = 1.0
ROUNDING = 1e-13  # of each term of the bound, for each row


@inlined
def average_groups(search: WideSearch) -> None:
    """Give each column its group's mean price, which changes no sum over whole groups."""
    free, sums = search.members + search.fixed, search.spare
    for place in range(search.free):
        sums[search.term_of[free[place]]] = 0.0
    for place in range(search.free):
        sums[search.term_of[free[place]]] += search.price[place]
    for place in range(search.free):
        term = search.term_of[free[place]]
        search.price[place] = sums[term] / (
            search.column_starts[term + 1] - search.column_starts[term]
        )


@compiled
def find_highest(search: WideSearch, count: int, outsiders: bool, least: float) -> None:
    clear_highest(search, count)
    for place in range(search.free):
        if search.price[place] > least and not (
            outsiders and search.slot_of[search.members[search.fixed + place]]
        ):
            keep_highest(search, count, search.price[place], place)
            least = max(least, search.highest[count - 1])


@compiled
def price_columns(search: WideSearch) -> float:
    """Price the free columns at the latest evaluation, and return the node's bound.

    Leaves the prices that it counts in `highest`, and the next.
    """
    adds, price = search.size - search.fixed, search.price
    bound_slopes(search, price, search.residual)
    for place in range(search.free):
        slot = search.slot_of[search.members[search.fixed + place]]
        slope = abs(search.slope[slot - 1]) if slot else price[place]
        price[place] = (slope + search.slope_error) ** 2 / search.ridge
    if search.grouped:
        average_groups(search)
    find_highest(search, adds + 1, False, -1.0)
    gain, terms = 0.0, search.deviance
    for at in range(adds):
        gain += search.highest[at]
    for place in range(search.fixed):
        slope = abs(search.slope[search.slot_of[search.members[place]] - 1])
        gain += (slope + search.slope_error) ** 2 / search.ridge
    bound = search.deviance - search.slack - gain
    for slot in range(search.slots):
        slope, beta = search.slope[slot], search.beta[slot]
        bound += 2 * (slope * beta - search.slope_error * abs(beta))
        terms += 2 * abs(slope * beta)
    bound -= ROUNDING * search.length * (terms + gain)
    return bound if bound > -math.inf else -math.inf  # NaN is no bound


@compiled
def bound(search: WideSearch) -> float:
    """Relax, price, and admit the best outsiders, until more of that cannot close the node."""
    adds, found = search.size - search.fixed, 0.0
    for done in range(ROUNDS):
        relax(search)
        found, cutoff = price_columns(search), search.cutoff[search.size]
        search.bound[search.size] = max(search.bound[search.size], found)
        distance = min(cutoff - search.primal, FAR * search.primal)
        hopeless = search.primal - found < HOPELESS * distance and search.slots >= search.size
        if found >= cutoff or hopeless or done == ROUNDS - 1 or search.abandoned:
            break
        clear_highest(search, adds)
        for slot in range(search.slots):
            if search.role[slot] == FREE and abs(search.slope[slot]) > search.highest[adds - 1]:
                keep_highest(search, adds, abs(search.slope[slot]), slot)
        margin = search.highest[adds - 1] * abs(search.highest[adds - 1]) / search.ridge
        find_highest(search, ENTRANTS + adds, True, margin)
        entered = False
        for at in range(ENTRANTS + adds):
            if search.highest_places[at] >= 0:
                entered |= admit(search, search.members[search.fixed + search.highest_places[at]])
        if not entered:
            find_highest(search, adds + 1, False, -1.0)
            break
    return found


@compiled
def fix(search: WideSearch, found: float) -> bool:
    """Decide each column whose entry or absence would close the node, and say if any enters."""
    adds, entered = search.size - search.fixed, False
    gap = search.cutoff[search.size] - found
    drop_below = search.highest[adds - 1] - gap
    keep_above = search.highest[adds] + gap
    for place in range(search.free):
        if search.price[place] < drop_below:
            search.status[search.members[search.fixed + place]] = OUT
        elif search.price[place] > keep_above:
            search.status[search.members[search.fixed + place]], entered = IN, True
    return entered
