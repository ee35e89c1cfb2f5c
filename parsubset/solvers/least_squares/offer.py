"""The kernel proposes, QR decides: how a candidate becomes an incumbent."""

import math

from parsubset.compiled.native import compiled, inlined
from parsubset.search.candidates import (
    answer_query,
    choose_basis,
    list_columns,
    read_query,
)
from parsubset.search.heaps import compare, heap_number, insert, is_new, last_entry
from parsubset.search.incumbents import COLUMNS
from parsubset.solvers.least_squares.qr import refit
from parsubset.solvers.least_squares.ruling import fit_breaks_rules
from parsubset.solvers.least_squares.state import SquaresSearch
from parsubset.solvers.perspective.state import Node


@inlined
def sort_chosen(search: SquaresSearch, size: int) -> None:
    """Into `order`, by counting the smaller ones, which takes no branch."""
    for i in range(size):
        place = 0
        for other in range(size):
            place += search.chosen[other] < search.chosen[i]
        search.order[place] = search.chosen[i]
    search.work += 20 + 4 * size


@compiled
def offer(search: SquaresSearch, size: int) -> None:
    """Place the first `size` of `chosen` in a heap, if they are a new model and good enough."""
    if not search.linked_count:
        sort_chosen(search, size)
    elif choose_basis(search, list_columns(search, size, size)) != size or not search.listed:
        return
    if is_new(search, size) and not (search.ruled and fit_breaks_rules(search, size)):
        insert(search, size, refit(search, size))


@inlined
def evaluate(search: SquaresSearch) -> None:
    search.independent = search.full_rank
    for query in range(search.query_count):
        size = choose_basis(search, list_columns(search, read_query(search, query), search.largest))
        objective = refit(search, size) if 0 <= size <= search.largest else math.inf
        if search.ruled and objective < math.inf:
            fit_breaks_rules(search, size)
        answer_query(search, query, size, objective)


@compiled
def loses_every_tie(search: SquaresSearch, node: Node, size: int) -> bool:
    """Offer the node's earliest subset of a size. Returns whether all its others come too late.

    This closes sizes whose subsets can at best tie, as inert factors of an orthogonal design do.
    """
    count = node.fixed
    for slot in range(node.free):
        earlier = 0
        for other in range(node.free):
            earlier += node.columns[other] < node.columns[slot]
        search.chosen[count] = int(node.columns[slot])
        count += earlier < size - node.fixed
    offer(search, size)
    sort_chosen(search, size)
    is_new(search, size)
    last = last_entry(search, heap_number(search, size))
    return compare(search, last, search.entry, COLUMNS) <= 0
