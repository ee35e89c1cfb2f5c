"""Good models, which set the scale of a sum and from which chains start."""

from dataclasses import replace

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.search.goal import Ranking
from parsubset.search.incumbents import ABSENT, as_models, merge, models_in
from parsubset.search.solver import Budget
from parsubset.solvers.averaging.weighing import Weighing
from parsubset.solvers.by_proxy import solver_for
from parsubset.solvers.problem import Problem

MOST_ADDED = 20  # sizes searched in wide data, where one node near a perfect fit takes seconds
MOST_LEADERS = 8  # the sets beside which each term is tried
# A term may do better in models that were not tried, so its weight in the others gets this power.
GENEROSITY = 0.5


def search_landmarks(
    problem: Problem, weighing: Weighing, known: Ints, count: int, nodes: int
) -> Ints:
    """The best sets of terms that a short search finds beside the known ones, best first.

    Collinear columns make several peaks of weight, with no easy steps between them.
    """
    goal, rules = weighing.goal(count), problem.space.constraints
    if weighing.criterion is None:
        costs = weighing.size_costs[: goal.largest + 1]
        factor = np.exp(np.minimum((costs - costs.min()) / weighing.power, 600.0))
        ranking = Ranking(factor, np.where(goal.sizes, factor * weighing.lift, np.inf))
    else:
        ranking = problem.criteria.ranking(weighing.criterion, goal.largest)
    exact = problem.criteria.exact_level
    solver = solver_for(problem, replace(goal, ranking=ranking, exact_level=exact))
    budget, least = Budget(nodes=nodes), as_models([[]])
    first = (solver.incumbents_of(rules.heads[sets]) for sets in (known, least) if len(sets))
    root, space = solver.root(), problem.space
    if count > 1 and problem.criteria.coefficients(space.rank) >= problem.criteria.n:
        root.bounds[:, goal.sizes.argmax() + MOST_ADDED :] = np.inf
    incumbents = solver.sweep(merge(solver.first_models(budget), *first), root, budget)[0]
    models = models_in(solver.goal, incumbents)
    sets = as_models(list({rules.terms_of(model[model != ABSENT]): None for model in models}))
    costs = weighing.evaluate(sets, rough=True).objective
    return sets[np.argsort(costs, kind="stable")[: np.isfinite(costs).sum()]]


def neighbours(weighing: Weighing, leaders: Ints, fits: int, count: int) -> tuple[Ints, Floats]:
    """Let each term join a leading set, or replace a member.

    Among thousands of terms, the chains would seldom try those that matter. Returns the best of
    these sets, and a generous guess at each term's share.
    """
    terms, rules = len(weighing.odds), weighing.fitter.goal.space.constraints
    bases: dict[frozenset[int], None] = {}
    for row in leaders[:MOST_LEADERS]:
        held = frozenset(row.tolist()) - {ABSENT}
        for base in [held, *(held - {term} for term in held)]:
            if not bases or len(bases) < fits // terms:
                bases[base] = None
    best, least = list(leaders), np.full(terms, np.inf)
    for base in bases:
        outsiders = np.delete(np.arange(terms), list(base))
        sets = np.column_stack([np.tile(np.array(list(base), int), (len(outsiders), 1)), outsiders])
        costs = weighing.evaluate(sets, rough=True).objective
        least[outsiders] = np.minimum(least[outsiders], costs)
        best.extend(sets[np.argsort(costs)[: min(count, np.isfinite(costs).sum())]])
    top = weighing.evaluate(leaders[:1], rough=True).objective
    promise = np.exp(GENEROSITY * np.minimum(top - least, 0))
    promise[np.isinf(least)] = 1  # it fitted in nowhere, so nothing is known of it
    return as_models([rules.terms_of(rules.heads[row[row != ABSENT]]) for row in best]), promise
