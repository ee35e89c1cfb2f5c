"""From the user's rules on a model's fit to the `RuleBook` of a problem."""

from copy import copy
from dataclasses import dataclass, field, replace

import numpy as np

from parsubset.arrays import Bools, Floats, Ints
from parsubset.data.rules import EVERY, MARGINAL
from parsubset.errors import InputError
from parsubset.search.constraints import NONE
from parsubset.search.rules import OwnFit, RuleBook
from parsubset.solvers.problem import Problem

# A planned experiment can put a figure exactly at its limit, which rounding must not break.
LEEWAY = 1e-10
CLEAR_CORRELATION = 1e-5  # the null model's last digits can turn the sign of a smaller one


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
    for column, sign in rules.signs:
        signs[design.encoding.numeric if column == EVERY else column] = (
            np.nan if sign == MARGINAL else sign
        )
    if len(marginal := np.flatnonzero(np.isnan(signs))):
        signs[marginal] = _signs_alone(problem, marginal)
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
        own_fit=_OwnFit(copy(problem), units, np.isfinite(ends).all(axis=1))
        if robust or not design.family.linear
        else None,
        robust=robust,
        by_proxy=profiled,
        clusters=design.sample.cluster_count if design.response.clusters else 0,
    )
    # Columns that can stand in for each other in a fit cannot do so before the rules.
    problem.space = replace(problem.space, circuits=[], rules=book)
    return problem


def _signs_alone(problem: Problem, columns: Ints) -> Floats:
    """A column that has no effect alone, as one that the rows were matched on, gets no sign."""
    slopes, units = problem.null_correlations()[columns], problem.slope_units()
    if len(faint := np.flatnonzero(abs(slopes) < CLEAR_CORRELATION)):
        fits = problem.estimates(list(columns[faint, None]))
        slopes[faint] = [fit.slopes.item() for fit in fits] / units[columns[faint]]
    return np.where(abs(slopes) > LEEWAY, np.sign(slopes), 0)


@dataclass(frozen=True, eq=False)
class _OwnFit:
    """Fits a model as its table would."""

    problem: Problem
    units: Floats
    is_bounded: Bools  # by column, on both sides
    hopeless: dict[int, bool] = field(default_factory=dict)  # by term

    def __call__(self, columns: Ints) -> OwnFit:
        design, criteria = self.problem.design, self.problem.criteria
        (estimate,) = self.problem.estimates([columns])
        root = estimate.root if estimate.robust_root is None else estimate.robust_root
        if estimate.robust_root is None and design.family.estimates_dispersion:
            pearson = criteria.settled(np.array(estimate.pearson)) * criteria.unit
            room = design.n - criteria.coefficients(len(columns))
            root = root * np.sqrt(pearson / room if room > 0 else np.nan)
        first, columns = len(estimate.levels), columns.repeat(criteria.outputs)
        slopes, units = estimate.slopes.ravel(), self.units[columns]
        infinite, terms = estimate.infinite[first:], self.problem.space.constraints.term_of[columns]
        for term in set(terms[infinite].tolist()) - set(self.hopeless):
            self.hopeless[term] = self._is_hopeless(term)
        return OwnFit(
            np.where(infinite, np.copysign(np.inf, slopes), slopes / units),
            root[first:] / units[:, None],
            np.array([self.hopeless.get(term, False) for term in terms.tolist()], bool),
        )

    def _is_hopeless(self, term: int) -> bool:
        """A term that separates in its smallest model does so in every other."""
        design, space = self.problem.design, self.problem.space
        rules = space.constraints
        columns = np.flatnonzero(
            rules.columns_of({term} | rules.needs.get(term, NONE) | rules.forced) & space.live
        )
        if space.overlapping:
            if space.widths[term] > 1 and not self._is_apart(term):
                return False
            columns = columns[design.only(columns).reduction.span.basis]
        (alone,) = self.problem.estimates([columns])
        infinite = alone.infinite[len(alone.levels) :].reshape(alone.slopes.shape).any(axis=1)
        own = columns[infinite & (rules.term_of[columns] == term)]
        may_be_exempt = term in rules.forced or term in rules.needed_by
        is_tested = design.rules.max_pvalue is not None and not may_be_exempt
        return bool(((self.is_bounded[own] & (not space.overlapping)) | is_tested).any())

    def _is_apart(self, term: int) -> bool:
        """Whether its columns are the same in every model, since none is in a dependency."""
        if not (reduction := self.problem.design.known_reduction):
            return False
        involved = [j for one, rest in reduction.span.dependencies.items() for j in (one, *rest)]
        return term not in self.problem.space.constraints.term_of[involved]
