"""Stepwise selection: a model that gains or loses one term at a time."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.search.constraints import NONE
from parsubset.search.incumbents import ABSENT, as_models, sizes_of
from parsubset.search.solver import Evaluation, Solver

# Changes this close differ by rounding alone: the earlier columns then win.
TIE = 1e-10


class Visit(NamedTuple):
    """A model on the way."""

    columns: Ints
    objective: float


class Walk:
    """The current model of a stepwise search. It starts as the forced terms.

    Terms of different widths are compared by their change for each column, as a penalty on size
    would compare them. The change is in the objective, or in its logarithm if that is `relative`.
    """

    def __init__(self, solver: Solver, relative: bool) -> None:
        self._solver, self._relative = solver, relative
        self.space = solver.goal.space
        self._rules = self.space.constraints
        self._heads = self._rules.heads[:-1]
        self.terms: frozenset[int] = NONE
        self.here = Visit(np.arange(0), np.inf)
        self.go_to(self._rules.forced)

    @property
    def size(self) -> int:
        return len(self.here.columns)

    def go_to(self, terms: frozenset[int]) -> bool:
        """Move to these terms, less any that add nothing. Returns False if they have no fit."""
        while not (found := self._fit([terms])).listed[0]:
            if found.objective[0] == np.inf:
                return False
            latest_first = self._removable(terms)[::-1]
            sizes_left = sizes_of(self._fit(terms - {term} for term in latest_first).models)
            terms -= {latest_first[sizes_left.argmax()]}
        model = found.models[0]
        self.terms, self.here = terms, Visit(model[model != ABSENT], found.objective[0])
        return True

    def culprit(self, terms: frozenset[int]) -> int | None:
        """The term that is most to blame, if these terms' fit breaks a rule."""
        if not self.space.rules or not (found := self._fit([terms])).broken[0]:
            return None
        return int(self._rules.term_of[found.culprit[0]])

    @property
    def is_allowed(self) -> bool:
        return self.culprit(self.terms) is None

    def add_best(self, max_size: int, ruled: bool = True) -> bool:
        """Add the term that may enter and improves the fit most. Returns False if none may."""
        terms, objectives, sizes = self.options()
        objectives[sizes > max_size] = np.inf
        while len(best := self._best_moves(terms, objectives, sizes)):
            term = int(terms[best[0]])
            grown = self.terms | {term} | self._rules.needs.get(term, NONE)
            if (not ruled or self.culprit(grown) is None) and self.go_to(grown):
                return True
            objectives[best[0]] = np.inf
        return ruled and not self.is_allowed and self.add_best(max_size, ruled=False)

    def options(self) -> tuple[Ints, Floats, Ints]:
        """The terms that may enter, and the objective and the size that each would give."""
        rules, met = self._rules, self.terms
        tried = np.zeros(len(self._heads), bool)
        tried[list(met)] = True
        for term, rivals in rules.conflicts.items():
            tried[term] |= term in rivals or not rivals.isdisjoint(met)
        objectives, sizes = np.full(len(tried), np.inf), np.zeros(len(tried), np.int64)
        while True:
            ready = ~tried
            ready[[term for term, needed in rules.needs.items() if not needed <= met]] = False
            if not len(terms := np.flatnonzero(ready)):
                break
            tried[terms] = True
            objectives[terms], sizes[terms] = self._with_each(terms)
            # A term that adds nothing can come along with one that needs it.
            spanned = (sizes[terms] == self.size) & (objectives[terms] < np.inf)
            met |= frozenset(terms[spanned].tolist())
        terms = np.flatnonzero(sizes > self.size)
        return terms, objectives[terms], sizes[terms]

    def best_removal(self, min_size: int) -> tuple[int, int, float] | None:
        """The term that may leave and harms the fit least, with the size and objective left."""
        terms = self._removable(self.terms)
        if (culprit := self.culprit(self.terms)) is not None:  # it goes first, or what needs it
            blamed = {culprit} | self._rules.needed_by.get(culprit, NONE)
            terms = [term for term in terms if term in blamed] or terms
        if not terms:
            return None
        objectives, sizes = self._without_each(terms)
        objectives[sizes < min_size] = np.inf
        if not len(best := self._best_moves(np.array(terms), objectives, sizes)):
            return None
        return terms[best[-1]], int(sizes[best[-1]]), self.settled(objectives[best[-1]])

    def settled(self, objective: float) -> float:
        """The objective, with all exact fits alike."""
        return max(objective, self._solver.goal.exact_level)

    def _best_moves(self, terms: Ints, objectives: Floats, sizes: Ints) -> Ints:
        """The places of those that tie for the least change."""
        self._resolve(terms, objectives, sizes)
        changes = self._changes(objectives, sizes)
        return np.flatnonzero((changes <= changes.min(initial=np.inf) + TIE) & (changes < np.inf))

    def _resolve(self, terms: Ints, objectives: Floats, sizes: Ints) -> None:
        """A subclass may give floors for objectives. Here it replaces those that could be best."""

    def _evaluate(self, models: Ints) -> Evaluation:
        return self._solver.evaluate(models, warm=True)

    def _with_each(self, terms: Ints) -> tuple[Floats, Ints]:
        held = np.tile(self._heads[list(self.terms)], (len(terms), 1))
        found = self._evaluate(np.column_stack([held, self._heads[terms]]))
        return found.objective, sizes_of(found.models)

    def _without_each(self, terms: list[int]) -> tuple[Floats, Ints]:
        found = self._fit(self.terms - {term} for term in terms)
        return found.objective, sizes_of(found.models)

    def _removable(self, terms: frozenset[int]) -> list[int]:
        needed_by = self._rules.needed_by
        return [t for t in sorted(terms - self._rules.forced) if not needed_by.get(t, NONE) & terms]

    def _fit(self, models: Iterable[frozenset[int]]) -> Evaluation:
        return self._evaluate(as_models([self._heads[list(terms)] for terms in models]))

    def _changes(self, objectives: Floats, sizes: Ints) -> Floats:
        new = np.maximum(objectives, self._solver.goal.exact_level)
        old = self.settled(self.here.objective)
        changes = np.log(new / old) if self._relative else (new - old) / (1 + old)
        return changes / np.maximum(abs(sizes - self.size), 1)


