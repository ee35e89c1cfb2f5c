"""Everything that defines a search, small enough to send with every task."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from parsubset.arrays import Bools, Floats
from parsubset.search.constraints import Constraints
from parsubset.search.standings import Ranking
from parsubset.solvers.least_squares import copies


@dataclass(frozen=True, eq=False)
class Problem:
    """The `top` best subsets of each of `sizes`, or overall if there is a `ranking`."""

    r: Floats  # R of [X y], with columns of unit length
    tolerance: Floats  # of the rank rule, for each column of R
    rank: int  # of all the predictors together
    constraints: Constraints
    sizes: Bools  # [size]: whether it is wanted, and may have a subset
    top: int = 1
    ranking: Ranking | None = None
    gap: float = 0.0

    @property
    def k(self) -> int:
        return self.r.shape[1] - 1

    @cached_property
    def largest_size(self) -> int:
        return int(np.flatnonzero(self.sizes).max(initial=0))

    @property
    def exact_level(self) -> float:
        """An RSS at or below this is rounding: the response depends on the subset."""
        return float(self.tolerance[-1]) ** 2

    @cached_property
    def next_copy(self) -> dict[int, int]:
        """For each column that a later one repeats, the first that does."""
        return {} if self.rank == self.k else copies.find(self.r, self.tolerance, self.constraints)

    @property
    def scores(self) -> Ranking:
        """The ranking within a heap. Without a criterion, it is by RSS."""
        return self.ranking or Ranking(np.ones(self.k + 1), np.zeros(self.k + 1))

    @property
    def allowance(self) -> Floats:
        """For each size, the share of its limit that a subset must beat to be worth finding.

        Sizes within two moves of either end cost one scan, so they are exact whatever the gap.
        """
        allowance = np.ones(self.k + 1)
        allowance[self.constraints.forced.sum() + 3 : self.k - 2] /= 1 + self.gap
        return allowance
