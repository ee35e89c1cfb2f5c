"""What each model weighs. Its cost is minus the logarithm of that, and is never negative."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.design.design import Design
from parsubset.fitting.fits import fit
from parsubset.search.criteria import Criteria, Criterion
from parsubset.search.goal import Goal, Ranking
from parsubset.search.incumbents import ABSENT, sizes_of
from parsubset.search.solver import Evaluation, Solver
from parsubset.search.workspace import CompiledSolver, Workspace


@dataclass(frozen=True, eq=False)
class Weighing:
    """By a criterion, or else by Zellner's prior."""

    fitter: Solver
    criteria: Criteria
    criterion: Criterion | None
    g: float | None
    min_size: int
    by_size: bool  # whether each size is equally likely beforehand
    odds: Floats  # each term's, beforehand, as a logarithm
    penalised: tuple[Design, float] | None = None  # with a ridge, models must be fitted again

    def goal(self, top: int) -> Goal:
        """The cheapest models. Columns that could stand in for each other count separately."""
        space, wanted = self.fitter.goal.space, self.size_costs < np.inf
        wanted = np.trim_zeros(wanted & space.possible_sizes(len(wanted) - 1), "b")
        flat = Ranking(np.ones(len(wanted)), np.zeros(len(wanted)))
        return Goal(replace(space, circuits=[]), wanted, top, flat)

    @property
    def power(self) -> float:
        """For least squares, a weight goes with x to minus this."""
        return (self.criteria.n - self.criteria.intercepts * bool(self.g)) / 2

    @property
    def lift(self) -> float:
        """x is the RSS plus this."""
        return 1 / self.g if self.g else self.criteria.exact_level

    @property
    def shrinkage(self) -> float:
        return self.g / (1 + self.g) if self.g else 1.0

    @cached_property
    def size_costs(self) -> Floats:
        """For least squares, the cost of a model of each size whose x is 1."""
        sizes = np.arange(self.fitter.goal.largest + 1)
        return self.costs(sizes, sizes, np.ones(len(sizes))) - self.power * np.log1p(self.lift)

    @cached_property
    def dispersions(self) -> Floats:
        """For least squares, each size's residual variance as a multiple of x."""
        sizes = np.arange(self.fitter.goal.largest + 1)
        room = self.criteria.n - self.criteria.coefficients(2 + 0 * sizes if self.g else sizes)
        return 1 / np.maximum(room, 1)

    def costs(self, sizes: Ints, df: Floats | Ints, loss: Floats) -> Floats:
        """Before the terms' odds."""
        costs = self._costs_of_fits(sizes, df, loss) + self._least_cost
        if self.by_size:
            costs += self.criteria.log_counts(sizes)
        return np.where(sizes >= self.min_size, costs, np.inf)

    def fitting(self) -> Callable[[Ints], Evaluation]:
        """The fitter's `evaluate`, for many calls from one thread."""
        if not isinstance(self.fitter, CompiledSolver):
            return partial(self.fitter.evaluate, warm=True)
        workspace = Workspace(self.fitter)
        workspace.record.set(warm=True)
        return workspace.evaluate

    def evaluate(
        self, sets: Ints, rough: bool = False, by: Callable[[Ints], Evaluation] | None = None
    ) -> Evaluation:
        """Rows of terms, with their costs. `rough` takes a penalised objective for the loss."""
        found = (by or self.fitting())(self.fitter.goal.space.constraints.heads[sets])
        allowed, costs = found.allowed, np.full(len(sets), np.inf)
        sizes, loss = sizes_of(found.models[allowed]), found.objective[allowed]
        df = sizes.astype(float)
        if self.penalised and allowed.any() and not rough:
            models = [row[row != ABSENT] for row in found.models[allowed]]
            fits = fit(self.penalised[0], models, self.penalised[1])
            df, loss = np.array([(one.df, one.loss) for one in fits]).T
        odds = np.append(self.odds, 0)[sets[allowed]].sum(axis=1) if self.odds.any() else 0
        costs[allowed] = self.costs(sizes, df, loss) - odds
        return found._replace(objective=costs)

    def _costs_of_fits(self, sizes: Ints, df: Floats | Ints, loss: Floats) -> Floats:
        if self.criterion is not None:
            if self.criteria.family.logarithmic and self.criterion != "cp":
                loss = (
                    loss + self.lift
                )  # as in the tree, which matters where a fit is all but exact
            return self.criteria.scores(self.criterion, sizes, df, loss) / 2
        costs = sizes / 2 * np.log1p(self.g or 0) + self.power * np.log(loss + self.lift)
        return np.where(self.criteria.coefficients(sizes) < self.criteria.n, costs, np.inf)

    @cached_property
    def _least_cost(self) -> float:
        none = np.zeros(1, np.int64)
        return 1 + self.odds.clip(0).sum() - self._costs_of_fits(none, none, np.zeros(1))[0]
