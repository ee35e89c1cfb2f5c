"""From proposed columns to a model: its terms, and the earliest columns that span them.

A search may reach a model through any basis of its terms. Here each gets the same name.
"""

import math

from parsubset.compiled.native import Bytes, address_of, call_at, compiled, inlined
from parsubset.compiled.rows import add_multiple, copy, dot, row_at
from parsubset.search.heaps import true_objective
from parsubset.search.incumbents import ABSENT
from parsubset.search.relations import (
    NEEDED_BY,
    enforce,
    follow_relations,
    forget_terms,
    settle_term,
    skip_equivalents,
)
from parsubset.search.state import Search
from parsubset.search.subtrees import DETERMINED, FREE, IN


@compiled
def add_in_order(search: Search, count: int, column: int) -> int:
    order, place = search.order, count
    while place > 0 and order[place - 1] > column:
        order[place] = order[place - 1]
        place -= 1
    order[place] = column
    return count + 1


@compiled
def list_columns(search: Search, size: int, most: int) -> int:
    """Sort into `order` the live columns of the terms that the first `size` of `chosen` call for.

    Returns their number, or −1 if they break a constraint or must outnumber `most` in a fit.
    `choose_basis` must follow.
    """
    count = 0
    search.work += 20 + 4 * size
    for i in range(size):
        settle_term(search, search.term_of[search.chosen[i]], IN)
    for i in range(search.forced_count):
        settle_term(search, search.forced[i], IN)
    if search.constrained and not follow_relations(search):
        return -1
    for place in range(0 if search.overlapping else search.term_count):
        term = search.terms[place]
        if search.term_state[term] == IN:
            most -= search.column_starts[term + 1] - search.column_starts[term]
    if most < 0:
        return -1
    for place in range(search.term_count):
        term = search.terms[place]
        if search.term_state[term] == IN:
            for at in range(search.column_starts[term], search.column_starts[term + 1]):
                count = add_in_order(search, count, search.term_columns[at])
    return count


@compiled
def extend_basis(search: Search, rank: int, column: int) -> int:
    """Add what the first `rank` rows of the basis leave of a column. Returns the new rank."""
    if rank > search.largest:  # too many for any model
        return rank
    left, length = search.basis + rank * search.basis_stride, search.length
    copy(left, row_at(search.vectors[column]), length)
    for step in range(2 * rank):  # the second pass removes the first one's rounding
        row = search.basis + step % rank * search.basis_stride
        add_multiple(left, -dot(row, left, length), row, length)
    norm = math.sqrt(dot(left, left, length))
    search.work += (rank + 1) * (length // 2 + 20)
    if norm <= search.tolerance[column]:
        return rank
    for i in range(length):
        left[i] /= norm
    return rank + 1


@compiled
def is_needed(search: Search, term: int) -> bool:
    needed = False
    for i in range(search.forced_count):
        needed |= search.forced[i] == term
    starts = search.relation_starts + (3 * term + NEEDED_BY)
    for at in range(starts[0], starts[1]):
        needed |= search.term_state[search.relations[at]] == IN
    return needed


@compiled
def choose_basis(search: Search, count: int) -> int:
    """Keep in `order` the columns that earlier ones do not determine, and return their number.

    Sets `listed` to whether each term that no constraint needs adds something to the others.
    """
    order, size = search.order, count
    search.listed = count >= 0
    if search.overlapping and count > 0:
        size = 0
        for place in range(count):  # a swap keeps the determined ones at hand
            if extend_basis(search, size, order[place]) > size:
                order[size], order[place] = order[place], order[size]
                size += 1
    for place in range(search.term_count):
        term = search.terms[place]
        if search.listed and search.term_state[term] == IN:
            rank = size - (search.column_starts[term + 1] > search.column_starts[term])
            if rank < size < count and size <= search.largest and not is_needed(search, term):
                rank = 0
                for at in range(count):
                    if search.term_of[order[at]] != term:
                        rank = extend_basis(search, rank, order[at])
            search.listed = rank < size or is_needed(search, term)
    forget_terms(search)
    return size


@compiled
def drop_determined(search: Search, status: Bytes, free_too: bool) -> None:
    """Mark the columns that a subtree's fixed ones determine, alone or with their own term's."""
    fixed = 0
    for column in range(search.k):
        if status[column] == IN and fixed <= search.largest:
            before, fixed = fixed, extend_basis(search, fixed, column)
            if fixed == before:
                status[column] = DETERMINED
    for column in range(search.k if free_too else 0):
        term, rank = search.term_of[column], fixed
        if search.term_columns[search.column_starts[term]] != column:
            continue
        for at in range(search.column_starts[term], search.column_starts[term + 1]):
            if status[search.term_columns[at]] == FREE and rank <= search.largest:
                before = rank
                rank = extend_basis(search, rank, search.term_columns[at])
                if rank == before:
                    status[search.term_columns[at]] = DETERMINED


@compiled
def settle(search: Search, status: Bytes, free_too: bool) -> bool:
    """Make every decision that a subtree's own imply. Returns False if it holds no model."""
    if not skip_equivalents(search, status) or (search.constrained and not enforce(search, status)):
        return False
    if search.overlapping:
        drop_determined(search, status, free_too)
    return True


@compiled
def breaks_rules(search: Search, count: int, task: int) -> bool:
    """Ask the judge about the first columns of `order`."""
    if not search.ruled:
        return False
    search.judge.count = count
    return call_at(search.ruled, address_of(search), task) > 0


@inlined
def read_query(search: Search, query: int) -> int:
    """Copy a model to evaluate into `chosen`, and return its size."""
    columns, size = search.queries + query * search.query_width, 0
    while size < search.query_width and columns[size] != ABSENT:
        search.chosen[size] = columns[size]
        size += 1
    return size


@inlined
def answer_query(search: Search, query: int, size: int, objective: float) -> None:
    columns = search.queries + query * search.query_width
    objective = true_objective(search, size, objective)
    fitted = objective < math.inf
    for place in range(search.query_width):
        columns[place] = search.order[place] if fitted and place < size else ABSENT
    search.objectives[query], search.verdicts[query] = objective, search.listed and fitted
    if search.ruled and fitted:
        search.breaches[2 * query] = search.judge.broken
        search.breaches[2 * query + 1] = search.judge.culprit
