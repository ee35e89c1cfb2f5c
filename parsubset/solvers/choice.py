"""Which solver serves a design. Users never name one."""

from parsubset.data.rules import EVERY
from parsubset.data.terms import MAX_DENSE_COLUMNS, check_dense_limit
from parsubset.design.design import Design
from parsubset.errors import InputError
from parsubset.search.constraints import Constraints
from parsubset.solvers.least_squares.problem import LeastSquaresProblem
from parsubset.solvers.problem import Problem
from parsubset.solvers.rule_book import with_rules

# The wide solver keeps a few hundred columns at hand, beside those of a model.
LARGEST_WIDE_SIZE = 100
# Beyond this many columns, one node of the dense solvers costs more than many of the wide one's.
MANY_COLUMNS = 300


def choose_problem(design: Design, ridge: float = 0.0, max_size: int | None = None) -> Problem:
    """Each solver is imported, and later compiled, only if it is chosen."""
    names, family = design.encoding.names, design.family
    wide = _suits_the_wide_solver(design, ridge, max_size)
    constraints = Constraints.of(design.rules, names)
    if design.response.groups:
        check_dense_limit(len(names))
        wide = False
    if design.response.random and ridge:
        raise InputError(
            "ridge cannot go with a random intercept; absorb the groups, or do without"
        )
    if design.in_memory and (wide or not family.linear):
        family.check(design.sample, design.response)
    problem: Problem
    if wide:
        from parsubset.solvers.wide.problem import WideProblem

        problem = WideProblem(design, constraints, ridge)
    elif family.logarithmic:
        problem = LeastSquaresProblem(design, constraints, ridge)
    else:
        from parsubset.solvers.likelihood.problem import LikelihoodProblem

        problem = LikelihoodProblem(design, constraints, ridge)
    if family.is_profiled:
        from parsubset.solvers.profiled import ProfiledProblem

        problem = ProfiledProblem(problem)
    return with_rules(problem, tabled=not wide)


def _suits_the_wide_solver(design: Design, ridge: float, max_size: int | None) -> bool:
    k = len(design.encoding.names)
    small = max_size is not None and max_size <= LARGEST_WIDE_SIZE
    if k > MAX_DENSE_COLUMNS and not small:
        raise InputError(
            f"there are {k:,} predictor columns, and past {MAX_DENSE_COLUMNS:,} a search needs a "
            f"max_size of at most {LARGEST_WIDE_SIZE}; beyond size 2, only a ridge penalty makes a "
            "proof likely"
        )
    # A penalty limits what a column can gain, and so do bounds on them all.
    is_limited = ridge > 0 or any(
        j == EVERY and None not in ends for j, *ends in design.rules.bounds
    )
    return k > MAX_DENSE_COLUMNS or (
        is_limited and small and design.in_memory and k > min(MANY_COLUMNS, design.n)
    )
