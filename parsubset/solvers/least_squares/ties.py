"""Closing a size whose subsets can at best tie, as inert factors of an orthogonal design do."""

from parsubset.compiled.native import compiled
from parsubset.search.incumbents import MEMBERS
from parsubset.solvers.least_squares.offer import first_difference, last_entry, offer
from parsubset.solvers.least_squares.state import Node, Search


@compiled
def loses_every_tie(search: Search, node: Node, size: int) -> bool:
    """Offer the node's earliest subset of a size. Returns whether all its others come too late."""
    count = node.fixed
    for slot in range(node.free):
        earlier = 0
        for other in range(node.free):
            earlier += node.columns[other] < node.columns[slot]
        search.chosen[count] = int(node.columns[slot])
        count += earlier < size - node.fixed
    offer(search, size)
    last, end = last_entry(search, size), MEMBERS + search.words
    field = first_difference(last, search.entry, MEMBERS, end)
    return field == end or last[field] < search.entry[field]
