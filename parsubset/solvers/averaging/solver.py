"""Solvers whose sweeps add up weight. A subtree's cell is the cost at which it is set aside."""

import time
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from parsubset.arrays import Floats, Ints
from parsubset.search import incumbents as heaps
from parsubset.search.constraints import NONE
from parsubset.search.enumeration import term_sets
from parsubset.search.goal import Goal
from parsubset.search.solver import Budget, Evaluation, Outcome, Solver
from parsubset.search.subtrees import DETERMINED, FREE, IN, OUT, Subtrees
from parsubset.solvers.averaging import tally
from parsubset.solvers.averaging.weighing import Weighing

# The planner's sums hold the tally of the pass in hand, and that of the last finished one.
CURRENT, FINISHED = 0, 1
ROOT_NODES = 200  # a subtree that Python prepares takes as long as so many nodes
FIT_ROUNDING = 1e-14  # of a cost, as a share
LARGEST_LOG_DRAW = 64 * np.log(2)


@dataclass(frozen=True, eq=False)
class Summing(Solver):
    """Its objective is a model's cost."""

    goal: Goal
    weighing: Weighing

    @abstractmethod
    def sweep_one(self, incumbents: Floats, subtree: Subtrees, budget: Budget) -> Outcome:
        """As `sweep`, with one tally for its sums."""

    def load(self) -> None:
        self.weighing.fitter.load()

    def evaluate(self, models: Ints, warm: bool = False) -> Evaluation:
        terms_of = self.goal.space.constraints.terms_of
        sets = heaps.as_models([terms_of(model[model != heaps.ABSENT]) for model in models])
        return self.weighing.evaluate(sets)

    def sweep(self, incumbents: Floats, subtrees: Subtrees, budget: Budget) -> Outcome:
        start, outcome = time.perf_counter(), Outcome(incumbents, subtrees)
        while (waiting := outcome.unfinished).number:
            left = budget.less(outcome)
            if outcome.nodes and not left.allows_more():
                break
            step = self.sweep_one(outcome.incumbents, waiting.take([-1]), left)
            rest = Subtrees.join([waiting.take(slice(-1)), step.unfinished])
            outcome = outcome.then(step._replace(unfinished=rest))
            outcome = outcome._replace(seconds=time.perf_counter() - start)
        sums = np.array([tally.nothing(self.goal.k)] * 2)
        sums[CURRENT] = outcome.sums
        return outcome._replace(sums=sums)

    def branched(self, incumbents: Floats, subtree: Subtrees, column: int) -> Outcome:
        """Into the models without a column's term, and those with it."""
        rules, halves = self.goal.space.constraints, subtree.take([0, 0])
        term, is_free = int(rules.term_of[column]), subtree.status[0] == FREE
        halves.status[0, is_free & rules.columns_of({term, *rules.needed_by.get(term, NONE)})] = OUT
        halves.status[1, is_free & rules.columns_of({term, *rules.needs.get(term, NONE)})] = IN
        halves.status[1, is_free & rules.columns_of(rules.conflicts.get(term, NONE))] = OUT
        return Outcome(incumbents, halves, nodes=ROOT_NODES)


@dataclass(frozen=True, eq=False)
class Enumerating(Summing):
    """Fits every model. Its incumbents are a priority sample of them (Duffield and others, 2007):
    those of the greatest weight over a uniform draw."""

    fits_at_once: int

    def evaluate(self, models: Ints, warm: bool = False) -> Evaluation:
        found = super().evaluate(models)
        return found._replace(objective=found.objective + _draws(found.models))

    def sweep_one(self, incumbents: Floats, subtree: Subtrees, budget: Budget) -> Outcome:
        space, status = self.goal.space, subtree.status[0]
        term_of = space.constraints.term_of
        inside, outside = (frozenset(term_of[status == one].tolist()) for one in (IN, OUT))
        sets = term_sets(space, self.goal.largest, self.fits_at_once, inside, outside)
        if sets is None and (status == FREE).any():
            return self.branched(incumbents, subtree, int((status == FREE).argmax()))
        assert sets is not None
        found, sums = self.weighing.evaluate(sets), tally.nothing(space.k)
        if (counted := found.objective < np.inf).any():
            costs, models = found.objective[counted], found.models[counted]
            weights, plain = np.exp(costs.min() - costs), np.zeros(sums.shape)
            plain[tally.FOUND, :-1] = heaps.totals(sets[counted], weights, len(space.widths))[
                term_of
            ]
            plain[tally.FOUND, :-1] *= status != DETERMINED
            plain[tally.BY_SIZE] = np.bincount(heaps.sizes_of(models), weights, space.k + 1)
            plain[tally.FOUND, -1] = weights.sum()
            plain[tally.ROUNDING, -1] = FIT_ROUNDING * weights @ costs
            sums = tally.logs_of(plain, -costs.min())
            incumbents = heaps.merge(
                incumbents, heaps.of(self.goal, models, costs + _draws(models))
            )
        return Outcome(incumbents, subtree.take(slice(0)), len(sets), sums=sums)

    def sample(self, incumbents: Floats) -> tuple[Ints, Floats, Floats]:
        """Models, their own log weights, and those with which they stand for all."""
        models = heaps.models_in(self.goal, incumbents)
        logs = _draws(models) - heaps.objectives_in(incumbents)
        least = LARGEST_LOG_DRAW - incumbents[0, -1, heaps.OBJECTIVE]
        if least > -np.inf:  # the last only marks the threshold
            models, logs = models[:-1], logs[:-1]
        standing = np.maximum(logs, least)
        return models, logs, standing - logsumexp(standing)


def _draws(models: Ints) -> Floats:
    """For each model the log of a random whole number, which depends on its columns alone."""
    keys = np.random.default_rng(0).integers(0, 2**64, models.max(initial=0) + 2, np.uint64)
    keys[heaps.ABSENT] = 0
    mixed = keys[models].sum(axis=1) + np.uint64(1)
    for _ in range(2):
        mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    return np.log1p(mixed.astype(float))
