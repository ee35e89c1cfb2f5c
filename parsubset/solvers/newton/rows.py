"""A design's rows as a regression wants them, and a fit's way back to the data's units."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from parsubset.arrays import Bools, Floats, Ints
from parsubset.compiled.columns import padded
from parsubset.compiled.memory import Record, aligned, stride_for
from parsubset.data.design import Design
from parsubset.errors import InputError
from parsubset.families.base import Family
from parsubset.families.cox import Cox, Timeline
from parsubset.families.exponential import Binomial, RowFamily
from parsubset.search.criteria import Criteria
from parsubset.search.space import ModelSpace
from parsubset.search.workspace import CompiledSolver, Workspace
from parsubset.solvers.newton import state
from parsubset.solvers.problem import Estimate, term_counts

# A deviance below this is an exact fit, as under complete separation; huge counts raise it.
EXACT_DEVIANCE, COUNT_ROUNDING = 1e-9, 4e-16
# Along a separating direction, the rows' mean variance has fallen below this.
VANISHED = 1e-8
# A coefficient is infinite if it has more than this share in such a direction.
INVOLVED = 1e-3


class Standardising(NamedTuple):
    """A column is fitted as (x − centre) / spread."""

    centre: Floats
    spread: Floats  # zero for a constant column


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
        lead, y, exact_level, level = (
            int(design.intercept and family.has_intercept),
            design.y,
            EXACT_DEVIANCE,
            0.0,
        )
        if isinstance(family, Cox):
            timeline = Timeline.of(design, mass)
            order, y = timeline.order, design.y[:, 1]
        if lead:
            level = float(family.null_intercept(design)[0])
        saturated = family.saturated(y) if isinstance(family, RowFamily) else y
        exact_level += COUNT_ROUNDING * float(np.linalg.norm(mass * y * (1 + abs(saturated))))
        vectors = {
            "y": y,
            "saturated": saturated,
            "mass": mass,
            "offset": offset,
            "ones": np.ones(design.n),
        }
        return cls(
            family,
            ridge,
            order,
            {name: pad(values[order]) for name, values in vectors.items()},
            timeline,
            lead,
            level,
            unit,
            exact_level,
        )

    @classmethod
    def of_squares(cls, design: Design, family: Family, ridge: float) -> "FitRows":
        """The response has unit length, and the weights' roots are in it and in the columns."""
        response, unit = design.only(np.arange(0)).reduction, float(design.mass.mean())
        centre, scale = float(response.means[-1]), float(response.scales[-1] / unit**0.5)
        y, ones = (
            pad((design.shifted_y - centre) / scale * np.sqrt(design.mass / unit)),
            pad(np.ones(design.n)),
        )
        vectors = {"y": y, "saturated": y, "mass": ones, "offset": 0 * ones, "ones": ones}
        return cls(
            family,
            ridge,
            np.arange(design.n),
            vectors,
            None,
            0,
            0.0,
            unit,
            response.exact_level,
            centre,
            scale,
        )

    @property
    def length(self) -> int:
        return len(self.vectors["y"])

    def record(self, search: Record, columns: int, preconditioned: bool) -> Record:
        """A `Regression` with room for so many columns."""
        record, count, stride = Record(state.Regression), columns + 4, stride_for(columns + 4)
        record.allocate(
            dict.fromkeys(state.BY_ROW, self.length) | dict.fromkeys(state.BY_COLUMN, stride),
            dict.fromkeys(["hessian", "inverse", "reading"], count * stride)
            | {"orthogonal": preconditioned * count * self.length},
        )
        code = (
            state.GAUSSIAN
            if self.family.linear
            else state.BINOMIAL
            if isinstance(self.family, Binomial)
            else state.POISSON
        )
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
        line = self.timeline
        return (
            0.0
            if line is None
            else 2 * self.unit * (line.saturated + float(line.event_mass.sum() * np.log(self.unit)))
        )


def pad(values: Floats) -> Floats:
    padded_values = aligned((1, padded(len(values))))[0]
    padded_values[: len(values)] = values
    return padded_values


