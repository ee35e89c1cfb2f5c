"""How far a method's model is above the best subset of its size."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from parsubset.api.subsets import search
from parsubset.arrays import Ints
from parsubset.data.rules import Rules
from parsubset.data.terms import MAX_DENSE_COLUMNS
from parsubset.design.design import Design
from parsubset.families.base import Family
from parsubset.fitting.fits import fit
from parsubset.options.subsets import SearchOptions
from parsubset.solvers.choice import choose_problem

SAME_LOSS = 1e-9  # two computations of one subset's loss agree far better than this


class Bound(NamedTuple):
    """No subset of some size has a smaller loss."""

    loss: float = 0.0
    proven: bool = False  # whether a subset has this loss


class Losses(NamedTuple):
    """Of a method's model, and of its predictors without any penalty."""

    shrunken: float
    refitted: float


def bound_at(design: Design, options: SearchOptions, size: int) -> Bound:
    """The lasso may split a factor, so this search may too."""
    design = replace(design, rules=Rules(design.rules.include))
    problem = choose_problem(design, 0.0, size)
    size = min(size, problem.space.rank)
    table = search(design, replace(options, min_size=size, max_size=size), problem).frame()
    return Bound(table["lower_bound"][0], bool(table["proven"][0])) if len(table) else Bound()


def losses_of(design: Design, columns: Ints, deviance: float) -> Losses:
    """For a model that has these columns and this deviance."""
    if len(columns) > MAX_DENSE_COLUMNS:
        return Losses(deviance, np.nan)
    own = design.only(columns if len(columns) else np.arange(1))  # a problem needs a column
    problem = choose_problem(own)
    basis = own.reduction.span.basis[: len(columns)]
    fits = fit(problem.design, [basis, basis[:0]])
    refitted, null = problem.criteria.reported(np.array([one.loss for one in fits]))
    is_exact = refitted == 0 and deviance <= SAME_LOSS**2 * null
    return Losses(0.0 if is_exact else deviance, float(refitted))


def against(losses: Losses, bound: Bound, family: Family) -> dict[str, Any]:
    """A row of the comparison's table."""
    both = np.array(losses)
    with np.errstate(divide="ignore", invalid="ignore"):
        above = np.where(both <= bound.loss * (1 + SAME_LOSS), 0.0, both / bound.loss - 1)
    return {
        family.loss_name: losses.shrunken,
        "lower_bound": bound.loss,
        "above_optimum": above[0],
        "refit_above_optimum": above[1],
        "optimum_proven": bound.proven,
    }