def visits(
    start: Callable[[], Walk], direction: str, min_size: int, max_size: int
) -> Iterator[Visit]:
    """The allowed models on the way. A size may come again, with a better model."""
    walks = [
        _backward(start(), min_size) if direction == "backward" else _forward(start(), max_size)
    ]
    if direction == "both":
        walks.append(_floating(start(), max_size))
    return (walk.here for walk in chain(*walks) if walk.is_allowed)


def _forward(walk: Walk, max_size: int) -> Iterator[Walk]:
    yield walk
    while walk.add_best(max_size):
        yield walk


def _backward(walk: Walk, min_size: int) -> Iterator[Walk]:
    """Drop terms from the full model, or if that is no model, from where forward steps end."""
    space = walk.space
    if space.constraints.conflicts or not space.independent:
        while walk.add_best(space.k, ruled=False):
            pass
    else:
        walk.go_to(space.constraints.terms_of(np.flatnonzero(space.live)))
    yield walk
    while removal := walk.best_removal(min_size):
        walk.go_to(walk.terms - {removal[0]})
        yield walk


def _floating(walk: Walk, max_size: int) -> Iterator[Walk]:
    """Each step back improves the record of some size, so the walk cannot cycle."""
    records = {walk.size: walk.settled(walk.here.objective)}
    while walk.add_best(max_size):
        yield walk
        records[walk.size] = min(walk.settled(walk.here.objective), records.get(walk.size, np.inf))
        while removal := walk.best_removal(0):
            term, size, objective = removal
            is_better = objective < records.get(size, np.inf) * (1 - TIE)
            if not is_better or walk.culprit(walk.terms - {term}) is not None:
                break
            walk.go_to(walk.terms - {term})
            records[size] = min(objective, walk.settled(walk.here.objective))
            yield walk
