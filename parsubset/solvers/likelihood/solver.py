"""The likelihood solver: what it knows of a problem, and its memory."""

import time
from dataclasses import dataclass

import numpy as np

from parsubset.arrays import Floats
from parsubset.compiled.columns import padded
from parsubset.compiled.memory import Record, addresses_of, stride_for
from parsubset.fitting.rows import FitRows
from parsubset.search.goal import Goal
from parsubset.search.incumbents import SCORE
from parsubset.search.solver import Budget
from parsubset.search.subtrees import Subtrees
from parsubset.search.workspace import CompiledSolver, Workspace
from parsubset.solvers.likelihood import kernel
from parsubset.solvers.likelihood.closed_sets import REMEMBERED
from parsubset.solvers.likelihood.state import LikelihoodSearch
from parsubset.solvers.perspective.state import BOUND_ROWS, SCRATCH_ROWS, Node, Side

# From so many multiplications in a Hessian on, one node takes long enough to notice.
SLOW_HESSIAN = 5e8
SLOW_ROWS = 10_000  # from which a separated fit can
# The caps suit one marginal price, so a tree serves only so many neighbouring sizes.
BAND = 3
FIRST_POLISH = 40  # nodes; a smaller search would not repay it
# A node's fit is close enough once its decrement is this, in units of the deviance. What is left
# costs the bound about a third of it.
CLOSE_ENOUGH = 0.1
# By a criterion, the first dive ends after so many steps without a better score.
PATIENCE = 5
MOST_LEVELS = 64  # of the stack that keep their parent's guess; deeper ones share
_ROWS = (
    *(
        *SCRATCH_ROWS,
        *BOUND_ROWS,
        "cap",
        "status",
        "child",
        "members",
        "guess",
        "leaders",
        "leader_of",
        "heading",
        "centre",
        "together",
        "full_beta",
    ),
    *("shrunk_coefficients", "score", "estimate", "polished", "losses", "reaches", "tilt"),
)


@dataclass(frozen=True, eq=False)
class LikelihoodSolver(CompiledSolver):
    """The objective is the deviance, with weights of mean 1, and any penalty."""

    goal: Goal
    rows: FitRows
    x: Floats  # a padded row for each standardised column
    unit_columns: Floats  # the same for R's columns, by which the rank rule goes
    tolerance: Floats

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
            else whole.in_bands(
                np.arange(band := BAND * self.goal.step, self.goal.largest + 1, band)
            )
        )

    def load(self) -> None:
        super().load()
        self.rows.load()

    def first_models(self, budget: Budget) -> Floats:
        """Where even the root takes long, add the steepest column while there is time.

        Where a single fit may, go on only until there is a model.
        """
        found, idle = super().first_models(budget), 0
        if not (self.slow_nodes or self.rows.length > SLOW_ROWS):
            return found
        deadline = time.perf_counter() + budget.seconds * self.slow_nodes
        workspace, path = Workspace(self, found), Subtrees.whole(self.goal)
        workspace.record.set(diving=True)

        def is_late() -> bool:
            return bool(found[:, 0, SCORE].min() < np.inf) and time.perf_counter() > deadline

        while path.number and idle < PATIENCE and not is_late():
            step = workspace.sweep(path, Budget(nodes=1, abandoned=is_late))
            before, found = found, step.incumbents.copy()
            has_stalled = np.array_equal(before, found) and found[:, 0, SCORE].min() < np.inf
            idle = idle + 1 if has_stalled and self.goal.ranking else 0
            path = step.unfinished.take(slice(-1, None))
        return found

    def lay_out(self, record: Record) -> None:
        k, length, space = self.goal.k, self.rows.length, self.goal.space
        stride, levels = stride_for(k + self.rows.intercepts + 4), min(k + 2, MOST_LEVELS)
        matrix, moves = (k + 4) * stride, k + 1 + self.rows.intercepts
        events = padded(len(line.fraction)) if (line := self.rows.layout.timeline) else 0
        record.allocate(
            dict.fromkeys(_ROWS, stride)
            | {"sets": (REMEMBERED + 3) * (k // 64 + 1), "set_floors": REMEMBERED}
            | {"places": levels, "futile": levels, "node": 6 * stride}
            | dict.fromkeys(["falls", "rises", "means_rise", "heavy_rows"], length),
            dict.fromkeys(["inverse", "directions", "targets", "local", "shrunk", "basis"], matrix)
            | dict.fromkeys(["guesses", "tilts"], levels * stride)
            | {"dampings": levels * length, "damping": length}
            | {"move_rows": moves * length, "event_means": (k + 1) * events},
        )
        node, side, quadratic = Record(Node), Record(Side), np.empty(matrix)
        starts = record.fields["node"] + 8 * stride * np.arange(6)
        side.set(rhs=starts[0], diagonal=starts[1], matrix=quadratic)
        node.set(
            bound=starts[2], columns=starts[3], dominant=starts[4], dual=starts[5], backward=side
        )
        record.set(
            fit=self.rows.record(k + 1, record),
            x=addresses_of(self.x),
            moves=record.fields["move_rows"] + 8 * length * np.arange(moves),
            node=node,
            rows=self.rows.count,
            close_enough=CLOSE_ENOUGH,
            full_rank=space.independent,
            whole_groups=space.independent,
            overlapping=not space.independent,
            vectors=addresses_of(self.unit_columns),
            length=k + 1,
            tolerance=self.tolerance,
            basis_stride=stride,
            stride=stride,
            levels=levels,
            set_words=k // 64 + 1,
            headroom=kernel.REUSES + 2,
            next_polish=FIRST_POLISH,
            shift=(length + k * k) * np.finfo(float).eps,
        )
