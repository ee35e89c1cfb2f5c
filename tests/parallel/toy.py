"""A solver that is written only against the contract: the subsets of numbers nearest a target."""

import threading
from dataclasses import dataclass, field

import numpy as np

from parsubset.parallel.checkpoint import State
from parsubset.search import incumbents as heaps
from parsubset.search.constraints import Constraints
from parsubset.search.goal import Goal
from parsubset.search.solver import Evaluation, Outcome, Solver
from parsubset.search.space import ModelSpace
from parsubset.search.subtrees import FREE, IN, OUT, Subtrees

NODES_AT_ONCE = 20


@dataclass(frozen=True, eq=False)
class NearestSum(Solver):
    goal: Goal
    numbers: np.ndarray  # positive
    target: float

    @classmethod
    def of(cls, k, top):
        space = ModelSpace(Constraints.free(k), k, np.ones(k, bool))
        numbers = np.random.default_rng(0).uniform(1, 2, k)
        return cls(Goal(space, np.ones(k + 1, bool), top), numbers, 0.7 * k)

    def evaluate(self, models):
        sums = np.append(self.numbers, 0)[models].sum(axis=1)
        return Evaluation(
            models,
            abs(sums - self.target),
            np.ones(len(models), bool),
            *np.zeros((2, len(models)), int),
        )

    def sweep(self, incumbents, subtrees, budget):
        stack, nodes = list(zip(*subtrees[:2], strict=True)), 0
        while stack and nodes < min(budget.nodes, NODES_AT_ONCE):
            (status, bounds), nodes = stack.pop(), nodes + 1
            inside, free = np.flatnonzero(status == IN), np.flatnonzero(status == FREE)
            found = self.incumbents_of(heaps.as_models([inside], self.goal.largest))
            incumbents = heaps.merge(incumbents, found)
            sizes = np.arange(len(bounds))
            bounds = np.maximum(bounds, self.numbers[inside].sum() - self.target)
            bounds[(sizes <= len(inside)) | (sizes > len(inside) + len(free))] = np.inf
            bounds[bounds > heaps.limits(self.goal, incumbents)] = np.inf
            for verdict in (OUT, IN) if bounds.min() < np.inf else ():
                stack.append((np.where(np.arange(len(status)) == free[0], verdict, status), bounds))
        parts = [Subtrees(status[None].astype(np.int8), bounds[None]) for status, bounds in stack]
        return Outcome(incumbents, Subtrees.join([subtrees.take([]), *parts]), nodes)


@dataclass(frozen=True, eq=False)
class Census(NearestSum):
    """It prunes nothing, so its tree has 2^(k+1) - 1 nodes."""

    threads: set = field(default_factory=set)

    def sweep(self, incumbents, subtrees, budget):
        self.threads.add(threading.get_ident())
        stack, nodes = list(subtrees.status), 0
        while stack and nodes < min(budget.nodes, 20):
            status, nodes = stack.pop(), nodes + 1
            for column in np.flatnonzero(status == FREE)[:1]:
                stack += [np.where(np.arange(len(status)) == column, v, status) for v in (OUT, IN)]
        status = np.array(stack, np.int8).reshape(-1, self.goal.k)
        bounds = np.zeros((len(stack), self.goal.k + 1))
        return Outcome(incumbents, Subtrees(status, bounds), nodes)


class Anonymous:
    """The identity of a search that has no data to recognise."""

    def describe(self):
        return {}, {}

    def read(self, options, arrays, version):
        return "", State.of(arrays)
