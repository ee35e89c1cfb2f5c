"""What a column can gain, and the relaxation, where coefficients have ranges.

A share z then also limits its coefficient to z times its range. The shares' sum is held to the adds
by a multiplier, the marginal price, in an augmented Lagrangian.
"""

import math

from parsubset.compiled.native import compiled, inlined
from parsubset.search.subtrees import FREE, IN
from parsubset.solvers.wide.state import WideSearch
from parsubset.solvers.wide.working_set import move

STIFFNESS = 0.03  # of the shares' sum, beside a column's own curvature
TINY = 1e-300


@inlined
def gain_of(search: WideSearch, column: int, slope: float, error: float, curvature: float) -> float:
    """The most of 2·slope·β − curvature·β² in the column's range, if the slope is so far off."""
    if not search.ranged:
        return (abs(slope) + error) ** 2 / curvature
    up, down = max(slope + error, TINY), max(error - slope, TINY)
    rise, fall = (
        min(up / curvature, search.most[column]),
        min(down / curvature, -search.least[column]),
    )
    if max(rise, fall) == math.inf:
        return math.inf
    return max((2 * up - curvature * rise) * rise, (2 * down - curvature * fall) * fall)


@inlined
def worth(search: WideSearch, slot: int) -> float:
    """The price of a column in the working set."""
    return gain_of(search, search.held[slot], search.slope[slot], 0.0, search.ridge)


@inlined
def end_of(search: WideSearch, slot: int, side: float) -> float:
    return search.most[search.held[slot]] if side > 0 else -search.least[search.held[slot]]


@compiled
def descend_in_ranges(search: WideSearch, sweeps: int) -> None:
    """As `descend`."""
    ridge, beta, adds = search.ridge, search.beta, search.size - search.fixed
    for _ in range(sweeps):
        if not 0 < search.margin < math.inf:
            search.margin = TINY
            for slot in range(search.slots):
                search.margin = max(search.margin, worth(search, slot) / 2)
        whole, surplus, widest = math.sqrt(search.margin / ridge), -1.0 * adds, TINY
        for slot in range(search.slots):
            if search.role[slot] == FREE and beta[slot]:
                limit = max(min(whole, end_of(search, slot, beta[slot])), TINY)
                surplus += min(abs(beta[slot]) / limit, 1.0)
                widest = max(widest, limit * limit * search.gram[slot * (search.stride + 1)])
        stiffness = STIFFNESS * widest
        for slot in range(search.slots):
            old, curvature = beta[slot], search.gram[slot * (search.stride + 1)]
            pull = search.slope[slot] + curvature * old
            end = end_of(search, slot, pull)
            if search.role[slot] < FREE or not (old or end):
                continue
            size = min(abs(pull) / (curvature + ridge), end)
            if search.role[slot] == FREE:
                if old:
                    surplus -= min(abs(old) / max(min(whole, end_of(search, slot, old)), TINY), 1.0)
                limit = max(min(whole, end), TINY)
                toll = (max(search.margin + stiffness * surplus, 0.0) / limit + ridge * limit) / 2
                part = max(abs(pull) - toll, 0.0) / (curvature + stiffness / (2 * limit * limit))
                size = part if part < limit else max(size, limit)
                surplus += min(size / limit, 1.0)
            if size or old:
                move(search, slot, math.copysign(size, pull))
                search.work += 10 + search.slots // 8
        if widest == TINY and surplus == -adds:
            search.margin /= 2
        else:
            search.margin = min(
                max(search.margin + stiffness * surplus, search.margin / 2), 2 * search.margin
            )
        search.work += 4 * search.slots
    search.primal = search.deviance + search.margin * 2 * max(surplus, 0.0)
    for slot in range(search.slots):
        size = abs(beta[slot])
        if search.role[slot] != IN and size:
            size = max(size, min(whole, end_of(search, slot, beta[slot])))
        search.primal += ridge * abs(beta[slot]) * size
