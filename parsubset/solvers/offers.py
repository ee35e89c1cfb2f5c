"""Candidates and queries, for a search that fits by Newton's method."""

import math

from parsubset.compiled.native import Indices, Row, compiled
from parsubset.fitting.newton import converge, start
from parsubset.fitting.state import ABOVE, FAILED
from parsubset.search.candidates import answer_query, choose_basis
from parsubset.search.heaps import insert, is_new
from parsubset.search.state import Search


@compiled
def use_columns(search: Search, columns: Indices, count: int) -> None:
    """Make these the fit's columns, with the guess for their coefficients."""
    fit, first = search.fit, search.fit.intercepts
    fit.size = first + count
    for place in range(first):
        fit.beta[place] = search.guess[search.k + place]
    for place in range(count):
        column = columns[place]
        fit.raw[first + place], fit.beta[first + place] = search.x[column], search.guess[column]
        fit.tolerance[first + place] = search.tolerance[column]


@compiled
def keep_as_guess(search: Search, columns: Indices, count: int, beta: Row) -> None:
    first = search.fit.intercepts
    for place in range(first):
        search.guess[search.k + place] = beta[place]
    for place in range(count):
        search.guess[columns[place]] = beta[first + place]


@compiled
def decide(search: Search, count: int, size: int) -> None:
    """Place the model of the `count` listed columns, if it has this size and is good enough.

    A fit from the guess only screens it. Its objective comes from a cold start, and so depends on
    the model alone.
    """
    fit = search.fit
    if choose_basis(search, count) != size or not search.listed or not is_new(search, size):
        return
    use_columns(search, search.order, size)
    if search.cutoff[size] < math.inf:
        start(fit, False)
        if converge(fit, search.cutoff[size]) == ABOVE:
            return
    start(fit, True)
    if converge(fit, math.inf) == FAILED:
        search.unresolved[size] = min(search.unresolved[size], fit.floor)
    else:
        insert(search, size, fit.objective)


@compiled
def answer(search: Search, count: int, query: int) -> None:
    """Fit the listed columns. One that fails has no fit."""
    fit, objective, size = search.fit, math.inf, choose_basis(search, count)
    if 0 <= size <= search.largest:
        use_columns(search, search.order, size)
        start(fit, not search.warm)
        if converge(fit, math.inf) != FAILED:
            objective = fit.objective
            keep_as_guess(search, search.order, size, fit.beta)
    answer_query(search, query, size, objective)
