"""The bound under a ridge penalty λ. docs/algorithm.md has the proof.

With residuals r at any β, each column has the price (x'r)²/λ, and a subset has

    objective ≥ deviance(β) + 2r'Xβ − the sum of its columns' prices.

A range for its coefficient lowers a price to the best gain within that.
"""

import math

from parsubset.compiled.native import compiled, inlined
from parsubset.search.subtrees import IN, OUT
from parsubset.solvers.wide.ranged import gain_of
from parsubset.solvers.wide.relaxation import (
    FAR,
    clear_highest,
    keep_highest,
    rank_working_set,
    relax,
)
from parsubset.solvers.wide.state import WideSearch
from parsubset.solvers.wide.working_set import admit, error_of, rough_slopes, welcome

ENTRANTS = 24  # the most outsiders that join the working set in one round
ROUNDS = 12
# Within bounds the relaxation spreads over hundreds of columns, and a branch is quicker than those.
FEW_ENTRANTS, FEW_ROUNDS = 8, 2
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
    length = rough_slopes(search, price, search.residual)
    for place in range(search.free):
        column = search.members[search.fixed + place]
        slot, error = search.slot_of[column], error_of(search, column) * length
        slope, error = (search.slope[slot - 1], 0.0) if slot else (price[place], error)
        price[place] = gain_of(search, column, slope, error + search.slope_error, search.ridge)
    if search.grouped:
        average_groups(search)
    find_highest(search, adds + 1, False, -1.0)
    gain, terms = 0.0, search.deviance
    for at in range(adds):
        gain += search.highest[at]
    for place in range(search.fixed):
        column = search.members[place]
        slope = search.slope[search.slot_of[column] - 1]
        gain += gain_of(search, column, slope, search.slope_error, search.ridge)
    bound = search.deviance - search.slack - gain
    for slot in range(search.slots):
        slope, beta = search.slope[slot], search.beta[slot]
        bound += 2 * (slope * beta - search.slope_error * abs(beta))
        terms += 2 * abs(slope * beta)
    bound -= ROUNDING * search.length * (terms + gain)
    return bound if bound > -math.inf else -math.inf  # NaN is no bound


@compiled
def bound(search: WideSearch) -> float:
    """Relax, price, and admit the best outsiders, until more of that cannot close the node.

    Returns the bound of the latest prices, or −∞ if none were worth finding.
    """
    adds, found = search.size - search.fixed, 0.0
    is_dense = search.boxed and search.visited > 1
    for left in range(FEW_ROUNDS if is_dense else ROUNDS, 0, -1):
        if not relax(search, is_dense):
            return -math.inf
        found, cutoff = price_columns(search), search.cutoff[search.size]
        search.bound[search.size] = max(search.bound[search.size], found)
        distance = min(cutoff - search.primal, FAR * search.primal)
        hopeless = search.primal - found < HOPELESS * distance and search.slots >= search.size
        if found >= cutoff or hopeless or left == 1 or search.abandoned:
            break
        rank_working_set(search)
        entrants = FEW_ENTRANTS if is_dense else ENTRANTS + adds
        find_highest(search, entrants, True, search.highest[adds - 1])
        entered = False
        for at in range(entrants):
            if search.highest_places[at] >= 0:
                entered |= admit(search, search.members[search.fixed + search.highest_places[at]])
        welcome(search)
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
