"""A design's rows as a regression wants them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.compiled.columns import padded
from parsubset.compiled.memory import Record, aligned, stride_for
from parsubset.data.design import Design
from parsubset.families.base import Family
from parsubset.families.cox import Cox, Timeline
from parsubset.families.exponential import Binomial, RowFamily
from parsubset.search.criteria import Criteria
from parsubset.search.space import ModelSpace
from parsubset.solvers.newton import state
from parsubset.solvers.problem import term_counts

# A deviance below this is an exact fit, as under complete separation; huge counts raise it.
EXACT_DEVIANCE, COUNT_ROUNDING = 1e-9, 4e-16


@dataclass(frozen=True, eq=False)
class FitRows:
    """Weights have mean 1, and `unit` turns an objective back."""

    family: Family
    ridge: float
    order: Ints  # of the design's rows; Cox sorts them, and leaves some out
    vectors: dict[str, Floats]  # padded
    timeline: Timeline | None
    lead: int
    null_level: float
    unit: float
    exact_level: float
    y_centre: float = 0.0  # least squares fits (y − centre) / scale
    y_scale: float = 1.0

    @classmethod
    def of(cls, design: Design, family: Family, ridge: float) -> "FitRows":
        unit = 1.0 if design.weights is None else float(design.weights.mean())
        mass, order, timeline = design.mass / unit, np.arange(design.n), None
        offset = np.zeros(design.n) if design.offset is None else design.offset
        lead = int(design.intercept and family.has_intercept)
        y = design.y
        exact_level = EXACT_DEVIANCE
        level = 0.0
        if isinstance(family, Cox):
            timeline = Timeline.of(design, mass)
            order, y = timeline.order, design.y[:, 1]
        if lead:
            level = float(family.null_intercept(design)[0])
        saturated = family.saturated(y) if isinstance(family, RowFamily) else y
        exact_level += COUNT_ROUNDING * float(np.linalg.norm(mass * y * (1 + abs(saturated))))
        by_row = {"y": y, "saturated": saturated, "mass": mass, "offset": offset}
        vectors = {name: pad(values[order]) for name, values in by_row.items()}
        vectors["ones"] = pad(np.ones(len(order)))
        return cls(family, ridge, order, vectors, timeline, lead, level, unit, exact_level)

    @classmethod
    def of_squares(cls, design: Design, family: Family, ridge: float) -> "FitRows":
        """The response has unit length, and the weights' roots are in it and in the columns."""
        response = design.only(np.arange(0)).reduction
        unit = float(design.mass.mean())
        centre = float(response.means[-1])
        scale = float(response.scales[-1] / unit**0.5)
        y = pad((design.shifted_y - centre) / scale * np.sqrt(design.mass / unit))
        ones = pad(np.ones(design.n))
        vectors = {"y": y, "saturated": y, "mass": ones, "offset": 0 * ones, "ones": ones}
        order, exact_level = np.arange(design.n), response.exact_level
        return cls(family, ridge, order, vectors, None, 0, 0.0, unit, exact_level, centre, scale)

    @property
    def length(self) -> int:
        return len(self.vectors["y"])

    def record(self, search: Record, columns: int, preconditioned: bool) -> Record:
        """A `Regression` with room for so many columns."""
        record = Record(state.Regression)
        count = columns + 4
        stride = stride_for(columns + 4)
        record.allocate(
            dict.fromkeys(state.BY_ROW, self.length) | dict.fromkeys(state.BY_COLUMN, stride),
            dict.fromkeys(["hessian", "inverse", "reading"], count * stride)
            | {"orthogonal": preconditioned * count * self.length},
        )
        code = state.BINOMIAL if isinstance(self.family, Binomial) else state.POISSON
        code = state.GAUSSIAN if self.family.linear else code
        record.set(
            **self.vectors, search=search.address, length=self.length, stride=stride, family=code
        )
        record.set(
            lead=self.lead,
            null_level=self.null_level,
            null_objective=-np.inf,
            ridge=self.ridge,
            preconditioned=preconditioned,
        )
        if self.timeline:
            record.set(family=state.COX, risk_sets=self.timeline.record(count))
        return record

    @cached_property
    def shift(self) -> float:
        """What a reported deviance has beside the objective."""
        if (line := self.timeline) is None:
            return 0.0
        return 2 * self.unit * (line.saturated + float(line.event_mass.sum() * np.log(self.unit)))


def pad(values: Floats) -> Floats:
    padded_values = aligned((1, padded(len(values))))[0]
    padded_values[: len(values)] = values
    return padded_values


def likelihood_criteria(
    rows: FitRows, design: Design, dispersion: float, space: ModelSpace
) -> Criteria:
    family = rows.family
    constant = 0.0 if family.quasi else family.likelihood_constant(design) + rows.shift
    known = (rows.unit, rows.shift, constant, rows.exact_level, dispersion)
    return Criteria(
        family, family.sample_size(design), bool(rows.lead), *known, *term_counts(space)
    )
