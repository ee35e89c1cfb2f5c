"""From the user's rules on a model's fit to the `RuleBook` of a problem."""

from dataclasses import replace
from functools import partial

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.data.rules import EVERY, MARGINAL
from parsubset.design.design import Design
from parsubset.errors import InputError
from parsubset.fitting.fits import fit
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
    ends = (ends + abs(ends) * [-LEEWAY, LEEWAY]) / problem.slope_units()[:, None]
    on_columns = rules.max_vif is not None or rules.max_correlation is not None or rules.max_pvalue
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
        robust=partial(_robust, design) if design.response.sampling else None,
    )
    # Columns that can stand in for each other in a fit cannot do so before the rules.
    problem.space = replace(problem.space, circuits=[], rules=book)
    return problem


def _robust(design: Design, columns: Ints) -> tuple[Floats, Floats]:
    (estimate,) = fit(replace(design, is_whole=False), [columns])
    first, root = len(estimate.levels), estimate.robust_root
    assert root is not None
    return np.where(estimate.infinite[first:], np.inf, estimate.slopes.ravel()), root[first:]