def estimates(
    solver: CompiledSolver,
    rows: FitRows,
    design: Design,
    scaling: Standardising,
    models: list[Ints],
) -> list[Estimate]:
    """Fit each model in a workspace that has a `Regression` called `fit`, and read it off."""
    workspace, found = Workspace(solver), []
    for columns in models:
        objective = workspace.evaluate(columns[None]).objective[0]
        found.append(
            _read(workspace.record.arrays["fit"], rows, design, scaling, columns, float(objective))
        )
    return found


def _read(
    fit: Record,
    rows: FitRows,
    design: Design,
    scaling: Standardising,
    columns: Ints,
    objective: float,
) -> Estimate:
    size, lead, stride = len(columns) + rows.lead, rows.lead, int(fit.fields["stride"])
    if not np.isfinite(objective) or fit.fields["size"] != size:
        raise InputError("these columns depend on each other, so they have no fit")
    hessian, reading = (
        fit.arrays[name][: size * stride].reshape(size, stride)[:, :size]
        for name in ("hessian", "reading")
    )
    reading = reading if fit.fields["preconditioned"] else np.eye(size)
    beta, (values, directions) = fit.arrays["step"][:size].copy(), np.linalg.eigh(hessian)
    values = values.clip(np.finfo(float).eps * max(values.max(initial=0), 1e-3))
    root, df = reading @ directions / np.sqrt(values), float(len(columns))
    if rows.ridge:  # the covariance of a shrunken fit is a sandwich
        shrinkage = rows.ridge * root[lead:].T @ root[lead:]
        kept, turn = np.linalg.eigh(np.eye(size) - shrinkage)
        root, df = root @ turn * np.sqrt(kept.clip(0)), df - float(shrinkage.trace())
    spread, infinite = scaling.spread[columns], np.zeros(len(columns) + 1, bool)
    if (
        not (rows.ridge or rows.family.linear)
        and values.min(initial=np.inf) < VANISHED * 100 * design.mass.sum() / rows.unit
    ):
        infinite[1 - lead :] = _infinite(rows, design, scaling, columns, hessian, reading)
    full = np.zeros((len(columns) + 1, size + 1))
    full[1 - lead :, 1:] = root / np.append(np.ones(lead), spread)[:, None] / rows.unit**0.5
    full[0, 0] = (rows.family.linear and design.intercept) / design.mass.sum() ** 0.5
    residual, variance = (fit.arrays[name][: len(rows.order)] for name in ("residual", "variance"))
    pearson = float((residual**2 / variance.clip(np.finfo(float).tiny)).sum())
    loss = max(objective - rows.ridge * float(beta[lead:] @ beta[lead:]), 0.0)
    level = float(beta[:lead].sum()) + rows.y_centre
    return Estimate(
        scaling.centre[columns],
        level,
        beta[lead:] / spread * rows.y_scale,
        full,
        loss,
        df,
        pearson,
        infinite,
    )


def _infinite(
    rows: FitRows,
    design: Design,
    scaling: Standardising,
    columns: Ints,
    hessian: Floats,
    reading: Floats,
) -> Bools:
    """Which coefficients, in the data's units, move along a direction that has no curvature left."""
    centre, spread, lead = scaling.centre[columns], scaling.spread[columns], rows.lead
    x = (
        np.column_stack([np.ones((design.n, lead)), (design.columns(columns) - centre) / spread])
        @ reading
    )
    curvatures, directions = linalg.eigh(hessian, x.T @ (x * (design.mass / rows.unit)[:, None]))
    moves = reading @ directions[:, curvatures < VANISHED]
    moves /= np.linalg.norm(moves, axis=0)
    moves[:lead] -= (centre / spread) @ moves[lead:]
    return np.linalg.norm(moves, axis=1) > INVOLVED * np.append(
        np.full(lead, 1 + 1e-3 * abs(centre / spread).sum()), np.ones(len(columns))
    )


def likelihood_criteria(
    rows: FitRows, design: Design, dispersion: float, space: ModelSpace
) -> Criteria:
    family = rows.family
    constant = 0.0 if family.quasi else family.likelihood_constant(design) + rows.shift
    known = (rows.unit, rows.shift, constant, rows.exact_level, dispersion)
    return Criteria(
        family, family.sample_size(design), bool(rows.lead), *known, *term_counts(space)
    )
