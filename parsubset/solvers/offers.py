"""Candidates and queries, for a search that fits by Newton's method."""

import math

from parsubset.compiled.native import Indices, Row, compiled
from parsubset.compiled.rows import combine, copy
from parsubset.fitting.newton import conclude, converge, start, to_raw
from parsubset.fitting.state import ABOVE, FAILED
from parsubset.search.candidates import answer_query, breaks_rules, choose_basis
from parsubset.search.heaps import insert, is_new
from parsubset.search.state import COLUMNS, FIT, Search


@compiled
def use_columns(search: Search, columns: Indices, count: int) -> None:
    """Make these the fit's columns, with the guess for their coefficients."""
    fit, first = search.fit, search.fit.intercepts
    fit.size, fit.tilted = first + count, False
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
    the model alone. If that fit fails, the model is listed without proof, unless rules need it.
    """
    fit = search.fit
    if choose_basis(search, count) != size or not search.listed or not is_new(search, size):
        return
    if breaks_rules(search, size, COLUMNS):
        return
    use_columns(search, search.order, size)
    if search.cutoff[size] < math.inf:
        start(fit, False)
        if converge(fit, search.cutoff[size]) == ABOVE:
            return
    start(fit, True)
    if converge(fit, math.inf) == FAILED:
        search.unresolved[size] = min(search.unresolved[size], fit.floor)
        if search.ruled or fit.meter.abandoned or not fit.objective < math.inf:
            return
    objective = fit.objective
    if not (search.ruled and fit_breaks_rules(search, size)):
        insert(search, size, objective)


@compiled
def fit_breaks_rules(search: Search, size: int) -> bool:
    """Give the judge the fit that has just converged, as its `Estimate` will have it."""
    fit, judge, first = search.fit, search.judge, search.fit.intercepts
    conclude(fit)
    for place in range(size):
        row = fit.inverse + (first + place) * fit.stride
        if fit.rebased:
            reading = fit.reading + (first + place) * fit.stride
            combine(fit.scaled_row, reading, fit.inverse, fit.stride, fit.size, fit.size)
            row = fit.pivot_row
            to_raw(fit, row, fit.scaled_row)
        copy(judge.covariance + place * judge.stride, row + first, size)
        judge.slopes[place] = fit.beta[first + place]
    judge.may_separate = fit.may_separate
    judge.dispersion = 1 / judge.unit
    if judge.freedom < math.inf:
        pearson = 0.0
        for at in range(fit.length if fit.objective > fit.exact_level else 0):
            pearson += fit.residual[at] ** 2 / max(fit.variance[at], 1e-300)
        judge.dispersion = pearson / (judge.freedom - size)
    return breaks_rules(search, size, FIT)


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
            if search.ruled:
                fit_breaks_rules(search, size)
    answer_query(search, query, size, objective)
