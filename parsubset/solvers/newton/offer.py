"""Candidates and queries, for a search whose columns are at hand."""

import math

from parsubset.compiled.native import Indices, Row, address_of, compiled
from parsubset.search.candidates import answer_query, choose_basis
from parsubset.search.heaps import insert, is_new
from parsubset.solvers.newton.state import Regression
from parsubset.solvers.newton.steps import converge, form_hessian, start, take_step, to_raw


@compiled
def use_columns(
    fit: Regression, addresses: Indices, columns: Indices, count: int, guess: Row
) -> None:
    """Make these the raw columns. `guess` has each column's coefficient, then the intercept."""
    search, lead = fit.search, fit.lead
    fit.size = lead + count
    fit.raw[0] = address_of(fit.ones)
    fit.beta[0] = guess[search.k]
    fit.tolerance[0] = 0.0
    for place in range(count):
        column = columns[place]
        fit.raw[lead + place], fit.beta[lead + place] = addresses[column], guess[column]
        fit.tolerance[lead + place] = search.tolerance[column]


@compiled
def keep_as_guess(fit: Regression, columns: Indices, count: int, guess: Row) -> None:
    to_raw(fit, fit.pivot, fit.beta)
    guess[fit.search.k] = fit.pivot[0] * fit.lead
    for place in range(count):
        guess[columns[place]] = fit.pivot[fit.lead + place]


@compiled
def decide(fit: Regression, addresses: Indices, count: int, size: int, guess: Row) -> None:
    """Place the model of the `count` listed columns, if it has this size and is good enough.

    A fit from the guess only screens it. Its objective comes from a cold start, and so depends on
    the model alone.
    """
    search = fit.search
    if choose_basis(search, count) != size or not search.listed or not is_new(search, size):
        return
    use_columns(fit, addresses, search.order, size, guess)
    if search.cutoff[size] < math.inf:
        start(fit, False)
        if converge(fit, search.cutoff[size]) > search.cutoff[size]:
            return
    start(fit, True)
    insert(search, size, converge(fit, math.inf))


@compiled
def answer(fit: Regression, addresses: Indices, count: int, query: int, guess: Row) -> None:
    """Fit the listed columns. The last query leaves its Hessian, and coefficients in `step`."""
    search, objective = fit.search, math.inf
    size = choose_basis(search, count)
    if 0 <= size <= search.largest:
        use_columns(fit, addresses, search.order, size, guess)
        start(fit, not search.in_series)
        objective = converge(fit, math.inf)
        if search.in_series:
            keep_as_guess(fit, search.order, size, guess)
        elif query == search.query_count - 1:
            if fit.drift < math.inf and fit.decrement < 1e-6 and fit.reach < 1e-3:
                take_step(fit, 1.0)  # which squares the coefficients' error
            form_hessian(fit, fit.ones)
            to_raw(fit, fit.step, fit.beta)
    answer_query(search, query, size, objective)
