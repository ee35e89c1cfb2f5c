"""Adds, drops and exchanges round an incumbent, judged at its own fit.

A dive goes by the full model's curvature, which misjudges a rare or outlying column.
"""

import math

from parsubset.compiled.native import compiled, inlined
from parsubset.compiled.rows import fill
from parsubset.fitting.hessian import form_hessian
from parsubset.fitting.newton import start
from parsubset.search.candidates import list_columns
from parsubset.search.heaps import read_model, sorted_entry
from parsubset.search.incumbents import SCORE
from parsubset.solvers.likelihood.separated import approach
from parsubset.solvers.likelihood.state import LikelihoodSearch
from parsubset.solvers.offers import decide, keep_as_guess, use_columns

ADDS, DROPS = 3, 2  # the most promising of each are tried
MOST_POLISHES = 100


@compiled
def fit_members(search: LikelihoodSearch, count: int) -> None:
    """Fit the first members alone, and make that the guess."""
    fit = search.fit
    use_columns(search, search.members, count)
    start(fit, False)
    approach(search, -math.inf, False)
    fill(search.guess, search.k, 0.0)
    keep_as_guess(search, search.members, count, fit.beta)


@compiled
def offer_without(search: LikelihoodSearch, count: int, term: int) -> None:
    """Offer the model of the first members' other terms, whatever its size."""
    size = 0
    for place in range(count):
        search.chosen[size] = search.members[place]
        size += search.term_of[search.members[place]] != term
    size = list_columns(search, size, search.largest)
    wanted = 0 <= size <= search.largest and search.wanted[size] > 0
    decide(search, size if wanted else -1, size)


@inlined
def best_place(search: LikelihoodSearch, first: int, stop: int) -> int:
    """That of the greatest score, which is then used up."""
    best = first
    for place in range(first, stop):
        best = place if search.score[place] > search.score[best] else best
    search.score[best] = -math.inf
    return best


@compiled
def try_drops(search: LikelihoodSearch, count: int, old: int) -> None:
    """Offer the first members, and those less each of the `old` ones that matters least."""
    fit = search.fit
    fit_members(search, count)
    for place in range(old):
        at = fit.intercepts + place
        search.score[place] = -(fit.beta[at] ** 2) / fit.inverse[at * (fit.stride + 1)]
    offer_without(search, count, -1)
    for _ in range(min(DROPS, old)):
        offer_without(search, count, search.term_of[search.members[best_place(search, 0, old)]])


@inlined
def measure_losses(search: LikelihoodSearch, size: int) -> None:
    """What each of the first members adds to the others, which guides later branches."""
    members, last = search.members, size - 1
    fill(search.losses, search.k, 0.0)
    fit_members(search, size)
    whole = search.fit.objective
    for place in range(size):
        members[place], members[last] = members[last], members[place]
        fit_members(search, last)
        search.losses[members[last]] = search.fit.objective - whole


@compiled
def polish(search: LikelihoodSearch, heap: int) -> None:
    fit, members, best = search.fit, search.members, sorted_entry(search, heap, 0)
    changed = search.polished[heap] != best[SCORE] < math.inf
    for _ in range(MOST_POLISHES):
        if not search.polished[heap] != best[SCORE] < math.inf or search.abandoned:
            break
        search.polished[heap] = best[SCORE]
        size = count = read_model(search, best, members)
        try_drops(search, size, size)
        fit_members(search, size)
        for place in range(search.column_starts[search.term_total]):
            members[count] = search.term_columns[place]
            count += search.guess[members[count]] == 0 and count < search.k
        use_columns(search, members, count)
        fit.given = fit.intercepts + size
        start(fit, False)
        form_hessian(fit, fit.ones)
        for place in range(size, count):
            at = fit.intercepts + place
            search.score[place] = fit.gradient[at] ** 2 / (abs(fit.remainder[at]) + 1e-9)
        first = members[size]
        for _ in range(min(ADDS, count - size)):
            place = best_place(search, size, count)
            members[size] = members[place] if place > size else first
            try_drops(search, size + 1, size)
    if changed and search.heap_count == 1:
        measure_losses(search, read_model(search, best, members))
