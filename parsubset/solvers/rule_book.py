"""From the user's rules on a model's fit to the `RuleBook` of a problem."""

from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.data.rules import EVERY, MARGINAL
from parsubset.errors import InputError
from parsubset.search.rules import RuleBook
from parsubset.solvers.problem import Problem

# A planned experiment can put a figure exactly at its limit, which rounding must not break.
LEEWAY = 1e-10


def with_rules(problem: Problem, tabled: bool) -> Problem:
    """If `tabled`, the columns are few enough for a table of their correlations."""
    design, rules, k = problem.design, problem.design.rules, problem.space.k
    if not rules.on_fit:
        return problem
    if rules.max_pvalue is not None and problem.ridge:
        raise InputError("max_pvalue cannot go with ridge, since a shrunken fit has no plain tests")
    if (rules.signs or rules.bounds) and problem.criteria.outputs > 1:
        raise InputError(
            f"signs and bounds cannot go with family={design.family.name!r}, in which a column has "
            "a coefficient for each class"
        )
    signs, ends = np.zeros(k), np.tile([-np.inf, np.inf], (k, 1))
    marginal = (
        np.sign(problem.null_slopes()) if any(s == MARGINAL for _, s in rules.signs) else signs
    )
    for column, sign in rules.signs:
        columns = design.encoding.numeric if column == EVERY else column
        signs[columns] = marginal[columns] if sign == MARGINAL else sign
    for column, low, high in rules.bounds:
        ends[design.encoding.numeric if column == EVERY else column] = (
            -np.inf if low is None else low,
            np.inf if high is None else high,
        )
    units, profiled = problem.slope_units(), design.family.is_profiled
    ends = (ends + abs(ends) * [-LEEWAY, LEEWAY]) / units[:, None]
    on_columns = rules.max_vif is not None or rules.max_correlation is not None or rules.max_pvalue
    robust = design.response.is_robust or profiled
    book = RuleBook(
        signs,
        low=ends[:, 0].copy(),
        high=ends[:, 1].copy(),
        max_vif=(rules.max_vif or np.inf) * (1 + LEEWAY),
        max_correlation=(rules.max_correlation or np.inf) + LEEWAY,
        max_pvalue=rules.max_pvalue or np.inf,
        freedom=design.n - problem.criteria.intercepts
        if design.family.estimates_dispersion
        else np.inf,
        unit=problem.criteria.unit,
        correlations=design.correlations(np.arange(k)) if tabled and on_columns else None,
        own_fit=partial(_own_fit, copy(problem), units)
        if robust or not design.family.linear
        else None,
        robust=robust,
        by_proxy=profiled,
        clusters=design.sample.cluster_count if design.response.clusters else 0,
    )
    # Columns that can stand in for each other in a fit cannot do so before the rules.
    problem.space = replace(problem.space, circuits=[], rules=book)
    return problem


def _own_fit(problem: Problem, units: Floats, columns: Ints) -> tuple[Floats, Floats]:
    (estimate,) = problem.estimates([columns])
    first, units = len(estimate.levels), units[columns].repeat(estimate.slopes.shape[1])
    root = estimate.root if estimate.robust_root is None else estimate.robust_root
    if estimate.robust_root is None and problem.design.family.estimates_dispersion:
        criteria = problem.criteria
        pearson = criteria.settled(np.array(estimate.pearson)) * criteria.unit
        room = problem.design.n - criteria.coefficients(len(columns))
        root = root * np.sqrt(pearson / room if room > 0 else np.nan)
    slopes = estimate.slopes.ravel() / units
    slopes = np.where(estimate.infinite[first:], np.copysign(np.inf, slopes), slopes)
    return slopes, root[first:] / units[:, None]
