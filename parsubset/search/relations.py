"""The constraints in compiled code: what a subtree's decisions imply, and a candidate's terms."""

import math

from parsubset.compiled.native import Bytes, Row, compiled, inlined
from parsubset.search.state import Search
from parsubset.search.subtrees import FREE, IN, OUT

NEEDS, NEEDED_BY, CONFLICTS = 0, 1, 2


@compiled
def settle_term(search: Search, term: int, state: int) -> bool:
    """Note a term as IN or OUT. Returns False if it was the opposite."""
    if search.term_state[term] == FREE:
        search.term_state[term] = state
        search.terms[search.term_count] = term
        search.term_count += 1
    return search.term_state[term] == state


@compiled
def follow_relations(search: Search) -> bool:
    """Settle all that the settled terms imply. Returns False on a contradiction.

    The relations are closed under their consequences, so one pass is enough.
    """
    holds = True
    for place in range(search.term_count):
        term = search.terms[place]
        inside = search.term_state[term] == IN
        for kind in range(3):
            if inside != (kind == NEEDED_BY):
                starts = search.relation_starts + (3 * term + kind)
                for at in range(starts[0], starts[1]):
                    holds &= settle_term(search, search.relations[at], IN if kind == NEEDS else OUT)
    return holds


@inlined
def forget_terms(search: Search) -> None:
    for place in range(search.term_count):
        search.term_state[search.terms[place]] = FREE
    search.term_count = 0


@compiled
def enforce(search: Search, status: Bytes) -> bool:
    """Decide every free column that the others settle. Returns False if they break a rule."""
    holds = True
    for place in range(search.linked_count):
        column = search.linked[place]
        if status[column] == IN or status[column] == OUT:
            holds &= settle_term(search, search.term_of[column], status[column])
    holds &= follow_relations(search)
    for place in range(search.linked_count):
        column = search.linked[place]
        if status[column] == FREE:
            status[column] = search.term_state[search.term_of[column]]
    forget_terms(search)
    search.work += 4 * search.linked_count
    return holds


@compiled
def skip_equivalents(search: Search, status: Bytes) -> bool:
    """Leave out the models that hold all but one of a circuit, unless that one is its last.

    Returns False if no other is left.
    """
    for circuit in range(search.circuit_count):
        start = search.circuit_starts[circuit]
        last = search.circuit_starts[circuit + 1] - 1
        room = last - start - 2  # for the others, beside the last
        for at in range(start, last):
            room -= status[search.circuits[at]] == IN
        if status[search.circuits[last]] != IN:
            if room < 0:
                status[search.circuits[last]] = OUT
        elif room < 0:
            return False
        elif room == 0:
            for at in range(start, last):
                if status[search.circuits[at]] == FREE:
                    status[search.circuits[at]] = OUT
    return True


@compiled
def close_impossible_sizes(search: Search, status: Bytes, bounds: Row) -> None:
    """Close the sizes that whole terms cannot add up to. The columns must have full rank."""
    reachable, fixed = search.reachable, 0
    for column in range(search.k):
        fixed += status[column] == IN
    for size in range(search.largest + 1):
        reachable[size] = size == fixed
    for column in range(search.k):
        term, width = search.term_of[column], 0
        if search.term_columns[search.column_starts[term]] == column:
            for at in range(search.column_starts[term], search.column_starts[term + 1]):
                width += status[search.term_columns[at]] == FREE
        for size in range(search.largest if width else 0, fixed + max(width, 1) - 1, -1):
            reachable[size] = reachable[size] | reachable[size - width]
    for size in range(search.largest + 1):
        if not reachable[size]:
            bounds[size] = math.inf
