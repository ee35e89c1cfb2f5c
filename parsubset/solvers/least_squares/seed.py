"""Good subsets of every size, early, for a search that is going to take a while.

Depth-first search reaches some optima late. Until then its limits are loose, and a stopped search
would report poor models.
"""

import time

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.data.rank import Span
from parsubset.search import incumbents as heaps
from parsubset.search.constraints import NONE
from parsubset.search.goal import Goal
from parsubset.search.incumbents import ABSENT
from parsubset.search.solver import Budget
from parsubset.search.subtrees import FREE, IN, OUT, Subtrees
from parsubset.search.workspace import CompiledSolver, Workspace
from parsubset.solvers.least_squares.steps import OrthogonalWalk

# A neighbourhood frees this many members and as many outsiders: a few hundred nodes.
REACH = 10
# It is searched for the sizes this near, which carries a good find from one size to the next.
SPREAD = 2
NEIGHBOURHOOD_NODES = 2_000
# Keeps the heuristic's inverse finite on collinear columns. It affects no result.
RIDGE = 1e-11
# By a criterion, forward selection ends after so many steps without a better score.
PATIENCE = 5


def nested_models(solver: CompiledSolver, span: Span, budget: Budget) -> Floats:
    """A model of each size: by forward selection while there is time, and then in one QR."""
    goal, deadline = solver.goal, time.perf_counter() + budget.seconds
    walk = OrthogonalWalk(solver, span)
    visits = [walk.here]
    while time.perf_counter() < deadline and not budget.abandoned() and walk.add_best(goal.largest):
        visits.append(walk.here)
        if goal.ranking and _is_past_the_best(goal, visits):
            break
    models = heaps.as_models([visit.columns for visit in visits], goal.largest)
    rss = np.array([visit.objective for visit in visits])
    if not goal.space.rules and walk.size < (goal.sizes.argmax() if goal.ranking else goal.largest):
        later, later_rss = _extensions(walk, span, goal.largest)
        models, rss = np.vstack([models, later]), np.append(rss, later_rss)
    return solver.refitted(heaps.of(goal, models, rss))


def _is_past_the_best(goal: Goal, visits: list) -> bool:
    factor, offset = goal.scores
    scores = [factor[len(columns)] * rss + offset[len(columns)] for columns, rss in visits]
    return len(scores) - int(np.argmin(scores)) > PATIENCE


def _extensions(walk: OrthogonalWalk, span: Span, largest: int) -> tuple[Ints, Floats]:
    """The walk's model as all other terms enter, in the order of their present gains."""
    rules, held = walk.space.constraints, set(walk.terms)
    terms, rss, _ = walk.options()
    priority = np.full(len(rules.widths), np.inf)
    priority[terms] = rss
    may_enter = np.ones(len(priority), bool)
    if span.rank < len(span.r) - 1:  # one QR cannot skip a dependent column
        dependent = np.setdiff1d(np.flatnonzero(walk.space.live), span.basis)
        may_enter[rules.term_of[dependent]] = False
    added = np.full(len(priority), largest + 1)  # the size at which each term has entered
    added[list(held)] = size = walk.size
    order = np.argsort(priority, kind="stable")
    for term in order[may_enter[order]].tolist():
        allowed = rules.needs.get(term, NONE) <= held and not rules.conflicts.get(term, NONE) & held
        if term not in held and allowed and size < size + walk.space.widths[term] <= largest:
            held.add(term)
            added[term] = size = size + walk.space.widths[term]
    entry = np.where(walk.space.live, added[rules.term_of], largest + 1)
    entry[np.setdiff1d(np.flatnonzero(entry == walk.size), walk.here.columns)] = largest + 1
    nested = walk.nested(np.argsort(entry, kind="stable")[walk.size : size])
    sizes = np.unique(added[(added > walk.size) & (added <= walk.size + len(nested))])
    models = np.full((len(sizes), largest), ABSENT)
    for model, size in zip(models, sizes.tolist(), strict=True):
        model[:size] = np.flatnonzero(entry <= size)
    return models, nested[sizes - walk.size - 1]


def search_neighbourhoods(
    solver: CompiledSolver, r: Floats, incumbents: Floats, budget: Budget
) -> tuple[Floats, int]:
    """Search a small subtree round each best subset, until none improves or time is up."""
    goal, deadline = solver.goal, time.perf_counter() + budget.seconds
    whole, workspace = Subtrees.whole(goal), Workspace(solver, incumbents)
    tried: set[bytes] = set()
    while leaders := [
        model[model != ABSENT]
        for model in heaps.models_in(goal, workspace.incumbents[:, 0])
        if model[model != ABSENT].tobytes() not in tried
    ]:
        for columns in leaders[:: SPREAD + 1]:
            if (left := deadline - time.perf_counter()) <= 0 or budget.abandoned():
                return workspace.incumbents, workspace.visited
            tried.add(columns.tobytes())
            subtree = _neighbourhood(goal, r, whole, columns)
            workspace.sweep(subtree, budget._replace(seconds=left, nodes=NEIGHBOURHOOD_NODES))
    return workspace.incumbents, workspace.visited


def _neighbourhood(goal: Goal, r: Floats, whole: Subtrees, inside: Ints) -> Subtrees:
    """The subtree that frees the members and the outsiders whose exchange costs least."""
    members = np.zeros(goal.k, bool)
    members[inside] = True
    outside, products = np.flatnonzero(~members), r[:, inside].T @ r
    cross = products[:, np.append(outside, goal.k)]
    inverse = np.linalg.inv(products[:, inside] + RIDGE * np.eye(len(inside)))
    coefficients = inverse @ cross
    h = coefficients[:, :-1]
    b = coefficients[:, -1:]
    v = inverse.diagonal()[:, None]
    covariance = (r[:, -1] @ r)[outside] - cross[:, -1] @ h
    variance = np.maximum(1 - (cross[:, :-1] * h).sum(axis=0), RIDGE)
    with np.errstate(all="ignore"):
        # The RSS that is lost by dropping a member (row), less that gained by adding an outsider.
        cost = b * b / v - (covariance + h * b / v) ** 2 / (variance + h * h / v)
    rules = goal.space.constraints
    leaving = rules.term_of[inside[np.argsort(cost.min(axis=1, initial=np.inf))[:REACH]]]
    entering = outside[np.argsort(cost.min(axis=0, initial=np.inf))[:REACH]]
    held = rules.terms_of(inside)
    loose = set(leaving.tolist()) | (rules.terms_of(entering) - held)
    loose |= {term for term, needed in rules.needs.items() if term in held and needed & loose}
    status = np.where(rules.columns_of(loose), FREE, np.where(rules.columns_of(held), IN, OUT))
    status = np.where(whole.status == FREE, status, whole.status).astype(np.int8)
    near = abs(np.arange(len(goal.sizes)) - len(inside)) <= SPREAD * rules.widths.max()
    return Subtrees(status, np.where(near, whole.bounds, np.inf))
