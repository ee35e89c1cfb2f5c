"""Where a result's fits come from: R, the rows, or what a file stored of each model."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from parsubset.arrays import Ints
from parsubset.data.reduce import Reduction
from parsubset.data.rules import Rules
from parsubset.results.request import Request
from parsubset.results.stored import Content
from parsubset.results.training import Training
from parsubset.search.constraints import Constraints
from parsubset.search.criteria import Criteria
from parsubset.solvers.choice import choose_problem
from parsubset.solvers.least_squares.problem import LeastSquaresProblem
from parsubset.solvers.problem import Estimate, Problem

Estimates = dict[tuple[int, ...], Estimate]


class StoredFits(NamedTuple):
    """What a file has of the models that R cannot fit."""

    criteria: Criteria
    estimates: Estimates


@dataclass(frozen=True, eq=False)
class Source:
    training: Training
    rules: Rules | None  # a file of format 1 does not have them
    request: Request
    reduction: Reduction | None
    stored: StoredFits | None = None
    searched: Problem | None = None  # the search's own, unless this came from a file

    @property
    def fits_from_r(self) -> bool:
        """Whether R gives the fit of any model."""
        return self.reduction is not None and self.training.family.linear

    @property
    def fits_any_model(self) -> bool:
        return self.searched is not None or self.fits_from_r or self.training.rows is not None

    @cached_property
    def problem(self) -> Problem:
        training = self.training
        if self.searched is not None:
            return self.searched
        if self.reduction and training.family.linear:
            return LeastSquaresProblem(self.reduction, self.constraints, self.request.ridge)
        design = training.require_rows("importance without `top`").with_rules(self.rules or Rules())
        return choose_problem(design, training.family, self.request.ridge, self.request.max_size)

    @property
    def criteria(self) -> Criteria:
        return self.stored.criteria if self.stored else self.problem.criteria

    @cached_property
    def constraints(self) -> Constraints:
        if self.searched is not None:
            return self.searched.space.constraints
        encoding = self.training.encoding
        if self.rules is not None:
            return Constraints.of(self.rules, encoding.names)
        groups = [columns for columns in encoding.terms.values() if len(columns) > 1]
        return Constraints.of(Rules(groups=groups), encoding.names)

    @cached_property
    def term_names(self) -> tuple[str, ...]:
        labels = (self.rules or Rules()).labels
        return self.training.encoding.term_names(self.constraints.term_of, labels)

    def estimates(self, models: list[Ints]) -> list[Estimate]:
        """Each model's fit. Those that are not known yet are fitted together."""
        keys = [tuple(model.tolist()) for model in models]
        new = {
            key: model for key, model in zip(keys, models, strict=True) if key not in self._known
        }
        if new:
            self._known.update(zip(new, self.problem.estimates(list(new.values())), strict=True))
        return [self._known[key] for key in keys]

    def content(self, models: list[Ints]) -> Content:
        content: Content = {
            "request": self.request._asdict(),
            "rules": None if self.rules is None else self.rules._asdict(),
            "reduction": None if self.reduction is None else _fields(self.reduction),
            "criteria": None,
            "estimates": None,
        }
        if not self.fits_from_r:
            criteria = _fields(self.criteria)
            del criteria["family"]
            content["criteria"] = _arrays(criteria)
            content["estimates"] = [_arrays(fit._asdict()) for fit in self.estimates(models)]
        return content

    @cached_property
    def _known(self) -> Estimates:
        return dict(self.stored.estimates) if self.stored else {}


def _fields(instance: Any) -> Content:
    return {field.name: getattr(instance, field.name) for field in fields(instance)}


def _arrays(values: Content) -> Content:
    """As arrays, numbers that are not finite can be stored."""
    return {name: np.asarray(value) for name, value in values.items()}
