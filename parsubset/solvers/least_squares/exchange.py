"""First incumbents: up through the sizes and down again, exchanging columns while that gains.

It sweeps the cross-products in and out, which is quick and only roughly right. Refits decide.
"""

import math

from parsubset.compiled.native import compiled, inlined
from parsubset.compiled.rows import copy, fill, subtract_outer
from parsubset.compiled.simd import LANES, if_below, larger, largest, load, put, splat, store
from parsubset.search.heaps import close_heaps
from parsubset.solvers.least_squares.offer import offer
from parsubset.solvers.least_squares.state import SquaresSearch

LEAST_PIVOT = 1e-9  # a column with less left of it is taken for dependent
MOST_EXCHANGES = 4  # for each size, on each way


@compiled
def toggle(search: SquaresSearch, column: int) -> None:
    """Sweep a column in, or out. A member's diagonal is negative."""
    count, stride, matrix = search.k + 1, search.stride, search.correlations
    row = matrix + column * stride
    inverse = 1 / row[column]
    for c in range(0, count, LANES):
        store(search.pivot + c, load(row + c))
        store(search.product + c, load(row + c) * inverse)
    subtract_outer(matrix, matrix, search.pivot, search.product, stride, count, count)
    for c in range(0, count, LANES):
        store(row + c, put(load(search.pivot + c) * abs(inverse), column - c, -inverse))
    for i in range(count):
        matrix[i * stride + column] = row[i]
        search.scales[i] = matrix[i * (stride + 1)]
    search.scales[search.k] = 0.0


@compiled
def best_add(search: SquaresSearch, leaving: int) -> int:
    """The outsider that gains most once a member has left, or none has; −1 if there is none.

    Leaves the RSS in `gains[leaving]`, where the response's place stands for none.
    """
    k, diagonal = search.k, search.scales
    row = search.correlations + leaving * search.stride
    response = search.correlations + k * search.stride
    inverse, most = 0.0 if leaving == k else 1 / diagonal[leaving], splat(-1.0)
    for c in range(0, k, LANES):
        cross = load(row + c)
        slope = load(response + c) - cross * (inverse * response[leaving])
        gain = slope * slope / (load(diagonal + c) - cross * cross * inverse)
        gain = if_below(LEAST_PIVOT, load(diagonal + c), gain, -1.0)
        store(search.spare + c, gain)
        most = larger(gain, most)
    best = largest(most)
    search.gains[leaving] = response[k] - inverse * response[leaving] ** 2 - best
    for column in range(k if best >= 0 else 0):
        if search.spare[column] == best:
            return column
    return -1


@compiled
def best_member(search: SquaresSearch) -> int:
    """The one with the least entry in `gains`, or −1."""
    best, least = -1, math.inf
    for column in range(search.k):
        if search.scales[column] < 0 and search.gains[column] < least:
            best, least = column, search.gains[column]
    return best


@compiled
def offer_exchange(search: SquaresSearch, size: int, leaving: int, entering: int) -> None:
    count = 0
    for column in range(search.k):
        search.chosen[count] = column
        count += (search.scales[column] < 0 and column != leaving) or column == entering
    if count == size and search.wanted[size]:
        offer(search, size)


@compiled
def settle_size(search: SquaresSearch, size: int) -> None:
    """Exchange while that gains. Then offer the model, and its neighbours if more are wanted."""
    rss = search.correlations + search.k * (search.stride + 1)
    for done in range(MOST_EXCHANGES + 1):
        for column in range(search.k):
            if search.scales[column] < 0 and best_add(search, column) < 0:
                search.gains[column] = math.inf
        leaving = best_member(search)
        if leaving < 0 or not search.gains[leaving] < rss[0] or done == MOST_EXCHANGES:
            break
        toggle(search, best_add(search, leaving))
        toggle(search, leaving)
    if rss[0] < search.cutoff[size]:
        offer_exchange(search, size, -1, -1)
    for _ in range(search.top - 1):
        leaving = best_member(search)
        if leaving < 0 or not search.gains[leaving] < search.cutoff[size]:
            break
        offer_exchange(search, size, leaving, best_add(search, leaving))
        search.gains[leaving] = math.inf


@inlined
def exchange_through_sizes(search: SquaresSearch) -> None:
    k, size, response = search.k, 0, search.correlations + search.k * search.stride
    search.independent = search.full_rank
    fill(search.scales, k + LANES, 0.0)
    for i in range(k + 1):
        copy(search.correlations + i * search.stride, search.gram + i * search.stride, k + LANES)
        search.scales[i] = search.gram[i * (search.stride + 1)] * (i < k)
    while size < search.largest and best_add(search, k) >= 0:
        toggle(search, best_add(search, k))
        size += 1
        settle_size(search, size)
    for smaller in range(size - 1, 0, -1):
        for column in range(k):
            search.gains[column] = -(response[column] ** 2) / search.scales[column]
        if best_member(search) < 0:
            break
        toggle(search, best_member(search))
        settle_size(search, smaller)
    close_heaps(search)
