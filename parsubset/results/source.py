"""Where a result's fits come from: R, the rows, or what a file stored of each model."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from parsubset.arrays import Ints
from parsubset.data.reduce import Reduction
from parsubset.data.rules import Rules
from parsubset.results.request import Request
from parsubset.results.training import Training
from parsubset.search.constraints import Constraints
from parsubset.search.criteria import Criteria
from parsubset.solvers.choice import choose_problem
from parsubset.solvers.least_squares.problem import LeastSquaresProblem
from parsubset.solvers.problem import Estimate, Problem

Estimates = dict[tuple[int, ...], Estimate]


@dataclass(frozen=True, eq=False)
class Source:
    training: Training
    rules: Rules | None  # a file of format 1 does not have them
    request: Request
    reduction: Reduction | None
    stored: tuple[Criteria, Estimates] | None = None
    known: list[Problem] = field(default_factory=list)  # the problem, once it has been made

    def problem(self, need: str = "this") -> Problem:
        if not self.known:
            ridge, training = self.request.ridge, self.training
            if self.reduction and training.family.linear:
                self.known.append(LeastSquaresProblem(self.reduction, self.constraints, ridge))
            else:
                design = training.require_rows(need).with_rules(self.rules or Rules())
                self.known.append(
                    choose_problem(design, training.family, ridge, self.request.max_size)
                )
        return self.known[0]

    @property
    def criteria(self) -> Criteria:
        return self.stored[0] if self.stored else self.problem().criteria

    @cached_property
    def constraints(self) -> Constraints:
        if self.known:
            return self.known[0].space.constraints
        encoding = self.training.encoding
        rules = self.rules or Rules(
            groups=[some for some in encoding.terms.values() if len(some) > 1]
        )
        return Constraints.of(rules, encoding.names)

    def estimates(self, models: list[Ints]) -> list[Estimate]:
        keys, fitted = [tuple(model.tolist()) for model in models], self._fitted
        if new := [model for model, key in zip(models, keys, strict=True) if key not in fitted]:
            pairs = zip(new, self.problem().estimates(new), strict=True)
            fitted.update((tuple(model.tolist()), estimate) for model, estimate in pairs)
        return [fitted[key] for key in keys]

    @cached_property
    def term_names(self) -> tuple[str, ...]:
        labels = (self.rules or Rules()).labels
        return self.training.encoding.term_names(self.constraints.term_of, labels)

    def content(self, models: list[Ints]) -> dict[str, Any]:
        """R gives every fit of least squares. Other fits are stored one by one."""
        reduction = self.reduction and {
            f.name: getattr(self.reduction, f.name) for f in fields(Reduction)
        }
        content = {
            "rules": self.rules and self.rules._asdict(),
            "reduction": reduction,
            "request": self.request._asdict(),
        }
        if reduction and self.training.family.linear:
            return content | {"criteria": None, "estimates": None}
        criteria = {
            f.name: getattr(self.criteria, f.name) for f in fields(Criteria) if f.name != "family"
        }
        return content | {
            "criteria": _arrays(criteria),
            "estimates": [_arrays(estimate._asdict()) for estimate in self.estimates(models)],
        }

    @cached_property
    def _fitted(self) -> Estimates:
        return dict(self.stored[1]) if self.stored else {}


def _arrays(values: dict[str, Any]) -> dict[str, np.ndarray]:
    return {name: np.asarray(value) for name, value in values.items()}
