"""The unit of work: a stack of subtrees, each a few bytes that name its subsets."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.solvers.least_squares.problem import Problem

OUT, FREE, IN = -1, 0, 1


class Subtrees(NamedTuple):
    """A subtree holds every subset that has its IN columns and lacks its OUT columns.

    The last subtree is swept first.
    """

    status: np.ndarray  # [subtree, column]: OUT, FREE or IN
    bounds: Floats  # [subtree, size]: no subset has a smaller RSS; infinite once a size is closed

    @classmethod
    def whole(cls, problem: Problem) -> "Subtrees":
        """The whole tree, but for columns that repeat earlier ones."""
        constraints = problem.constraints
        status = np.where(constraints.forced, IN, OUT * constraints.conflicts.diagonal())
        status[list(problem.next_copy.values())] = OUT
        return cls(status.astype(np.int8)[None], np.where(problem.sizes, 0.0, np.inf)[None])

    @classmethod
    def join(cls, parts: Sequence["Subtrees"]) -> "Subtrees":
        status, bounds = zip(*parts, strict=True)
        return cls(np.concatenate(status), np.concatenate(bounds))

    @property
    def number(self) -> int:
        return len(self.status)

    def take(self, which: slice | Ints) -> "Subtrees":
        return Subtrees(self.status[which].copy(), self.bounds[which].copy())

    def partition(self, chunks: int) -> list["Subtrees"]:
        """Share the subtrees out in turn, so that each chunk has large and small ones."""
        return [self.take(slice(first, None, chunks)) for first in range(min(chunks, self.number))]
