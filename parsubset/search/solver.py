"""The contract between the planner and a solver. docs/architecture.md shows how to meet it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from parsubset.arrays import Bools, Floats, Ints
from parsubset.search import incumbents as heaps
from parsubset.search.goal import Goal
from parsubset.search.subtrees import Subtrees

UNLIMITED = 2**62
# Refitting a model of each size takes the fourth power of the largest, so it ends at this one.
REFITTED_SIZE = 150


class Budget(NamedTuple):
    """A sweep hands back what is left once it has used the seconds or the nodes."""

    seconds: float = math.inf
    nodes: int = UNLIMITED
    # Once this says so, nobody waits for the sweep: it gives up even the node in hand.
    abandoned: Callable[[], bool] = bool

    def less(self, spent: "Outcome", share: float = 1.0) -> "Budget":
        """What is left of this share of it."""
        nodes = math.ceil(share * self.nodes) - spent.nodes
        return self._replace(seconds=share * self.seconds - spent.seconds, nodes=nodes)

    def allows_more(self) -> bool:
        return self.seconds > 0 and self.nodes > 0 and not self.abandoned()


class Outcome(NamedTuple):
    """What one sweep, or several merged, found and left."""

    incumbents: Floats
    unfinished: Subtrees
    nodes: int = 0
    seconds: float = 0.0
    # By size, a lower bound on the models that it met and could not fit. They stay open for good.
    unresolved: Floats | float = math.inf
    # Logarithms of sums over the finished subtrees. Unlike incumbents, they must count only once.
    sums: Floats | float = -math.inf

    def then(self, later: "Outcome") -> "Outcome":
        """The state after a later sweep, with what both cost and met."""
        return later._replace(
            nodes=self.nodes + later.nodes,
            seconds=self.seconds + later.seconds,
            unresolved=np.minimum(self.unresolved, later.unresolved),
            sums=np.logaddexp(self.sums, later.sums),
        )


class Evaluation(NamedTuple):
    """Sets of terms as models. One that breaks a constraint has an infinite objective."""

    models: Ints
    objective: Floats
    listed: Bools  # False if it is no model, as when one of its terms adds nothing
    broken: Ints  # the rules that its fit breaks, as the bits of a `Rule`
    culprit: Ints  # the column that is most to blame for that

    @property
    def allowed(self) -> Bools:
        return self.listed & (self.broken == 0)


class Solver(ABC):
    """Finds the models of least objective. It is immutable, and travels to workers by pickle."""

    goal: Goal
    # What would shorten a long search, beyond the options that every search has.
    advice = ""

    def load(self) -> None:  # noqa: B027
        """Do what is needed once in a process, such as compiling, so that no budget pays for it."""

    def root(self) -> Subtrees:
        """Subtrees that hold every model between them."""
        return Subtrees.whole(self.goal)

    @abstractmethod
    def sweep(self, incumbents: Floats, subtrees: Subtrees, budget: Budget) -> Outcome:
        """Search subtrees, last first, until they are finished or the budget is spent.

        The arguments are not changed. What is left has true bounds, and holds every model that
        could still enter the incumbents.
        """

    @abstractmethod
    def evaluate(self, models: Ints, warm: bool = False) -> Evaluation:
        """Fit the model of each row: the terms of its columns, and those that they need.

        If `warm`, each fit may start from the last, on which its last bits then depend.
        """

    def split(self, incumbents: Floats, subtrees: Subtrees, budget: Budget, depth: int) -> Outcome:
        """Cut the last subtree into the independent subtrees about `depth` branchings below it."""
        outcome = Outcome(incumbents, subtrees.take(slice(-1, None)))
        for _ in range(depth):
            level, parts = outcome.unfinished, []
            for place in range(level.number):
                part = level.take(slice(place, place + 1))
                if outcome.nodes < budget.nodes and outcome.seconds < budget.seconds:
                    one_node = budget._replace(nodes=1)
                    outcome = outcome.then(self.sweep(outcome.incumbents, part, one_node))
                    part = outcome.unfinished
                parts.append(part)
            outcome = outcome._replace(unfinished=Subtrees.join(parts or [level]))
        return outcome._replace(
            unfinished=Subtrees.join([subtrees.take(slice(-1)), outcome.unfinished])
        )

    def first_models(self, budget: Budget) -> Floats:
        """Incumbents to start from, where the first sweep would be slow to find some."""
        return heaps.empty(self.goal)

    def improve(self, incumbents: Floats, budget: Budget) -> tuple[Floats, int]:
        """Better incumbents by a heuristic, and the nodes that it took."""
        return incumbents, 0

    def incumbents_of(self, models: Ints) -> Floats:
        """These models, fitted afresh."""
        found = self.evaluate(models)
        distinct = np.unique(found.models, axis=0, return_index=True)[1]
        distinct = distinct[found.allowed[distinct]]
        return heaps.of(self.goal, found.models[distinct], found.objective[distinct])

    def refitted(self, incumbents: Floats) -> Floats:
        """Incumbents that were fitted elsewhere, with this solver's last bits if they are small."""
        models = heaps.models_in(self.goal, incumbents)
        is_small = (models[:, REFITTED_SIZE:] == heaps.ABSENT).all()
        return self.incumbents_of(models) if is_small or self.goal.space.rules else incumbents
