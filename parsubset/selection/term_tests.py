"""Test a model's terms on rows that had no part in choosing them."""

from typing import NamedTuple

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.design.design import Design
from parsubset.errors import InputError
from parsubset.fitting.wald import tail, wald, widest_term
from parsubset.search.constraints import Constraints
from parsubset.solvers.choice import choose_problem


class Evidence(NamedTuple):
    """One joint test a term, and the estimates of the columns."""

    pvalues: Floats
    slopes: Ints  # by column and then output: those that have their usual meaning
    coef: Floats
    stderr: Floats
    df: float  # of Student's t; infinite for the normal


def evidence_on(
    terms: list[int],
    rivals: list[int],
    rules: Constraints,
    design: Design,
    rows: Ints,
) -> Evidence:
    """What these rows of the design say of a model's terms, fitted together with the rivals."""
    if not terms:
        return Evidence(np.zeros(0), np.arange(0), np.zeros(0), np.zeros(0), np.inf)
    # Of columns that determine one another the earliest are kept, so the rivals' come last.
    held = np.concatenate([np.flatnonzero(rules.columns_of(some)) for some in (terms, rivals)])
    whole = design.only(held)
    part = whole.take(rows)
    problem = choose_problem(part)
    basis, unit = problem.design.reduction.span.basis, problem.criteria.unit
    (fit,) = problem.estimates([basis])

    df, dispersion = np.inf, 1.0
    if design.family.estimates_dispersion:
        df = len(rows) - problem.criteria.coefficients(len(basis))
        if df < 1 or fit.pearson <= problem.criteria.exact_level:
            raise InputError("the chosen terms fit the other half exactly, which leaves no test")
        dispersion = fit.pearson * unit / df
    df = fit.clusters - 1 if fit.clusters else df
    root = fit.root * dispersion**0.5 if fit.robust_root is None else fit.robust_root
    first, outputs = len(fit.levels), problem.criteria.outputs
    root, slopes, infinite = root[first:], fit.slopes.ravel(), fit.infinite[first:]
    columns = held[basis].repeat(outputs)
    owners = rules.term_of[columns]

    pvalues = np.ones(len(terms))
    for place, term in enumerate(terms):
        own = owners == term
        if fit.clusters and (infinite[own].any() or own.sum() > widest_term(fit.clusters)):
            continue  # the clusters give it no test
        if infinite[own].any():  # Wald's test fails, and the likelihood ratio does not
            (without,) = problem.estimates([basis[~own[::outputs]]])
            statistic = max(without.loss - fit.loss, 0) * unit / dispersion
            pvalues[place] = tail(statistic, own.sum(), df)
        elif own.any():
            statistic = wald(slopes[own], root[own])
            pvalues[place] = tail(statistic, own.sum(), df)

    usual = ~infinite & np.isin(owners, terms)
    if len(basis) < len(held):  # without a level, a factor's other coefficients change in meaning
        differing = held[np.setxor1d(basis, whole.reduction.span.basis)]
        usual &= ~np.isin(owners, rules.term_of[differing])
    stderr = np.linalg.norm(root, axis=1)
    places = outputs * columns + np.arange(len(columns)) % outputs
    return Evidence(pvalues, places[usual], slopes[usual], stderr[usual], df)
