"""The wide solver: what it knows of a problem, and its memory."""

import time
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.compiled.memory import Record, stride_for
from parsubset.fitting.columns import Columns
from parsubset.fitting.rows import FitRows
from parsubset.search import incumbents as heaps
from parsubset.search.goal import Goal
from parsubset.search.solver import Budget
from parsubset.search.subtrees import Subtrees
from parsubset.search.workspace import CompiledSolver, Workspace
from parsubset.solvers.wide import kernel
from parsubset.solvers.wide.prices import ENTRANTS
from parsubset.solvers.wide.state import BY_SLOT, WideSearch
from parsubset.solvers.wide.working_set import NEWCOMERS

# The working set has room for so many columns, and for so many more for each one of a model.
SPARE_SLOTS, SLOTS_PER_COLUMN = 400, 6
# From so many cells on, one node can take long enough to notice.
SLOW_CELLS = 100_000_000
LEVELS = 16  # of the stack that keep their parent's coefficients; deeper ones share


@dataclass(frozen=True, eq=False)
class WideSolver(CompiledSolver):
    """The objective is that of the dense solver for the same family."""

    goal: Goal
    rows: FitRows
    columns: Columns
    tolerance: Floats

    struct = WideSearch
    run = staticmethod(kernel.run)

    @property
    def slow_nodes(self) -> bool:  # type: ignore[override]
        fits_each = not self.rows.family.linear  # at the last add, unless a penalty prevents it
        return self.goal.k * self.rows.length * (30 if fits_each else 1) > SLOW_CELLS

    @property
    def advice(self) -> str:  # type: ignore[override]
        return ("a larger" if self.rows.ridge else "a") + " ridge penalty, narrow bounds, "

    def load(self) -> None:
        super().load()
        self.rows.load()

    def first_models(self, budget: Budget) -> Floats:
        """A dive to the largest size and its parts, and then one to each size while time lasts."""
        goal, deadline = self.goal, time.perf_counter() + budget.seconds
        sizes, whole = np.flatnonzero(goal.sizes), Subtrees.whole(goal)
        workspace = Workspace(self, heaps.empty(goal))
        for size in sizes[::-1] if len(sizes) > 1 else ():
            only = np.where(np.arange(len(goal.sizes)) == size, whole.bounds, np.inf)
            dive = Budget(nodes=1 if self._relaxed else int(size))
            workspace.sweep(Subtrees(whole.status, only), dive)
            if time.perf_counter() > deadline or not self._relaxed:
                found = heaps.models_in(goal, workspace.incumbents[:, 0])
                return heaps.merge(workspace.incumbents, *map(self._parts_of, found[-1:]))
        return workspace.incumbents

    def _parts_of(self, model: Ints) -> Floats:
        """As incumbents, the model's first column, its first two, and so on."""
        leading = np.tri(len(model) + 1, len(model), -1, bool)
        return self.incumbents_of(np.where(leading, model, heaps.ABSENT))

    @cached_property
    def _boxed(self) -> bool:
        if not self.goal.space.rules:
            return False
        fields = self.rules_described[0]
        return bool(np.isfinite(fields["most"] - fields["least"])[self.goal.space.live].all())

    @property
    def _relaxed(self) -> bool:
        return self.rows.ridge > 0 or self._boxed

    @cached_property
    def _most_columns(self) -> int:
        """Of one candidate. Without a penalty it may have determined ones beyond its size."""
        space, rules, largest = self.goal.space, self.goal.space.constraints, self.goal.largest
        if self.rows.ridge or not rules.linked.any():
            return largest + 1
        return int(
            np.sort(space.widths)[::-1][
                : largest + 1 + len(rules.forced) + len(rules.needed_by)
            ].sum()
        )

    def lay_out(self, record: Record) -> None:
        goal, length, ridge = self.goal, self.rows.length, self.rows.ridge
        k, largest = goal.k, goal.largest
        slots = min(
            k, SPARE_SLOTS + SLOTS_PER_COLUMN * largest if self._relaxed else 2 * largest + 1
        )
        stride = stride_for(slots + largest)
        highest = stride_for(largest + ENTRANTS)
        record.allocate(
            dict.fromkeys(BY_SLOT, stride)
            | {"slot_of": k, "starts": LEVELS * stride, "metric": length, "shifted": length},
            dict.fromkeys(["members", "price", "spare", "squares", "x", "own", "products"], k + 8)
            | {"status": k // 8 + 1, "bound": stride_for(largest), "residual": length}
            | {"highest": highest, "highest_places": highest, "factor_rows": largest * stride}
            | {"gram": slots * stride, "basis": (largest + 2) * length}
            | {
                "weighted": NEWCOMERS * length,
                "store": slots * length,
                "visitors": self._most_columns * length,
            },
        )
        record.set(
            fit=(fit := self.rows.record(largest + 1, record)),
            ridge=ridge,
            boxed=self._boxed,
            relaxed=self._relaxed,
            guess=np.append(np.zeros(k), fit.arrays["null_beta"]),
            vectors=record.fields["x"],
            matrix=self.columns.record(self.rows),
            slot_limit=slots,
            stride=stride,
            levels=LEVELS,
            overlapping=not ridge,
            length=length,
            tolerance=self.tolerance,
            basis_stride=length,
            headroom=3,
        )
