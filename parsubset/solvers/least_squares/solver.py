"""The least-squares solver: what it knows of a problem, and its memory."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from parsubset.arrays import Floats
from parsubset.compiled.memory import Record, stride_for
from parsubset.data.rank import Span
from parsubset.search.goal import Goal
from parsubset.search.solver import UNLIMITED, Budget, Outcome
from parsubset.search.subtrees import Subtrees
from parsubset.search.workspace import CompiledSolver, Workspace
from parsubset.solvers.least_squares import kernel, seed
from parsubset.solvers.least_squares.state import EXCHANGE, SquaresSearch, Step
from parsubset.solvers.perspective.state import BOUND_ROWS, SCRATCH_ROWS, Node, Side

# The stack stops growing at this many doubles (256 MB, of which it touches a part). Deeper
# nodes wait their turn as subtrees.
STACK_DOUBLES = 2**25
# From so many columns on, a rebuild or a refit takes long enough to notice.
MANY_COLUMNS = 300
LONGEST_LOOK = 200  # incumbents, which take as long to look through as a refit
# A node's W, u and branch suit only a few neighbouring sizes, so each band of sizes has a tree of
# its own. Each root costs a factorisation, which a small problem would not repay.
BAND, MOST_BANDS, FEW_COLUMNS = 8, 24, 32
_ROWS = (
    *SCRATCH_ROWS,
    *BOUND_ROWS,
    "root_diagonal",
    "status",
    "variances",
    "scales",
    "gains",
)


@dataclass(frozen=True, eq=False)
class LeastSquaresSolver(CompiledSolver):
    """The objective is the RSS in R's units, where y has unit length."""

    goal: Goal
    span: Span

    struct = SquaresSearch
    run = staticmethod(kernel.run)

    @property
    def slow_nodes(self) -> bool:  # type: ignore[override]
        return self.goal.k >= MANY_COLUMNS

    def root(self) -> Subtrees:
        whole, k = super().root(), self.goal.k
        if self.goal.ranking or k <= FEW_COLUMNS:
            return whole
        band = max(BAND, k // MOST_BANDS) if k > 2 * FEW_COLUMNS else 3 * BAND // 2
        return whole.in_bands(np.arange(band, self.goal.largest + 1, band))

    def split(self, incumbents: Floats, subtrees: Subtrees, budget: Budget, depth: int) -> Outcome:
        workspace = Workspace(self, incumbents)
        workspace.record.set(roots=1, depth=depth)
        return workspace.sweep(subtrees, budget)

    def first_models(self, budget: Budget) -> Floats:
        if self.slow_nodes:
            return seed.nested_models(self, self.span, budget)
        nothing, space = super().first_models(budget), self.goal.space
        if self.goal.ranking or self.goal.k <= FEW_COLUMNS:
            return nothing
        if space.circuits or space.rules or space.constraints.linked.any():
            dive = budget._replace(nodes=2 * self.goal.k)  # of one tree, which serves every band
            return self.sweep(nothing, Subtrees.whole(self.goal), dive).incumbents
        workspace = Workspace(self, nothing)
        workspace.run(EXCHANGE)
        return workspace.incumbents

    def improve(self, incumbents: Floats, budget: Budget) -> tuple[Floats, int]:
        return seed.search_neighbourhoods(self, self.span.r, incumbents, budget)

    def lay_out(self, record: Record) -> None:
        k, r = self.goal.k, self.span.r
        stride, height = stride_for(k), k + 5
        level_rows = 4 + 2 * height
        levels = max(3, min(self.goal.largest + 1, STACK_DOUBLES // (level_rows * stride)))
        matrices = dict.fromkeys(["triangle", "inverse", "correlations"], height * stride)
        if self.goal.space.overlapping:
            record.set(vectors=self._columns.ctypes.data + 8 * stride * np.arange(k))
            matrices["basis"] = height * stride
        record.allocate(
            dict.fromkeys(_ROWS, stride), matrices | {"nodes": levels * level_rows * stride}
        )

        row = 8 * stride
        nodes = np.zeros(levels, Node.dtype)
        sides = np.zeros((levels, 2), Side.dtype)
        starts = record.fields["nodes"] + np.arange(levels) * (level_rows * row)
        for place, name in enumerate(("bound", "columns", "dominant", "dual")):
            nodes[name] = starts + place * row
        sides["rhs"] = starts[:, None] + [4 * row, (4 + height) * row]
        sides["diagonal"], sides["matrix"] = sides["rhs"] + row, sides["rhs"] + 2 * row
        nodes["forward"] = sides.ctypes.data + np.arange(levels) * (2 * sides.itemsize)
        nodes["backward"] = nodes["forward"] + sides.itemsize
        record.arrays.update(stack=record.arrays["nodes"], sides=sides)
        record.set(
            r=r,
            longest_look=LONGEST_LOOK,
            gram=0 if self.slow_nodes else self._gram,
            well_conditioned=self._well_conditioned,
            length=len(r),
            tolerance=self.span.tolerance,
            full_rank=self.goal.space.independent,
            stride=stride,
            basis_stride=stride,
            nodes=nodes,
            level=-1,
            levels=levels,
            headroom=levels,
            trail=np.zeros(k + 1, Step.dtype),
            tests=self._prunes_by_tests,
            ranged=record.fields["ranged"] or self._prunes_by_tests,
            roots=UNLIMITED,
            depth=UNLIMITED,
        )

    @cached_property
    def _gram(self) -> Floats:
        """R'R, in padded rows."""
        r, k = self.span.r, self.goal.k
        gram = np.zeros((k + 1, stride_for(k)))
        np.matmul(r.T, r, out=gram[:, : k + 1])
        return gram

    @property
    def _well_conditioned(self) -> bool:
        return self.goal.space.independent and not self.slow_nodes and self.span.well_conditioned

    @cached_property
    def _prunes_by_tests(self) -> bool:
        """The screen's correlations must be the fit's own cross-products."""
        book = self.goal.space.rules
        if not (book and book.max_pvalue < 1 and not book.robust) or self.slow_nodes:
            return False
        k, table = self.goal.k, book.correlations
        return table is not None and bool(np.allclose(table, self._gram[:k, :k], 0, 1e-12))

    @cached_property
    def _columns(self) -> Floats:
        """R's columns as padded rows."""
        columns = np.zeros((self.goal.k + 1, stride_for(self.goal.k)))
        columns[:, : len(self.span.r)] = self.span.r.T
        return columns
