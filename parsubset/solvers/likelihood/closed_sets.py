"""Sets of columns whose fit has closed a node. A better model has a column outside each.

Near separation there are no prices, and these spare most of the fits.
"""

import math

from parsubset.compiled.native import Indices, compiled, inlined
from parsubset.search.subtrees import FREE, IN, OUT
from parsubset.solvers.likelihood.state import LikelihoodSearch
from parsubset.solvers.perspective.state import Node

REMEMBERED = 256  # older sets seldom hold a node's fixed columns
FEW = 3  # so many branches outside a set cost less than a fit would
# What they leave to do at a node: fit it, branch by its scores, or push it with fewer columns.
FIT, BRANCH, PUSH = 0, 1, 2


@inlined
def greatest_cutoff(search: LikelihoodSearch, node: Node, low: int) -> float:
    """Of the open sizes from this one on."""
    cutoff = -math.inf
    for size in range(max(low, node.low), node.high + 1):
        if node.bound[size] < search.cutoff[size]:
            cutoff = max(cutoff, search.cutoff[size])
    return cutoff


@compiled
def pack(search: LikelihoodSearch, bits: Indices, least: int) -> None:
    """Set a bit for each column whose status is at least this."""
    for word in range(search.set_words):
        bits[word] = 0
    for column in range(search.k):
        bits[column >> 6] |= int(search.status[column] >= least) << (column & 63)


@inlined
def has(bits: Indices, column: int) -> bool:
    return bits[column >> 6] >> (column & 63) & 1 == 1


@inlined
def count_outside(search: LikelihoodSearch, bits: Indices, others: Indices, most: int) -> int:
    """How many of some columns the others lack, counted up to the most."""
    count = 0
    for word in range(search.set_words):
        left = bits[word] & ~others[word]
        while left and count < most:
            left, count = left & (left - 1), count + 1
    return count


@compiled
def keep_floor(search: LikelihoodSearch, node: Node) -> None:
    """No subset of the node's columns is below the floor of their fit."""
    fit, place = search.fit, search.set_count % REMEMBERED
    for size in range(node.low, node.high + 1):
        node.bound[size] = max(node.bound[size], fit.floor)
    if search.futile_width and fit.floor > 0 and not fit.tilted:
        pack(search, search.sets + place * search.set_words, FREE)
        search.set_floors[place] = fit.floor
        search.set_count += 1


@compiled
def recall(search: LikelihoodSearch, node: Node) -> int:
    """Bound a node by the sets that hold its fixed columns, and say what is left to do."""
    words, fewest, one_more = search.set_words, FEW + 1, node.fixed + 1
    fixed = nearest = search.sets + REMEMBERED * words
    members, adds = fixed + words, fixed + 2 * words  # the adds that are outside every such set
    pack(search, fixed, IN)
    pack(search, members, FREE)
    pack(search, adds, FREE)
    cutoff = greatest_cutoff(search, node, one_more)
    for place in range(min(search.set_count, REMEMBERED)):
        known, floor = search.sets + place * words, search.set_floors[place]
        if count_outside(search, fixed, known, 1):
            continue
        outside = count_outside(search, members, known, fewest + 1)
        for size in range(node.fixed, one_more if outside else node.high + 1):
            node.bound[size] = max(node.bound[size], floor)
        for word in range(words if floor >= cutoff else 0):
            adds[word] &= ~known[word]
        if floor >= cutoff and outside < fewest:
            fewest, nearest = outside, known
    search.work += 2 * REMEMBERED * words
    if node.high >= one_more and not count_outside(search, adds, fixed, 1):
        node.bound[one_more] = max(node.bound[one_more], cutoff)
    task = BRANCH if fewest <= FEW and node.high > one_more else FIT
    for slot in range(node.free):
        column = search.members[node.fixed + slot]
        search.score[slot] = -1.0 if has(nearest, column) else abs(search.guess[column])
        if node.high == one_more and not has(adds, column):
            search.status[column], task = OUT, PUSH
    return task
