"""A search among what the forced columns leave of the others, so that no node pays for them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack, solve_triangular

from parsubset.arrays import Floats, Ints
from parsubset.data.rank import Span, basis
from parsubset.search import incumbents as heaps
from parsubset.search.constraints import NONE, Constraints, Relation
from parsubset.search.goal import Goal, Ranking
from parsubset.search.solver import Budget, Evaluation, Outcome, Solver
from parsubset.search.space import ModelSpace
from parsubset.search.subtrees import DETERMINED, IN, Subtrees
from parsubset.solvers.least_squares.solver import LeastSquaresSolver

FEW_FORCED = 24  # cost a search less than translating it would


@dataclass(frozen=True, eq=False)
class BesideForced(Solver):
    goal: Goal
    inner: Solver  # of the free columns
    forced: Ints  # the live ones
    free: Ints

    def load(self) -> None:
        self.inner.load()

    def root(self) -> Subtrees:
        return self._outer_subtrees(self.inner.root())

    def first_models(self, budget: Budget) -> Floats:
        return self._outer_incumbents(self.inner.first_models(budget))

    def improve(self, incumbents: Floats, budget: Budget) -> tuple[Floats, int]:
        found, nodes = self.inner.improve(self._inner_incumbents(incumbents), budget)
        return self._outer_incumbents(found), nodes

    def evaluate(self, models: Ints, warm: bool = False) -> Evaluation:
        found = self.inner.evaluate(self._inner_models(models), warm)
        is_fitted = found.objective[:, None] < np.inf
        return found._replace(
            models=np.where(is_fitted, self._outer_models(found.models), heaps.ABSENT)
        )

    def sweep(self, incumbents: Floats, subtrees: Subtrees, budget: Budget) -> Outcome:
        state = self._inner_incumbents(incumbents), self._inner_subtrees(subtrees)
        return self._outer_outcome(self.inner.sweep(*state, budget))

    def split(self, incumbents: Floats, subtrees: Subtrees, budget: Budget, depth: int) -> Outcome:
        state = self._inner_incumbents(incumbents), self._inner_subtrees(subtrees)
        return self._outer_outcome(self.inner.split(*state, budget, depth))

    def _inner_models(self, models: Ints) -> Ints:
        places = np.full(self.goal.k + 1, heaps.ABSENT)
        places[self.free] = np.arange(len(self.free))
        return _absent_last(places[models])[:, : len(self.free)]

    def _outer_models(self, models: Ints) -> Ints:
        own = np.append(self.free, heaps.ABSENT)[models]
        return _absent_last(np.hstack([np.tile(self.forced, (len(models), 1)), own]))

    def _inner_incumbents(self, incumbents: Floats) -> Floats:
        models = self._inner_models(heaps.models_in(self.goal, incumbents))
        return heaps.of(self.inner.goal, models, heaps.objectives_in(incumbents))

    def _outer_incumbents(self, incumbents: Floats) -> Floats:
        models = self._outer_models(heaps.models_in(self.inner.goal, incumbents))
        return heaps.of(self.goal, models, heaps.objectives_in(incumbents))

    def _inner_subtrees(self, subtrees: Subtrees) -> Subtrees:
        """One that holds a column which the forced ones determine has no model."""
        status, live = subtrees.status[:, self.free], self.inner.goal.space.live
        bounds = subtrees.bounds[:, len(self.forced) :].copy()
        bounds[(status[:, ~live] == IN).any(axis=1)] = np.inf
        status[:, ~live] = DETERMINED
        return Subtrees(status, bounds)

    def _outer_subtrees(self, subtrees: Subtrees) -> Subtrees:
        status = Subtrees.whole(self.goal).status.repeat(subtrees.number, axis=0)
        status[:, self.free] = subtrees.status
        closed = np.full((subtrees.number, len(self.forced)), np.inf)
        return Subtrees(status, np.hstack([closed, subtrees.bounds]))

    def _outer_outcome(self, found: Outcome) -> Outcome:
        unresolved = np.full(len(self.goal.sizes), np.inf)
        unresolved[len(self.forced) :] = found.unresolved
        return found._replace(
            incumbents=self._outer_incumbents(found.incumbents),
            unfinished=self._outer_subtrees(found.unfinished),
            unresolved=unresolved,
        )


def beside_forced(goal: Goal, span: Span) -> BesideForced | None:
    """None if few columns are forced, or a model's name or rules depend on which those are."""
    space, constraints, count = goal.space, goal.space.constraints, goal.space.forced
    if not FEW_FORCED < count < min(goal.largest, len(span.r) - 1) or space.rules or goal.proxy:
        return None
    is_forced = constraints.columns_of(constraints.forced)
    forced, free = np.flatnonzero(is_forced & space.live), np.flatnonzero(~is_forced)
    left, constraints = _remainders(span, forced, free), _without_forced(constraints, free)
    linked = np.flatnonzero(constraints.linked)
    if _rank(left, linked) < _rank(span, free[linked]):
        return None
    live = space.live[free] & left.varies
    circuits = [tuple(np.searchsorted(free, circuit).tolist()) for circuit in space.circuits]
    circuits = [circuit for circuit in circuits if live[list(circuit)].all()]
    if (largest := goal.largest - count) > live.sum():
        return None
    independent = _rank(left, np.flatnonzero(live)) == live.sum()
    inner = replace(
        goal,
        space=ModelSpace(constraints, max(left.rank, largest), live, bool(independent), circuits),
        sizes=goal.sizes[count:].copy(),
        ranking=goal.ranking and Ranking(*(part[count:].copy() for part in goal.ranking)),
    )
    return BesideForced(goal, LeastSquaresSolver(inner, left), forced, free)


def _remainders(span: Span, forced: Ints, free: Ints) -> Span:
    """y keeps its scale, so that objectives do."""
    count, others = len(forced), np.append(free, -1)
    factored = lapack.dgeqrf(span.r[:, [*forced, *others]], 64 * span.r.shape[1])[0]
    left = np.triu(factored[count : count + len(others), count:])
    slopes = solve_triangular(factored[:count, :count], factored[:count, count:])
    # A column also fails the rank rule if it determines a forced one.
    inherited = (abs(slopes) * span.tolerance[forced, None]).max(axis=0)
    tolerance, lengths = np.maximum(span.tolerance[others], inherited), np.linalg.norm(left, axis=0)
    is_spanned = np.append(lengths[:-1] <= tolerance[:-1], False)
    lengths[is_spanned] = lengths[-1] = 1
    return Span(np.ascontiguousarray(left / lengths * ~is_spanned), tolerance / lengths)


def _rank(span: Span, columns: Ints) -> int:
    return len(basis(span.r[:, [*columns, -1]], span.tolerance[columns]))


def _without_forced(constraints: Constraints, free: Ints) -> Constraints:
    terms, term_of = np.unique(constraints.term_of[free], return_inverse=True)
    number = {term: place for place, term in enumerate(terms.tolist())}

    def renumbered(relation: Relation) -> Relation:
        kept = {a: b - constraints.forced for a, b in relation.items() if a in number}
        return {number[a]: frozenset(map(number.__getitem__, b)) for a, b in kept.items() if b}

    barred = {term: constraints.conflicts[term] | {term} for term in constraints.barred}
    conflicts = renumbered({**constraints.conflicts, **barred})
    return Constraints(term_of, NONE, renumbered(constraints.needs), conflicts)


def _absent_last(models: Ints) -> Ints:
    """Sorted, since ABSENT is the greatest number without a sign."""
    return np.sort(models.view(np.uint64), axis=1).view(np.int64)
