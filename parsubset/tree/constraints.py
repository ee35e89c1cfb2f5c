"""Which subsets of the columns may be models."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from parsubset.arrays import Bools

Columns = Sequence[int]


@dataclass(frozen=True, eq=False)
class Constraints:
    """Forced columns, and two relations between columns, closed under their consequences."""

    forced: Bools  # in every model
    needs: Bools  # [a, b]: a enters only with b; true on the diagonal
    conflicts: Bools  # [a, b]: never together; true on the diagonal where a can never enter

    @classmethod
    def build(
        cls,
        k: int,
        include: Columns = (),
        groups: Iterable[Columns] = (),
        requires: Iterable[tuple[Columns, Columns]] = (),
        exclusive: Iterable[Sequence[Columns]] = (),
    ) -> "Constraints":
        """Constraints on k columns, by position.

        `requires` holds pairs of a term and a term that it needs. Each entry of `exclusive`
        lists terms, of which at most one may have a column in a model.
        """
        needs, conflicts = np.eye(k, dtype=bool), np.zeros((k, k), bool)
        for term, needed in [*((group, group) for group in groups), *requires]:
            needs[np.ix_(term, needed)] = True
        for terms in exclusive:
            for one, other in permutations(terms, 2):
                conflicts[np.ix_(one, other)] = True
        for through in np.flatnonzero(needs.sum(axis=1) > 1):  # Warshall's closure
            needs[needs[:, through]] |= needs[through]
        if conflicts.any():
            reach = needs.astype(np.float32)
            conflicts = reach @ conflicts @ reach.T > 0
        return cls(needs[list(include)].any(axis=0), needs, conflicts)

    def allows(self, members: Bools) -> bool:
        """Whether the subset with these members meets every constraint."""
        missing = (self.forced | self.needs[members].any(axis=0)) & ~members
        return not (missing.any() or (self.conflicts[members] & members).any())
