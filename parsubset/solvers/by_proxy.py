"""A search for an objective that no kernel computes, through others that lie below it.

Each subtree belongs to a cell, which has a kernel's objective and a line: some cell's line, at that
objective, is no higher than a model's true one. So the kernels meet every model that could win, and
its true objective then decides.
"""

import math
import time
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.fitting.fits import fit
from parsubset.search import incumbents as heaps
from parsubset.search.goal import Goal, Proxy
from parsubset.search.solver import Budget, Evaluation, Outcome, Solver
from parsubset.search.subtrees import Subtrees
from parsubset.solvers.problem import Problem

Cell = tuple[float, float]
SCOUTED_NODES = 30  # of the kernel's own search, whose models are the first incumbents
MOST_KEPT = 64  # solvers of cells
STEP = 1e-4  # as a share: beyond two points so near, the line through them is below a convex curve


@dataclass(frozen=True, eq=False)
class ByProxy(Solver):
    goal: Goal
    _known: dict[Cell, Solver] = field(default_factory=dict, kw_only=True)

    @abstractmethod
    def first_cells(self) -> list[Cell]:
        """They cover every model."""

    @property
    @abstractmethod
    def typical_cell(self) -> Cell:
        """One whose kernel finds good models."""

    @abstractmethod
    def inner(self, cell: Cell, goal: Goal) -> Solver:
        """The solver of a fine cell, whose goal has gained a `Proxy`."""

    def halves(self, cell: Cell) -> list[Cell]:
        """The cells to take a coarse one's place."""
        return []

    def floor(self, cell: Cell, budget: Budget) -> float:
        """A bound on all a cell's models."""
        return 0.0

    def load(self) -> None:
        self._solver_of(self.typical_cell).load()

    def root(self) -> Subtrees:
        whole = self._solver_of(self.typical_cell).root()
        return Subtrees.join([whole.in_cell(cell) for cell in self.first_cells()])

    def evaluate(self, models: Ints, warm: bool = False) -> Evaluation:
        return self._solver_of(self.typical_cell).evaluate(models, warm)

    def first_models(self, budget: Budget) -> Floats:
        inner = self._solver_of(self.typical_cell)
        plain = replace(inner, goal=replace(inner.goal, proxy=None, top=1))  # type: ignore[type-var]
        start = time.perf_counter()

        def is_late(share: float) -> bool:
            return time.perf_counter() - start > share * budget.seconds or budget.abandoned()

        found, root = plain.first_models(budget._replace(seconds=budget.seconds / 2)), plain.root()
        scouting = Budget(budget.seconds, SCOUTED_NODES, partial(is_late, 1))
        for place in range(root.number):
            if not is_late(1):
                found = plain.sweep(found, root.take([place]), scouting).incumbents
        first = heaps.empty(self.goal)
        if self.goal.sizes[self.goal.space.forced]:  # in case there is no time for any other
            first = self.incumbents_of(np.full((1, 1), heaps.ABSENT))
        assert inner.goal.proxy
        models = heaps.models_in(plain.goal, found)  # the smallest first
        for model, loss in zip(models, heaps.objectives_in(found), strict=True):
            stop = partial(is_late, 2) if first[:, 0, heaps.SCORE].min() < math.inf else bool
            if inner.goal.proxy.objective(model[model != heaps.ABSENT], loss, stop) < math.inf:
                first = heaps.merge(first, self.incumbents_of(model[None]))
        return first

    def sweep(self, incumbents: Floats, subtrees: Subtrees, budget: Budget) -> Outcome:
        start, outcome = time.perf_counter(), Outcome(incumbents, subtrees)
        while (waiting := outcome.unfinished).number:
            assert waiting.cells is not None
            cell = tuple(waiting.cells[-1].tolist())
            is_own = (waiting.cells == waiting.cells[-1]).all(axis=1)
            own, rest = waiting.take(np.flatnonzero(is_own)), waiting.take(np.flatnonzero(~is_own))
            step = self._sweep_cell(outcome.incumbents, own, cell, budget.less(outcome))
            outcome = outcome.then(step._replace(unfinished=Subtrees.join([rest, step.unfinished])))
            outcome = outcome._replace(seconds=time.perf_counter() - start)
            if not budget.less(outcome).allows_more():
                break
        return outcome

    def _sweep_cell(self, incumbents: Floats, own: Subtrees, cell: Cell, budget: Budget) -> Outcome:
        limits = heaps.limits(self.goal, incumbents) * (1 + 4 * heaps.TIE)
        limits += 4 * heaps.TIE * abs(self.goal.scores.offset / self.goal.scores.factor)

        def raised(floor: float) -> Subtrees:
            bounds = np.maximum(own.bounds, floor)
            return own._replace(bounds=np.where(bounds > limits, np.inf, bounds)).still_open()

        if not (own := raised(self.floor(cell, budget))).number:
            return Outcome(incumbents, own)
        if parts := sorted(
            ((self.floor(half, budget), half) for half in self.halves(cell)), reverse=True
        ):
            halves = [raised(floor).in_cell(half) for floor, half in parts]
            return Outcome(incumbents, Subtrees.join(halves), nodes=1)
        solver = self._solver_of(cell)
        assert solver.goal.proxy
        scale, lift, _ = solver.goal.proxy
        found = solver.sweep(
            incumbents, Subtrees(own.status, ((own.bounds - lift) / scale).clip(0)), budget
        )
        left = found.unfinished._replace(bounds=(found.unfinished.bounds * scale + lift).clip(0))
        unresolved = np.clip(found.unresolved * scale + lift, 0, math.inf)
        return found._replace(unfinished=left.in_cell(cell), unresolved=unresolved)

    def _solver_of(self, cell: Cell) -> Solver:
        if (solver := self._known.get(cell)) is None:
            if len(self._known) > MOST_KEPT:
                self._known.clear()
            solver = self._known[cell] = self.inner(cell, self.goal)
        return solver


@dataclass(frozen=True, eq=False)
class Warped(ByProxy):
    """For a criterion that is linear in a convex function of the loss. One tangent is the line."""

    problem: Problem
    near: float  # a loss near the best model's

    def first_cells(self) -> list[Cell]:
        return [self.typical_cell]

    @property
    def typical_cell(self) -> Cell:
        return self.near, self.near

    def inner(self, cell: Cell, goal: Goal) -> Solver:
        warp = self.problem.criteria.warp
        low, high = warp(cell[0] * np.array([1, 1 + STEP]))
        slope = (high - low) / (cell[0] * STEP)
        lift = low * (1 - STEP**2) - slope * cell[0]
        proxy = Proxy(slope, lift, partial(_warped, warp))
        return self.problem.solver(replace(goal, proxy=proxy))


def _warped(warp: Callable[[Floats], Floats], columns: Ints, loss: float, _: object) -> float:
    return float(warp(np.array(loss)))


def solver_for(problem: Problem, goal: Goal) -> Solver:
    """The problem's own, unless the goal's ranking is not linear in its objective."""
    if not (goal.ranking and problem.design.family.warped):
        return problem.searcher(goal)
    design = replace(problem.design, is_whole=False)
    full = design.reduction.span.basis if design.known_reduction else np.arange(0)
    null, least = (estimate.loss for estimate in fit(design, [full[:0], full]))
    room = 1 + len(full) / design.n  # the best model gives back about so much
    near = max(min(null, least * room), null / 100, 2 * goal.exact_level)
    return Warped(goal, problem, near)
