"""The unit of work: a stack of subtrees, each a few bytes that name its models."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.search.goal import Goal

# A DETERMINED column is left out because others span it. Unlike OUT, that lets its term stay.
DETERMINED, OUT, FREE, IN = -2, -1, 0, 1


class Subtrees(NamedTuple):
    """A subtree holds the models that have its IN columns, and take the rest from its FREE ones.

    The last subtree is swept first.
    """

    status: np.ndarray  # [subtree, column]
    bounds: Floats  # [subtree, size]: on the objective from below; infinite once a size is closed
    cells: Floats | None = None  # [subtree, 2], where a solver has several trees: which one

    @classmethod
    def whole(cls, goal: Goal) -> "Subtrees":
        """The whole tree, but for columns that repeat earlier ones."""
        space, constraints = goal.space, goal.space.constraints
        status = np.zeros(goal.k, np.int8)
        if constraints.forced or constraints.conflicts:
            status[constraints.columns_of(constraints.barred)] = OUT
            status[constraints.columns_of(constraints.forced)] = IN
        status[~space.live] = DETERMINED
        status[[circuit[1] for circuit in space.circuits if len(circuit) == 2]] = OUT
        return cls(status[None], np.where(goal.sizes, 0.0, np.inf)[None])

    @classmethod
    def join(cls, parts: Sequence["Subtrees"]) -> "Subtrees":
        status, bounds, cells = zip(*parts, strict=True)
        joined = None if cells[0] is None else np.concatenate(cells)
        return cls(np.concatenate(status), np.concatenate(bounds), joined)

    @property
    def number(self) -> int:
        return len(self.status)

    def take(self, which: slice | Ints | list[int]) -> "Subtrees":
        cells = None if self.cells is None else self.cells[which].copy()
        return Subtrees(self.status[which].copy(), self.bounds[which].copy(), cells)

    def in_cell(self, cell: tuple[float, float]) -> "Subtrees":
        return self._replace(cells=np.tile(cell, (self.number, 1)))

    def still_open(self) -> "Subtrees":
        """Those with a size that is not closed."""
        return self.take(np.flatnonzero(self.bounds.min(axis=1, initial=np.inf) < np.inf))

    def partition(self, chunks: int) -> list["Subtrees"]:
        """Share the subtrees out in turn, so that each chunk has large and small ones."""
        return [self.take(slice(first, None, chunks)) for first in range(min(chunks, self.number))]

    def in_bands(self, edges: Sequence[int] | Ints) -> "Subtrees":
        """A copy of each subtree for each band of sizes. A new band starts at each edge."""
        band = np.searchsorted(edges, np.arange(self.bounds.shape[1]), side="right")
        parts = (np.where(band == number, self.bounds, np.inf) for number in np.unique(band)[::-1])
        return Subtrees.join([self._replace(bounds=bounds) for bounds in parts]).still_open()
