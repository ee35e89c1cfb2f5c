"""A search in which a column has several coefficients. The kernel sees them as one term."""

from dataclasses import dataclass, replace

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.search import incumbents as heaps
from parsubset.search.goal import Goal, Ranking
from parsubset.search.solver import Budget, Evaluation, Outcome, Solver
from parsubset.search.space import ModelSpace
from parsubset.search.subtrees import IN, OUT, Subtrees


def widened(goal: Goal, outputs: int) -> Goal:
    """With each column repeated for each output."""
    space, rules = goal.space, goal.space.constraints
    constraints = replace(rules, term_of=rules.term_of.repeat(outputs))
    book = space.rules and space.rules.widened(outputs)
    space = ModelSpace(
        constraints, space.rank * outputs, space.live.repeat(outputs), space.independent, [], book
    )
    sizes = np.arange(goal.largest * outputs + 1)
    ranking = goal.ranking and Ranking(*(part[sizes // outputs] for part in goal.ranking))
    wanted = goal.sizes[sizes // outputs] & (sizes % outputs == 0)
    return replace(goal, space=space, sizes=wanted, ranking=ranking, step=outputs)


@dataclass(frozen=True, eq=False)
class SeveralOutputs(Solver):
    goal: Goal
    inner: Solver  # of the `widened` goal

    @property
    def advice(self) -> str:  # type: ignore[override]
        return self.inner.advice

    def load(self) -> None:
        self.inner.load()

    def root(self) -> Subtrees:
        return self._narrow_subtrees(self.inner.root())

    def first_models(self, budget: Budget) -> Floats:
        return self._narrow_incumbents(self.inner.first_models(budget))

    def evaluate(self, models: Ints, warm: bool = False) -> Evaluation:
        step = self.inner.goal.step
        found = self.inner.evaluate(np.maximum(models * step, heaps.ABSENT), warm)
        return found._replace(models=found.models[:, ::step] // step, culprit=found.culprit // step)

    def sweep(self, incumbents: Floats, subtrees: Subtrees, budget: Budget) -> Outcome:
        goal, step = self.inner.goal, self.inner.goal.step
        models = heaps.models_in(self.goal, incumbents).repeat(step, axis=1)
        models = np.where(models < 0, models, step * models + np.arange(models.shape[1]) % step)
        bounds = np.full((subtrees.number, goal.largest + 1), np.inf)
        bounds[:, ::step] = subtrees.bounds
        found = self.inner.sweep(
            heaps.of(goal, models, heaps.objectives_in(incumbents)),
            Subtrees(subtrees.status.repeat(step, axis=1), bounds),
            budget,
        )
        return found._replace(
            incumbents=self._narrow_incumbents(found.incumbents),
            unfinished=self._narrow_subtrees(found.unfinished),
            unresolved=np.broadcast_to(found.unresolved, goal.sizes.shape)[::step],
        )

    def _narrow_incumbents(self, incumbents: Floats) -> Floats:
        goal = self.inner.goal
        models = heaps.models_in(goal, incumbents)[:, :: goal.step] // goal.step
        return heaps.of(self.goal, models, heaps.objectives_in(incumbents))

    def _narrow_subtrees(self, subtrees: Subtrees) -> Subtrees:
        """A decision on one of a column's coefficients is one on them all."""
        step = self.inner.goal.step
        parts = subtrees.status.reshape(subtrees.number, self.goal.k, step)
        has_in, has_out = (parts == IN).any(axis=2), (parts == OUT).any(axis=2)
        status = np.where(has_in, IN, np.where(has_out, OUT, parts.min(axis=2))).astype(np.int8)
        bounds = np.where(
            (has_in & has_out).any(axis=1)[:, None], np.inf, subtrees.bounds[:, ::step]
        )
        return Subtrees(status, bounds).still_open()
