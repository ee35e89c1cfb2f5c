"""A design's rows as a regression wants them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from parsubset.arrays import Floats
from parsubset.compiled.columns import padded, with_padding
from parsubset.compiled.memory import Record, addresses_of, stride_for
from parsubset.compiled.native import Meter
from parsubset.data.rank import LEAST_TOLERANCE
from parsubset.design.design import Design
from parsubset.families.base import Family, Layout, mean_mass
from parsubset.families.risks import record_of
from parsubset.fitting import state
from parsubset.fitting.loss import formula_of

# A deviance below this is an exact fit, as under complete separation; huge counts raise it.
EXACT_DEVIANCE, TERM_ROUNDING = 1e-9, 4e-16
# Sums run in so many lanes at least, and the second number covers the blocks and the formulas.
SUM_LANES, SUM_STEPS = 16, 128
EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True, eq=False)
class FitRows:
    family: Family
    layout: Layout
    n: int  # of the design
    total: float  # of its mass, in the layout's unit
    ridge: float  # for columns of unit length
    exact_level: float

    @classmethod
    def of(cls, design: Design, ridge: float = 0.0) -> "FitRows":
        layout = design.family.lay_out(design.sample, design.response, design.has_intercept)
        exact_level = EXACT_DEVIANCE + TERM_ROUNDING * layout.rounding
        if design.family.linear:
            exact_level = design.only(np.arange(0)).reduction.exact_level
        return cls(
            design.family,
            layout,
            design.n,
            design.sample.mass.sum() / layout.unit,
            ridge
            / design.n
            * (1 if design.family.linear else mean_mass(design.sample) / layout.unit),
            exact_level,
        )

    @property
    def count(self) -> int:
        return len(self.layout.source)

    @property
    def length(self) -> int:
        return padded(self.count)

    @property
    def intercepts(self) -> int:
        return len(self.layout.start)

    @property
    def outputs(self) -> int:
        return len(self.layout.loadings)

    def load(self) -> int:
        """The address of the family's formula, which is compiled on first use."""
        return 0 if self.layout.timeline else formula_of(self.family.row, self.family.chord)

    def record(self, columns: int, meter: Record | None = None) -> Record:
        """A `Regression` with room for so many columns beside the intercepts."""
        record, line = Record(state.Regression), self.layout.timeline
        count = columns + self.intercepts + 4
        stride = stride_for(count)
        record.allocate(
            dict.fromkeys(state.BY_ROW, self.length) | dict.fromkeys(state.BY_COLUMN, stride),
            dict.fromkeys(["hessian", "inverse", "reading"], count * stride),
        )
        record.allocate({}, {"remainders": count * self.length})  # seldom touched
        record.arrays["raw"].view(np.int64)[: self.intercepts] = addresses_of(self._intercepts)
        record.arrays["tolerance"][: self.intercepts] = LEAST_TOLERANCE
        record.set(
            **self._vectors,
            meter=Record(Meter) if meter is None else meter.address,
            formula=self.load(),
            length=self.length,
            parameter=self.family.parameter,
            quadratic=self.family.linear,
            coupled=line is not None,
            intercepts=self.intercepts,
            null_beta=self.layout.start * self.n**0.5,
            null_objective=-np.inf,
            ridge=self.ridge,
            exact_level=self.exact_level,
            shift=(self.length / SUM_LANES + count + SUM_STEPS) * EPSILON,
            stride=stride,
            given=-1,
        )
        record.arrays["owner"] = self  # of the intercepts' columns
        if line:
            record.set(risk_sets=record_of(line, count))
            record.arrays["first_share"][:] = record.arrays["fall_rate"][:] = 1
        return record

    @cached_property
    def _intercepts(self) -> Floats:
        return with_padding(self.layout.intercepts / self.n**0.5)

    @cached_property
    def _vectors(self) -> dict[str, Floats]:
        vectors = {name: getattr(self.layout, name) for name in ("y", "known", "mass", "offset")}
        vectors["ones"] = np.ones(self.count)
        return {name: with_padding(values) for name, values in vectors.items()}
