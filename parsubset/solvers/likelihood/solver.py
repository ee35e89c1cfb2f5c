"""The likelihood solver: what it knows of a problem, and its memory."""

from dataclasses import dataclass

import numpy as np

from parsubset.arrays import Floats
from parsubset.compiled.columns import padded
from parsubset.compiled.memory import Record, stride_for
from parsubset.search.goal import Goal
from parsubset.search.subtrees import Subtrees
from parsubset.search.workspace import CompiledSolver
from parsubset.solvers.likelihood import kernel
from parsubset.solvers.likelihood.state import LikelihoodSearch
from parsubset.solvers.newton.rows import FitRows
from parsubset.solvers.perspective.state import BOUND_ROWS, SCRATCH_ROWS, Node, Side

# From so many multiplications in a Hessian on, one node takes long enough to notice.
SLOW_HESSIAN = 5e8
# The caps suit one marginal price, so a tree serves only so many neighbouring sizes.
BAND = 3
FIRST_POLISH = 40  # nodes; a smaller search would not repay it
MOST_LEVELS = 64  # of the stack that keep their parent's guess; deeper ones share
_ROWS = (
    *(*SCRATCH_ROWS, *BOUND_ROWS, "cap", "status", "child", "members", "guess", "coefficients"),
    *("shrunk_coefficients", "score", "estimate", "polished", "losses"),
)


@dataclass(frozen=True, eq=False)
class LikelihoodSolver(CompiledSolver):
    """The objective is the deviance, with weights of mean 1, and any penalty."""

    goal: Goal
    rows: FitRows
    x: Floats  # a padded row for each standardised column
    unit_columns: Floats  # the same for R's columns, by which the rank rule goes
    tolerance: Floats
    preconditioned: bool

    struct = LikelihoodSearch
    run = staticmethod(kernel.run)

    @property
    def slow_nodes(self) -> bool:  # type: ignore[override]
        return self.rows.length * self.goal.k**2 > SLOW_HESSIAN

    def root(self) -> Subtrees:
        whole = super().root()
        return (
            whole
            if self.goal.ranking
            else whole.in_bands(np.arange(BAND, self.goal.largest + 1, BAND))
        )

    def lay_out(self, record: Record) -> None:
        k, length, space = self.goal.k, self.rows.length, self.goal.space
        stride, levels = stride_for(k + 4), min(k + 2, MOST_LEVELS)
        matrix = (k + 4) * stride
        events = padded(len(self.rows.timeline.fraction)) if self.rows.timeline else 0
        record.allocate(
            dict.fromkeys(_ROWS, stride)
            | {"places": levels, "node": 6 * stride}
            | dict.fromkeys(["falls", "rises", "multipliers"], length),
            dict.fromkeys(["inverse", "directions", "local", "shrunk", "basis"], matrix)
            | {"guesses": levels * stride, "dampings": levels * length, "damping": length}
            | {"moves": (k + 1) * length, "event_rises": (k + 1) * events},
        )
        node, side, quadratic = Record(Node), Record(Side), np.empty(matrix)
        starts = record.fields["node"] + 8 * stride * np.arange(6)
        side.set(rhs=starts[0], diagonal=starts[1], matrix=quadratic)
        node.set(
            bound=starts[2], columns=starts[3], dominant=starts[4], dual=starts[5], backward=side
        )
        record.set(
            fit=self.rows.record(record, k + 1, self.preconditioned),
            x=addresses_of(self.x),
            moves=record.fields["moves"] + 8 * length * np.arange(k + 1),
            node=node,
            rows=len(self.rows.order),
            full_rank=space.independent,
            whole_groups=space.independent,
            overlapping=not space.independent,
            vectors=addresses_of(self.unit_columns),
            length=k + 1,
            tolerance=self.tolerance,
            basis_stride=stride,
            stride=stride,
            levels=levels,
            headroom=kernel.REUSES + 2,
            next_polish=FIRST_POLISH,
            shift=(length + k * k) * np.finfo(float).eps,
        )


def addresses_of(rows: Floats) -> np.ndarray:
    return rows.ctypes.data + rows.strides[0] * np.arange(len(rows))
