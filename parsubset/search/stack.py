"""The waiting subtrees, for a kernel that takes them as its nodes."""

import math

from parsubset.compiled.native import Bytes, Row, compiled, inlined
from parsubset.search.state import Search


@inlined
def has_budget(search: Search) -> bool:
    """Whether there is a node to visit, and the work and the room for it."""
    within = search.work < search.work_limit and search.visited < search.visit_limit
    return (
        within and 0 < search.waiting <= search.capacity - search.headroom and not search.abandoned
    )


@compiled
def pop(search: Search, status: Bytes, bounds: Row) -> None:
    search.waiting -= 1
    source = search.statuses + search.waiting * search.k
    for column in range(search.k):
        status[column] = source[column]
    for size in range(search.largest + 1):
        bounds[size] = search.bounds[search.waiting * (search.largest + 1) + size]
    search.work += 100 + search.k // 2


@compiled
def push(search: Search, status: Bytes, bounds: Row, low: int, high: int) -> None:
    """Sizes outside low..high, and those that have reached their cutoff, are closed."""
    target = search.statuses + search.waiting * search.k
    for column in range(search.k):
        target[column] = status[column]
    for size in range(search.largest + 1):
        is_open = low <= size <= high and bounds[size] < search.cutoff[size]
        search.bounds[search.waiting * (search.largest + 1) + size] = (
            max(bounds[size], 0.0) if is_open else math.inf
        )
    search.waiting += 1
