"""A term of several columns as one variable.

They are dropped together, so their z may keep one direction. Moves that cancel within the term then
cancel in each row's range too, and the quadratic has a row a term.
"""

import math

from parsubset.compiled.native import Row, compiled, inlined
from parsubset.compiled.rows import add_multiple, dot, fill
from parsubset.solvers.likelihood.state import LikelihoodSearch
from parsubset.solvers.perspective.state import Node

PASSES = 4  # towards the best direction; any gives a true bound


@inlined
def list_term(search: LikelihoodSearch, node: Node, slot: int) -> int:
    """List the slots of this one's term, or just itself if one has a range. Returns how many."""
    term, count = search.term_of[int(node.columns[slot])], 0
    for other in range(node.free):
        column = int(node.columns[other])
        if search.term_of[column] == term:
            if search.ranged and min(search.most[column], -search.least[column]) < math.inf:
                search.together[0] = slot
                return 1
            search.together[count], count = other, count + 1
    return count


@inlined
def find_direction(search: LikelihoodSearch, node: Node, count: int, direction: Row) -> None:
    """By slot: the z that drops the listed ones, where the latest bound has the others."""
    side = node.backward
    fill(direction, node.free, 0.0)
    for step in range(PASSES * count):
        j = search.together[step % count]
        others = dot(side.matrix + j * search.stride, direction, node.free)
        direction[j] += (search.shifted[j] - others) / side.diagonal[j]
    length = 1e-300
    for at in range(count):
        length = max(length, abs(direction[search.together[at]]))
    for at in range(count):
        direction[search.together[at]] /= length


@compiled
def combine_rows(search: LikelihoodSearch, matrix: Row, width: int, count: int, by: Row) -> None:
    """Leave the listed rows' weighted sum in the first, and zeros in the others."""
    first = matrix + search.together[0] * search.stride
    fill(search.product, width, 0.0)
    for at in range(count):
        row = matrix + search.together[at] * search.stride
        add_multiple(search.product, by[search.together[at]], row, width)
        fill(row, width, 0.0)
    add_multiple(first, 1.0, search.product, width)


@compiled
def merge_terms(search: LikelihoodSearch, node: Node) -> bool:
    """Turn the local quadratic into one of the `leaders`. Returns whether they are fewer."""
    side, m, stride, direction = node.backward, node.free, search.stride, search.pushed
    search.leader_count = 0
    for slot in range(m):
        count = list_term(search, node, slot)
        if search.together[0] != slot:
            continue
        search.leaders[search.leader_count] = slot
        search.leader_count += 1
        if count == 1:
            continue
        find_direction(search, node, count, direction)
        combine_rows(search, search.directions, search.fit.size, count, direction)
        combine_rows(search, search.targets, search.fit.size, count, direction)
        combine_rows(search, side.matrix, m, count, direction)
        row = side.matrix + slot * stride
        slope, variance = dot(side.rhs, direction, m), dot(row, direction, m)
        for at in range(count):
            j = search.together[at]
            side.rhs[j], row[j] = slope * (j == slot), 0.0
            search.leader_of[j], search.heading[j] = slot, direction[j]
            for i in range(m):
                side.matrix[i * stride + j] = 0.0
            side.diagonal[j] = side.matrix[j * (stride + 1)] = 1.0
        row[slot] = side.diagonal[slot] = variance if variance > 0 else 1.0
        for i in range(m):
            side.matrix[i * stride + slot] = row[i]
    return search.leader_count < m
