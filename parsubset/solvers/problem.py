"""A design and a penalty, made ready for the solver that suits them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.data.terms import MAX_DENSE_COLUMNS
from parsubset.design.design import Design
from parsubset.fitting.estimate import Estimate
from parsubset.fitting.fits import fit
from parsubset.search.criteria import Criteria
from parsubset.search.goal import Goal
from parsubset.search.solver import Solver
from parsubset.search.space import ModelSpace
from parsubset.solvers.stepwise import Walk

LARGE_FIT = 2e8  # a `fit_cost` of about a tenth of a second


class Problem(ABC):
    design: Design  # with its reduction, unless the columns are too many
    ridge: float
    space: ModelSpace
    criteria: Criteria

    @abstractmethod
    def solver(self, goal: Goal) -> Solver: ...

    def searcher(self, goal: Goal) -> Solver:
        """The solver of a whole search, which may repay more preparation."""
        return self.solver(goal)

    @abstractmethod
    def slope_units(self) -> Floats:
        """What turns each column's coefficient into the data's units."""

    @abstractmethod
    def null_correlations(self) -> Floats:
        """Each column's with the null model's residuals, or NaN if it does not vary.

        Where the loss is convex, that has the sign of the column's coefficient alone.
        """

    def estimates(self, models: Sequence[Ints]) -> list[Estimate]:
        """Without warnings."""
        return fit(replace(self.design, is_whole=False), models, self.ridge)

    def fit_cost(self, size: int) -> float:
        """Roughly the arithmetic operations of one fit."""
        return self.design.n * (size * self.criteria.outputs + 12) ** 2

    def every_size(self, largest: int | None = None) -> Goal:
        """The goal of a solver that is to fit given models."""
        largest = self.space.rank if largest is None else min(largest, self.space.rank)
        return Goal(self.space, np.ones(largest + 1, bool), exact_level=self.criteria.exact_level)

    def walk(self, largest: int | None) -> Walk:
        """The start of a stepwise search."""
        return Walk(self.solver(self.every_size(largest)), relative=self.design.family.logarithmic)

    def dispersion(self, columns: Ints | None = None) -> float:
        """Pearson's, of an unpenalised model: by default, that with every candidate.

        It is NaN if that fits exactly.
        """
        design, criteria = self.design, self.criteria
        if columns is None and self.space.k > min(MAX_DENSE_COLUMNS, 2 * design.n):
            return np.nan
        columns = design.reduction.span.basis if columns is None else columns
        if (room := design.n - criteria.coefficients(len(columns))) <= 0:
            return np.nan
        found = None
        if design.known_reduction and self.fit_cost(len(columns)) > LARGE_FIT:
            from parsubset.fitting.large import loss_and_pearson  # imports Numba

            found = loss_and_pearson(design, columns)
        if found is None:
            plain = replace(design.response, sampling=None, clusters=())
            (full,) = fit(replace(design, response=plain), [columns])
            found = full.loss, full.pearson
        return found[1] * criteria.unit / room if found[0] > criteria.exact_level else np.nan
